/* One kernel of kernel.h. The build defines its name, KERNEL. */
#include "backend/cpu/small/kernel.h"

#include <string.h>

#include "backend/cpu/small/cholesky.h"
#include "backend/cpu/small/lu.h"
#include "backend/cpu/small/operands.h"
#include "backend/cpu/small/probes.h"
#include "problem/check.h"

struct run {
    const struct problem *problem;
    const struct small_group *group;
    int n, ld;
    bool single, is_scaled, screens;
    mask is_plain; /* nothing has been seen yet that needs the driver */
    struct original matrix;
    struct factors factors;
    number *x;
    real condition, defect, asymmetry;
    real backward_error, unrounded_error; /* the second, of x before it is single precision */
    real residual;                        /* as in struct evidence */
};

/* Sizes of rows and answers within this factor of 1 have products whose squares are in range. */
static const double widest = 0x1p200;

INLINE mask is_within(real size, double least, double most)
{
    return (size >= least) & (size <= most);
}

/* Finds each row's size and scale. Returns the largest part in the scaled matrix, about. */
static real survey(struct run *run, const number *a)
{
    real *sizes = run->matrix.row_size, *scales = run->factors.scale;
    real least = all(INFINITY), greatest = {0};
    for (int i = 0; i < run->n; i++) {
        real size = {0}, largest = {0};
        for (int j = 0; j < run->n; j++) {
            size += modulus(a[j * run->ld + i]);
            largest = greater(larger_part(a[j * run->ld + i]), largest);
        }
        sizes[i] = size;
        run->matrix.largest[i] = largest;
        least = lesser(largest, least);
        greatest = greater(largest, greatest);
    }
    run->is_plain &= (least >= 1 / widest) & (greatest <= widest);
    mask is_uneven = {0};
    for (int lane = 0; lane < LANES; lane++) {
        if (rule_row_is_extreme(run->single, least[lane]) ||
            rule_row_is_extreme(run->single, greatest[lane]))
            run->is_plain[lane] = 0;
        else if (rule_row_needs_scale(run->single, least[lane], greatest[lane]))
            is_uneven[lane] = -1;
    }
    run->is_scaled =
        any(is_uneven) && run->factors.has_pivots && !problem_is_factored(run->problem);
    for (int i = 0; i < run->n; i++)
        scales[i] = run->is_scaled ? 1 / choose(is_uneven, power_of(run->matrix.largest[i]), all(1))
                                   : all(1);
    return choose(is_uneven, all(1), greatest);
}

static void check_pivots(struct run *run, real least)
{
    for (int k = 0; k < run->n; k++) {
        real size = larger_part(run->factors.lu[k * run->ld + k]);
        run->is_plain &= (size > least) & (size < (run->single ? FLT_MAX : widest * widest));
    }
}

static void make_lu(struct run *run, const number *a)
{
    real largest = survey(run, a);
    for (int j = 0; (a != run->factors.lu || run->is_scaled) && j < run->n; j++)
        for (int i = 0; i < run->n; i++)
            run->factors.lu[j * run->ld + i] = scaled(a[j * run->ld + i], run->factors.scale[i]);
    lu_factor(&run->factors);
    /* A pivot of the size of a rounding error may stand for a zero. */
    check_pivots(run, 16 * rule_epsilon(run->single) * largest);
}

static void take_lu(struct run *run)
{
    struct factors *f = &run->factors;
    const int n = run->n;
    for (int k = 0; k < n; k++)
        f->inverse[k] = reciprocal(f->lu[k * run->ld + k]);
    for (int lane = 0; lane < LANES; lane++) {
        const int32_t *pivots =
            problem_host_matrix(run->problem, ROLE_PIVOTS, system_in(run->group, lane)).data;
        bool are_rows = true;
        for (int k = 0; k < n; k++) {
            bool is_row = pivots[k] >= 1 && pivots[k] <= n;
            f->pivots[k][lane] = is_row ? pivots[k] - 1 : k;
            are_rows &= is_row;
        }
        if (!are_rows)
            run->is_plain[lane] = 0;
    }
}

