/* Systems that go one at a time, panel by panel. */
#include "workload.h"

#include <stdlib.h>
#include <string.h>

#include <lapacke.h>

/* Of one panel, of several, and of several in a matrix that is transposed for them. */
enum { ONE_PANEL_N = 1031, SEVERAL_PANELS_N = 2900, BY_ROWS_N = 3700 };

static void only_native(bool has_small_form)
{
    if (target.engine != GPUSOLVE_ENGINE_NATIVE || (small_run && !has_small_form))
        skip();
}

static void one_panel_is_solved_in_every_form(void **state)
{
    (void)state;
    only_native(true);
    random_seed(1);
    for (int form = 0; form < (small_run ? 1 : 8); form++)
        solve_and_check((struct problem){
            .type = 1 + (form + 1) % 4,
            .n = ONE_PANEL_N + 9 * form,
            .count = form == 5 ? 2 : 1,
            .nrhs = form == 4 ? 35 : 1 + form % 2,
            .gap = form % 3,
            .layout = form / 2 % 2,
            .flags = form % 3 == 1 ? GPUSOLVE_NO_CHECK | GPUSOLVE_OVERWRITE_A : 0});
}

static void several_panels_are_solved_in_every_type(void **state)
{
    (void)state;
    only_native(false);
    random_seed(2);
    FOR_EACH_TYPE (type) {
        if (target.on_device == (type == GPUSOLVE_F32) && !full_run)
            continue;
        bool overwrites = type == GPUSOLVE_F64 || type == GPUSOLVE_C64;
        solve_and_check(
            (struct problem){.type = type,
                             .n = SEVERAL_PANELS_N + type,
                             .gap = type == GPUSOLVE_C64,
                             .layout = target.on_device == (type == GPUSOLVE_C64),
                             .flags = overwrites ? GPUSOLVE_NO_CHECK | GPUSOLVE_OVERWRITE_A : 0});
    }
}

static void large_factors_serve_every_transposition(void **state)
{
    (void)state;
    only_native(false);
    random_seed(3);
    for (int form = 0; form < 2; form++) {
        struct problem p = problem_make((struct problem){.type = form ? GPUSOLVE_C64 : GPUSOLVE_F64,
                                                         .n = ONE_PANEL_N + 9 * form,
                                                         .nrhs = 2,
                                                         .layout = form,
                                                         .keeps_factors = true});
        problem_run(&p, form ? CALL_SOLVE : CALL_FACTOR);
        expect_factors(&p, 0);
        for (; p.transpose <= GPUSOLVE_CONJUGATE_TRANSPOSE; p.transpose++) {
            problem_run(&p, CALL_SOLVE_FACTORED);
            expect_all_solved(&p);
        }
        problem_free(&p);
    }
}

enum kind { RANDOM, GRADED, NEARLY_SINGULAR, ROW_SCALED, KINDS };

static void shape_matrix(const struct problem *p, enum kind kind)
{
    double *a = (double *)p->a.data, n = (double)p->n;
    for (int64_t j = p->n - 1; j >= 0; j--) {
        for (int64_t i = 0; i < p->n; i++) {
            double *entry = &a[i + j * p->n];
            if (kind == GRADED)
                *entry = ldexp(*entry, -(int)(20 * (double)(i + j) / n));
            else if (kind == NEARLY_SINGULAR && j > 0)
                *entry = a[i] + 1e-7 * *entry;
            else if (kind == ROW_SCALED)
                *entry = ldexp(*entry, (int)(i * 7919 % 61) - 30);
        }
    }
}

/* Unchecked, so that no refinement helps. */
static void expect_lapacks_accuracy(int64_t n, enum kind kind)
{
    struct problem p = problem_make((struct problem){
        .type = GPUSOLVE_F64, .n = n, .flags = GPUSOLVE_NO_CHECK, .keeps_factors = true});
    shape_matrix(&p, kind);
    problem_run(&p, CALL_SOLVE);
    double ours = true_backward_error(&p, 0);

    double *factors = memcpy(test_malloc(p.a.bytes), p.a.data, p.a.bytes);
    int *pivots = test_malloc((size_t)n * sizeof *pivots);
    memcpy(p.x.data, p.b.data, p.b.bytes);
    assert_int_equal(LAPACKE_dgesv(LAPACK_COL_MAJOR, (int)n, 1, factors, (int)n, pivots,
                                   (double *)p.x.data, (int)n),
                     0);
    expect(&p, 0, ours <= 4 * fmax(true_backward_error(&p, 0), type_epsilon(p.type)));
    if (kind == RANDOM) {
        assert_memory_equal(pivots, p.pivots, (size_t)n * sizeof *pivots);
        for (int64_t k = 0; k < n * n; k++)
            expect(&p, 0, fabs(factors[k] - ((const double *)p.lu.data)[k]) < 1e-6);
    }
    test_free(factors);
    test_free(pivots);
    problem_free(&p);
}

