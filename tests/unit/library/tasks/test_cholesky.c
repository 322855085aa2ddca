/* Positive definite systems: solves, kept factors, failures, and matrices that are not Hermitian.
 */
#include "sweep.h"

#include "truth.h"

static struct job shape_of(gpusolve_task task, gpusolve_type type, int64_t n)
{
    return job_shape(GPUSOLVE_CHOLESKY, task, type, n);
}

static struct job solve_of(gpusolve_type type, int64_t n)
{
    return shape_of(GPUSOLVE_TASK_SOLVE, type, n);
}

static uint64_t checked_or_not(void)
{
    return random_below(3) ? 0 : GPUSOLVE_NO_CHECK;
}

static void packed_systems_are_solved(gpusolve_type type, int64_t n)
{
    for (int form = 0; form < 2; form++)
        job_try((struct job){.p = {.type = type,
                                   .n = n,
                                   .count = n <= 32 ? 37 : 2,
                                   .flags = form ? 0 : GPUSOLVE_NO_CHECK},
                             .method = GPUSOLVE_CHOLESKY});
}

static void every_triangle_is_solved_in_any_form(gpusolve_type type, int64_t n)
{
    for (int form = 0; form < 6; form++) {
        struct job shape = solve_of(type, n);
        shape.triangle = (gpusolve_triangle)(form % 3);
        shape.p.flags = form / 3 ? GPUSOLVE_NO_CHECK : 0;
        shape.p.flags |= random_below(3) ? 0 : GPUSOLVE_OVERWRITE_A;
        shape.p.x_in_b = random_below(3) == 0;
        job_try(shape);
    }
}

static void any_number_of_columns_is_solved(gpusolve_type type, int64_t n)
{
    const int64_t columns[] = {0, 2 + random_below(6), 8, 9, 65 + random_below(9)};
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        struct job shape = solve_of(type, n);
        shape.p.nrhs = columns[i];
        shape.has_no_b = columns[i] == 0;
        shape.p.count = 1 + random_below(3);
        shape.p.flags = checked_or_not();
        shape.p.x_in_b = random_below(3) == 0;
        job_try(shape);
    }
}

static void operands_may_be_shared(gpusolve_type type, int64_t n)
{
    for (int form = 0; form < 3; form++) {
        struct job shape =
            shape_of(form == 2 ? GPUSOLVE_TASK_SOLVE_FACTORED : GPUSOLVE_TASK_SOLVE, type, n);
        shape.p.count++;
        shape.p.flags = checked_or_not();
        shape.p.keeps_factors = random_below(3) == 0;
        struct job job = job_make(shape);
        if (form == 2)
            factor_by_lapack(&job);
        job_share(&job, form == 1 ? JOB_B : JOB_A);
        job_finish(&job);
    }
}

static void kept_factors_are_lapacks(gpusolve_type type, int64_t n)
{
    for (int form = 0; form < 6; form++) {
        struct job shape = shape_of(form / 3 ? GPUSOLVE_TASK_FACTOR : GPUSOLVE_TASK_SOLVE, type, n);
        shape.triangle = (gpusolve_triangle)(form % 3);
        shape.p.keeps_factors = true;
        shape.p.flags = checked_or_not();
        shape.p.lu_in_a = random_below(2);
        shape.p.x_in_b = random_below(3) == 0;
        job_try(shape);
    }
}

static void given_factors_solve(gpusolve_type type, int64_t n)
{
    for (int form = 0; form < 4; form++) {
        struct job shape = shape_of(GPUSOLVE_TASK_SOLVE_FACTORED, type, n);
        shape.triangle = form < 3 ? (gpusolve_triangle)form : shape.triangle;
        shape.p.flags = checked_or_not();
        shape.p.x_in_b = random_below(3) == 0;
        struct job job = job_make(shape);
        make_doubtful(&job, job.p.count - 1);
        if (form < 3)
            factor_by_lapack(&job);
        else
            job_factor(&job);
        job.p.withholds_a = random_below(4) == 0;
        job_finish(&job);
    }
}