static void give_lu(struct run *run, unsigned lanes)
{
    if (run->is_scaled)
        unscale(&run->factors);
    for (int lane = 0; lane < run->group->count; lane++) {
        int32_t *pivots =
            problem_host_matrix(run->problem, ROLE_PIVOTS, run->group->systems[lane]).data;
        for (int k = 0; (lanes >> lane & 1) && k < run->n; k++)
            pivots[k] = run->factors.pivots[k][lane] + 1;
    }
}

static void make_cholesky(struct run *run, const number *a)
{
    const int n = run->n, ld = run->ld;
    number *lower = run->factors.lu;
    survey(run, a);
    if (run->problem->a.triangle == GPUSOLVE_WHOLE) {
        run->asymmetry = asymmetry_of(a, n);
        run->is_plain &= run->asymmetry <= rule_asymmetry_limit(run->single);
        for (int lane = 0; lane < LANES; lane++)
            run->backward_error[lane] =
                check_error_of_asymmetry(run->problem, run->group->nrhs, run->asymmetry[lane]);
    }
    /* A pivot of the size of a rounding error may stand for one that is not positive. */
    real least[SMALL_MAX_N];
    for (int j = 0; j < n; j++) {
        least[j] =
            greater(16 * rule_epsilon(run->single) * RE(a[j * ld + j]), all(1 / (widest * widest)));
        for (int i = j; a != lower && i < n; i++)
            lower[j * ld + i] = a[j * ld + i];
    }
    cholesky_factor(&run->factors);
    for (int k = 0; k < n; k++)
        run->is_plain &= RE(lower[k * ld + k]) > least[k];
}

static void take_cholesky(struct run *run)
{
    cholesky_drop_roots(&run->factors);
}

static void give_cholesky(struct run *run, unsigned lanes)
{
    (void)lanes;
    cholesky_take_roots(&run->factors);
}

static const struct method {
    bool has_pivots;
    /* Surveys A and factors it. It may lie in the factors' place. */
    void (*make)(struct run *run, const number *a);
    /* From the caller's form of the factors, and back to it. They also move the pivots. */
    void (*take)(struct run *run);
    void (*give)(struct run *run, unsigned lanes);
} methods[] = {
    [GPUSOLVE_LU] = {true, make_lu, take_lu, give_lu},
    [GPUSOLVE_CHOLESKY] = {false, make_cholesky, take_cholesky, give_cholesky},
};

static void take_factors(struct run *run)
{
    gather_square(run->factors.lu, run->problem, run->group, ROLE_FACTORS);
    for (int k = 0; k < run->n; k++)
        run->factors.scale[k] = all(1);
    methods[run->problem->method].take(run);
    check_pivots(run, all(1 / (widest * widest)));
    if (run->problem->check)
        survey(run, run->matrix.a);
}

static void give_factors(struct run *run, unsigned lanes)
{
    methods[run->problem->method].give(run, lanes);
    struct members kept = members_of(run->problem, run->group, ROLE_FACTORS);
    scatter(&kept, lanes, run->factors.lu, run->n, run->n);
}

static void give_logdets(const struct run *run, unsigned lanes)
{
    struct determinants found = determinants_of(&run->factors);
    for (int lane = 0; lane < run->group->count; lane++) {
        if (!(lanes >> lane & 1))
            continue;
        struct logdet value = {RE(found.sign)[lane],
                               PARTS == 2 ? found.sign.part[PARTS - 1][lane] : 0,
                               log(found.digits[lane]) + (double)found.exponent[lane] * log(2)};
        rule_report_logdet(run->problem->type, value, problem_outputs(run->problem),
                           run->group->systems[lane]);
    }
}

static void take_right_hand_sides(struct run *run)
{
    if (!problem_inverts(run->problem)) {
        struct members b = members_of(run->problem, run->group, ROLE_B);
        gather(run->x, &b, run->n, run->group->nrhs);
        return;
    }
    memset(run->x, 0, (size_t)(run->n * run->ld) * sizeof *run->x);
    for (int j = 0; j < run->n; j++)
        run->x[j * run->ld + j] = from_real(all(1));
}

static void round_to_single(number *x, int n)
{
    typedef float narrow __attribute__((vector_size(LANES * sizeof(float))));
    for (int i = 0; i < n; i++)
        for (int p = 0; p < PARTS; p++)
            x[i].part[p] =
                __builtin_convertvector(__builtin_convertvector(x[i].part[p], narrow), real);
}

