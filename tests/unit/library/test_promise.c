/* The promise of ok, on seeded systems from the easiest to the singular, through every kind of
 * call. */
#include "truth.h"

#include <inttypes.h>
#include <stdlib.h>

#include "tasks/job.h"

enum kind { SPECTRUM, DEPENDENT_ROW, TRIANGULAR, TRIDIAGONAL, CAUCHY, GROWTH, SINGULAR, KINDS };

struct tally {
    int64_t systems, ok, understated, tame, tame_ok, single;
    double worst_share; /* of the tolerance, among those that are ok */
};

/* Row-major. */
struct square {
    int64_t n;
    bool is_complex;
    number *at;
};

static long double uniform(void)
{
    return (creall(random_number()) + 1) / 2;
}

static number entry(const struct square *a)
{
    return a->is_complex ? random_number() : creall(random_number());
}

/* From the left with steps of (n, 1), and from the right with (1, n). */
static void reflect(const struct square *a, int64_t down, int64_t across)
{
    number *v = a->at + a->n * a->n;
    long double square = 0;
    for (int64_t i = 0; i < a->n; i++) {
        v[i] = entry(a);
        square += creall(v[i] * conjl(v[i]));
    }
    for (int64_t j = 0; j < a->n; j++) {
        number sum = 0;
        for (int64_t i = 0; i < a->n; i++)
            sum += conjl(v[i]) * a->at[i * down + j * across];
        for (int64_t i = 0; i < a->n; i++)
            a->at[i * down + j * across] -= 2 / square * sum * v[i];
    }
}

/* One singular value is small, or all but one, or they fall evenly. */
static void fill_spectrum(const struct square *a, long double condition)
{
    int64_t n = a->n, shape = random_below(3);
    for (int64_t i = 0; i < n; i++) {
        long double fall = shape == 0 ? i == n - 1 : shape == 1 ? i > 0 : (long double)i / n;
        a->at[i * n + i] = powl(condition, -fall);
    }
    for (int pass = 0; pass < 2; pass++) {
        reflect(a, n, 1);
        reflect(a, 1, n);
    }
}

static void fill_dependent_row(const struct square *a, long double condition)
{
    int64_t n = a->n;
    number *last = a->at + (n - 1) * n;
    for (int64_t k = 0; k < n * n; k++)
        a->at[k] = entry(a) / (k / n == n - 1 ? condition : 1);
    for (int64_t i = 0; i < n - 1; i += 1 + random_below(n)) {
        number factor = entry(a);
        for (int64_t j = 0; j < n; j++)
            last[j] += factor * a->at[i * n + j];
    }
}

/* No pivot is small, whatever the condition. */
static void fill_triangular(const struct square *a, long double condition)
{
    int64_t n = a->n;
    long double beside = powl(condition, 1.0L / n) - 1;
    bool is_upper = random_below(2) || beside > 1;
    for (int64_t k = 0; k < n * n; k++)
        a->at[k] = k / n == k % n ? 1 : (k / n < k % n) == is_upper ? -beside : 0;
}

/* A diffusion that nearly conserves its total. */
static void fill_tridiagonal(const struct square *a, long double condition)
{
    int64_t n = a->n;
    for (int64_t i = 0; i < n; i++) {
        a->at[i * n + i] += 1 / condition;
        for (int64_t j = i - 1; j <= i + 1; j += 2) {
            if (j >= 0 && j < n)
                a->at[i * n + i] -= a->at[i * n + j] = -0.5L - uniform();
        }
    }
}

static void fill_cauchy(const struct square *a, long double condition)
{
    int64_t n = a->n;
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = 0; j < n; j++)
            a->at[i * n + j] = 1.0L / (i + j + 1) + (i == j) / condition;
}

static void fill_growth(const struct square *a)
{
    int64_t n = a->n, first = n - 1 - random_below(n < 110 ? n : 110);
    long double below = random_below(2) ? -1 : -0.5L - uniform() / 2;
    bool is_plain = random_below(2);
    for (int64_t i = 0; i < n; i++) {
        for (int64_t j = first; j < i; j++)
            a->at[i * n + j] = below;
        a->at[i * n + n - 1] = is_plain ? 1 : 0.6L + entry(a) / 3;
        a->at[i * n + i] = 1;
    }
}

/* Integers, whose rows sum to zero or whose last row depends on two others. */
static void fill_singular(const struct square *a)
{
    int64_t n = a->n;
    bool rows_sum_to_zero = n < 3 || random_below(2);
    for (int64_t k = 0; k < n * n; k++) {
        number value = 20 * entry(a);
        a->at[k] = __builtin_complex(roundl(creall(value)), roundl(cimagl(value)));
    }
    for (int64_t i = 0; i < n && rows_sum_to_zero; i++) {
        a->at[i * n + i] = 0;
        for (int64_t j = 0; j < n; j++)
            a->at[i * n + i] -= i == j ? 0 : a->at[i * n + j];
    }
    for (int64_t j = 0; j < n && !rows_sum_to_zero; j++)
        a->at[(n - 1) * n + j] = 3 * a->at[j] - 7 * a->at[n + j];
}

