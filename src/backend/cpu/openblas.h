/* What OpenBLAS needs of its callers. */
#ifndef GPUSOLVE_BACKEND_CPU_OPENBLAS_H
#define GPUSOLVE_BACKEND_CPU_OPENBLAS_H

/* Between these, OpenBLAS has so many threads, unless another user has set that already. */
void cpu_blas_borrow(int threads);
void cpu_blas_return(void);

/* How many of `wanted` threads may call it at once; 0 if the address space has room for none. */
int cpu_blas_callers(int wanted);

#endif
