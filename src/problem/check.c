/* Ranks of a distributed solve hold the same vectors, so they take the same decisions here. */
#include "problem/check.h"

#include <fenv.h>

#include "common/integer.h"
#include "problem/screening.h"

/* Columns that are measured at once, and of those, columns whose precise sums are formed at once.
 */
enum { GROUP = 512, PRECISE_GROUP = 16 };

/* A column of X that is being measured. */
struct pending {
    int64_t column;
    double magnification;
    struct norms x; /* magnified */
    struct refinement state;
};

struct run {
    const struct check *check;
    gpusolve_type type;
    int64_t n;
    size_t column_bytes;
    bool single;
    const double *column_weight; /* NULL for ones */
    double half_weight;
    struct check_scratch scratch;
    struct conditioning matrix;
    double error_of_factors; /* a backward error that stays, however x is refined */
    bool has_failed;
};

static int most_probes(const struct problem *problem)
{
    return problem->screens ? SCREEN_PROBES : 0;
}

int64_t check_group(const struct problem *problem)
{
    return larger(smaller(problem->nrhs, GROUP) + most_probes(problem), 1);
}

int64_t check_columns(const struct problem *problem)
{
    return larger(problem->nrhs + most_probes(problem), 1);
}

size_t check_sum_count(const struct problem *problem)
{
    int64_t columns = smaller(larger(problem->nrhs, check_doubts_logdet(problem)), PRECISE_GROUP);
    return problem->check ? (size_t)(problem->n * columns * type_parts(problem->type)) : 0;
}

void check_lay_out(struct check *check, const struct problem *problem, struct layout *layout)
{
    size_t n = (size_t)problem->n, column = n * type_size(problem->type);
    size_t group = problem->check ? (size_t)check_group(problem) : 0;
    check->problem = problem;
    check->x = layout_take(layout, (size_t)check_columns(problem) * column);
    check->rows = layout_take(layout, n * sizeof *check->rows);
    check->row_scale = layout_take(layout, n * sizeof(double));
    check->row_unit = layout_take(layout, n * sizeof(double));
    check->column_weight = layout_take(layout, n * sizeof(double));
    check->row_size = check->balanced_size = layout_take(layout, n * sizeof(double));
    check->trial = layout_take(layout, problem->equilibrate ? 2 * n * sizeof(double) : 0);
    check->scratch.answers = layout_take(layout, group * column);
    check->scratch.residuals = layout_take(layout, group * column);
    check->scratch.probe = layout_take(layout, problem->check ? column : 0);
    check->scratch.pending = layout_take(layout, group * sizeof *check->scratch.pending);
}

static int floor_of(bool single, const struct row_survey *row)
{
    return rule_row_floor(single, row->largest, -row->negated_smallest);
}

/* A matrix of equal entries is called singular here, because LAPACK multiplies by rounded
 * reciprocals and can miss its zero pivot. */
gpusolve_status check_choose_scales(struct check *check)
{
    const struct problem *problem = check->problem;
    const struct row_survey *rows = check->rows;
    bool single = type_is_single(problem->type), varies = problem->n == 1,
         is_uneven = problem->equilibrate;
    double largest = 0;
    int highest_floor = 0;
    for (int64_t i = 0; i < problem->n; i++) {
        largest = rule_worse(largest, rows[i].largest);
        highest_floor = (int)larger(highest_floor, floor_of(single, &rows[i]));
        varies |= rows[i].varies > 0;
    }
    check->is_extreme = false;
    for (int64_t i = 0; i < problem->n; i++) {
        is_uneven |= rule_row_needs_scale(single, rows[i].largest, largest);
        check->is_extreme |= rule_row_is_extreme(single, rows[i].largest);
    }
    check->is_scaled = is_uneven && !problem_is_factored(problem) &&
                       !problem_is_hermitian(problem) && !problem->as_lapack;
    for (int64_t i = 0; i < problem->n; i++) {
        check->row_unit[i] = rule_unit(single, rows[i].largest);
        check->row_scale[i] =
            check->is_scaled
                ? rule_row_scale(single, rows[i].largest, floor_of(single, &rows[i]), highest_floor)
                : 1;
    }
    return isinf(largest) ? GPUSOLVE_NON_FINITE : varies ? GPUSOLVE_OK : GPUSOLVE_SINGULAR;
}