static void fill(const struct square *a, enum kind kind, long double condition)
{
    static void (*const with_condition[])(const struct square *, long double) = {
        fill_spectrum, fill_dependent_row, fill_triangular, fill_tridiagonal, fill_cauchy};
    for (int64_t k = 0; k < a->n * a->n; k++)
        a->at[k] = 0;
    if (kind == GROWTH)
        fill_growth(a);
    else if (kind == SINGULAR)
        fill_singular(a);
    else
        with_condition[kind](a, condition);
}

/* Powers of two keep a singular matrix singular, and the pivots that make another grow. */
static void choose_scales(long double *scales, int64_t n, long double widest, enum kind kind)
{
    long double range = widest * uniform() * uniform();
    for (int64_t i = 0; i < n; i++) {
        long double exponent = range * (2 * uniform() - 1);
        scales[i] = exp2l(kind >= GROWTH ? roundl(exponent) : exponent);
    }
}

/* A right-hand side in the range of A hides its small singular values. */
static void set_right_sides(const struct problem *p, int64_t system, const struct square *a,
                            const long double *rows)
{
    int64_t n = p->n;
    for (int64_t column = 0; column < p->nrhs; column++) {
        number *x = a->at + n * n;
        int64_t form = random_below(3);
        for (int64_t j = 0; j < n; j++)
            x[j] = form == 0 ? entry(a) : (long double)(1 + random_below(3));
        for (int64_t i = 0; i < n; i++) {
            number sum = form == 2 ? entry(a) : 0;
            for (int64_t j = 0; form < 2 && j < n; j++)
                sum += a->at[i * n + j] * x[j];
            set(p, &p->b, system, i, column, sum * rows[i]);
        }
    }
}

static void set_system(const struct problem *p, int64_t system, enum kind kind)
{
    int64_t n = p->n;
    struct square a = {n, type_is_complex(p->type), allocate((size_t)(n * n + n) * sizeof(number))};
    long double *rows = allocate(2 * (size_t)n * sizeof *rows), *columns = rows + n;
    long double digits = -log2l(type_epsilon(p->type));
    fill(&a, kind, exp2l(1.15L * digits * uniform()));
    choose_scales(rows, n, random_below(2) ? (digits < 30 ? 50 : 450) : 0, kind);
    choose_scales(columns, n, random_below(4) ? 0 : 1.5L * digits, kind);
    for (int64_t i = 0; i < n; i++) {
        for (int64_t j = 0; j < n; j++) {
            number value = a.at[i * n + j] * rows[i] * columns[j];
            set(p, &p->a, system, p->transpose ? j : i, p->transpose ? i : j,
                p->transpose == GPUSOLVE_CONJUGATE_TRANSPOSE ? conjl(value) : value);
        }
    }
    set_right_sides(p, system, &a, rows);
    free(a.at);
    free(rows);
}

/* `may_be_tame` if the condition alone should decide whether it ends ok. */
static void judge(const struct problem *p, int64_t system, bool is_singular, bool may_be_tame,
                  struct tally *tally)
{
    bool is_ok = p->results[system].status == GPUSOLVE_OK;
    double tolerance = type_epsilon(p->type) > 1e-10 ? 1e-2 : 1e-6;
    if (is_ok) {
        double error = true_error(p, system);
        expect(p, system, !is_singular);
        expect(p, system, error <= tolerance);
        expect(p, system, p->errors[system] <= tolerance);
        tally->understated += error > p->errors[system];
        tally->worst_share = fmax(tally->worst_share, error / tolerance);
    }
    bool is_tame = may_be_tame && true_rcond(p, system, false) > 100 * type_epsilon(p->type);
    tally->systems++;
    tally->ok += is_ok;
    tally->tame += is_tame;
    tally->tame_ok += is_tame && is_ok;
}

static void try_systems(gpusolve_type type, int64_t n, int64_t count, bool in_a_crowd,
                        struct tally *tally)
{
    /* Half of the calls have no flag. */
    int64_t call = random_below(10);
    struct problem p = problem_make((struct problem){
        .type = type,
        .n = n,
        .count = count,
        .nrhs = random_below(3) ? 1 : 2 + random_below(4),
        .layout = (gpusolve_layout)random_below(2),
        .flags = call == 3   ? GPUSOLVE_EQUILIBRATE
                 : call == 4 ? GPUSOLVE_REFINE
                             : 0,
        .keeps_factors = call < 3,
        .transpose = call < 3 ? (gpusolve_transpose)call : GPUSOLVE_NO_TRANSPOSE,
        .in_a_crowd = in_a_crowd,
    });
    int64_t first_kind = random_below(KINDS);
    for (int64_t system = 0; system < count; system++)
        set_system(&p, system, (first_kind + system) % KINDS);
    if (p.keeps_factors)
        problem_run(&p, CALL_FACTOR);
    problem_run(&p, p.keeps_factors ? CALL_SOLVE_FACTORED : CALL_SOLVE);
    for (int64_t system = 0; system < count; system++) {
        enum kind kind = (first_kind + system) % KINDS;
        judge(&p, system, kind == SINGULAR, kind < GROWTH, tally);
    }
    problem_free(&p);
}

static void try_batch(gpusolve_type type, int64_t n, int64_t count, struct tally *tally)
{
    try_systems(type, n, count, false, tally);
}

static void try_long_batch(gpusolve_type type, int64_t n, int64_t count, struct tally *tally)
{
    try_systems(type, n, count, true, tally);
}

