/* Measures the card's ceilings, from which each row's floor follows, and starts a suite. */
#include <math.h>

#include "bench/peers.h"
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
    return check_cuda(status, "measuring the memory bandwidth");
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
        error = time_product(&trial, &ms);
    trial_close(&trial);
    bench->products_per_ms = pow(PRODUCT_N, 3) / ms;
    return error;
}

/* The library gives the reason when it is asked for that engine. */
static gpusolve_error ask_for_vendor(gpusolve_context *context)
{
    double a = 1, x = 1;
    gpusolve_result result;
    gpusolve_options options = {.size = sizeof options, .engine = GPUSOLVE_ENGINE_VENDOR};
    return gpusolve_solve(context, GPUSOLVE_F64, 1, 1, &a, 0, &x, 0, &x, 0, &result, &options);
}

gpusolve_error bench_run(gpusolve_context *context, struct bench_output *output)
{
    static gpusolve_error (*const suites[])(const struct bench *) = {
        [BENCH_BATCH] = bench_batch,   [BENCH_MIXED] = bench_mixed,
        [BENCH_REPLAY] = bench_replay, [BENCH_GRAPHS] = bench_graphs,
        [BENCH_SINGLE] = bench_single,
#ifdef HAS_MPI
        [BENCH_COMM] = bench_comm,     [BENCH_DISTRIBUTED] = bench_distributed,
#endif
    };
    struct bench bench = {
        .context = context, .settings = output->settings, .output = output, .products_per_ms = NAN};
    bool has_floors = bench.settings->suite != BENCH_GRAPHS && bench.settings->suite < BENCH_COMM;
    output->gpu.size = sizeof output->gpu;
    gpusolve_get_info(context, &output->gpu);
    if (!output->gpu.has_vendor_engine && !bench.settings->skips_peer && has_floors) {
        gpusolve_error refusal = ask_for_vendor(context);
        if (bench.settings->against_vendor_engine)
            return refusal;
        message_print("no peer is timed: %s", gpusolve_last_message());
    }
    cudaError_t status = cudaSetDevice(output->gpu.device);
    if (!status)
        status = cudaStreamCreateWithFlags(&bench.stream, cudaStreamNonBlocking);
    gpusolve_error error = check_cuda(status, "making a stream");
    if (error)
        return error;
    if (has_floors)
        error = measure_copy_rate(&bench);
    if (!error && has_floors && output->gpu.has_vendor_engine)
        error = measure_product_rate(&bench);
    if (!error)
        error = suites[bench.settings->suite](&bench);
    (void)cudaStreamDestroy(bench.stream);
    return error;
}
