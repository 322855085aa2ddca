/* The call with no flags, in which a cheap screen spares most systems the examination. */
#include "problem/screen.h"
#include "truth.h"

#include <stdlib.h>
#include <string.h>

typedef void (*trial)(struct problem *p);

/* Each class of sizes has kernels of its own. A problem that keeps factors is solved from them. */
static void in_every_class(trial run, bool also_in_a_crowd)
{
    static const struct {
        int64_t least_n, most_n, count, rounds;
    } classes[] = {{1, 4, 36, 8},   {5, 8, 36, 8},    {9, 12, 27, 4},    {13, 16, 27, 4},
                   {17, 20, 18, 4}, {21, 32, 18, 4},  {33, 40, 9, 4},    {41, 140, 9, 1},
                   {41, 140, 1, 2}, {200, 300, 2, 1}, {1025, 1040, 1, 0}};
    const char *seed = getenv("GPUSOLVE_TEST_SEED");
    random_seed(seed ? strtoull(seed, NULL, 10) : 1);
    for (size_t i = 0; i < COUNT_OF(classes); i++) {
        int64_t rounds = small_run  ? classes[i].most_n <= 40
                         : full_run ? 1 + 4 * classes[i].rounds
                                    : classes[i].rounds;
        for (int64_t batch = 0; batch < 4 * rounds; batch++) {
            int64_t form = (batch + batch / 4 + (int64_t)i) % 4;
            struct problem p = problem_make((struct problem){
                .type = GPUSOLVE_F32 + batch % 4,
                .n = classes[i].least_n + random_below(classes[i].most_n - classes[i].least_n + 1),
                .count = classes[i].count,
                .nrhs = random_below(3) ? 1 : 2 + random_below(classes[i].most_n <= 40 ? 10 : 2),
                .layout = (gpusolve_layout)random_below(2),
                .keeps_factors = form % 2,
                .transpose = form == 3 ? GPUSOLVE_TRANSPOSE + random_below(2) : 0});
            run(&p);
            p.in_a_crowd = true;
            if (also_in_a_crowd && !small_run && problem_crowd(&p))
                run(&p);
            problem_free(&p);
        }
    }
}

static long double uniform(void)
{
    return (creall(random_number()) + 1) / 2;
}

/* Of op(A). */
static void put(const struct problem *p, int64_t system, int64_t i, int64_t j, number value)
{
    set(p, &p->a, system, p->transpose ? j : i, p->transpose ? i : j,
        p->transpose == GPUSOLVE_CONJUGATE_TRANSPOSE ? conjl(value) : value);
}

/* Far from singular, though each step exchanges rows. */
static void put_easy(const struct problem *p, int64_t system)
{
    for (int64_t i = 0; i < p->n; i++)
        for (int64_t j = 0; j < p->n; j++)
            put(p, system, i, j, random_number() / (4 * p->n) + (j == (i + 1) % p->n));
}

static void expect_truthful(const struct problem *p, int64_t system, bool is_singular)
{
    if (p->results[system].status != GPUSOLVE_OK)
        return;
    expect(p, system, !is_singular);
    expect(p, system, true_error(p, system) <= p->errors[system]);
}

/* A real matrix, row by row, that is about `gap` away from a singular one. */
struct hidden {
    int64_t n;
    long double *at;
    long double gap, epsilon;
    bool is_singular;
};

static void fill_at_random(struct hidden *a)
{
    for (int64_t k = 0; k < a->n * a->n; k++)
        a->at[k] = 2 * uniform() - 1;
}

/* Takes from v its part along the unit vector u. */
static void project(long double *v, int64_t step, const long double *u, int64_t n)
{
    long double along = 0;
    for (int64_t i = 0; i < n; i++)
        along += v[i * step] * u[i];
    for (int64_t i = 0; i < n; i++)
        v[i * step] -= along * u[i];
}

