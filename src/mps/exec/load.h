/* How many of a user's processes `exec` has put on each GPU. */
#ifndef GPUSOLVE_MPS_EXEC_LOAD_H
#define GPUSOLVE_MPS_EXEC_LOAD_H

#include "mps/exec/mapping.h"

/* Counts this process, and what inherits its descriptors, on the least loaded of `choices` until
 * they end. Sets `slot` to that GPU, or after a failure to the first choice. */
bool load_add(const struct config *config, const struct job *job, const struct slots *choices,
              int *slot, struct cause *cause);

#endif
