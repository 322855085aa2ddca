/* The CPU's own kernels, which hold a small system in each lane of a vector. */
#include "problem.h"

#include <fenv.h>
#include <stdlib.h>
#include <string.h>

static int64_t solved_natively(struct problem *p, enum call call)
{
    int64_t before = context_info(target_context()).native_systems;
    problem_run(p, call);
    return context_info(target_context()).native_systems - before;
}

static void every_size_up_to_64_is_taken_in_every_task(void **state)
{
    (void)state;
    random_seed(1);
    for (int64_t n = 1; n <= 65; n++) {
        struct problem p = problem_make((struct problem){.type = GPUSOLVE_F32 + random_below(4),
                                                         .n = n,
                                                         .nrhs = 1 + random_below(3),
                                                         .count = 1 + random_below(n < 30 ? 19 : 6),
                                                         .gap = random_below(3),
                                                         .layout = random_below(2),
                                                         .flags = n % 3 ? 0 : GPUSOLVE_NO_CHECK,
                                                         .keeps_factors = true});
        for (int64_t k = 0; k < p.count * n; k++)
            set(&p, &p.a, k / n, k % n, (k + 1) % n, 3 + sqrtl(n));
        for (enum call call = CALL_SOLVE; call <= CALL_SOLVE_FACTORED; call++) {
            expect(&p, 0, solved_natively(&p, call) == (n <= 64 ? p.count : 0));
            expect_factors(&p, p.count - 1);
            if (call != CALL_FACTOR)
                expect_all_solved(&p);
        }
        problem_free(&p);
    }
}

/* Of each seven, the last four have uneven rows, a row of zeros, NaNs, and a need to refine. */
static struct problem make_varied(struct problem shape)
{
    struct problem p = problem_make(shape);
    for (int64_t system = 0; system < p.count; system++) {
        for (int64_t j = 0; j < p.n; j++) {
            number entry = get(&p, &p.a, system, 0, j), below = get(&p, &p.a, system, 1, j);
            number forms[] = {entry, entry, entry, 1e-9L * entry, 0, NAN, below + 1e-11L * entry};
            set(&p, &p.a, system, 0, j, forms[system % 7]);
        }
    }
    return p;
}

static void an_answer_does_not_depend_on_its_neighbours(void **state)
{
    (void)state;
    random_seed(2);
    FOR_EACH_TYPE (type) {
        struct problem p = make_varied((struct problem){.type = type, .n = 13, .count = 21});
        problem_run(&p, CALL_SOLVE);
        size_t bytes = (size_t)p.n * gpusolve_type_size(type);
        /* Each count gets another width of vector, or other lanes. */
        for (int64_t first = 0, count = 1; first < p.count; first += count++) {
            double x[6 * 2 * 13];
            gpusolve_result results[6];
            gpusolve_batch part = problem_batch(&p);
            part.count = count;
            part.a = p.a.data + first * p.n * bytes;
            part.b = p.b.data + first * bytes;
            part.x = x;
            assert_succeeds(gpusolve_solve_batch(target_context(), &part, results, NULL));
            assert_memory_equal(x, p.x.data + first * bytes, count * bytes);
            assert_memory_equal(results, &p.results[first], count * sizeof *results);
        }
        problem_free(&p);
    }
}

static void doubtful_systems_are_left_whole_for_lapack(void **state)
{
    (void)state;
    random_seed(3);
    /* Enough of them for several threads. */
    struct problem p = make_varied((struct problem){.type = GPUSOLVE_F64,
                                                    .n = 5,
                                                    .count = 7000,
                                                    .keeps_factors = true,
                                                    .x_in_b = true,
                                                    .lu_in_a = true});
    assert_in_range(solved_natively(&p, CALL_SOLVE), 3990, 4000);
    for (int64_t system = 0; system < p.count; system += 7) {
        for (int64_t good = system; good < system + 3; good++) {
            expect_solved(&p, good);
            expect_factors(&p, good);
        }
        expect_solved(&p, system + 3);
        expect_unsolved(&p, system + 4, GPUSOLVE_SINGULAR);
        expect_unsolved(&p, system + 5, GPUSOLVE_NON_FINITE);
        expect(&p, system + 6, p.results[system + 6].refinements > 0);
    }
    problem_free(&p);
}

/* The estimator finds a small part of this matrix's condition. */
static void the_error_estimate_holds_with_single_precision_factors(void **state)
{
    (void)state;
    static const double x[] = {-4, 8, -8};
    struct problem p = problem_make((struct problem){
        .type = GPUSOLVE_F32, .n = 3, .flags = GPUSOLVE_CONDITION, .keeps_factors = true});
    set_rows(&p, &p.a, 0, (double[]){-673, -22, -3, 977, -607, -336, -856, 33, -15});
    set_rows(&p, &p.b, 0, (double[]){2540, -6076, 3808});
    problem_run(&p, CALL_FACTOR);
    assert_int_equal(solved_natively(&p, CALL_SOLVE_FACTORED), 1);
    expect(&p, 0, p.results[0].status == GPUSOLVE_OK && p.errors[0] < 1e-5);
    for (int64_t i = 0; i < 3; i++)
        expect(&p, 0, size_of(get(&p, &p.x, 0, i, 0) - x[i]) <= 8 * p.errors[0]);
    problem_free(&p);
}

