/* One large system on the native engine: right-looking LU in place, with look-ahead.
 *
 * Each step first swaps, solves and updates the next panel's columns alone. That panel is then
 * factored on a few multiprocessors, while the others do the same for the rest. */
#include "backend/cuda/blas/gemm.h"
#include "backend/cuda/check/product.h"
#include "backend/cuda/lu/kernels.h"
#include "backend/cuda/lu/large_kernels.h"
#include "backend/cuda/reduced/refining.h"
#include "backend/cuda/runtime/memory.h"
#include "backend/cuda/runtime/method.h"
#include "common/integer.h"

enum { PRODUCT_BRANCHES = 2 };

/* It grows as n times the width of a panel. */
struct scratch {
    int32_t *pivots;
    char *gemm; /* one for each branch */
    void *halves, *halves_of_rest;
    void *copy, *triangles;
    unsigned *counters, *substitution_counters;
    /* Two sets, since a panel's are still being read while the next one is factored. */
    int32_t *sources[2], *positions[2];
    void *squares[2];
    struct refining refining;
    size_t counter_bytes, bytes;
};

static void *take_halves(struct layout *layout, const struct card *card, gpusolve_type type,
                         int64_t rows, int64_t columns)
{
    size_t bytes =
        card->is_short_of_memory ? 0 : gemm_halves_bytes(card, type, rows, columns, WIDEST_PANEL);
    return bytes ? layout_take(layout, bytes) : NULL;
}

static struct scratch lay_out(const struct card *card, const struct batch *batch,
                              gpusolve_type type, void *base)
{
    size_t element = type_size(type);
    int64_t steps = 0, copy = 0, positions = 0, columns = 0, square = 0;
    for (int64_t rows = batch->factored ? 0 : batch->n; rows > 0; steps++) {
        struct panel_tiling panel = panels_next(card, type, rows);
        copy = larger(copy, tiling_padded(rows) * panel.columns);
        positions =
            larger(positions, tiling_padded(rows) * tiling_tiles(panel.columns, panel.width));
        columns = larger(columns, panel.columns);
        rows -= panel.columns;
        square = rows > 0 ? larger(square, (int64_t)panel.columns * panel.columns) : square;
    }
    struct layout layout = {base, 0};
    struct scratch scratch = {.counter_bytes = (size_t)steps * PANEL_COUNTERS * sizeof(unsigned)};
    /* launch_pivots finds them at the start. */
    scratch.pivots = layout_take(&layout, (size_t)batch->n * sizeof(int32_t));
    scratch.gemm = layout_take(&layout, (size_t)PRODUCT_BRANCHES * GEMM_WORKSPACE_BYTES);
    scratch.copy = layout_take(&layout, (size_t)copy * element);
    scratch.triangles =
        layout_take(&layout, (size_t)(columns + WIDEST_TILE) * WIDEST_TILE * element);
    scratch.counters = layout_take(&layout, scratch.counter_bytes);
    scratch.substitution_counters =
        layout_take(&layout, (FEW_RHS + SCREEN_PROBES + 1) * sizeof(unsigned));
    for (int i = 0; i < 2; i++) {
        scratch.squares[i] = layout_take(&layout, (size_t)square * element);
        scratch.sources[i] = layout_take(&layout, (size_t)columns * sizeof(int32_t));
        scratch.positions[i] = layout_take(&layout, (size_t)positions * sizeof(int32_t));
    }
    scratch.halves = take_halves(&layout, card, type, batch->n,
                                 larger(columns, (int64_t)batch->nrhs + SCREEN_MANY_PROBES));
    scratch.halves_of_rest = take_halves(&layout, card, type, batch->n, steps > 2 ? batch->n : 0);
    if (large_may_refine(batch, type))
        refining_lay_out(&scratch.refining, batch, type, &layout);
    scratch.bytes = layout.size;
    return scratch;
}

struct run {
    struct cuda_state *state;
    struct launcher launcher; /* with the stream of the branch at hand */
    const struct batch *batch;
    const struct card *card;
    struct matrix lu, y;
    struct scratch scratch;
    size_t element;
    int32_t columns;             /* of y */
    const struct operand *given; /* on the device, for factors that are read where they are */
};

/* Otherwise the rows of L stay out of order, and the layout as it is. */
static bool needs_lapacks_form(const struct batch *batch)
{
    return batch->check || batch->keeps_factors || batch->gives_logdets;
}

