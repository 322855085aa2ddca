/* Residuals in twice the working precision. */
#ifndef GPUSOLVE_BACKEND_CPU_RESIDUAL_H
#define GPUSOLVE_BACKEND_CPU_RESIDUAL_H

#include "problem/rows.h"

void cpu_subtract_precisely(const struct precise_product *product, int threads);

#endif
