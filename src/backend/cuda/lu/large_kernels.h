/* The kernels of one large system. */
#ifndef GPUSOLVE_BACKEND_CUDA_LU_LARGE_KERNELS_H
#define GPUSOLVE_BACKEND_CUDA_LU_LARGE_KERNELS_H

#include <cuda_runtime_api.h>

#include "backend/cuda/lu/panels.h"
#include "backend/cuda/runtime/launch.h"
#include "common/type.h"
#include "problem/operand.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { PANEL_NEXT_TICKET, PANEL_BLOCKS_DONE, PANEL_COUNTERS };

/* Rows and positions count from the panel's corner; only the pivots are the whole matrix's. */
struct panel {
    struct panel_tiling tiling;
    int corner, rows;
    struct matrix matrix; /* from the corner */
    void *copy;           /* padded rows x columns: the factors, in the rows where they started */
    void *triangles;      /* each tile's square of pivot rows */
    void *square;         /* gets its first rows in column-major order, if the matrix is not */
    int32_t *pivots;
    int32_t *sources;   /* the row that ends at each of the first positions */
    int32_t *positions; /* padded rows x tiles: where each row stands after each tile */
    unsigned *counters; /* zero */
};

/* Where each row stands at the end. */
HOST_DEVICE const int32_t *panel_positions(const struct panel *panel)
{
    int64_t tiles = tiling_tiles(panel->tiling.columns, panel->tiling.width);
    return panel->positions + (tiles - 1) * tiling_padded(panel->rows);
}

/* Factors the panel in place. */
cudaError_t launch_panel(const struct launcher *launcher, const struct panel *panel);

/* Puts each row of `from` at its position in `to`, which may be the same. */
cudaError_t launch_reorder(const struct launcher *launcher, const int32_t *positions, int rows,
                           struct matrix from, struct matrix to, int64_t columns);

/* The first `size` rows of a matrix: swapped in if there are sources, then solved if there is a
 * triangle. That is L's or U's, whichever is `lower` or not once transposed. */
struct block_row {
    struct tiling tiling;
    int size;
    int64_t columns;
    struct matrix matrix, triangle;
    const int32_t *sources, *targets;
    bool lower;
    gpusolve_transpose transpose;
};

/* With a lower triangle, and no swaps. */
static inline struct block_row block_row_of(const struct card *card, gpusolve_type type, int size,
                                            struct matrix matrix, int64_t columns,
                                            struct matrix triangle)
{
    struct block_row row = {panels_triangle(card, type_size(type), size, columns),
                            size,
                            columns,
                            matrix,
                            triangle,
                            NULL,
                            NULL,
                            true,
                            GPUSOLVE_NO_TRANSPOSE};
    return row;
}

/* Gives it the swaps of the panel whose column-major triangle it has. */
static inline void block_row_follow(struct block_row *row, const struct card *card,
                                    gpusolve_type type, const int32_t *sources,
                                    const int32_t *targets, bool solves)
{
    row->sources = sources;
    row->targets = targets;
    if (!solves)
        row->triangle.data = NULL;
    else if (type == GPUSOLVE_F64 || (type == GPUSOLVE_F32 && card->has_fast_doubles))
        panels_triangle_in_registers(card, row->size, &row->tiling);
}

cudaError_t launch_block_row(const struct launcher *launcher, const struct block_row *row);
/* The same for TILING_REGISTERS. */
cudaError_t launch_block_row_in_registers(const struct launcher *launcher,
                                          const struct block_row *row);

/* Solves with the whole n x n triangle for a few columns. It takes a counter
 * for each, and one more. `given` is NULL, or is on the device and takes the triangle's place. */
cudaError_t launch_substitute_large(const struct launcher *launcher, struct matrix triangle,
                                    const struct operand *given, struct matrix y, int64_t n,
                                    int64_t nrhs, gpusolve_transpose transpose, bool lower,
                                    unsigned *counters);

/* The largest cluster of panel blocks that the current device can run. */
cudaError_t launch_find_largest_cluster(struct card *card);

#ifdef __cplusplus
}
#endif

#endif
