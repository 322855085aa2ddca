/* The one driver: it runs any method on systems of one shape, in rounds that share the workspace.
 */
#ifndef GPUSOLVE_BACKEND_CUDA_EXEC_DRIVER_H
#define GPUSOLVE_BACKEND_CUDA_EXEC_DRIVER_H

#include "backend/cuda/runtime/method.h"
#include "backend/cuda/runtime/state.h"

const struct method *driver_method(const struct problem *problem);

/* Chooses the route, and finds the bytes of workspace that it takes. Pointers are only compared. */
gpusolve_error driver_route(struct cuda_state *state, const struct problem *problem,
                            struct route *route, size_t *bytes);

/* The same for what single-precision factors leave. */
gpusolve_error driver_route_second_try(struct cuda_state *state, const struct problem *problem,
                                       struct route *route, size_t *bytes);
/* Of a route that has stages. */
size_t driver_bytes(const struct problem *problem, const struct route *route);

gpusolve_error driver_enqueue(struct cuda_state *state, const struct launcher *launcher,
                              const struct problem *problem, const struct route *route,
                              void *workspace);

/* The arguments of a route's kernels, but for the workspace. */
struct work driver_work(const struct launcher *launcher, const struct problem *problem,
                        const struct route *route);
/* Gives it that too, and returns the bytes that it takes. */
size_t driver_lay_out(struct work *work, const struct problem *problem, void *base);
/* The stages before the factorisation. */
gpusolve_error driver_prepare(const struct method *method, const struct work *work);
/* Runs one round. */
gpusolve_error driver_run(struct cuda_state *state, const struct method *method,
                          const struct route *route, const struct work *work);

#endif
