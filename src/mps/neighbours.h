/* The other jobs on this node, and which processes are theirs. */
#ifndef GPUSOLVE_MPS_NEIGHBOURS_H
#define GPUSOLVE_MPS_NEIGHBOURS_H

#include "mps/job.h"

/* Whether Slurm has a step of the job on this node. */
bool neighbour_has_step(const char *name);

/* The same, or Slurm says that it runs, as an idle salloc does without a step. */
bool neighbour_is_live(const struct config *config, const char *name);

bool neighbour_overlaps(const struct job *job, const struct job *other);

/* Whether a process of the ended job's user may belong to another job that is still live. */
bool neighbour_may_own(const struct config *config, const struct job *job,
                       const struct process *process);

#endif