static void try_columns_first(struct check *check)
{
    int64_t n = check->problem->n;
    bool single = type_is_single(check->problem->type);
    double *sizes = check->trial, *weights = sizes + n;
    double least_unit = INFINITY, gain = 0, least = INFINITY, greatest = 0;
    for (int64_t i = 0; i < n; i++)
        least_unit = fmin(least_unit, check->row_unit[i]);
    for (int64_t i = 0; i < n; i++)
        sizes[i] = check->row_unit[i] / least_unit;
    if (!check->sum_columns(check->owner, sizes, weights) ||
        !check->sum_rows(check->owner, weights, sizes))
        return;
    for (int64_t i = 0; i < n; i++) {
        gain += log2(check->row_size[i] / sizes[i]) + log2(check->column_weight[i] / weights[i]);
        least = fmin(least, weights[i]);
        greatest = fmax(greatest, weights[i]);
    }
    if (!rule_columns_go_first(single, gain, least / greatest))
        return;
    check->balanced_size = sizes;
    for (int64_t i = 0; i < n; i++) {
        check->column_weight[i] = weights[i] / greatest;
        sizes[i] *= greatest;
        if (check->is_scaled)
            check->row_scale[i] = rule_balanced_row_scale(single, check->row_unit[i], sizes[i]);
    }
}

void check_weigh(struct check *check)
{
    const struct problem *problem = check->problem;
    if ((problem->check || (problem->equilibrate && check->is_scaled)) &&
        check->sum_rows(check->owner, NULL, check->row_size) && problem_balances_columns(problem) &&
        check->sum_columns(check->owner, check->row_size, check->column_weight) &&
        problem->equilibrate)
        try_columns_first(check);
}

struct diagonal check_diagonal(const struct problem *problem, const void *diagonal, int64_t step,
                               bool has_roots)
{
    int32_t first_zero = 0;
    double smallest = INFINITY, largest = 0;
    bool is_finite = true;
    for (int64_t i = 0; i < problem->n; i++) {
        struct element pivot = element_load(diagonal, problem->type, i * step);
        double size = element_larger_part(pivot);
        is_finite &= element_is_finite(pivot);
        smallest = element_is_finite(pivot) && size < smallest ? size : smallest;
        largest = element_is_finite(pivot) && size > largest ? size : largest;
        first_zero =
            first_zero || size != 0 || !element_is_finite(pivot) ? first_zero : (int32_t)i + 1;
    }
    if (has_roots) {
        smallest *= smallest;
        largest *= largest;
    }
    gpusolve_status overflow = rule_overflow(type_is_single(problem->type), smallest, largest);
    return (struct diagonal){first_zero  ? GPUSOLVE_SINGULAR
                             : is_finite ? GPUSOLVE_OK
                                         : overflow,
                             overflow, first_zero, smallest};
}

static inline struct element load(const struct run *run, const void *array, int64_t index)
{
    return element_load(array, run->type, index);
}

static inline void store(const struct run *run, void *array, int64_t index, struct element value)
{
    element_store(array, run->type, index, value);
}

static inline char *column_of(const struct run *run, void *columns, int64_t index)
{
    return (char *)columns + (size_t)index * run->column_bytes;
}

static inline double weight_of_column(const struct run *run, int64_t j)
{
    return run->column_weight ? run->column_weight[j] : 1;
}

/* Takes a row from the checks' units to those of a solve with the factors. */
static inline double weight_of_row(const struct run *run, int64_t i)
{
    return run->check->row_scale[i] / run->check->row_unit[i] * run->half_weight;
}