static void pivots_and_accuracy_are_lapacks(void **state)
{
    (void)state;
    only_native(false);
    random_seed(4);
    for (enum kind kind = RANDOM; kind < KINDS; kind++)
        expect_lapacks_accuracy(
            full_run || (kind == RANDOM && target.on_device) ? BY_ROWS_N : ONE_PANEL_N, kind);
}

static void a_bad_large_system_is_named(void **state)
{
    (void)state;
    only_native(false);
    random_seed(5);
    for (int form = 0; form < 6; form++) {
        struct problem p = problem_make((struct problem){
            .type = GPUSOLVE_F64, .n = ONE_PANEL_N, .flags = form % 2 ? GPUSOLVE_NO_CHECK : 0});
        double *a = (double *)p.a.data;
        for (int64_t k = 0; k < p.n * p.n; k++)
            a[k] = form < 2                     ? 3
                   : form < 4 && k / p.n == 700 ? 0
                   : form >= 4 && k == 555555   ? NAN
                                                : a[k];
        problem_run(&p, CALL_SOLVE);
        expect_unsolved(&p, 0, form < 4 ? GPUSOLVE_SINGULAR : GPUSOLVE_NON_FINITE);
        problem_free(&p);
    }
}

static void a_large_solve_gives_the_same_bits_each_time(void **state)
{
    (void)state;
    only_native(false);
    if (!target.on_device)
        skip();
    random_seed(6);
    /* The larger size passes through every form of panel. */
    int64_t n = full_run && !getenv("GPUSOLVE_AS_ARCH") ? 16500 : 5000;
    struct problem p = problem_make((struct problem){.type = GPUSOLVE_F64, .n = n});
    size_t bytes = p.x.bytes;
    char *first = test_malloc(bytes);
    gpusolve_batch batch = problem_batch(&p);
    batch.a = target_send(p.a.data, p.a.bytes);
    batch.b = target_send(p.b.data, p.b.bytes);
    for (int repeat = 0; repeat < 100; repeat++) {
        gpusolve_options options = problem_options(&p);
        options.flags = repeat % 2 ? GPUSOLVE_GRAPHS_ON : GPUSOLVE_GRAPHS_OFF;
        batch.x = target_send(memset(p.x.data, 0, bytes), bytes);
        gpusolve_result *result = target_send(p.results, sizeof *result);
        assert_succeeds(gpusolve_solve_batch(p.context, &batch, result, &options));
        target_fetch(p.x.data, batch.x, bytes);
        target_fetch(p.results, result, sizeof *result);
        assert_memory_equal(repeat ? first : memcpy(first, p.x.data, bytes), p.x.data, bytes);
    }
    target_fetch(p.a.data, (void *)batch.a, 0);
    target_fetch(p.b.data, (void *)batch.b, 0);
    expect_all_solved(&p);
    test_free(first);
    problem_free(&p);
}

/* Transposed there and back, only there, and in a copy. */
static void very_large_systems_are_factored_by_rows(void **state)
{
    (void)state;
    only_native(false);
    if (!target.on_device)
        skip();
    random_seed(10);
    for (int form = 0; form < 3; form++) {
        struct problem p = problem_make(
            (struct problem){.type = form == 0   ? GPUSOLVE_F64
                                     : form == 1 ? GPUSOLVE_F32
                                                 : GPUSOLVE_C64,
                             .n = BY_ROWS_N + 33 * form,
                             .gap = form % 2,
                             .flags = form == 1 ? GPUSOLVE_NO_CHECK | GPUSOLVE_OVERWRITE_A : 0,
                             .keeps_factors = form == 0});
        problem_run(&p, CALL_SOLVE);
        expect_all_solved(&p);
        if (p.keeps_factors) {
            p.flags = GPUSOLVE_NO_CHECK;
            problem_run(&p, CALL_SOLVE_FACTORED);
            expect_all_solved(&p);
        }
        problem_free(&p);
    }
}

/* Their first panels are too tall for a cluster's shared memory. */
static void the_tallest_panels_are_solved_in_complex_types(void **state)
{
    (void)state;
    only_native(false);
    if (!target.on_device || !full_run || getenv("GPUSOLVE_AS_ARCH"))
        skip();
    random_seed(14);
    solve_and_check((struct problem){.type = GPUSOLVE_C64, .n = 16500});
    solve_and_check((struct problem){.type = GPUSOLVE_C128, .n = 11600});
}

