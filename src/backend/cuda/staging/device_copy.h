/* Systems in host memory as they stand on the device: each part packed, with X in place of B and,
 * where both are there, the factors in place of A. */
#ifndef GPUSOLVE_BACKEND_CUDA_STAGING_DEVICE_COPY_H
#define GPUSOLVE_BACKEND_CUDA_STAGING_DEVICE_COPY_H

#include "backend/cuda/runtime/memory.h"
#include "backend/cuda/staging/transfer.h"

struct mirror {
    struct job job;
    void *inputs[PARTS], *outputs[PARTS]; /* NULL for a part that does not travel that way */
};

/* `count` systems like `shape`. Without `holds_a`, the job keeps the shape's A. */
struct mirror mirror_strided(const struct job *shape, int64_t count, bool holds_a,
                             struct layout *layout);

/* A mixed batch, whose device `systems` it fills in. */
struct mirror mirror_mixed(const struct host_batch *batch, gpusolve_system *systems,
                           struct layout *layout);

cudaError_t mirror_send(struct cuda_state *state, const struct mirror *mirror,
                        const struct host_batch *batch);
/* Complete once the job's stream has been synchronised. */
cudaError_t mirror_fetch(struct cuda_state *state, const struct mirror *mirror,
                         const struct host_batch *batch);

#endif