/* A class of sizes that has kernels of its own. Each batch is of one type. */
struct size_class {
    int64_t least_n, most_n, count, batches, full_batches;
};

static struct tally try_classes(void (*try_one)(gpusolve_type, int64_t, int64_t, struct tally *),
                                const struct size_class *classes, size_t class_count)
{
    const char *seed = getenv("GPUSOLVE_TEST_SEED");
    struct tally tally = {0};
    random_seed(seed ? strtoull(seed, NULL, 10) : 1);
    for (size_t i = 0; i < (small_run ? 3 : class_count); i++) {
        int64_t batches = small_run ? 1 : full_run ? classes[i].full_batches : classes[i].batches;
        for (int64_t batch = 0; batch < 4 * batches; batch++) {
            int64_t n =
                classes[i].least_n + random_below(classes[i].most_n - classes[i].least_n + 1);
            try_one(GPUSOLVE_F32 + batch % 4, n, classes[i].count, &tally);
        }
    }
    print_message("# %" PRId64 " systems, %" PRId64
                  " ok, with errors up to %.2g of the tolerance, of which %" PRId64
                  " are above their estimate; "
                  "%" PRId64 " of %" PRId64 " with a condition below 0.01/eps are ok\n",
                  tally.systems, tally.ok, tally.worst_share, tally.understated, tally.tame_ok,
                  tally.tame);
    assert_true(tally.understated <= tally.ok / 10000);
    assert_true(tally.tame > 0 && tally.ok < tally.systems);
    if (tally.systems > 400)
        assert_true(tally.tame > tally.systems / 4 && tally.ok < tally.systems * 9 / 10);
    assert_true(small_run || 100 * tally.tame_ok >= 99 * tally.tame);
    return tally;
}

static void ok_is_never_wrong_and_seldom_withheld(void **state)
{
    (void)state;
    static const struct size_class classes[] = {
        {1, 8, 70, 12, 250}, {9, 32, 28, 6, 250},     {33, 64, 14, 2, 60},  {65, 140, 7, 1, 20},
        {33, 140, 1, 2, 40}, {TILED_N, 300, 3, 0, 4}, {1025, 1040, 1, 0, 1}};
    try_classes(try_batch, classes, COUNT_OF(classes));
}

static void the_promise_holds_in_long_batches(void **state)
{
    (void)state;
    static const struct size_class classes[] = {
        {5, 8, 70, 10, 100}, {9, 16, 42, 10, 100}, {17, 32, 28, 10, 100}};
    if (small_run || !problem_crowd(&(struct problem){.n = classes[0].least_n}))
        skip();
    try_classes(try_long_batch, classes, COUNT_OF(classes));
}

/* Those from UNSYMMETRIC on may fail however good their condition is. */
enum definite_kind {
    EIGENVALUES,
    NEARLY_SEMIDEFINITE,
    KERNEL,
    HILBERT,
    UNSYMMETRIC,
    INDEFINITE,
    SEMIDEFINITE,
    DEFINITE_KINDS
};

/* A becomes H A H, where H is a random reflection. */
static void reflect_both_sides(const struct square *a)
{
    int64_t n = a->n;
    number *v = a->at + n * n, *w = v + n;
    long double square = 0, along = 0;
    for (int64_t i = 0; i < n; i++) {
        v[i] = entry(a);
        square += creall(v[i] * conjl(v[i]));
    }
    for (int64_t i = 0; i < n; i++) {
        w[i] = 0;
        for (int64_t j = 0; j < n; j++)
            w[i] += 2 / square * a->at[i * n + j] * v[j];
        along += 2 / square * creall(conjl(v[i]) * w[i]);
    }
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = 0; j < n; j++)
            a->at[i * n + j] += (along * v[i] - w[i]) * conjl(v[j]) - v[i] * conjl(w[j]);
}

static void fill_eigenvalues(const struct square *a, long double condition, bool is_indefinite)
{
    int64_t n = a->n, shape = random_below(3);
    for (int64_t i = 0; i < n; i++) {
        long double fall = shape == 0 ? i == n - 1 : shape == 1 ? i > 0 : (long double)i / n;
        a->at[i * n + i] = powl(condition, -fall) * (is_indefinite && i == n - 1 ? -1 : 1);
    }
    for (int pass = 0; pass < 3; pass++)
        reflect_both_sides(a);
}

/* A sum of fewer than n outer products of integers, which every type holds exactly. */
static void fill_semidefinite(const struct square *a)
{
    int64_t n = a->n, rank = n <= 140 && random_below(2) ? n - 1 : random_below(n < 30 ? n : 30);
    number *v = a->at + n * n;
    for (int64_t term = 0; term < rank; term++) {
        for (int64_t i = 0; i < n; i++) {
            number value = 9 * entry(a);
            v[i] = __builtin_complex(roundl(creall(value)), roundl(cimagl(value)));
        }
        for (int64_t i = 0; i < n; i++)
            for (int64_t j = 0; j <= i; j++)
                a->at[i * n + j] += v[i] * conjl(v[j]);
    }
}