/* Room for the panels of ONE_COPY_N, but not for a copy of A. */
enum { ONE_COPY_N = 1900, ONE_COPY_LIMIT = 12 << 20 };

/* A tight limit makes the panels narrow, so that even a sanitizer gets through several. */
static void narrow_panels_are_solved_in_every_form(void **state)
{
    (void)state;
    only_native(true);
    if (!target.on_device)
        skip();
    const uint64_t in_place = GPUSOLVE_NO_CHECK | GPUSOLVE_OVERWRITE_A;
    const struct problem forms[] = {
        {.type = GPUSOLVE_F64, .layout = GPUSOLVE_ROW_MAJOR, .keeps_factors = true},
        {.type = GPUSOLVE_C128, .layout = GPUSOLVE_ROW_MAJOR, .nrhs = 9, .flags = in_place},
        {.type = GPUSOLVE_F64, .nrhs = 37, .gap = 1},
        {.type = GPUSOLVE_F64, .layout = GPUSOLVE_ROW_MAJOR, .nrhs = 6},
        {.type = GPUSOLVE_F64, .flags = GPUSOLVE_EQUILIBRATE},
        {.type = GPUSOLVE_C128, .layout = GPUSOLVE_ROW_MAJOR, .flags = GPUSOLVE_EQUILIBRATE},
        {.type = GPUSOLVE_F32,
         .layout = GPUSOLVE_ROW_MAJOR,
         .flags = in_place | GPUSOLVE_EQUILIBRATE},
    };
    random_seed(12);
    for (size_t i = 0; i < (small_run ? 2 : COUNT_OF(forms)); i++) {
        struct problem p = forms[i];
        p.n = p.type == GPUSOLVE_C128 ? ONE_PANEL_N / 2 : ONE_PANEL_N;
        p.context = context_with(3 * p.n * p.n * (int64_t)gpusolve_type_size(p.type));
        p = problem_make(p);
        for (int64_t k = 0; p.flags & GPUSOLVE_EQUILIBRATE && k < p.n * p.n; k++)
            set(&p, &p.a, 0, k / p.n, k % p.n, ldexp(1, k / p.n % 5) * random_number());
        problem_run(&p, CALL_SOLVE);
        expect_all_solved(&p);
        gpusolve_destroy(p.context);
        problem_free(&p);
    }
}

static void a_large_plan_gives_the_bits_of_the_call(void **state)
{
    (void)state;
    only_native(false);
    if (!target.on_device)
        skip();
    random_seed(13);
    struct recipe recipe = {.shape = {.type = GPUSOLVE_F64,
                                      .n = LARGE_N + 400,
                                      .layout = GPUSOLVE_ROW_MAJOR,
                                      .keeps_factors = true}};
    struct workload first = workload_make(recipe), second = workload_make(recipe);
    assert_succeeds(workload_call(&second));
    workload_fetch(&second);
    expect_all_solved(second.problems);
    char *called = memcpy(test_malloc(second.bytes), second.image, second.bytes);
    workload_send(&second);

    gpusolve_plan *plan = NULL;
    assert_succeeds(workload_plan(&first, &plan));
    int64_t builds = context_info(first.context).graph_builds;
    assert_succeeds(workload_bind(&second, plan));
    assert_succeeds(gpusolve_plan_run(plan, NULL));
    workload_fetch(&second);
    assert_int_equal(context_info(first.context).graph_builds, builds);
    assert_true(memcmp(called, second.image, second.bytes) == 0);
    gpusolve_plan_destroy(plan);
    test_free(called);
    workload_free(&first);
    workload_free(&second);
}

static void a_large_system_needs_no_second_copy(void **state)
{
    (void)state;
    only_native(false);
    if (!target.on_device)
        skip();
    random_seed(7);
    gpusolve_context *context = context_with(ONE_COPY_LIMIT);
    for (int form = 0; form < 3; form++) {
        bool keeps = form == 2;
        struct problem p = problem_make(
            (struct problem){.type = form == 1 ? GPUSOLVE_C64 : GPUSOLVE_F64,
                             .n = ONE_COPY_N + 31 * form,
                             .nrhs = 2,
                             .gap = form,
                             .layout = form > 0,
                             .flags = keeps ? 0 : GPUSOLVE_NO_CHECK | GPUSOLVE_OVERWRITE_A,
                             .keeps_factors = keeps,
                             .context = context});
        problem_run(&p, CALL_SOLVE);
        expect_all_solved(&p);
        p.flags = 0;
        if (keeps) {
            p.context = target_context();
            problem_run(&p, CALL_SOLVE_FACTORED);
            expect_all_solved(&p);
        } else {
            assert_refused(problem_try(&p, CALL_SOLVE), GPUSOLVE_ERROR_MEMORY, "the solver needs");
        }
        problem_free(&p);
    }
    gpusolve_destroy(context);
}

