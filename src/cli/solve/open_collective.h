#ifndef GPUSOLVE_CLI_SOLVE_OPEN_COLLECTIVE_H
#define GPUSOLVE_CLI_SOLVE_OPEN_COLLECTIVE_H

#include "cli/solve/problem.h"

/* Collective. Every rank opens the problem, and all must find the same shapes. */
bool problem_open_collective(struct problem *problem, struct failure *failure);

#endif
