/* Cholesky, as the driver sees it. */
#include "backend/cuda/runtime/method.h"
#include "backend/cuda/check/product.h"
#include "backend/cuda/cholesky/kernels.h"
#include "backend/cuda/cholesky/select.h"
#include "backend/cuda/cholesky/solvers.h"

static cudaError_t factor_all(const struct work *work)
{
    return launch_cholesky_columns(work, 0, work->batch.n);
}

static cudaError_t solve_backward(const struct work *work)
{
    return launch_cholesky_solve(work, false);
}

cudaError_t cholesky_solve_both_ways(const struct work *work)
{
    cudaError_t status = launch_cholesky_solve(work, true);
    return status ? status : solve_backward(work);
}

static gpusolve_error factor_in_tiles(struct cuda_state *state, const struct work *work)
{
    (void)state;
    return work->batch.factored ? GPUSOLVE_SUCCESS : run_stage("gpusolve factor", factor_all, work);
}

gpusolve_error cholesky_finish_solve(struct cuda_state *state, const struct work *work)
{
    (void)state;
    return run_stage("gpusolve solve",
                     work->batch.factored ? cholesky_solve_both_ways : solve_backward, work);
}

gpusolve_error cholesky_multiply(struct cuda_state *state, const struct work *work)
{
    (void)state;
    return multiply_residuals(work, NULL, NULL);
}

static const struct solver warp = {.whole = launch_cholesky_in_warp};
static const struct solver tiled = {.factor = factor_in_tiles,
                                    .solve = cholesky_finish_solve,
                                    .correct = cholesky_solve_both_ways,
                                    .multiply = cholesky_multiply};

static const struct solver *const solvers[] = {
    [CHOLESKY_WARP] = &warp,
    [CHOLESKY_TILED] = &tiled,
    [CHOLESKY_LARGE] = &cholesky_large,
#if BUILD_HAS_VENDOR
    [CHOLESKY_VENDOR_MANY] = &cholesky_vendor_many,
    [CHOLESKY_VENDOR_LONE] = &cholesky_vendor_lone,
#endif
};

static cudaError_t (*const attempts[])(const struct work *) = {
    [CHOLESKY_IN_THREAD] = launch_cholesky_in_thread,
    [CHOLESKY_IN_ROWS] = launch_cholesky_in_rows,
    [CHOLESKY_IN_SQUARES] = launch_cholesky_in_squares,
    [CHOLESKY_IN_BLOCK] = launch_cholesky_in_block,
};

const struct method cuda_cholesky = {
    &cholesky_selector,      solvers, attempts, launch_hermitian_scan, launch_cholesky_examine,
    launch_cholesky_conclude};
