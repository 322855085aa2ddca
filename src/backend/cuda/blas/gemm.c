#include "backend/cuda/blas/gemm.h"

#include "backend/cuda/lu/large_kernels.h"
#include "backend/cuda/runtime/device.h"

struct gemm gemm_of(struct matrix c, struct matrix a, struct matrix b, int64_t rows,
                    int64_t columns, int64_t depth)
{
    struct operand left = {a.data, a.ld, 0}, right = {b.data, b.ld, 0}, sums = {c.data, c.ld, 0};
    /* Read by columns, row-major arrays hold the transposed product. */
    if (c.is_row_major)
        return (struct gemm){columns, rows, depth, GPUSOLVE_NO_TRANSPOSE, right, left, sums, NULL};
    return (struct gemm){
        rows, columns, depth, a.is_row_major ? GPUSOLVE_TRANSPOSE : GPUSOLVE_NO_TRANSPOSE,
        left, right,   sums,  NULL};
}

gpusolve_error gemm_subtract(struct vendor *vendor, const struct card *card, const struct job *job,
                             const struct gemm *gemm)
{
    return job->lacks_vendor ? cuda_check(launch_gemm(job, card, gemm), "starting a matrix product")
                             : vendor_gemm(vendor, job, gemm);
}