static void bad_given_factors_are_found(gpusolve_type type, int64_t n)
{
    struct job shape = shape_of(GPUSOLVE_TASK_SOLVE_FACTORED, type, n);
    shape.p.count = 5;
    shape.p.flags = checked_or_not();
    shape.p.withholds_a = random_below(3) == 0;
    struct job job = job_make(shape);
    const struct problem *p = &job.p;
    factor_by_lapack(&job);
    int64_t k = random_below(n), other = random_below(n);
    set(p, &p->lu, 1, k, k, 0);
    job.members[1] = (struct member){.status = GPUSOLVE_SINGULAR, .info = (int32_t)k + 1};
    set(p, &p->lu, 3, k, other, NAN);
    set(p, &p->lu, 3, other, k, NAN);
    job.members[3].status = GPUSOLVE_NON_FINITE;
    /* The negative of a factor is one too. */
    for (int64_t i = 0; i < n * n; i++)
        set(p, &p->lu, 2, i % n, i / n, -get(p, &p->lu, 2, i % n, i / n));
    job_finish(&job);
}

/* The second matrix is unrelated, the third is singular with b in its range, and the fourth is not
 * Hermitian if it is whole. */
static void factors_of_another_matrix_break_no_promise(gpusolve_type type, int64_t n)
{
    struct job shape = shape_of(GPUSOLVE_TASK_SOLVE_FACTORED, type, n);
    shape.p.count = 4;
    struct job job = job_make(shape);
    const struct problem *p = &job.p;
    factor_by_lapack(&job);
    scale_system(&job, 1, -3, 1);
    for (int64_t j = 0; j < n; j++)
        set_pair(&job, 2, 0, j, j ? get(p, &p->a, 2, n - 1, j) : get(p, &p->a, 2, n - 1, n - 1));
    for (int64_t k = 0; k < n * p->nrhs; k++)
        set(p, &p->b, 2, k % n, k / n, 0);
    if (job.triangle == GPUSOLVE_WHOLE)
        set(p, &p->a, 3, 0, n - 1, get(p, &p->a, 3, 0, n - 1) + 0.01L);
    job_run(&job);
    expect_member(&job, 0);
    expect(p, 1, p->results[1].status == GPUSOLVE_INACCURATE);
    expect(p, 1, fabs(p->results[1].backward_error / true_backward_error(p, 1) - 1) < 1e-3);
    expect(p, 2, n == 1 || p->results[2].status != GPUSOLVE_OK);
    expect(p, 3, p->results[3].status <= GPUSOLVE_INACCURATE);
    expect_promise(&job, 3);
    job_free(&job);
}

static void failures_have_lapacks_info(gpusolve_type type, int64_t n)
{
    for (int form = 0; form < 2; form++) {
        struct job shape =
            shape_of(random_below(4) ? GPUSOLVE_TASK_SOLVE : GPUSOLVE_TASK_FACTOR, type, n);
        shape.p.count = 7;
        shape.p.flags = form ? GPUSOLVE_NO_CHECK : 0;
        shape.p.keeps_factors = random_below(2);
        shape.p.lu_in_a = random_below(4) == 0;
        struct job job = job_make(shape);
        make_failing(&job, 0, 0);
        make_failing(&job, 2, n - 1);
        /* The first of two, and a row of zeros. */
        int64_t k = random_below(n);
        if (k < n - 1)
            make_failing(&job, 3, n - 1);
        make_failing(&job, 3, k);
        make_failing(&job, 5, k);
        for (int64_t j = 0; j < n; j++)
            set_pair(&job, 5, k, j, 0);
        job_run(&job);
        for (int64_t system = 0; system < job.p.count; system++)
            expect(&job.p, system,
                   job.members[system].got_info == lapack_cholesky_info(&job, system));
        expect_job(&job);
        job_free(&job);
    }
}

