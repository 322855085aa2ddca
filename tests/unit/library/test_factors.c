/* Kept factors: their form, their exchange with LAPACK, and solves from them. */
#include "problem.h"

#include <string.h>

#include <lapacke.h>

static void factors_serve_every_transposition(void **state)
{
    (void)state;
    for (int seed = 0; seed < (small_run ? 24 : 160); seed++) {
        random_seed((uint64_t)seed);
        struct problem shape = {.type = 1 + seed % 4, .keeps_factors = true};
        shape.n = 1 + random_below(affordable_size(seed % 7 ? 40 : 260));
        shape.nrhs = 1 + random_below(3);
        shape.count = random_below(3) ? 1 + random_below(shape.n > 40 ? 5 : 20) : 1;
        shape.gap = random_below(3);
        shape.layout = (gpusolve_layout)random_below(2);
        shape.flags = random_below(4) ? 0 : GPUSOLVE_NO_CHECK;
        shape.x_in_b = random_below(3) == 0;
        shape.lu_in_a = random_below(3) == 0;
        struct problem p = problem_make(shape);
        enum call call = random_below(2) ? CALL_FACTOR : CALL_SOLVE;
        problem_run(&p, call);
        for (int64_t system = 0; system < p.count; system++) {
            expect_factors(&p, system);
            expect(&p, system, p.results[system].status <= GPUSOLVE_ILL_CONDITIONED);
        }
        if (call == CALL_SOLVE)
            expect_all_solved(&p);
        for (; p.transpose <= GPUSOLVE_CONJUGATE_TRANSPOSE; p.transpose++) {
            p.withholds_a = random_below(4) == 0;
            p.flags = shape.flags;
            problem_run(&p, CALL_SOLVE_FACTORED);
            expect_all_solved(&p);
            if (p.withholds_a || shape.flags)
                continue;
            p.flags = seed % 3 ? GPUSOLVE_CONDITION : GPUSOLVE_REFINE;
            problem_run(&p, CALL_SOLVE_FACTORED);
            expect_all_solved(&p);
            double ratio = p.results[0].rcond / true_rcond(&p, 0, p.transpose);
            expect(&p, 0, ratio > 0.9 && ratio < 10);
        }
        problem_free(&p);
    }
}

static void factors_go_to_lapack_and_back(void **state)
{
    (void)state;
    random_seed(1);
    const int64_t sizes[] = {1, 5, 32, 150};
    for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
        struct problem p = problem_make((struct problem){.type = GPUSOLVE_C128,
                                                         .n = affordable_size(sizes[i / 2]),
                                                         .layout = i % 2,
                                                         .keeps_factors = true});
        int n = (int)p.n;
        int order = p.layout == GPUSOLVE_ROW_MAJOR ? LAPACK_ROW_MAJOR : LAPACK_COL_MAJOR;
        problem_run(&p, CALL_FACTOR);
        memcpy(p.x.data, p.b.data, p.b.bytes);
        assert_int_equal(LAPACKE_zgetrs(order, 'N', n, 1, (void *)p.lu.data, n, p.pivots,
                                        (void *)p.x.data, (int)p.x.ld),
                         0);
        expect(&p, 0, true_backward_error(&p, 0) <= gpusolve_error_bound(p.type, n));

        int pivots[150];
        memcpy(p.lu.data, p.a.data, p.a.bytes);
        assert_int_equal(LAPACKE_zgetrf(order, n, n, (void *)p.lu.data, n, pivots), 0);
        assert_memory_equal(pivots, p.pivots, (size_t)n * sizeof *pivots);
        problem_run(&p, CALL_SOLVE_FACTORED);
        expect_solved(&p, 0);
        problem_free(&p);
    }
}

/* The first step moves row 0 below row 1; the tie of the second goes to the earlier position. */
static void ties_go_to_the_first_row(void **state)
{
    (void)state;
    FOR_EACH_TYPE (type) {
        struct problem p =
            problem_make((struct problem){.type = type, .n = 3, .count = 2, .keeps_factors = true});
        set_rows(&p, &p.a, 0, (double[]){0, 1, 2, 0, -1, 5, 4, 0, 1});
        set_rows(&p, &p.a, 1, (double[]){1, 0, 1, -1, 1, 1, -1, -1, 1});
        problem_run(&p, CALL_FACTOR);
        assert_memory_equal(p.pivots, ((int32_t[]){3, 2, 3, 1, 2, 3}), 6 * sizeof *p.pivots);
        problem_free(&p);
    }
}

/* The candidates differ only in their last bit. */
static void the_largest_pivot_wins_by_any_margin(void **state)
{
    (void)state;
    random_seed(2);
    FOR_EACH_TYPE (type) {
        for (int64_t n = 2; n <= 32; n *= 2) {
            struct problem p = problem_make(
                (struct problem){.type = type, .n = n, .count = n, .keeps_factors = true});
            for (int64_t k = 0; k < n * n; k++)
                set(&p, &p.a, k / n, k % n, 0, k / n == k % n ? -1 - type_epsilon(type) : 1);
            problem_run(&p, CALL_FACTOR);
            for (int64_t system = 0; system < n; system++)
                expect(&p, system, p.pivots[system * n] == system + 1);
            problem_free(&p);
        }
    }
}

