/* A public plan: one graph with a workspace of its own and, for host arrays, the copies too. */
#ifndef GPUSOLVE_BACKEND_CUDA_EXEC_PLAN_H
#define GPUSOLVE_BACKEND_CUDA_EXEC_PLAN_H

#include "backend/cuda/runtime/state.h"

struct cuda_plan;

/* `systems` is NULL for a strided problem. With host arrays it must stay until the next bind. */
gpusolve_error plan_create(struct cuda_state *state, const struct problem *problem, bool is_on_host,
                           struct cuda_plan **created);
void plan_destroy(struct cuda_state *state, struct cuda_plan *plan);

bool plan_is_on_host(const struct cuda_plan *plan);

/* The problem has the plan's shape, and its arrays are in the same kind of memory. */
gpusolve_error plan_bind(struct cuda_state *state, struct cuda_plan *plan,
                         const struct problem *problem);

gpusolve_error plan_run(struct cuda_state *state, struct cuda_plan *plan, cudaStream_t stream);

#endif
