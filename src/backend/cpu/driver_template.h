/* The part of driver.c that depends on the number type. It is included once a type, with LETTER
 * (LAPACK's prefix), REAL and IS_COMPLEX defined. */

#if IS_COMPLEX
#define SCALAR REAL _Complex
#define MODULUS(z) element_modulus((struct element){creal(z), cimag(z)})
#define BLAS_FACTOR(z) (&(z))
#define HERMITIAN_PRODUCT hemm
#else
#define SCALAR REAL
#define MODULUS(z) fabs((double)(z))
#define BLAS_FACTOR(z) (z)
#define HERMITIAN_PRODUCT symm
#endif
#define AT(view, i, j) ((SCALAR *)(view)->data)[(i) * (view)->row_step + (j) * (view)->column_step]

/* Visits an n x `columns` matrix in tiles, so that either layout stays in the cache. */
#define FOR_EACH_ELEMENT(i, j, n, columns)                                                         \
    for (int64_t left = 0; left < (columns); left += TILE)                                         \
        for (int64_t top = 0; top < (n); top += TILE)                                              \
            for (int64_t j = left; (j) < (columns) && (j) < left + TILE; (j)++)                    \
                for (int64_t i = top; (i) < (n) && (i) < top + TILE; (i)++)

/* to = diag(scale) from; a NULL scale is the identity. */
static void TYPED(copy)(const struct view *to, const struct view *from, const double *scale,
                        int64_t n, int64_t columns)
{
    if (to->data == from->data && !scale)
        return;
    FOR_EACH_ELEMENT (i, j, n, columns)
        AT(to, i, j) = scale ? AT(from, i, j) * (REAL)scale[i] : AT(from, i, j);
}

/* The largest and the least non-zero sizes at each place of the lines seen so far. */
struct TYPED(extremes) {
    REAL largest[STRIP], least[STRIP];
};

static void TYPED(clear)(struct TYPED(extremes) * seen, int64_t length)
{
    for (int64_t k = 0; k < length; k++) {
        seen->largest[k] = 0;
        seen->least[k] = INFINITY;
    }
}

/* With no branch and no reduction, so that it is vectorised. A NaN counts as infinite. */
static inline void TYPED(widen)(struct TYPED(extremes) *restrict seen, const SCALAR *line,
                                int64_t length)
{
    const REAL *restrict parts = (const REAL *)line;
    for (int64_t k = 0; k < length; k++) {
        REAL first = (REAL)fabs((double)parts[k * (1 + IS_COMPLEX)]);
        REAL last = (REAL)fabs((double)parts[k * (1 + IS_COMPLEX) + IS_COMPLEX]);
        REAL size = first > last ? first : last, largest = seen->largest[k], least = seen->least[k];
        REAL non_zero = size + (size == 0 ? INFINITY : 0);
        largest = size > largest ? size : largest;
        seen->largest[k] = isunordered(first, last) ? INFINITY : largest;
        seen->least[k] = non_zero < least ? non_zero : least;
    }
}

static struct row_survey TYPED(gather)(const struct TYPED(extremes) * seen, int64_t first,
                                       int64_t end)
{
    REAL largest = 0, least = INFINITY;
    for (int64_t k = first; k < end; k++) {
        largest = largest > seen->largest[k] ? largest : seen->largest[k];
        least = least < seen->least[k] ? least : seen->least[k];
    }
    return (struct row_survey){.largest = largest, .negated_smallest = -least};
}

static bool TYPED(varies)(const struct system *s)
{
    FOR_EACH_ELEMENT (i, j, s->n, s->n) {
        if (AT(&s->a, i, j) != AT(&s->a, 0, 0))
            return true;
    }
    return false;
}

/* It reads A in the order of its memory. */
static gpusolve_status TYPED(survey)(struct system *s)
{
    struct row_survey *rows = s->check.rows;
    struct TYPED(extremes) seen;
    bool is_row_major = matrix_of_a(s->problem).is_row_major;
    for (int64_t i = 0, width = smaller(FOLD, s->n); is_row_major && i < s->n; i++) {
        TYPED(clear)(&seen, width);
        for (int64_t j = 0; j < s->n; j += FOLD)
            TYPED(widen)(&seen, &AT(&s->a, i, j), smaller(FOLD, s->n - j));
        rows[i] = TYPED(gather)(&seen, 0, width);
    }
    for (int64_t top = 0; !is_row_major && top < s->n; top += STRIP) {
        int64_t height = smaller(STRIP, s->n - top);
        TYPED(clear)(&seen, height);
        for (int64_t j = 0; j < s->n; j++)
            TYPED(widen)(&seen, &AT(&s->a, top, j), height);
        for (int64_t i = 0; i < height; i++)
            rows[top + i] = TYPED(gather)(&seen, i, i + 1);
    }
    rows->varies = TYPED(varies)(s);
    return check_choose_scales(&s->check);
}

