/* What Cholesky's kernels and the choice among them must agree on. */
#ifndef GPUSOLVE_BACKEND_CUDA_CHOLESKY_SIZES_H
#define GPUSOLVE_BACKEND_CUDA_CHOLESKY_SIZES_H

#include "backend/cuda/runtime/tiling.h"

/* A block holds a triangle as strips of columns, each from its diagonal down. This many elements
 * come before a strip. */
HOST_DEVICE int32_t cholesky_strip_offset(int32_t ld, int32_t strip)
{
    return strip * STRIP * (ld - (strip - 1) * STRIP / 2);
}

/* With a double for the inverse of each root. */
HOST_DEVICE int64_t cholesky_chip_bytes(size_t element, int32_t n)
{
    int32_t rows = (int32_t)tiling_padded(n);
    return cholesky_strip_offset((int32_t)tiling_shared_ld(n, element), rows / STRIP) *
               (int64_t)element +
           rows * (int64_t)sizeof(double);
}

/* The triangle must fit in a thread's registers. */
#define CHOLESKY_THREAD_MAX_N(element) ((element) > sizeof(double) ? 4 : 8)
#define CHOLESKY_TILE(is_complex) ((is_complex) ? 32 : 64)

#endif
