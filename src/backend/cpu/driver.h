/* One system on the CPU: factor, solve, check and refine. */
#ifndef GPUSOLVE_BACKEND_CPU_DRIVER_H
#define GPUSOLVE_BACKEND_CPU_DRIVER_H

#include "problem/problem.h"

/* A thread's working memory, kept from one system to the next. */
struct cpu_scratch {
    struct cpu_block {
        void *memory;
        size_t size;
    } vectors, factors;
    int64_t (*memory_available)(void);
    size_t refused; /* bytes of the request that failed */
};

/* Solves the first system of `problem`, on so many threads. False if memory ran out. */
bool cpu_driver_solve(const struct problem *problem, int threads, struct cpu_scratch *scratch);

/* The same from single-precision factors. False if that gave no answer, for whatever reason, and
 * then nothing was written. */
bool cpu_driver_try_single(const struct problem *problem, int threads, struct cpu_scratch *scratch);

void cpu_scratch_free(struct cpu_scratch *scratch);

#endif
