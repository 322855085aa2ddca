/* What OpenBLAS needs of its callers. */
#ifndef GPUSOLVE_BACKEND_CPU_OPENBLAS_H
#define GPUSOLVE_BACKEND_CPU_OPENBLAS_H

#include "common/threads.h"

struct blas_loan {
    bool is_exclusive;
    int programs_threads; /* of OpenMP */
    struct affinity affinity;
};

/* Between these, the calling thread may call OpenBLAS. That has so many threads, unless another
 * user has set their number already. */
void cpu_blas_borrow(int threads, struct blas_loan *loan);
void cpu_blas_return(const struct blas_loan *loan);

/* How many of `wanted` threads may call it at once; 0 if the address space has room for none. */
int cpu_blas_callers(int wanted);

#endif
