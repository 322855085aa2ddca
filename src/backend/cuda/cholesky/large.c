/* One large system: the tiled kernel factors a panel, and cuBLAS updates the rest. The factor's
 * place gathers only the updates, and the kernel adds A to them, so A is never copied. */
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
#define UPDATE(routine)                                                                            \
    routine(vendor->blas, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N, work->batch.n - end, end - first,   \
            vendor_number(launcher, -1), matrix_at(l, element, end, first).data, (int)l.ld,        \
            vendor_number(launcher, first > 0), matrix_at(l, element, end, end).data, (int)l.ld)
    return blas_check(launcher->type == GPUSOLVE_F32   ? UPDATE(cublasSsyrk)
                      : launcher->type == GPUSOLVE_F64 ? UPDATE(cublasDsyrk)
                      : launcher->type == GPUSOLVE_C64 ? UPDATE(cublasCherk)
                                                       : UPDATE(cublasZherk),
                      "cublas herk", launcher);
#undef UPDATE
}

static gpusolve_error factor(struct cuda_state *state, const struct work *work)
{
    int32_t n = work->batch.n;
    gpusolve_error error = GPUSOLVE_SUCCESS;
    trace_begin("gpusolve factor");
    for (int32_t first = 0, end = 0; !error && first < n; first = end) {
        int32_t width =
            n - first > CHOLESKY_NARROW_PANEL_ROWS ? CHOLESKY_PANEL : CHOLESKY_PANEL / 2;
        end = n - first > CHOLESKY_PANELS_MIN_N ? first + width : n;
        error = cuda_check(launch_cholesky_columns(work, first, end), STARTING_KERNELS);
        if (!error && end < n)
            error = update(state->vendor, work, first, end);
    }
    trace_end();
    return error;
}

static gpusolve_error solve(struct cuda_state *state, const struct work *work)
{
    (void)state;
    return run_stage("gpusolve solve", cholesky_solve_both_ways, work);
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
                                      .solve = solve,
                                      .correct = cholesky_solve_both_ways};
