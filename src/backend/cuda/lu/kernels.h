/* LU's kernels for many systems. */
#ifndef GPUSOLVE_BACKEND_CUDA_LU_KERNELS_H
#define GPUSOLVE_BACKEND_CUDA_LU_KERNELS_H

#include "backend/cuda/runtime/work.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The attempts of runtime/method.h. */
cudaError_t launch_attempt_in_thread(const struct work *work);
cudaError_t launch_attempt_in_rows(const struct work *work);
cudaError_t launch_attempt_in_block(const struct work *work);
cudaError_t launch_attempt_in_halves(const struct work *work);
cudaError_t launch_attempt_in_slabs(const struct work *work);
cudaError_t launch_attempt_from_factors(const struct work *work);

/* These solve as they factor. The first five do everything, where the work has no stages. */
cudaError_t launch_warp_plain(const struct work *work);
cudaError_t launch_warp(const struct work *work);
cudaError_t launch_warp_pending(const struct work *work);
cudaError_t launch_warp_at_once(const struct work *work);
cudaError_t launch_block(const struct work *work);
cudaError_t launch_tiled(const struct work *work);

/* Leaves pivots and factors as LAPACK has them, and in range. A solver that works on a copy has its
 * pivots at the start of its scratch, in 32 or 64 bits; given ones are put there. */
cudaError_t launch_pivots(const struct work *work);
cudaError_t launch_wide_pivots(const struct work *work);
/* For a large system's given factors: puts B in their order or, if transposed, y back in A's. */
cudaError_t launch_permute(const struct work *work);

cudaError_t launch_lu_examine(const struct work *work);
cudaError_t launch_lu_conclude(const struct work *work);

#ifdef __cplusplus
}
#endif

#endif