/* The covariance of a Gaussian process at random points of a square, smooth or rough. */
static void fill_kernel(const struct square *a)
{
    int64_t n = a->n;
    number *points = a->at + n * n;
    long double length = 0.05L + 2 * uniform(), wave = a->is_complex ? 5 : 0;
    bool is_smooth = random_below(3);
    for (int64_t i = 0; i < n; i++) {
        points[i] = random_number();
        for (int64_t j = 0; j <= i; j++) {
            double distance = (double)(size_of(points[i] - points[j]) / length);
            a->at[i * n + j] = cexp((is_smooth ? -distance * distance : -distance) +
                                    I * (double)(wave * creall(points[i] - points[j])));
        }
    }
}

/* Only the lower triangle counts until the end. */
static void fill_definite(const struct square *a, enum definite_kind kind, long double condition)
{
    int64_t n = a->n;
    for (int64_t k = 0; k < n * n; k++)
        a->at[k] = 0;
    if (kind == NEARLY_SEMIDEFINITE || kind == SEMIDEFINITE)
        fill_semidefinite(a);
    else if (kind == KERNEL)
        fill_kernel(a);
    else if (kind == HILBERT)
        fill_cauchy(a, condition);
    else
        fill_eigenvalues(a, condition, kind == INDEFINITE);
    bool has_jitter = kind == NEARLY_SEMIDEFINITE || kind == KERNEL;
    long double jitter = has_jitter ? (1 + creall(a->at[0])) / condition : 0;
    for (int64_t i = 0; i < n; i++) {
        a->at[i * n + i] = creall(a->at[i * n + i]) + jitter;
        for (int64_t j = 0; j < i; j++)
            a->at[j * n + i] = conjl(a->at[i * n + j]);
    }
}

static void set_definite(struct job *job, int64_t system, enum definite_kind kind)
{
    const struct problem *p = &job->p;
    int64_t n = p->n;
    struct square a = {n, type_is_complex(p->type),
                       allocate((size_t)(n * n + 2 * n) * sizeof(number))};
    long double *scales = allocate((size_t)n * sizeof *scales);
    long double digits = -log2l(type_epsilon(p->type));
    fill_definite(&a, kind, exp2l(1.15L * digits * uniform()));
    /* From rounding level to beyond what is taken for Hermitian. */
    long double asymmetry = exp2l(-digits * (1 - 0.55L * uniform()));
    bool is_unsymmetric = kind == UNSYMMETRIC && job->triangle == GPUSOLVE_WHOLE;
    for (int64_t i = 0; is_unsymmetric && i < n; i++)
        for (int64_t j = i + 1; j < n; j++)
            a.at[i * n + j] +=
                asymmetry * entry(&a) * sqrtl(creall(a.at[i * n + i] * a.at[j * n + j]));
    choose_scales(scales, n, random_below(3) ? 0 : digits, SINGULAR);
    int range = digits < 30 ? 20 : 300;
    long double all = random_below(3) ? 1 : scalbnl(1, (int)random_below(2 * range) - range);
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = 0; j < n; j++)
            set(p, &p->a, system, i, j, a.at[i * n + j] * scales[i] * scales[j] * all);
    if (job->task != GPUSOLVE_TASK_INVERT)
        set_right_sides(p, system, &a, scales);
    free(a.at);
    free(scales);
}

/* Most calls have no flag. */
static struct job make_job(gpusolve_method method, gpusolve_task task, gpusolve_type type,
                           int64_t n, int64_t count)
{
    int64_t call = random_below(10);
    struct job shape = job_shape(method, task, type, n);
    shape.p.count = count;
    shape.p.nrhs = random_below(3) ? 1 : 2 + random_below(4);
    shape.p.flags = call == 0 ? GPUSOLVE_REFINE : 0;
    if (call == 1 && task != GPUSOLVE_TASK_SOLVE_FACTORED)
        shape.p.flags = GPUSOLVE_EQUILIBRATE;
    shape.triangle = random_below(2) ? GPUSOLVE_WHOLE : shape.triangle;
    return job_make(shape);
}

/* Fills the job with systems of every kind, runs it and frees it. */
static void try_job(struct job job, struct tally *tally)
{
    const bool is_definite = job.method == GPUSOLVE_CHOLESKY;
    const int64_t kinds = is_definite ? DEFINITE_KINDS : KINDS, first_kind = random_below(kinds);
    struct problem filled = job.p;
    filled.nrhs = job.task == GPUSOLVE_TASK_INVERT ? 0 : filled.nrhs;
    for (int64_t system = 0; system < job.p.count; system++) {
        if (is_definite)
            set_definite(&job, system, (first_kind + system) % kinds);
        else
            set_system(&filled, system, (first_kind + system) % kinds);
    }
    if (job.task == GPUSOLVE_TASK_SOLVE_FACTORED)
        job_factor(&job);
    job_run(&job);
    for (int64_t system = 0; system < job.p.count; system++) {
        int64_t kind = (first_kind + system) % kinds;
        judge(&job.p, system, kind == (is_definite ? SEMIDEFINITE : SINGULAR),
              kind < (is_definite ? UNSYMMETRIC : GROWTH), tally);
        if (job.members[system].got_factors != GPUSOLVE_FACTOR_SINGLE)
            continue;
        tally->single++;
        expect(&job.p, system, job.p.results[system].status == GPUSOLVE_OK);
        expect(&job.p, system,
               true_backward_error(&job.p, system) <=
                   (6 + sqrt((double)job.p.n)) * type_epsilon(job.p.type));
    }
    job_free(&job);
}

