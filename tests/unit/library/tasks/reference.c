#include "reference.h"

#include <float.h>
#include <stdlib.h>

#include <lapacke.h>

#include "truth.h"

/* Column-major. */
static double _Complex *copy_of(const struct problem *p, const struct matrices *m, int64_t system)
{
    double _Complex *copy = allocate((size_t)(p->n * m->columns) * sizeof *copy);
    for (int64_t j = 0; j < m->columns; j++) {
        for (int64_t i = 0; i < p->n; i++)
            copy[j * p->n + i] = (double _Complex)get(p, m, system, i, j);
    }
    return copy;
}

static int factor(const struct job *job, double _Complex *a, int32_t *pivots)
{
    int n = (int)job->p.n;
    if (job->method == GPUSOLVE_LU)
        return LAPACKE_zgetrf_work(LAPACK_COL_MAJOR, n, n, a, n, pivots);
    return LAPACKE_zpotrf_work(LAPACK_COL_MAJOR, job->triangle == GPUSOLVE_UPPER ? 'U' : 'L', n, a,
                               n);
}

void factor_by_lapack(struct job *job)
{
    const struct problem *p = &job->p;
    for (int64_t system = 0; system < p->count; system++) {
        double _Complex *a = copy_of(p, &p->a, system);
        assert_int_equal(factor(job, a, p->pivots + system * p->n), 0);
        for (int64_t k = 0; k < p->n * p->n; k++)
            set(p, &p->lu, system, k % p->n, k / p->n, a[k]);
        free(a);
    }
}

int lapack_cholesky_info(const struct job *job, int64_t system)
{
    double _Complex *a = copy_of(&job->p, &job->p.a, system);
    int info = factor(job, a, NULL);
    free(a);
    return info;
}

/* Row i of L has the length sqrt(a_ii). */
void expect_cholesky_factor(const struct job *job, int64_t system)
{
    const struct problem *p = &job->p;
    double _Complex *wanted = copy_of(p, &p->a, system);
    expect(p, system, factor(job, wanted, NULL) == 0);
    double tolerance = (8 + 2 * sqrt((double)p->n)) * type_epsilon(p->type);
    for (int64_t i = 0; i < p->n; i++) {
        long double length = sqrtl(creall(get(p, &p->a, system, i, i)));
        expect(p, system, cimagl(get(p, &p->lu, system, i, i)) == 0);
        for (int64_t j = 0; j <= i; j++) {
            int64_t row = job->triangle == GPUSOLVE_UPPER ? j : i, column = i + j - row;
            number miss = get(p, &p->lu, system, row, column) - wanted[column * p->n + row];
            expect(p, system, size_of(miss) <= tolerance * length);
        }
    }
    free(wanted);
}

struct determinant {
    number sign;
    long double log, sum_of_terms;
};

static void multiply(struct determinant *d, number factor)
{
    d->sign *= factor / size_of(factor);
    d->log += logl(size_of(factor));
    d->sum_of_terms += fabsl(logl(size_of(factor)));
}

/* By LU for either method, after scaling by powers of two. */
static struct determinant true_determinant(const struct job *job, int64_t system)
{
    const struct problem *p = &job->p;
    int n = (int)p->n;
    struct determinant d = {1, 0, 0};
    double _Complex *a = copy_of(p, &p->a, system);
    int *pivots = allocate((size_t)n * sizeof *pivots);
    for (int64_t i = 0; i < n; i++) {
        bool is_lu = job->method == GPUSOLVE_LU;
        double size = is_lu ? LAPACKE_zlange_work(LAPACK_COL_MAJOR, 'M', 1, n, a + i, n, NULL)
                            : sqrt(creal(a[i * n + i]));
        double scale = scalbn(1, -ilogb(size));
        for (int64_t j = 0; j < n; j++) {
            a[j * n + i] *= scale;
            a[i * n + j] *= is_lu ? 1 : scale;
        }
        multiply(&d, is_lu ? 1.0L / scale : 1.0L / scale / scale);
    }
    expect(p, system, n == 0 || LAPACKE_zgetrf_work(LAPACK_COL_MAJOR, n, n, a, n, pivots) == 0);
    for (int64_t i = 0; i < n; i++)
        multiply(&d, pivots[i] == i + 1 ? a[i * n + i] : -a[i * n + i]);
    free(a);
    free(pivots);
    return d;
}

void expect_logdet(const struct job *job, int64_t system)
{
    const struct problem *p = &job->p;
    const struct member *member = &job->members[system];
    struct determinant wanted = true_determinant(job, system);
    double n = (double)p->n, epsilon = type_epsilon(p->type);
    double of_pivots = member->is_doubtful ? 0.05 : 8 * n * epsilon;
    expect(p, system, cimagl(member->log) == 0);
    expect(p, system,
           fabsl(creall(member->log) - wanted.log) <=
               of_pivots + 2 * epsilon * fabsl(wanted.log) +
                   (4 + sqrt(n)) * DBL_EPSILON * wanted.sum_of_terms);
    if (job->method == GPUSOLVE_CHOLESKY)
        expect(p, system, member->sign == 1);
    else if (!type_is_complex(p->type))
        expect(p, system, member->sign == (creall(wanted.sign) > 0 ? 1 : -1));
    expect(p, system, size_of(member->sign - wanted.sign) <= of_pivots);
    expect(p, system, fabsl(size_of(member->sign) - 1) <= 4 * epsilon);
}

