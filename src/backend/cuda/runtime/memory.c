#include "backend/cuda/runtime/memory.h"

#include "backend/cuda/runtime/device.h"
#include "problem/message.h"

enum { SMALLEST_BUFFER = 1 << 20, LARGEST_ROUNDED_BUFFER = 256 << 20, LEAST_BUDGET = 64 << 20 };

size_t memory_held(const struct cuda_state *state)
{
    size_t held = state->workspace.size;
    for (int i = 0; i < LANES; i++)
        held += state->lanes[i].buffer.size;
    return held;
}

static void buffer_free(struct device_buffer *buffer)
{
    if (buffer->memory)
        (void)cudaFree(buffer->memory);
    *buffer = (struct device_buffer){0};
}

void memory_release(struct cuda_state *state)
{
    buffer_free(&state->workspace);
    for (int i = 0; i < LANES; i++)
        buffer_free(&state->lanes[i].buffer);
}

size_t memory_within_reach(const struct cuda_state *state)
{
    size_t unused = 0;
    size_t total = 0;
    (void)cudaMemGetInfo(&unused, &total);
    size_t reach = unused + memory_held(state);
    return reach < state->memory_limit ? reach : state->memory_limit;
}

/* Small buffers double, so that slowly rising sizes do not allocate on every call. */
static size_t rounded_size(const struct cuda_state *state, size_t size)
{
    size_t rounded = SMALLEST_BUFFER;
    while (rounded < size && rounded < LARGEST_ROUNDED_BUFFER)
        rounded *= 2;
    bool is_tight = state->memory_limit != SIZE_MAX ||
                    memory_within_reach(state) < memory_held(state) + 4 * LARGEST_ROUNDED_BUFFER;
    return rounded < size || is_tight ? size : rounded;
}

static gpusolve_error allocate(struct cuda_state *state, struct device_buffer *buffer, size_t size)
{
    size_t needed = memory_held(state) + size;
    cudaError_t status = needed > state->memory_limit ? cudaErrorMemoryAllocation
                                                      : cudaMalloc(&buffer->memory, size);
    if (status == cudaErrorMemoryAllocation) {
        (void)cudaGetLastError();
        return message_set(GPUSOLVE_ERROR_MEMORY,
                           "the solver needs %.0f MiB on the GPU and can have %.0f MiB; free some, "
                           "or use a smaller type, a larger GPU or the CPU back end",
                           (double)needed / 0x1p20, (double)memory_within_reach(state) / 0x1p20);
    }
    if (status == cudaSuccess) {
        buffer->size = size;
        state->info.allocations++;
    }
    return cuda_check(status, "allocating memory");
}

gpusolve_error memory_reserve(struct cuda_state *state, struct device_buffer *buffer, size_t size)
{
    if (size <= buffer->size)
        return GPUSOLVE_SUCCESS;
    buffer_free(buffer);
    return allocate(state, buffer, rounded_size(state, size));
}

gpusolve_error memory_set_aside(struct cuda_state *state, struct device_buffer *buffer, size_t size)
{
    if (size == 0)
        return GPUSOLVE_SUCCESS;
    if (memory_held(state) + size > memory_within_reach(state))
        memory_release(state);
    gpusolve_error error = allocate(state, buffer, size);
    if (!error && state->memory_limit != SIZE_MAX)
        state->memory_limit -= size;
    return error;
}

void memory_put_back(struct cuda_state *state, struct device_buffer *buffer)
{
    if (state->memory_limit != SIZE_MAX)
        state->memory_limit += buffer->size;
    buffer_free(buffer);
}

size_t memory_budget(const struct cuda_state *state)
{
    size_t share = (size_t)state->info.memory / NATIVE_WORKSPACE_SHARE;
    share = share > BATCHED_WORKSPACE_BYTES ? share : BATCHED_WORKSPACE_BYTES;
    share = state->crowded_budget ? state->crowded_budget : share;
    return state->memory_limit / 2 < share ? state->memory_limit / 2 : share;
}

/* It stays low, so that the next call of the same shape does not allocate. */
bool memory_lower_budget(struct cuda_state *state, size_t wanted)
{
    size_t unused = 0, total = 0;
    if (wanted <= state->workspace.size || cudaMemGetInfo(&unused, &total) != cudaSuccess)
        return false;
    size_t room = unused + state->workspace.size;
    if (wanted <= room - room / 16 || room / 2 < LEAST_BUDGET || room / 2 >= memory_budget(state))
        return false;
    state->crowded_budget = room / 2;
    return true;
}

/* A captured call gets its memory from its graph, which may outlive the context and may run beside
 * the context's other work. */
gpusolve_error workspace_borrow(struct cuda_state *state, cudaStream_t stream, size_t size,
                                struct workspace *workspace)
{
    bool is_captured = false;
    *workspace = (struct workspace){0};
    if (size == 0)
        return GPUSOLVE_SUCCESS;
    gpusolve_error error = cuda_check(capture_is_active(stream, &is_captured), "using the stream");
    *workspace = (struct workspace){NULL, stream, is_captured};
    if (error)
        return error;
    if (workspace->captured)
        return cuda_check(cudaMallocAsync(&workspace->memory, size, stream),
                          "adding memory to the captured graph");
    error = memory_reserve(state, &state->workspace, size);
    workspace->memory = state->workspace.memory;
    return error ? error
                 : cuda_check(cudaStreamWaitEvent(stream, state->workspace_idle, 0),
                              "using the stream");
}

cudaError_t workspace_return(struct cuda_state *state, const struct workspace *workspace)
{
    if (!workspace->memory)
        return cudaSuccess;
    return workspace->captured ? cudaFreeAsync(workspace->memory, workspace->stream)
                               : cudaEventRecord(state->workspace_idle, workspace->stream);
}
