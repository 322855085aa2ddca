/* A cgroup for a job's daemons, so that neither a restart of slurmd nor the end of a step kills
 * them. Every call does what the kernel allows, and ignores the rest. */
#ifndef GPUSOLVE_MPS_CGROUP_H
#define GPUSOLVE_MPS_CGROUP_H

#include "mps/job.h"

/* Moves the calling process. */
void cgroup_enter(const struct job *job);

void cgroup_remove(const struct job *job);

#endif