/* Makes the last of the vectors a unit vector that is orthogonal to those before it. */
static void orthonormalise(long double *vectors, int64_t last, int64_t n)
{
    long double *v = vectors + last * n, square = 0;
    for (int64_t k = 0; k < 2 * last; k++)
        project(v, 1, vectors + k % last * n, n);
    for (int64_t i = 0; i < n; i++)
        square += v[i] * v[i];
    for (int64_t i = 0; i < n; i++)
        v[i] /= sqrtl(square);
}

/* The moduli of each row sum to 1. On a grid, they do so exactly and in any order. */
static void equalise_rows(struct hidden *a, long double grid)
{
    for (long double *row = a->at; row < a->at + a->n * a->n; row += a->n) {
        long double size = 0, sum = 0, given = 0;
        for (int64_t j = 0; j < a->n; j++)
            size += fabsl(row[j]);
        for (int64_t j = 0; j < a->n; j++) {
            sum += fabsl(row[j]);
            long double share = grid ? roundl(sum / size / grid) * grid - given : row[j] / size;
            row[j] = copysignl(share, row[j]);
            given += share;
        }
    }
}

/* The left null vector is orthogonal to as many of these vectors as the size allows. */
static void fill_orthogonal_to(struct hidden *a, double (*entry)(int64_t i, int vector), int count)
{
    int64_t n = a->n, last = count < n ? count : n - 1;
    long double *vectors = allocate((size_t)((last + 1) * n) * sizeof *vectors);
    const long double *null = vectors + last * n;
    for (int vector = 0; vector <= last; vector++) {
        for (int64_t i = 0; i < n; i++)
            vectors[vector * n + i] = vector < last ? entry(i, vector) : 2 * uniform() - 1;
        orthonormalise(vectors, vector, n);
    }
    fill_at_random(a);
    for (int64_t pass = 0; pass < 10 + 200 / n; pass++) {
        for (int64_t j = 0; j < n; j++)
            project(a->at + j, n, null, n);
        equalise_rows(a, 0);
    }
    for (int64_t j = 0; j < n; j++) {
        long double part = a->gap * (2 * uniform() - 1) / sqrtl(n);
        for (int64_t i = 0; i < n; i++)
            a->at[i * n + j] += part * null[i];
    }
    equalise_rows(a, a->epsilon / 2);
    free(vectors);
}

static double usual_entry(int64_t i, int vector)
{
    return vector == 0 ? 1 : vector == 1 ? (i % 2 ? -1 : 1) : rule_probe_entry(i, vector - 2);
}

/* Of a screen that seeds its probes with the sizes of the rows alone. */
static double probe_entry(int64_t i, int vector)
{
    uint32_t seed = screen_seed((int32_t)i, 1);
    for (; vector > 0; vector--)
        screen_next_entry(&seed);
    return screen_next_entry(&seed);
}

static void fill_blind_to_usual_vectors(struct hidden *a)
{
    fill_orthogonal_to(a, usual_entry, 3 + RULE_ESTIMATE_ROUNDS);
}

static void fill_blind_to_probes(struct hidden *a)
{
    fill_orthogonal_to(a, probe_entry, a->n > 40 ? SCREEN_MANY_PROBES : SCREEN_PROBES);
}

static void fill_twin_rows(struct hidden *a)
{
    fill_at_random(a);
    long double *row = a->at + random_below(a->n - 1) * a->n, sign = random_below(2) ? 1 : -1;
    for (int64_t j = 0; j < a->n; j++)
        row[j] = sign * row[a->n + j] + a->gap * row[j];
    a->is_singular = a->gap == 0;
}

static void fill_faint_line(struct hidden *a)
{
    fill_at_random(a);
    int64_t line = random_below(a->n), is_row = random_below(2);
    for (int64_t k = 0; k < a->n; k++)
        a->at[is_row ? line * a->n + k : k * a->n + line] *= a->gap;
    a->is_singular = a->gap == 0;
}

