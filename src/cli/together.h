#ifndef GPUSOLVE_CLI_TOGETHER_H
#define GPUSOLVE_CLI_TOGETHER_H

#include "cli/problem.h"

/* Collective. Every rank opens the problem, and all must find the same shapes. */
bool problem_open_together(struct problem *problem, struct failure *failure);

#endif