/* Fortran programs often trap them. */
static void spare_lanes_raise_no_floating_point_exception(void **state)
{
    (void)state;
    FOR_EACH_TYPE (type) {
        struct problem p = problem_make((struct problem){.type = type, .n = 6, .count = 5});
        gpusolve_batch batch = problem_batch(&p);
        gpusolve_context *context = target_context();
        feclearexcept(FE_ALL_EXCEPT);
        assert_succeeds(gpusolve_solve_batch(context, &batch, p.results, NULL));
        assert_int_equal(fetestexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW), 0);
        problem_free(&p);
    }
}

static void a_singular_system_springs_no_trap(void **state)
{
    (void)state;
    enum { TRAPS = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW };
    FOR_EACH_TYPE (type) {
        /* Enough of them for several threads. */
        struct problem p = problem_make((struct problem){.type = type, .n = 4, .count = 4000});
        for (int64_t k = 0; k < p.count * p.n; k++)
            set(&p, &p.a, k / p.n, k % p.n, k % p.n, 9);
        for (int64_t system = 0; system < p.count; system += 100)
            for (int64_t i = 0; i < p.n; i++)
                set(&p, &p.a, system, i, 1, 0);
        gpusolve_batch batch = problem_batch(&p);
        gpusolve_context *context = target_context();
        feclearexcept(FE_ALL_EXCEPT);
        /* Many Arm processors have flags but no traps. */
        int expected = feenableexcept(TRAPS) == -1 ? 0 : TRAPS;
        gpusolve_error error = gpusolve_solve_batch(context, &batch, p.results, NULL);
        assert_int_equal(fedisableexcept(TRAPS), expected);
        assert_int_equal(fetestexcept(TRAPS), 0);
        assert_succeeds(error);
        for (int64_t system = 0; system < p.count; system++)
            expect(&p, system,
                   p.results[system].status == (system % 100 ? GPUSOLVE_OK : GPUSOLVE_SINGULAR));
        problem_free(&p);
    }
}

/* The last two go to LAPACK, and the very last has more columns than the check takes at once. */
static void an_easy_system_is_not_examined(void **state)
{
    (void)state;
    static const int64_t sizes[] = {3, 13, 65, 20};
    random_seed(4);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct problem p = problem_make((struct problem){
            .type = GPUSOLVE_F64, .n = sizes[i], .nrhs = i == 3 ? 530 : 1, .keeps_factors = true});
        for (int64_t k = 0; k < p.n; k++)
            set(&p, &p.a, 0, k, k, 9);
        for (enum call call = CALL_SOLVE; call <= CALL_SOLVE_FACTORED; call++) {
            p.flags = GPUSOLVE_CONDITION;
            problem_run(&p, call);
            double examined = p.results[0].rcond;
            p.flags = 0;
            problem_run(&p, call);
            expect(&p, 0, p.results[0].status == GPUSOLVE_OK);
            expect(&p, 0, fabs(p.results[0].rcond / examined - 1) > 1e-6);
        }
        expect_all_solved(&p);
        problem_free(&p);
    }
}

/* The screen's measures are in single precision. */
static void a_condition_beyond_single_precision_raises_no_exception(void **state)
{
    (void)state;
    struct problem p = problem_make((struct problem){.type = GPUSOLVE_F64, .n = 65});
    for (int64_t i = 0; i < p.n; i++)
        set(&p, &p.a, 0, i, 0, 1e-60 * get(&p, &p.a, 0, i, 0));
    gpusolve_batch batch = problem_batch(&p);
    gpusolve_context *context = target_context();
    feclearexcept(FE_ALL_EXCEPT);
    assert_succeeds(gpusolve_solve_batch(context, &batch, p.results, NULL));
    assert_int_equal(fetestexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW), 0);
    assert_int_equal(p.results[0].status, GPUSOLVE_ILL_CONDITIONED);
    problem_free(&p);
}

int run_small_tests(void)
{
    const struct CMUnitTest small[] = {
        cmocka_unit_test(every_size_up_to_64_is_taken_in_every_task),
        cmocka_unit_test(an_answer_does_not_depend_on_its_neighbours),
        cmocka_unit_test(doubtful_systems_are_left_whole_for_lapack),
        cmocka_unit_test(the_error_estimate_holds_with_single_precision_factors),
        cmocka_unit_test(spare_lanes_raise_no_floating_point_exception),
        cmocka_unit_test(a_singular_system_springs_no_trap),
        cmocka_unit_test(an_easy_system_is_not_examined),
        cmocka_unit_test(a_condition_beyond_single_precision_raises_no_exception),
    };
    return cmocka_run_group_tests(small, NULL, NULL);
}
