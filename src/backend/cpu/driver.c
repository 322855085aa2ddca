/* Gives problem/check.c the factors of one system, by its method, and its products, by BLAS. */
#include "backend/cpu/driver.h"

#include <complex.h>
#include <fenv.h>
#include <stdlib.h>
#include <string.h>

#include <cblas.h>

#include "backend/cpu/method.h"
#include "backend/cpu/reduced.h"
#include "backend/cpu/residual.h"
#include "backend/cpu/routines.h"
#include "common/element.h"
#include "common/integer.h"
#include "common/layout.h"
#include "problem/check.h"
#include "problem/reduced.h"
#include "problem/screen.h"

/* Smaller requests are not worth reading the kernel's figures for. */
enum { LARGE_REQUEST = 64 << 20, TILE = 32 };
/* The survey takes so many rows of a column at a time, or folds a row to so many places. */
enum { STRIP = 512, FOLD = 16 };

/* A matrix whose element (i, j) is at data[i * row_step + j * column_step]. */
struct view {
    void *data;
    int64_t row_step, column_step;
};

struct system {
    const struct problem *problem;
    int n;
    int threads;
    struct view a; /* op(A), but for the conjugation */
    const struct cpu_method *method;
    struct cpu_factors factors;
    struct twofold *sums;
    struct check check;
};

/* The passes over a whole A, or over one triangle. The last three are those of struct check. */
struct reader {
    gpusolve_status (*survey)(struct system *s);
    bool (*sum_rows)(void *owner, const double *column_divisors, double *sums);
    bool (*sum_columns)(void *owner, const double *row_divisors, double *sums);
    bool (*subtract)(void *owner, void *residuals, const void *answers, int64_t count);
};

static bool reserve(struct cpu_scratch *scratch, struct cpu_block *block, size_t size)
{
    if (size <= block->size)
        return true;
    free(block->memory);
    /* malloc promises more than there is, and touching it would get the process killed. */
    bool fits = size < LARGE_REQUEST || size <= (size_t)scratch->memory_available();
    block->memory = fits ? malloc(size) : NULL;
    block->size = block->memory ? size : 0;
    scratch->refused = block->memory ? 0 : size;
    return block->memory != NULL;
}

void cpu_scratch_free(struct cpu_scratch *scratch)
{
    free(scratch->vectors.memory);
    free(scratch->factors.memory);
    scratch->vectors = scratch->factors = (struct cpu_block){0};
}

static struct view view_of(struct matrix matrix)
{
    return (struct view){matrix.data, matrix.is_row_major ? matrix.ld : 1,
                         matrix.is_row_major ? 1 : matrix.ld};
}

static struct matrix matrix_of_a(const struct problem *problem)
{
    return (struct matrix){problem->a.data, problem->a.ld,
                           problem->a.is_row_major !=
                               (problem->transpose != GPUSOLVE_NO_TRANSPOSE)};
}

static size_t lay_out(struct system *s, void *base)
{
    const struct problem *problem = s->problem;
    struct layout layout = {base, 0};
    size_t n = (size_t)problem->n;
    check_lay_out(&s->check, problem, &layout);
    s->factors.pivots = layout_take(&layout, n * sizeof *s->factors.pivots);
    s->sums = layout_take(&layout, check_sum_count(problem) * sizeof *s->sums);
    return layout.size;
}

/* Of a triangle's diagonal only the real parts count, but LAPACK reads both. */
static bool needs_real_diagonal(const struct problem *problem)
{
    const struct operand *given = &problem->factors;
    bool is_needed = false;
    for (int64_t i = 0; given->triangle && problem_is_factored(problem) && i < problem->n; i++)
        is_needed |= element_load(given->data, problem->type, i * (given->ld + 1)).im != 0;
    return is_needed;
}

/* Factors in the caller's array where LAPACK can and nothing still reads what is there. */
static bool place_factors(struct system *s, struct cpu_scratch *scratch)
{
    const struct problem *problem = s->problem;
    const struct operand *own = problem->as_lapack ? NULL : problem_workable(problem);
    if (own && !own->is_row_major && own->ld <= INT32_MAX && !needs_real_diagonal(problem)) {
        s->factors.matrix = operand_matrix(own);
        return true;
    }
    bool has_room = reserve(scratch, &scratch->factors,
                            (size_t)(problem->n * problem->n) * type_size(problem->type));
    s->factors.matrix = (struct matrix){scratch->factors.memory, problem->n, false};
    return has_room;
}

static bool solve_with_factors(void *owner, void *columns, int64_t count, bool transposed)
{
    const struct system *s = owner;
    s->method->solve(&s->factors, columns, count, transposed);
    return true;
}

static const struct twofold *sum_products(void *owner, const void *answers, int64_t count)
{
    const struct system *s = owner;
    const struct problem *problem = s->problem;
    memset(s->sums, 0, (size_t)(problem->n * count * type_parts(problem->type)) * sizeof *s->sums);
    cpu_subtract_precisely(
        &(struct precise_product){.type = problem->type,
                                  .a = matrix_of_a(problem),
                                  .is_conjugated =
                                      problem->transpose == GPUSOLVE_CONJUGATE_TRANSPOSE,
                                  .triangle = problem->a.triangle,
                                  .answers = {(void *)answers, problem->n, false},
                                  .rows = problem->n,
                                  .depth = problem->n,
                                  .count = count,
                                  .row_unit = s->check.row_unit,
                                  .sums = s->sums},
        s->threads);
    return s->sums;
}

/* Through LAPACK, more than a few probes cost as much as the examination. The margin of so few is
 * too wide for most systems in single precision. */
