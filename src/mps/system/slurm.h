/* Asking Slurm, through its own programs. */
#ifndef GPUSOLVE_MPS_SYSTEM_SLURM_H
#define GPUSOLVE_MPS_SYSTEM_SLURM_H

#include "mps/config.h"

/* slurmd, scontrol or squeue. `path` has PATH_SIZE bytes. */
bool slurm_find(const struct config *config, const char *name, char *path, struct cause *cause);

/* The output, to be freed, or NULL. `arguments` begins with the program's name. */
char *slurm_run(const struct config *config, const char **arguments, double seconds,
                struct cause *cause);

/* Slurm's name for this node, as it tells hooks and tasks; NULL elsewhere. */
const char *slurm_node_name(void);

#endif
