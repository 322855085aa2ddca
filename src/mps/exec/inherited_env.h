/* A job inherits the variables of the task that submitted it. With that task's daemon, its programs
 * would end with the first job, and with its limits they would be slow. */
#ifndef GPUSOLVE_MPS_EXEC_INHERITED_ENV_H
#define GPUSOLVE_MPS_EXEC_INHERITED_ENV_H

#include "mps/config.h"
#include "mps/exec/container.h"

#define GPU_VARIABLE "GPUSOLVE_MPS_GPU"

/* Records for which job the task's daemon was chosen. */
void inherited_mark(setter *set);

/* Sets a limit, and records that it is ours. */
void inherited_set_limit(setter *set, const char *name, const char *value);

bool inherited_is_of_other_job(void);

/* A daemon of the hooks or of `exec --start`, or the lack of one, and the GPU that containers were
 * to use with it. A daemon that the site runs for gres/mps stays. */
void inherited_drop_daemon(const struct config *config, setter *set);

/* Those that `exec` set for another job. The user's and Slurm's stay. */
void inherited_drop_limits(setter *set);

#endif
