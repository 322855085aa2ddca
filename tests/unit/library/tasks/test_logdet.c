/* Log-determinants by either method, alone and beside every task. */
#include "sweep.h"

static struct job shape_of(gpusolve_method method, gpusolve_type type, int64_t n)
{
    struct job shape = job_shape(method, GPUSOLVE_TASK_SOLVE, type, n);
    shape.wants_logdets = true;
    shape.has_no_b = random_below(3) == 0;
    shape.p.flags = random_below(3) ? 0 : GPUSOLVE_NO_CHECK;
    return shape;
}

static void try_tasks(gpusolve_method method, gpusolve_type type, int64_t n)
{
    for (int form = 0; form < 4; form++) {
        struct job shape = shape_of(method, type, n);
        shape.has_no_b = form == 0;
        shape.task = form == 3 ? GPUSOLVE_TASK_FACTOR : GPUSOLVE_TASK_SOLVE;
        shape.p.lu_in_a = form >= 2 && random_below(2);
        shape.p.x_in_b = form == 2;
        job_try(shape);
    }
}

static void any_task_by_lu(gpusolve_type type, int64_t n)
{
    try_tasks(GPUSOLVE_LU, type, n);
}

static void any_task_by_cholesky(gpusolve_type type, int64_t n)
{
    try_tasks(GPUSOLVE_CHOLESKY, type, n);
}

static void every_swap_turns_the_sign(gpusolve_type type, int64_t n)
{
    struct job job = job_make(shape_of(GPUSOLVE_LU, type, n));
    const struct problem *p = &job.p;
    for (int64_t k = 0; k < p->count * n; k++) {
        int64_t system = k / n, other = random_below(n);
        for (int64_t j = 0; j < n; j++) {
            number held = get(p, &p->a, system, k % n, j);
            set(p, &p->a, system, k % n, j, get(p, &p->a, system, other, j));
            set(p, &p->a, system, other, j, held);
        }
    }
    job_finish(&job);
}

static void no_determinant_overflows(gpusolve_type type, int64_t n)
{
    FOR_EACH_METHOD (method) {
        struct job shape = shape_of(method, type, n);
        shape.p.count = 4;
        shape.p.keeps_factors = random_below(3) == 0;
        struct job job = job_make(shape);
        scale_system(&job, 0, extreme_of(type), extreme_of(type));
        scale_system(&job, 1, 1 / extreme_of(type), 1 / extreme_of(type));
        /* Too mild for its rows to be scaled. */
        scale_system(&job, 2, type_is_single(type) ? 0x1p38L : 0x1p390L, 1);
        scale_system(&job, 3, type_is_single(type) ? 0x1p-44L : 0x1p-390L, 1);
        job_finish(&job);
    }
}

static void row_scales_are_undone(gpusolve_type type, int64_t n)
{
    for (int form = 0; form < 2; form++) {
        struct job shape = shape_of(GPUSOLVE_LU, type, n);
        shape.p.count = 3;
        shape.p.flags |= form ? GPUSOLVE_EQUILIBRATE : 0;
        shape.p.keeps_factors = !form && random_below(2);
        struct job job = job_make(shape);
        make_uneven(&job, 0, 12);
        make_uneven(&job, 2, type_is_single(type) ? 40 : 400);
        job_finish(&job);
    }
}

static void bad_members_spoil_no_neighbour(gpusolve_type type, int64_t n)
{
    FOR_EACH_METHOD (method) {
        struct job shape = shape_of(method, type, n);
        shape.p.count = n <= 32 ? 27 : 7;
        struct job job = job_make(shape);
        spoil_some(&job);
        job_finish(&job);
    }
}

static void only_a_decides(gpusolve_type type, int64_t n)
{
    FOR_EACH_METHOD (method) {
        struct job shape = shape_of(method, type, n);
        shape.has_no_b = false;
        shape.p.count = 3;
        struct job job = job_make(shape);
        make_b_non_finite(&job, 0);
        scale_system(&job, 1, 1 / extreme_of(type), extreme_of(type));
        job.members[1] = job.members[0];
        make_failing(&job, 2, random_below(n));
        struct member failing = job.members[2];
        make_b_non_finite(&job, 2);
        job_run(&job);
        expect_member(&job, 0);
        expect_member(&job, 1);
        const struct member *got = &job.members[2];
        expect_unsolved(&job.p, 2, GPUSOLVE_NON_FINITE);
        if (failing.status == GPUSOLVE_SINGULAR)
            expect(&job.p, 2, got->sign == 0 && got->log == -INFINITY);
        else
            expect(&job.p, 2, isnan(creall(got->sign)) && isnan(creall(got->log)));
        job_free(&job);
    }
}

