/* How one large system is cut into panels. Pure functions: no call to CUDA. */
#ifndef GPUSOLVE_BACKEND_CUDA_LU_PANELS_H
#define GPUSOLVE_BACKEND_CUDA_LU_PANELS_H

#include "backend/cuda/runtime/parts.h"
#include "common/type.h"

#ifdef __cplusplus
extern "C" {
#endif

/* What the panel kernel keeps in shared memory beside its tile and two squares, at most. */
HOST_DEVICE int panel_scratch_bytes(size_t element)
{
    return (int)(1624 * element + 1536);
}

struct panel_tiling {
    int columns; /* all that are left, for the last panel */
    int width;   /* of a tile, which one cluster holds */
    int cluster, clusters;
    int height; /* rows of a block */
    int threads, shared_bytes;
    bool is_on_chip;
};

/* The panel at the corner of the `rows` x `rows` matrix that is left. */
struct panel_tiling panels_next(const struct card *card, gpusolve_type type, int64_t rows);

/* The same where its columns are given: a multiple of WIDEST_TILE, or all. */
struct panel_tiling panels_of(const struct card *card, gpusolve_type type, int64_t rows,
                              int columns);

/* Whether to factor in row-major order, where rows are swapped several times as fast and the
 * triangles of many right-hand sides are solved more slowly. */
bool panels_want_rows(bool is_row_major, int64_t n, int64_t nrhs);

/* The screen is too strict for nearly all of these, and refining them costs far less than an
 * examination. */
static inline bool large_may_refine(const struct batch *batch, gpusolve_type type)
{
    return type_is_single(type) && batch->check && !batch->factored && !batch->gives_logdets &&
           batch->n >= REFINING_MIN_N && batch->nrhs > 0 && batch->nrhs <= REFINING_MOST_RHS;
}

/* The most rows of a triangle that one block solves with. */
int panels_most_triangle(const struct card *card, size_t element);

/* The tile for such a triangle, with the shared memory that it takes. */
struct tiling panels_triangle(const struct card *card, size_t element, int size, int64_t columns);

/* Changes it to the faster method for a panel's own real triangle, where the card allows. */
void panels_triangle_in_registers(const struct card *card, int size, struct tiling *tiling);

#ifdef __cplusplus
}
#endif

#endif