/* One pivot cancels exactly, and one overflows. */
static void a_pivot_of_zero_or_nan_is_not_positive(gpusolve_type type, int64_t n)
{
    if (n < 2)
        return;
    struct job shape = solve_of(type, n);
    shape.p.count = 3;
    shape.p.flags = checked_or_not();
    shape.p.keeps_factors = random_below(2);
    struct job job = job_make(shape);
    int64_t k = 1 + random_below(n - 1), j = random_below(k);
    for (int64_t system = 0; system < 3; system += 2) {
        make_failing(&job, system, k);
        for (int64_t i = 0; i < n; i++) {
            set_pair(&job, system, k, i, 0);
            set_pair(&job, system, j, i, 0);
        }
        set_pair(&job, system, j, j, system ? 1 / extreme_of(type) : 4);
        set_pair(&job, system, k, j, system ? extreme_of(type) : 2);
        set_pair(&job, system, k, k, 1);
    }
    job_finish(&job);
}

static void bad_members_spoil_no_neighbour(gpusolve_type type, int64_t n)
{
    for (int form = 0; form < 2; form++) {
        struct job shape = solve_of(type, n);
        shape.p.count = n <= 32 ? 35 : 7;
        shape.p.flags = form ? GPUSOLVE_NO_CHECK : 0;
        shape.p.keeps_factors = random_below(3) == 0;
        shape.p.x_in_b = random_below(3) == 0;
        struct job job = job_make(shape);
        spoil_some(&job);
        job_finish(&job);
    }
}

static void non_finite_input_outranks_a_bad_pivot(gpusolve_type type, int64_t n)
{
    struct job shape = solve_of(type, n);
    shape.p.count = 3;
    shape.p.flags = checked_or_not();
    struct job job = job_make(shape);
    make_failing(&job, 0, 0);
    make_non_finite(&job, 0);
    make_failing(&job, 2, random_below(n));
    make_b_non_finite(&job, 2);
    job_finish(&job);
}

/* In one entry above the diagonal, or in the imaginary part of one on it. Returns the asymmetry
 * after rounding. */
static double make_unsymmetric(struct job *job, int64_t system, double asymmetry)
{
    const struct problem *p = &job->p;
    bool is_on_diagonal = type_is_complex(p->type) && (p->n == 1 || random_below(3) == 0);
    int64_t j = is_on_diagonal ? random_below(p->n) : 1 + random_below(p->n - 1);
    int64_t i = is_on_diagonal ? j : random_below(j);
    long double size = sqrtl(creall(get(p, &p->a, system, i, i) * get(p, &p->a, system, j, j)));
    set(p, &p->a, system, i, j,
        get(p, &p->a, system, i, j) + asymmetry * size * (is_on_diagonal ? I / 2 : 1));
    return (double)(size_of(get(p, &p->a, system, i, j) - conjl(get(p, &p->a, system, j, i))) /
                    size);
}

static double asymmetry_limit(gpusolve_type type)
{
    return type_is_single(type) ? 0x1p-12 : 0x1p-26;
}

static struct job whole_job(struct job shape, int64_t count)
{
    shape.triangle = GPUSOLVE_WHOLE;
    shape.p.count = count;
    return job_make(shape);
}

static bool is_always_symmetric(gpusolve_type type, int64_t n)
{
    return n == 1 && !type_is_complex(type);
}

static void an_unsymmetric_matrix_is_refused(gpusolve_type type, int64_t n)
{
    for (int form = 0; form < 3 && !is_always_symmetric(type, n); form++) {
        struct job shape = solve_of(type, n);
        shape.has_no_b = form == 2;
        shape.p.keeps_factors = form > 0 && random_below(2);
        shape.wants_logdets = form > 0 && random_below(2);
        struct job job = whole_job(shape, 5);
        for (int64_t system = 0; system < 5; system += 2) {
            make_unsymmetric(&job, system, system ? 2 * asymmetry_limit(type) : 0.5);
            job.members[system].status = GPUSOLVE_NOT_POSITIVE_DEFINITE;
        }
        /* No residual shows it with b = 0. */
        scale_system(&job, 0, 1, form == 1);
        scale_system(&job, 4, random_below(2) ? 0x1p-40L : 0x1p40L, 0);
        job_finish(&job);
    }
}

static void a_slightly_unsymmetric_matrix_is_solved_as_given(gpusolve_type type, int64_t n)
{
    if (is_always_symmetric(type, n))
        return;
    struct job job = whole_job(solve_of(type, n), 3);
    make_unsymmetric(&job, 0, type_epsilon(type));
    make_unsymmetric(&job, 1, 100 * type_epsilon(type));
    make_unsymmetric(&job, 2, asymmetry_limit(type) / 2);
    job_run(&job);
    expect_job(&job);
    expect_promise(&job, 2);
    job_free(&job);
}

