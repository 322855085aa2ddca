/* The batch suite: the public call beside cuBLAS's getrfBatched and getrsBatched. */
#include "bench/peers.h"

#include "common/integer.h"

enum { SUITE_ELEMENTS = 1 << 26 };

gpusolve_error bench_batch(const struct bench *bench)
{
    const struct bench_settings *settings = bench->settings;
    gpusolve_error error = GPUSOLVE_SUCCESS;
    for (int64_t i = 0; !error && i < settings->sizes.count; i++) {
        int64_t n = settings->sizes.sizes[i];
        int64_t count = settings->count ? settings->count : larger(SUITE_ELEMENTS / (n * n), 1);
        struct trial trial;
        struct bench_row row;
        error = trial_open(&trial, bench, n, count);
        if (!error)
            error = trial_start_row(&trial, false, &row);
        if (!error && trial_wants_peer(&trial))
            error = time_batched(&trial, &row);
        if (!error)
            bench_print(bench->output, &row);
        trial_close(&trial);
    }
    return error;
}
