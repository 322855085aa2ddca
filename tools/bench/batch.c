/* The batch, mixed and replay suites. */
#include "bench/peers.h"

#include <math.h>
#include <stdlib.h>

#include "common/integer.h"

enum { SUITE_ELEMENTS = 1 << 26 };

/* What the call with no flags makes of the doubtful systems, and its time without them. */
static void add_doubtful_figures(struct trial *trial, struct bench_row *row)
{
    gpusolve_options options = trial_options(trial, 0);
    int64_t doubtful = trial->doubtful, refined = 0, flagged = 0;
    size_t bytes = (size_t)trial->batch.count * sizeof(gpusolve_result);
    gpusolve_result *results = host_allocate(bytes);
    trial_time_library(trial, options, false, 1, row);
    trial_copy(trial, results, trial->batch.results, bytes);
    for (int64_t i = 0; i < trial->batch.count; i++) {
        refined += results[i].refinements > 0;
        flagged += results[i].status != GPUSOLVE_OK;
    }
    free(results);
    trial->doubtful = 0;
    bench_add_figure(
        row, "clean_ms",
        trial_time_library(trial, options, false, trial->bench->settings->repeats, row).ms);
    trial->doubtful = doubtful;
    bench_add_figure(row, "doubtful", (double)doubtful);
    bench_add_figure(row, "refined", (double)refined);
    bench_add_figure(row, "flagged", (double)flagged);
}

/* Systems of one size in one call, beside the batched calls of cuBLAS and MAGMA. */
void bench_batch(const struct bench *bench)
{
    const struct bench_settings *settings = bench->settings;
    for (int64_t i = 0; i < settings->sizes.count; i++) {
        int64_t n = settings->sizes.sizes[i];
        int64_t count = settings->count ? settings->count : larger(SUITE_ELEMENTS / (n * n), 1);
        struct trial trial;
        trial_open(&trial, bench, n, count);
        if (settings->doubtful > 0)
            trial.doubtful = larger(llround(settings->doubtful * (double)count), 1);
        struct bench_row row = trial_start_row(&trial, false);
        if (trial.doubtful)
            add_doubtful_figures(&trial, &row);
        if (trial_wants_peer(&trial))
            time_batched(&trial, &row);
        /* A few large systems leave the batched calls short of work. */
        if (trial_wants_peer(&trial) && count <= LOOP_MOST_STREAMS &&
            trial_times_both_steps(&trial))
            time_side_by_side(&trial, &row);
        if (settings->magma)
            time_magma_batched(&trial, &row);
        bench_print(bench->output, &row);
        trial_close(&trial);
    }
}

/* Systems of many sizes in one call, beside a loop over cuSOLVER and MAGMA's factorisation. */
void bench_mixed(const struct bench *bench)
{
    struct trial trial;
    trial_open_mixed(&trial, bench, &bench->settings->sizes, larger(bench->settings->count, 1));
    struct bench_row row = trial_start_row(&trial, false);
    if (trial_wants_peer(&trial))
        time_loops(&trial, &row);
    if (bench->settings->magma)
        time_magma_mixed(&trial, &row);
    bench_print(bench->output, &row);
    trial_close(&trial);
}

/* A plan, beside cuSOLVER captured in a graph. */
void bench_replay(const struct bench *bench)
{
    const struct bench_settings *settings = bench->settings;
    for (int64_t i = 0; i < settings->sizes.count; i++) {
        struct trial trial;
        trial_open(&trial, bench, settings->sizes.sizes[i], larger(settings->count, 1));
        struct bench_row row = trial_start_row(&trial, true);
        if (trial_wants_peer(&trial))
            time_both_interfaces(&trial, true, &row);
        bench_print(bench->output, &row);
        trial_close(&trial);
    }
}
