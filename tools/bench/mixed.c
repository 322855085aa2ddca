/* The mixed suite: systems of many sizes in one call, beside a loop over cuSOLVER. */
#include "bench/peers.h"

#include "common/integer.h"

gpusolve_error bench_mixed(const struct bench *bench)
{
    struct trial trial;
    struct bench_row row;
    gpusolve_error error =
        trial_open_mixed(&trial, bench, &bench->settings->sizes, larger(bench->settings->count, 1));
    if (!error)
        error = trial_start_row(&trial, false, &row);
    if (!error && trial_wants_peer(&trial))
        error = time_loops(&trial, &row);
    if (!error)
        bench_print(bench->output, &row);
    trial_close(&trial);
    return error;
}