static struct norms norms_of(const struct run *run, const void *vector)
{
    struct norms norms = {0, 0};
    for (int64_t i = 0; i < run->n; i++) {
        double size = element_modulus(load(run, vector, i));
        norms.plain = rule_worse(norms.plain, size);
        norms.weighted = rule_worse(norms.weighted, size * weight_of_column(run, i));
    }
    return norms;
}

static double defect_of(const struct run *run, const void *residual)
{
    double defect = 0;
    for (int64_t i = 0; i < run->n; i++)
        defect = rule_worse(defect,
                            element_modulus(load(run, residual, i)) / run->check->balanced_size[i]);
    return defect;
}

/* to += factor * step */
static void add(const struct run *run, void *to, const void *step, double factor)
{
    for (int64_t i = 0; i < run->n * type_parts(run->type); i++)
        real_store(to, run->single, i,
                   real_load(to, run->single, i) + factor * real_load(step, run->single, i));
}

static void solve(struct run *run, void *columns, int64_t count, bool transposed)
{
    run->has_failed =
        run->has_failed || !run->check->solve(run->check->owner, columns, count, transposed);
}

static void subtract_precisely(struct run *run, int64_t first, int64_t count)
{
    const struct twofold *sums = run->check->sum_products(
        run->check->owner, column_of(run, run->scratch.answers, first), count);
    void *residuals = column_of(run, run->scratch.residuals, first);
    run->has_failed = !sums;
    for (int64_t k = 0; sums && k < run->n * count * type_parts(run->type); k++)
        real_store(residuals, run->single, k,
                   twofold_round(real_load(residuals, run->single, k), sums[k]));
}

static void scale_residuals(const struct run *run, int64_t count, bool to_units)
{
    for (int64_t j = 0; j < count; j++) {
        for (int64_t i = 0, k = j * run->n; i < run->n; i++, k++) {
            double unit = run->check->row_unit[i];
            store(run, run->scratch.residuals, k,
                  element_scaled(load(run, run->scratch.residuals, k), to_units ? unit : 1 / unit));
        }
    }
}

/* residuals -= diag(row_unit) A answers, for the first so many. */
static void subtract(struct run *run, int64_t count, bool precisely)
{
    const struct check *check = run->check;
    if (precisely || check->is_extreme || !check->subtract) {
        for (int64_t first = 0; first < count && !run->has_failed; first += PRECISE_GROUP)
            subtract_precisely(run, first, smaller(PRECISE_GROUP, count - first));
    } else if (!run->has_failed) {
        scale_residuals(run, count, false);
        run->has_failed =
            !check->subtract(check->owner, run->scratch.residuals, run->scratch.answers, count);
        scale_residuals(run, count, true);
    }
}

/* Multiplies by the inverse of diag(row_unit) A. */
static void apply_inverse(struct run *run, void *columns, int64_t count)
{
    for (int64_t j = 0; j < count; j++)
        for (int64_t i = 0, k = j * run->n; i < run->n; i++, k++)
            store(run, columns, k, element_scaled(load(run, columns, k), weight_of_row(run, i)));
    solve(run, columns, count, false);
    double after = 1 / run->half_weight;
    for (int64_t k = 0; after != 1 && k < run->n * count; k++)
        store(run, columns, k, element_scaled(load(run, columns, k), after));
}

/* Solves for the probe, into the first answer. Returns the weighted answer's largest entry. */
static int64_t solve_probe(struct run *run, double *largest)
{
    char *answer = memcpy(run->scratch.answers, run->scratch.probe, run->column_bytes);
    apply_inverse(run, answer, 1);
    int64_t best = 0;
    *largest = 0;
    for (int64_t j = 0; j < run->n; j++) {
        double size = element_modulus(load(run, answer, j)) * weight_of_column(run, j);
        best = size > *largest ? j : best;
        *largest = rule_worse(*largest, size);
    }
    return best;
}

