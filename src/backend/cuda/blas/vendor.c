#include "backend/cuda/blas/vendor_calls.h"

#include <stdlib.h>

#include <gpusolve.h>

#include "backend/cuda/blas/gemm.h"
#include "problem/message.h"

struct vendor *vendor_create(void)
{
    return calloc(1, sizeof(struct vendor));
}

void vendor_destroy(struct vendor *vendor)
{
    if (!vendor)
        return;
    if (vendor->blas)
        cublasDestroy(vendor->blas);
    if (vendor->parameters)
        cusolverDnDestroyParams(vendor->parameters);
    if (vendor->solver)
        cusolverDnDestroy(vendor->solver);
    free(vendor->host_workspace);
    free(vendor);
}

static gpusolve_error report(int status, bool out_of_memory, const char *call,
                             const struct launcher *launcher)
{
    if (status == 0)
        return GPUSOLVE_SUCCESS;
    cudaError_t cause = cudaGetLastError();
    return message_set(out_of_memory ? GPUSOLVE_ERROR_MEMORY : GPUSOLVE_ERROR_DEVICE,
                       "%s failed with status %d (%s; CUDA says: %s); %s", call, status,
                       gpusolve_type_name(launcher->type), cudaGetErrorString(cause),
                       out_of_memory
                           ? "the GPU's memory is full"
                           : "`gpusolve selftest` shows whether this build suits the GPU");
}

gpusolve_error blas_check(cublasStatus_t status, const char *call, const struct launcher *launcher)
{
    return report((int)status, status == CUBLAS_STATUS_ALLOC_FAILED, call, launcher);
}

gpusolve_error solver_check(cusolverStatus_t status, const char *call,
                            const struct launcher *launcher)
{
    return report((int)status, status == CUSOLVER_STATUS_ALLOC_FAILED, call, launcher);
}

/* Making a handle allocates, which a capture in progress forbids unless it is relaxed. */
static gpusolve_error make_handle(struct vendor *vendor, bool blas, const struct launcher *launcher)
{
    enum cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    (void)cudaThreadExchangeStreamCaptureMode(&mode);
    gpusolve_error error =
        blas ? blas_check(cublasCreate(&vendor->blas), "cublasCreate", launcher)
             : solver_check(cusolverDnCreate(&vendor->solver), "cusolverDnCreate", launcher);
    (void)cudaThreadExchangeStreamCaptureMode(&mode);
    if (error && blas)
        vendor->blas = NULL;
    else if (error)
        vendor->solver = NULL;
    return error;
}

/* These variables lower the precision of cuBLAS's products, though not of cuSOLVER's. The pedantic
 * mode ignores them, and is kept for this case because it is a quarter slower in double precision.
 */
static cublasMath_t math_mode(const struct launcher *launcher)
{
    bool is_overridden =
        type_is_single(launcher->type)
            ? getenv("NVIDIA_TF32_OVERRIDE") || getenv("CUBLAS_EMULATE_SINGLE_PRECISION")
            : getenv("CUBLAS_EMULATE_DOUBLE_PRECISION") != NULL;
    return is_overridden ? CUBLAS_PEDANTIC_MATH : CUBLAS_DEFAULT_MATH;
}

gpusolve_error vendor_use_blas(struct vendor *vendor, const struct launcher *launcher)
{
    gpusolve_error error = vendor->blas ? GPUSOLVE_SUCCESS : make_handle(vendor, true, launcher);
    if (!error)
        error = blas_check(cublasSetMathMode(vendor->blas, math_mode(launcher)),
                           "cublasSetMathMode", launcher);
    return error ? error
                 : blas_check(cublasSetStream(vendor->blas, launcher->stream), "cublasSetStream",
                              launcher);
}

gpusolve_error vendor_use_solver(struct vendor *vendor, const struct launcher *launcher)
{
    gpusolve_error error = vendor->solver ? GPUSOLVE_SUCCESS : make_handle(vendor, false, launcher);
    if (!error && !vendor->parameters)
        error = solver_check(cusolverDnCreateParams(&vendor->parameters), "cusolverDnCreateParams",
                             launcher);
    return error ? error
                 : solver_check(cusolverDnSetStream(vendor->solver, launcher->stream),
                                "cusolverDnSetStream", launcher);
}

gpusolve_error vendor_use_blas_workspace(struct vendor *vendor, const struct launcher *launcher,
                                         void *workspace)
{
    gpusolve_error error = vendor_use_blas(vendor, launcher);
    return error ? error
                 : blas_check(cublasSetWorkspace(vendor->blas, workspace, GEMM_WORKSPACE_BYTES),
                              "cublasSetWorkspace", launcher);
}

gpusolve_error vendor_reserve_host(struct vendor *vendor, size_t bytes)
{
    if (bytes <= vendor->host_bytes)
        return GPUSOLVE_SUCCESS;
    void *larger = realloc(vendor->host_workspace, bytes);
    if (!larger)
        return message_set(GPUSOLVE_ERROR_MEMORY, "no host memory for cuSOLVER's workspace");
    vendor->host_workspace = larger;
    vendor->host_bytes = bytes;
    return GPUSOLVE_SUCCESS;
}

const void *vendor_number(const struct launcher *launcher, int value)
{
    _Alignas(16) static const float singles[][2] = {{-1}, {0}, {1}};
    _Alignas(16) static const double doubles[][2] = {{-1}, {0}, {1}};
    return type_is_single(launcher->type) ? (const void *)singles[value + 1] : doubles[value + 1];
}

gpusolve_error vendor_gemm(struct vendor *vendor, const struct launcher *launcher,
                           const struct gemm *gemm)
{
    gpusolve_error error = vendor_use_blas_workspace(vendor, launcher, gemm->workspace);
    if (error)
        return error;
    return blas_check(
        TYPED_BLAS(launcher->type, gemm, vendor->blas, operation(launcher->type, gemm->transpose),
                   CUBLAS_OP_N, (int)gemm->rows, (int)gemm->columns, (int)gemm->depth,
                   vendor_number(launcher, -1), gemm->a.data, (int)gemm->a.ld, gemm->b.data,
                   (int)gemm->b.ld, vendor_number(launcher, 1), gemm->c.data, (int)gemm->c.ld),
        "cublas gemm", launcher);
}
