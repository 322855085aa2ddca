/* What `gpusolve bench` asks of a suite, and what it gets back. */
#ifndef GPUSOLVE_BENCH_SUITE_H
#define GPUSOLVE_BENCH_SUITE_H

#include "cli/common/options.h"

enum { BENCH_MOST_REPEATS = 1000, BENCH_MOST_EXTRAS = 12 };

enum bench_suite {
    BENCH_BATCH,
    BENCH_MIXED,
    BENCH_REPLAY,
    BENCH_GRAPHS,
    BENCH_SINGLE,
    BENCH_COMM,
    BENCH_DISTRIBUTED
};

struct bench_settings {
    enum bench_suite suite;
    gpusolve_type type;
    gpusolve_engine engine;
    gpusolve_layout layout;
    uint64_t graphs; /* a flag of the library's, or 0 */
    struct size_list sizes;
    int64_t nrhs, repeats;
    int64_t slow_repeats; /* for calls that take long */
    int64_t count;        /* 0: the suite's own */
    bool against_vendor_engine, json, help;
    bool skips_peer, skips_checked, skips_keep, adds_host; /* in the single suite */
};

/* The first thing that went wrong. Wrong answers are noted there, and the run goes on. */
extern struct failure bench_failure;

struct bench_figure {
    const char *name;
    double value;
};

/* A time that does not apply is NaN. */
struct bench_row {
    const char *measure; /* where a suite's rows are of several kinds */
    int64_t n, count;
    double ms, checked_ms, peer_ms, floor_ms, backward_error;
    int64_t singular, inaccurate;
    const char *peer;
    struct bench_figure extras[BENCH_MOST_EXTRAS]; /* up to the first without a name */
};

struct bench_output {
    const struct bench_settings *settings;
    const char *suite;
    gpusolve_info gpu;   /* bench_run fills it in */
    const char *measure; /* of the last row */
    int64_t rows;
    bool is_silent; /* another rank prints */
};

/* Puts a figure after the row's other extras. */
void bench_add_figure(struct bench_row *row, const char *name, double value);

/* Prints a row at once. Wrong answers become a failure. */
void bench_print(struct bench_output *output, const struct bench_row *row);
void bench_print_end(const struct bench_output *output);

/* Ends the output, prints bench_failure and ends every rank. */
_Noreturn void bench_stop(void);

/* Runs output->settings->suite on the context's GPU. */
void bench_run(gpusolve_context *context, struct bench_output *output);

#endif
