/* Systems of one shape, on either engine: their workspace, and the rounds in which they share it.
 */
#ifndef GPUSOLVE_BACKEND_CUDA_EXEC_DRIVER_H
#define GPUSOLVE_BACKEND_CUDA_EXEC_DRIVER_H

#include "backend/cuda/runtime/state.h"

enum route {
    ROUTE_EMPTY,
    ROUTE_FUSED,
    ROUTE_DIRECT,
    ROUTE_NATIVE,
    ROUTE_LARGE,
    ROUTE_CUBLAS,
    ROUTE_CUSOLVER
};

struct strided {
    enum route route;
    struct geometry geometry;
    struct card card;
    int64_t round; /* systems that share the workspace at a time */
    size_t solver_bytes, bytes;
};

/* Pointers are only compared, never followed. */
gpusolve_error strided_plan(struct cuda_state *state, const struct job *job, struct strided *plan);

gpusolve_error strided_enqueue(struct cuda_state *state, const struct job *job,
                               const struct strided *plan, void *workspace);

/* The caller's array that holds the factors while they are made, which a graph cannot exchange; or
 * NULL. */
const struct operand *strided_in_place(const struct job *job);

/* That array is in many nodes, the vendors' too, so a graph serves only calls that share it. */
bool strided_same_in_place(const struct job *one, const struct job *other);

#endif
