/* Calls whose arrays are on the device: launched directly, or replayed from the cache. */
#ifndef GPUSOLVE_BACKEND_CUDA_ENGINE_H
#define GPUSOLVE_BACKEND_CUDA_ENGINE_H

#include "backend/cuda/state.h"

/* Enqueues the job on its stream. `systems` is NULL for a strided job. */
gpusolve_error engine_run(struct cuda_state *state, const struct job *job,
                          const gpusolve_system *systems);

#endif
