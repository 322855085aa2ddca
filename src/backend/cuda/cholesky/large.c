/* One large system: the tiled kernel factors a panel, and a product updates the rest. The factor's
 * place gathers only the updates, and the kernel adds A to them, so A is never copied. */
#include "backend/cuda/blas/gemm.h"
#include "backend/cuda/cholesky/kernels.h"
#include "backend/cuda/cholesky/solvers.h"
#include "backend/cuda/runtime/state.h"

static struct matrix factor_of(const struct work *work)
{
    return work->storage.home == HOME_IN_PLACE
               ? operand_matrix(&work->in_place)
               : (struct matrix){work->memory, tiling_padded(work->batch.n), false};
}

static gpusolve_error update(struct cuda_state *state, const struct work *work, int32_t first,
                             int32_t end)
{
    size_t element = type_size(work->launcher.type);
    struct matrix l = factor_of(work);
    int64_t rest = work->batch.n - end;
    struct gemm gemm = gemm_of(matrix_at(l, element, end, end), matrix_at(l, element, end, first),
                               matrix_at(l, element, first, end), rest, rest, end - first);
    gemm.halves = work->scratch_bytes ? work->scratch : NULL;
    gemm.is_lower = true;
    gemm.overwrites = first == 0 && work->storage.home != HOME_IN_PLACE;
    return gemm_subtract(state->vendor, &work->card, &work->launcher, &gemm);
}

static int32_t panel_end(const struct work *work, int32_t first)
{
    int32_t rows = work->batch.n - first;
    if (rows <= (work->scratch_bytes ? CHOLESKY_SPLIT_LAST_PANEL : CHOLESKY_LAST_PANEL))
        return work->batch.n;
    return first + (work->scratch_bytes ? CHOLESKY_SPLIT_PANEL : CHOLESKY_PANEL);
}

static gpusolve_error factor(struct cuda_state *state, const struct work *work)
{
    gpusolve_error error = GPUSOLVE_SUCCESS;
    trace_begin("gpusolve factor");
    for (int32_t first = 0, end = 0; !error && first < work->batch.n; first = end) {
        end = panel_end(work, first);
        cudaError_t status = launch_cholesky_columns(work, first, end);
        if (!status && end < work->batch.n)
            status = launch_watch_pivots(&work->launcher, factor_of(work), first, end);
        error = cuda_check(status, STARTING_KERNELS);
        if (!error && end < work->batch.n)
            error = update(state, work, first, end);
    }
    trace_end();
    return error;
}

static gpusolve_error measure_scratch(struct cuda_state *state, const struct problem *problem,
                                      struct route *route)
{
    route->scratch_bytes = gemm_halves_bytes(&state->card, problem->type, problem->n, problem->n,
                                             CHOLESKY_SPLIT_PANEL);
    return GPUSOLVE_SUCCESS;
}

const struct solver cholesky_large = {.measure_scratch = measure_scratch,
                                      .factor = factor,
                                      .solve = cholesky_finish_solve,
                                      .correct = cholesky_solve_both_ways,
                                      .multiply = cholesky_multiply};
