/* What the methods share in calling LAPACK. */
#ifndef GPUSOLVE_BACKEND_CPU_ROUTINES_H
#define GPUSOLVE_BACKEND_CPU_ROUTINES_H

#include <lapacke.h>

#include "common/element.h"

#define LAPACK(type, routine, ...)                                                                 \
    ((type) == GPUSOLVE_F32   ? LAPACKE_s##routine##_work(LAPACK_COL_MAJOR, __VA_ARGS__)           \
     : (type) == GPUSOLVE_F64 ? LAPACKE_d##routine##_work(LAPACK_COL_MAJOR, __VA_ARGS__)           \
     : (type) == GPUSOLVE_C64 ? LAPACKE_c##routine##_work(LAPACK_COL_MAJOR, __VA_ARGS__)           \
                              : LAPACKE_z##routine##_work(LAPACK_COL_MAJOR, __VA_ARGS__))

/* Its routines have no letter for a matrix's conjugate, so the vectors are conjugated instead. */
static inline void cpu_conjugate(gpusolve_type type, void *values, int64_t count)
{
    for (int64_t k = 0; type_is_complex(type) && k < count; k++)
        real_store(values, type_is_single(type), 2 * k + 1, -element_load(values, type, k).im);
}

#endif
