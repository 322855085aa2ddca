/* Each step first swaps, solves and updates the next panel's columns alone. That panel is then
 * factored on a few multiprocessors, while the others do the same for the rest. */
#include "backend/cuda/lu/large.h"

#include "backend/cuda/blas/gemm.h"
#include "backend/cuda/runtime/device.h"
#include "backend/cuda/runtime/memory.h"
#include "common/integer.h"

#define STARTING "starting the solver's kernels"

enum { PRODUCT_BRANCHES = 2 };

struct scratch {
    char *gemm; /* one for each branch */
    void *copy, *triangles;
    unsigned *counters, *substitution_counters;
    /* Two sets, since a panel's are still being read while the next one is factored. */
    int32_t *sources[2], *positions[2];
    void *squares[2];
    size_t counter_bytes, bytes;
};

static struct scratch lay_out(const struct card *card, const struct job *job, void *base)
{
    size_t element = gpusolve_type_size(job->type);
    int64_t steps = 0, copy = 0, positions = 0, columns = 0, square = 0;
    for (int64_t rows = job->factored ? 0 : job->n; rows > 0; steps++) {
        struct panel_geometry panel = panels_next(card, element, rows);
        copy = larger(copy, geometry_padded(rows) * panel.columns);
        positions =
            larger(positions, geometry_padded(rows) * geometry_tiles(panel.columns, panel.width));
        columns = larger(columns, panel.columns);
        rows -= panel.columns;
        square = rows > 0 ? larger(square, (int64_t)panel.columns * panel.columns) : square;
    }
    struct layout layout = {base, 0};
    struct scratch scratch = {.counter_bytes = (size_t)steps * PANEL_COUNTERS * sizeof(unsigned)};
    scratch.gemm = layout_take(&layout, (size_t)PRODUCT_BRANCHES * GEMM_WORKSPACE_BYTES);
    scratch.copy = layout_take(&layout, (size_t)copy * element);
    scratch.triangles =
        layout_take(&layout, (size_t)(columns + WIDEST_TILE) * WIDEST_TILE * element);
    scratch.counters = layout_take(&layout, scratch.counter_bytes);
    scratch.substitution_counters = layout_take(&layout, (FEW_RHS + 1) * sizeof(unsigned));
    for (int i = 0; i < 2; i++) {
        scratch.squares[i] = layout_take(&layout, (size_t)square * element);
        scratch.sources[i] = layout_take(&layout, (size_t)columns * sizeof(int32_t));
        scratch.positions[i] = layout_take(&layout, (size_t)positions * sizeof(int32_t));
    }
    scratch.bytes = layout.size;
    return scratch;
}

size_t large_workspace(const struct card *card, const struct job *job)
{
    return lay_out(card, job, NULL).bytes;
}

struct run {
    struct cuda_state *state;
    struct job job; /* with the stream of the branch at hand */
    const struct large *large;
    struct scratch scratch;
    size_t element;
};

static struct matrix at(const struct run *run, struct matrix matrix, int64_t i, int64_t j)
{
    return matrix_at(matrix, run->element, i, j);
}

static struct panel panel_at(const struct run *run, int64_t corner, int64_t step)
{
    int64_t rows = run->job.n - corner;
    return (struct panel){
        .geometry = panels_next(&run->large->card, run->element, rows),
        .architecture = run->large->card.architecture,
        .corner = (int)corner,
        .rows = (int)rows,
        .matrix = at(run, run->large->lu, corner, corner),
        .copy = run->scratch.copy,
        .triangles = run->scratch.triangles,
        .square = run->scratch.squares[step % 2],
        .pivots = run->large->pivots + corner,
        .sources = run->scratch.sources[step % 2],
        .positions = run->scratch.positions[step % 2],
        .counters = run->scratch.counters + step * PANEL_COUNTERS,
    };
}

/* Rows `top` to `top + size` of `columns` columns of `matrix`, with the triangle of the factors. */
static struct block_row block_row_at(const struct run *run, int64_t top, int64_t size,
                                     struct matrix matrix, int64_t columns)
{
    return block_row_of(&run->large->card, run->job.type, (int)size, at(run, matrix, top, 0),
                        columns, at(run, run->large->lu, top, top));
}

