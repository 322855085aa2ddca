/* The trials of `gpusolve selftest`. */
#ifndef GPUSOLVE_CLI_SELFTEST_CASES_H
#define GPUSOLVE_CLI_SELFTEST_CASES_H

#include "cli/common/options.h"

enum { SWEEP_BATCH = 16 };

struct sweep {
    gpusolve_context *context;
    gpusolve_engine engine;
    gpusolve_factor_type factor_type;
    bool is_on_gpu;
    bool thorough; /* treat every size as a landmark */
    int64_t trials, wrong;
    double worst; /* backward error, as a share of its bound */

    /* Set by sweep_prepare. Every A and B is a window of the pool, which the caller frees. */
    gpusolve_type type;
    int threads;
    int64_t pool_elements;
    char *pool, *x, *lu;
    int32_t *pivots;
};

bool sweep_prepare(struct sweep *sweep, gpusolve_type type, const struct size_list *sizes,
                   struct failure *failure);

/* Counts and prints wrong answers. False only if the library could not do its work. */
bool sweep_size(struct sweep *sweep, int64_t n, struct failure *failure);
/* The same for some of the sizes in one call. */
bool sweep_mixed(struct sweep *sweep, const struct size_list *sizes, struct failure *failure);
/* And for systems of size n whose solution is known. */
bool sweep_promise(struct sweep *sweep, int64_t n, struct failure *failure);

/* And for Cholesky, inverses and log-determinants. */
bool sweep_tasks(struct sweep *sweep, int64_t n, struct failure *failure);

/* A size that gets every kind of trial. */
bool sweep_is_landmark(const struct sweep *sweep, int64_t n);
/* 1 or SWEEP_BATCH. */
int64_t sweep_largest_count(const struct sweep *sweep, int64_t n);

/* Counts a trial, which went wrong if the failure is set. */
void sweep_count(struct sweep *sweep, const struct failure *wrong);

#endif
