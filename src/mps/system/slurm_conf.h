/* Slurm's configuration files, read as data. */
#ifndef GPUSOLVE_MPS_SYSTEM_SLURM_CONF_H
#define GPUSOLVE_MPS_SYSTEM_SLURM_CONF_H

#include "mps/config.h"

/* The path of `file` in the directory of slurm.conf; for NULL, that of slurm.conf itself. */
bool slurm_conf_path(const char *file, char path[PATH_SIZE]);

/* slurm.conf without comments, with continued lines joined and includes in place; to be freed.
 * NULL if it, or a file that it includes, cannot be read. */
char *slurm_conf_read(void);

/* Finds the next Key=value from `*text` on, and moves `*text` past it. Keys match in any case. */
bool slurm_conf_next(const char **text, const char *key, char *value, size_t size);

/* The same for the last one in the text. */
bool slurm_conf_value(const char *text, const char *key, char *value, size_t size);

#endif
