/* A rank's tiles of one distributed A: side by side, and row-major. The system has its grid. */
#ifndef GPUSOLVE_CLI_SOLVE_DISTRIBUTE_TILES_H
#define GPUSOLVE_CLI_SOLVE_DISTRIBUTE_TILES_H

#include <gpusolve_mpi.h>

#include "cli/solve/problem.h"

int64_t tiles_bytes(const gpusolve_distributed *system);

/* Collective. Where the format allows, it reads nothing else of the file. */
void tiles_read(struct problem *problem, const gpusolve_distributed *system, int threads, void *a,
                struct failure *failure);

/* This rank's terms of A times ones. A triangle stands for its Hermitian matrix. */
void tiles_sum_rows(const gpusolve_distributed *system, gpusolve_triangle triangle, void *sums);

#endif