static void bad_matrices_leave_usable_pivots(void **state)
{
    (void)state;
    random_seed(3);
    FOR_EACH_TYPE (type) {
        for (int64_t n = 3; n < 400; n *= 9) {
            struct problem p = problem_make((struct problem){
                .type = type, .n = affordable_size(n), .count = 4, .keeps_factors = true});
            for (int64_t k = 0; k < p.n * p.n; k++) {
                set(&p, &p.a, 1, k % p.n, k / p.n, NAN);
                set(&p, &p.a, 2, k % p.n, k / p.n, 49);
            }
            problem_run(&p, CALL_FACTOR);
            expect(&p, 1, p.results[1].status == GPUSOLVE_NON_FINITE);
            expect(&p, 2, p.results[2].status == GPUSOLVE_SINGULAR);
            for (int64_t k = 0; k < p.count * p.n; k++)
                expect(&p, k / p.n, p.pivots[k] >= 1 && p.pivots[k] <= p.n);

            p.withholds_a = true;
            p.pivots[4 * p.n - 2] = type % 2 ? 0 : 1 << 30;
            problem_run(&p, CALL_SOLVE_FACTORED);
            expect_solved(&p, 0);
            expect_unsolved(&p, 1, GPUSOLVE_NON_FINITE);
            expect_unsolved(&p, 2, GPUSOLVE_SINGULAR);
            expect_unsolved(&p, 3, GPUSOLVE_NON_FINITE);
            problem_free(&p);
        }
    }
}

static void factors_of_another_matrix_are_inaccurate(void **state)
{
    (void)state;
    random_seed(4);
    FOR_EACH_TYPE (type) {
        struct problem p = problem_make((struct problem){
            .type = type, .n = affordable_size(60), .count = 2, .keeps_factors = true});
        problem_run(&p, CALL_FACTOR);
        for (int64_t k = 0; k < p.n * p.n; k++)
            set(&p, &p.a, 1, k % p.n, k / p.n, random_number());
        problem_run(&p, CALL_SOLVE_FACTORED);
        expect_solved(&p, 0);
        expect(&p, 1, p.results[1].status == GPUSOLVE_INACCURATE);
        expect(&p, 1, fabs(p.results[1].backward_error / true_backward_error(&p, 1) - 1) < 1e-3);
        problem_free(&p);
    }
}

static void extreme_entries_are_factored(void **state)
{
    (void)state;
    random_seed(5);
    FOR_EACH_TYPE (type) {
        for (int form = 0; form < 8; form++) {
            struct problem p =
                problem_make((struct problem){.type = type,
                                              .n = affordable_size(form & 1 ? 70 : 6),
                                              .count = form & 2 ? 3 : 1,
                                              .keeps_factors = true});
            long double scale =
                powl(type_epsilon(type) > 1e-10 ? 1e30L : 1e300L, form & 4 ? -1 : 1);
            for (int64_t i = 0; i < p.n; i++) {
                for (int64_t j = 0; j < p.n; j++)
                    set(&p, &p.a, 0, i, j, scale * get(&p, &p.a, 0, i, j));
                set(&p, &p.b, 0, i, 0, scale * get(&p, &p.b, 0, i, 0));
            }
            problem_run(&p, CALL_FACTOR);
            problem_run(&p, CALL_SOLVE_FACTORED);
            expect_all_solved(&p);
            expect(&p, 0, p.results[0].status == GPUSOLVE_OK);
            problem_free(&p);
        }
    }
}

static void tiny_kept_factors_have_their_true_condition(void **state)
{
    (void)state;
    for (int transpose = 0; transpose < 2; transpose++) {
        struct problem p = problem_make((struct problem){
            .type = GPUSOLVE_F64, .n = 3, .flags = GPUSOLVE_CONDITION, .keeps_factors = true});
        /* The inverse overflows, though no pivot's reciprocal does. */
        set_rows(&p, &p.a, 0, (double[]){1e-305, 1e-300, 0, 0, 1e-305, 1e-300, 0, 0, 1e-303});
        set_rows(&p, &p.b, 0, (double[]){1e-300, 1e-300, 1e-300});
        problem_run(&p, CALL_SOLVE);
        expect(&p, 0, fabs(p.results[0].rcond / 5e-11 - 1) < 0.1);
        p.transpose = transpose;
        problem_run(&p, CALL_SOLVE_FACTORED);
        expect(&p, 0, fabs(p.results[0].rcond / true_rcond(&p, 0, transpose) - 1) < 0.1);
        problem_free(&p);
    }
}

int run_factor_tests(void)
{
    const struct CMUnitTest factors[] = {
        cmocka_unit_test(factors_serve_every_transposition),
        cmocka_unit_test(factors_go_to_lapack_and_back),
        cmocka_unit_test(ties_go_to_the_first_row),
        cmocka_unit_test(the_largest_pivot_wins_by_any_margin),
        cmocka_unit_test(bad_matrices_leave_usable_pivots),
        cmocka_unit_test(factors_of_another_matrix_are_inaccurate),
        cmocka_unit_test(extreme_entries_are_factored),
        cmocka_unit_test(tiny_kept_factors_have_their_true_condition),
    };
    return cmocka_run_group_tests(factors, NULL, NULL);
}
