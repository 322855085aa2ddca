#include "bench/checks.h"

#include <math.h>
#include <stdlib.h>

#include "cli/common/ranks.h"

void stop_when_idle(void)
{
    /* An exit in mid-kernel can wedge an MPS server. A rank's stream may never drain, though. */
    if (!ranks_have_joined())
        (void)cudaDeviceSynchronize();
    bench_stop();
}

void check(gpusolve_error error)
{
    if (error && !fail_library(&bench_failure, error))
        stop_when_idle();
}

void check_cuda(cudaError_t status, const char *doing)
{
    if (status)
        STOP(EXIT_MACHINE, "CUDA failed while %s: %s (error %d)", doing, cudaGetErrorString(status),
             (int)status);
}

void check_vendor(int status, const char *call)
{
    if (status)
        STOP(EXIT_MACHINE, "%s failed with status %d", call, status);
}

void *device_allocate(size_t bytes, const char *doing)
{
    void *memory = NULL;
    check_cuda(cudaMalloc(&memory, bytes), doing);
    return memory;
}

void *host_allocate(size_t bytes)
{
    void *memory = malloc(bytes ? bytes : 1);
    if (!memory)
        STOP(EXIT_MACHINE, "bench needs %.0f MiB of host memory", ceil((double)bytes / 0x1p20));
    return memory;
}

cudaGraphExec_t end_capture(cudaStream_t stream)
{
    cudaGraph_t graph = NULL;
    cudaGraphExec_t executable = NULL;
    check_cuda(cudaStreamEndCapture(stream, &graph), "capturing a graph");
    check_cuda(cudaGraphInstantiate(&executable, graph, 0), "capturing a graph");
    (void)cudaGraphDestroy(graph);
    return executable;
}
