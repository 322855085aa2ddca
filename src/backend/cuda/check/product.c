#include "backend/cuda/check/product.h"

#include "backend/cuda/blas/gemm.h"
#include "backend/cuda/runtime/method.h"

/* The fastest products cannot follow a graph's pointers. So A is copied, a slice at a time, to
 * where the right-hand sides and the probes have waited until now. */
gpusolve_error multiply_residuals(const struct work *work, struct vendor *vendor, void *workspace)
{
    enum { ALIGNED_ROWS = 16 };
    const struct launcher *launcher = &work->launcher;
    size_t element = type_size(launcher->type);
    struct parts parts = work_parts(work);
    struct matrix slice = {work->memory + parts.step, parts.ld, false},
                  y = {work->memory + parts.y, parts.ld, false},
                  residual = {work->memory + parts.residual, parts.ld, false};
    int32_t n = work->batch.n, columns = work_carried(work);
    gpusolve_error error = cuda_check(cudaMemcpyAsync(residual.data, slice.data,
                                                      (size_t)(parts.ld * columns) * element,
                                                      cudaMemcpyDeviceToDevice, launcher->stream),
                                      STARTING_KERNELS);
    for (int32_t left = 0, depth = 0; !error && left < n; left += depth) {
        depth = (int32_t)smaller(columns - columns % ALIGNED_ROWS, n - left);
        struct gemm gemm =
            gemm_of(residual, slice, matrix_at(y, element, left, 0), n, columns, depth);
        gemm.workspace = workspace;
        error = cuda_check(launch_copy_slice(work, left, depth), STARTING_KERNELS);
        if (!error)
            error = vendor
                        ? gemm_subtract(vendor, &work->card, launcher, &gemm)
                        : cuda_check(launch_gemm(launcher, &work->card, &gemm), STARTING_KERNELS);
    }
    return error;
}
