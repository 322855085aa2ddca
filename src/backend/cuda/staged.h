/* The vendor engine: the vendor's factorisation and solve between our own kernels. */
#ifndef GPUSOLVE_BACKEND_CUDA_STAGED_H
#define GPUSOLVE_BACKEND_CUDA_STAGED_H

#include "backend/cuda/state.h"

gpusolve_error staged_solve(struct cuda_state *state, const struct job *job);

/* The workspace that staged_solve would borrow. Pointers are only compared, never followed. */
gpusolve_error staged_workspace(struct cuda_state *state, const struct job *job, size_t *bytes);

#endif
