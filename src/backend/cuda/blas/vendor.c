#include "backend/cuda/blas/vendor.h"

#include <inttypes.h>
#include <stdlib.h>

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <cusolverDn.h>

#include "backend/cuda/blas/gemm.h"
#include "problem/message.h"

struct vendor {
    cublasHandle_t blas;
    cusolverDnHandle_t solver;
    cusolverDnParams_t parameters;
    void *host_workspace;
    size_t host_bytes;
};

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
                             const struct job *job)
{
    if (status == 0)
        return GPUSOLVE_SUCCESS;
    cudaError_t cause = cudaGetLastError();
    return message_set(out_of_memory ? GPUSOLVE_ERROR_MEMORY : GPUSOLVE_ERROR_DEVICE,
                       "%s failed with status %d (%s, n = %" PRId64 "; CUDA says: %s); %s", call,
                       status, gpusolve_type_name(job->type), job->n, cudaGetErrorString(cause),
                       out_of_memory
                           ? "the GPU's memory is full"
                           : "`gpusolve selftest` shows whether this build suits the GPU");
}

static gpusolve_error blas_check(cublasStatus_t status, const char *call, const struct job *job)
{
    return report((int)status, status == CUBLAS_STATUS_ALLOC_FAILED, call, job);
}

static gpusolve_error solver_check(cusolverStatus_t status, const char *call, const struct job *job)
{
    return report((int)status, status == CUSOLVER_STATUS_ALLOC_FAILED, call, job);
}

