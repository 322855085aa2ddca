#include "problem/screening.h"

#include "common/element.h"
#include "common/integer.h"

static double size_of_row(const struct check *check, int64_t i)
{
    return check->row_size[i] / check->row_unit[i];
}

static void *column_of(const struct check *check, void *columns, int64_t index)
{
    return (char *)columns + (size_t)(index * check->problem->n) * type_size(check->problem->type);
}

static void put_probes(const struct check *check, void *columns, bool is_scaled)
{
    int64_t n = check->problem->n;
    for (int64_t i = 0; i < n; i++) {
        double size = size_of_row(check, i) * (is_scaled ? check->row_scale[i] : 1);
        uint32_t seed = screen_seed((int32_t)i, size_of_row(check, i) + check->rows[i].largest);
        for (int probe = 0; probe < check->probes; probe++)
            element_store(columns, check->problem->type, i + probe * n,
                          (struct element){size * screen_next_entry(&seed), 0});
    }
}

int screening_begin(const struct check *check)
{
    const struct problem *problem = check->problem;
    if (!problem->screens || check->probes == 0 || !check->subtract || check->is_extreme)
        return 0;
    for (int64_t i = 0; i < problem->n; i++) {
        if (!screen_is_in_range(type_is_single(problem->type), size_of_row(check, i)))
            return 0;
    }
    put_probes(check, column_of(check, check->x, problem->nrhs), true);
    return check->probes;
}

static double norm_of(const struct check *check, const void *values, int64_t count)
{
    double norm = 0;
    for (int64_t k = 0; k < count; k++)
        norm = rule_worse(norm, element_modulus(element_load(values, check->problem->type, k)));
    return norm;
}

double screening_norm_of_answer(const struct check *check, int64_t column)
{
    return norm_of(check, column_of(check, check->x, column), check->problem->n);
}

static double norm_of_probes(const struct check *check)
{
    const struct problem *problem = check->problem;
    return norm_of(check, column_of(check, check->x, problem->nrhs), problem->n * check->probes);
}

static float response(const struct check *check, double least_pivot)
{
    const struct problem *problem = check->problem;
    double least_size = INFINITY;
    for (int64_t i = 0; i < problem->n; i++) {
        double size = size_of_row(check, i) * check->row_scale[i];
        least_size = size < least_size ? size : least_size;
    }
    return (float)rule_worse(least_size / least_pivot, norm_of_probes(check));
}

static float worse(float worst, double value)
{
    return (float)rule_worse(worst, value);
}

/* The 2-norm over `norm`, with each entry divided by the size of its row. */
static double length_of(const struct check *check, const void *residual, double norm)
{
    double sum = 0;
    for (int64_t i = 0; i < check->problem->n; i++) {
        double share = element_modulus(element_load(residual, check->problem->type, i)) *
                       check->row_unit[i] / (check->row_size[i] * norm);
        sum += share * share;
    }
    return sqrt(sum);
}

static void measure_column(const struct check *check, int64_t j, const void *residual,
                           struct evidence *seen)
{
    const struct problem *problem = check->problem;
    double norm = screening_norm_of_answer(check, j), worst = 0;
    if (norm == 0) {
        if (norm_of(check, residual, problem->n) != 0)
            seen->residual = INFINITY;
        return;
    }
    for (int64_t i = 0; i < problem->n; i++) {
        double error =
            rule_backward_error(element_modulus(element_load(residual, problem->type, i)),
                                size_of_row(check, i), norm, element_modulus(check_b(check, i, j)));
        worst = error > worst ? error : worst;
    }
    seen->backward_error = worse(seen->backward_error, worst);
    seen->residual = worse(seen->residual, length_of(check, residual, norm));
}

int screening_put_right_sides(const struct check *check, int64_t first, int64_t count)
{
    const struct problem *problem = check->problem;
    void *residuals = check->scratch.residuals;
    int probes = first + count == problem->nrhs ? check->probes : 0;
    for (int64_t k = 0; k < count; k++)
        for (int64_t i = 0; i < problem->n; i++)
            element_store(residuals, problem->type, i + k * problem->n,
                          check_b(check, i, first + k));
    if (probes)
        put_probes(check, column_of(check, residuals, count), false);
    return probes;
}

static bool measure_group(const struct check *check, int64_t first, int64_t count,
                          struct evidence *seen)
{
    void *residuals = check->scratch.residuals;
    int probes = screening_put_right_sides(check, first, count);
    if (!check->subtract(check->owner, residuals, column_of(check, check->x, first),
                         count + probes))
        return false;
    for (int64_t k = 0; k < count; k++)
        measure_column(check, first + k, column_of(check, residuals, k), seen);
    for (int64_t k = count; k < count + probes; k++)
        seen->defect = worse(seen->defect, length_of(check, column_of(check, residuals, k), 1));
    return true;
}

struct evidence screening_measure(const struct check *check)
{
    struct evidence seen = {.response = (float)norm_of_probes(check)};
    if (!measure_group(check, 0, check->problem->nrhs, &seen))
        seen.residual = INFINITY;
    return seen;
}

static bool answers_are_in_range(const struct check *check)
{
    bool are_in_range = true;
    for (int64_t j = 0; are_in_range && j < check->problem->nrhs; j++) {
        double norm = screening_norm_of_answer(check, j);
        are_in_range = norm == 0 || screen_is_in_range(type_is_single(check->problem->type), norm);
    }
    return are_in_range;
}

static bool passes(const struct check *check, struct evidence seen)
{
    const struct problem *problem = check->problem;
    return screen_settles(type_is_single(problem->type), (int32_t)problem->n, check->probes, false,
                          problem->nrhs > 0, seen) &&
           check_defect_is_harmless(problem, seen.defect);
}

enum screening screening_judge(const struct check *check, int64_t group, double least_pivot,
                               struct verdict *verdict)
{
    const struct problem *problem = check->problem;
    struct evidence seen = {.response = response(check, least_pivot),
                            .backward_error = (float)check_error_of_asymmetry(
                                problem, problem->nrhs, check->asymmetry)};
    /* Evidence only gets worse. Without right-hand sides the factors may have replaced A, and as in
     * the examination they are taken at their word unless they give a determinant. */
    int64_t end = larger(problem->nrhs, check_doubts_logdet(problem));
    for (int64_t first = 0; first < end && passes(check, seen); first += group) {
        if (!measure_group(check, first, smaller(group, problem->nrhs - first), &seen))
            return SCREENING_OWNER_FAILED;
    }
    if (!passes(check, seen) || !answers_are_in_range(check))
        return SCREENING_DOUBTFUL;
    *verdict = screen_verdict(type_is_single(problem->type), (int32_t)problem->n, check->probes,
                              false, problem->nrhs > 0, seen);
    return SCREENING_PASSED;
}
