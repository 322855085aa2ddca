/* The answer and its checks, by the rules of every back end. All ranks hold the same vectors, so
 * they take the same decisions. */
#include "backend/rules.h"
#include "comm/share.h"

enum { ESTIMATE_ROUNDS = 4 };

static struct element load(const struct share *s, const void *array, int64_t index)
{
    return element_load(array, s->job.type, index);
}

static void store(const struct share *s, void *array, int64_t index, struct element value)
{
    element_store(array, s->job.type, index, value);
}

static bool all_finite(const struct share *s, const void *array, int64_t count)
{
    bool is_finite = true;
    for (int64_t i = 0; i < count; i++)
        is_finite &= element_is_finite(load(s, array, i));
    return is_finite;
}

/* `overflow` is the status if the factors or the answer are not finite. */
static gpusolve_status inspect_diagonal(const struct share *s, gpusolve_status *overflow)
{
    double smallest = INFINITY, largest = 0;
    for (int64_t i = 0; i < s->n; i++) {
        struct element pivot = load(s, s->trial, i);
        if (element_is_finite(pivot)) {
            smallest = fmin(smallest, element_larger_part(pivot));
            largest = fmax(largest, element_larger_part(pivot));
        }
    }
    *overflow = rule_overflow(job_is_single(&s->job), smallest, largest);
    return smallest == 0                   ? GPUSOLVE_SINGULAR
           : all_finite(s, s->trial, s->n) ? GPUSOLVE_OK
                                           : *overflow;
}

/* Of the answer in `trial`. */
static double backward_error(const struct share *s, const void *residual, int64_t column)
{
    double norm_residual = 0, norm_x = 0, norm_b = 0;
    for (int64_t i = 0; i < s->n; i++) {
        norm_residual = rule_worse(norm_residual, element_modulus(load(s, residual, i)) *
                                                      (s->unit / s->row_scale[i]));
        norm_x = rule_worse(norm_x, element_modulus(load(s, s->trial, i)));
        norm_b = rule_worse(norm_b, element_modulus(load(s, s->b, share_index(s, i, column))));
    }
    return rule_backward_error(norm_residual, s->norm_a, norm_x, norm_b, s->unit);
}

/* Starts from the residual in the first vector, and returns the steps that were kept. */
static int refine(struct share *s, int64_t column, double *error)
{
    bool single = job_is_single(&s->job);
    for (int steps = 1;; steps++) {
        share_solve(s, 1, false);
        for (int64_t i = 0; i < s->n; i++) {
            struct element x = load(s, s->x, share_index(s, i, column)),
                           step = load(s, s->vectors, i);
            store(s, s->trial, i, (struct element){x.re + step.re, x.im + step.im});
        }
        memcpy(s->vectors, s->trial, (size_t)s->n * s->element);
        share_find_residuals(s, column, 1);
        double before = *error, after = backward_error(s, s->vectors, column);
        if (s->error || !rule_refinement_is_kept(single, before, after))
            return steps - 1;
        for (int64_t i = 0; i < s->n; i++)
            store(s, s->x, share_index(s, i, column), load(s, s->trial, i));
        *error = after;
        if (!rule_refinement_goes_on(single, steps, before, after))
            return steps;
    }
}

/* Multiplies the first vector by the inverse, weighted so that its 1-norm is the condition number,
 * or by that one's adjoint. Returns the product's 1-norm. */
static double apply_inverse(struct share *s, bool adjoint)
{
    double norm = 0;
    for (int is_after = 0; is_after < 2; is_after++) {
        if (is_after)
            share_solve(s, 1, adjoint);
        for (int64_t i = 0; i < s->n; i++) {
            double weight = is_after == adjoint
                                ? (s->job.equilibrate ? 1 : s->row_scale[i] / s->unit)
                                : (s->job.equilibrate ? s->column_weight[i] : s->one_norm);
            struct element value = element_scaled(load(s, s->vectors, i), weight);
            value.im = adjoint ? -value.im : value.im;
            store(s, s->vectors, i, value);
            norm += is_after ? element_modulus(load(s, s->vectors, i)) : 0;
        }
    }
    return s->error ? NAN : norm;
}

static double size_at(const struct share *s, int64_t i)
{
    return element_modulus(load(s, s->vectors, i));
}

