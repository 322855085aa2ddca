/* LU with partial pivoting, by LAPACK. */
#include "backend/cpu/lu.h"

#include <lapacke.h>

#include "backend/cpu/method.h"
#include "common/element.h"

#define LAPACK(type, routine, ...)                                                                 \
    ((type) == GPUSOLVE_F32   ? LAPACKE_s##routine##_work(LAPACK_COL_MAJOR, __VA_ARGS__)           \
     : (type) == GPUSOLVE_F64 ? LAPACKE_d##routine##_work(LAPACK_COL_MAJOR, __VA_ARGS__)           \
     : (type) == GPUSOLVE_C64 ? LAPACKE_c##routine##_work(LAPACK_COL_MAJOR, __VA_ARGS__)           \
                              : LAPACKE_z##routine##_work(LAPACK_COL_MAJOR, __VA_ARGS__))

void cpu_lu_factor_panel(gpusolve_type type, struct matrix panel, int64_t rows, int64_t columns,
                         int32_t *pivots)
{
    (void)LAPACK(type, getrf, (int)rows, (int)columns, panel.data, (int)panel.ld, pivots);
}

static void factor(const struct cpu_factors *lu)
{
    cpu_lu_factor_panel(lu->problem->type, lu->matrix, lu->problem->n, lu->problem->n, lu->pivots);
}

static bool take(const struct cpu_factors *lu)
{
    const int32_t *given = lu->problem->pivots.data;
    bool in_range = true;
    for (int64_t i = 0; i < lu->problem->n; i++) {
        lu->pivots[i] = given[i];
        in_range &= given[i] >= 1 && given[i] <= lu->problem->n;
    }
    return in_range;
}

static void conjugate(gpusolve_type type, void *values, int64_t count)
{
    for (int64_t k = 0; type_is_complex(type) && k < count; k++)
        real_store(values, type_is_single(type), 2 * k + 1, -element_load(values, type, k).im);
}

/* The transpose of a conjugate transpose is the conjugate, for which LAPACK has no letter. */
static void solve(const struct cpu_factors *lu, void *columns, int64_t count, bool transposed)
{
    const struct problem *problem = lu->problem;
    int n = (int)problem->n;
    int64_t conjugated =
        transposed && problem->transpose == GPUSOLVE_CONJUGATE_TRANSPOSE ? n * count : 0;
    conjugate(problem->type, columns, conjugated);
    (void)LAPACK(problem->type, getrs, (transposed ? "TNN" : "NTC")[problem->transpose], n,
                 (int)count, lu->matrix.data, (int)lu->matrix.ld, lu->pivots, columns, n);
    conjugate(problem->type, columns, conjugated);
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

static void give(const struct cpu_factors *lu, double *row_scale, gpusolve_status of_a)
{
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

const struct cpu_method cpu_lu = {factor, take, solve, give};
