/* A schedule as one executable CUDA graph. */
#ifndef GPUSOLVE_BACKEND_CUDA_EXEC_GRAPH_H
#define GPUSOLVE_BACKEND_CUDA_EXEC_GRAPH_H

#include "backend/cuda/exec/schedule.h"

struct graph {
    struct schedule schedule;
    struct problem problem;   /* whose pointers it holds */
    gpusolve_system *systems; /* the problem's copy, or NULL */
    void *workspace;
    bool is_unbound; /* an update failed halfway, so it holds nobody's pointers */
    cudaGraph_t source;
    cudaGraphExec_t executable;
    struct recording recording;
};

/* More nodes, at the start and at the end. */
struct graph_ends {
    cudaError_t (*add)(void *context, bool is_start, cudaStream_t stream);
    void *context;
};

/* Takes the schedule over, and with GRAPHS_OFF only keeps it. `ends` may be NULL. graph_destroy
 * must follow, also after a failure. */
gpusolve_error graph_build(struct cuda_state *state, struct graph *graph, struct schedule *schedule,
                           const struct problem *problem, void *workspace,
                           const struct graph_ends *ends);
void graph_destroy(struct graph *graph);

/* Gives it the arrays of a call of the same shape. Launches already made keep theirs. */
gpusolve_error graph_bind(struct cuda_state *state, struct graph *graph,
                          const struct problem *problem);

gpusolve_error graph_launch(struct cuda_state *state, const struct graph *graph,
                            cudaStream_t stream);

#endif