/* No pivot is small beside its row. Kahan's matrix is one of these with shrinking rows. */
static void fill_triangular(struct hidden *a)
{
    int64_t n = a->n, form = random_below(3);
    long double beside = powl(fmaxl(a->gap, a->epsilon / 100), -1.0L / n) - 1;
    long double shrink = form == 0 && beside < 1 ? sqrtl(1 - beside * beside) : 1, scale = 1;
    for (int64_t i = 0; i < n; i++) {
        for (int64_t j = i; j < n; j++)
            a->at[form == 1 ? j * n + i : i * n + j] = scale * (i == j ? 1 : -beside);
        scale *= fmaxl(shrink, 0.5L);
    }
}

/* A circulant of integers: all rows have one sum and one size, as do the columns. */
static void fill_equal_sums(struct hidden *a)
{
    int64_t n = a->n;
    for (int64_t j = 1; j < n; j++)
        a->at[0] -= a->at[j] = (long double)(1 + random_below(9)) * (j % 3 == 2 ? -1 : 1);
    a->at[0] += a->gap * n;
    for (int64_t k = n; k < n * n; k++)
        a->at[k] = a->at[(k % n - k / n + n) % n];
    a->is_singular = a->gap == 0;
}

static void fill_bad_block(struct hidden *a)
{
    int64_t n = a->n, one = random_below(n), other = (one + 1 + random_below(n - 1)) % n;
    for (int64_t i = 0; i < n; i++)
        a->at[i * n + i] = 1;
    /* A third is no binary fraction, so the last pivot need not come out as zero. */
    a->at[one * n + one] = 3;
    a->at[one * n + other] = 21;
    a->at[other * n + other] = 7 + 7 * a->gap;
    a->at[other * n + one] = 1;
    a->is_singular = a->gap == 0;
}

/* The last two columns double at each step, and their rounding errors bury the dependence. */
static void fill_growth(struct hidden *a)
{
    int64_t n = a->n, most = (int64_t)-log2l(a->epsilon) + 10;
    int64_t first = n > most ? n - most + random_below(most / 2) : 0;
    for (int64_t i = 0; i < n; i++) {
        long double *row = a->at + i * n;
        for (int64_t j = first; j < i; j++)
            row[j] = -1;
        row[i] = 1;
        row[n - 2] = (long double)(2049 + random_below(2047)) / 4096;
        row[n - 1] = 0.75L * row[n - 2] + a->gap * uniform();
    }
    a->is_singular = a->gap == 0;
}

static void (*const fills[])(struct hidden *) = {fill_blind_to_usual_vectors,
                                                 fill_blind_to_probes,
                                                 fill_twin_rows,
                                                 fill_faint_line,
                                                 fill_triangular,
                                                 fill_equal_sums,
                                                 fill_bad_block,
                                                 fill_growth};

/* Each is zero, a column of op(A), or a mix of all its columns. */
static void put_b_in_range(const struct problem *p, int64_t system)
{
    number *x = allocate((size_t)p->n * sizeof *x);
    for (int64_t column = 0; column < p->nrhs; column++) {
        int64_t form = random_below(6);
        for (int64_t j = 0; j < p->n; j++)
            x[j] = form == 0 ? 0 : form == 1 ? j == 0 : form == 2 ? 1 : 2 * uniform() - 1;
        for (int64_t i = 0; i < p->n; i++) {
            number sum = 0;
            for (int64_t j = 0; j < p->n; j++)
                sum += operator_entry(p, system, i, j) * creall(x[j]);
            set(p, &p->b, system, i, column, sum);
        }
    }
    free(x);
}