/* Given factors were rounded to single precision. Without a correction, the error of x would be so
 * near its bound that a low estimate of the condition would break that. Every answer gets it, so
 * it counts as a part of the solve and not as a refinement. */
static void correct(const struct run *run, number *x, number *residual)
{
    solve(&run->factors, residual);
    for (int i = 0; i < run->n; i++)
        for (int p = 0; p < PARTS; p++)
            x[i].part[p] += residual[i].part[p];
}

static void weigh_residual(struct run *run, const number *residual, real norm)
{
    if (run->screens)
        run->residual = greater(root(balanced_square(&run->matrix, run->n, residual)) /
                                    choose(norm == 0, all(1), norm),
                                run->residual);
}

INLINE mask is_in_range(const struct run *run, const number *b, real norm)
{
    real largest_of_b = {0};
    for (int i = 0; i < run->n; i++)
        largest_of_b = greater(larger_part(b[i]), largest_of_b);
    return (run->single ? is_within(norm, FLT_MIN, FLT_MAX) : is_within(norm, 1 / widest, widest)) |
           ((largest_of_b == 0) & (norm == 0));
}

/* One column, or a BLOCK of them. `x` holds b at first. */
INLINE void solve_columns(struct run *run, number *x, int count)
{
    const int n = run->n, ld = run->ld;
    const bool check = run->problem->check, is_factored = problem_is_factored(run->problem);
    number b[BLOCK * (SMALL_MAX_N + 1)], residuals[BLOCK * (SMALL_MAX_N + 1)];
    real norms[BLOCK];
    for (int c = 0; c < count; c++)
        for (int i = 0; i < n; i++)
            b[c * ld + i] = x[c * ld + i];
    (count == 1 ? solve : solve_block)(&run->factors, x);
    if (check && run->single)
        form_residuals(&run->matrix, n, count, b, x, residuals);
    for (int c = 0, at = 0; c < count; c++, at += ld) {
        if (check && run->single)
            run->unrounded_error =
                greater(backward_error(&run->matrix, n, b + at, x + at, residuals + at),
                        run->unrounded_error);
        if (check && run->single && is_factored)
            correct(run, x + at, residuals + at);
        norms[c] = norm_of(x + at, n);
        run->is_plain &= is_in_range(run, b + at, norms[c]);
    }
    if (!check)
        return;
    /* The screen's error allows for one rounding of x, so the residual from before it serves. */
    bool has_residuals = run->single && !is_factored;
    for (int c = 0; run->single && c < count; c++) {
        if (has_residuals)
            weigh_residual(run, residuals + c * ld, norms[c]);
        round_to_single(x + c * ld, n);
    }
    form_residuals(&run->matrix, n, count, b, x, residuals);
    for (int c = 0, at = 0; c < count; c++, at += ld) {
        run->backward_error = greater(
            backward_error(&run->matrix, n, b + at, x + at, residuals + at), run->backward_error);
        if (!has_residuals)
            weigh_residual(run, residuals + at, norms[c]);
    }
}

static void solve_all(struct run *run)
{
    int done = 0;
    for (; done + BLOCK <= run->group->nrhs; done += BLOCK)
        solve_columns(run, run->x + done * run->ld, BLOCK);
    for (; done < run->group->nrhs; done++)
        solve_columns(run, run->x + done * run->ld, 1);
}

static void finish(const struct run *run, int lane, struct verdict verdict, unsigned *finished)
{
    rule_report(verdict, problem_outputs(run->problem), run->group->systems[lane]);
    *finished |= 1U << lane;
}

/* Returns the lanes that it has finished. The kernel's own limits keep its sums in range. */
static unsigned screen(const struct run *run)
{
    const int n = run->n;
    const bool single = run->single, has_x = run->group->nrhs > 0;
    struct findings found = send_probes(&run->matrix, &run->factors);
    unsigned finished = 0;
    for (int lane = 0; lane < run->group->count; lane++) {
        struct evidence seen = {(float)found.response[lane], (float)found.defect[lane],
                                (float)run->backward_error[lane], (float)run->residual[lane], 0};
        if (run->is_plain[lane] && screen_settles(single, n, PROBES, single, has_x, seen) &&
            check_defect_is_harmless(run->problem, seen.defect))
            finish(run, lane, screen_verdict(single, n, PROBES, single, has_x, seen), &finished);
    }
    return finished;
}

