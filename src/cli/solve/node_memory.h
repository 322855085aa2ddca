/* The ranks of a node allocate at the same time, so each alone would find room for itself. */
#ifndef GPUSOLVE_CLI_SOLVE_NODE_MEMORY_H
#define GPUSOLVE_CLI_SOLVE_NODE_MEMORY_H

#include "cli/solve/plan.h"

/* Collective. Fails on the ranks of a node whose `bytes` do not fit together. */
bool node_memory_check(int64_t bytes, const char *remedy, struct failure *failure);

/* Collective. The same for the largest piece of each rank's share of the plan. */
bool node_memory_check_plan(const struct request *request, const struct plan *plan,
                            struct failure *failure);

#endif
