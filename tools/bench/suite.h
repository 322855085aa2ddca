/* What `gpusolve bench` asks of a suite, and what it gets back. */
#ifndef GPUSOLVE_BENCH_SUITE_H
#define GPUSOLVE_BENCH_SUITE_H

#include "cli/common/options.h"

enum { BENCH_MOST_REPEATS = 1000, BENCH_MOST_EXTRAS = 14, BENCH_MOST_CONDITIONS = 64 };
enum { BENCH_MOST_OTHER_PEERS = 6, BENCH_NAME_SIZE = 128 };

enum bench_suite {
    BENCH_BATCH,
    BENCH_MIXED,
    BENCH_REPLAY,
    BENCH_GRAPHS,
    BENCH_SINGLE,
    BENCH_COMM,
    BENCH_DISTRIBUTED
};

enum bench_task { BENCH_SOLVE, BENCH_FACTOR, BENCH_RESOLVE, BENCH_INVERT, BENCH_LOGDET };

struct bench_settings {
    enum bench_suite suite;
    enum bench_task task;
    gpusolve_method method;
    gpusolve_type type;
    gpusolve_engine engine;
    gpusolve_factor_type factor_type;
    gpusolve_layout layout;
    uint64_t graphs; /* a flag of the library's, or 0 */
    struct size_list sizes;
    int64_t nrhs, repeats;
    int64_t slow_repeats;                     /* for calls that take long */
    int64_t count;                            /* 0: the suite's own */
    double doubtful;                          /* the share of a batch that is nearly singular */
    double conditions[BENCH_MOST_CONDITIONS]; /* of the single suite's matrices, if it has any */
    int condition_count;
    const char *magma_path;
    const struct magma *magma; /* NULL without a path */
    bool against_vendor_engine, json, help;
    bool skips_peer, skips_checked, skips_keep, adds_host; /* in the single suite */
};

/* By bench_task and by gpusolve_method, and then NULL. */
extern const char *const bench_task_names[], *const bench_assumptions[];

/* The first thing that went wrong. Wrong answers are noted there, and the run goes on. */
extern struct failure bench_failure;

struct bench_figure {
    const char *name;
    double value;
};

struct bench_peer {
    char name[BENCH_NAME_SIZE]; /* the library, and then the calls */
    double ms;
};

/* A time that does not apply is NaN. `checked_ms` is the call with no flags. */
struct bench_row {
    const char *measure;   /* where a suite's rows are of several kinds */
    const char *transport; /* in the suites for ranks */
    int64_t n, count;
    double ms, checked_ms, peer_ms, floor_ms, backward_error;
    int64_t singular, inaccurate;
    const char *peer; /* the suite's first, or NULL */
    struct bench_peer other_peers[BENCH_MOST_OTHER_PEERS];
    int other_peer_count;
    struct bench_figure extras[BENCH_MOST_EXTRAS]; /* up to the first without a name */
};

struct bench_output {
    const struct bench_settings *settings;
    const char *suite;
    gpusolve_info gpu;   /* bench_run fills it in */
    const char *measure; /* of the last row */
    int peer_count;      /* likewise */
    int64_t rows;
    double log_speed_ups; /* their sum */
    bool is_silent;       /* another rank prints */
};

/* Puts a figure after the row's other extras. */
void bench_add_figure(struct bench_row *row, const char *name, double value);

/* Copies the name. */
void bench_add_peer(struct bench_row *row, const char *name, double ms);

/* Prints a row at once. Wrong answers become a failure. */
void bench_print(struct bench_output *output, const struct bench_row *row);
void bench_print_end(const struct bench_output *output);

/* Ends the output, prints bench_failure and ends every rank. */
_Noreturn void bench_stop(void);

/* Runs output->settings->suite on the context's GPU. */
void bench_run(gpusolve_context *context, struct bench_output *output);

#endif