static struct matrix at(const struct run *run, struct matrix matrix, int64_t i, int64_t j)
{
    return matrix_at(matrix, run->element, i, j);
}

static struct panel panel_at(const struct run *run, int64_t corner, int64_t step)
{
    int64_t rows = run->batch->n - corner;
    return (struct panel){
        .tiling = panels_next(run->card, run->launcher.type, rows),
        .corner = (int)corner,
        .rows = (int)rows,
        .matrix = at(run, run->lu, corner, corner),
        .copy = run->scratch.copy,
        .triangles = run->scratch.triangles,
        .square = run->scratch.squares[step % 2],
        .pivots = run->scratch.pivots + corner,
        .sources = run->scratch.sources[step % 2],
        .positions = run->scratch.positions[step % 2],
        .counters = run->scratch.counters + step * PANEL_COUNTERS,
    };
}

/* Rows `top` to `top + size` of `columns` columns of `matrix`, with the triangle of the factors. */
static struct block_row block_row_at(const struct run *run, int64_t top, int64_t size,
                                     struct matrix matrix, int64_t columns)
{
    return block_row_of(run->card, run->launcher.type, (int)size, at(run, matrix, top, 0), columns,
                        at(run, run->lu, top, top));
}

static gpusolve_error follow_panel(const struct run *run, const struct panel *panel,
                                   struct matrix matrix, int64_t columns, bool solves)
{
    struct block_row row = block_row_at(run, panel->corner, panel->tiling.columns, matrix, columns);
    if (row.triangle.is_row_major)
        row.triangle = (struct matrix){panel->square, row.size, false};
    block_row_follow(&row, run->card, run->launcher.type, panel->sources, panel_positions(panel),
                     solves);
    return columns > 0 ? cuda_check(launch_block_row(&run->launcher, &row), STARTING_KERNELS)
                       : GPUSOLVE_SUCCESS;
}

/* Takes rows `top` to `top + size` of `matrix`, times the factors, from its `rows` rows at `first`.
 */
static gpusolve_error update(const struct run *run, int64_t top, int64_t size, int64_t first,
                             int64_t rows, struct matrix matrix, int64_t columns)
{
    bool transposed = run->batch->transpose != GPUSOLVE_NO_TRANSPOSE;
    struct matrix factors = at(run, run->lu, transposed ? top : first, transposed ? first : top);
    struct gemm gemm =
        gemm_of(at(run, matrix, first, 0), factors, at(run, matrix, top, 0), rows, columns, size);
    gemm.transpose = transposed ? run->batch->transpose : gemm.transpose;
    gemm.workspace = run->scratch.gemm;
    gemm.halves = run->scratch.halves;
    return rows > 0 && columns > 0
               ? gemm_subtract(run->state->vendor, run->card, &run->launcher, &gemm)
               : GPUSOLVE_SUCCESS;
}

static gpusolve_error update_below(const struct run *run, const struct panel *panel,
                                   struct matrix matrix, int64_t columns)
{
    int64_t size = panel->tiling.columns;
    return update(run, panel->corner, size, panel->corner + size, panel->rows - size, matrix,
                  columns);
}

static int64_t columns_to_the_left(const struct run *run, const struct panel *panel)
{
    return needs_lapacks_form(run->batch) ? panel->corner : 0;
}

static gpusolve_error solve_and_update(const struct run *run, const struct panel *panel,
                                       struct matrix matrix, int64_t columns)
{
    gpusolve_error error = follow_panel(run, panel, matrix, columns, true);
    return error ? error : update_below(run, panel, matrix, columns);
}

static gpusolve_error branch_off(struct branches *branches, struct run *run)
{
    cudaStream_t stream = NULL;
    cudaError_t status = branches_next(branches, &stream);
    run->launcher.stream = stream;
    return cuda_check(status, STARTING_KERNELS);
}

static gpusolve_error update_the_rest(struct branches *branches, struct run run,
                                      const struct panel *panel, int64_t first)
{
    if (first == run.batch->n)
        return GPUSOLVE_SUCCESS;
    run.scratch.gemm += GEMM_WORKSPACE_BYTES;
    run.scratch.halves = run.scratch.halves_of_rest;
    gpusolve_error error = branch_off(branches, &run);
    return error ? error
                 : solve_and_update(&run, panel, at(&run, run.lu, 0, first), run.batch->n - first);
}

