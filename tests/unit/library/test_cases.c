/* Inputs of the kinds that break solvers. Each runs in every form that has code of its own. */
#include "problem.h"

#include <float.h>

typedef void (*trial)(struct problem *p);

static void in_every_form(int64_t n, int64_t count, trial run)
{
    random_seed((uint64_t)(n * 1000 + count));
    FOR_EACH_TYPE (type) {
        for (int form = 0; form < 3; form++) {
            /* A small run affords one checked and one unchecked form of the larger sizes. */
            if (small_run && n > 32 && (type != GPUSOLVE_F64 || form == 2))
                continue;
            struct problem p = problem_make((struct problem){
                .type = type,
                .n = n,
                .count = count,
                .nrhs = form == 2 ? 2 : 1,
                .layout = (type + form) % 2,
                .flags = form ? GPUSOLVE_NO_CHECK : 0,
            });
            run(&p);
            problem_free(&p);
        }
        struct problem crowded = {
            .type = type, .n = n, .count = count, .layout = type % 2, .in_a_crowd = true};
        if (!small_run && count > 1 && problem_crowd(&crowded)) {
            crowded = problem_make(crowded);
            run(&crowded);
            problem_free(&crowded);
        }
    }
}

/* A lone system and a batch take different paths, as do the sizes. */
static void at_every_scale(int64_t smallest_n, trial run)
{
    const int64_t sizes[] = {1, 2, 3, 8, 13, 32, ON_CHIP_N, TILED_N};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        if (sizes[i] < smallest_n || (small_run && i % 3 != 1 && sizes[i] <= 32))
            continue;
        in_every_form(sizes[i], 1, run);
        if (!small_run || sizes[i] < TILED_N)
            in_every_form(sizes[i], sizes[i] < TILED_N ? 5 : 4, run);
    }
}

static void expect_only(const struct problem *p, int64_t odd_one, gpusolve_status status)
{
    for (int64_t system = 0; system < p->count; system++) {
        if (system == odd_one)
            expect_unsolved(p, system, status);
        else
            expect_solved(p, system);
    }
}

static void set_identity(const struct problem *p, int64_t system)
{
    for (int64_t k = 0; k < p->n * p->n; k++)
        set(p, &p->a, system, k % p->n, k / p->n, k % p->n == k / p->n);
}

static bool is_single(const struct problem *p)
{
    return type_epsilon(p->type) > DBL_EPSILON;
}

static void try_zero_diagonal(struct problem *p)
{
    int64_t last = p->n - 1;
    set_identity(p, 0);
    set(p, &p->a, 0, 0, 0, 0);
    set(p, &p->a, 0, 0, last, 2);
    set(p, &p->a, 0, last, 0, -3);
    set(p, &p->a, 0, last, last, 0);
    set(p, &p->b, 0, 0, 0, 1);
    set(p, &p->b, 0, last, 0, -4);
    problem_run(p, CALL_SOLVE);
    expect(p, 0, cabsl(get(p, &p->x, 0, 0, 0) - 4.0L / 3) <= type_epsilon(p->type));
    expect(p, 0, get(p, &p->x, 0, last, 0) == 0.5);
}

static void a_zero_diagonal_is_pivoted_away(void **state)
{
    (void)state;
    at_every_scale(2, try_zero_diagonal);
}

static void try_singular_identity(struct problem *p)
{
    int64_t odd_one = p->count / 2;
    for (int64_t system = 0; system < p->count; system++)
        set_identity(p, system);
    set(p, &p->a, odd_one, p->n - 1, p->n - 1, 0);
    problem_run(p, CALL_SOLVE);
    expect_only(p, odd_one, GPUSOLVE_SINGULAR);
    expect(p, odd_one, p->results[odd_one].rcond == 0);
}

static void a_singular_member_spoils_no_other(void **state)
{
    (void)state;
    in_every_form(3, 2, try_singular_identity);
    in_every_form(3, 3, try_singular_identity);
    in_every_form(3, 1000, try_singular_identity);
    at_every_scale(1, try_singular_identity);
}