static void asymmetry_is_a_backward_error_of_factors(gpusolve_type type, int64_t n)
{
    for (int form = 0; form < 3 && !is_always_symmetric(type, n); form++) {
        struct job shape = solve_of(type, n);
        shape.p.keeps_factors = form == 0;
        shape.wants_logdets = form == 1;
        shape.has_no_b = form == 2;
        struct job job = whole_job(shape, 2);
        const struct problem *p = &job.p;
        make_unsymmetric(&job, 0, type_epsilon(type));
        double asymmetry = make_unsymmetric(&job, 1, 0.75 * asymmetry_limit(type));
        job_run(&job);
        expect_member(&job, 0);
        expect(p, 1, fabs(p->results[1].backward_error / asymmetry - 1) < 0.01);
        expect(p, 1,
               p->results[1].status == GPUSOLVE_INACCURATE ||
                   asymmetry < 1.01 * gpusolve_error_bound(type, n));
        job_free(&job);
    }
}

static void without_checks_a_whole_matrix_is_its_lower_triangle(gpusolve_type type, int64_t n)
{
    struct job shape = solve_of(type, n);
    shape.p.flags = GPUSOLVE_NO_CHECK;
    shape.p.keeps_factors = random_below(2);
    struct job job = whole_job(shape, 2);
    const struct problem *p = &job.p;
    for (int64_t j = 0; j < n; j++) {
        for (int64_t i = 0; i < j; i++) {
            set(p, &p->a, 0, i, j, NAN);
            set(p, &p->a, 1, i, j, 7);
        }
        set(p, &p->a, 1, j, j, get(p, &p->a, 1, j, j) + I);
    }
    job_run(&job);
    for (int64_t k = 0; k < 2 * n; k++) {
        for (int64_t j = 0; j <= k % n; j++)
            set_pair(&job, k / n, k % n, j, get(p, &p->a, k / n, k % n, j));
    }
    expect_job(&job);
    job_free(&job);
}

/* Cholesky's digits do not depend on D, though what the checks can show of them does. */
static void scaling_both_sides_changes_no_digit(gpusolve_type type, int64_t n)
{
    for (int form = 0; form < 2; form++) {
        struct job shape = solve_of(type, n);
        shape.p.count = 2;
        shape.p.flags = form ? GPUSOLVE_EQUILIBRATE : checked_or_not();
        shape.p.keeps_factors = form == 0;
        shape.wants_logdets = true;
        struct job job = job_make(shape);
        const struct problem *p = &job.p;
        make_uneven(&job, 0, type_is_single(type) ? 3 : 10);
        make_uneven(&job, 1, type_is_single(type) ? 20 : 150);
        job_run(&job);
        expect_member(&job, 0);
        expect(p, 1, p->results[1].status <= GPUSOLVE_ILL_CONDITIONED);
        expect(p, 1, true_error(p, 1) <= gpusolve_tolerance(type));
        expect_logdet(&job, 1);
        if (p->keeps_factors)
            expect_cholesky_factor(&job, 1);
        job_free(&job);
    }
}

/* The diagonal and the first columns look even. The later half of the rows is a cluster, whose sums
 * are a few times those of the others, or n / 4 times. */
static void rows_that_only_look_even_are_solved(gpusolve_type type, int64_t n)
{
    struct job shape = solve_of(type, n);
    shape.p.count = 2;
    struct job job = job_make(shape);
    for (int64_t system = 0; system < 2; system++) {
        long double bond = system ? 0.5L : 4.0L / (long double)(n + 8);
        for (int64_t i = 0; i < n; i++) {
            for (int64_t j = 0; j <= i; j++)
                set_pair(&job, system, i, j, i == j ? 1 : j >= n / 2 ? bond : 0);
        }
    }
    job_run(&job);
    for (int64_t system = 0; system < 2; system++) {
        expect(&job.p, system, job.p.results[system].status == GPUSOLVE_OK);
        expect(&job.p, system, true_error(&job.p, system) <= gpusolve_tolerance(type));
    }
    /* The screen serves it, so its rcond is the rough one. */
    double rough = job.p.results[1].rcond;
    job.p.flags = GPUSOLVE_CONDITION;
    job_run(&job);
    double ratio = rough / job.p.results[1].rcond;
    expect(&job.p, 1, ratio > 0.01 && ratio < 100);
    expect(&job.p, 1, ratio != 1 || type_is_single(type) || n <= 128 || n > 512);
    job_free(&job);
}