/* Returns whether it is exactly singular. */
static bool put_hidden(const struct problem *p, int64_t system, void (*fill)(struct hidden *))
{
    static const number turns[] = {1, I, -1, -I};
    int64_t n = p->n, form = random_below(4);
    long double epsilon = type_epsilon(p->type);
    struct hidden a = {.n = n, .at = calloc((size_t)(n * n), sizeof *a.at), .epsilon = epsilon};
    assert_non_null(a.at);
    /* From past the end of the precision, to where the screen begins to pass systems. */
    a.gap = form == 0   ? 0
            : form == 1 ? powl(epsilon, 0.3L + 0.7L * uniform())
                        : epsilon * powl(10, 4 * uniform() - 1);
    (n == 1 ? fill_faint_line : fill)(&a);
    for (int64_t j = 0; j < n; j++) {
        number turn = turns[type_is_complex(p->type) ? random_below(4) : 0];
        for (int64_t i = 0; i < n; i++)
            put(p, system, i, j, a.at[i * n + j] * turn);
    }
    put_b_in_range(p, system);
    free(a.at);
    return a.is_singular;
}

/* Factors alone promise no answer, only that A is not singular to working precision. */
static void expect_truthful_factors(struct problem p, int64_t system, bool is_singular)
{
    if (p.results[system].status != GPUSOLVE_OK)
        return;
    p.transpose = GPUSOLVE_NO_TRANSPOSE;
    expect(&p, system, !is_singular);
    expect(&p, system, true_rcond(&p, system, false) > p.results[system].rcond / 100);
}

static void try_hidden(struct problem *p)
{
    static size_t next;
    size_t first = next;
    bool *is_singular = allocate((size_t)p->count);
    for (int64_t system = 0; system < p->count; system++)
        is_singular[system] = put_hidden(p, system, fills[next++ % COUNT_OF(fills)]);
    if (p->keeps_factors)
        problem_run(p, CALL_FACTOR);
    /* Only a solve compares the factors with A, and so finds what growth has done. */
    for (int64_t system = 0; p->keeps_factors && system < p->count; system++) {
        if (fills[(first + (size_t)system) % COUNT_OF(fills)] != fill_growth)
            expect_truthful_factors(*p, system, is_singular[system]);
    }
    problem_run(p, p->keeps_factors ? CALL_SOLVE_FACTORED : CALL_SOLVE);
    for (int64_t system = 0; system < p->count; system++)
        expect_truthful(p, system, is_singular[system]);
    free(is_singular);
}

static void no_matrix_hides_from_the_screen(void **state)
{
    (void)state;
    in_every_class(try_hidden, true);
}

/* After the factorisation one column becomes another's twin. No x below has a part in either. */
static void try_other_factors(struct problem *p)
{
    if (!p->keeps_factors || p->n < 3)
        return;
    for (int64_t system = 0; system < p->count; system++)
        put_easy(p, system);
    problem_run(p, CALL_FACTOR);
    for (int64_t system = 0; system < p->count; system++) {
        int64_t twin = 2 + random_below(p->n - 2), is_zero = random_below(2);
        for (int64_t i = 0; i < p->n; i++) {
            put(p, system, i, twin, operator_entry(p, system, i, twin - 1));
            for (int64_t column = 0; column < p->nrhs; column++)
                set(p, &p->b, system, i, column, is_zero ? 0 : operator_entry(p, system, i, 0));
        }
    }
    for (int form = 0; form < 2; form++) {
        p->flags = form ? GPUSOLVE_CONDITION : 0;
        problem_run(p, CALL_SOLVE_FACTORED);
        for (int64_t system = 0; system < p->count; system++)
            expect(p, system, p->results[system].status != GPUSOLVE_OK);
    }
}

static void factors_of_another_matrix_do_not_hide_a_singular_one(void **state)
{
    (void)state;
    in_every_class(try_other_factors, true);
}

static bool is_roughly(double rcond, double truth)
{
    return rcond > truth / 100 && rcond < truth * 100;
}

static void expect_rough_rcond(struct problem p, enum call call)
{
    p.transpose = call == CALL_FACTOR ? GPUSOLVE_NO_TRANSPOSE : p.transpose;
    problem_run(&p, call);
    for (int64_t system = 0; system < p.count; system++) {
        double rcond = p.results[system].rcond;
        expect(&p, system, p.results[system].status <= GPUSOLVE_ILL_CONDITIONED);
        /* The examination of a transposed system balances its columns too. */
        expect(&p, system,
               is_roughly(rcond, true_rcond(&p, system, false)) ||
                   (p.transpose && is_roughly(rcond, true_rcond(&p, system, true))));
    }
}

