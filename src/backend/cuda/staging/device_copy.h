/* Systems in host memory as they stand on the device: each operand packed, with X in place of B and
 * the factors in place of A where they are alike. */
#ifndef GPUSOLVE_BACKEND_CUDA_STAGING_DEVICE_COPY_H
#define GPUSOLVE_BACKEND_CUDA_STAGING_DEVICE_COPY_H

#include "backend/cuda/runtime/memory.h"
#include "backend/cuda/staging/transfer.h"

/* `count` systems like `shape`. Without `holds_a`, it keeps the shape's A. */
struct problem device_copy_strided(const struct problem *shape, int64_t count, bool holds_a,
                                   struct layout *layout);

/* A mixed batch, whose device `systems` it fills in. */
struct problem device_copy_mixed(const struct host_batch *batch, gpusolve_system *systems,
                                 struct layout *layout);

/* Where all of a role's members start in the copy, or NULL. */
void *device_copy_start(const struct problem *copy, enum role role);

/* Sends the inputs or fetches the outputs, but for A unless the copy holds it. Complete once the
 * copy's stream has been synchronised. */
cudaError_t device_copy_move(struct cuda_state *state, const struct problem *copy,
                             const struct host_batch *batch, bool inputs, bool holds_a);

#endif
