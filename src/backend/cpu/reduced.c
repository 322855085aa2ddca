#include "backend/cpu/reduced.h"

#include "common/integer.h"
#include "problem/reduced.h"
#include "problem/screening.h"

enum { TILE = 32 };

struct run {
    struct check check;     /* with the probes, and room for the residuals of all columns */
    struct problem reduced; /* as the method sees it */
    const struct cpu_method *method;
    struct cpu_factors factors; /* of diag(row_scale) A diag(column_scale) */
    double *row_scale, *column_scale;
    int64_t n, columns;
    void *steps;        /* in single precision */
    double *step_units; /* each of those is solved for times this */
};

static struct run run_of(const struct problem *problem)
{
    struct run run = {
        .reduced = *problem, .n = problem->n, .columns = problem->nrhs + SCREEN_PROBES};
    run.reduced.type = type_is_complex(problem->type) ? GPUSOLVE_C64 : GPUSOLVE_F32;
    return run;
}

static size_t lay_out(struct run *run, void *base)
{
    struct layout layout = {base, 0};
    size_t n = (size_t)run->n, columns = (size_t)run->columns;
    size_t column_bytes = n * type_size(run->reduced.type);
    run->factors.matrix = (struct matrix){layout_take(&layout, n * column_bytes), run->n, false};
    run->factors.pivots = layout_take(&layout, n * sizeof *run->factors.pivots);
    run->row_scale = layout_take(&layout, n * sizeof(double));
    run->column_scale = layout_take(&layout, n * sizeof(double));
    run->steps = layout_take(&layout, columns * column_bytes);
    run->step_units = layout_take(&layout, columns * sizeof(double));
    run->check.scratch.residuals = layout_take(&layout, 2 * columns * column_bytes);
    return layout.size;
}

size_t cpu_reduced_bytes(const struct problem *problem)
{
    struct run run = run_of(problem);
    return lay_out(&run, NULL);
}

/* Whether every row suits an x of this norm. */
static bool is_in_range(const struct run *run, double norm)
{
    bool suits = true;
    for (int64_t i = 0; i < run->n; i++)
        suits &= reduced_is_in_range(run->check.row_size[i] / run->check.row_unit[i], norm);
    return suits;
}

static bool answers_are_in_range(const struct run *run)
{
    bool suits = true;
    for (int64_t j = 0; suits && j < run->reduced.nrhs; j++) {
        double norm = screening_norm_of_answer(&run->check, j);
        suits = norm == 0 || is_in_range(run, norm);
    }
    return suits;
}

static void choose_scales(const struct run *run)
{
    const struct problem *problem = run->check.problem;
    for (int64_t i = 0; i < run->n; i++) {
        double diagonal = element_load(problem->a.data, problem->type, i * (problem->a.ld + 1)).re;
        bool is_symmetric = problem_is_hermitian(problem);
        run->column_scale[i] = is_symmetric ? reduced_symmetric_scale(diagonal) : 1;
        run->row_scale[i] = is_symmetric ? run->column_scale[i] : run->check.row_unit[i];
    }
}

/* In tiles, so that either layout stays in the cache. */
static inline __attribute__((always_inline)) void
copy_tile(const struct run *run, gpusolve_type from, gpusolve_type to, int64_t top, int64_t left)
{
    const struct operand *a = &run->reduced.a;
    const gpusolve_triangle triangle = run->reduced.factors.triangle;
    for (int64_t j = left; j < smaller(left + TILE, run->n); j++) {
        int64_t end = smaller(top + TILE, triangle == GPUSOLVE_UPPER ? j + 1 : run->n);
        for (int64_t i = triangle == GPUSOLVE_LOWER ? larger(top, j) : top; i < end; i++) {
            struct element value =
                element_load(a->data, from, a->is_row_major ? i * a->ld + j : i + j * a->ld);
            if (triangle != GPUSOLVE_WHOLE && i == j)
                value.im = 0;
            element_store(run->factors.matrix.data, to, i + j * run->n,
                          element_scaled(value, run->row_scale[i] * run->column_scale[j]));
        }
    }
}

static bool factor(const struct run *run)
{
    choose_scales(run);
    for (int64_t left = 0; left < run->n; left += TILE) {
        for (int64_t top = 0; top < run->n; top += TILE) {
            if (type_is_complex(run->reduced.type))
                copy_tile(run, GPUSOLVE_C128, GPUSOLVE_C64, top, left);
            else
                copy_tile(run, GPUSOLVE_F64, GPUSOLVE_F32, top, left);
        }
    }
    return run->method->factor(&run->factors).status == GPUSOLVE_OK;
}

static struct element scaled_residual(const struct run *run, int64_t i, int64_t j)
{
    return element_scaled(
        element_load(run->check.scratch.residuals, run->check.problem->type, i + j * run->n),
        run->row_scale[i]);
}

/* Solves for the residuals, each brought near 1, and adds that to x. */
static void correct(const struct run *run)
{
    const gpusolve_type type = run->check.problem->type;
    for (int64_t j = 0; j < run->columns; j++) {
        double largest = 0;
        for (int64_t i = 0; i < run->n; i++)
            largest = rule_worse(largest, element_larger_part(scaled_residual(run, i, j)));
        run->step_units[j] = rule_unit(false, largest);
        for (int64_t i = 0; i < run->n; i++)
            element_store(run->steps, run->reduced.type, i + j * run->n,
                          element_scaled(scaled_residual(run, i, j), run->step_units[j]));
    }
    run->method->solve(&run->factors, run->steps, run->columns, false);
    for (int64_t j = 0; j < run->columns; j++) {
        for (int64_t i = 0, k = j * run->n; i < run->n; i++, k++) {
            struct element x = element_load(run->check.x, type, k);
            struct element step = element_scaled(element_load(run->steps, run->reduced.type, k),
                                                 run->column_scale[i] / run->step_units[j]);
            element_store(run->check.x, type, k, (struct element){x.re + step.re, x.im + step.im});
        }
    }
}

static bool refine(const struct run *run, struct verdict *verdict)
{
    const int32_t n = (int32_t)run->n;
    struct reduced_progress progress = reduced_begin();
    enum reduced_outcome outcome = REDUCED_GOES_ON;
    memset(run->check.x, 0, (size_t)(n * run->columns) * type_size(run->check.problem->type));
    screening_put_right_sides(&run->check, 0, run->reduced.nrhs);
    while (outcome == REDUCED_GOES_ON) {
        correct(run);
        struct evidence seen = screening_measure(&run->check);
        outcome = reduced_judge(n, SCREEN_PROBES, seen, &progress);
        *verdict = reduced_verdict(false, n, SCREEN_PROBES, seen, progress);
    }
    return outcome == REDUCED_PASSED && answers_are_in_range(run);
}

bool cpu_reduced_solve(const struct check *check, const struct cpu_method *method, void *memory,
                       struct verdict *verdict)
{
    struct run run = run_of(check->problem);
    run.check = *check;
    run.check.probes = SCREEN_PROBES;
    run.method = method;
    run.factors.problem = &run.reduced;
    lay_out(&run, memory);
    return check->subtract && is_in_range(&run, 1) && check_b_is_finite(check) && factor(&run) &&
           refine(&run, verdict);
}
