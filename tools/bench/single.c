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

static void run_call(const struct trial *trial, void *own)
{
    const struct call *call = own;
    gpusolve_options options = trial_options(trial, GPUSOLVE_NO_CHECK);
    check(gpusolve_solve_batch(trial->bench->context, &call->batch, call->results, &options));
}

static void run_factored(const struct trial *trial, void *own)
{
    const struct call *call = own;
    gpusolve_options options = trial_options(trial, GPUSOLVE_NO_CHECK);
    check(gpusolve_solve_factored(trial->bench->context, &call->batch, GPUSOLVE_NO_TRANSPOSE,
                                  call->results, &options));
}

static double time_factored(struct trial *trial, struct contender contender, struct bench_row *row)
{
    trial_renew(trial);
    run_call(trial, contender.own);
    contender.run = run_factored;
    contender.keeps_systems = true;
    return trial_time(trial, contender, row).ms;
}

static void time_keeping(struct trial *trial, struct bench_row *row)
{
    const struct bench_settings *settings = trial->bench->settings;
    struct call call = {batch_public(&trial->batch), trial->batch.results};
    struct contender contender = {.run = run_call, .own = &call, .repeats = settings->repeats};
    call.batch.lu = trial->batch.a;
    call.batch.pivots =
        device_allocate((size_t)trial->batch.n * sizeof(int32_t), "allocating the pivots");
    bool skips = settings->skips_keep || settings->task != BENCH_SOLVE;
    bench_add_figure(row, "keep_ms", skips ? NAN : trial_time(trial, contender, row).ms);
    bench_add_figure(row, "factored_ms", skips ? NAN : time_factored(trial, contender, row));
    (void)cudaFree(call.batch.pivots);
}

static size_t bytes_of(const struct trial *trial, int64_t elements)
{
    return (size_t)elements * gpusolve_type_size(trial->batch.type);
}

static void upload_answers(const struct trial *trial, void *own)
{
    const struct call *call = own;
    trial_copy(trial, trial->batch.x, call->batch.x, bytes_of(trial, trial->b_elements));
    trial_copy(trial, trial->batch.results, call->results, sizeof *call->results);
}

static double measure_link_rate(const struct trial *trial)
{
    void *host = NULL, *device = device_allocate(LINK_BYTES, "measuring the link");
    check_cuda(cudaMallocHost(&host, LINK_BYTES), "measuring the link");
    double seconds = INFINITY;
    for (int i = 0; i < LINK_REPEATS; i++) {
        double start = clock_seconds();
        trial_copy(trial, device, host, LINK_BYTES);
        seconds = fmin(seconds, clock_seconds() - start);
    }
    (void)cudaFree(device);
    (void)cudaFreeHost(host);
    return LINK_BYTES / seconds / 1e9;
}

static void time_from_host(struct trial *trial, struct bench_row *row)
{
    size_t a_bytes = bytes_of(trial, trial->a_elements);
    size_t b_bytes = bytes_of(trial, trial->b_elements), bytes = a_bytes + 2 * b_bytes;
    char *memory = host_allocate(bytes);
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
    trial_renew(trial);
    trial_copy(trial, memory, trial->batch.a, a_bytes);
    trial_copy(trial, memory + a_bytes, trial->batch.b, b_bytes);
    double ms = trial_time(trial, contender, row).ms;
    free(memory);
    /* The solve is the one that `ms` times, and it does not overlap the copies. */
    double copy_ms = ms - row->ms;
    bench_add_figure(row, "host_ms", ms);
    bench_add_figure(row, "staging_gb_s", copy_ms > 0 ? (double)bytes / copy_ms / 1e6 : NAN);
    bench_add_figure(row, "link_gb_s", measure_link_rate(trial));
}

static void time_on_device(struct trial *trial, struct bench_row *row)
{
    *row = trial_start_row(trial, false);
    bool is_checked = trial->checked.calls > 0;
    bench_add_figure(row, "condition", trial->condition > 0 ? trial->condition : NAN);
    bench_add_figure(row, "single_share",
                     is_checked ? (double)trial->checked.single / (double)trial->checked.calls
                                : NAN);
    bench_add_figure(row, "refinements",
                     is_checked ? (double)trial->checked.most_refinements : NAN);
    time_keeping(trial, row);
    double rate = trial->bench->products_per_ms;
    double flops_per_product = type_is_complex(trial->batch.type) ? 8 : 2;
    bench_add_figure(row, "gemm_tflops", flops_per_product * rate / 1e9);
    bench_add_figure(row, "gemm_share", trial_products(trial, (double)row->n) / row->ms / rate);
}

/* A context keeps its workspace, which can be as large as A. So that no more than two matrices are
 * ever held, each step has a context of its own. */
static void in_new_context(void (*step)(struct trial *, struct bench_row *), struct bench *bench,
                           struct trial *trial, struct bench_row *row)
{
    gpusolve_context_options options = {.size = sizeof options, .backend = GPUSOLVE_BACKEND_CUDA};
    check(gpusolve_create(&bench->context, &options));
    step(trial, row);
    gpusolve_destroy(bench->context);
    bench->context = NULL;
}

static void run_size(struct bench bench, int64_t n, double condition)
{
    struct bench_settings settings = *bench.settings;
    if (n >= SLOW_FROM_N)
        settings.repeats = settings.slow_repeats;
    bench.settings = &settings;
    struct trial trial;
    struct bench_row row;
    trial_open(&trial, &bench, n, 1);
    trial.condition = condition;
    in_new_context(time_on_device, &bench, &trial, &row);
    if (settings.adds_host)
        in_new_context(time_from_host, &bench, &trial, &row);
    if (trial_wants_peer(&trial))
        time_both_interfaces(&trial, false, &row);
    bench_print(bench.output, &row);
    trial_close(&trial);
}

void bench_single(const struct bench *bench)
{
    const struct bench_settings *settings = bench->settings;
    for (int64_t i = 0; i < settings->sizes.count; i++) {
        if (settings->condition_count == 0)
            run_size(*bench, settings->sizes.sizes[i], 0);
        for (int k = 0; k < settings->condition_count; k++)
            run_size(*bench, settings->sizes.sizes[i], settings->conditions[k]);
    }
}
