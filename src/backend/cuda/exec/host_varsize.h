#ifndef GPUSOLVE_BACKEND_CUDA_EXEC_HOST_VARSIZE_H
#define GPUSOLVE_BACKEND_CUDA_EXEC_HOST_VARSIZE_H

#include "backend/cuda/runtime/state.h"

/* A mixed batch in host memory. Returns with the answer. */
gpusolve_error host_solve_mixed(struct cuda_state *state, const struct problem *problem);

#endif
