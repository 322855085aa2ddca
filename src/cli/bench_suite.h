/* What `gpusolve bench` asks of a suite, and what it gets back. */
#ifndef GPUSOLVE_CLI_BENCH_SUITE_H
#define GPUSOLVE_CLI_BENCH_SUITE_H

#include "cli/failure.h"

enum { BENCH_MOST_REPEATS = 1000 };

struct bench_settings {
    gpusolve_type type;
    gpusolve_engine engine;
    gpusolve_layout layout;
    int64_t nrhs, repeats;
    int64_t count; /* 0: the suite's own */
};

struct bench_row {
    int64_t n, count;
    double ms, checked_ms, peer_ms, floor_ms, backward_error;
    int64_t singular;
    const char *peer;
};

/* Times one size on the context's GPU. */
bool bench_batch(gpusolve_context *context, const struct bench_settings *settings, int64_t n,
                 struct bench_row *row, struct failure *failure);

#endif
