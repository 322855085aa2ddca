#include "rig.h"

#include <cuda_runtime_api.h>

#define check_cuda(call) check((call) == cudaSuccess)

static void open_cuda(gpusolve_context **context, void **stream)
{
    gpusolve_context_options options = {.size = sizeof options, .backend = GPUSOLVE_BACKEND_CUDA};
    check_cuda(cudaSetDevice(rank % gpusolve_device_count()));
    check_succeeds(gpusolve_create(context, &options));
    check_cuda(cudaStreamCreateWithFlags((cudaStream_t *)stream, cudaStreamNonBlocking));
}

static void close_cuda(gpusolve_context *context, void *stream)
{
    check_cuda(cudaStreamDestroy(stream));
    gpusolve_destroy(context);
}

static void *allocate(size_t bytes, bool is_on_device)
{
    void *memory = NULL;
    check_cuda(is_on_device ? cudaMalloc(&memory, bytes + 1) : cudaMallocHost(&memory, bytes + 1));
    return memory;
}

static void release(void *memory, bool is_on_device)
{
    check_cuda(is_on_device ? cudaFree(memory) : cudaFreeHost(memory));
}

static void copy(void *stream, void *to, const void *from, size_t bytes)
{
    check_cuda(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream));
}

static void begin_capture(void *stream)
{
    check_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
}

static void *end_capture(void *stream)
{
    cudaGraph_t graph = NULL;
    cudaGraphExec_t executable = NULL;
    check_cuda(cudaStreamEndCapture(stream, &graph));
    check_cuda(cudaGraphInstantiate(&executable, graph, 0));
    check_cuda(cudaGraphDestroy(graph));
    return executable;
}

static void launch(void *stream, void *graph)
{
    check_cuda(cudaGraphLaunch(graph, stream));
}

static void destroy_graph(void *graph)
{
    check_cuda(cudaGraphExecDestroy(graph));
}

const struct stream_kind cuda_streams = {open_cuda,     close_cuda,  allocate, release,      copy,
                                         begin_capture, end_capture, launch,   destroy_graph};
