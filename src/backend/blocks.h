/* The steps from which the distributed solve is made. Arrays are resident, which means in the
 * memory that the back end computes in, unless they are said to be on the host.
 *
 * A GPU works in two lanes, so that a panel can be factored beside an update. Steps take the panel
 * lane, which is the problem's stream, unless they are given the other. The CPU does each at once.
 */
#ifndef GPUSOLVE_BACKEND_BLOCKS_H
#define GPUSOLVE_BACKEND_BLOCKS_H

#include "problem/problem.h"
#include "problem/rows.h"

enum block_lane { LANE_PANEL, LANE_UPDATE };

/* A panel, from its corner on the diagonal down. Its message is all that other ranks need of it. */
struct panel_message {
    int64_t corner, rows, columns;
    void *data;
};

struct block_calls {
    int64_t (*widest_panel)(void *state, gpusolve_type type);
    /* For a problem's type, n, engine and stream, and a rank that holds so many rows. `close` must
     * follow a success, and waits for both lanes. */
    gpusolve_error (*open)(void *state, const struct problem *problem, int64_t width, int64_t rows,
                           void **blocks);
    void (*close)(void *blocks);
    /* Makes a new thread fit for the steps, and for the vendor's solver. */
    gpusolve_error (*adopt_thread)(void *blocks);

    gpusolve_error (*is_resident)(void *blocks, const void *memory, bool *is_resident);
    /* Once. The memory lasts until `close`. */
    gpusolve_error (*reserve)(void *blocks, size_t bytes, void **memory);
    /* Makes it last for ever. NULL where MPI is never given resident memory itself. */
    void (*abandon)(void *blocks);
    /* Between any kinds of memory. It returns when the copy is done. */
    gpusolve_error (*copy)(void *blocks, const struct line_copy *copy);
    /* The rank's rows, from one layout to the other. */
    gpusolve_error (*turn)(void *blocks, struct matrix to, struct matrix from, int64_t columns);

    /* Of the rank's rows. Their other arrays are on the host, and they return when done. */
    gpusolve_error (*survey_rows)(void *blocks, struct matrix a, int64_t columns, const void *first,
                                  const double *row_unit, const double *column_divisors,
                                  struct row_survey *rows);
    gpusolve_error (*sum_columns)(void *blocks, struct matrix a, int64_t columns,
                                  const double *row_unit, const double *row_divisors, double *sums);
    gpusolve_error (*scale_rows)(void *blocks, struct matrix a, int64_t columns,
                                 const double *scales);

    /* At least rows x columns elements. */
    size_t (*message_bytes)(void *blocks, const struct panel_message *panel);
    /* In place, row-major. It writes the message, and the panel's own pivots as LAPACK has them. */
    gpusolve_error (*factor)(void *blocks, const struct panel_message *panel, struct matrix a,
                             int32_t *pivots);
    /* Swaps the rows of `a`, which starts at the panel's first. Right of the panel, it also solves
     * for their part of U and updates those below. */
    gpusolve_error (*eliminate)(void *blocks, enum block_lane lane,
                                const struct panel_message *panel, struct matrix a, int64_t columns,
                                bool is_to_the_right);
    /* Makes this lane wait for what the other has been given. */
    gpusolve_error (*order)(void *blocks, enum block_lane waiting);
    /* Waits until the lane has done what it had been given at the call before. In a full queue the
     * caller would spin, on a core that the progress thread may need. */
    gpusolve_error (*keep_pace)(void *blocks, enum block_lane lane);

    /* With a square of the factors, for column-major y. `lower` is after transposing, and the
     * square's own lower triangle has ones on its diagonal. */
    gpusolve_error (*solve)(void *blocks, struct matrix square, int64_t size, bool transposed,
                            bool lower, struct matrix y, int64_t columns);
    /* c -= a b, where only a may be row-major. */
    gpusolve_error (*subtract)(void *blocks, struct matrix c, struct matrix a, struct matrix b,
                               int64_t rows, int64_t columns, int64_t depth);
    gpusolve_error (*subtract_precisely)(void *blocks, const struct precise_product *product);
};

#endif
