/* Measures the card's ceilings, from which each row's floor follows, and starts a suite. */
#include <math.h>

#include "backend/cuda/device.h"
#include "cli/bench_vendor.h"
#include "common/clock.h"

enum { COPY_BYTES = 512 << 20, COPY_REPEATS = 8, PRODUCT_N = 4096 };

static gpusolve_error measure_copy_rate(struct bench *bench)
{
    void *memory = NULL;
    double ms = INFINITY;
    cudaError_t status = cudaMalloc(&memory, 2 * (size_t)COPY_BYTES);
    for (int i = 0; !status && i < COPY_REPEATS; i++) {
        double start = clock_seconds();
        status = cudaMemcpyAsync(memory, (char *)memory + COPY_BYTES, COPY_BYTES,
                                 cudaMemcpyDeviceToDevice, bench->stream);
        if (!status)
            status = cudaStreamSynchronize(bench->stream);
        ms = fmin(ms, 1e3 * (clock_seconds() - start));
    }
    (void)cudaFree(memory);
    bench->bytes_per_ms = 2.0 * COPY_BYTES / ms;
    return cuda_check(status, "measuring the memory bandwidth");
}

static gpusolve_error measure_product_rate(struct bench *bench)
{
    struct bench_settings square = {.type = bench->settings->type, .nrhs = PRODUCT_N};
    struct bench product = {.settings = &square, .stream = bench->stream};
    struct trial trial;
    double ms = NAN;
    gpusolve_error error = trial_open(&trial, &product, PRODUCT_N, 1);
    if (!error)
        error = trial_renew(&trial);
    if (!error)
        error = time_matrix_product(&trial, &ms);
    trial_close(&trial);
    bench->products_per_ms = pow(PRODUCT_N, 3) / ms;
    return error;
}

gpusolve_error bench_run(gpusolve_context *context, struct bench_output *output)
{
    static gpusolve_error (*const suites[])(const struct bench *) = {
        [BENCH_BATCH] = bench_batch,   [BENCH_MIXED] = bench_mixed,   [BENCH_REPLAY] = bench_replay,
        [BENCH_GRAPHS] = bench_graphs, [BENCH_SINGLE] = bench_single,
    };
    struct bench bench = {.context = context, .settings = output->settings, .output = output};
    gpusolve_error error = cuda_check(
        cudaStreamCreateWithFlags(&bench.stream, cudaStreamNonBlocking), "making a stream");
    if (error)
        return error;
    bool has_floors = bench.settings->suite != BENCH_GRAPHS;
    if (has_floors)
        error = measure_copy_rate(&bench);
    if (!error && has_floors)
        error = measure_product_rate(&bench);
    if (!error)
        error = suites[bench.settings->suite](&bench);
    (void)cudaStreamDestroy(bench.stream);
    return error;
}
