/* Daemons that ranks start for themselves, without root. Each is a job of one GPU, in a runtime
 * directory of the user's own. */
#ifndef GPUSOLVE_MPS_EXEC_ROOTLESS_H
#define GPUSOLVE_MPS_EXEC_ROOTLESS_H

#include "mps/job.h"

bool own_runtime_dir(uid_t uid, char path[PATH_SIZE]);

/* Joins or starts this step's daemon for the GPU, and leaves a watcher that stops it once this
 * process and the other ranks have ended. */
bool own_join(const struct config *config, const struct gpu *gpu, struct daemon *daemon,
              struct cause *cause);

#endif
