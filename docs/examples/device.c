/* Solves a batch in device memory on the caller's stream: the resistor bridge of README.md, with
 * 1, 2, ... 1000 ohms across its middle. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cuda_runtime_api.h>
#include <gpusolve.h>

enum { N = 4, COUNT = 1000 };

struct arrays {
    double a[COUNT][N][N], b[COUNT][N], x[COUNT][N];
    gpusolve_result results[COUNT];
};

static void require(int succeeded, const char *message)
{
    if (!succeeded) {
        fprintf(stderr, "%s\n", message);
        exit(EXIT_FAILURE);
    }
}

static void require_cuda(cudaError_t error)
{
    require(error == cudaSuccess, cudaGetErrorString(error));
}

static void require_gpusolve(gpusolve_error error)
{
    require(error == GPUSOLVE_SUCCESS, gpusolve_last_message());
}

static void fill(struct arrays *host)
{
    for (int i = 0; i < COUNT; i++) {
        const double middle = 1.0 / (i + 1);
        const double a[N][N] = {
            {1.25, -1, -0.25, -1},
            {-1, 1.25 + middle, -middle, 0},
            {-0.25, -middle, 1.25 + middle, 0},
            {1, 0, 0, 0},
        };
        const double b[N] = {0, 0, 0, 12};
        memcpy(host->a[i], a, sizeof a);
        memcpy(host->b[i], b, sizeof b);
    }
}

int main(void)
{
    const gpusolve_context_options on_gpu = {.size = sizeof on_gpu,
                                             .backend = GPUSOLVE_BACKEND_CUDA};
    gpusolve_context *context;
    require_gpusolve(gpusolve_create(&context, &on_gpu));

    struct arrays *host, *device;
    cudaStream_t stream;
    require_cuda(cudaMallocHost((void **)&host, sizeof *host));
    require_cuda(cudaMalloc((void **)&device, sizeof *device));
    require_cuda(cudaStreamCreate(&stream));
    fill(host);

    const gpusolve_batch batch = {.size = sizeof batch,
                                  .type = GPUSOLVE_F64,
                                  .n = N,
                                  .nrhs = 1,
                                  .count = COUNT,
                                  .a = device->a,
                                  .b = device->b,
                                  .x = device->x};
    const gpusolve_options options = {
        .size = sizeof options, .layout = GPUSOLVE_ROW_MAJOR, .stream = stream};

    /* These three are only enqueued. The host waits once, at the end. */
    require_cuda(cudaMemcpyAsync(device, host, sizeof *host, cudaMemcpyHostToDevice, stream));
    require_gpusolve(gpusolve_solve_batch(context, &batch, device->results, &options));
    require_cuda(cudaMemcpyAsync(host, device, sizeof *host, cudaMemcpyDeviceToHost, stream));
    require_cuda(cudaStreamSynchronize(stream));

    int ok = 0;
    for (int i = 0; i < COUNT; i++)
        ok += host->results[i].status == GPUSOLVE_OK;
    printf("%d of %d ok; with 2 ohms the source gives %g A\n", ok, COUNT, host->x[1][3]);

    gpusolve_destroy(context);
    require_cuda(cudaStreamDestroy(stream));
    require_cuda(cudaFree(device));
    require_cuda(cudaFreeHost(host));
    return ok == COUNT ? EXIT_SUCCESS : EXIT_FAILURE;
}