static void extreme_magnitudes_are_solved(gpusolve_type type, int64_t n)
{
    for (int form = 0; form < 2; form++) {
        struct job shape =
            shape_of(form ? GPUSOLVE_TASK_SOLVE_FACTORED : GPUSOLVE_TASK_SOLVE, type, n);
        shape.p.count = 5;
        shape.p.flags = checked_or_not();
        shape.p.keeps_factors = random_below(2);
        struct job job = job_make(shape);
        long double large = extreme_of(type);
        scale_system(&job, 0, large, large);
        scale_system(&job, 1, 1 / large, 1 / large);
        scale_system(&job, 2, 1 / large, 1);
        scale_system(&job, 3, large, 1e3L);
        scale_system(&job, 4, 1 / large, large);
        job.members[4] = (struct member){.status = GPUSOLVE_NON_FINITE, .has_bad_b = true};
        if (form)
            factor_by_lapack(&job);
        job_finish(&job);
    }
}

static void every_flag_does_its_work(gpusolve_type type, int64_t n)
{
    const uint64_t flags[] = {GPUSOLVE_REFINE, GPUSOLVE_CONDITION, GPUSOLVE_EQUILIBRATE,
                              GPUSOLVE_EQUILIBRATE | GPUSOLVE_NO_CHECK};
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        bool is_given = i < 2 && random_below(3) == 0;
        struct job shape =
            shape_of(is_given ? GPUSOLVE_TASK_SOLVE_FACTORED : GPUSOLVE_TASK_SOLVE, type, n);
        shape.p.count = 2;
        shape.p.flags = flags[i];
        struct job job = job_make(shape);
        make_doubtful(&job, 0);
        if (is_given)
            factor_by_lapack(&job);
        job_run(&job);
        expect_job(&job);
        if (flags[i] == GPUSOLVE_REFINE)
            expect(&job.p, 0, true_error(&job.p, 0) <= 4 * type_epsilon(type));
        job_free(&job);
    }
}

static void graphs_and_plans_repeat_the_bits(gpusolve_type type, int64_t n)
{
    struct job shape = shape_of((gpusolve_task)random_below(3), type, n);
    shape.p.count++;
    shape.p.flags = checked_or_not();
    try_every_way(shape);
}

static void sizes_may_be_mixed(gpusolve_type type, int64_t n)
{
    struct job shape = solve_of(type, n);
    shape.p.flags = checked_or_not();
    try_mixed_sizes(shape);
}

static void graphs_and_plans_take_mixed_sizes(gpusolve_type type, int64_t n)
{
    struct job shape = solve_of(type, n);
    shape.way = (enum way)(1 + random_below(WAYS - 1));
    try_mixed_sizes(shape);
}

static void cholesky_many_systems_are_solved(void **state)
{
    (void)state;
    const int64_t sizes[] = {3, 1, 2, 4, 8, 11, 16, 32};
    random_seed(1);
    for (size_t i = 0; i < (takes_every_case() ? COUNT_OF(sizes) : 1); i++) {
        struct job shape = solve_of((gpusolve_type)(1 + (i + 1) % 4), sizes[i]);
        shape.p.nrhs = i % 4 == 1 ? 3 : 1;
        try_many_systems(shape);
    }
}

static void try_alone(gpusolve_type type, int64_t n, int form)
{
    struct job shape = solve_of(type, n);
    shape.triangle = (gpusolve_triangle)(form % 3);
    shape.p.count = 1;
    shape.p.nrhs = form % 2 ? 3 : 1;
    shape.p.keeps_factors = shape.wants_logdets = form % 2;
    struct job job = job_make(shape);
    job_run(&job);
    expect_job(&job);
    make_failing(&job, 0, n - 1 - random_below(n / 2));
    job_finish(&job);
}

