/* The other jobs on a job's GPUs. */
#ifndef GPUSOLVE_MPS_NEIGHBOURS_H
#define GPUSOLVE_MPS_NEIGHBOURS_H

#include "mps/job.h"

/* Whether Slurm has a step of the job on this node. */
bool neighbour_has_step(const char *name);

bool neighbour_overlaps(const struct job *job, const struct job *other);

/* Sets the entries of those of the job's GPUs on which another job of its user is running. */
void neighbours_mark_shared(const struct config *config, const struct job *job,
                            bool is_shared[MOST_GPUS]);

#endif