/* Returns the 1-norm of row j of the balanced matrix's inverse, and gives the probe the signs that
 * bring it out. With j < 0 the probe only gets its first entries. */
static double aim_probe(struct run *run, int64_t j, int round)
{
    char *row = memset(run->scratch.residuals, 0, run->column_bytes);
    if (j >= 0) {
        store(run, row, j, (struct element){weight_of_column(run, j) / run->half_weight, 0});
        solve(run, row, 1, true);
    }
    double norm = 0;
    for (int64_t i = 0; i < run->n; i++) {
        struct element value = element_scaled(load(run, row, i), weight_of_row(run, i));
        double size = element_modulus(value), row_size = run->check->balanced_size[i];
        double entry = rule_probe_entry(i, round) * row_size;
        norm += size * row_size;
        store(run, run->scratch.probe, i,
              size > DBL_MIN
                  ? element_scaled((struct element){value.re / size, -value.im / size}, fabs(entry))
                  : (struct element){entry, 0});
    }
    return norm;
}

/* Hager's method, for the infinity norm. It leaves the last probe and its answer. */
static double estimate_condition(struct run *run)
{
    double estimate = 0, largest = 0;
    aim_probe(run, -1, 0);
    int64_t best = solve_probe(run, &largest);
    for (int round = 1; round <= RULE_ESTIMATE_ROUNDS && isfinite(largest); round++) {
        int64_t last = best;
        estimate = rule_worse(estimate, aim_probe(run, best, round));
        best = solve_probe(run, &largest);
        if (best == last || !(largest > estimate))
            break;
    }
    return rule_worse(estimate, largest);
}

static void judge_logdet(struct run *run, double defect)
{
    if (check_doubts_logdet(run->check->problem))
        run->error_of_factors = rule_error_of_logdet(run->single, (double)run->n, defect,
                                                     norms_of(run, run->scratch.answers).weighted);
}

/* The estimate is that of the factors. It is A's too if they solve the probe, which is the worst
 * right-hand side that the estimator found, or if refinement does. */
static bool probe_is_solved(struct run *run)
{
    char *residual = run->scratch.residuals, *answer = run->scratch.answers;
    bool is_given = check_factors_are_given(run->check->problem, run->n, run->check->asymmetry);
    memcpy(residual, run->scratch.probe, run->column_bytes);
    subtract(run, 1, false);
    double defect = defect_of(run, residual);
    if (!isfinite(defect))
        return false;
    judge_logdet(run, defect);
    if (rule_probe_passes_at_once(run->single, is_given, run->matrix.condition, defect))
        return true;
    double last = INFINITY;
    for (int steps = 0; steps < RULE_MAX_REFINEMENTS; steps++) {
        memcpy(residual, run->scratch.probe, run->column_bytes);
        subtract(run, 1, true);
        apply_inverse(run, residual, 1);
        double step = norms_of(run, residual).weighted;
        if (!(step < last / 2))
            return false;
        add(run, answer, residual, 1);
        double size = norms_of(run, answer).weighted;
        if (step / size <= rule_probe_limit(run->single, is_given)) {
            run->matrix.condition = fmax(run->matrix.condition, size);
            return true;
        }
        last = step;
    }
    return false;
}

static void examine_matrix(struct run *run)
{
    const struct check *check = run->check;
    double least = INFINITY, greatest = 0, least_column = 1;
    for (int64_t i = 0; i < run->n; i++) {
        double size = check->row_scale[i] / check->row_unit[i], column = weight_of_column(run, i);
        least = size < least ? size : least;
        greatest = size > greatest ? size : greatest;
        least_column = column < least_column ? column : least_column;
    }
    run->half_weight = rule_half_weight(least, greatest);
    run->matrix.spread = 1 / least_column;
    run->matrix.condition = estimate_condition(run);
    /* Without right-hand sides the factors may have replaced A. */
    bool is_probed = check->problem->nrhs > 0 || check_doubts_logdet(check->problem);
    run->matrix.is_trusted =
        !rule_is_singular(run->single, (double)run->n, run->matrix.condition, is_probed) &&
        (!is_probed || probe_is_solved(run));
}

