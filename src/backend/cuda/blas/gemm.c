#include "backend/cuda/blas/gemm.h"

#include "backend/cuda/blas/vendor.h"
#include "backend/cuda/runtime/device.h"

struct gemm gemm_of(struct matrix c, struct matrix a, struct matrix b, int64_t rows,
                    int64_t columns, int64_t depth)
{
    /* Read by columns, row-major arrays hold the transposed product. */
    if (c.is_row_major)
        return (struct gemm){columns, rows, depth, GPUSOLVE_NO_TRANSPOSE, b, a, c, NULL};
    return (struct gemm){
        rows, columns, depth, a.is_row_major ? GPUSOLVE_TRANSPOSE : GPUSOLVE_NO_TRANSPOSE,
        a,    b,       c,     NULL};
}

gpusolve_error gemm_subtract(struct vendor *vendor, const struct card *card,
                             const struct launcher *launcher, const struct gemm *gemm)
{
    return !card->has_vendor
               ? cuda_check(launch_gemm(launcher, card, gemm), "starting a matrix product")
               : vendor_gemm(vendor, launcher, gemm);
}
