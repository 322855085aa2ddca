/* Every call to cuSOLVER and cuBLAS. Matrices are column-major, and work goes on job->stream.
 * A handle is made when it is first needed: each costs more time than most native solves. */
#ifndef GPUSOLVE_BACKEND_CUDA_BLAS_VENDOR_H
#define GPUSOLVE_BACKEND_CUDA_BLAS_VENDOR_H

#include "problem/problem.h"

struct gemm;
struct vendor;

/* NULL if there is no memory. The destructor takes NULL. */
struct vendor *vendor_create(void);
void vendor_destroy(struct vendor *vendor);

/* One system, by cuSOLVER. */
gpusolve_error vendor_factor_workspace(struct vendor *vendor, const struct job *job, int64_t ld,
                                       size_t *bytes);
gpusolve_error vendor_factor(struct vendor *vendor, const struct job *job, const struct operand *lu,
                             int64_t *pivots, void *workspace, size_t bytes, int32_t *info);
gpusolve_error vendor_substitute(struct vendor *vendor, const struct job *job,
                                 const struct operand *lu, const int64_t *pivots, void *y,
                                 int32_t *info);

/* job->count systems, by cuBLAS. `lu` and `y` are device arrays of pointers. */
gpusolve_error vendor_factor_batch(struct vendor *vendor, const struct job *job, void **lu,
                                   int64_t ld, int32_t *pivots, int32_t *info);
gpusolve_error vendor_substitute_batch(struct vendor *vendor, const struct job *job, void **lu,
                                       int64_t ld, const int32_t *pivots, void **y);

gpusolve_error vendor_gemm(struct vendor *vendor, const struct job *job, const struct gemm *gemm);

#endif
