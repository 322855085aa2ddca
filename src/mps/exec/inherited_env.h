/* A job inherits the variables of the task that submitted it. With that task's daemon, its programs
 * would end with the first job, and with its limits they would be slow. */
#ifndef GPUSOLVE_MPS_EXEC_INHERITED_ENV_H
#define GPUSOLVE_MPS_EXEC_INHERITED_ENV_H

#include "mps/config.h"

/* Records for which job the task's daemon was chosen. */
void heritage_mark(void (*set)(const char *name, const char *value));

/* Sets a variable of this process, and records that it is ours. */
void heritage_set_limit(const char *name, const char *value);

bool heritage_is_of_other_job(void);

/* A daemon of the hooks or of `exec --start`. One that the site runs for gres/mps stays. */
void heritage_drop_daemon(const struct config *config, void (*unset)(const char *name));

/* Those that `exec` set for another job. The user's and Slurm's stay. */
void heritage_drop_limits(void (*unset)(const char *name));

#endif
