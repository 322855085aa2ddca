#ifndef GPUSOLVE_MPS_DOCTOR_SLURM_H
#define GPUSOLVE_MPS_DOCTOR_SLURM_H

#include "mps/config.h"
#include "mps/doctor/finding.h"

/* Checks slurm.conf and the hooks that it names. */
void doctor_check_slurm(struct findings *findings, const struct config *config);

#endif