static void scale_rows_at_random(const struct problem *p, int64_t system)
{
    for (int64_t i = 0; i < p->n; i++) {
        long double scale = ldexpl(1, (int)random_below(41) - 20);
        for (int64_t j = 0; j < p->n; j++)
            put(p, system, i, j, scale * operator_entry(p, system, i, j));
        for (int64_t j = 0; j < p->nrhs; j++)
            set(p, &p->b, system, i, j, scale * get(p, &p->b, system, i, j));
    }
}

static void try_rcond(struct problem *p)
{
    for (int64_t system = 0; system < p->count; system++) {
        int64_t form = random_below(4);
        for (int64_t i = 0; i < p->n; i++) {
            long double scale = form == 3 ? powl(10, 4 * uniform() - 2) : 1;
            for (int64_t j = 0; j < p->n; j++)
                put(p, system, i, j,
                    form == 0   ? i == j
                    : form == 1 ? (i == j) + random_number() / (4 * p->n)
                                : scale * random_number());
        }
    }
    for (int pass = 0; pass < 2; pass++) {
        /* The rows of a transpose are the columns of what is factored. */
        if (p->keeps_factors && p->transpose)
            problem_run(p, CALL_FACTOR);
        else if (p->keeps_factors)
            expect_rough_rcond(*p, CALL_FACTOR);
        expect_rough_rcond(*p, p->keeps_factors ? CALL_SOLVE_FACTORED : CALL_SOLVE);
        for (int64_t system = 0; pass == 0 && system < p->count; system++)
            scale_rows_at_random(p, system);
    }
}

static void rcond_is_within_a_factor_of_100_however_rows_are_scaled(void **state)
{
    (void)state;
    in_every_class(try_rcond, true);
}

enum flaw { NO_FLAW, NEEDS_REFINEMENT, ZERO_COLUMN, HOLDS_NAN };

static void spoil(const struct problem *p, int64_t system, enum flaw flaw)
{
    for (int64_t k = 0; k < p->n && flaw == NEEDS_REFINEMENT; k++)
        put(p, system, 0, k,
            operator_entry(p, system, 1, k) +
                1e3L * type_epsilon(p->type) * operator_entry(p, system, 0, k));
    for (int64_t k = 0; k < p->n && flaw == ZERO_COLUMN; k++)
        put(p, system, k, p->n / 2, 0);
    if (flaw == HOLDS_NAN)
        put(p, system, p->n - 1, 0, NAN);
}

static void solve_as_it_asks(struct problem *p, bool from_factors)
{
    if (from_factors)
        problem_run(p, CALL_FACTOR);
    problem_run(p, from_factors ? CALL_SOLVE_FACTORED : CALL_SOLVE);
}

static void expect_outcome(const struct problem *p, int64_t system, enum flaw flaw,
                           const char *clean_x)
{
    size_t bytes = p->x.bytes / (size_t)p->count, offset = (size_t)system * bytes;
    if (flaw >= ZERO_COLUMN) {
        expect_unsolved(p, system, flaw == HOLDS_NAN ? GPUSOLVE_NON_FINITE : GPUSOLVE_SINGULAR);
        return;
    }
    expect(p, system, p->results[system].status == GPUSOLVE_OK);
    if (flaw == NO_FLAW)
        expect(p, system, memcmp(p->x.data + offset, clean_x + offset, bytes) == 0);
    else
        expect_truthful(p, system, false);
    if (p->keeps_factors && !p->transpose && (flaw || system % 16 == 0))
        expect_factors(p, system);
}

