/* The kernels of one large system. Work goes on the job's stream. */
#ifndef GPUSOLVE_BACKEND_CUDA_LU_LARGE_KERNELS_H
#define GPUSOLVE_BACKEND_CUDA_LU_LARGE_KERNELS_H

#include <cuda_runtime_api.h>

#include "backend/cuda/lu/panels.h"
#include "problem/matrix.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { PANEL_NEXT_TICKET, PANEL_BLOCKS_DONE, PANEL_COUNTERS };

/* Rows and positions count from the panel's corner; only the pivots are the whole matrix's. */
struct panel {
    struct panel_geometry geometry;
    int architecture, corner, rows;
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
RULE const int32_t *panel_positions(const struct panel *panel)
{
    int64_t tiles = geometry_tiles(panel->geometry.columns, panel->geometry.width);
    return panel->positions + (tiles - 1) * geometry_padded(panel->rows);
}

/* Factors the panel in place. */
cudaError_t launch_panel(const struct job *job, const struct panel *panel);

/* Puts each row of `from` at its position in `to`, which may be the same. */
cudaError_t launch_reorder(const struct job *job, const int32_t *positions, int rows,
                           struct matrix from, struct matrix to, int64_t columns);

/* The first `size` rows of a matrix: swapped in if there are sources, then solved if there is a
 * triangle. That is L's or U's, whichever is `lower` or not once transposed. */
struct block_row {
    struct geometry geometry;
    int architecture, size;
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
    struct block_row row = {panels_triangle(card, gpusolve_type_size(type), size, columns),
                            card->architecture,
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
    else if (type == GPUSOLVE_F64)
        panels_triangle_in_registers(card, row->size, &row->geometry);
}

cudaError_t launch_block_row(const struct job *job, const struct block_row *row);
/* The same for METHOD_REGISTERS. */
cudaError_t launch_block_row_in_registers(const struct job *job, const struct block_row *row);

/* Solves with the whole n x n triangle for job->nrhs <= FEW_RHS columns. It takes a counter
 * for each, and one more. */
cudaError_t launch_substitute_large(const struct job *job, struct matrix triangle, struct matrix y,
                                    int64_t n, bool lower, unsigned *counters);

struct gemm;
cudaError_t launch_gemm(const struct job *job, const struct card *card, const struct gemm *gemm);

/* In place, n x n. */
cudaError_t launch_transpose(const struct job *job, struct matrix square);

/* The largest cluster of panel blocks that the current device can run. */
cudaError_t launch_find_largest_cluster(struct card *card);

#ifdef __cplusplus
}
#endif

#ifdef __CUDACC__
#include "backend/cuda/runtime/view.cuh"

template <class T>
__host__ DEVICE View<T> make_view(const matrix &source)
{
    return make_view<T>({source.data, source.ld, 0}, source.is_row_major);
}
#endif

#endif
