/* The replay suite: a plan beside cuSOLVER captured in a graph. */
#include "cli/bench_vendor.h"

#include <math.h>

#include "common/integer.h"

static gpusolve_error time_graph(struct trial *trial, bool is_generic, double *ms)
{
    struct loop *loop = NULL;
    gpusolve_error error = loop_create(&loop, trial, 1, is_generic);
    struct contender peer = {
        .run = loop_run, .own = loop, .repeats = trial->bench->settings->repeats};
    if (!error)
        error = loop_capture(loop, trial);
    if (!error)
        error = trial_time_peer(trial, peer, ms);
    loop_destroy(loop);
    return error;
}

/* cuSOLVER has two interfaces, and the peer is the faster. */
static gpusolve_error time_peers(struct trial *trial, struct bench_row *row)
{
    double typed_ms = NAN, generic_ms = NAN;
    gpusolve_error error = time_graph(trial, false, &typed_ms);
    if (!error)
        error = time_graph(trial, true, &generic_ms);
    row->peer = "cuSOLVER getrf + getrs in a graph";
    row->peer_ms = fmin(typed_ms, generic_ms);
    row->extras[0] = (struct bench_figure){"peer_getrf_ms", typed_ms};
    row->extras[1] = (struct bench_figure){"peer_xgetrf_ms", generic_ms};
    return error;
}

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
        if (!error && !row.peer)
            error = time_peers(&trial, &row);
        if (!error)
            bench_print(bench->output, &row);
        trial_close(&trial);
    }
    return error;
}
