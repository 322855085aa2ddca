/* Lists such as "0-3,8" and Slurm's "gpu[01-16],login". */
#ifndef GPUSOLVE_MPS_SYSTEM_RANGES_H
#define GPUSOLVE_MPS_SYSTEM_RANGES_H

#include <sched.h>
#include <stdbool.h>

/* Calls `visit` with each name in the order written, until it returns false. False also for a
 * list that is malformed or has over a million names. */
bool ranges_expand(const char *list, bool (*visit)(const char *name, void *context), void *context);

/* False for an empty or malformed list. */
bool ranges_to_cpus(const char *list, cpu_set_t *cpus);

#endif
