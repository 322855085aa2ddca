/* Cholesky's factorisation, by LAPACK. */
#include "backend/cpu/method.h"
#include "backend/cpu/routines.h"
#include "common/integer.h"

enum { TILE = 32 };

/* A tile of A and its mirror image. Past the limit, how far does not matter. */
static inline __attribute__((always_inline)) double tile_asymmetry(gpusolve_type type,
                                                                   const struct problem *problem,
                                                                   int64_t top, int64_t left,
                                                                   double worst)
{
    const void *a = problem->a.data;
    const int64_t ld = problem->a.ld, n = problem->n;
    double roots[TILE];
    for (int64_t i = top; i < smaller(top + TILE, n); i++)
        roots[i - top] = sqrt(fabs(element_load(a, type, i * (ld + 1)).re));
    for (int64_t j = left; j < smaller(left + TILE, n); j++) {
        double root = sqrt(fabs(element_load(a, type, j * (ld + 1)).re));
        for (int64_t i = larger(top, j); i < smaller(top + TILE, n); i++) {
            struct element one = element_load(a, type, i + j * ld),
                           other = element_load(a, type, j + i * ld);
            double gap = element_modulus((struct element){one.re - other.re, one.im + other.im});
            double size = roots[i - top] * root;
            if (gap > worst * size)
                worst = gap < size ? gap / size : 1;
        }
    }
    return worst;
}

/* It is the same in either layout. Given factors are judged by the residuals alone. */
static double asymmetry(const struct problem *problem)
{
    double worst = 0;
    if (problem->a.triangle != GPUSOLVE_WHOLE || problem_is_factored(problem))
        return worst;
    for (int64_t left = 0; left < problem->n; left += TILE)
        for (int64_t top = left; top < problem->n; top += TILE)
            worst = problem->type == GPUSOLVE_F64
                        ? tile_asymmetry(GPUSOLVE_F64, problem, top, left, worst)
                        : tile_asymmetry(problem->type, problem, top, left, worst);
    return worst;
}

static char side_of(const struct cpu_factors *factors)
{
    return factors->problem->factors.triangle == GPUSOLVE_UPPER ? 'U' : 'L';
}

static double diagonal_at(const struct cpu_factors *factors, int64_t i)
{
    return element_load(factors->matrix.data, factors->problem->type, i * (factors->matrix.ld + 1))
        .re;
}

/* The pivots are the squares of the diagonal. */
static struct diagonal take(const struct cpu_factors *factors)
{
    return check_diagonal(factors->problem, factors->matrix.data, factors->matrix.ld + 1, true);
}

/* OpenBLAS goes on past a pivot that is NaN. */
static struct diagonal factor(const struct cpu_factors *factors)
{
    const struct problem *problem = factors->problem;
    int32_t failed = LAPACK(problem->type, potrf, side_of(factors), (int)problem->n,
                            factors->matrix.data, (int)factors->matrix.ld);
    for (int32_t i = 0; i < (failed ? failed : problem->n); i++) {
        if (!isfinite(diagonal_at(factors, i)) || diagonal_at(factors, i) <= 0)
            failed = i + 1;
    }
    return failed
               ? (struct diagonal){.status = GPUSOLVE_NOT_POSITIVE_DEFINITE, .failed_pivot = failed}
               : take(factors);
}

/* The transpose of A is its conjugate. */
static void solve(const struct cpu_factors *factors, void *columns, int64_t count, bool transposed)
{
    const struct problem *problem = factors->problem;
    int n = (int)problem->n;
    cpu_conjugate(problem->type, columns, transposed ? n * count : 0);
    (void)LAPACK(problem->type, potrs, side_of(factors), n, (int)count, factors->matrix.data,
                 (int)factors->matrix.ld, columns, n);
    cpu_conjugate(problem->type, columns, transposed ? n * count : 0);
}

static struct determinant determinant(const struct cpu_factors *factors,
                                      struct determinant of_diagonal)
{
    (void)factors;
    return determinant_product(of_diagonal, of_diagonal);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): other methods use the scales up. */
static void give(const struct cpu_factors *factors, double *row_scale, gpusolve_status of_a,
                 gpusolve_status of_diagonal)
{
    (void)row_scale;
    const struct problem *problem = factors->problem;
    const int64_t n = problem->n, ld = factors->matrix.ld;
    bool is_lower = side_of(factors) == 'L';
    for (int64_t j = 0; of_diagonal != GPUSOLVE_OK && j < n; j++)
        for (int64_t i = is_lower ? j : 0; i < (is_lower ? n : j + 1); i++)
            element_store(factors->matrix.data, problem->type, i + j * ld,
                          (struct element){NAN, NAN});
    if (of_a == GPUSOLVE_SINGULAR && of_diagonal == GPUSOLVE_OK)
        element_store(factors->matrix.data, problem->type, (n - 1) * (ld + 1),
                      (struct element){0, 0});
}

const struct cpu_method cpu_cholesky = {asymmetry, factor, take, solve, determinant, give};
