/* What the suites share: random systems on the device, and calls timed and verified on them. */
#ifndef GPUSOLVE_BENCH_TRIAL_H
#define GPUSOLVE_BENCH_TRIAL_H

#include "bench/checks.h"
#include "bench/kernels.h"
#include "bench/suite.h"

/* One run of a suite. */
struct bench {
    gpusolve_context *context;
    const struct bench_settings *settings;
    struct bench_output *output;
    cudaStream_t stream;
    struct magma_queue *magma_queue;
    double bytes_per_ms, products_per_ms; /* of a plain copy, and of cuBLAS's GEMM or NaN */
};

void bench_batch(const struct bench *bench);
void bench_mixed(const struct bench *bench);
void bench_replay(const struct bench *bench);
void bench_graphs(const struct bench *bench);
void bench_single(const struct bench *bench);
void bench_comm(const struct bench *bench);
void bench_distributed(const struct bench *bench);

/* It sorts the times. */
double bench_median(double *times, int64_t count);

/* Systems of one shape, packed, in device memory. */
struct batch {
    gpusolve_type type;
    int64_t n, nrhs, count;
    bool is_row_major;
    void *a, *b, *x;
    gpusolve_result *results;
    cudaStream_t stream;
};

struct batch batch_slice(struct batch batch, int64_t first, int64_t count);
gpusolve_batch batch_public(const struct batch *batch);

struct trial {
    const struct bench *bench;
    struct batch batch;       /* if mixed, n is the largest and the arrays hold all */
    gpusolve_system *systems; /* NULL unless mixed */
    struct member *members;   /* the same on the device */
    int64_t a_elements, b_elements;
    void *factors; /* these two are NULL if the task is to solve or to invert */
    int32_t *pivots;
    void *logdets;
    int64_t doubtful; /* how many systems trial_renew makes nearly singular */
    double condition; /* of the one A that it makes; 0 for random entries */
    double *scratch;  /* for that */
    /* In the single suite: which factors a checked call used, on the device, and their tally. */
    int32_t *factors_used;
    struct {
        int64_t calls, single, most_refinements;
    } checked;
    struct error_totals *totals; /* on the device */
    void *memory;
    uint64_t seed;
};

/* `count` systems of one size, or of each of `sizes`. */
void trial_open(struct trial *trial, const struct bench *bench, int64_t n, int64_t count);
void trial_open_mixed(struct trial *trial, const struct bench *bench, const struct size_list *sizes,
                      int64_t count);
void trial_close(struct trial *trial);

/* New random systems, and a copy of B in X for the peers that solve in place. For an inverse, B is
 * the identity. It waits for them. */
void trial_renew(struct trial *trial);
void trial_wait(const struct trial *trial);
/* Between any two kinds of memory, after the stream's work. It waits too. */
void trial_copy(const struct trial *trial, void *to, const void *from, size_t bytes);

/* The batch as the kernels take it. */
struct answers trial_answers(const struct trial *trial, const struct batch *batch);

/* Enqueues the measuring of a batch's answers, which trial_take_errors adds to a row. */
void trial_verify(const struct trial *trial, const struct batch *batch);
void trial_take_errors(const struct trial *trial, struct bench_row *row);

gpusolve_options trial_options(const struct trial *trial, uint64_t flags);

struct timing {
    double ms, host_ms; /* medians from the call to synchronisation, and to its return */
};

typedef void contender_step(const struct trial *trial, void *own);

struct contender {
    contender_step *run;
    void *own;
    int64_t repeats;
    bool is_foreign;    /* it reads column-major arrays, and leaves no results */
    bool tells_factors; /* in the trial's factors_used */
    bool keeps_systems; /* every call is for the present ones */
    /* Before each call, and not timed. */
    contender_step *prepare;
    /* After the last call, and not timed: it solves from the factors, so that they are verified. */
    contender_step *finish;
    /* It runs on a copy of the present systems, and this brings the last answers back. */
    contender_step *hand_in;
};

/* Whether the task is a factorisation and a solve, or only one of them. */
bool trial_times_both_steps(const struct trial *trial);

/* The multiply-adds that the task takes for one system. */
double trial_products(const struct trial *trial, double n);

/* From a contender that does both, one that times only the step that the settings' task names. A
 * log-determinant counts as a factorisation. */
struct contender contender_for_task(const struct trial *trial, struct contender both,
                                    contender_step *factor, contender_step *solve);

/* Times the calls, each on new systems, and adds the last one's errors to `row`. */
struct timing trial_time(struct trial *trial, struct contender contender, struct bench_row *row);

/* Times the public call or, if `is_planned`, a plan of it. */
struct timing trial_time_library(struct trial *trial, gpusolve_options options, bool is_planned,
                                 int64_t repeats, struct bench_row *row);

/* Fills in all of a row but its peer; that too, if the vendor engine was asked for. */
struct bench_row trial_start_row(struct trial *trial, bool is_planned);

/* Whether the suite is to time the vendor's own calls. */
bool trial_wants_peer(const struct trial *trial);

/* Times another library's call. Wrong answers become a failure, and the time is then NaN. */
double trial_time_peer(struct trial *trial, const char *name, struct contender peer);

#endif
