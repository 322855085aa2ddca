#ifndef GPUSOLVE_BACKEND_CUDA_RANKS_STREAMS_H
#define GPUSOLVE_BACKEND_CUDA_RANKS_STREAMS_H

#include <cuda.h>
#include <cuda_runtime_api.h>

#include "backend/cuda/ranks/trades.h"
#include "backend/streams.h"

extern const struct stream_calls cuda_stream_calls;
extern const struct direct_calls cuda_direct_calls;

#define ENQUEUING "enqueuing a message"

struct streams {
    int device;
    cudaStream_t first, second;
    cudaEvent_t event;
    struct host_signal *signal;
    bool spins_if_faster, only_spins;
    int (*write_value)(cudaStream_t stream, uint64_t address, uint32_t value, unsigned flags);
    int (*wait_value)(cudaStream_t stream, uint64_t address, uint32_t value, unsigned flags);

    /* A chain of small collectives is bound by the host, so this skips the runtime's layer. */
    CUresult (*describe_memory)(unsigned count, CUpointer_attribute *names, void **values,
                                CUdeviceptr memory);
    struct trades trades;
    int urgent;
};

cudaError_t stream_copy(cudaStream_t stream, const struct line_copy *copy);
cudaError_t stream_follow(cudaStream_t waiting, cudaStream_t other, cudaEvent_t event);
/* CUDA's own waits would spin on a core that the progress thread may need. */
cudaError_t stream_await(cudaStream_t stream);
cudaError_t stream_await_event(cudaEvent_t event);
gpusolve_error stream_locate(int device, const void *memory, bool *is_on_device);

#endif