static int probes_for(const struct problem *problem)
{
    return type_is_single(problem->type) ? 0 : SCREEN_FEW_PROBES;
}

/* Returns what A alone says of the status. */
static inline __attribute__((always_inline)) gpusolve_status scan(struct system *s,
                                                                  const struct reader *reader)
{
    const struct problem *problem = s->problem;
    s->check.sum_rows = reader->sum_rows;
    s->check.sum_columns = reader->sum_columns;
    s->check.subtract = problem->a.ld <= INT32_MAX ? reader->subtract : NULL;
    gpusolve_status status = problem->a.data ? reader->survey(s) : GPUSOLVE_OK;
    if (status == GPUSOLVE_NON_FINITE || !s->method->asymmetry)
        return status;
    s->check.asymmetry = s->method->asymmetry(problem);
    return s->check.asymmetry > rule_asymmetry_limit(type_is_single(problem->type))
               ? GPUSOLVE_NOT_POSITIVE_DEFINITE
               : status;
}

static struct logdet logdet_of(const struct system *s, gpusolve_status of_a,
                               struct diagonal diagonal)
{
    gpusolve_status status = check_status_of_matrix(of_a, diagonal);
    /* Pivots that overflowed may pass for singular, but they do not show a determinant of 0. */
    if (status != GPUSOLVE_OK)
        return rule_failed_logdet(
            of_a == GPUSOLVE_OK && !diagonal.failed_pivot ? GPUSOLVE_NON_FINITE : status);
    const struct matrix *factors = &s->factors.matrix;
    struct determinant product = {{1, 0}, 0};
    for (int64_t i = 0; i < s->n; i++)
        product = determinant_product(
            product,
            determinant_of(element_load(factors->data, s->problem->type, i * (factors->ld + 1))));
    product = s->method->determinant(&s->factors, product);
    for (int64_t i = 0; s->check.is_scaled && i < s->n; i++)
        product.exponent -= rule_exponent(s->check.row_scale[i]);
    return determinant_logarithm(product);
}

#define JOIN_EXPANDED(a, b, c) a##b##c
#define JOIN(a, b, c) JOIN_EXPANDED(a, b, c)
#define TYPED(name) JOIN(name, _, LETTER)

#define LETTER s
#define REAL float
#define IS_COMPLEX 0
#include "backend/cpu/driver_template.h"

#define LETTER d
#define REAL double
#define IS_COMPLEX 0
#include "backend/cpu/driver_template.h"

#define LETTER c
#define REAL float
#define IS_COMPLEX 1
#include "backend/cpu/driver_template.h"

#define LETTER z
#define REAL double
#define IS_COMPLEX 1
#include "backend/cpu/driver_template.h"

/* False if memory ran out. */
static bool begin(struct system *s, const struct problem *problem, int threads,
                  struct cpu_scratch *scratch)
{
    static const struct cpu_method *const methods[] = {
        [GPUSOLVE_LU] = &cpu_lu, [GPUSOLVE_CHOLESKY] = &cpu_cholesky};
    *s = (struct system){
        .problem = problem,
        .n = (int)problem->n,
        .threads = threads,
        .a = view_of(matrix_of_a(problem)),
        .method = methods[problem->method],
        .factors.problem = problem,
        .check = {.b = operand_matrix(&problem->b),
                  .probes = probes_for(problem),
                  .owner = s,
                  .solve = solve_with_factors,
                  .sum_products = sum_products},
    };
    if (!reserve(scratch, &scratch->vectors, lay_out(s, NULL)))
        return false;
    lay_out(s, scratch->vectors.memory);
    return true;
}

bool cpu_driver_solve(const struct problem *problem, int threads, struct cpu_scratch *scratch)
{
    static struct verdict (*const solvers[])(struct system *) = {
        [GPUSOLVE_F32] = solve_s,
        [GPUSOLVE_F64] = solve_d,
        [GPUSOLVE_C64] = solve_c,
        [GPUSOLVE_C128] = solve_z,
    };
    if (problem->n == 0) {
        rule_report_empty(problem->type, problem_outputs(problem), 0);
        return true;
    }
    struct system s;
    if (!begin(&s, problem, threads, scratch) || !place_factors(&s, scratch))
        return false;
    rule_report(solvers[problem->type](&s), problem_outputs(problem), 0);
    return true;
}

static bool solve_in_single(struct system *s, void *memory)
{
    const struct problem *problem = s->problem;
    bool is_complex = type_is_complex(problem->type);
    struct verdict verdict;
    if ((is_complex ? scan_z : scan_d)(s) != GPUSOLVE_OK)
        return false;
    check_weigh(&s->check);
    if (!cpu_reduced_solve(&s->check, s->method, memory, &verdict))
        return false;
    (is_complex ? store_x_z : store_x_d)(s);
    reduced_report(verdict, problem_outputs(problem), 0);
    return true;
}

bool cpu_driver_try_single(const struct problem *problem, int threads, struct cpu_scratch *scratch)
{
    struct system s;
    if (problem->factor_type != GPUSOLVE_FACTOR_SINGLE || problem->n == 0 ||
        !begin(&s, problem, threads, scratch) ||
        !reserve(scratch, &scratch->factors, cpu_reduced_bytes(problem)))
        return false;
    /* A try that fails may overflow, which the caller may trap. */
    fenv_t callers;
    (void)feholdexcept(&callers);
    bool is_solved = solve_in_single(&s, scratch->factors.memory);
    (void)fesetenv(&callers);
    return is_solved;
}
