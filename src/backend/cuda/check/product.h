/* The screen's residuals for many columns of one large system. */
#ifndef GPUSOLVE_BACKEND_CUDA_CHECK_PRODUCT_H
#define GPUSOLVE_BACKEND_CUDA_CHECK_PRODUCT_H

#include "backend/cuda/runtime/errors.h"
#include "backend/cuda/runtime/work.h"

struct vendor;

/* `workspace` is the vendor's, of GEMM_WORKSPACE_BYTES. With both NULL the products are our own. */
gpusolve_error multiply_residuals(const struct work *work, struct vendor *vendor, void *workspace);

#endif
