/* `solve --distribute`: one system, of which each rank reads and holds only its columns. */
#ifndef GPUSOLVE_CLI_SOLVE_DISTRIBUTE_H
#define GPUSOLVE_CLI_SOLVE_DISTRIBUTE_H

#include "cli/solve/run.h"

/* Collective, and all ranks succeed or fail together. MPI must have been started. */
bool distribute_solve(struct run *run, const struct request *request, struct failure *failure);

#endif