static void try_cholesky(gpusolve_type type, int64_t n, int64_t count, struct tally *tally)
{
    gpusolve_task task = random_below(4) ? GPUSOLVE_TASK_SOLVE : GPUSOLVE_TASK_SOLVE_FACTORED;
    try_job(make_job(GPUSOLVE_CHOLESKY, task, type, n, count), tally);
}

static void try_inverses(gpusolve_type type, int64_t n, int64_t count, struct tally *tally)
{
    gpusolve_method method = random_below(2) ? GPUSOLVE_CHOLESKY : GPUSOLVE_LU;
    try_job(make_job(method, GPUSOLVE_TASK_INVERT, type, n, count), tally);
}

/* The types of single precision stand for those of double. */
static void try_single_factors(gpusolve_type type, int64_t n, int64_t count, struct tally *tally)
{
    gpusolve_method method = type_is_single(type) ? GPUSOLVE_CHOLESKY : GPUSOLVE_LU;
    gpusolve_task task = n <= 24 && !random_below(6) ? GPUSOLVE_TASK_INVERT : GPUSOLVE_TASK_SOLVE;
    struct job job =
        make_job(method, task, type_is_complex(type) ? GPUSOLVE_C128 : GPUSOLVE_F64, n, count);
    job.p.flags = 0;
    job.factor_type = GPUSOLVE_FACTOR_SINGLE;
    try_job(job, tally);
}

static void single_factors_keep_the_promise(void **state)
{
    (void)state;
    static const struct size_class classes[] = {
        {1, 8, 70, 8, 200},  {9, 32, 28, 4, 150},     {33, 64, 14, 2, 50},  {65, 140, 7, 1, 15},
        {33, 240, 1, 1, 25}, {TILED_N, 330, 3, 0, 3}, {1025, 1040, 1, 0, 1}};
    struct tally tally = try_classes(try_single_factors, classes, COUNT_OF(classes));
    print_message("# %" PRId64 " came from single-precision factors\n", tally.single);
    assert_true(tally.single > tally.systems / 5 && tally.single < tally.ok);
}

static void cholesky_promise_holds_up_to_64(void **state)
{
    (void)state;
    static const struct size_class classes[] = {
        {1, 8, 70, 8, 200}, {9, 32, 28, 3, 150}, {33, 64, 14, 1, 40}};
    try_classes(try_cholesky, classes, COUNT_OF(classes));
}

static void cholesky_promise_holds_above_64(void **state)
{
    (void)state;
    static const struct size_class classes[] = {{65, 110, 7, 2, 15},
                                                {65, 240, 1, 1, 20},
                                                {111, 240, 7, 0, 3},
                                                {TILED_N, 330, 3, 0, 3},
                                                {1025, 1040, 1, 0, 1}};
    if (small_run)
        skip();
    try_classes(try_cholesky, classes, COUNT_OF(classes));
}

static void inverse_promise_holds_up_to_40(void **state)
{
    (void)state;
    static const struct size_class classes[] = {
        {1, 8, 70, 4, 150}, {9, 24, 14, 2, 60}, {25, 40, 3, 1, 40}};
    try_classes(try_inverses, classes, COUNT_OF(classes));
}

static void inverse_promise_holds_above_40(void **state)
{
    (void)state;
    static const struct size_class classes[] = {
        {41, 70, 7, 0, 4}, {71, 140, 2, 0, 3}, {TILED_N, 270, 1, 0, 1}};
    if (!full_run)
        skip();
    try_classes(try_inverses, classes, COUNT_OF(classes));
}

static void try_many_columns(gpusolve_type type, int64_t n, int64_t count, struct tally *tally)
{
    gpusolve_method method = random_below(2) ? GPUSOLVE_CHOLESKY : GPUSOLVE_LU;
    gpusolve_task task = random_below(4) ? GPUSOLVE_TASK_SOLVE : GPUSOLVE_TASK_SOLVE_FACTORED;
    struct job shape = job_shape(method, task, type, n);
    shape.p.count = count;
    shape.p.nrhs = 32 + random_below(40);
    if (task == GPUSOLVE_TASK_SOLVE_FACTORED && method == GPUSOLVE_LU)
        shape.p.transpose = (gpusolve_transpose)random_below(3);
    if (task == GPUSOLVE_TASK_SOLVE && !random_below(4))
        shape.p.flags = GPUSOLVE_EQUILIBRATE;
    try_job(job_make(shape), tally);
}

/* From these sizes a GPU examines a system by matrix products. */
static void the_promise_holds_for_many_columns(void **state)
{
    (void)state;
    static const struct size_class classes[] = {{128, 140, 3, 1, 8},
                                                {128, 160, 1, 2, 8},
                                                {161, 200, 1, 1, 8},
                                                {128, 140, 7, 1, 4},
                                                {TILED_N, 300, 3, 0, 2}};
    if (!full_run && !target.on_device)
        skip();
    target_context();
    try_classes(try_many_columns, classes, COUNT_OF(classes));
}

static void expect_answer(struct problem *p, const double *a, const double *b, const double *x)
{
    set_rows(p, &p->a, 0, a);
    set_rows(p, &p->b, 0, b);
    problem_run(p, CALL_SOLVE);
    for (int64_t i = 0; i < 2; i++)
        expect(p, 0, cabsl(get(p, &p->x, 0, i, 0) - x[i]) < 1e-6);
}