/* A row of zeros, and a row that repeats. */
static void a_singular_matrix_has_none(gpusolve_type type, int64_t n)
{
    struct job shape = shape_of(GPUSOLVE_LU, type, n);
    shape.p.count = 2;
    struct job job = job_make(shape);
    const struct problem *p = &job.p;
    int64_t row = random_below(n);
    for (int64_t j = 0; j < n; j++) {
        set(p, &p->a, 0, row, j, 0);
        for (int64_t i = 0; i < n; i++)
            set(p, &p->a, 1, i, j, n > 1 ? 4 : 0);
    }
    job_run(&job);
    for (int64_t system = 0; system < 2; system++) {
        expect_unsolved(p, system, GPUSOLVE_SINGULAR);
        expect(p, system, job.members[system].sign == 0 && job.members[system].log == -INFINITY);
    }
    job_free(&job);
}

/* Elimination doubles the last two columns of the first matrix at each step, and then they cancel.
 * The second is its transpose, which does not grow. */
static void pivot_growth_never_leaves_a_wrong_one_ok(gpusolve_type type, int64_t n)
{
    for (int form = 0; form < 2; form++) {
        struct job shape = shape_of(GPUSOLVE_LU, type, n);
        shape.p.count = 2;
        shape.p.flags = random_below(4) ? 0 : GPUSOLVE_CONDITION;
        shape.has_no_b = form == 0;
        struct job job = job_make(shape);
        const struct problem *p = &job.p;
        int64_t first = n > 64 ? n - 64 : 0;
        for (int64_t k = 0; k < n * n; k++) {
            int64_t i = k % n, j = k / n;
            number entry = i == j ? 1 : -(i > j && j >= first);
            entry = j >= n - 2 && i >= first ? 0.75L + random_number() / 4 : entry;
            set(p, &p->a, 0, i, j, entry);
            set(p, &p->a, 1, j, i, entry);
        }
        /* Refinement cannot show it with b = 0. */
        scale_system(&job, 0, 1, random_below(2));
        job_run(&job);
        const struct member *grown = &job.members[0], *right = &job.members[1];
        double limit = 30 * gpusolve_tolerance(type);
        expect(p, 1, type_is_single(type) || p->results[1].status == GPUSOLVE_OK);
        expect(p, 0,
               p->results[0].status != GPUSOLVE_OK || (size_of(grown->sign - right->sign) < limit &&
                                                       size_of(grown->log - right->log) < limit));
        job_free(&job);
    }
}

static void sizes_may_be_mixed(gpusolve_type type, int64_t n)
{
    FOR_EACH_METHOD (method)
        try_mixed_sizes(shape_of(method, type, n));
}

static void graphs_and_plans_repeat_the_bits(gpusolve_type type, int64_t n)
{
    struct job shape = shape_of((gpusolve_method)random_below(2), type, n);
    try_every_way(shape);
    shape.way = (enum way)(1 + random_below(WAYS - 1));
    try_mixed_sizes(shape);
}

static void logdet_of_many_systems(void **state)
{
    (void)state;
    const int64_t sizes[] = {2, 3, 4, 8, 16, 16};
    random_seed(1);
    for (size_t i = 0; i < (takes_every_case() ? COUNT_OF(sizes) : 2); i++)
        try_many_systems(
            shape_of((gpusolve_method)(i % 2), (gpusolve_type)(1 + (i + 1) % 4), sizes[i]));
}

static void logdet_of_one_huge_system(void **state)
{
    (void)state;
    if (small_run)
        skip();
    const int64_t sizes[] = {300, 300, 1030, 1030, LARGE_N, LARGE_N};
    random_seed(2);
    for (size_t i = 0; i < (takes_every_case() ? COUNT_OF(sizes) : 2); i++) {
        struct job shape =
            shape_of((gpusolve_method)(i % 2), (gpusolve_type)(1 + (i + i / 4) % 4), sizes[i]);
        shape.p.count = 1;
        struct job job = job_make(shape);
        make_uneven(&job, 0, i % 2 ? 1 : 20);
        job_finish(&job);
    }
}

