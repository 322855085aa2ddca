/* Shapes for which LU on the GPU has paths of their own. */
#include "sweep.h"

static struct job shape_of(gpusolve_task task, gpusolve_type type, int64_t n)
{
    return job_shape(GPUSOLVE_LU, task, type, n);
}

static void make_random(struct job *job, int64_t system)
{
    const struct problem *p = &job->p;
    for (int64_t k = 0; k < p->n * p->n; k++)
        set(p, &p->a, system, k % p->n, k / p->n, random_number());
    job->members[system].is_doubtful = type_is_single(p->type);
}

static void lu_one_column_up_to_128_in_double_precision(void **state)
{
    (void)state;
    const int64_t sizes[] = {97, 128, 104, 111, 112, 113, 120, 127};
    random_seed(1);
    for (size_t i = 0; i < (takes_every_case() ? 4 * COUNT_OF(sizes) : 2); i++) {
        int64_t n = sizes[i / 2 % COUNT_OF(sizes)];
        struct job shape = i < 2 * COUNT_OF(sizes)
                               ? (struct job){.p = {.type = GPUSOLVE_F64, .n = n}}
                               : shape_of(GPUSOLVE_TASK_SOLVE, GPUSOLVE_F64, n);
        shape.p.nrhs = 1;
        shape.p.count = 10;
        shape.p.flags = i % 2 ? GPUSOLVE_NO_CHECK : 0;
        shape.p.x_in_b = random_below(3) == 0;
        struct job job = job_make(shape);
        for (int64_t system = 0; system < 9; system++)
            make_random(&job, system);
        make_uneven(&job, 1, 40);
        make_failing(&job, 2, random_below(n));
        make_failing(&job, 3, n - 1);
        make_doubtful(&job, 4);
        make_non_finite(&job, 5);
        make_b_non_finite(&job, 6);
        scale_system(&job, 7, 1e-300L, 1e-300L);
        job_finish(&job);
    }
}

static void try_columns(gpusolve_task task, const int64_t *sizes, size_t count)
{
    const int64_t columns[] = {2, 3, 4, 7, 8, 9, 16, 17, 33, 70};
    random_seed((uint64_t)sizes[0]);
    for (size_t i = 0; i < 12 * count; i += takes_every_case() ? 1 : 17) {
        struct job shape = shape_of(task, (gpusolve_type)(1 + i % 4), sizes[i / 12]);
        bool is_given = task == GPUSOLVE_TASK_SOLVE_FACTORED;
        shape.p.nrhs = columns[random_below(COUNT_OF(columns))];
        shape.p.count = 4;
        shape.p.flags = random_below(4) ? 0 : GPUSOLVE_NO_CHECK;
        shape.p.x_in_b = random_below(2);
        shape.p.transpose = is_given ? (gpusolve_transpose)(i % 3) : GPUSOLVE_NO_TRANSPOSE;
        shape.p.withholds_a = is_given && random_below(6) == 0;
        struct job job = job_make(shape);
        make_random(&job, 0);
        make_doubtful(&job, 1);
        if (is_given)
            factor_by_lapack(&job);
        else if (i % 3 == 0)
            make_uneven(&job, 2, 20);
        else if (i % 3 == 1)
            make_failing(&job, 2, random_below(job.p.n));
        if (is_given ? random_below(3) == 0 : i % 3 == 2)
            make_b_non_finite(&job, 2);
        job_finish(&job);
    }
}

static const int64_t small_sizes[] = {1, 2, 3, 4, 5, 8, 16, 17, 24, 32, 33, 48};
static const int64_t medium_sizes[] = {49, 64, 65, 96, 97, 128, 129, 160};

static void lu_small_several_columns_from_a(void **state)
{
    (void)state;
    try_columns(GPUSOLVE_TASK_SOLVE, small_sizes, COUNT_OF(small_sizes));
}

static void lu_medium_several_columns_from_a(void **state)
{
    (void)state;
    try_columns(GPUSOLVE_TASK_SOLVE, medium_sizes, COUNT_OF(medium_sizes));
}

static void lu_small_several_columns_from_factors(void **state)
{
    (void)state;
    try_columns(GPUSOLVE_TASK_SOLVE_FACTORED, small_sizes, COUNT_OF(small_sizes));
}

