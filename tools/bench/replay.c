/* The replay suite: a plan beside cuSOLVER captured in a graph. */
#include "bench/peers.h"

#include "common/integer.h"

gpusolve_error bench_replay(const struct bench *bench)
{
    const struct bench_settings *settings = bench->settings;
    gpusolve_error error = GPUSOLVE_SUCCESS;
    for (int64_t i = 0; !error && i < settings->sizes.count; i++) {
        struct trial trial;
        struct bench_row row;
        error = trial_open(&trial, bench, settings->sizes.sizes[i], larger(settings->count, 1));
        if (!error)
            error = trial_start_row(&trial, true, &row);
        if (!error && trial_wants_peer(&trial))
            error = time_both_interfaces(&trial, true, &row);
        if (!error)
            bench_print(bench->output, &row);
        trial_close(&trial);
    }
    return error;
}