static void try_equal_entries(struct problem *p)
{
    const number values[] = {0, 1, 49, 0.1 + 0.7 * I};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        for (int64_t k = 0; k < p->n * p->n; k++)
            set(p, &p->a, p->count / 2, k % p->n, k / p->n, values[i]);
        problem_run(p, CALL_SOLVE);
        expect_only(p, p->count / 2, GPUSOLVE_SINGULAR);
    }
}

static void equal_entries_are_singular(void **state)
{
    (void)state;
    at_every_scale(2, try_equal_entries);
}

static void try_non_finite(struct problem *p)
{
    const double values[] = {NAN, INFINITY, -INFINITY};
    int64_t odd_one = p->count / 2;
    for (int round = 0; round < 4; round++) {
        const struct matrices *m = round == 3 ? &p->b : &p->a;
        int64_t i = round == 0 ? 0 : round == 1 ? p->n - 1 : random_below(p->n);
        int64_t j = round == 0 ? 0 : round == 1 ? m->columns - 1 : random_below(m->columns);
        number before = get(p, m, odd_one, i, j);
        long double bad = values[random_below(3)];
        bool imaginary = type_is_complex(p->type) && round % 2;
        set(p, m, odd_one, i, j, __builtin_complex(imaginary ? 1 : bad, imaginary ? bad : 1));
        problem_run(p, CALL_SOLVE);
        expect_only(p, odd_one, GPUSOLVE_NON_FINITE);
        set(p, m, odd_one, i, j, before);
    }
}

static void nan_and_infinity_are_named(void **state)
{
    (void)state;
    at_every_scale(1, try_non_finite);
}

static void try_singular_and_non_finite(struct problem *p)
{
    for (int64_t i = 0; i < p->n; i++)
        set(p, &p->a, 0, i, 0, 0);
    set(p, &p->b, 0, p->n - 1, p->nrhs - 1, NAN);
    problem_run(p, CALL_SOLVE);
    expect_only(p, 0, GPUSOLVE_NON_FINITE);
}

static void non_finite_outranks_singular(void **state)
{
    (void)state;
    at_every_scale(1, try_singular_and_non_finite);
}

static void try_overflowing_answer(struct problem *p)
{
    set_identity(p, 0);
    set(p, &p->a, 0, 0, 0, 0x1p-40);
    set(p, &p->b, 0, 0, 0, is_single(p) ? 1e38 : 1e308);
    problem_run(p, CALL_SOLVE);
    expect_only(p, 0, GPUSOLVE_NON_FINITE);
}

static void an_answer_beyond_the_range_is_non_finite(void **state)
{
    (void)state;
    at_every_scale(1, try_overflowing_answer);
}

static void expect_none_ok(struct problem *p)
{
    problem_run(p, CALL_SOLVE);
    for (int64_t system = 0; system < p->count; system++) {
        int status = p->results[system].status;
        int solved = p->flags ? GPUSOLVE_UNCHECKED : GPUSOLVE_ILL_CONDITIONED;
        expect(p, system, status == GPUSOLVE_SINGULAR || status == solved);
    }
}

/* Integers are stored exactly, so the last row depends on two others before rounding starts. */
static void try_hidden_dependence(struct problem *p)
{
    for (int64_t system = 0; system < p->count; system++) {
        for (int64_t j = 0; j < p->n; j++) {
            for (int64_t i = 0; i < p->n; i++)
                set(p, &p->a, system, i, j, random_below(199) - 99);
            set(p, &p->a, system, p->n - 1, j,
                3 * get(p, &p->a, system, 0, j) - 7 * get(p, &p->a, system, 1, j));
        }
    }
    expect_none_ok(p);
}

/* Rounding can make each pivot smaller than the last by epsilon, until something overflows. */
static void try_repeated_rows(struct problem *p)
{
    for (int64_t system = 0; system < p->count; system++) {
        for (int64_t k = 0; k < p->n * p->n; k++)
            set(p, &p->a, system, k % p->n, k / p->n, k / p->n < p->n - 1 ? 49 + 54 * system : 1);
    }
    expect_none_ok(p);
}

static void exact_singularity_is_never_ok(void **state)
{
    (void)state;
    at_every_scale(3, try_hidden_dependence);
    at_every_scale(2, try_repeated_rows);
}