static inline struct element magnified_b(const struct run *run, const struct pending *pending,
                                         int64_t i)
{
    struct element b = check_b(run->check, i, pending->column);
    double unit = run->check->row_unit[i];
    return (struct element){rule_magnified(b.re, unit, pending->magnification),
                            rule_magnified(b.im, unit, pending->magnification)};
}

static void form_residuals(struct run *run, int64_t count, bool precisely)
{
    for (int64_t k = 0; k < count; k++) {
        struct pending *pending = &run->scratch.pending[k];
        const char *x = column_of(run, run->check->x, pending->column);
        char *answer = column_of(run, run->scratch.answers, k);
        char *residual = column_of(run, run->scratch.residuals, k);
        struct norms norms = norms_of(run, x);
        double factor = pending->magnification = rule_magnification(run->single, norms.plain);
        pending->x = (struct norms){norms.plain * factor, norms.weighted * factor};
        for (int64_t i = 0; i < run->n; i++) {
            store(run, answer, i, element_scaled(load(run, x, i), factor));
            store(run, residual, i, magnified_b(run, pending, i));
        }
    }
    subtract(run, count, precisely);
}

static double backward_error(const struct run *run, int64_t k)
{
    const struct pending *pending = &run->scratch.pending[k];
    const char *residual = column_of(run, run->scratch.residuals, k);
    double worst = 0;
    for (int64_t i = 0; i < run->n; i++) {
        /* An answer that underflowed to zero takes the scaled b with it. */
        double error = pending->x.plain == 0
                           ? element_modulus(check_b(run->check, i, pending->column)) != 0
                           : rule_backward_error(element_modulus(load(run, residual, i)),
                                                 run->check->row_size[i], pending->x.plain,
                                                 element_modulus(magnified_b(run, pending, i)));
        worst = error > worst ? error : worst;
    }
    return worst;
}

/* Measures the first `count` pending columns. Returns how many go on; they and their residuals
 * then come first. */
static int64_t judge(struct run *run, int64_t count, bool precisely, struct refinement *worst)
{
    int64_t kept = 0;
    form_residuals(run, count, precisely);
    for (int64_t k = 0; k < count; k++) {
        struct pending *pending = &run->scratch.pending[k];
        rule_judge(run->single, (double)run->n, run->check->problem->refine, &run->matrix,
                   backward_error(run, k), false, &pending->state);
        if (!pending->state.goes_on) {
            rule_keep_worst(worst, &pending->state);
            continue;
        }
        memmove(column_of(run, run->scratch.residuals, kept),
                column_of(run, run->scratch.residuals, k), run->column_bytes);
        run->scratch.pending[kept++] = *pending;
    }
    return kept;
}

/* Returns whether some column's next residual needs twice the precision. */
static bool correct(struct run *run, int64_t count)
{
    bool wants_precision = false;
    memcpy(run->scratch.answers, run->scratch.residuals, (size_t)count * run->column_bytes);
    apply_inverse(run, run->scratch.answers, count);
    subtract(run, count, false);
    for (int64_t k = 0; k < count; k++) {
        struct pending *pending = &run->scratch.pending[k];
        const char *step = column_of(run, run->scratch.answers, k);
        double defect = defect_of(run, column_of(run, run->scratch.residuals, k));
        if (rule_takes_step(run->single, &run->matrix, norms_of(run, step), defect, pending->x,
                            &pending->state))
            add(run, column_of(run, run->check->x, pending->column), step,
                1 / pending->magnification);
        wants_precision |=
            rule_wants_precision(run->single, run->check->problem->refine, &pending->state);
    }
    return wants_precision;
}

