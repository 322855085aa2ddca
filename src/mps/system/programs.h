/* Finding the programs that are run. `path` has PATH_SIZE bytes. */
#ifndef GPUSOLVE_MPS_SYSTEM_PROGRAMS_H
#define GPUSOLVE_MPS_SYSTEM_PROGRAMS_H

#include "mps/config.h"

#define CONTROL_PROGRAM "nvidia-cuda-mps-control"
#define SERVER_PROGRAM "nvidia-cuda-mps-server"
#define SMI_PROGRAM "nvidia-smi"

/* The PATH of every child, since hooks have none. */
#define SYSTEM_PATH "/usr/bin:/usr/local/bin:/usr/local/nvidia/bin:/bin:/usr/sbin:/sbin"

enum lookup { PROGRAM_FOUND, PROGRAM_MISSING, PROGRAM_REFUSED };

enum lookup program_find_control(const struct config *config, char *path, struct cause *cause);

/* An absolute path, or a name to look for beside the control program and in the usual places. */
enum lookup program_find(const struct config *config, const char *name, char *path,
                         struct cause *cause);

#endif
