/* Inverses by either method, judged as solves whose B is the identity. */
#include "sweep.h"

#include "truth.h"

static struct job shape_of(gpusolve_method method, gpusolve_type type, int64_t n)
{
    struct job shape = job_shape(method, GPUSOLVE_TASK_INVERT, type, n);
    shape.p.flags = random_below(3) ? 0 : GPUSOLVE_NO_CHECK;
    return shape;
}

static void packed_matrices_by_lu(gpusolve_type type, int64_t n)
{
    for (int form = 0; form < 2; form++) {
        struct job job = job_make((struct job){.p = {.type = type,
                                                     .n = n,
                                                     .count = n <= 16 ? 37 : 3,
                                                     .flags = form ? 0 : GPUSOLVE_NO_CHECK},
                                               .task = GPUSOLVE_TASK_INVERT});
        /* A random matrix needs every kind of swap. */
        for (int64_t k = 0; n <= 130 && k < n * n; k++)
            set(&job.p, &job.p.a, 1, k % n, k / n, random_number());
        job.members[1].is_doubtful = n <= 130;
        job_finish(&job);
    }
}

static void try_forms(gpusolve_method method, gpusolve_type type, int64_t n)
{
    for (int form = 0; form < 3; form++) {
        struct job shape = shape_of(method, type, n);
        shape.triangle = method == GPUSOLVE_CHOLESKY ? (gpusolve_triangle)form : GPUSOLVE_WHOLE;
        shape.p.keeps_factors = random_below(3) == 0;
        shape.p.lu_in_a = shape.p.keeps_factors && random_below(2);
        shape.wants_logdets = random_below(3) == 0;
        struct job job = job_make(shape);
        if (!shape.p.lu_in_a && random_below(5) == 0)
            job_share(&job, JOB_A);
        job_finish(&job);
    }
}

static void any_form_by_lu(gpusolve_type type, int64_t n)
{
    try_forms(GPUSOLVE_LU, type, n);
}

static void any_form_by_cholesky(gpusolve_type type, int64_t n)
{
    try_forms(GPUSOLVE_CHOLESKY, type, n);
}

static void bad_members_spoil_no_neighbour(gpusolve_type type, int64_t n)
{
    FOR_EACH_METHOD (method) {
        struct job shape = shape_of(method, type, n);
        shape.p.count = n <= 32 ? 19 : 5;
        shape.wants_logdets = random_below(3) == 0;
        struct job job = job_make(shape);
        spoil_some(&job);
        job_finish(&job);
    }
}

static void an_unsymmetric_matrix_is_refused_by_cholesky(gpusolve_type type, int64_t n)
{
    struct job shape = job_shape(GPUSOLVE_CHOLESKY, GPUSOLVE_TASK_INVERT, type, n + (n == 1));
    shape.triangle = GPUSOLVE_WHOLE;
    shape.p.count = 3;
    struct job job = job_make(shape);
    const struct problem *p = &job.p;
    int64_t j = 1 + random_below(p->n - 1), i = random_below(j);
    set(p, &p->a, 0, i, j, get(p, &p->a, 0, i, j) + (type_is_single(type) ? 1e-4L : 1e-9L));
    set(p, &p->a, 1, i, j, 2);
    job.members[1].status = GPUSOLVE_NOT_POSITIVE_DEFINITE;
    job_finish(&job);
}

static void uneven_and_extreme_matrices_are_inverted(gpusolve_type type, int64_t n)
{
    FOR_EACH_METHOD (method) {
        struct job shape = shape_of(method, type, n);
        shape.p.count = 3;
        struct job job = job_make(shape);
        int range = type_is_single(type) ? 3 : 10;
        make_uneven(&job, 0, method == GPUSOLVE_LU ? 10 * range : range);
        /* LAPACK's own inverse of such rows is no reference. */
        job.members[0].is_doubtful = true;
        scale_system(&job, 1, extreme_of(type) / 1e3L, 1);
        scale_system(&job, 2, 1 / extreme_of(type), 1);
        job_run(&job);
        expect_job(&job);
        expect(&job.p, 0, job.p.results[0].status <= GPUSOLVE_UNCHECKED);
        job_free(&job);
    }
}