static void a_heavy_row_does_not_win_the_pivot(void **state)
{
    (void)state;
    FOR_EACH_TYPE (type) {
        for (int form = 0; form < 3; form++) {
            struct problem p =
                problem_make((struct problem){.type = type,
                                              .n = 2,
                                              .flags = form == 1 ? GPUSOLVE_NO_CHECK : 0,
                                              .keeps_factors = form == 2});
            expect_answer(&p, (double[]){1.1, 4e15, 1, 1}, (double[]){4e15, 1.2},
                          (double[]){0.2, 1});
            expect_solved(&p, 0);
            expect(&p, 0, form == 1 || p.results[0].status == GPUSOLVE_OK);
            problem_free(&p);
        }
    }
}

static void balancing_columns_does_not_weaken_the_promise(void **state)
{
    (void)state;
    struct problem p =
        problem_make((struct problem){.type = GPUSOLVE_F64, .n = 2, .flags = GPUSOLVE_EQUILIBRATE});
    set_rows(&p, &p.a, 0, (double[]){3, 1e-18, 7, 5e-18});
    set_rows(&p, &p.b, 0, (double[]){0.3, 0.7});
    problem_run(&p, CALL_SOLVE);
    expect(&p, 0,
           p.results[0].status == GPUSOLVE_ILL_CONDITIONED ||
               cabsl(get(&p, &p.x, 0, 1, 0) + 6.9388939) < 1e-5);
    problem_free(&p);
}

/* Powers of nodes from 1 to 1000. Rows that were balanced first would take bad pivots. */
static void equilibration_solves_a_vandermonde_system(void **state)
{
    (void)state;
    for (int form = 0; form < 4; form++) {
        struct problem p = problem_make(
            (struct problem){.type = form % 2 ? GPUSOLVE_C128 : GPUSOLVE_F64,
                             .n = 8,
                             .count = 1 + form % 2,
                             .flags = GPUSOLVE_EQUILIBRATE | (form / 2 ? GPUSOLVE_NO_CHECK : 0)});
        for (int64_t i = 0; i < p.n; i++)
            for (int64_t j = 0; j < p.n; j++)
                set(&p, &p.a, 0, i, j, powl(1 + 999.0L / 7 * i, 7 - j));
        problem_run(&p, CALL_SOLVE);
        expect(&p, 0, p.results[0].status == (form / 2 ? GPUSOLVE_UNCHECKED : GPUSOLVE_OK));
        expect(&p, 0, true_error(&p, 0) < 1e-10);
        problem_free(&p);
    }
}

static void equilibration_sees_through_the_columns_of_a_sparse_matrix(void **state)
{
    (void)state;
    random_seed(6);
    struct problem p = problem_make((struct problem){
        .type = GPUSOLVE_F64, .n = 12, .count = 50, .flags = GPUSOLVE_EQUILIBRATE});
    for (int64_t k = 0; k < p.count * p.n; k++) {
        long double scale = powl(10, 24 * uniform() - 12);
        for (int64_t i = 0, j = k % p.n; i < p.n; i++)
            set(&p, &p.a, k / p.n, i, j,
                scale * (3 * (i == j) + (uniform() < 0.3) * random_number()));
    }
    problem_run(&p, CALL_SOLVE);
    for (int64_t system = 0; system < p.count; system++)
        expect(&p, system,
               p.results[system].status == GPUSOLVE_OK &&
                   true_error(&p, system) <= p.errors[system]);
    problem_free(&p);
}

/* No probe follows a factorisation alone, so its limit on the condition does not rise with n. */
static void factors_alone_are_ok_only_from_an_rcond_of_epsilon(void **state)
{
    (void)state;
    struct problem p = problem_make(
        (struct problem){.type = GPUSOLVE_F32, .n = affordable_size(1000), .keeps_factors = true});
    for (int64_t k = 0; k < p.n * p.n; k++)
        set(&p, &p.a, 0, k % p.n, k / p.n, k % p.n == k / p.n);
    set(&p, &p.a, 0, 0, 1, 1 / type_epsilon(p.type));
    problem_run(&p, CALL_FACTOR);
    expect(&p, 0,
           p.results[0].status == GPUSOLVE_ILL_CONDITIONED &&
               p.results[0].rcond > type_epsilon(p.type) / 3);
    problem_free(&p);
}

static void an_answer_that_underflows_has_no_certain_digit(void **state)
{
    (void)state;
    /* The rows are beyond the screen's range, or within it. */
    static const double sizes[][2] = {{1e200, 1e-200}, {1e100, 1e-300}};
    for (int form = 0; form < 8; form++) {
        for (int64_t n = 2; n < 100; n += ON_CHIP_N + 20) {
            struct problem p = problem_make((struct problem){
                .type = form / 4 ? GPUSOLVE_C128 : GPUSOLVE_F64, .n = n, .nrhs = 1 + form % 2});
            for (int64_t k = 0; k < n * n; k++) {
                set(&p, &p.a, 0, k % n, k / n, k % n == k / n ? sizes[form / 2 % 2][0] : 0);
                set(&p, &p.b, 0, k % n, k / n % p.nrhs, sizes[form / 2 % 2][1]);
            }
            problem_run(&p, CALL_SOLVE);
            expect(&p, 0, p.results[0].status == GPUSOLVE_INACCURATE && isinf(p.errors[0]));
            problem_free(&p);
        }
    }
}

