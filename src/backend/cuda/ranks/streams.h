#ifndef GPUSOLVE_BACKEND_CUDA_RANKS_STREAMS_H
#define GPUSOLVE_BACKEND_CUDA_RANKS_STREAMS_H

#include <cuda_runtime_api.h>

#include "backend/streams.h"

extern const struct stream_calls cuda_stream_calls;
extern const struct direct_calls cuda_direct_calls;

#define ENQUEUING "enqueuing a message"

int streams_device(const void *streams);

cudaError_t stream_copy(cudaStream_t stream, const struct line_copy *copy);
cudaError_t stream_follow(cudaStream_t waiting, cudaStream_t other, cudaEvent_t event);
/* CUDA's own waits would spin on a core that the progress thread may need. */
cudaError_t stream_await(cudaStream_t stream);
cudaError_t stream_await_event(cudaEvent_t event);
gpusolve_error stream_locate(int device, const void *memory, bool *is_on_device);

#endif
