/* Takes solved pieces from the pipeline to X and the run's account, and keeps the ranks in touch.
 */
#ifndef GPUSOLVE_CLI_SOLVE_STREAM_H
#define GPUSOLVE_CLI_SOLVE_STREAM_H

#include "cli/solve/run.h"

/* Collective, and all ranks succeed or fail together. Solves everything in the plan. A line
 * of a list that fails is no failure of the run. */
bool stream_plan(struct run *run, struct failure *failure);

#endif
