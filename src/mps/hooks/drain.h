#ifndef GPUSOLVE_MPS_HOOKS_DRAIN_H
#define GPUSOLVE_MPS_HOOKS_DRAIN_H

#include "mps/config.h"

/* Drains the node with a reason, ahead of the hook's failure, for which Slurm would only say
 * "Epilog error". Does nothing unless Slurm runs this process for that job, or if the node has a
 * reason already. It takes DRAIN_SECONDS at most. */
void drain_with_reason(const struct config *config, const char *job, const char *reason);

enum { DRAIN_SECONDS = 10 };

#endif
