/* Calls whose arrays are on the device: launched directly, or replayed from the cache. */
#ifndef GPUSOLVE_BACKEND_CUDA_EXEC_EXECUTE_H
#define GPUSOLVE_BACKEND_CUDA_EXEC_EXECUTE_H

#include "backend/cuda/runtime/state.h"

/* Enqueues the problem on its stream. `systems` is NULL for a strided problem. */
gpusolve_error execute(struct cuda_state *state, const struct problem *problem);

#endif
