/* One large system, left-looking: cuBLAS forms the updates of a panel, and the tiled kernel factors
 * it. The factor's place gets only the updates, and the kernel adds A to them, so A is never
 * copied.
 */
#include "backend/cuda/blas/gemm.h"
#include "backend/cuda/blas/vendor_calls.h"
#include "backend/cuda/cholesky/kernels.h"
#include "backend/cuda/cholesky/solvers.h"
#include "backend/cuda/runtime/state.h"

static gpusolve_error update(struct vendor *vendor, const struct work *work, int32_t first,
                             int32_t end)
{
    const struct launcher *launcher = &work->launcher;
    size_t element = type_size(launcher->type);
    struct matrix l = {work->memory, tiling_padded(work->batch.n), false};
    gpusolve_error error = vendor_use_blas_workspace(vendor, launcher, work->scratch);
    if (error)
        return error;
    void *row = matrix_at(l, element, first, 0).data, *below = matrix_at(l, element, end, 0).data;
    const void *minus_one = vendor_number(launcher, -1), *zero = vendor_number(launcher, 0);
    int ld = (int)l.ld;
#define UPDATE(routine)                                                                            \
    routine(vendor->blas, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N, end - first, first, minus_one, row, \
            ld, zero, matrix_at(l, element, first, first).data, ld)
    error = blas_check(launcher->type == GPUSOLVE_F32   ? UPDATE(cublasSsyrk)
                       : launcher->type == GPUSOLVE_F64 ? UPDATE(cublasDsyrk)
                       : launcher->type == GPUSOLVE_C64 ? UPDATE(cublasCherk)
                                                        : UPDATE(cublasZherk),
                       "cublas herk", launcher);
#undef UPDATE
    if (error || end == work->batch.n)
        return error;
    return blas_check(TYPED_BLAS(launcher->type, gemm, vendor->blas, CUBLAS_OP_N,
                                 operation(launcher->type, GPUSOLVE_CONJUGATE_TRANSPOSE),
                                 work->batch.n - end, end - first, first, minus_one, below, ld, row,
                                 ld, zero, matrix_at(l, element, end, first).data, ld),
                      "cublas gemm", launcher);
}

static gpusolve_error factor(struct cuda_state *state, const struct work *work)
{
    int32_t n = work->batch.n;
    gpusolve_error error = GPUSOLVE_SUCCESS;
    trace_begin("gpusolve factor");
    for (int32_t first = 0, end = 0; !error && first < n; first = end) {
        end = n - first > CHOLESKY_PANELS_MIN_N ? first + CHOLESKY_PANEL : n;
        if (first > 0)
            error = update(state->vendor, work, first, end);
        if (!error)
            error = cuda_check(launch_cholesky_columns(work, first, end), STARTING_KERNELS);
    }
    trace_end();
    return error;
}

static gpusolve_error measure_scratch(struct cuda_state *state, const struct problem *problem,
                                      struct route *route)
{
    (void)state, (void)problem;
    route->scratch_bytes = GEMM_WORKSPACE_BYTES;
    return GPUSOLVE_SUCCESS;
}

const struct solver cholesky_large = {.measure_scratch = measure_scratch,
                                      .factor = factor,
                                      .solve = cholesky_finish_solve,
                                      .correct = cholesky_solve_both_ways};