static void try_scattered_flaws(struct problem *given)
{
    if (given->n == 1 || given->count == 1)
        return;
    bool from_factors = given->keeps_factors, is_half = given->n > 40 || random_below(2);
    struct problem p = problem_make((struct problem){
        .type = given->type,
        .n = given->n,
        .nrhs = given->nrhs,
        .count = is_half ? given->count : affordable_size(given->n > 20 ? 110 : 310),
        .layout = given->layout,
        .transpose = given->transpose,
        .x_in_b = random_below(4) > 0,
        .keeps_factors = from_factors || random_below(3)});
    p.lu_in_a = p.keeps_factors && random_below(4) > 0;
    for (int64_t system = 0; system < p.count; system++)
        put_easy(&p, system);
    solve_as_it_asks(&p, from_factors);
    expect_all_solved(&p);
    char *clean_x = memcpy(allocate(p.x.bytes), p.x.data, p.x.bytes);
    enum flaw *flaws = allocate((size_t)p.count * sizeof *flaws);
    for (int64_t system = 0, first = random_below(40); system < p.count; system++) {
        bool is_flawed = is_half ? random_below(2) : system % 100 == first;
        flaws[system] = !is_flawed        ? NO_FLAW
                        : random_below(3) ? NEEDS_REFINEMENT
                                          : ZERO_COLUMN + random_below(2);
        spoil(&p, system, flaws[system]);
    }
    solve_as_it_asks(&p, from_factors);
    for (int64_t system = 0; system < p.count; system++)
        expect_outcome(&p, system, flaws[system], clean_x);
    free(clean_x);
    free(flaws);
    problem_free(&p);
}

static void systems_that_need_examining_disturb_no_other(void **state)
{
    (void)state;
    in_every_class(try_scattered_flaws, false);
}

static void put_ties(const struct problem *p, int64_t system)
{
    int64_t form = random_below(3);
    for (int64_t k = 0; k < p->n * p->n; k++) {
        long double sign = random_below(2) ? 1 : -1;
        number value = form == 0   ? sign
                       : form == 1 ? sign * random_below(4)
                                   : sign * (1 + random_below(4) * type_epsilon(p->type));
        set(p, &p->a, system, k % p->n, k / p->n,
            type_is_complex(p->type) && random_below(2) ? I * value : value);
    }
}

static void try_ties(struct problem *given)
{
    struct problem shape = *given;
    shape.keeps_factors = true;
    struct problem p = problem_make(shape);
    /* Many small matrices of signs are singular. */
    for (int64_t system = 0; system < p.count; system++) {
        do
            put_ties(&p, system);
        while (true_rcond(&p, system, false) < 10 * type_epsilon(p.type) * (p.n > 300 ? 1 : 10));
    }
    solve_as_it_asks(&p, given->keeps_factors);
    expect_all_solved(&p);
    for (int64_t system = 0; system < p.count; system++) {
        expect(&p, system, p.results[system].status == GPUSOLVE_OK);
        for (int64_t j = 0; !type_is_complex(p.type) && j < p.n; j++)
            for (int64_t i = j + 1; i < p.n; i++)
                expect(&p, system, size_of(get(&p, &p.lu, system, i, j)) <= 1);
    }
    problem_free(&p);
}

static void ties_of_pivots_leave_no_multiplier_above_1(void **state)
{
    (void)state;
    in_every_class(try_ties, false);
}

static void a_full_row_among_sparse_ones_changes_no_pivot(void **state)
{
    (void)state;
    FOR_EACH_TYPE (type) {
        struct problem p =
            problem_make((struct problem){.type = type, .n = 32, .keeps_factors = true});
        for (int64_t k = 0; k < p.n * p.n; k++)
            put(&p, 0, k % p.n, k / p.n, k % p.n == 0 ? 2 : k % p.n == k / p.n);
        put(&p, 0, 1, 0, 0.5);
        put(&p, 0, 1, 1, 0.25);
        problem_run(&p, CALL_FACTOR);
        expect(&p, 0, p.results[0].status == GPUSOLVE_OK && p.pivots[0] == 1);
        expect_factors(&p, 0);
        problem_free(&p);
    }
}

