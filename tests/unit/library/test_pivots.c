/* Partial pivoting where a column spans several warps, strips and tiles. */
#include "problem.h"

#include <float.h>
#include <stdlib.h>

#include <lapacke.h>

typedef void (*trial)(struct problem *p);

/* A tall column is searched in another way, which the types share. */
static void at_blocked_sizes(int64_t count, trial run)
{
    const int64_t sizes[] = {ON_CHIP_N, 100, TILED_N, 1060};
    bool takes_tall = !small_run && target.engine == GPUSOLVE_ENGINE_NATIVE;
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        FOR_EACH_TYPE (type) {
            if ((sizes[i] > TILED_N && (!takes_tall || type != GPUSOLVE_F64)) ||
                (small_run && sizes[i] > ON_CHIP_N && (size_t)type != i))
                continue;
            random_seed(10 * i + type);
            bool is_costly = sizes[i] > (small_run ? ON_CHIP_N : TILED_N);
            struct problem p =
                problem_make((struct problem){.type = type,
                                              .n = sizes[i],
                                              .count = is_costly ? 1 + count / 6 : count,
                                              .layout = (i + type) % 2,
                                              .keeps_factors = true});
            run(&p);
            problem_free(&p);
        }
    }
}

/* The vendors do not say how they break ties or treat subnormal numbers. */
static void skip_on_vendor_engine(void)
{
    if (target.engine == GPUSOLVE_ENGINE_VENDOR && target.backend == GPUSOLVE_BACKEND_CUDA)
        skip();
}

static void expect_lapack_pivots(const struct problem *p, int64_t system)
{
    int n = (int)p->n;
    double _Complex *a = allocate((size_t)n * (size_t)n * sizeof *a);
    int *pivots = allocate((size_t)n * sizeof *pivots);
    for (int k = 0; k < n * n; k++)
        a[k] = (double _Complex)get(p, &p->a, system, k % n, k / n);
    assert_int_equal(LAPACKE_zgetrf(LAPACK_COL_MAJOR, n, n, a, n, pivots), 0);
    for (int k = 0; k < n; k++)
        expect(p, system, p->pivots[system * n + k] == pivots[k]);
    free(a);
    free(pivots);
}

/* In single precision, rounding would decide some of the choices. */
static void try_random(struct problem *p)
{
    problem_run(p, CALL_SOLVE);
    expect_factors(p, 0);
    if (type_epsilon(p->type) == DBL_EPSILON)
        expect_lapack_pivots(p, 0);
}

static void pivots_are_lapacks(void **state)
{
    (void)state;
    at_blocked_sizes(1, try_random);
}

static void shuffle(int64_t *order, int64_t n)
{
    for (int64_t i = 0; i < n; i++) {
        int64_t other = random_below(i + 1);
        order[i] = i;
        order[i] = order[other];
        order[other] = i;
    }
}

/* Which nodes of a random tree lie above which, shuffled. Such a matrix is totally unimodular, so
 * elimination meets only 0 and +-scale: it is exact, and full of ties. */
static void set_ancestry(const struct problem *p, int64_t system, long double scale)
{
    int64_t n = p->n;
    int64_t *parents = allocate(3 * (size_t)n * sizeof *parents);
    int64_t *rows = parents + n;
    int64_t *columns = rows + n;
    shuffle(rows, n);
    shuffle(columns, n);
    for (int64_t k = 0; k < n * n; k++)
        set(p, &p->a, system, k % n, k / n, 0);
    for (int64_t node = 0; node < n; node++) {
        long double entry = random_below(2) ? scale : -scale;
        parents[node] = node - 1 - random_below(3);
        for (int64_t above = node; above >= 0; above = parents[above])
            set(p, &p->a, system, rows[node], columns[above], entry);
    }
    free(parents);
}

static void try_ties(struct problem *p)
{
    for (int64_t system = 0; system < p->count; system++)
        set_ancestry(p, system, 1);
    problem_run(p, CALL_FACTOR);
    for (int64_t system = 0; system < p->count; system++)
        expect_lapack_pivots(p, system);
}

static void ties_are_broken_as_lapack_does(void **state)
{
    (void)state;
    skip_on_vendor_engine();
    at_blocked_sizes(2, try_ties);
}

/* The columns before `column` are the identity's, so that its candidates arrive unrounded. */
static void set_near_tie(const struct problem *p, int64_t system, int64_t column, int64_t winner)
{
    /* The margin moves through the mantissa, and the others differ below it. */
    int64_t margin = system % 2 ? INT64_C(1) << random_below(20) : 1;
    for (int64_t i = 0; i < p->n; i++) {
        for (int64_t j = 0; j < column; j++)
            set(p, &p->a, system, i, j, i == j);
        long double size =
            1 + type_epsilon(p->type) * (double)(i == winner ? margin : random_below(margin));
        set(p, &p->a, system, i, column, random_below(2) ? size : -size);
    }
}

