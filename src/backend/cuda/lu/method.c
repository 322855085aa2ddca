/* LU with partial pivoting, as the driver sees it. */
#include "backend/cuda/runtime/method.h"
#include "backend/cuda/lu/kernels.h"
#include "backend/cuda/lu/select.h"

/* With given factors, only the pivots are looked at. */
static gpusolve_error factor_blocked(const struct work *work,
                                     cudaError_t (*launch)(const struct work *), bool wants_pivots)
{
    gpusolve_error error = work->batch.factored
                               ? GPUSOLVE_SUCCESS
                               : run_stage("gpusolve factor and solve", launch, work);
    return error || !wants_pivots ? error : run_stage("gpusolve pivots", launch_pivots, work);
}

static gpusolve_error factor_in_block(struct cuda_state *state, const struct work *work)
{
    (void)state;
    return factor_blocked(work, launch_block, work->batch.check);
}

static gpusolve_error factor_in_tiles(struct cuda_state *state, const struct work *work)
{
    (void)state;
    return factor_blocked(work, launch_tiled, work->batch.check || work->arrays.factors.data);
}

static gpusolve_error solve_in_tiles(struct cuda_state *state, const struct work *work)
{
    (void)state;
    return work->batch.factored ? run_stage("gpusolve solve", launch_tiled, work)
                                : GPUSOLVE_SUCCESS;
}

static const struct solver warp_plain = {.whole = launch_warp_plain};
static const struct solver warp = {.whole = launch_warp};
static const struct solver block_plain = {.whole = launch_block};
static const struct solver block = {.factor = factor_in_block, .solve = solve_in_tiles};
static const struct solver tiled = {.factor = factor_in_tiles, .solve = solve_in_tiles};
extern const struct solver lu_large, lu_cublas, lu_cusolver;

static const struct solver *const solvers[] = {
    [LU_WARP_PLAIN] = &warp_plain,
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

const struct method cuda_lu = {&lu_selector, solvers, launch_lu_measure, launch_lu_refine,
                               launch_lu_conclude};