/* Scales the rows of system 0, and gives it a known answer. */
static void solve_with_row_scales(struct problem *p, long double even, long double odd)
{
    for (int64_t i = 0; i < p->n; i++) {
        number sum = 0;
        for (int64_t j = 0; j < p->n; j++) {
            number entry = random_number() / p->n + ((i + 1) % p->n == j ? 3 : 0);
            set(p, &p->a, 0, i, j, entry * (i % 2 ? odd : even));
            sum += get(p, &p->a, 0, i, j) * (1 + (long double)(j % 4) / 4);
        }
        for (int64_t column = 0; column < p->nrhs; column++)
            set(p, &p->b, 0, i, column, sum);
    }
    problem_run(p, CALL_SOLVE);
    expect_all_solved(p);
    for (int64_t j = 0; j < p->n; j++)
        expect(p, 0,
               cabsl(get(p, &p->x, 0, j, 0) - (1 + (long double)(j % 4) / 4)) <
                   200 * type_epsilon(p->type));
    if (p->flags || even != odd)
        return;
    p->flags = GPUSOLVE_CONDITION;
    problem_run(p, CALL_SOLVE);
    expect(p, 0, p->results[0].rcond > 0.05);
    p->flags = 0;
}

static void try_extreme_entries(struct problem *p)
{
    long double large = is_single(p) ? 1e33L : 1e300L;
    long double largest = (is_single(p) ? FLT_MAX : DBL_MAX) / 10;
    solve_with_row_scales(p, large, large);
    solve_with_row_scales(p, largest, largest);
    solve_with_row_scales(p, 1 / large, 1 / large);
    solve_with_row_scales(p, 1 / large, large);
}

static void extreme_entries_are_solved(void **state)
{
    (void)state;
    at_every_scale(1, try_extreme_entries);
}

static void try_wilkinson(struct problem *p)
{
    if (p->flags)
        return;
    int64_t order = p->n == 100 ? 100 : 24;
    set_wilkinson(p, 0, order);
    problem_run(p, CALL_SOLVE);
    if (p->results[0].status == GPUSOLVE_INACCURATE && order == 100) {
        expect(p, 0, true_backward_error(p, 0) > gpusolve_error_bound(p->type, p->n));
        return;
    }
    expect_all_solved(p);
    /* The CPU's own kernels work in double precision, where this growth does no harm. */
    bool is_widened = target.engine == GPUSOLVE_ENGINE_AUTO && type_is_single(p->type) && p->n < 65;
    expect(p, 0, is_widened || p->results[0].refinements > 0);
}

static void growth_is_refined_away_or_reported(void **state)
{
    (void)state;
    in_every_form(24, 3, try_wilkinson);
    in_every_form(100, 1, try_wilkinson);
    in_every_form(100, small_run ? 2 : 4, try_wilkinson);
    in_every_form(TILED_N, 1, try_wilkinson);
}

static void try_zero_right_side(struct problem *p)
{
    for (int64_t i = 0; i < p->n; i++)
        set(p, &p->b, 0, i, 0, 0);
    problem_run(p, CALL_SOLVE);
    expect_all_solved(p);
    expect(p, 0, p->flags || p->results[0].backward_error == 0);
}

static void a_zero_right_side_has_no_error(void **state)
{
    (void)state;
    at_every_scale(1, try_zero_right_side);
}

int run_case_tests(void)
{
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(a_zero_diagonal_is_pivoted_away),
        cmocka_unit_test(a_singular_member_spoils_no_other),
        cmocka_unit_test(equal_entries_are_singular),
        cmocka_unit_test(nan_and_infinity_are_named),
        cmocka_unit_test(non_finite_outranks_singular),
        cmocka_unit_test(an_answer_beyond_the_range_is_non_finite),
        cmocka_unit_test(exact_singularity_is_never_ok),
        cmocka_unit_test(extreme_entries_are_solved),
        cmocka_unit_test(growth_is_refined_away_or_reported),
        cmocka_unit_test(a_zero_right_side_has_no_error),
    };
    return cmocka_run_group_tests(cases, NULL, NULL);
}
