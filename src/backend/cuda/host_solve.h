/* Jobs whose arrays are in host memory. They go through the device in pieces, so they may be
 * larger than it, and are complete on return. */
#ifndef GPUSOLVE_BACKEND_CUDA_HOST_SOLVE_H
#define GPUSOLVE_BACKEND_CUDA_HOST_SOLVE_H

#include "backend/cuda/state.h"

gpusolve_error host_solve(struct cuda_state *state, const struct job *job);

/* Members of one shape are solved together. */
gpusolve_error host_solve_mixed(struct cuda_state *state, const struct job *common,
                                const gpusolve_system *systems);

#endif
