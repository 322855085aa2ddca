/* Measures the card's ceilings, from which each row's floor follows, and starts a suite. */
#include <math.h>

#include "bench/peers.h"
#include "common/clock.h"

enum { COPY_BYTES = 512 << 20, COPY_REPEATS = 8, PRODUCT_N = 4096 };

static double measure_copy_rate(cudaStream_t stream)
{
    const char *doing = "measuring the memory bandwidth";
    char *memory = device_allocate(2 * (size_t)COPY_BYTES, doing);
    double ms = INFINITY;
    for (int i = 0; i < COPY_REPEATS; i++) {
        double start = clock_seconds();
        check_cuda(cudaMemcpyAsync(memory, memory + COPY_BYTES, COPY_BYTES,
                                   cudaMemcpyDeviceToDevice, stream),
                   doing);
        check_cuda(cudaStreamSynchronize(stream), doing);
        ms = fmin(ms, 1e3 * (clock_seconds() - start));
    }
    (void)cudaFree(memory);
    return 2.0 * COPY_BYTES / ms;
}

static double measure_product_rate(const struct bench *bench)
{
    struct bench_settings square = {.type = bench->settings->type, .nrhs = PRODUCT_N};
    struct bench product = {.settings = &square, .stream = bench->stream};
    struct trial trial;
    trial_open(&trial, &product, PRODUCT_N, 1);
    trial_renew(&trial);
    double ms = time_product(&trial);
    trial_close(&trial);
    return pow(PRODUCT_N, 3) / ms;
}

/* The library gives the reason when it is asked for that engine. */
static gpusolve_error ask_for_vendor(gpusolve_context *context)
{
    double a = 1, x = 1;
    gpusolve_result result;
    gpusolve_options options = {.size = sizeof options, .engine = GPUSOLVE_ENGINE_VENDOR};
    return gpusolve_solve(context, GPUSOLVE_F64, 1, 1, &a, 0, &x, 0, &x, 0, &result, &options);
}

void bench_run(gpusolve_context *context, struct bench_output *output)
{
    static void (*const suites[])(const struct bench *) = {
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
            check(refusal);
        message_print("%s is timed: %s", bench.settings->magma ? "no peer but MAGMA" : "no peer",
                      gpusolve_last_message());
    }
    check_cuda(cudaSetDevice(output->gpu.device), "opening the GPU");
    check_cuda(cudaStreamCreateWithFlags(&bench.stream, cudaStreamNonBlocking), "making a stream");
    if (has_floors)
        bench.bytes_per_ms = measure_copy_rate(bench.stream);
    if (has_floors && output->gpu.has_vendor_engine)
        bench.products_per_ms = measure_product_rate(&bench);
    const struct magma *magma = bench.settings->magma;
    if (magma)
        bench.magma_queue = magma_open(magma, output->gpu.device);
    suites[bench.settings->suite](&bench);
    if (magma)
        magma_close(magma, bench.magma_queue);
    (void)cudaStreamDestroy(bench.stream);
}
