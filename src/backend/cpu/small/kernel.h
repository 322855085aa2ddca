/* Kernels that solve a few small systems of one shape at once, one in each lane of a vector.
 *
 * They finish only the systems that are plainly regular and whose answers need no refinement. Any
 * other is left untouched for the driver, so that every other status is decided in one place. */
#ifndef GPUSOLVE_BACKEND_CPU_SMALL_KERNEL_H
#define GPUSOLVE_BACKEND_CPU_SMALL_KERNEL_H

#include "problem/problem.h"
#include "problem/screen.h"

/* Up to here the matrices of a group stay in a core's own cache. */
enum { SMALL_MAX_N = 64, SMALL_MAX_B_ELEMENTS = 1024, SMALL_MOST_LANES = 8 };

struct small_group {
    int n, nrhs, count;
    int64_t systems[SMALL_MOST_LANES];
};

/* Returns a bit for each of the group's systems that it has finished. The workspace holds
 * small_workspace_elements in double precision for each lane, and is aligned for vectors. */
typedef unsigned small_kernel(const struct problem *problem, const struct small_group *group,
                              void *workspace);

/* Odd, so that the columns do not meet in one set of the cache. */
static inline int small_ld(int n)
{
    return n | 1;
}

static inline size_t small_workspace_elements(const struct small_group *group)
{
    return (size_t)small_ld(group->n) * (size_t)(2 * group->n + group->nrhs);
}

/* kernel.c is compiled once for each. */
small_kernel small_real_baseline, small_real_fma, small_real_avx2, small_real_avx512;
small_kernel small_complex_baseline, small_complex_fma, small_complex_avx2, small_complex_avx512;

#endif
