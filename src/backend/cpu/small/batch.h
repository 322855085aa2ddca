/* Gives a call's small systems to the kernels, on all threads. */
#ifndef GPUSOLVE_BACKEND_CPU_SMALL_BATCH_H
#define GPUSOLVE_BACKEND_CPU_SMALL_BATCH_H

#include "problem/problem.h"

/* For now, the status of a system that is left for the driver. */
enum { SMALL_LEFT = -1 };

/* Returns how many systems it has finished. If any, the others are marked SMALL_LEFT. */
int64_t small_solve(const struct problem *problem, int threads);

#endif
