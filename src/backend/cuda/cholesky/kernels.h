/* Cholesky's kernels. */
#ifndef GPUSOLVE_BACKEND_CUDA_CHOLESKY_KERNELS_H
#define GPUSOLVE_BACKEND_CUDA_CHOLESKY_KERNELS_H

#include "backend/cuda/runtime/work.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The attempts of runtime/method.h. */
cudaError_t launch_cholesky_in_thread(const struct work *work);
cudaError_t launch_cholesky_in_rows(const struct work *work);
cudaError_t launch_cholesky_in_squares(const struct work *work);
cudaError_t launch_cholesky_in_block(const struct work *work);

/* Does everything, for n <= 32. */
cudaError_t launch_cholesky_in_warp(const struct work *work);

/* The method's take_matrix. */
cudaError_t launch_hermitian_scan(const struct work *work);

/* Factors columns `first` to `end`, which are whole tiles or reach n, and solves with them. After
 * the first, the factor's place must have taken the updates of the earlier columns, starting from
 * zeros unless it held A. The rows past `end` also go above the diagonal, as their mirror image. */
cudaError_t launch_cholesky_columns(const struct work *work, int32_t first, int32_t end);
/* Solves with L, or then with its conjugate transpose. */
cudaError_t launch_cholesky_solve(const struct work *work, bool is_forward);

cudaError_t launch_cholesky_examine(const struct work *work);
cudaError_t launch_cholesky_conclude(const struct work *work);

#ifdef __cplusplus
}
#endif

#endif
