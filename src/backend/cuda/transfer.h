/* Copies between host arrays of any spacing and packed arrays on the device. */
#ifndef GPUSOLVE_BACKEND_CUDA_TRANSFER_H
#define GPUSOLVE_BACKEND_CUDA_TRANSFER_H

#include "backend/cuda/state.h"

/* Systems of one shape in host memory: a strided job, or job.count members of a mixed batch. */
struct host_batch {
    struct job job;
    const gpusolve_system *systems; /* NULL if strided */
    const int64_t *members;
};

enum part { PART_A, PART_B, PART_X, PART_LU, PART_PIVOTS, PART_RESULTS };

struct host_batch host_batch_slice(const struct host_batch *batch, int64_t first, int64_t count);
struct job host_batch_member(const struct host_batch *batch, int64_t index);

/* Bytes that a part of one system takes when packed. */
size_t part_size(const struct job *job, enum part part);

/* The copy is complete once `stream` has been synchronised. */
cudaError_t transfer(struct cuda_state *state, cudaStream_t stream, const struct host_batch *batch,
                     enum part part, void *device, enum cudaMemcpyKind direction);

#endif