/* In so big a batch the GPU lists the systems that are left, and of the larger ones it examines
 * a few with other teams than many. */
static void a_big_batch_examines_few_or_many(void **state)
{
    (void)state;
    static const int64_t shapes[][2] = {{3, 9000}, {7, 9000}, {34, 1200}};
    random_seed(7);
    for (size_t form = 0; form < (small_run ? 2 : 2 * COUNT_OF(shapes)); form++) {
        struct problem p = problem_make((struct problem){.type = GPUSOLVE_F64,
                                                         .n = shapes[form / 2][0],
                                                         .count = shapes[form / 2][1],
                                                         .keeps_factors = form == 2,
                                                         .x_in_b = true});
        int64_t every = form % 2 && !small_run ? 2 : 100;
        for (int64_t system = 0; system < p.count; system++) {
            put_easy(&p, system);
            spoil(&p, system, system % every ? NO_FLAW : NEEDS_REFINEMENT);
        }
        solve_as_it_asks(&p, p.keeps_factors);
        for (int64_t system = 0; system < p.count; system++) {
            expect_solved(&p, system);
            expect(&p, system, p.results[system].status == GPUSOLVE_OK);
            expect(&p, system, (p.results[system].refinements > 0) == (system % every == 0));
        }
        problem_free(&p);
    }
}

enum { FLAWS = HOLDS_NAN + 1 };

static void try_each_flaw(gpusolve_type type, int64_t n, bool is_long)
{
    struct problem p = problem_make((struct problem){.type = type,
                                                     .n = n,
                                                     .count = FLAWS + 3,
                                                     .gap = random_below(3),
                                                     .layout = (gpusolve_layout)random_below(2),
                                                     .x_in_b = random_below(2),
                                                     .in_a_crowd = is_long});
    for (int64_t system = 0; system < p.count; system++)
        put_easy(&p, system);
    scale_rows_at_random(&p, FLAWS);
    problem_run(&p, CALL_SOLVE);
    expect_all_solved(&p);
    char *clean_x = memcpy(allocate(p.x.bytes), p.x.data, p.x.bytes);
    for (int64_t system = 0; system < FLAWS; system++)
        spoil(&p, system, (enum flaw)system);
    problem_run(&p, CALL_SOLVE);
    for (int64_t system = 0; system < p.count; system++)
        expect_outcome(&p, system, system < FLAWS ? (enum flaw)system : NO_FLAW, clean_x);
    free(clean_x);
    problem_free(&p);
}

static void short_and_long_batches_find_each_flaw_at_every_small_size(void **state)
{
    (void)state;
    if (target.engine != GPUSOLVE_ENGINE_NATIVE || !target.on_device)
        skip();
    random_seed(8);
    for (int64_t n = 5; n <= 32; n++) {
        FOR_EACH_TYPE (type) {
            /* A small run takes about one size for each kernel. */
            if (small_run && (n & (n - 1)) && (type != GPUSOLVE_F64 || n % 6))
                continue;
            try_each_flaw(type, n, false);
            try_each_flaw(type, n, true);
        }
    }
}

int run_screen_tests(void)
{
    const struct CMUnitTest screen[] = {
        cmocka_unit_test(no_matrix_hides_from_the_screen),
        cmocka_unit_test(factors_of_another_matrix_do_not_hide_a_singular_one),
        cmocka_unit_test(rcond_is_within_a_factor_of_100_however_rows_are_scaled),
        cmocka_unit_test(systems_that_need_examining_disturb_no_other),
        cmocka_unit_test(a_big_batch_examines_few_or_many),
        cmocka_unit_test(short_and_long_batches_find_each_flaw_at_every_small_size),
        cmocka_unit_test(a_full_row_among_sparse_ones_changes_no_pivot),
        cmocka_unit_test(ties_of_pivots_leave_no_multiplier_above_1),
    };
    return cmocka_run_group_tests(screen, NULL, NULL);
}
