/* The batch, mixed and replay suites. */
#include "bench/peers.h"

#include "common/integer.h"

enum { SUITE_ELEMENTS = 1 << 26 };

/* Systems of one size in one call, beside cuBLAS's batched calls. */
void bench_batch(const struct bench *bench)
{
    const struct bench_settings *settings = bench->settings;
    for (int64_t i = 0; i < settings->sizes.count; i++) {
        int64_t n = settings->sizes.sizes[i];
        int64_t count = settings->count ? settings->count : larger(SUITE_ELEMENTS / (n * n), 1);
        struct trial trial;
        trial_open(&trial, bench, n, count);
        struct bench_row row = trial_start_row(&trial, false);
        if (trial_wants_peer(&trial))
            time_batched(&trial, &row);
        bench_print(bench->output, &row);
        trial_close(&trial);
    }
}

/* Systems of many sizes in one call, beside a loop over cuSOLVER. */
void bench_mixed(const struct bench *bench)
{
    struct trial trial;
    trial_open_mixed(&trial, bench, &bench->settings->sizes, larger(bench->settings->count, 1));
    struct bench_row row = trial_start_row(&trial, false);
    if (trial_wants_peer(&trial))
        time_loops(&trial, &row);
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