static gpusolve_error update_the_sides(struct branches *branches, struct run run,
                                       const struct panel *panel)
{
    gpusolve_error error = branch_off(branches, &run);
    if (!error)
        error = solve_and_update(&run, panel, run.y, run.columns);
    return error ? error
                 : follow_panel(&run, panel, run.lu, columns_to_the_left(&run, panel), false);
}

static cudaError_t factor_panel(const struct run *run, const struct panel *panel)
{
    cudaError_t status = launch_panel(&run->launcher, panel);
    return status || panel->tiling.columns == panel->rows
               ? status
               : launch_watch_pivots(&run->launcher, run->lu, panel->corner,
                                     panel->corner + panel->tiling.columns);
}

/* The next panel, and side by side with it all that it does not wait for.
 *
 * Under MPS, streams take two hardware queues in turn, and the first branch is the caller's, which
 * may have either. So there the panel and the large product go on neighbouring streams of ours. */
static gpusolve_error run_branches(struct branches *branches, struct run run,
                                   const struct panel *panel, const struct panel *next)
{
    int64_t rest = next->corner + next->tiling.columns;
    bool has_two_queues = run.state->info.mps && !branches->is_captured;
    gpusolve_error error = branch_off(branches, &run);
    if (!error && has_two_queues)
        error = branch_off(branches, &run);
    if (!error)
        error = cuda_check(factor_panel(&run, next), STARTING_KERNELS);
    if (!error && has_two_queues)
        error = update_the_rest(branches, run, panel, rest);
    if (!error)
        error = update_the_sides(branches, run, panel);
    return error || has_two_queues ? error : update_the_rest(branches, run, panel, rest);
}

static gpusolve_error take_step(const struct run *run, const struct panel *panel,
                                const struct panel *next)
{
    struct branches branches;
    gpusolve_error error =
        solve_and_update(run, panel, at(run, run->lu, 0, next->corner), next->tiling.columns);
    if (error)
        return error;
    error = cuda_check(branches_fork(&branches, &run->state->side_streams, run->launcher.stream),
                       STARTING_KERNELS);
    if (!error)
        error = run_branches(&branches, *run, panel, next);
    cudaError_t joined = branches_join(&branches);
    return error ? error : cuda_check(joined, STARTING_KERNELS);
}

/* Solves with one triangle of the factors, from row and column `first` on. */
static gpusolve_error solve_triangle(const struct run *run, int64_t first, bool lower)
{
    const struct batch *batch = run->batch;
    if (run->columns > 0 && batch->nrhs <= FEW_RHS)
        return cuda_check(launch_substitute_large(&run->launcher, at(run, run->lu, first, first),
                                                  run->given, at(run, run->y, first, 0),
                                                  batch->n - first, run->columns, batch->transpose,
                                                  lower, run->scratch.substitution_counters),
                          STARTING_KERNELS);
    int64_t most = panels_most_triangle(run->card, run->element);
    int64_t blocks = run->columns > 0 ? divide_up(batch->n - first, most) : 0;
    gpusolve_error error = GPUSOLVE_SUCCESS;
    for (int64_t done = 0; !error && done < blocks; done++) {
        int64_t top = first + most * (lower ? done : blocks - 1 - done);
        int64_t size = smaller(most, batch->n - top), start = lower ? top + size : first;
        struct block_row row = block_row_at(run, top, size, run->y, run->columns);
        row.lower = lower;
        row.transpose = batch->transpose;
        error = cuda_check(launch_block_row(&run->launcher, &row), STARTING_KERNELS);
        if (!error)
            error = update(run, top, size, start, (lower ? batch->n : top) - start, run->y,
                           run->columns);
    }
    return error;
}

static gpusolve_error take_last_step(const struct run *run, const struct panel *panel)
{
    struct matrix left = at(run, run->lu, panel->corner, 0), y = at(run, run->y, panel->corner, 0);
    cudaError_t status = launch_reorder(&run->launcher, panel_positions(panel), panel->rows, left,
                                        left, columns_to_the_left(run, panel));
    if (!status)
        status =
            launch_reorder(&run->launcher, panel_positions(panel), panel->rows, y, y, run->columns);
    return status ? cuda_check(status, STARTING_KERNELS) : solve_triangle(run, panel->corner, true);
}

static struct run begin(struct cuda_state *state, const struct work *work)
{
    size_t element = type_size(work->launcher.type);
    return (struct run){state,
                        work->launcher,
                        &work->batch,
                        &work->card,
                        work_factors(work),
                        {work_answer(work), work->batch.n, false},
                        lay_out(&work->card, &work->batch, work->launcher.type, work->scratch),
                        element,
                        work_carried(work),
                        work->storage.home == HOME_GIVEN ? &work->control->arrays.factors : NULL};
}

