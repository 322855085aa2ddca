/* Clearing away jobs whose epilog was lost. */
#ifndef GPUSOLVE_MPS_HOOKS_STALE_JOBS_H
#define GPUSOLVE_MPS_HOOKS_STALE_JOBS_H

#include "mps/job.h"

/* Ends and removes a job whose lock is held. False, with the state kept, if its GPU stays held. */
bool sweep_job(const struct config *config, const struct job *job, const char *why,
               struct cause *cause);

enum sweep_result { SWEEP_CLEAR, SWEEP_IN_USE, SWEEP_FAILED };

/* Sweeps the other jobs on this job's GPUs, and remains that belong to no GPU. The caller must hold
 * no lock, or two starts could wait for each other. */
enum sweep_result sweep_for(const struct config *config, const struct job *job,
                            struct cause *cause);

#endif
