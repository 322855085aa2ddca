/* Daemons that ranks start for themselves, without root. Each is a job of one GPU, in a runtime
 * directory of the user's own. */
#ifndef GPUSOLVE_MPS_EXEC_ROOTLESS_H
#define GPUSOLVE_MPS_EXEC_ROOTLESS_H

#include "mps/job.h"

bool rootless_runtime_dir(char path[PATH_SIZE]);
bool rootless_make_runtime_dir(char path[PATH_SIZE], struct cause *cause);

/* Whether other ranks of this step have a daemon for the GPU. */
bool rootless_has_daemon(const struct gpu *gpu);

/* Joins or starts this step's daemon for the GPU, and leaves a watcher that stops it once this
 * process and the other ranks have ended. */
bool rootless_join(const struct config *config, const struct gpu *gpu, struct daemon *daemon,
                   struct cause *cause);

#endif