/* It solves with L on the way. */
static gpusolve_error factor_panels(const struct run *run)
{
    struct panel panel = panel_at(run, 0, 0);
    cudaError_t status =
        cudaMemsetAsync(run->scratch.counters, 0, run->scratch.counter_bytes, run->launcher.stream);
    gpusolve_error error =
        cuda_check(status ? status : factor_panel(run, &panel), STARTING_KERNELS);
    for (int64_t step = 1; !error && panel.tiling.columns < panel.rows; step++) {
        struct panel next = panel_at(run, panel.corner + panel.tiling.columns, step);
        error = take_step(run, &panel, &next);
        panel = next;
    }
    return error ? error : take_last_step(run, &panel);
}

static bool turns(const struct run *run)
{
    return !run->batch->factored &&
           run->lu.is_row_major !=
               panels_want_rows(run->lu.is_row_major, run->batch->n, run->batch->nrhs);
}

static gpusolve_error change_layout(struct run *run)
{
    run->lu.is_row_major = !run->lu.is_row_major;
    return cuda_check(launch_transpose(&run->launcher, run->lu, run->batch->n), STARTING_KERNELS);
}

static gpusolve_error factor(struct cuda_state *state, const struct work *work)
{
    struct run run = begin(state, work);
    bool is_turned = turns(&run), is_put_right = needs_lapacks_form(run.batch);
    if (run.batch->factored)
        return run_stage("gpusolve pivots", launch_pivots, work);
    trace_begin("gpusolve factor");
    gpusolve_error error = is_turned ? change_layout(&run) : GPUSOLVE_SUCCESS;
    if (!error)
        error = factor_panels(&run);
    if (!error && is_turned && is_put_right)
        error = change_layout(&run);
    trace_end();
    return error || !is_put_right ? error : run_stage("gpusolve pivots", launch_pivots, work);
}

static gpusolve_error solve(struct cuda_state *state, const struct work *work)
{
    struct run run = begin(state, work);
    bool is_given = run.batch->factored, transposed = run.batch->transpose != GPUSOLVE_NO_TRANSPOSE;
    run.lu.is_row_major ^= turns(&run) && !needs_lapacks_form(run.batch);
    gpusolve_error error = is_given && !transposed
                               ? run_stage("gpusolve pivots", launch_permute, work)
                               : GPUSOLVE_SUCCESS;
    trace_begin("gpusolve solve");
    if (!error && is_given)
        error = solve_triangle(&run, 0, true);
    if (!error)
        error = solve_triangle(&run, 0, false);
    trace_end();
    return error || !transposed ? error : run_stage("gpusolve pivots", launch_permute, work);
}

static gpusolve_error multiply(struct cuda_state *state, const struct work *work)
{
    return multiply_residuals(work, state->vendor, begin(state, work).scratch.gemm);
}

static cudaError_t refine(const struct work *work)
{
    struct scratch scratch = lay_out(&work->card, &work->batch, work->launcher.type, work->scratch);
    struct matrix lu = work_factors(work);
    scratch.refining.factors =
        (struct operand){.data = lu.data, .ld = lu.ld, .is_row_major = lu.is_row_major};
    scratch.refining.pivots = scratch.pivots;
    cudaError_t status = launch_begin_refining(work, &scratch.refining);
    return status ? status : refining_finish(work, &scratch.refining);
}

static gpusolve_error measure_scratch(struct cuda_state *state, const struct problem *problem,
                                      struct route *route)
{
    /* Asking loads the panel kernel, which most programs never need. */
    cudaError_t status =
        state->card.largest_cluster ? cudaSuccess : launch_find_largest_cluster(&state->card);
    struct batch batch = batch_of(problem);
    batch.count = 1;
    double matrix = (double)problem->n * (double)problem->n * (double)type_size(problem->type);
    route->card = state->card;
    route->card.is_short_of_memory = (double)state->whole_limit < 4 * matrix;
    route->scratch_bytes = lay_out(&route->card, &batch, problem->type, NULL).bytes;
    return cuda_check(status, "measuring the GPU");
}

const struct solver lu_large = {.measure_scratch = measure_scratch,
                                .factor = factor,
                                .solve = solve,
                                .refine = refine,
                                .multiply = multiply};
