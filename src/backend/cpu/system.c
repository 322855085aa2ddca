#include "backend/cpu/system.h"

#include <complex.h>
#include <stdlib.h>
#include <string.h>

#include <cblas.h>
#include <lapacke.h>

#include "backend/rules.h"

/* Smaller requests are not worth reading the kernel's figures for. */
enum { LARGE_REQUEST = 64 << 20, TILE = 32 };

/* A matrix whose element (i, j) is at data[i * row_step + j * column_step]. */
struct view {
    void *data;
    int64_t row_step, column_step;
    bool conjugate;
};

/* One system being solved. Its rows are scaled: the factors are those of diag(row_scale) * A. */
struct system {
    const struct job *job;
    lapack_int n, nrhs;
    struct view a, b;
    struct view scaled_a; /* the scaled matrix in a form that BLAS can multiply by */
    struct view lu;
    lapack_int *pivots, *signs;
    void *y, *residual; /* n x nrhs: the answer so far, and its scaled residual */
    void *trial, *spare;
    double *row_scale, *row_size, *row_smallest, *column_weight;
    double unit, norm_a;
    bool scaled;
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
    free(scratch->copy.memory);
    *scratch = (struct cpu_scratch){.memory_available = scratch->memory_available};
}

static struct view view_of(const struct job *job, const struct operand *operand, bool transposed)
{
    bool by_rows = job->row_major != transposed;
    return (struct view){operand->data, by_rows ? operand->ld : 1, by_rows ? 1 : operand->ld,
                         false};
}

static struct view packed_view(void *data, int64_t n)
{
    return (struct view){data, 1, n, false};
}

static bool lapack_takes(const struct view *view, int64_t n)
{
    return view->row_step == 1 && view->column_step >= n && view->column_step <= INT32_MAX;
}

static void *carve(char **next, size_t size)
{
    void *part = *next;
    *next += size;
    return part;
}

static bool system_begin(struct system *s, const struct job *job, struct cpu_scratch *scratch)
{
    size_t n = (size_t)job->n;
    size_t vector = n * gpusolve_type_size(job->type);
    size_t answers = vector * (size_t)job->nrhs;
    size_t residuals = job->check ? answers : 0;
    size_t size =
        4 * n * sizeof(double) + answers + residuals + 2 * vector + 2 * n * sizeof(lapack_int);
    if (!reserve(scratch, &scratch->vectors, size))
        return false;

    *s = (struct system){
        .job = job,
        .n = (lapack_int)job->n,
        .nrhs = (lapack_int)job->nrhs,
        .a = view_of(job, &job->a, job->transpose != GPUSOLVE_NO_TRANSPOSE),
        .b = view_of(job, &job->b, false),
    };
    s->a.conjugate = job->transpose == GPUSOLVE_CONJUGATE_TRANSPOSE;
    char *next = scratch->vectors.memory;
    s->row_scale = carve(&next, n * sizeof(double));
    s->row_size = carve(&next, n * sizeof(double));
    s->row_smallest = carve(&next, n * sizeof(double));
    s->column_weight = carve(&next, n * sizeof(double));
    s->y = carve(&next, answers);
    s->residual = carve(&next, residuals);
    s->trial = carve(&next, vector);
    s->spare = carve(&next, vector);
    s->pivots = carve(&next, n * sizeof(lapack_int));
    s->signs = carve(&next, n * sizeof(lapack_int));
    for (size_t i = 0; i < n; i++)
        s->row_scale[i] = 1;
    return true;
}

/* Factors in the caller's array where LAPACK can and nothing still reads what is there. */
static bool place_factors(struct system *s, struct cpu_scratch *scratch)
{
    const struct job *job = s->job;
    s->lu = view_of(job, job->overwrite ? &job->a : &job->lu, false);
    bool still_read = s->lu.data == job->a.data && job->check && job->nrhs > 0;
    if (s->lu.data && !still_read && lapack_takes(&s->lu, s->n))
        return true;
    size_t size = (size_t)s->n * (size_t)s->n * gpusolve_type_size(job->type);
    if (!reserve(scratch, &scratch->factors, size))
        return false;
    s->lu = packed_view(scratch->factors.memory, s->n);
    return true;
}

static void choose_row_scales(struct system *s)
{
    const struct job *job = s->job;
    bool single = job_is_single(job);
    double largest = 0;
    s->scaled = job->equilibrate;
    for (int64_t i = 0; i < s->n; i++) {
        largest = fmax(largest, s->row_size[i]);
        s->scaled |= !job->lu.data && rule_row_is_extreme(single, s->row_size[i]);
    }
    s->unit = rule_unit(single, largest);
    for (int64_t i = 0; s->scaled && i < s->n; i++)
        s->row_scale[i] = rule_row_scale(single, s->row_size[i], s->row_smallest[i]);
}

/* The condition number is the 1-norm of diag(column_weight) inverse(LU) diag(row_weight). */
static double row_weight(const struct system *s, int64_t i)
{
    if (s->job->lu.data)
        return rule_half_weight(1, s->unit);
    return s->job->equilibrate ? 1 : s->row_scale[i] / s->unit;
}

static char lapack_transpose(const struct system *s)
{
    return "NTC"[s->job->transpose];
}

#define JOIN_EXPANDED(a, b, c) a##b##c
#define JOIN(a, b, c) JOIN_EXPANDED(a, b, c)
#define TYPED(name) JOIN(name, _, LETTER)
#define LAPACK(name) JOIN(LAPACKE_, LETTER, name##_work)

#define LETTER s
#define REAL float
#define IS_COMPLEX 0
#include "backend/cpu/system_template.h"

#define LETTER d
#define REAL double
#define IS_COMPLEX 0
#include "backend/cpu/system_template.h"

#define LETTER c
#define REAL float
#define IS_COMPLEX 1
#include "backend/cpu/system_template.h"

#define LETTER z
#define REAL double
#define IS_COMPLEX 1
#include "backend/cpu/system_template.h"

bool cpu_system_solve(const struct job *job, struct cpu_scratch *scratch)
{
    static bool (*const solvers[])(struct system *, struct cpu_scratch *) = {
        [GPUSOLVE_F32] = solve_s,
        [GPUSOLVE_F64] = solve_d,
        [GPUSOLVE_C64] = solve_c,
        [GPUSOLVE_C128] = solve_z,
    };
    if (job->n == 0) {
        *job->results = rule_empty_system();
        return true;
    }
    struct system system;
    return system_begin(&system, job, scratch) && place_factors(&system, scratch) &&
           solvers[job->type](&system, scratch);
}
