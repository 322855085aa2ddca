/* Systems of any shapes on the device. Each group of the schedule is a branch of its own. */
#ifndef GPUSOLVE_BACKEND_CUDA_EXEC_VARSIZE_H
#define GPUSOLVE_BACKEND_CUDA_EXEC_VARSIZE_H

#include "backend/cuda/exec/grouping.h"
#include "backend/cuda/runtime/state.h"

/* schedule_free must follow, also after a failure. */
gpusolve_error mixed_plan(struct cuda_state *state, const struct job *common,
                          const gpusolve_system *systems, struct schedule *schedule, size_t *bytes);

gpusolve_error mixed_enqueue(struct cuda_state *state, const struct job *common,
                             const gpusolve_system *systems, const struct schedule *schedule,
                             void *workspace);

#endif