static void growth_behind_a_heavy_row_is_refined_away(void **state)
{
    (void)state;
    random_seed(2);
    for (int form = 0; form < 2; form++) {
        struct problem p = problem_make((struct problem){
            .type = GPUSOLVE_F64, .n = 60, .flags = form ? GPUSOLVE_EQUILIBRATE : 0});
        set_wilkinson(&p, 0, 60);
        set(&p, &p.a, 0, 0, 0, 1e20);
        set(&p, &p.a, 0, 0, 59, 1e20);
        set(&p, &p.b, 0, 0, 0, 0.3e20);
        problem_run(&p, CALL_SOLVE);
        expect(&p, 0, p.results[0].status == GPUSOLVE_OK && true_error(&p, 0) < 1e-13);
        problem_free(&p);
    }
}

static void uneven_rows_raise_no_alarm(void **state)
{
    (void)state;
    random_seed(3);
    FOR_EACH_TYPE (type) {
        struct problem p = problem_make((struct problem){
            .type = type, .n = affordable_size(53), .count = 9, .keeps_factors = true});
        for (int64_t k = 0; k < p.count * p.n; k++) {
            int64_t system = k / p.n, i = k % p.n;
            long double scale = powl(10, 18 * uniform() - 9);
            for (int64_t j = 0; j < p.n; j++)
                set(&p, &p.a, system, i, j,
                    scale * (get(&p, &p.a, system, i, j) + (j == (i + 5) % p.n ? 12 : 0)));
            set(&p, &p.b, system, i, 0, scale * get(&p, &p.b, system, i, 0));
        }
        for (int form = 0; form < 6; form++) {
            enum call call = (enum call)(form / 2);
            p.flags = form % 2 ? GPUSOLVE_CONDITION : 0;
            problem_run(&p, call);
            for (int64_t system = 0; system < p.count; system++) {
                const gpusolve_result *result = &p.results[system];
                expect(&p, system,
                       result->status == GPUSOLVE_OK && result->rcond > (p.flags ? 1e-2 : 1e-4));
                expect(&p, system,
                       call == CALL_FACTOR || true_error(&p, system) < 50 * type_epsilon(type));
            }
        }
        problem_free(&p);
    }
}

static void only_doubtful_systems_are_refined(void **state)
{
    (void)state;
    random_seed(4);
    const int64_t sizes[] = {5, 24, ON_CHIP_N};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct problem p =
            problem_make((struct problem){.type = GPUSOLVE_F64, .n = sizes[i], .count = 9});
        for (int64_t j = 0; j < p.n; j++)
            set(&p, &p.a, 4, 0, j, get(&p, &p.a, 4, 1, j) + 1e-11 * random_number());
        problem_run(&p, CALL_SOLVE);
        for (int64_t system = 0; system < p.count; system++) {
            expect(&p, system, p.results[system].status == GPUSOLVE_OK);
            expect(&p, system, (p.results[system].refinements > 0) == (system == 4));
            expect(&p, system, true_error(&p, system) <= p.errors[system]);
        }
        problem_free(&p);
    }
}

/* Two rows differ by about `gap` of their size. */
static void expect_columns_refined(struct problem shape, double gap, double most_error)
{
    struct problem p = problem_make(shape);
    for (int64_t system = 0; system < p.count; system++) {
        for (int64_t i = 0; i < p.n; i++)
            set(&p, &p.a, system, i, (i + 3) % p.n, 30);
        for (int64_t j = 0; j < p.n; j++)
            set(&p, &p.a, system, 0, j,
                get(&p, &p.a, system, 1, j) + gap * get(&p, &p.a, system, 0, j));
        for (int64_t k = 0; k < p.n * p.nrhs; k++)
            set(&p, &p.b, system, k % p.n, k / p.n, k / p.n % 3 ? random_number() : 0);
    }
    if (p.keeps_factors)
        problem_run(&p, CALL_FACTOR);
    problem_run(&p, p.keeps_factors ? CALL_SOLVE_FACTORED : CALL_SOLVE);
    for (int64_t system = 0; system < p.count; system++) {
        expect_solved(&p, system);
        expect(&p, system,
               p.results[system].status == GPUSOLVE_OK && p.results[system].refinements > 0);
        expect(&p, system, true_error(&p, system) <= fmin(p.errors[system], most_error));
    }
    problem_free(&p);
}

/* So many columns are refined side by side. Every third is zero, and needs no step. */
static void many_columns_are_refined(void **state)
{
    (void)state;
    random_seed(5);
    FOR_EACH_TYPE (type) {
        double gap = 3e3 * type_epsilon(type);
        expect_columns_refined(
            (struct problem){.type = type,
                             .flags = GPUSOLVE_CONDITION,
                             .n = affordable_size(type % 2 ? 70 : 200),
                             .nrhs = affordable_size(type == GPUSOLVE_F32 ? 530 : 37)},
            gap, 1);
        for (int form = 0; form < 3; form++)
            expect_columns_refined((struct problem){.type = type,
                                                    .flags = GPUSOLVE_REFINE,
                                                    .n = 41 + form,
                                                    .nrhs = 35 - form,
                                                    .count = 2,
                                                    .layout = (type + form) % 2,
                                                    .keeps_factors = true,
                                                    .transpose = (gpusolve_transpose)form},
                                   gap, 1);
    }
}