static void cholesky_one_system_of_many_tiles_is_solved(void **state)
{
    (void)state;
    if (small_run)
        skip();
    const int64_t sizes[] = {385, 512, 1000, 1089};
    random_seed(2);
    for (int form = 0; form < (takes_every_case() ? 8 : 1); form++)
        try_alone((gpusolve_type)(1 + (form + form / 4 + 1) % 4), sizes[form % 4], form);
}

/* On a GPU, their residuals are products with slices of A. A wrong one would leave a sound
 * system to the examination, whose rcond is another, or hide that an unsymmetric one needs a step.
 */
static void cholesky_many_columns_of_one_system_are_screened(void **state)
{
    (void)state;
    target_context();
    if (!target.on_device || target.engine == GPUSOLVE_ENGINE_VENDOR)
        skip();
    random_seed(4);
    for (int form = 0; form < (small_run ? 1 : 3); form++) {
        struct job shape = solve_of(form % 2 ? GPUSOLVE_C128 : GPUSOLVE_F64, 1027 + form);
        shape.triangle = (gpusolve_triangle)form;
        shape.p.count = 1;
        shape.p.nrhs = 258;
        shape.p.flags = GPUSOLVE_CONDITION;
        struct job job = job_make(shape);
        job_run(&job);
        double examined = job.p.results[0].rcond;
        job.p.flags = 0;
        job_run(&job);
        expect_job(&job);
        expect(&job.p, 0, job.p.results[0].rcond != examined);
        if (shape.triangle == GPUSOLVE_WHOLE) {
            make_unsymmetric(&job, 0, asymmetry_limit(shape.p.type) / 2);
            job_run(&job);
            expect_job(&job);
            expect(&job.p, 0, job.p.results[0].refinements > 0);
        }
        job_free(&job);
    }
}

static void cholesky_huge_system_is_solved_in_panels(void **state)
{
    (void)state;
    const int64_t sizes[] = {4097, 4230, 4160, 4101, 6200};
    target_context();
    if (!takes_every_case() || target.backend == GPUSOLVE_BACKEND_CPU)
        skip();
    random_seed(3);
    for (int form = 0; form < (full_run ? 5 : 2); form++)
        try_alone((gpusolve_type)(1 + (form + 1) % 4), sizes[form], form);
}

static void cholesky_ignores_pivots_in_the_short_calls(void **state)
{
    (void)state;
    struct arrays {
        double a[4], factor[4], b[2];
        int32_t pivots[2];
        gpusolve_result results[2];
    } host = {.a = {4, 2, NAN, 17}, .factor = {9, 9, 9, 9}, .b = {8, 36}, .pivots = {-5, 77}};
    gpusolve_context *context = target_context();
    struct arrays *sent = target_send(&host, sizeof host);
    const gpusolve_options options = {.size = sizeof options,
                                      .engine = target.engine,
                                      .layout = GPUSOLVE_ROW_MAJOR,
                                      .method = GPUSOLVE_CHOLESKY,
                                      .triangle = GPUSOLVE_UPPER};
    const gpusolve_batch batch = {.size = sizeof batch,
                                  .type = GPUSOLVE_F64,
                                  .n = 2,
                                  .nrhs = 1,
                                  .count = 1,
                                  .a = sent->a,
                                  .b = sent->b,
                                  .x = sent->b,
                                  .lu = sent->factor,
                                  .pivots = sent->pivots};
    assert_succeeds(gpusolve_factor(context, &batch, sent->results, &options));
    assert_succeeds(gpusolve_solve_factored(context, &batch, 0, sent->results + 1, &options));
    target_fetch(&host, sent, sizeof host);
    assert_memory_equal(host.factor, ((double[]){2, 1, 9, 4}), sizeof host.factor);
    assert_memory_equal(host.b, ((double[]){1, 2}), sizeof host.b);
    assert_memory_equal(host.pivots, ((int32_t[]){-5, 77}), sizeof host.pivots);
    assert_int_equal(host.results[0].status, GPUSOLVE_OK);
    assert_int_equal(host.results[1].status, GPUSOLVE_OK);
}