static void try_near_ties(struct problem *p)
{
    int64_t columns[12];
    int64_t winners[COUNT_OF(columns)];
    int64_t count = p->count;
    for (int64_t system = 0; system < count; system++) {
        columns[system] = system % 3 ? random_below(p->n - 1) : 0;
        winners[system] =
            system ? columns[system] + random_below(p->n - columns[system]) : p->n - 1;
        set_near_tie(p, system, columns[system], winners[system]);
    }
    problem_run(p, CALL_FACTOR);
    for (int64_t system = 0; system < count; system++)
        expect(p, system, p->pivots[system * p->n + columns[system]] == winners[system] + 1);
}

static void the_last_bits_decide_between_distant_rows(void **state)
{
    (void)state;
    skip_on_vendor_engine();
    at_blocked_sizes(small_run ? 4 : 12, try_near_ties);
}

static void try_zero_columns(struct problem *p)
{
    const int64_t columns[] = {32, 0, 7, 8, p->n - 1};
    int64_t singular = p->count > 1 ? p->count - 1 : 1;
    for (int64_t system = 0; system < singular; system++) {
        for (int64_t i = 0; i < p->n; i++)
            set(p, &p->a, system, i, columns[system % 5], 0);
    }
    for (; p->flags <= GPUSOLVE_NO_CHECK; p->flags++) {
        problem_run(p, CALL_SOLVE);
        for (int64_t system = 0; system < p->count; system++) {
            if (system < singular)
                expect_unsolved(p, system, GPUSOLVE_SINGULAR);
            else
                expect_solved(p, system);
            /* As in LAPACK, the factors are still complete. */
            if (target.engine != GPUSOLVE_ENGINE_VENDOR || target.backend == GPUSOLVE_BACKEND_CPU)
                expect_factors(p, system);
        }
    }
}

static void a_zero_column_is_singular_wherever_it_lies(void **state)
{
    (void)state;
    at_blocked_sizes(small_run ? 3 : 6, try_zero_columns);
}

/* B is a column of A, so X is a column of the identity. */
static void solve_scaled_ancestry(struct problem *p, long double scale)
{
    int64_t chosen = random_below(p->n);
    set_ancestry(p, 0, scale);
    for (int64_t i = 0; i < p->n; i++)
        set(p, &p->b, 0, i, 0, get(p, &p->a, 0, i, chosen));
    for (p->flags = 0; p->flags <= GPUSOLVE_NO_CHECK; p->flags++) {
        problem_run(p, CALL_SOLVE);
        expect(p, 0, p->results[0].status <= GPUSOLVE_ILL_CONDITIONED);
        for (int64_t i = 0; i < p->n; i++)
            expect(p, 0, get(p, &p->x, 0, i, 0) == (i == chosen));
    }
}

/* The inverse of a subnormal pivot overflows, and that of a huge one is subnormal. */
static void try_extreme_pivots(struct problem *p)
{
    bool is_single = type_epsilon(p->type) > DBL_EPSILON;
    if (p->n > TILED_N)
        return;
    for (int form = 0; form < (small_run ? 1 : 2); form++) {
        struct problem alone =
            problem_make((struct problem){.type = p->type, .n = p->n, .keeps_factors = form == 0});
        solve_scaled_ancestry(&alone, is_single ? 0x1p-135L : 0x1p-1040L);
        solve_scaled_ancestry(&alone, is_single ? 0x1p120L : 0x1p1016L);
        problem_free(&alone);
    }
}

static void subnormal_and_huge_pivots_are_divided_by(void **state)
{
    (void)state;
    if (target.engine != GPUSOLVE_ENGINE_NATIVE)
        skip();
    at_blocked_sizes(1, try_extreme_pivots);
}

int run_pivot_tests(void)
{
    const struct CMUnitTest pivots[] = {
        cmocka_unit_test(pivots_are_lapacks),
        cmocka_unit_test(ties_are_broken_as_lapack_does),
        cmocka_unit_test(the_last_bits_decide_between_distant_rows),
        cmocka_unit_test(a_zero_column_is_singular_wherever_it_lies),
        cmocka_unit_test(subnormal_and_huge_pivots_are_divided_by),
    };
    return cmocka_run_group_tests(pivots, NULL, NULL);
}