static gpusolve_error follow_panel(const struct run *run, const struct panel *panel,
                                   struct matrix matrix, int64_t columns, bool solves)
{
    struct block_row row =
        block_row_at(run, panel->corner, panel->geometry.columns, matrix, columns);
    if (row.triangle.is_row_major)
        row.triangle = (struct matrix){panel->square, row.size, false};
    block_row_follow(&row, &run->large->card, run->job.type, panel->sources, panel_positions(panel),
                     solves);
    return columns > 0 ? cuda_check(launch_block_row(&run->job, &row), STARTING) : GPUSOLVE_SUCCESS;
}

/* Takes rows `top` to `top + size` of `matrix`, times the factors, from its `rows` rows at `first`.
 */
static gpusolve_error update(const struct run *run, int64_t top, int64_t size, int64_t first,
                             int64_t rows, struct matrix matrix, int64_t columns)
{
    bool transposed = run->job.transpose != GPUSOLVE_NO_TRANSPOSE;
    struct matrix factors =
        at(run, run->large->lu, transposed ? top : first, transposed ? first : top);
    struct gemm gemm =
        gemm_of(at(run, matrix, first, 0), factors, at(run, matrix, top, 0), rows, columns, size);
    gemm.transpose = transposed ? run->job.transpose : gemm.transpose;
    gemm.workspace = run->scratch.gemm;
    return rows > 0 && columns > 0
               ? gemm_subtract(run->state->vendor, &run->large->card, &run->job, &gemm)
               : GPUSOLVE_SUCCESS;
}

static gpusolve_error update_below(const struct run *run, const struct panel *panel,
                                   struct matrix matrix, int64_t columns)
{
    int64_t size = panel->geometry.columns;
    return update(run, panel->corner, size, panel->corner + size, panel->rows - size, matrix,
                  columns);
}

static int64_t columns_to_the_left(const struct run *run, const struct panel *panel)
{
    return run->job.check || run->job.lu.data ? panel->corner : 0;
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
    run->job.stream = stream;
    return cuda_check(status, STARTING);
}

static gpusolve_error update_the_rest(struct branches *branches, struct run run,
                                      const struct panel *panel, int64_t first)
{
    if (first == run.job.n)
        return GPUSOLVE_SUCCESS;
    run.scratch.gemm += GEMM_WORKSPACE_BYTES;
    gpusolve_error error = branch_off(branches, &run);
    return error ? error
                 : solve_and_update(&run, panel, at(&run, run.large->lu, 0, first),
                                    run.job.n - first);
}

static gpusolve_error update_the_sides(struct branches *branches, struct run run,
                                       const struct panel *panel)
{
    gpusolve_error error = branch_off(branches, &run);
    if (!error)
        error = solve_and_update(&run, panel, run.large->y, run.job.nrhs);
    return error
               ? error
               : follow_panel(&run, panel, run.large->lu, columns_to_the_left(&run, panel), false);
}

/* The next panel, and side by side with it all that it does not wait for.
 *
 * Under MPS, streams take two hardware queues in turn, and the first branch is the caller's, which
 * may have either. So there the panel and the large product go on neighbouring streams of ours. */
static gpusolve_error run_branches(struct branches *branches, struct run run,
                                   const struct panel *panel, const struct panel *next)
{
    int64_t rest = next->corner + next->geometry.columns;
    bool has_two_queues = run.state->info.mps && !branches->is_captured;
    gpusolve_error error = branch_off(branches, &run);
    if (!error && has_two_queues)
        error = branch_off(branches, &run);
    if (!error)
        error = cuda_check(launch_panel(&run.job, next), STARTING);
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
    gpusolve_error error = solve_and_update(run, panel, at(run, run->large->lu, 0, next->corner),
                                            next->geometry.columns);
    if (error)
        return error;
    error =
        cuda_check(branches_fork(&branches, &run->state->side_streams, run->job.stream), STARTING);
    if (!error)
        error = run_branches(&branches, *run, panel, next);
    cudaError_t joined = branches_join(&branches);
    return error ? error : cuda_check(joined, STARTING);
}

