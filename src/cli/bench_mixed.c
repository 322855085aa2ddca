/* The mixed suite: systems of many sizes in one call, beside a loop over cuSOLVER. */
#include "cli/bench_vendor.h"

#include "common/integer.h"

static gpusolve_error time_loop(struct trial *trial, int streams, double *ms)
{
    struct loop *loop = NULL;
    gpusolve_error error = loop_create(&loop, trial, streams, true);
    struct contender peer = {
        .run = loop_run, .own = loop, .repeats = trial->bench->settings->slow_repeats};
    if (!error)
        error = trial_time_peer(trial, peer, ms);
    loop_destroy(loop);
    return error;
}

static gpusolve_error time_peers(struct trial *trial, struct bench_row *row)
{
    row->peer = "cuSOLVER getrf + getrs in a loop";
    row->extras[0].name = "peer_16_streams_ms";
    gpusolve_error error = time_loop(trial, 1, &row->peer_ms);
    return error ? error : time_loop(trial, LOOP_MOST_STREAMS, &row->extras[0].value);
}

gpusolve_error bench_mixed(const struct bench *bench)
{
    struct trial trial;
    struct bench_row row;
    gpusolve_error error =
        trial_open_mixed(&trial, bench, &bench->settings->sizes, larger(bench->settings->count, 1));
    if (!error)
        error = trial_start_row(&trial, false, &row);
    if (!error && !row.peer)
        error = time_peers(&trial, &row);
    if (!error)
        bench_print(bench->output, &row);
    trial_close(&trial);
    return error;
}
