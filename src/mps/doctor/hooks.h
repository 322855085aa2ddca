#ifndef GPUSOLVE_MPS_DOCTOR_HOOKS_H
#define GPUSOLVE_MPS_DOCTOR_HOOKS_H

#include "mps/doctor/finding.h"

/* Checks the scripts that `conf`, the text of slurm.conf, names as hooks. */
void doctor_check_hooks(struct findings *findings, const char *conf);

#endif
