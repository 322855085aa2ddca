/* Cholesky's solvers that have files of their own. */
#ifndef GPUSOLVE_BACKEND_CUDA_CHOLESKY_SOLVERS_H
#define GPUSOLVE_BACKEND_CUDA_CHOLESKY_SOLVERS_H

#include "backend/cuda/runtime/method.h"

extern const struct solver cholesky_large, cholesky_vendor_many, cholesky_vendor_lone;

/* With a factor that is complete. */
cudaError_t cholesky_solve_both_ways(const struct work *work);

/* What the tiles have left of a solve. */
gpusolve_error cholesky_finish_solve(struct cuda_state *state, const struct work *work);

/* The screen's residuals, by our own products. */
gpusolve_error cholesky_multiply(struct cuda_state *state, const struct work *work);

#endif