/* For so many columns that residuals in long double would take too long. */
static void expect_lapacks_answer(const struct problem *p, int64_t system)
{
    int n = (int)p->n, nrhs = (int)p->nrhs;
    double _Complex *a = copy_of(p, &p->a, system), *x = copy_of(p, &p->b, system);
    int *pivots = allocate((size_t)n * sizeof *pivots);
    assert_int_equal(LAPACKE_zgesv_work(LAPACK_COL_MAJOR, n, nrhs, a, n, pivots, x, n), 0);
    for (int64_t j = 0; j < nrhs; j++) {
        double norm = LAPACKE_zlange_work(LAPACK_COL_MAJOR, 'M', n, 1, x + j * n, n, NULL);
        double limit = gpusolve_error_bound(p->type, n) * norm;
        for (int64_t i = 0; i < n; i++)
            expect(p, system, size_of(get(p, &p->x, system, i, j) - x[j * n + i]) <= limit);
    }
    free(a);
    free(x);
    free(pivots);
}

void expect_promise(const struct job *job, int64_t system)
{
    const struct problem *p = &job->p;
    if (p->results[system].status == GPUSOLVE_OK && p->nrhs > 0)
        expect(p, system, true_error(p, system) <= p->errors[system]);
}

static void expect_rcond(const struct job *job, int64_t system)
{
    const struct problem *p = &job->p;
    if (p->flags & GPUSOLVE_EQUILIBRATE || p->transpose || p->n == 0 || p->n > 600)
        return;
    double ratio = p->results[system].rcond / true_rcond(p, system, false);
    if (p->flags & GPUSOLVE_CONDITION)
        expect(p, system, ratio > 0.9 && ratio < 10);
    else
        expect(p, system, ratio > 0.01 && ratio < 100);
}

static void expect_success(const struct job *job, int64_t system)
{
    const struct problem *p = &job->p;
    const struct member *member = &job->members[system];
    int status = p->results[system].status;
    if (p->n > 0 && (p->flags & GPUSOLVE_NO_CHECK || p->withholds_a)) {
        expect(p, system, status == GPUSOLVE_UNCHECKED);
    } else {
        expect(p, system,
               status == GPUSOLVE_OK ||
                   (member->is_doubtful && status == GPUSOLVE_ILL_CONDITIONED));
        if (system == 0 && status == GPUSOLVE_OK)
            expect_rcond(job, system);
    }
    if (job->task == GPUSOLVE_TASK_INVERT && p->n > 65 && !member->is_doubtful)
        expect_lapacks_answer(p, system);
    else if (p->n > 0 && p->nrhs > 0)
        expect_solved(p, system);
    if (member->is_doubtful && p->n <= 130 && p->n * p->nrhs <= 2000)
        expect_promise(job, system);
}

static bool keeps_factors(const struct job *job)
{
    return job->p.keeps_factors && job->task != GPUSOLVE_TASK_SOLVE_FACTORED;
}

static void expect_no_factors(const struct job *job, int64_t system)
{
    const struct problem *p = &job->p;
    const struct member *member = &job->members[system];
    bool has_nan_factors = keeps_factors(job) && job->method == GPUSOLVE_CHOLESKY;
    for (int64_t k = 0; has_nan_factors && k < p->n * p->n; k++) {
        if (job_has_factor_at(job, k % p->n, k / p->n))
            expect(p, system, isnan(creall(get(p, &p->lu, system, k % p->n, k / p->n))));
    }
    if (job->wants_logdets && member->status == GPUSOLVE_SINGULAR)
        expect(p, system, member->sign == 0 && member->log == -INFINITY);
    else if (job->wants_logdets)
        expect(p, system, isnan(creall(member->sign)) && isnan(creall(member->log)));
}

void expect_single(const struct job *job, int64_t system)
{
    const struct problem *p = &job->p;
    expect(p, system, job->members[system].got_factors == GPUSOLVE_FACTOR_SINGLE);
    expect(p, system, p->results[system].status == GPUSOLVE_OK);
    expect(p, system, true_backward_error(p, system) <= 16 * type_epsilon(p->type));
}

void expect_same(const struct job *job, int64_t system)
{
    expect(&job->p, system, job->members[system].got_factors == GPUSOLVE_FACTOR_SAME);
}

/* No refinement from single precision converges for a doubtful member. */
static void expect_forced_factors(const struct job *job, int64_t system)
{
    const struct member *member = &job->members[system];
    if (job->p.n > 0 && job->p.nrhs > 0 && member->status == GPUSOLVE_OK && !member->is_doubtful)
        expect_single(job, system);
    else
        expect_same(job, system);
}

void expect_member(const struct job *job, int64_t system)
{
    const struct problem *p = &job->p;
    const struct member *member = &job->members[system];
    if (member->status == GPUSOLVE_OK)
        expect_success(job, system);
    else
        expect_unsolved(p, system, member->status);
    if (member->got_info != member->info)
        print_error("info is %d, not %d\n", member->got_info, member->info);
    expect(p, system, member->got_info == member->info);
    if (job->factor_type == GPUSOLVE_FACTOR_SINGLE)
        expect_forced_factors(job, system);
    if (member->status != GPUSOLVE_OK && !member->has_bad_b) {
        expect_no_factors(job, system);
        return;
    }
    if (job->wants_logdets)
        expect_logdet(job, system);
    if (!keeps_factors(job) || member->is_doubtful || member->has_bad_b || p->n == 0)
        return;
    if (job->method == GPUSOLVE_CHOLESKY)
        expect_cholesky_factor(job, system);
    else if (!member->is_scaled)
        expect_factors(p, system);
}

void expect_job(const struct job *job)
{
    for (int64_t system = 0; system < job->p.count; system++)
        expect_member(job, system);
}

void job_finish(struct job *job)
{
    job_run(job);
    expect_job(job);
    job_free(job);
}

void job_try(struct job shape)
{
    struct job job = job_make(shape);
    job_finish(&job);
}
