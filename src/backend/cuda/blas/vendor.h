/* The handles of cuSOLVER and cuBLAS. Each is made when it is first needed, since it costs more
 * time than most native solves. */
#ifndef GPUSOLVE_BACKEND_CUDA_BLAS_VENDOR_H
#define GPUSOLVE_BACKEND_CUDA_BLAS_VENDOR_H

#include "backend/cuda/runtime/launch.h"

struct gemm;
struct vendor;

/* NULL if there is no memory. The destructor takes NULL. */
struct vendor *vendor_create(void);
void vendor_destroy(struct vendor *vendor);

gpusolve_error vendor_gemm(struct vendor *vendor, const struct launcher *launcher,
                           const struct gemm *gemm);

#endif
