/* What Cholesky's kernels and the choice among them must agree on. */
#ifndef GPUSOLVE_BACKEND_CUDA_CHOLESKY_SIZES_H
#define GPUSOLVE_BACKEND_CUDA_CHOLESKY_SIZES_H

#include "backend/cuda/runtime/tiling.h"

/* A triangle of squares, and a double for the inverse of each root. */
HOST_DEVICE int64_t cholesky_chip_bytes(size_t element, int64_t n)
{
    int64_t rows = tiling_padded(n);
    return rows * ((rows + STRIP) / 2 * (int64_t)element + (int64_t)sizeof(double));
}

/* The triangle must fit in a thread's registers. */
#define CHOLESKY_THREAD_MAX_N(element) ((element) > sizeof(double) ? 4 : 8)
/* Beyond it, the tensor cores do better in double precision. */
#define CHOLESKY_ROWS_MAX_N(single) ((single) ? WARP_MAX_N : 2 * STRIP)
#define CHOLESKY_SQUARES_MAX_N(is_complex) ((is_complex) ? 32 : 64)
#define CHOLESKY_TILE(is_complex) ((is_complex) ? 32 : 64)

#endif
