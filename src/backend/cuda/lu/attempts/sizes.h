/* What the attempts' kernels and the choice among them must agree on. */
#ifndef GPUSOLVE_BACKEND_CUDA_LU_ATTEMPTS_SIZES_H
#define GPUSOLVE_BACKEND_CUDA_LU_ATTEMPTS_SIZES_H

#include "backend/cuda/runtime/tiling.h"
#include "problem/screen.h"

/* Single precision has less room for a margin, and so wants more probes. */
#define LU_BLOCK_PROBES(single) ((single) ? SCREEN_PROBES : SCREEN_FEW_PROBES)
/* Beyond a warp's rows, memory bandwidth hides more of them, and an examination takes long. */
#define LU_RESOLVE_PROBES(element, is_tall)                                                        \
    ((element) == sizeof(float)                 ? SCREEN_PROBES                                    \
     : (is_tall) && (element) == sizeof(double) ? 5                                                \
                                                : SCREEN_FEW_PROBES)

/* The shared memory of a warp that attempts and examines systems of 8 lanes or more each. A lane
 * keeps its padded rows of A and of the factors, two elements more and 12 bytes. */
#define LU_WARP_BYTES(element, lanes)                                                              \
    (WARP_MAX_N * (2 * ((lanes) * (element) + 16) + 2 * (element) + 12))

/* The shared memory of a system in LU_FROM_FACTORS: its columns, and 20 bytes for each row. */
HOST_DEVICE int64_t lu_resolve_bytes(size_t element, int64_t n, bool check, bool transposed)
{
    int64_t row = (int64_t)element * (check ? 1 + LU_RESOLVE_PROBES(element, n > WARP_MAX_N) : 1);
    return (n * (row * (transposed ? 2 : 1) + 20) + 15) / 16 * 16;
}

/* That of the factors in LU_IN_SLABS, with an inverse, a scale, a pivot and a position for each
 * row. */
HOST_DEVICE int64_t lu_slab_bytes(size_t element, int64_t n)
{
    return tiling_padded(n) * ((tiling_shared_ld(n, element) + 2) * (int64_t)element + 8);
}

#endif
