/* Systems that have one A, which this process factors once for all its pieces. */
#ifndef GPUSOLVE_CLI_SOLVE_SHARED_MATRIX_H
#define GPUSOLVE_CLI_SOLVE_SHARED_MATRIX_H

#include "cli/solve/pipeline.h"

/* The problem's shared A must have been read. */
bool shared_matrix_solve(struct worker *worker, const struct piece *piece, struct failure *failure);

#endif
