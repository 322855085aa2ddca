/* What calls of cuSOLVER and cuBLAS share. Only builds that link them include this. */
#ifndef GPUSOLVE_BACKEND_CUDA_BLAS_VENDOR_CALLS_H
#define GPUSOLVE_BACKEND_CUDA_BLAS_VENDOR_CALLS_H

#include "backend/cuda/blas/vendor.h"
#include "common/type.h"
#include <cublas_v2.h>
#include <cusolverDn.h>

struct vendor {
    cublasHandle_t blas;
    cusolverDnHandle_t solver;
    cusolverDnParams_t parameters;
    void *host_workspace;
    size_t host_bytes;
};

/* Each makes its handle if need be, and gives it the launcher's stream. */
gpusolve_error vendor_use_blas(struct vendor *vendor, const struct launcher *launcher);
gpusolve_error vendor_use_solver(struct vendor *vendor, const struct launcher *launcher);
/* With GEMM_WORKSPACE_BYTES of its own. */
gpusolve_error vendor_use_blas_workspace(struct vendor *vendor, const struct launcher *launcher,
                                         void *workspace);

gpusolve_error vendor_reserve_host(struct vendor *vendor, size_t bytes);

/* -1, 0 or 1, in the launcher's type and in its real one. */
const void *vendor_number(const struct launcher *launcher, int value);

gpusolve_error blas_check(cublasStatus_t status, const char *call, const struct launcher *launcher);
gpusolve_error solver_check(cusolverStatus_t status, const char *call,
                            const struct launcher *launcher);

static inline cudaDataType data_type(const struct launcher *launcher)
{
    static const cudaDataType types[] = {
        [GPUSOLVE_F32] = CUDA_R_32F,
        [GPUSOLVE_F64] = CUDA_R_64F,
        [GPUSOLVE_C64] = CUDA_C_32F,
        [GPUSOLVE_C128] = CUDA_C_64F,
    };
    return types[launcher->type];
}

static inline cublasOperation_t operation(gpusolve_type type, gpusolve_transpose transpose)
{
    if (transpose == GPUSOLVE_NO_TRANSPOSE)
        return CUBLAS_OP_N;
    return type_is_complex(type) && transpose == GPUSOLVE_CONJUGATE_TRANSPOSE ? CUBLAS_OP_C
                                                                              : CUBLAS_OP_T;
}

/* The arrays of pointers go in as void *, which converts to each routine's own pointer type. */
#define TYPED_CALL(library, type, routine, ...)                                                    \
    ((type) == GPUSOLVE_F32   ? library##S##routine(__VA_ARGS__)                                   \
     : (type) == GPUSOLVE_F64 ? library##D##routine(__VA_ARGS__)                                   \
     : (type) == GPUSOLVE_C64 ? library##C##routine(__VA_ARGS__)                                   \
                              : library##Z##routine(__VA_ARGS__))
#define TYPED_BLAS(...) TYPED_CALL(cublas, __VA_ARGS__)

#endif
