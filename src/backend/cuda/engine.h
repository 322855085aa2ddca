/* Jobs whose arrays are on the device: the choice of engine, and the call to it. */
#ifndef GPUSOLVE_BACKEND_CUDA_ENGINE_H
#define GPUSOLVE_BACKEND_CUDA_ENGINE_H

#include "backend/cuda/state.h"

/* Refuses a job that the engine it asks for does not cover. */
gpusolve_error engine_check(const struct job *job);

/* The engine that the job asks for or, for auto, the faster. */
gpusolve_engine engine_choose(const struct job *job);

/* Enqueues the job on its stream. */
gpusolve_error engine_run(struct cuda_state *state, const struct job *job);

#endif
