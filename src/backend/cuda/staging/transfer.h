/* Copies between host arrays of any spacing and packed arrays on the device. */
#ifndef GPUSOLVE_BACKEND_CUDA_STAGING_TRANSFER_H
#define GPUSOLVE_BACKEND_CUDA_STAGING_TRANSFER_H

#include "backend/cuda/runtime/state.h"
#include "backend/cuda/staging/host_batch.h"

/* The copy is complete once `stream` has been synchronised. */
cudaError_t transfer(struct cuda_state *state, cudaStream_t stream, const struct host_batch *batch,
                     enum role role, void *device, enum cudaMemcpyKind direction);

/* Frees the bounce buffers, once no copy is under way. */
void transfer_release(struct cuda_state *state);

#endif