static void cholesky_refuses_bad_arguments(void **state)
{
    (void)state;
    const gpusolve_error bad = GPUSOLVE_ERROR_ARGUMENT;
    struct problem p =
        problem_make((struct problem){.type = GPUSOLVE_F64, .n = 2, .keeps_factors = true});
    gpusolve_batch batch = problem_batch(&p);
    gpusolve_options options = {.size = sizeof options, .method = (gpusolve_method)2};
    assert_refused(gpusolve_solve_batch(p.context, &batch, p.results, &options), bad,
                   "unknown method 2");
    options.method = GPUSOLVE_LU;
    options.triangle = GPUSOLVE_LOWER;
    assert_refused(gpusolve_solve_batch(p.context, &batch, p.results, &options), bad,
                   "only Cholesky takes one triangle");
    options.method = GPUSOLVE_CHOLESKY;
    assert_refused(
        gpusolve_solve_factored(p.context, &batch, GPUSOLVE_TRANSPOSE, p.results, &options), bad,
        "takes no transpose");
    options.flags = GPUSOLVE_EQUILIBRATE;
    assert_refused(gpusolve_factor(p.context, &batch, p.results, &options), bad, "equilibrated");
    options.flags = 0;
    batch.lu = NULL;
    assert_refused(gpusolve_factor(p.context, &batch, p.results, &options), bad, "factors is NULL");
    options.triangle = (gpusolve_triangle)3;
    assert_refused(gpusolve_solve_batch(p.context, &batch, p.results, &options), bad,
                   "unknown triangle 3");
    assert_string_equal(gpusolve_status_name(GPUSOLVE_NOT_POSITIVE_DEFINITE),
                        "not_positive_definite");
    problem_free(&p);
}

int run_cholesky_tests(void)
{
    const struct CMUnitTest cholesky[] = {
        SWEEPS("cholesky", packed_systems_are_solved),
        SWEEPS("cholesky", every_triangle_is_solved_in_any_form),
        SWEEPS("cholesky", any_number_of_columns_is_solved),
        SWEEPS("cholesky", operands_may_be_shared),
        SWEEPS("cholesky", kept_factors_are_lapacks),
        SWEEPS("cholesky", given_factors_solve),
        SWEEPS("cholesky", bad_given_factors_are_found),
        SWEEPS("cholesky", factors_of_another_matrix_break_no_promise),
        SWEEPS("cholesky", failures_have_lapacks_info),
        SWEEPS("cholesky", a_pivot_of_zero_or_nan_is_not_positive),
        SWEEPS("cholesky", bad_members_spoil_no_neighbour),
        SWEEPS("cholesky", non_finite_input_outranks_a_bad_pivot),
        SWEEPS("cholesky", an_unsymmetric_matrix_is_refused),
        SWEEPS("cholesky", a_slightly_unsymmetric_matrix_is_solved_as_given),
        SWEEPS("cholesky", asymmetry_is_a_backward_error_of_factors),
        SWEEPS("cholesky", without_checks_a_whole_matrix_is_its_lower_triangle),
        SWEEPS("cholesky", scaling_both_sides_changes_no_digit),
        SWEEPS("cholesky", rows_that_only_look_even_are_solved),
        SWEEPS("cholesky", extreme_magnitudes_are_solved),
        SWEEPS("cholesky", every_flag_does_its_work),
        SWEEPS("cholesky", sizes_may_be_mixed),
        SWEEPS("cholesky", graphs_and_plans_repeat_the_bits),
        SWEEPS("cholesky", graphs_and_plans_take_mixed_sizes),
        cmocka_unit_test(cholesky_many_systems_are_solved),
        cmocka_unit_test(cholesky_one_system_of_many_tiles_is_solved),
        cmocka_unit_test(cholesky_many_columns_of_one_system_are_screened),
        cmocka_unit_test(cholesky_huge_system_is_solved_in_panels),
        cmocka_unit_test(cholesky_ignores_pivots_in_the_short_calls),
        cmocka_unit_test(cholesky_refuses_bad_arguments),
    };
    return cmocka_run_group_tests(cholesky, NULL, NULL);
}