static void every_flag_does_its_work(gpusolve_type type, int64_t n)
{
    const uint64_t flags[] = {GPUSOLVE_REFINE, GPUSOLVE_CONDITION, GPUSOLVE_EQUILIBRATE,
                              GPUSOLVE_OVERWRITE_A | GPUSOLVE_NO_CHECK};
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        struct job shape = shape_of((gpusolve_method)random_below(2), type, n);
        shape.p.count = 2;
        shape.p.flags = flags[i];
        struct job job = job_make(shape);
        if (n <= 65)
            make_doubtful(&job, 0);
        job_run(&job);
        expect_job(&job);
        if (flags[i] == GPUSOLVE_REFINE && n <= 65)
            expect(&job.p, 0, true_error(&job.p, 0) <= 4 * type_epsilon(type));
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

static void inverse_of_many_systems(void **state)
{
    (void)state;
    const int64_t sizes[] = {3, 4, 2, 4, 8, 8, 16, 13};
    random_seed(1);
    for (size_t i = 0; i < (takes_every_case() ? COUNT_OF(sizes) : 2); i++) {
        struct job shape =
            shape_of((gpusolve_method)(i % 2), (gpusolve_type)(1 + (i / 2 + 1) % 4), sizes[i]);
        shape.p.flags = 0;
        try_many_systems(shape);
    }
}

static void inverse_of_one_huge_system(void **state)
{
    (void)state;
    if (small_run)
        skip();
    const int64_t sizes[] = {260, 260, 513, 513, 1030, 1030, LARGE_N, LARGE_N, 4100, 4100};
    random_seed(2);
    for (size_t i = 0; i < (full_run ? COUNT_OF(sizes) : takes_every_case() ? 8 : 2); i++) {
        struct job shape =
            shape_of((gpusolve_method)(i % 2), (gpusolve_type)(1 + (i + i / 4) % 4), sizes[i]);
        shape.p.count = 1;
        shape.p.flags = 0;
        job_try(shape);
    }
}

static void inverse_by_the_short_call_ignores_b(void **state)
{
    (void)state;
    struct arrays {
        float a[4], x[4];
        gpusolve_result result;
    } host = {.a = {0, 2, 4, 8}};
    gpusolve_context *context = target_context();
    struct arrays *sent = target_send(&host, sizeof host);
    const gpusolve_options options = {.size = sizeof options, .engine = target.engine};
    const gpusolve_batch batch = {.size = sizeof batch,
                                  .type = GPUSOLVE_F32,
                                  .n = 2,
                                  .nrhs = 7,
                                  .count = 1,
                                  .a = sent->a,
                                  .b = sent->a,
                                  .x = sent->x};
    assert_succeeds(gpusolve_invert(context, &batch, &sent->result, &options));
    target_fetch(&host, sent, sizeof host);
    assert_int_equal(host.result.status, GPUSOLVE_OK);
    assert_true(host.x[0] == -1 && host.x[1] == 0.25F && host.x[2] == 0.5F && host.x[3] == 0);
}

static void inverse_refuses_bad_arguments(void **state)
{
    (void)state;
    const gpusolve_error bad = GPUSOLVE_ERROR_ARGUMENT;
    struct problem p = problem_make((struct problem){.type = GPUSOLVE_F64, .n = 3, .nrhs = 3});
    gpusolve_batch batch = problem_batch(&p);
    batch.x = NULL;
    assert_refused(gpusolve_invert(p.context, &batch, p.results, NULL), bad, "x is NULL");
    batch.x = p.a.data;
    assert_refused(gpusolve_invert(p.context, &batch, p.results, NULL), bad, "same array");
    batch.x = p.x.data;
    batch.ldx = 2;
    assert_refused(gpusolve_invert(p.context, &batch, p.results, NULL), bad, "the ld of x is 2");
    const gpusolve_system system = {.n = 3, .nrhs = 1, .a = p.a.data, .x = p.x.data};
    const gpusolve_problem mixed = {.size = sizeof mixed,
                                    .task = GPUSOLVE_TASK_INVERT,
                                    .type = p.type,
                                    .count = 1,
                                    .systems = &system,
                                    .results = p.results};
    assert_refused(gpusolve_run(p.context, &mixed, NULL), bad, "an inverse has n columns");
    problem_free(&p);
}

int run_inverse_tests(void)
{
    const struct CMUnitTest inverse[] = {
        SWEEPS("inverse", packed_matrices_by_lu),
        SWEEPS("inverse", any_form_by_lu),
        SWEEPS("inverse", any_form_by_cholesky),
        SWEEPS("inverse", bad_members_spoil_no_neighbour),
        SWEEPS("inverse", an_unsymmetric_matrix_is_refused_by_cholesky),
        SWEEPS("inverse", uneven_and_extreme_matrices_are_inverted),
        SWEEPS("inverse", every_flag_does_its_work),
        SWEEPS("inverse", sizes_may_be_mixed),
        SWEEPS("inverse", graphs_and_plans_repeat_the_bits),
        cmocka_unit_test(inverse_of_many_systems),
        cmocka_unit_test(inverse_of_one_huge_system),
        cmocka_unit_test(inverse_by_the_short_call_ignores_b),
        cmocka_unit_test(inverse_refuses_bad_arguments),
    };
    return cmocka_run_group_tests(inverse, NULL, NULL);
}
