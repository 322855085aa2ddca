/* The single suite: one large system beside cuSOLVER. */
#include "bench/peers.h"

#include <math.h>
#include <stdlib.h>

#include "common/clock.h"
#include "common/element.h"

enum { SLOW_FROM_N = 10000, LINK_BYTES = 128 << 20, LINK_REPEATS = 3 };

/* The public unchecked call on a batch that is not simply the trial's. */
struct call {
    gpusolve_batch batch;
    gpusolve_result *results;
};

static gpusolve_error run_call(const struct trial *trial, void *own)
{
    const struct call *call = own;
    gpusolve_options options = trial_options(trial, GPUSOLVE_NO_CHECK);
    return gpusolve_solve_batch(trial->bench->context, &call->batch, call->results, &options);
}

static gpusolve_error run_factored(const struct trial *trial, void *own)
{
    const struct call *call = own;
    gpusolve_options options = trial_options(trial, GPUSOLVE_NO_CHECK);
    return gpusolve_solve_factored(trial->bench->context, &call->batch, GPUSOLVE_NO_TRANSPOSE,
                                   call->results, &options);
}

static gpusolve_error time_factored(struct trial *trial, struct contender contender,
                                    struct timing *timing, struct bench_row *row)
{
    gpusolve_error error = trial_renew(trial);
    if (!error)
        error = run_call(trial, contender.own);
    contender.run = run_factored;
    contender.keeps_systems = true;
    return error ? error : trial_time(trial, &contender, timing, row);
}

static gpusolve_error time_keeping(struct trial *trial, struct bench_row *row)
{
    const struct bench_settings *settings = trial->bench->settings;
    struct call call = {batch_public(&trial->batch), trial->batch.results};
    struct contender contender = {.run = run_call, .own = &call, .repeats = settings->repeats};
    struct timing timing = {.ms = NAN}, factored = {.ms = NAN};
    void *pivots = NULL;
    gpusolve_error error = check_cuda(cudaMalloc(&pivots, (size_t)trial->batch.n * sizeof(int32_t)),
                                      "allocating the pivots");
    call.batch.lu = trial->batch.a;
    call.batch.pivots = pivots;
    if (!error && !settings->skips_keep)
        error = trial_time(trial, &contender, &timing, row);
    if (!error && !settings->skips_keep)
        error = time_factored(trial, contender, &factored, row);
    bench_add_figure(row, "keep_ms", timing.ms);
    bench_add_figure(row, "factored_ms", factored.ms);
    (void)cudaFree(pivots);
    return error;
}

static size_t bytes_of(const struct trial *trial, int64_t elements)
{
    return (size_t)elements * gpusolve_type_size(trial->batch.type);
}

static gpusolve_error copy(const struct trial *trial, void *to, const void *from, size_t bytes)
{
    gpusolve_error error = check_cuda(
        cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, trial->batch.stream), "copying arrays");
    return error ? error : trial_wait(trial);
}

static gpusolve_error upload_answers(const struct trial *trial, void *own)
{
    const struct call *call = own;
    gpusolve_error error =
        copy(trial, trial->batch.x, call->batch.x, bytes_of(trial, trial->b_elements));
    return error ? error : copy(trial, trial->batch.results, call->results, sizeof *call->results);
}

static gpusolve_error add_link_rate(const struct trial *trial, struct bench_row *row)
{
    void *host = NULL, *device = NULL;
    double seconds = INFINITY;
    cudaError_t status = cudaMallocHost(&host, LINK_BYTES);
    gpusolve_error error =
        check_cuda(status ? status : cudaMalloc(&device, LINK_BYTES), "measuring the link");
    for (int i = 0; !error && i < LINK_REPEATS; i++) {
        double start = clock_seconds();
        error = copy(trial, device, host, LINK_BYTES);
        seconds = fmin(seconds, clock_seconds() - start);
    }
    bench_add_figure(row, "link_gb_s", LINK_BYTES / seconds / 1e9);
    (void)cudaFree(device);
    if (host)
        (void)cudaFreeHost(host);
    return error;
}

