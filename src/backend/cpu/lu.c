/* LU with partial pivoting, by LAPACK. */
#include "backend/cpu/lu.h"

#include "backend/cpu/method.h"
#include "backend/cpu/routines.h"

void cpu_lu_factor_panel(gpusolve_type type, struct matrix panel, int64_t rows, int64_t columns,
                         int32_t *pivots)
{
    (void)LAPACK(type, getrf, (int)rows, (int)columns, panel.data, (int)panel.ld, pivots);
}

static struct diagonal diagonal_of(const struct cpu_factors *lu)
{
    return check_diagonal(lu->problem, lu->matrix.data, lu->matrix.ld + 1, false);
}

static struct diagonal factor(const struct cpu_factors *lu)
{
    cpu_lu_factor_panel(lu->problem->type, lu->matrix, lu->problem->n, lu->problem->n, lu->pivots);
    return diagonal_of(lu);
}

static struct diagonal take(const struct cpu_factors *lu)
{
    const int32_t *given = lu->problem->pivots.data;
    bool in_range = true;
    for (int64_t i = 0; i < lu->problem->n; i++) {
        lu->pivots[i] = given[i];
        in_range &= given[i] >= 1 && given[i] <= lu->problem->n;
    }
    return in_range ? diagonal_of(lu) : (struct diagonal){.status = GPUSOLVE_NON_FINITE};
}

/* The transpose of a conjugate transpose is the conjugate. */
static void solve(const struct cpu_factors *lu, void *columns, int64_t count, bool transposed)
{
    const struct problem *problem = lu->problem;
    int n = (int)problem->n;
    int64_t conjugated =
        transposed && problem->transpose == GPUSOLVE_CONJUGATE_TRANSPOSE ? n * count : 0;
    cpu_conjugate(problem->type, columns, conjugated);
    (void)LAPACK(problem->type, getrs, (transposed ? "TNN" : "NTC")[problem->transpose], n,
                 (int)count, lu->matrix.data, (int)lu->matrix.ld, lu->pivots, columns, n);
    cpu_conjugate(problem->type, columns, conjugated);
}

static struct determinant determinant(const struct cpu_factors *lu, struct determinant of_diagonal)
{
    for (int32_t i = 0; i < lu->problem->n; i++)
        of_diagonal.digits = element_scaled(of_diagonal.digits, lu->pivots[i] == i + 1 ? 1 : -1);
    return of_diagonal;
}

static void unscale(const struct cpu_factors *lu, double *scales)
{
    gpusolve_type type = lu->problem->type;
    for (int64_t i = 0; i < lu->problem->n; i++) {
        double leaving = scales[i];
        scales[i] = scales[lu->pivots[i] - 1];
        scales[lu->pivots[i] - 1] = leaving;
    }
    for (int64_t j = 0; j < lu->problem->n; j++) {
        for (int64_t i = 0, k = j * lu->matrix.ld; i < lu->problem->n; i++, k++) {
            int exponent = rule_unscaling_exponent(i > j, scales[i], scales[j]);
            struct element value = element_load(lu->matrix.data, type, k);
            element_store(lu->matrix.data, type, k,
                          (struct element){scalbn(value.re, exponent), scalbn(value.im, exponent)});
        }
    }
}

static void give(const struct cpu_factors *lu, double *row_scale, gpusolve_status of_a,
                 gpusolve_status of_diagonal)
{
    (void)of_diagonal;
    const struct problem *problem = lu->problem;
    int32_t *kept = problem->pivots.data;
    bool is_finite = of_a != GPUSOLVE_NON_FINITE;
    if (is_finite && row_scale)
        unscale(lu, row_scale);
    for (int32_t j = 0; j < problem->n; j++) {
        kept[j] = is_finite ? lu->pivots[j] : j + 1;
        for (int64_t i = 0; !is_finite && i < problem->n; i++)
            element_store(lu->matrix.data, problem->type, i + j * lu->matrix.ld,
                          (struct element){NAN, NAN});
    }
    if (of_a == GPUSOLVE_SINGULAR)
        element_store(lu->matrix.data, problem->type, (problem->n - 1) * (lu->matrix.ld + 1),
                      (struct element){0, 0});
}

const struct cpu_method cpu_lu = {NULL, factor, take, solve, determinant, give};
