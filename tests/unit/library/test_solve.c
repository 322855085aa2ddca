/* Ordinary systems, through every option. */
#include "problem.h"

static void every_small_size_is_solved(void **state)
{
    (void)state;
    random_seed(1);
    FOR_EACH_TYPE (type) {
        for (int64_t n = 1; n <= affordable_size(34); n += small_run && n > 9 ? 7 : 1) {
            for (int form = 0; form < 4; form++)
                solve_and_check((struct problem){.type = type,
                                                 .n = n,
                                                 .count = small_run ? 5 : 1 + 300 / n,
                                                 .layout = form % 2,
                                                 .flags = form / 2 ? GPUSOLVE_NO_CHECK : 0});
        }
    }
}

static void random_shapes_and_options_are_solved(void **state)
{
    (void)state;
    const uint64_t flags[] = {0,
                              GPUSOLVE_NO_CHECK,
                              GPUSOLVE_REFINE,
                              GPUSOLVE_EQUILIBRATE,
                              GPUSOLVE_CONDITION,
                              GPUSOLVE_OVERWRITE_A,
                              GPUSOLVE_REFINE | GPUSOLVE_EQUILIBRATE,
                              GPUSOLVE_NO_CHECK | GPUSOLVE_EQUILIBRATE,
                              GPUSOLVE_NO_CHECK | GPUSOLVE_OVERWRITE_A};
    for (int seed = 0; seed < (small_run ? 40 : 400); seed++) {
        random_seed((uint64_t)seed);
        struct problem shape = {.type = 1 + seed % 4};
        shape.n = 1 + random_below(affordable_size(seed % 10 ? 40 : 300));
        shape.nrhs = random_below(2) ? 1 : 1 + random_below(7);
        shape.count = random_below(3) ? 1 + random_below(shape.n > 40 ? 6 : 40) : 1;
        shape.gap = random_below(2) * random_below(6);
        shape.layout = (gpusolve_layout)random_below(2);
        shape.flags = flags[random_below(COUNT_OF(flags))];
        shape.x_in_b = random_below(3) == 0;
        solve_and_check(shape);
    }
}

static void condition_estimate_is_near_the_truth(void **state)
{
    (void)state;
    random_seed(2);
    const int64_t sizes[] = {1, 2, 7, 16, 31, 90, 260};
    FOR_EACH_TYPE (type) {
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            struct problem p = problem_make((struct problem){.type = type,
                                                             .n = affordable_size(sizes[i]),
                                                             .count = 1 + i % 3,
                                                             .layout = i % 2,
                                                             .flags = GPUSOLVE_CONDITION});
            /* A heavy row must make no difference. */
            for (int64_t j = 0; j < p.n; j++)
                set(&p, &p.a, 0, 0, j, 20 * get(&p, &p.a, 0, 0, j));
            problem_run(&p, CALL_SOLVE);
            for (int64_t system = 0; system < p.count; system++) {
                double ratio = p.results[system].rcond / true_rcond(&p, system, false);
                expect(&p, system, ratio > 0.95 && ratio < 3);
            }
            problem_free(&p);
        }
    }
}

static void refinement_on_request_reaches_epsilon(void **state)
{
    (void)state;
    random_seed(3);
    FOR_EACH_TYPE (type) {
        struct problem p = problem_make((struct problem){
            .type = type, .n = affordable_size(200), .nrhs = 3, .flags = GPUSOLVE_REFINE});
        problem_run(&p, CALL_SOLVE);
        expect_solved(&p, 0);
        expect(&p, 0, p.results[0].refinements >= 1);
        expect(&p, 0, true_backward_error(&p, 0) <= type_epsilon(type) / 2);
        problem_free(&p);
    }
}

static void equilibration_sees_through_scaling(void **state)
{
    (void)state;
    random_seed(4);
    FOR_EACH_TYPE (type) {
        struct problem p = problem_make((struct problem){.type = type, .n = affordable_size(40)});
        for (int64_t k = 0; k < p.n * p.n; k++) {
            int64_t i = k % p.n;
            int64_t j = k / p.n;
            number entry = get(&p, &p.a, 0, i, j) + (i == j ? 8 : 0);
            set(&p, &p.a, 0, i, j,
                entry * (i % 2 ? 0x1p36 : 1) * (j % 3 ? 1 : type_epsilon(type) / 16));
            set(&p, &p.b, 0, i, 0, i % 2 ? 0x1p36 : 1);
        }
        problem_run(&p, CALL_SOLVE);
        expect(&p, 0, p.results[0].status == GPUSOLVE_ILL_CONDITIONED);
        p.flags = GPUSOLVE_EQUILIBRATE;
        problem_run(&p, CALL_SOLVE);
        expect_solved(&p, 0);
        expect(&p, 0, p.results[0].rcond > 1e-4);
        problem_free(&p);
    }
}

static void one_system_call_takes_packed_arrays(void **state)
{
    (void)state;
    gpusolve_context *context = target_context();
    double a[] = {0, -3, 2, 0};
    double b[] = {1, -4};
    gpusolve_result result;
    void *sent_a = target_send(a, sizeof a);
    void *sent_b = target_send(b, sizeof b);
    void *sent_result = target_send(&result, sizeof result);
    gpusolve_options options = {.size = sizeof options, .flags = GPUSOLVE_CONDITION};
    assert_succeeds(gpusolve_solve(context, GPUSOLVE_F64, 2, 1, sent_a, 0, sent_b, 0, sent_b, 0,
                                   sent_result, &options));
    target_fetch(a, sent_a, sizeof a);
    target_fetch(b, sent_b, sizeof b);
    target_fetch(&result, sent_result, sizeof result);
    assert_true(fabs(b[0] - 4.0 / 3) < 3e-16 && b[1] == 0.5);
    assert_int_equal(result.status, GPUSOLVE_OK);
    assert_true(fabs(result.rcond - 1) < 1e-15);
}

static void the_chosen_engine_does_the_work(void **state)
{
    (void)state;
    gpusolve_info before = context_info(target_context());
    solve_and_check((struct problem){.type = GPUSOLVE_F64, .n = 5, .count = 7});
    gpusolve_info after = context_info(target_context());
    bool native = target.engine != GPUSOLVE_ENGINE_VENDOR;
    assert_int_equal(after.backend, target.backend);
    assert_int_equal(after.native_systems - before.native_systems, native ? 7 : 0);
    assert_int_equal(after.vendor_systems - before.vendor_systems, native ? 0 : 7);
}

int run_solve_tests(void)
{
    const struct CMUnitTest solve[] = {
        cmocka_unit_test(every_small_size_is_solved),
        cmocka_unit_test(random_shapes_and_options_are_solved),
        cmocka_unit_test(condition_estimate_is_near_the_truth),
        cmocka_unit_test(refinement_on_request_reaches_epsilon),
        cmocka_unit_test(equilibration_sees_through_scaling),
        cmocka_unit_test(one_system_call_takes_packed_arrays),
        cmocka_unit_test(the_chosen_engine_does_the_work),
    };
    return cmocka_run_group_tests(solve, NULL, NULL);
}