static void lu_medium_several_columns_from_factors(void **state)
{
    (void)state;
    try_columns(GPUSOLVE_TASK_SOLVE_FACTORED, medium_sizes, COUNT_OF(medium_sizes));
}

/* The hidden kinds are even in the first columns and on the diagonal, where a sample would look. */
enum rows { EVEN, UNEVEN, HIDDEN_WEIGHT, HIDDEN_DEPENDENCE, HIDDEN_NAN, ROW_KINDS };
enum { SAMPLED_COLUMNS = 8 };

/* Two heavy rows that agree in their heavy part leave rcond near 1 / weight. */
static void hide_weight(struct job *job, int64_t system, bool is_dependent)
{
    const struct problem *p = &job->p;
    long double weight = type_is_single(p->type) ? 0x1p14L : 0x1p36L;
    int64_t one = SAMPLED_COLUMNS + random_below(p->n / 2), other = p->n - 1 - random_below(9);
    job->members[system].is_scaled = true;
    job->members[system].is_doubtful = is_dependent;
    for (int64_t j = SAMPLED_COLUMNS; j < p->n; j++) {
        if (j == one || j == other)
            continue;
        number heavy = weight * get(p, &p->a, system, one, j);
        set(p, &p->a, system, one, j, heavy);
        set(p, &p->a, system, other, j,
            is_dependent ? heavy : weight * get(p, &p->a, system, other, j));
    }
}

static void try_given_factors(struct job shape, enum rows rows)
{
    struct job job = job_make(shape);
    const struct problem *p = &job.p;
    int64_t last = p->count - 1, n = p->n;
    if (rows == UNEVEN)
        make_uneven(&job, last, 20);
    else if (rows == HIDDEN_WEIGHT || rows == HIDDEN_DEPENDENCE)
        hide_weight(&job, last, rows == HIDDEN_DEPENDENCE);
    job.members[last].is_doubtful |= rows == HIDDEN_WEIGHT && type_is_single(p->type);
    job_factor(&job);
    if (rows == HIDDEN_NAN) {
        set(p, &p->a, last, random_below(n / 2), n / 2 + random_below(n / 2), NAN);
        job.members[last].status = GPUSOLVE_NON_FINITE;
    }
    job_run(&job);
    expect_job(&job);
    if (rows != HIDDEN_NAN) {
        double ratio = p->results[last].rcond / true_rcond(p, last, false);
        expect(p, last, ratio > 0.01 && ratio < 100);
    }
    if (rows == HIDDEN_DEPENDENCE && n <= 300)
        expect_promise(&job, last);
    job_free(&job);
}

static void try_large_given_factors(int64_t n, int rounds)
{
    if (small_run)
        skip();
    random_seed((uint64_t)n);
    for (int i = 0; i < rounds * ROW_KINDS; i++) {
        struct job shape =
            shape_of(GPUSOLVE_TASK_SOLVE_FACTORED, (gpusolve_type)(1 + (i + 1) % 4), n + i % 7);
        shape.p.count = 1 + random_below(2);
        shape.p.x_in_b = random_below(3) == 0;
        shape.way = i / ROW_KINDS % 3 == 1 ? BY_PLAN_WITH_NEW_ARRAYS : BY_CALL;
        try_given_factors(shape, (enum rows)(i % ROW_KINDS));
    }
}

static void lu_large_given_factors_see_every_row(void **state)
{
    (void)state;
    try_large_given_factors(257, takes_every_case() ? 8 : 1);
}

static void lu_huge_given_factors_see_every_row(void **state)
{
    (void)state;
    if (!takes_every_case())
        skip();
    try_large_given_factors(1024, 2);
}

int run_lu_tests(void)
{
    const struct CMUnitTest lu[] = {
        cmocka_unit_test(lu_one_column_up_to_128_in_double_precision),
        cmocka_unit_test(lu_small_several_columns_from_a),
        cmocka_unit_test(lu_medium_several_columns_from_a),
        cmocka_unit_test(lu_small_several_columns_from_factors),
        cmocka_unit_test(lu_medium_several_columns_from_factors),
        cmocka_unit_test(lu_large_given_factors_see_every_row),
        cmocka_unit_test(lu_huge_given_factors_see_every_row),
    };
    return cmocka_run_group_tests(lu, NULL, NULL);
}
