#ifndef GPUSOLVE_MPS_DOCTOR_HOOKS_H
#define GPUSOLVE_MPS_DOCTOR_HOOKS_H

#include "mps/config.h"
#include "mps/doctor/finding.h"

/* Checks who owns the hooks that `conf`, the text of slurm.conf, names and those that are
 * installed, and tells when each last ran. What a site's script does is not read. */
void doctor_check_hooks(struct findings *findings, const struct config *config, const char *conf);

#endif
