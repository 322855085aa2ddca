/* When each hook last ran on this node, for doctor. A hook that cannot record it goes on. */
#ifndef GPUSOLVE_MPS_HOOKS_LAST_RUN_H
#define GPUSOLVE_MPS_HOOKS_LAST_RUN_H

#include <time.h>

#include "mps/config.h"

enum hook { HOOK_PROLOG, HOOK_EPILOG, HOOK_TASK_PROLOG, HOOK_COUNT };

/* A run that was given its job as an option counts only if Slurm's variables say that it is a
 * hook's. */
void last_run_record(const struct config *config, enum hook hook, bool names_job);

struct last_run {
    time_t time;
    char program[PATH_SIZE]; /* the gpusolve-mps that ran; empty for the TaskProlog */
};

/* False if the hook has not run. */
bool last_run_read(const struct config *config, enum hook hook, struct last_run *run);

#endif