static void measure_matrix(struct run *run, mask going)
{
    struct probe probe;
    run->condition = estimate_condition(&run->matrix, &run->factors, going, &probe);
    /* The rounding of given single-precision factors would look like another matrix's. */
    for (int step = 0; step < (run->single && problem_is_factored(run->problem) ? 2 : 0); step++) {
        number residual[SMALL_MAX_N];
        form_residual(&run->matrix, run->n, probe.b, probe.x, residual);
        correct(run, probe.x, residual);
    }
    if (run->group->nrhs > 0 || check_doubts_logdet(run->problem))
        run->defect = probe_defect(&run->matrix, run->n, &probe);
}

/* Returns whether the system is ok with no refinement. */
static bool judge(const struct run *run, int lane, struct verdict *verdict)
{
    bool has_x = run->group->nrhs > 0;
    bool is_given = check_factors_are_given(run->problem, run->n, run->asymmetry[lane]);
    struct conditioning matrix = {run->condition[lane], 1, true};
    if (rule_is_singular(run->single, run->n, matrix.condition, has_x) ||
        !check_defect_is_harmless(run->problem, run->defect[lane]) ||
        (has_x && !rule_probe_passes_at_once(false, is_given, matrix.condition, run->defect[lane])))
        return false;
    struct refinement column =
        has_x ? rule_begin_refinement()
              : (struct refinement){.backward_error = run->backward_error[lane]};
    /* Solving in double precision has done what a correction would. */
    if (has_x && run->single) {
        rule_judge(false, run->n, false, &matrix, run->unrounded_error[lane], false, &column);
        column.error_by_steps = column.error;
    }
    if (has_x)
        rule_judge(run->single, run->n, false, &matrix, run->backward_error[lane], false, &column);
    *verdict = rule_measured(run->single, run->n, &matrix, &column);
    return !column.goes_on && verdict->result.status == GPUSOLVE_OK;
}

static unsigned report(struct run *run)
{
    unsigned finished = run->screens ? screen(run) : 0;
    if (finished == (1U << run->group->count) - 1)
        return finished;
    mask is_open = {0};
    for (int lane = 0; lane < run->group->count; lane++)
        is_open[lane] = finished >> lane & 1 ? 0 : run->is_plain[lane];
    if (run->problem->check && any(is_open))
        measure_matrix(run, is_open);
    for (int lane = 0; lane < run->group->count; lane++) {
        struct verdict verdict = rule_unmeasured(GPUSOLVE_UNCHECKED);
        if (is_open[lane] && (!run->problem->check || judge(run, lane, &verdict)))
            finish(run, lane, verdict, &finished);
    }
    return finished;
}

unsigned KERNEL(const struct problem *problem, const struct small_group *group, void *workspace)
{
    /* Its arrays are too large to clear for each group. */
    struct run run;
    run.problem = problem;
    run.group = group;
    run.n = run.factors.n = group->n;
    run.ld = run.factors.ld = small_ld(group->n);
    run.single = type_is_single(problem->type);
    run.is_scaled = false;
    run.screens = problem->screens;
    run.is_plain = ~(mask){0};
    run.backward_error = run.unrounded_error = run.residual = run.condition = run.defect = all(0);
    run.asymmetry = all(0);
    run.factors.has_pivots = methods[problem->method].has_pivots;
    run.factors.lu = workspace;
    run.x = run.factors.lu + run.n * run.ld;
    number *a = problem->check ? run.x + group->nrhs * run.ld : run.factors.lu;
    run.matrix.a = a;

    if (problem->a.data || problem->systems)
        gather_square(a, problem, group, ROLE_A);
    if (problem_is_factored(problem))
        take_factors(&run);
    else
        methods[problem->method].make(&run, a);
    for (int i = 0; run.screens && i < run.n; i++)
        run.matrix.inverse_size[i] = 1 / run.matrix.row_size[i];
    if (group->nrhs > 0)
        take_right_hand_sides(&run);
    solve_all(&run);

    unsigned finished = report(&run);
    if (group->nrhs > 0) {
        struct members x = members_of(problem, group, ROLE_X);
        scatter(&x, finished, run.x, run.n, group->nrhs);
    }
    if (problem->logdets.data)
        give_logdets(&run, finished);
    if (problem_keeps_factors(problem))
        give_factors(&run, finished);
    return finished;
}
