/* Running as a Slurm hook, for which slurmd would wait for ever. */
#ifndef GPUSOLVE_MPS_HOOKS_WATCHDOG_H
#define GPUSOLVE_MPS_HOOKS_WATCHDOG_H

#include "mps/config.h"

/* Sets up syslog, a known umask, and no death by a closed pipe. It returns in a child: the process
 * that called it keeps the time, then prints and exits as the child did. Work that takes too long
 * ends as a refusal, by default after a minute. */
void hook_begin(void);

/* Counted from now. */
void hook_limit_time(double seconds);

/* From now, work that takes too long ends with the status that drains the node. */
void hook_drain_at_limit(const struct config *config, const char *job);

#endif
