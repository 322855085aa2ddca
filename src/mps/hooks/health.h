#ifndef GPUSOLVE_MPS_HOOKS_HEALTH_H
#define GPUSOLVE_MPS_HOOKS_HEALTH_H

#include "mps/config.h"

/* UNCHECKED: there is no command, or no nvidia-smi to be the default. MISCONFIGURED: the command is
 * missing or refused. Neither says anything of the GPU. */
enum health { HEALTH_GOOD, HEALTH_BAD, HEALTH_UNCHECKED, HEALTH_MISCONFIGURED };

/* Runs the health command under its time limit. Sets the cause unless all is good. */
enum health health_check(const struct config *config, struct cause *cause);

#endif