/* Making a handle allocates, which a capture in progress forbids unless it is relaxed. */
static gpusolve_error make_handle(struct vendor *vendor, bool blas, const struct job *job)
{
    enum cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    (void)cudaThreadExchangeStreamCaptureMode(&mode);
    gpusolve_error error =
        blas ? blas_check(cublasCreate(&vendor->blas), "cublasCreate", job)
             : solver_check(cusolverDnCreate(&vendor->solver), "cusolverDnCreate", job);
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
static cublasMath_t math_mode(const struct job *job)
{
    bool is_overridden = job_is_single(job) ? getenv("NVIDIA_TF32_OVERRIDE") ||
                                                  getenv("CUBLAS_EMULATE_SINGLE_PRECISION")
                                            : getenv("CUBLAS_EMULATE_DOUBLE_PRECISION") != NULL;
    return is_overridden ? CUBLAS_PEDANTIC_MATH : CUBLAS_DEFAULT_MATH;
}

static gpusolve_error use_blas(struct vendor *vendor, const struct job *job)
{
    gpusolve_error error = vendor->blas ? GPUSOLVE_SUCCESS : make_handle(vendor, true, job);
    if (!error)
        error =
            blas_check(cublasSetMathMode(vendor->blas, math_mode(job)), "cublasSetMathMode", job);
    return error ? error
                 : blas_check(cublasSetStream(vendor->blas, job->stream), "cublasSetStream", job);
}

static gpusolve_error use_solver(struct vendor *vendor, const struct job *job)
{
    gpusolve_error error = vendor->solver ? GPUSOLVE_SUCCESS : make_handle(vendor, false, job);
    if (!error && !vendor->parameters)
        error = solver_check(cusolverDnCreateParams(&vendor->parameters), "cusolverDnCreateParams",
                             job);
    return error ? error
                 : solver_check(cusolverDnSetStream(vendor->solver, job->stream),
                                "cusolverDnSetStream", job);
}

static cudaDataType data_type(const struct job *job)
{
    static const cudaDataType types[] = {
        [GPUSOLVE_F32] = CUDA_R_32F,
        [GPUSOLVE_F64] = CUDA_R_64F,
        [GPUSOLVE_C64] = CUDA_C_32F,
        [GPUSOLVE_C128] = CUDA_C_64F,
    };
    return types[job->type];
}

static cublasOperation_t operation(gpusolve_type type, gpusolve_transpose transpose)
{
    if (transpose == GPUSOLVE_NO_TRANSPOSE)
        return CUBLAS_OP_N;
    bool is_complex = type == GPUSOLVE_C64 || type == GPUSOLVE_C128;
    return is_complex && transpose == GPUSOLVE_CONJUGATE_TRANSPOSE ? CUBLAS_OP_C : CUBLAS_OP_T;
}

gpusolve_error vendor_factor_workspace(struct vendor *vendor, const struct job *job, int64_t ld,
                                       size_t *bytes)
{
    size_t host_bytes = 0;
    gpusolve_error error = use_solver(vendor, job);
    if (!error)
        error = solver_check(cusolverDnXgetrf_bufferSize(vendor->solver, vendor->parameters, job->n,
                                                         job->n, data_type(job), NULL, ld,
                                                         data_type(job), bytes, &host_bytes),
                             "cusolverDnXgetrf_bufferSize", job);
    if (error || host_bytes <= vendor->host_bytes)
        return error;
    void *larger = realloc(vendor->host_workspace, host_bytes);
    if (!larger)
        return message_set(GPUSOLVE_ERROR_MEMORY, "no host memory for cuSOLVER's workspace");
    vendor->host_workspace = larger;
    vendor->host_bytes = host_bytes;
    return GPUSOLVE_SUCCESS;
}

gpusolve_error vendor_factor(struct vendor *vendor, const struct job *job, const struct operand *lu,
                             int64_t *pivots, void *workspace, size_t bytes, int32_t *info)
{
    gpusolve_error error = use_solver(vendor, job);
    if (error)
        return error;
    return solver_check(cusolverDnXgetrf(vendor->solver, vendor->parameters, job->n, job->n,
                                         data_type(job), lu->data, lu->ld, pivots, data_type(job),
                                         workspace, bytes, vendor->host_workspace,
                                         vendor->host_bytes, info),
                        "cusolverDnXgetrf", job);
}

gpusolve_error vendor_substitute(struct vendor *vendor, const struct job *job,
                                 const struct operand *lu, const int64_t *pivots, void *y,
                                 int32_t *info)
{
    gpusolve_error error = use_solver(vendor, job);
    if (error)
        return error;
    return solver_check(cusolverDnXgetrs(vendor->solver, vendor->parameters,
                                         operation(job->type, job->transpose), job->n, job->nrhs,
                                         data_type(job), lu->data, lu->ld, pivots, data_type(job),
                                         y, job->n, info),
                        "cusolverDnXgetrs", job);
}

/* The arrays of pointers go in as void *, which converts to each routine's own pointer type. */
#define TYPED_BLAS(type, routine, ...)                                                             \
    ((type) == GPUSOLVE_F32   ? cublasS##routine(__VA_ARGS__)                                      \
     : (type) == GPUSOLVE_F64 ? cublasD##routine(__VA_ARGS__)                                      \
     : (type) == GPUSOLVE_C64 ? cublasC##routine(__VA_ARGS__)                                      \
                              : cublasZ##routine(__VA_ARGS__))

gpusolve_error vendor_factor_batch(struct vendor *vendor, const struct job *job, void **lu,
                                   int64_t ld, int32_t *pivots, int32_t *info)
{
    gpusolve_error error = use_blas(vendor, job);
    if (error)
        return error;
    return blas_check(TYPED_BLAS(job->type, getrfBatched, vendor->blas, (int)job->n, (void *)lu,
                                 (int)ld, pivots, info, (int)job->count),
                      "cublas getrfBatched", job);
}

gpusolve_error vendor_substitute_batch(struct vendor *vendor, const struct job *job, void **lu,
                                       int64_t ld, const int32_t *pivots, void **y)
{
    int bad_argument = 0;
    gpusolve_error error = use_blas(vendor, job);
    if (error)
        return error;
    return blas_check(TYPED_BLAS(job->type, getrsBatched, vendor->blas,
                                 operation(job->type, job->transpose), (int)job->n, (int)job->nrhs,
                                 (void *)lu, (int)ld, pivots, (void *)y, (int)job->n, &bad_argument,
                                 (int)job->count),
                      "cublas getrsBatched", job);
}

gpusolve_error vendor_gemm(struct vendor *vendor, const struct job *job, const struct gemm *gemm)
{
    _Alignas(16) static const float singles[] = {-1, 0, 1, 0};
    _Alignas(16) static const double doubles[] = {-1, 0, 1, 0};
    const void *minus_one = job_is_single(job) ? (const void *)singles : doubles;
    const void *one = job_is_single(job) ? (const void *)&singles[2] : &doubles[2];
    gpusolve_error error = use_blas(vendor, job);
    if (!error)
        error = blas_check(cublasSetWorkspace(vendor->blas, gemm->workspace, GEMM_WORKSPACE_BYTES),
                           "cublasSetWorkspace", job);
    if (error)
        return error;
    return blas_check(TYPED_BLAS(job->type, gemm, vendor->blas,
                                 operation(job->type, gemm->transpose), CUBLAS_OP_N,
                                 (int)gemm->rows, (int)gemm->columns, (int)gemm->depth, minus_one,
                                 gemm->a.data, (int)gemm->a.ld, gemm->b.data, (int)gemm->b.ld, one,
                                 gemm->c.data, (int)gemm->c.ld),
                      "cublas gemm", job);
}
