/* Gives problem/check.c the factors of one system, by LAPACK, and its products, by BLAS. */
#include "backend/cpu/driver.h"

#include <complex.h>
#include <stdlib.h>
#include <string.h>

#include <cblas.h>
#include <lapacke.h>

#include "backend/cpu/residual.h"
#include "common/element.h"
#include "common/integer.h"
#include "common/layout.h"
#include "problem/check.h"

/* Smaller requests are not worth reading the kernel's figures for. */
enum { LARGE_REQUEST = 64 << 20, TILE = 32 };

/* A matrix whose element (i, j) is at data[i * row_step + j * column_step]. */
struct view {
    void *data;
    int64_t row_step, column_step;
};

struct system {
    const struct job *job;
    lapack_int n;
    int threads;
    struct view a; /* op(A), but for the conjugation */
    struct view lu;
    lapack_int *pivots;
    double *placed_scales; /* the rows' scales, in the order of the factors */
    struct twofold *sums;
    struct check check;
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

static struct view view_of(const struct job *job, const struct operand *operand, bool transposed)
{
    bool by_rows = job->row_major != transposed;
    return (struct view){operand->data, by_rows ? operand->ld : 1, by_rows ? 1 : operand->ld};
}

static struct view packed_view(void *data, int64_t n)
{
    return (struct view){data, 1, n};
}

static struct matrix matrix_of_a(const struct job *job)
{
    return (struct matrix){job->a.data, job->a.ld,
                           job->row_major != (job->transpose != GPUSOLVE_NO_TRANSPOSE)};
}

static size_t lay_out(struct system *s, void *base)
{
    const struct job *job = s->job;
    struct layout layout = {base, 0};
    size_t n = (size_t)job->n;
    check_lay_out(&s->check, job, &layout);
    s->pivots = layout_take(&layout, n * sizeof *s->pivots);
    s->placed_scales = layout_take(&layout, n * sizeof *s->placed_scales);
    s->sums = layout_take(&layout, check_sum_count(job) * sizeof *s->sums);
    return layout.size;
}

/* Factors in the caller's array where LAPACK can and nothing still reads what is there. */
static bool place_factors(struct system *s, struct cpu_scratch *scratch)
{
    const struct job *job = s->job;
    s->lu = view_of(job, job->overwrite ? &job->a : &job->lu, false);
    bool still_read = s->lu.data == job->a.data && job->check && job->nrhs > 0;
    bool lapack_takes =
        s->lu.row_step == 1 && s->lu.column_step >= s->n && s->lu.column_step <= INT32_MAX;
    if (s->lu.data && !still_read && lapack_takes)
        return true;
    size_t size = (size_t)s->n * (size_t)s->n * gpusolve_type_size(job->type);
    if (!reserve(scratch, &scratch->factors, size))
        return false;
    s->lu = packed_view(scratch->factors.memory, s->n);
    return true;
}

static void place_scales(const struct system *s)
{
    double *scales = memcpy(s->placed_scales, s->check.row_scale, (size_t)s->n * sizeof *scales);
    for (lapack_int i = 0; i < s->n; i++) {
        double leaving = scales[i];
        scales[i] = scales[s->pivots[i] - 1];
        scales[s->pivots[i] - 1] = leaving;
    }
}

static const struct twofold *sum_products(void *owner, const void *answers, int64_t count)
{
    const struct system *s = owner;
    const struct job *job = s->job;
    memset(s->sums, 0, (size_t)(job->n * count * type_parts(job->type)) * sizeof *s->sums);
    cpu_subtract_precisely(
        &(struct precise_product){.type = job->type,
                                  .a = matrix_of_a(job),
                                  .is_conjugated = job->transpose == GPUSOLVE_CONJUGATE_TRANSPOSE,
                                  .answers = {(void *)answers, job->n, false},
                                  .rows = job->n,
                                  .depth = job->n,
                                  .count = count,
                                  .row_unit = s->check.row_unit,
                                  .sums = s->sums},
        s->threads);
    return s->sums;
}

#define JOIN_EXPANDED(a, b, c) a##b##c
#define JOIN(a, b, c) JOIN_EXPANDED(a, b, c)
#define TYPED(name) JOIN(name, _, LETTER)
#define LAPACK(name) JOIN(LAPACKE_, LETTER, name##_work)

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

bool cpu_system_solve(const struct job *job, int threads, struct cpu_scratch *scratch)
{
    static struct verdict (*const solvers[])(struct system *) = {
        [GPUSOLVE_F32] = solve_s,
        [GPUSOLVE_F64] = solve_d,
        [GPUSOLVE_C64] = solve_c,
        [GPUSOLVE_C128] = solve_z,
    };
    if (job->n == 0) {
        rule_report(rule_empty_system(), job->results, job->errors);
        return true;
    }
    struct system s = {
        .job = job,
        .n = (lapack_int)job->n,
        .threads = threads,
        .a = view_of(job, &job->a, job->transpose != GPUSOLVE_NO_TRANSPOSE),
        .check = {.b = {job->b.data, job->b.ld, job->row_major},
                  .owner = &s,
                  .sum_products = sum_products},
    };
    if (!reserve(scratch, &scratch->vectors, lay_out(&s, NULL)) || !place_factors(&s, scratch))
        return false;
    lay_out(&s, scratch->vectors.memory);
    rule_report(solvers[job->type](&s), job->results, job->errors);
    return true;
}
