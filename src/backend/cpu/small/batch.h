/* Gives a call's small systems to the kernels, on all threads. */
#ifndef GPUSOLVE_BACKEND_CPU_SMALL_BATCH_H
#define GPUSOLVE_BACKEND_CPU_SMALL_BATCH_H

#include "problem/problem.h"

/* Some of a problem's systems, in any order. Without a list they are all. */
struct selection {
    int64_t count;
    int64_t *systems;
    /* NULL, or a mark for each of the problem's systems. Those that have it are passed over, but
     * count when threads are shared out, on which the last bits of the others depend. */
    bool *is_solved;
};

/* Returns those of `all` that are left for the driver. The caller frees their list. */
struct selection small_solve(const struct problem *problem, struct selection all, int threads);

#endif
