/* Runs the groups of a mixed batch, side by side. */
#ifndef GPUSOLVE_BACKEND_CUDA_EXEC_VARSIZE_H
#define GPUSOLVE_BACKEND_CUDA_EXEC_VARSIZE_H

#include "backend/cuda/exec/grouping.h"
#include "backend/cuda/runtime/state.h"

size_t varsize_bytes(const struct grouping *grouping);

gpusolve_error varsize_enqueue(struct cuda_state *state, const struct launcher *launcher,
                               const struct problem *problem, const struct grouping *grouping,
                               void *workspace);

#endif