static void a_plan_without_room_for_a_copy_works_in_place(void **state)
{
    (void)state;
    only_native(false);
    if (!target.on_device)
        skip();
    random_seed(8);
    struct recipe recipe = {.shape = {.type = GPUSOLVE_F64,
                                      .n = ONE_COPY_N,
                                      .keeps_factors = true,
                                      .context = context_with(ONE_COPY_LIMIT)}};
    struct workload first = workload_make(recipe);
    recipe.shape.gap = 3;
    struct workload second = workload_make(recipe);
    gpusolve_plan *plan = NULL;
    assert_succeeds(workload_plan(&first, &plan));
    assert_succeeds(gpusolve_plan_run(plan, NULL));
    assert_succeeds(workload_bind(&second, plan));
    assert_succeeds(gpusolve_plan_run(plan, NULL));
    workload_fetch(&first);
    expect_all_solved(first.problems);
    workload_fetch(&second);
    expect_all_solved(second.problems);

    second.batch.lu = (void *)second.batch.a;
    assert_refused(workload_bind(&second, plan), GPUSOLVE_ERROR_MEMORY, "needs a copy of A");
    gpusolve_plan_destroy(plan);
    workload_free(&first);
    workload_free(&second);
    gpusolve_destroy(recipe.shape.context);
}

/* Alone it gets a team of several blocks, and in a crowd only one. */
static void the_condition_estimate_does_not_depend_on_the_team(void **state)
{
    (void)state;
    only_native(false);
    random_seed(9);
    FOR_EACH_TYPE (type) {
        struct problem p = problem_make(
            (struct problem){.type = type, .n = 197, .count = 140, .flags = GPUSOLVE_CONDITION});
        problem_run(&p, CALL_SOLVE);
        gpusolve_result in_crowd = p.results[0];
        p.count = 1;
        problem_run(&p, CALL_SOLVE);
        expect(&p, 0,
               in_crowd.rcond > 0 &&
                   fabs(p.results[0].rcond / in_crowd.rcond - 1) < 1e5 * type_epsilon(type));
        problem_free(&p);
    }
}

/* These go through the matrix product, each way and with ragged edges. */
static void large_factors_serve_many_right_sides(void **state)
{
    (void)state;
    only_native(false);
    random_seed(11);
    FOR_EACH_TYPE (type) {
        struct problem p = problem_make((struct problem){.type = type,
                                                         .n = 604 + (type == GPUSOLVE_C64),
                                                         .nrhs = 133,
                                                         .flags = GPUSOLVE_NO_CHECK,
                                                         .keeps_factors = true});
        problem_run(&p, CALL_FACTOR);
        for (; p.transpose <= GPUSOLVE_CONJUGATE_TRANSPOSE; p.transpose++) {
            problem_run(&p, CALL_SOLVE_FACTORED);
            expect_all_solved(&p);
        }
        problem_free(&p);
    }
}

int run_panel_tests(void)
{
    const struct CMUnitTest panels[] = {
        cmocka_unit_test(one_panel_is_solved_in_every_form),
        cmocka_unit_test(several_panels_are_solved_in_every_type),
        cmocka_unit_test(large_factors_serve_every_transposition),
        cmocka_unit_test(large_factors_serve_many_right_sides),
        cmocka_unit_test(pivots_and_accuracy_are_lapacks),
        cmocka_unit_test(a_bad_large_system_is_named),
        cmocka_unit_test(a_large_solve_gives_the_same_bits_each_time),
        cmocka_unit_test(very_large_systems_are_factored_by_rows),
        cmocka_unit_test(the_tallest_panels_are_solved_in_complex_types),
        cmocka_unit_test(narrow_panels_are_solved_in_every_form),
        cmocka_unit_test(a_large_plan_gives_the_bits_of_the_call),
        cmocka_unit_test(a_large_system_needs_no_second_copy),
        cmocka_unit_test(a_plan_without_room_for_a_copy_works_in_place),
        cmocka_unit_test(the_condition_estimate_does_not_depend_on_the_team),
    };
    return cmocka_run_group_tests(panels, NULL, NULL);
}
