/* `solve --distribute`: one system, of which each rank reads and holds only its tiles. */
#ifndef GPUSOLVE_CLI_SOLVE_DISTRIBUTE_DISTRIBUTE_H
#define GPUSOLVE_CLI_SOLVE_DISTRIBUTE_DISTRIBUTE_H

#include "cli/solve/run.h"

/* Collective, and all ranks succeed or fail together. MPI must have been started. */
bool distribute_solve(struct run *run, const struct request *request, struct failure *failure);

/* The libraries that it loads, by their place in gpusolve_library. */
enum { RANK_LIBRARIES = 3 };

/* The file's path, or else NULL and the reason. */
const char *distribute_find_library(int which, const char **reason);

#endif
