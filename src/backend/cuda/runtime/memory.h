/* The device memory that a context keeps between calls. */
#ifndef GPUSOLVE_BACKEND_CUDA_RUNTIME_MEMORY_H
#define GPUSOLVE_BACKEND_CUDA_RUNTIME_MEMORY_H

#include "backend/cuda/runtime/state.h"
#include "common/layout.h"

/* Grows one of the state's buffers; its contents are lost if it does. */
gpusolve_error memory_reserve(struct cuda_state *state, struct device_buffer *buffer, size_t size);

/* A buffer that a plan keeps for itself. It counts against the context's limit until put back. */
gpusolve_error memory_set_aside(struct cuda_state *state, struct device_buffer *buffer,
                                size_t size);
void memory_put_back(struct cuda_state *state, struct device_buffer *buffer);

/* The workspace above which a batch goes in rounds. */
size_t memory_budget(const struct cuda_state *state);

/* Lowers that, and returns true, if the GPU has no room for a workspace of `wanted` bytes. */
bool memory_lower_budget(struct cuda_state *state, size_t wanted);

/* Frees every buffer, which waits for the device. */
void memory_release(struct cuda_state *state);

size_t memory_held(const struct cuda_state *state);

/* Bytes that the context could hold, counting those it has. */
size_t memory_within_reach(const struct cuda_state *state);

struct workspace {
    void *memory;
    cudaStream_t stream;
    bool captured;
};

/* Memory for the work enqueued on `stream` until workspace_return. */
gpusolve_error workspace_borrow(struct cuda_state *state, cudaStream_t stream, size_t size,
                                struct workspace *workspace);
cudaError_t workspace_return(struct cuda_state *state, const struct workspace *workspace);

#endif