/* A GPU forms these residuals as split products. Plain ones would leave errors of 1e-10 or more. A
 * block examines the first two, a cluster the next two, and the whole card the last. */
static void many_columns_of_a_large_system_gain_digits(void **state)
{
    (void)state;
    static const struct problem shapes[] = {
        {.n = 131, .nrhs = 33, .count = 2},
        {.n = 128, .nrhs = 64, .keeps_factors = true, .transpose = GPUSOLVE_TRANSPOSE},
        {.n = 261, .nrhs = 70, .keeps_factors = true, .transpose = GPUSOLVE_CONJUGATE_TRANSPOSE},
        {.n = 650, .nrhs = 32},
        {.n = 1090, .nrhs = 35}};
    size_t count = !target.on_device ? 1 : small_run ? 3 : COUNT_OF(shapes) - !full_run;
    random_seed(6);
    FOR_EACH_TYPE (type) {
        for (size_t i = 0; i < count; i++) {
            struct problem shape = shapes[i];
            shape.type = type;
            shape.flags = type_is_single(type) ? GPUSOLVE_CONDITION : 0;
            shape.layout = (gpusolve_layout)((type + i) % 2);
            expect_columns_refined(shape, type_is_single(type) ? 3e-4 : 1e-8,
                                   type_is_single(type) ? 1e-4 : 1e-11);
            /* This condition needs a split into three pieces. */
            if (!type_is_single(type) && i % 2 == 0)
                expect_columns_refined(shape, 1e-11, 1e-9);
        }
    }
}

/* A shifted Laplacian of the complete graph, with constant columns. The rounding errors of a sum
 * along a row then add up. The conditions lie on both sides of the limit for a split into two
 * pieces. */
static void equal_entries_cost_no_ok(void **state)
{
    (void)state;
    const double conditions[] = {1e10, 6e10, 5e11, 4e12, 1e14}, edge = 0.3;
    struct problem p = problem_make((struct problem){.type = GPUSOLVE_F64,
                                                     .n = affordable_size(500),
                                                     .nrhs = 32,
                                                     .count = COUNT_OF(conditions)});
    for (int64_t system = 0; system < (int64_t)COUNT_OF(conditions); system++) {
        double degree = edge * ((double)p.n * (1 + 2 / conditions[system]) - 1);
        for (int64_t i = 0; i < p.n; i++) {
            for (int64_t j = 0; j < p.n; j++)
                set(&p, &p.a, system, i, j, i == j ? degree : -edge);
            for (int64_t j = 0; j < p.nrhs; j++)
                set(&p, &p.b, system, i, j, j + 1);
        }
    }
    problem_run(&p, CALL_SOLVE);
    for (int64_t system = 0; system < p.count; system++) {
        /* A long double holds this sum of a row exactly. */
        number sum = get(&p, &p.a, system, 0, 0) - (long double)(p.n - 1) * edge;
        long double error = 0;
        for (int64_t k = 0; k < p.n * p.nrhs; k++) {
            int64_t j = k / p.n;
            error = fmaxl(error, size_of(get(&p, &p.x, system, k % p.n, j) * sum / (j + 1) - 1));
        }
        expect(&p, system, p.results[system].status == GPUSOLVE_OK && error <= p.errors[system]);
    }
    problem_free(&p);
}

int run_promise_tests(void)
{
    const struct CMUnitTest promise[] = {
        cmocka_unit_test(ok_is_never_wrong_and_seldom_withheld),
        cmocka_unit_test(the_promise_holds_in_long_batches),
        cmocka_unit_test(cholesky_promise_holds_up_to_64),
        cmocka_unit_test(cholesky_promise_holds_above_64),
        cmocka_unit_test(inverse_promise_holds_up_to_40),
        cmocka_unit_test(inverse_promise_holds_above_40),
        cmocka_unit_test(the_promise_holds_for_many_columns),
        cmocka_unit_test(single_factors_keep_the_promise),
        cmocka_unit_test(a_heavy_row_does_not_win_the_pivot),
        cmocka_unit_test(balancing_columns_does_not_weaken_the_promise),
        cmocka_unit_test(equilibration_solves_a_vandermonde_system),
        cmocka_unit_test(equilibration_sees_through_the_columns_of_a_sparse_matrix),
        cmocka_unit_test(factors_alone_are_ok_only_from_an_rcond_of_epsilon),
        cmocka_unit_test(an_answer_that_underflows_has_no_certain_digit),
        cmocka_unit_test(growth_behind_a_heavy_row_is_refined_away),
        cmocka_unit_test(uneven_rows_raise_no_alarm),
        cmocka_unit_test(many_columns_are_refined),
        cmocka_unit_test(many_columns_of_a_large_system_gain_digits),
        cmocka_unit_test(equal_entries_cost_no_ok),
        cmocka_unit_test(only_doubtful_systems_are_refined),
    };
    return cmocka_run_group_tests(promise, NULL, NULL);
}
