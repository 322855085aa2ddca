/* Measures the card's ceilings, from which each row's floor follows, and starts a suite. */
#include <math.h>
#include <stdio.h>

#include "backend/cuda/device.h"
#include "backend/cuda/gemm.h"
#include "backend/cuda/linkage.h"
#include "backend/message.h"
#include "bench/trial.h"
#include "common/clock.h"

enum { COPY_BYTES = 512 << 20, COPY_REPEATS = 8, PRODUCT_N = 4096, PRODUCT_REPEATS = 4 };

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

/* The least time of a few products X -= A B, where the trial has one system and nrhs is n. */
static gpusolve_error time_matrix_product(const struct trial *trial, const gpusolve_info *gpu,
                                          double *ms)
{
    struct job job = trial->job;
    struct gemm gemm = {job.n, job.n, job.n, GPUSOLVE_NO_TRANSPOSE, job.a, job.b, job.x, NULL};
    struct card card = {0};
    struct vendor *vendor = vendor_create();
    job.lacks_vendor = !gpu->has_vendor_engine;
    gpusolve_error error = vendor
                               ? device_measure_card(gpu, &card)
                               : message_set(GPUSOLVE_ERROR_MEMORY, "no host memory for a product");
    if (!error)
        error =
            cuda_check(cudaMalloc(&gemm.workspace, GEMM_WORKSPACE_BYTES), "measuring a product");
    *ms = INFINITY;
    for (int i = 0; !error && i < PRODUCT_REPEATS; i++) {
        double start = clock_seconds();
        error = gemm_subtract(vendor, &card, &job, &gemm);
        if (!error)
            error = trial_wait(trial);
        *ms = fmin(*ms, 1e3 * (clock_seconds() - start));
    }
    vendor_destroy(vendor);
    (void)cudaFree(gemm.workspace);
    return error;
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
        error = time_matrix_product(&trial, &bench->gpu, &ms);
    trial_close(&trial);
    bench->products_per_ms = pow(PRODUCT_N, 3) / ms;
    return error;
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
    struct bench bench = {.context = context, .settings = output->settings, .output = output};
    bool has_floors = bench.settings->suite != BENCH_GRAPHS && bench.settings->suite < BENCH_COMM;
    bench.gpu.size = sizeof bench.gpu;
    gpusolve_get_info(context, &bench.gpu);
    if (!bench.gpu.has_vendor_engine && !bench.settings->skips_peer && has_floors) {
        gpusolve_error refusal = linkage_refuse_vendor(gpusolve_get_build_info(), &bench.gpu);
        if (bench.settings->against_vendor_engine)
            return refusal;
        fprintf(stderr, "gpusolve: no peer is timed: %s\n", gpusolve_last_message());
    }
    gpusolve_error error = cuda_check(
        cudaStreamCreateWithFlags(&bench.stream, cudaStreamNonBlocking), "making a stream");
    if (error)
        return error;
    if (has_floors)
        error = measure_copy_rate(&bench);
    if (!error && has_floors)
        error = measure_product_rate(&bench);
    if (!error)
        error = suites[bench.settings->suite](&bench);
    (void)cudaStreamDestroy(bench.stream);
    return error;
}
