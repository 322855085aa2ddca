/* LU with partial pivoting, as the driver sees it. */
#include "backend/cuda/runtime/method.h"
#include "backend/cuda/lu/kernels.h"
#include "backend/cuda/lu/select.h"

static gpusolve_error factor_in_block(struct cuda_state *state, const struct work *work)
{
    (void)state;
    return run_stage("gpusolve factor and solve", launch_block, work);
}

/* With given factors, only the pivots are looked at. */
static gpusolve_error factor_in_tiles(struct cuda_state *state, const struct work *work)
{
    (void)state;
    gpusolve_error error = work->batch.factored
                               ? GPUSOLVE_SUCCESS
                               : run_stage("gpusolve factor and solve", launch_tiled, work);
    return error || !work->arrays.factors.data ? error
                                               : run_stage("gpusolve pivots", launch_pivots, work);
}

static gpusolve_error solve_in_tiles(struct cuda_state *state, const struct work *work)
{
    (void)state;
    return work->batch.factored ? run_stage("gpusolve solve", launch_tiled, work)
                                : GPUSOLVE_SUCCESS;
}

static const struct solver warp_plain = {.whole = launch_warp_plain};
static const struct solver warp_pending = {.whole = launch_warp_pending};
static const struct solver warp_at_once = {.whole = launch_warp_at_once};
static const struct solver warp = {.whole = launch_warp};
static const struct solver block_plain = {.whole = launch_block};
static const struct solver block = {.factor = factor_in_block, .solve = solve_in_tiles};
static const struct solver tiled = {
    .factor = factor_in_tiles, .solve = solve_in_tiles, .correct = launch_tiled};
extern const struct solver lu_large, lu_cublas, lu_cusolver;

static const struct solver *const solvers[] = {
    [LU_WARP_PLAIN] = &warp_plain,
    [LU_WARP_PENDING] = &warp_pending,
    [LU_WARP_AT_ONCE] = &warp_at_once,
    [LU_WARP] = &warp,
    [LU_BLOCK_PLAIN] = &block_plain,
    [LU_BLOCK] = &block,
    [LU_TILED] = &tiled,
    [LU_LARGE] = &lu_large,
#if BUILD_HAS_VENDOR
    [LU_CUBLAS] = &lu_cublas,
    [LU_CUSOLVER] = &lu_cusolver,
#endif
};

static cudaError_t (*const attempts[])(const struct work *) = {
    [LU_IN_THREAD] = launch_attempt_in_thread, [LU_IN_ROWS] = launch_attempt_in_rows,
    [LU_IN_BLOCK] = launch_attempt_in_block,   [LU_IN_HALVES] = launch_attempt_in_halves,
    [LU_IN_SLABS] = launch_attempt_in_slabs,   [LU_FROM_FACTORS] = launch_attempt_from_factors,
};

const struct method cuda_lu = {&lu_selector, solvers,           attempts,
                               NULL,         launch_lu_examine, launch_lu_conclude};