static gpusolve_error time_from_host(struct trial *trial, struct bench_row *row)
{
    size_t a_bytes = bytes_of(trial, trial->a_elements);
    size_t b_bytes = bytes_of(trial, trial->b_elements), bytes = a_bytes + 2 * b_bytes;
    char *memory = malloc(bytes);
    if (!memory)
        return BENCH_FAIL(EXIT_MACHINE, "--host needs %.0f MiB of host memory",
                          ceil((double)bytes / 0x1p20));
    gpusolve_result result;
    struct call call = {batch_public(&trial->batch), &result};
    call.batch.a = memory;
    call.batch.b = memory + a_bytes;
    call.batch.x = memory + a_bytes + b_bytes;
    struct contender contender = {.run = run_call,
                                  .own = &call,
                                  .repeats = trial->bench->settings->repeats,
                                  .keeps_systems = true,
                                  .hand_in = upload_answers};
    struct timing timing = {.ms = NAN};
    gpusolve_error error = trial_renew(trial);
    if (!error)
        error = copy(trial, memory, trial->batch.a, a_bytes);
    if (!error)
        error = copy(trial, memory + a_bytes, trial->batch.b, b_bytes);
    if (!error)
        error = trial_time(trial, &contender, &timing, row);
    free(memory);
    /* The solve is the one that `ms` times, and it does not overlap the copies. */
    double copy_ms = timing.ms - row->ms;
    bench_add_figure(row, "host_ms", timing.ms);
    bench_add_figure(row, "staging_gb_s", copy_ms > 0 ? (double)bytes / copy_ms / 1e6 : NAN);
    return error ? error : add_link_rate(trial, row);
}

static gpusolve_error time_on_device(struct trial *trial, struct bench_row *row)
{
    gpusolve_error error = trial_start_row(trial, false, row);
    if (error)
        return error;
    double rate = trial->bench->products_per_ms;
    double flops_per_product = type_is_complex(trial->batch.type) ? 8 : 2;
    error = time_keeping(trial, row);
    bench_add_figure(row, "gemm_tflops", flops_per_product * rate / 1e9);
    bench_add_figure(row, "gemm_share", pow((double)row->n, 3) / 3 / row->ms / rate);
    return error;
}

/* A context keeps its workspace, which can be as large as A. So that no more than two matrices are
 * ever held, each step has a context of its own. */
static gpusolve_error in_new_context(gpusolve_error (*step)(struct trial *, struct bench_row *),
                                     struct bench *bench, struct trial *trial,
                                     struct bench_row *row)
{
    gpusolve_context_options options = {.size = sizeof options, .backend = GPUSOLVE_BACKEND_CUDA};
    gpusolve_error error = gpusolve_create(&bench->context, &options);
    if (!error)
        error = step(trial, row);
    gpusolve_destroy(bench->context);
    bench->context = NULL;
    return error;
}

static gpusolve_error run_size(struct bench bench, int64_t n)
{
    struct bench_settings settings = *bench.settings;
    if (n >= SLOW_FROM_N)
        settings.repeats = settings.slow_repeats;
    bench.settings = &settings;
    struct trial trial;
    struct bench_row row = {0};
    gpusolve_error error = trial_open(&trial, &bench, n, 1);
    if (!error)
        error = in_new_context(time_on_device, &bench, &trial, &row);
    if (!error && settings.adds_host)
        error = in_new_context(time_from_host, &bench, &trial, &row);
    if (!error && trial_wants_peer(&trial))
        error = time_both_interfaces(&trial, false, &row);
    if (!error)
        bench_print(bench.output, &row);
    trial_close(&trial);
    return error;
}

gpusolve_error bench_single(const struct bench *bench)
{
    const struct size_list *sizes = &bench->settings->sizes;
    gpusolve_error error = GPUSOLVE_SUCCESS;
    for (int64_t i = 0; !error && i < sizes->count; i++)
        error = run_size(*bench, sizes->sizes[i]);
    return error;
}
