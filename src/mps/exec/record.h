#ifndef GPUSOLVE_MPS_EXEC_RECORD_H
#define GPUSOLVE_MPS_EXEC_RECORD_H

#include "mps/job.h"

/* Loads the hooks' record of the job `name` that this task runs in. For a heterogeneous job, that
 * is the record of the task's own component. */
enum job_loading record_load(const struct config *config, const char *name, struct job *job,
                             struct cause *cause);

#endif