/* A cyclic shift with random entries. Its n - 1 exchanges add up to hundreds of turns. */
static void logdet_keeps_the_digits_of_a_complex_sign(void **state)
{
    (void)state;
    random_seed(4);
    for (int trial = 0; trial < (small_run ? 6 : 60); trial++) {
        int64_t n = trial < 3 ? affordable_size(801) : 31;
        struct job shape = shape_of(GPUSOLVE_LU, GPUSOLVE_C128, n);
        shape.p.count = 1;
        struct job job = job_make(shape);
        const struct problem *p = &job.p;
        number sign = 1;
        for (int64_t i = 0; i < n; i++) {
            for (int64_t j = 0; j < n; j++)
                set(p, &p->a, 0, i, j, j == (i + 1) % n ? 2 + random_number() : 0);
            number pivot = get(p, &p->a, 0, i, (i + 1) % n);
            sign *= pivot / cabsl(pivot);
        }
        job_run(&job);
        expect(p, 0, cabsl(job.members[0].sign - sign) < 8 * sqrt((double)n) * 0x1p-52);
        job_free(&job);
    }
}

static void logdet_of_an_empty_matrix_is_zero(void **state)
{
    (void)state;
    random_seed(3);
    FOR_EACH_TYPE (type) {
        FOR_EACH_METHOD (method) {
            struct job job = job_make(shape_of(method, type, 0));
            job_run(&job);
            for (const struct member *m = job.members; m < job.members + job.p.count; m++)
                assert_true(m->sign == 1 && m->log == 0);
            job_free(&job);
        }
    }
}

static void logdet_by_the_short_call(void **state)
{
    (void)state;
    struct arrays {
        double a[4], logdet[2];
        gpusolve_result result;
    } host = {.a = {0, 2, 4, 8}};
    gpusolve_context *context = target_context();
    struct arrays *sent = target_send(&host, sizeof host);
    const gpusolve_options options = {.size = sizeof options, .engine = target.engine};
    const gpusolve_batch batch = {
        .size = sizeof batch, .type = GPUSOLVE_F64, .n = 2, .count = 1, .a = sent->a};
    assert_refused(gpusolve_logdet(context, &batch, NULL, &sent->result, &options),
                   GPUSOLVE_ERROR_ARGUMENT, "logdets is NULL");
    assert_succeeds(gpusolve_logdet(context, &batch, sent->logdet, &sent->result, &options));
    target_fetch(&host, sent, sizeof host);
    assert_int_equal(host.result.status, GPUSOLVE_OK);
    assert_true(host.logdet[0] == -1 && fabs(host.logdet[1] - log(8)) < 1e-15);

    const gpusolve_problem given = {.size = sizeof given,
                                    .task = GPUSOLVE_TASK_SOLVE_FACTORED,
                                    .type = GPUSOLVE_F64,
                                    .logdets = host.logdet};
    assert_refused(gpusolve_run(context, &given, NULL), GPUSOLVE_ERROR_ARGUMENT,
                   "the call that factors A");
}

int run_logdet_tests(void)
{
    const struct CMUnitTest logdet[] = {
        SWEEPS("logdet", any_task_by_lu),
        SWEEPS("logdet", any_task_by_cholesky),
        SWEEPS("logdet", every_swap_turns_the_sign),
        SWEEPS("logdet", no_determinant_overflows),
        SWEEPS("logdet", row_scales_are_undone),
        SWEEPS("logdet", bad_members_spoil_no_neighbour),
        SWEEPS("logdet", only_a_decides),
        SWEEPS("logdet", a_singular_matrix_has_none),
        SWEEPS("logdet", pivot_growth_never_leaves_a_wrong_one_ok),
        SWEEPS("logdet", sizes_may_be_mixed),
        SWEEPS("logdet", graphs_and_plans_repeat_the_bits),
        cmocka_unit_test(logdet_of_many_systems),
        cmocka_unit_test(logdet_of_one_huge_system),
        cmocka_unit_test(logdet_keeps_the_digits_of_a_complex_sign),
        cmocka_unit_test(logdet_of_an_empty_matrix_is_zero),
        cmocka_unit_test(logdet_by_the_short_call),
    };
    return cmocka_run_group_tests(logdet, NULL, NULL);
}