static void examine_columns(struct run *run, int64_t first, int64_t count, struct refinement *worst)
{
    for (int64_t k = 0; k < count; k++)
        run->scratch.pending[k] =
            (struct pending){.column = first + k, .state = rule_begin_refinement()};
    /* Only a precise residual is solved for a correction. */
    for (bool precisely = run->check->problem->refine; count > 0 && !run->has_failed;) {
        count = judge(run, count, precisely, worst);
        precisely = !precisely || (count > 0 && correct(run, count));
    }
}

bool check_b_is_finite(const struct check *check)
{
    bool is_finite = true;
    for (int64_t j = 0; check->b.data && j < check->problem->nrhs; j++)
        for (int64_t i = 0; i < check->problem->n; i++)
            is_finite &= element_is_finite(check_b(check, i, j));
    return is_finite;
}

/* Solves for the probes after it too. Returns whether x is finite. */
static bool solve_for_x(struct run *run, int probes)
{
    const struct check *check = run->check;
    int64_t nrhs = check->problem->nrhs;
    for (int64_t j = 0; j < nrhs; j++)
        for (int64_t i = 0; i < run->n; i++)
            store(run, check->x, i + j * run->n,
                  element_scaled(check_b(check, i, j), check->is_scaled ? check->row_scale[i] : 1));
    if (nrhs + probes > 0)
        solve(run, check->x, nrhs + probes, false);
    bool is_finite = true;
    for (int64_t k = 0; k < run->n * nrhs; k++)
        is_finite &= element_is_finite(load(run, check->x, k));
    return is_finite;
}

/* As solve_for_x. The screen takes no care of overflow, which the caller may trap. */
static bool solve_and_screen(struct run *run, double least_pivot, bool *has_passed,
                             struct verdict *verdict)
{
    int probes = screening_begin(run->check);
    if (probes == 0)
        return solve_for_x(run, 0);
    fenv_t callers;
    (void)feholdexcept(&callers);
    bool is_finite = solve_for_x(run, probes);
    if (is_finite && !run->has_failed) {
        enum screening outcome = screening_judge(run->check, GROUP, least_pivot, verdict);
        *has_passed = outcome == SCREENING_PASSED;
        run->has_failed = outcome == SCREENING_OWNER_FAILED;
    }
    (void)fesetenv(&callers);
    return is_finite;
}

struct verdict check_solve(const struct check *check, gpusolve_status of_a,
                           struct diagonal diagonal)
{
    gpusolve_status status = check_status_of_matrix(of_a, diagonal);
    const struct problem *problem = check->problem;
    struct run run = {.check = check,
                      .type = problem->type,
                      .n = problem->n,
                      .column_bytes = (size_t)problem->n * gpusolve_type_size(problem->type),
                      .single = type_is_single(problem->type),
                      .scratch = check->scratch,
                      .column_weight =
                          problem_balances_columns(problem) ? check->column_weight : NULL};
    if (!check_b_is_finite(check))
        status = GPUSOLVE_NON_FINITE;
    bool has_passed = false;
    struct verdict screened;
    if (status == GPUSOLVE_OK &&
        !solve_and_screen(&run, diagonal.least_pivot, &has_passed, &screened))
        status = diagonal.overflow;
    if (has_passed)
        return screened;
    if (status != GPUSOLVE_OK) {
        for (int64_t k = 0; k < problem->n * problem->nrhs; k++)
            store(&run, check->x, k, (struct element){NAN, NAN});
        return rule_unmeasured_at(status, diagonal.failed_pivot, (int32_t)problem->n);
    }
    if (!problem->check)
        return rule_unmeasured(GPUSOLVE_UNCHECKED);

    run.error_of_factors = check_error_of_asymmetry(problem, problem->nrhs, check->asymmetry);
    examine_matrix(&run);
    struct refinement worst = {.backward_error = run.error_of_factors};
    for (int64_t first = 0; first < problem->nrhs; first += GROUP)
        examine_columns(&run, first, smaller(GROUP, problem->nrhs - first), &worst);
    return rule_measured(run.single, (double)problem->n, &run.matrix, &worst);
}