/* The column in which the last product promises most. */
static int64_t find_best_column(struct share *s, int64_t last)
{
    double least = job_is_single(&s->job) ? FLT_MIN : DBL_MIN;
    for (int64_t i = 0; i < s->n; i++)
        store(s, s->vectors, i,
              size_at(s, i) > least ? element_scaled(load(s, s->vectors, i), 1 / size_at(s, i))
                                    : (struct element){1, 0});
    if (!isfinite(apply_inverse(s, true)))
        return -1;
    int64_t best = last < 0 ? 0 : last;
    for (int64_t i = 0; i < s->n; i++)
        best = size_at(s, i) > size_at(s, best) ? i : best;
    return best;
}

/* Hager's estimate of the 1-norm, with Higham's extra vector. */
static double estimate_condition(struct share *s)
{
    double n = (double)s->n;
    for (int64_t i = 0; i < s->n; i++)
        store(s, s->vectors, i, (struct element){1 / n, 0});
    double estimate = apply_inverse(s, false);
    for (int64_t round = 0, last = -1; s->n > 1 && round < ESTIMATE_ROUNDS && isfinite(estimate);
         round++) {
        int64_t best = find_best_column(s, last);
        if (best < 0)
            return INFINITY;
        if (best == last)
            break;
        for (int64_t i = 0; i < s->n; i++)
            store(s, s->vectors, i, (struct element){i == best, 0});
        double before = estimate;
        estimate = rule_worse(before, apply_inverse(s, false));
        last = best;
        if (!(estimate > before))
            break;
    }
    if (s->n == 1)
        return estimate;
    for (int64_t i = 0; i < s->n; i++)
        store(s, s->vectors, i, (struct element){(i % 2 ? -1 : 1) * (1 + (double)i / (n - 1)), 0});
    return rule_worse(estimate, 2 * apply_inverse(s, false) / (3 * n));
}

static gpusolve_result check(struct share *s)
{
    bool single = job_is_single(&s->job);
    size_t vector = (size_t)s->n * s->element;
    double worst = 0;
    int most_steps = 0;
    if (s->job.nrhs > 0)
        share_find_residuals(s, 0, s->job.nrhs);
    for (int64_t column = 0; !s->error && column < s->job.nrhs; column++) {
        for (int64_t i = 0; i < s->n; i++)
            store(s, s->trial, i, load(s, s->x, share_index(s, i, column)));
        memmove(s->vectors, s->vectors + (size_t)column * vector, vector);
        double error = backward_error(s, s->vectors, column);
        if (rule_refinement_starts(s->job.refine, error, rule_error_bound(single, (double)s->n))) {
            int steps = refine(s, column, &error);
            most_steps = steps > most_steps ? steps : most_steps;
        }
        worst = fmax(worst, error);
    }
    return rule_measured(single, (double)s->n, worst, estimate_condition(s), most_steps);
}

static bool solve_for_x(struct share *s)
{
    int64_t n = s->n, nrhs = s->job.nrhs;
    for (int64_t j = 0; j < nrhs; j++)
        for (int64_t i = 0; i < n; i++)
            store(s, s->vectors, i + j * n,
                  element_scaled(load(s, s->b, share_index(s, i, j)), s->row_scale[i]));
    if (nrhs > 0)
        share_solve(s, nrhs, false);
    for (int64_t j = 0; j < nrhs; j++)
        for (int64_t i = 0; i < n; i++)
            store(s, s->x, share_index(s, i, j), load(s, s->vectors, i + j * n));
    return all_finite(s, s->x, n * nrhs);
}

gpusolve_result share_answer(struct share *s, gpusolve_status of_a)
{
    int64_t elements = s->n * s->job.nrhs;
    gpusolve_status status = all_finite(s, s->b, elements) ? of_a : GPUSOLVE_NON_FINITE;
    gpusolve_status overflow = GPUSOLVE_NON_FINITE;
    if (!s->error && status == GPUSOLVE_OK) {
        share_factor(s);
        status = s->error ? GPUSOLVE_NON_FINITE : inspect_diagonal(s, &overflow);
    }
    if (!s->error && status == GPUSOLVE_OK && !solve_for_x(s))
        status = overflow;
    if (!s->error && status == GPUSOLVE_OK)
        return s->job.check ? check(s) : rule_unmeasured(GPUSOLVE_UNCHECKED);
    for (int64_t i = 0; i < elements; i++)
        store(s, s->x, i, (struct element){NAN, NAN});
    return rule_unmeasured(status);
}