static bool TYPED(sum_rows)(void *owner, const double *divisors, double *sums)
{
    const struct system *s = owner;
    memset(sums, 0, (size_t)s->n * sizeof *sums);
    FOR_EACH_ELEMENT (i, j, s->n, s->n) {
        double size = MODULUS(AT(&s->a, i, j) * s->check.row_unit[i]);
        sums[i] += divisors ? size / divisors[j] : size;
    }
    return true;
}

static bool TYPED(sum_columns)(void *owner, const double *divisors, double *sums)
{
    const struct system *s = owner;
    memset(sums, 0, (size_t)s->n * sizeof *sums);
    FOR_EACH_ELEMENT (i, j, s->n, s->n)
        sums[j] += MODULUS(AT(&s->a, i, j) * s->check.row_unit[i]) / divisors[i];
    return true;
}

static bool TYPED(subtract)(void *owner, void *residuals, const void *answers, int64_t count)
{
    const struct system *s = owner;
    const SCALAR one = 1, minus_one = -1;
    struct matrix a = matrix_of_a(s->problem);
    bool conjugated = IS_COMPLEX && s->problem->transpose == GPUSOLVE_CONJUGATE_TRANSPOSE;
    CBLAS_TRANSPOSE operation = a.is_row_major ? (conjugated ? CblasConjTrans : CblasTrans)
                                               : (conjugated ? CblasConjNoTrans : CblasNoTrans);
    JOIN(cblas_, LETTER, gemm)
    (CblasColMajor, operation, CblasNoTrans, s->n, (int)count, s->n, BLAS_FACTOR(minus_one), a.data,
     (int)a.ld, answers, s->n, BLAS_FACTOR(one), residuals, s->n);
    return true;
}

static const struct reader TYPED(whole_reader) = {TYPED(survey), TYPED(sum_rows),
                                                  TYPED(sum_columns), TYPED(subtract)};

#include "backend/cpu/triangle_template.h"

/* Into the factors' place, from A or from those that are given. */
static void TYPED(load_factors)(const struct system *s, const struct view *from,
                                const double *row_scale)
{
    const struct problem *problem = s->problem;
    struct view to = view_of(s->factors.matrix);
    if (problem->factors.triangle == GPUSOLVE_WHOLE) {
        TYPED(copy)(&to, from, row_scale, s->n, s->n);
    } else if (to.data != from->data || !problem_is_factored(problem)) {
        TYPED(copy_beside_diagonal)(to, *from, s->n, problem->factors.triangle == GPUSOLVE_LOWER);
        for (int64_t i = 0; i < s->n; i++)
            AT(&to, i, i) = TYPED(real_part)(&AT(from, i, i));
    }
}

static void TYPED(store_factors)(const struct system *s, const struct view *to)
{
    gpusolve_triangle triangle = s->problem->factors.triangle;
    struct view from = view_of(s->factors.matrix);
    if (triangle == GPUSOLVE_WHOLE) {
        TYPED(copy)(to, &from, NULL, s->n, s->n);
        return;
    }
    TYPED(copy_beside_diagonal)(*to, from, s->n, triangle == GPUSOLVE_LOWER);
    for (int64_t i = 0; i < s->n; i++)
        AT(to, i, i) = AT(&from, i, i);
}

static gpusolve_status TYPED(scan)(struct system *s)
{
    return s->problem->a.triangle ? scan(s, &TYPED(triangle_reader))
                                  : scan(s, &TYPED(whole_reader));
}

static void TYPED(store_x)(const struct system *s)
{
    struct view x = view_of(operand_matrix(&s->problem->x)), answer = {s->check.x, 1, s->n};
    TYPED(copy)(&x, &answer, NULL, s->n, s->problem->nrhs);
}

static struct verdict TYPED(solve)(struct system *s)
{
    const struct problem *problem = s->problem;
    const bool is_factored = problem_is_factored(problem);
    struct view kept = view_of(operand_matrix(&problem->factors));
    gpusolve_status of_a = TYPED(scan)(s);
    double *row_scale = s->check.is_scaled ? s->check.row_scale : NULL;
    struct diagonal diagonal = {.status = of_a};
    if (of_a == GPUSOLVE_OK || of_a == GPUSOLVE_SINGULAR) {
        check_weigh(&s->check);
        TYPED(load_factors)(s, is_factored ? &kept : &s->a, row_scale);
        diagonal = (is_factored ? s->method->take : s->method->factor)(&s->factors);
    }
    if (problem->logdets.data)
        rule_report_logdet(problem->type, logdet_of(s, of_a, diagonal), problem_outputs(problem),
                           0);
    struct verdict verdict = check_solve(&s->check, of_a, diagonal);
    if (problem_spares_arrays(problem, verdict.result.status))
        return verdict;
    TYPED(store_x)(s);
    if (problem_keeps_factors(problem)) {
        s->method->give(&s->factors, row_scale, of_a, diagonal.status);
        TYPED(store_factors)(s, &kept);
    }
    return verdict;
}

#undef LETTER
#undef REAL
#undef IS_COMPLEX
#undef SCALAR
#undef MODULUS
#undef BLAS_FACTOR
#undef HERMITIAN_PRODUCT
#undef AT
#undef FOR_EACH_ELEMENT