/* Solves with one triangle of the factors, from row and column `first` on. */
static gpusolve_error solve_triangle(const struct run *run, int64_t first, bool lower)
{
    const struct job *job = &run->job;
    if (job->nrhs > 0 && job->nrhs <= FEW_RHS)
        return cuda_check(launch_substitute_large(job, at(run, run->large->lu, first, first),
                                                  at(run, run->large->y, first, 0), job->n - first,
                                                  lower, run->scratch.substitution_counters),
                          STARTING);
    int64_t most = panels_most_triangle(&run->large->card, run->element);
    int64_t blocks = job->nrhs > 0 ? divide_up(job->n - first, most) : 0;
    gpusolve_error error = GPUSOLVE_SUCCESS;
    for (int64_t done = 0; !error && done < blocks; done++) {
        int64_t top = first + most * (lower ? done : blocks - 1 - done);
        int64_t size = smaller(most, job->n - top), start = lower ? top + size : first;
        struct block_row row = block_row_at(run, top, size, run->large->y, job->nrhs);
        row.lower = lower;
        row.transpose = job->transpose;
        error = cuda_check(launch_block_row(job, &row), STARTING);
        if (!error)
            error = update(run, top, size, start, (lower ? job->n : top) - start, run->large->y,
                           job->nrhs);
    }
    return error;
}

static gpusolve_error take_last_step(const struct run *run, const struct panel *panel)
{
    const struct job *job = &run->job;
    struct matrix left = at(run, run->large->lu, panel->corner, 0),
                  y = at(run, run->large->y, panel->corner, 0);
    cudaError_t status = launch_reorder(job, panel_positions(panel), panel->rows, left, left,
                                        columns_to_the_left(run, panel));
    if (!status)
        status = launch_reorder(job, panel_positions(panel), panel->rows, y, y, job->nrhs);
    return status ? cuda_check(status, STARTING) : solve_triangle(run, panel->corner, true);
}

static struct run begin(struct cuda_state *state, const struct job *job, const struct large *large)
{
    return (struct run){state, *job, large, lay_out(&large->card, job, large->workspace),
                        gpusolve_type_size(job->type)};
}

static gpusolve_error factor(struct cuda_state *state, const struct job *job,
                             const struct large *large)
{
    struct run run = begin(state, job, large);
    struct panel panel = panel_at(&run, 0, 0);
    cudaError_t status =
        cudaMemsetAsync(run.scratch.counters, 0, run.scratch.counter_bytes, job->stream);
    gpusolve_error error = cuda_check(status ? status : launch_panel(job, &panel), STARTING);
    for (int64_t step = 1; !error && panel.geometry.columns < panel.rows; step++) {
        struct panel next = panel_at(&run, panel.corner + panel.geometry.columns, step);
        error = take_step(&run, &panel, &next);
        panel = next;
    }
    return error ? error : take_last_step(&run, &panel);
}

static gpusolve_error change_layout(const struct job *job, struct matrix *matrix)
{
    matrix->is_row_major = !matrix->is_row_major;
    return cuda_check(launch_transpose(job, *matrix), STARTING);
}

gpusolve_error large_factor(struct cuda_state *state, const struct job *job, struct large *large)
{
    bool turns = large->lu.is_row_major != panels_want_rows(job);
    gpusolve_error error = turns ? change_layout(job, &large->lu) : GPUSOLVE_SUCCESS;
    if (!error)
        error = factor(state, job, large);
    return !error && turns && (job->check || job->lu.data) ? change_layout(job, &large->lu) : error;
}

gpusolve_error large_substitute(struct cuda_state *state, const struct job *job,
                                const struct large *large)
{
    struct run run = begin(state, job, large);
    gpusolve_error error = job->factored ? solve_triangle(&run, 0, true) : GPUSOLVE_SUCCESS;
    return error ? error : solve_triangle(&run, 0, false);
}
