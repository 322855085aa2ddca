/* The part of LU that the distributed solve uses too. */
#ifndef GPUSOLVE_BACKEND_CPU_LU_H
#define GPUSOLVE_BACKEND_CPU_LU_H

#include "problem/matrix.h"

/* In place and column-major, as getrf. A zero pivot is found later, on the diagonal. */
void cpu_lu_factor_panel(gpusolve_type type, struct matrix panel, int64_t rows, int64_t columns,
                         int32_t *pivots);

#endif
