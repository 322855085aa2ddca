/* Double-precision answers from single-precision factors, and the way back where those fail. The
 * promise on systems of every condition is tested in test_promise.c. */
#include "sweep.h"

#include <stdlib.h>
#include <string.h>

#include "truth.h"

/* Each side of the sizes at which kernels change. */
static const int64_t sizes[] = {1,  2,  3,  4,   5,   8,   13,  16,      17,  32,  33,
                                47, 64, 65, 100, 128, 129, 168, TILED_N, 257, 321, 520};

/* Runs the check with both methods and both types; above n = 33, with two of the four unless the
 * run takes every case. */
static void for_sizes(int64_t least_n, void (*check)(struct job shape))
{
    const char *seed = getenv("GPUSOLVE_TEST_SEED");
    int64_t most_n = small_run || strcmp(target.name, "lapack") == 0 ? 47
                     : takes_every_case()                            ? INT64_MAX
                                                                     : 129;
    target_context();
    for (size_t i = 0; i < COUNT_OF(sizes) && sizes[i] <= most_n; i++) {
        for (int form = 0; sizes[i] >= least_n && form < 4; form++) {
            if (sizes[i] > 33 && !takes_every_case() && (form + form / 2 + i) % 2)
                continue;
            random_seed((seed ? strtoull(seed, NULL, 10) * 10000 : 0) + 4 * i + (size_t)form);
            struct job shape = job_shape((gpusolve_method)(form % 2), GPUSOLVE_TASK_SOLVE,
                                         form / 2 ? GPUSOLVE_C128 : GPUSOLVE_F64, sizes[i]);
            shape.factor_type = GPUSOLVE_FACTOR_SINGLE;
            check(shape);
        }
    }
}

static void every_form(struct job shape)
{
    job_try(shape);

    struct job in_place = shape;
    in_place.p.x_in_b = true;
    in_place.p.nrhs = 1 + random_below(shape.p.n <= 65 ? 40 : 5);
    struct job job = job_make(in_place);
    spoil_some(&job);
    job_finish(&job);

    job = job_make(shape);
    job_share(&job, (int)random_below(2));
    job_finish(&job);

    shape.task = GPUSOLVE_TASK_INVERT;
    shape.p.count = shape.p.count < 3 ? shape.p.count : 2;
    if (shape.p.n <= 65 || shape.p.n == 129)
        job_try(shape);
}

static void single_factors_serve_every_form_of_call(void **state)
{
    (void)state;
    for_sizes(1, every_form);
}

static void single_factors_repeat_to_the_bit_in_calls_graphs_and_plans(void **state)
{
    (void)state;
    for_sizes(1, try_every_way);
}

static void mixed_sizes(struct job shape)
{
    shape.way = (enum way)random_below(WAYS);
    try_mixed_sizes(shape);
}

static void single_factors_serve_mixed_sizes(void **state)
{
    (void)state;
    for_sizes(3, mixed_sizes);
}

static void wide_range(struct job shape)
{
    /* A whole column of the answer may leave single precision's range too. */
    static const long double scales[][2] = {{1e200L, 1e200L}, {1e-200L, 1e-200L}, {1e200L, 1},
                                            {1e-200L, 1},     {1, 1e-200L},       {1e-42L, 1e42L}};
    shape.p.count = COUNT_OF(scales) + 1;
    struct job job = job_make(shape);
    for (size_t i = 0; i < COUNT_OF(scales); i++)
        scale_system(&job, (int64_t)i, scales[i][0], scales[i][1]);
    /* Cholesky's uneven rows are uneven columns too, which raise the condition. */
    make_uneven(&job, COUNT_OF(scales), job.method == GPUSOLVE_LU ? 660 : 4);
    job_finish(&job);
}

static void single_factors_scale_entries_beyond_their_range(void **state)
{
    (void)state;
    for_sizes(1, wide_range);
}

static void *copy_of(const void *data, size_t bytes)
{
    return memcpy(allocate(bytes), data, bytes);
}

/* Whatever does not come from single-precision factors must be what it is without the try. The
 * GPU takes other kernels after one, which round otherwise, so there it must keep the promise. */
static void run_beside_same(struct job *job)
{
    const struct problem *p = &job->p;
    const size_t count = (size_t)p->count, x_bytes = p->x.bytes / count;
    if (target.backend == GPUSOLVE_BACKEND_CUDA) {
        job_run(job);
        for (int64_t system = 0; p->n <= 65 && system < p->count; system++)
            expect_promise(job, system);
        return;
    }
    job->factor_type = GPUSOLVE_FACTOR_SAME;
    job_run(job);
    char *x = copy_of(p->x.data, p->x.bytes);
    gpusolve_result *results = copy_of(p->results, count * sizeof *results);
    double *errors = copy_of(p->errors, count * sizeof *errors);
    struct member *members = copy_of(job->members, count * sizeof *members);
    job->factor_type = GPUSOLVE_FACTOR_SINGLE;
    job_run(job);
    for (size_t i = 0; i < count; i++) {
        const int64_t system = (int64_t)i;
        expect(p, system, members[i].got_factors == GPUSOLVE_FACTOR_SAME);
        expect(p, system, job->members[i].got_info == members[i].got_info);
        expect(p, system, p->results[i].status == results[i].status);
        if (job->members[i].got_factors == GPUSOLVE_FACTOR_SINGLE)
            continue;
        expect(p, system, memcmp(p->x.data + i * x_bytes, x + i * x_bytes, x_bytes) == 0);
        expect(p, system,
               memcmp((char *)&p->results[i], (char *)&results[i], sizeof *results) == 0);
        expect(p, system, memcmp((char *)&p->errors[i], (char *)&errors[i], sizeof *errors) == 0);
    }
    free(x);
    free(results);
    free(errors);
    free(members);
}

static void make_unsymmetric(struct job *job, int64_t system)
{
    const struct problem *p = &job->p;
    if (job->method == GPUSOLVE_LU || job->triangle != GPUSOLVE_WHOLE)
        return;
    /* Refinement against the whole would make up for so little. */
    set(p, &p->a, system, 0, p->n - 1, get(p, &p->a, system, 0, p->n - 1) + 1e-4L);
    job->members[system].status = GPUSOLVE_NOT_POSITIVE_DEFINITE;
}

static void bad_members(struct job shape)
{
    shape.p.count = 8;
    shape.triangle = random_below(2) ? GPUSOLVE_WHOLE : shape.triangle;
    struct job job = job_make(shape);
    make_failing(&job, 1, random_below(shape.p.n));
    make_non_finite(&job, 2);
    make_unsymmetric(&job, 3);
    make_b_non_finite(&job, 5);
    make_doubtful(&job, 6);
    run_beside_same(&job);
    expect_job(&job);
    job_free(&job);
}

static void single_falls_back_to_same_and_spoils_no_neighbour(void **state)
{
    (void)state;
    for_sizes(2, bad_members);
    /* The CPU would give a last system of this size all of its threads. */
    struct job shape =
        job_shape(GPUSOLVE_LU, GPUSOLVE_TASK_SOLVE, GPUSOLVE_F64, affordable_size(400));
    bad_members(shape);
}

/* The last row becomes the first, but for `apart` times itself. With Cholesky, so does the last
 * column. Each b is then a column of A, so refinement converges on it whatever the factors are. */
static void repeat_first_row(struct job *job, int64_t system, long double apart)
{
    const struct problem *p = &job->p;
    const int64_t last = p->n - 1;
    for (int64_t j = 0; j < p->n; j++) {
        number entry = get(p, &p->a, system, 0, j);
        if (job->method == GPUSOLVE_LU)
            set(p, &p->a, system, last, j, entry + apart * get(p, &p->a, system, last, j));
        else
            set_pair(job, system, last, j,
                     j < last ? entry : get(p, &p->a, system, 0, 0) * (1 + apart));
    }
    for (int64_t j = 0; j < p->nrhs; j++)
        for (int64_t i = 0; i < p->n; i++)
            set(p, &p->b, system, i, j, get(p, &p->a, system, i, j % p->n));
}

static void b_in_range(struct job shape)
{
    static const long double distances[] = {0,     0x1p-50L, 1e-13L, 1e-11L,
                                            1e-8L, 1e-7L,    1e-6L,  1e-3L};
    shape.p.count = COUNT_OF(distances);
    shape.p.nrhs = 1 + random_below(2);
    struct job job = job_make(shape);
    const struct problem *p = &job.p;
    for (int64_t system = 0; system < p->count; system++)
        repeat_first_row(&job, system, distances[system]);
    run_beside_same(&job);
    expect(p, 0, p->results[0].status > GPUSOLVE_UNCHECKED);
    for (int64_t system = 0; system < p->count; system++) {
        if (distances[system] <= 1e-11L)
            expect_same(&job, system);
        if (job.members[system].got_factors == GPUSOLVE_FACTOR_SINGLE && p->n <= 65)
            expect(p, system, true_error(p, system) <= p->errors[system]);
    }
    expect_single(&job, p->count - 1);
    job_free(&job);
}

static void single_factors_hide_no_singular_matrix_whose_b_is_in_its_range(void **state)
{
    (void)state;
    for_sizes(2, b_in_range);
}

static void zero_columns(struct job shape)
{
    shape.p.count = 3;
    shape.p.nrhs = 2;
    struct job job = job_make(shape);
    repeat_first_row(&job, 2, 1e-12L);
    for (int64_t i = 0; i < job.p.n; i++)
        for (int64_t k = 1; k < 6; k++)
            set(&job.p, &job.p.b, k / 2, i, k % 2, 0);
    run_beside_same(&job);
    expect_single(&job, 0);
    expect_single(&job, 1);
    expect_same(&job, 2);
    job_free(&job);
}

static void single_factors_are_probed_even_where_b_is_zero(void **state)
{
    (void)state;
    for_sizes(2, zero_columns);
}

/* Sums of terms of one sign round far worse than others. */
static void single_factors_serve_a_positive_matrix_with_a_positive_answer(void **state)
{
    (void)state;
    target_context();
    random_seed(2);
    struct job job = job_make((struct job){.p = {.type = GPUSOLVE_F64, .n = affordable_size(2000)},
                                           .factor_type = GPUSOLVE_FACTOR_SINGLE});
    const struct problem *p = &job.p;
    for (int64_t i = 0; i < p->n; i++) {
        number sum = 0;
        for (int64_t j = 0; j < p->n; j++) {
            set(p, &p->a, 0, i, j, 1 + random_number() / 64 + (i == j ? 10 : 0));
            sum += get(p, &p->a, 0, i, j);
        }
        set(p, &p->b, 0, i, 0, sum);
    }
    job_run(&job);
    expect_solved(p, 0);
    expect(p, 0, job.members[0].got_factors == GPUSOLVE_FACTOR_SINGLE);
    job_free(&job);
}

static void single_is_not_tried_where_more_than_x_is_promised(void **state)
{
    (void)state;
    static const struct job kinds[] = {
        {.p.flags = GPUSOLVE_NO_CHECK},
        {.p.flags = GPUSOLVE_REFINE},
        {.p.flags = GPUSOLVE_EQUILIBRATE},
        {.p.flags = GPUSOLVE_CONDITION},
        {.p.keeps_factors = true},
        {.p.type = GPUSOLVE_F32},
        {.p.type = GPUSOLVE_C64},
        {.task = GPUSOLVE_TASK_FACTOR},
        {.task = GPUSOLVE_TASK_SOLVE_FACTORED},
        {.task = GPUSOLVE_TASK_INVERT, .p.keeps_factors = true},
        {.wants_logdets = true},
        {.has_no_b = true},
    };
    target_context();
    for (size_t i = 0; i < 2 * COUNT_OF(kinds); i++) {
        struct job shape = kinds[i / 2];
        shape.method = (gpusolve_method)(i % 2);
        shape.p.type = shape.p.type ? shape.p.type : GPUSOLVE_F64;
        shape.p.n = affordable_size(i % 3 ? 20 : 70);
        shape.p.count = 2;
        random_seed(i);
        struct job job = job_make(shape);
        if (job.task == GPUSOLVE_TASK_SOLVE_FACTORED)
            job_factor(&job);
        job_run(&job);
        uint64_t by_default = job.digest;
        job.factor_type = GPUSOLVE_FACTOR_SINGLE;
        job_run(&job);
        expect(&job.p, 0, job.digest == by_default);
        expect_same(&job, 0);
        expect_same(&job, 1);
        job_free(&job);
    }
}

/* The graph of one factor type must not serve another. */
static void single_and_same_take_turns_on_one_shape(void **state)
{
    (void)state;
    target_context();
    random_seed(1);
    struct job job = job_make((struct job){
        .p = {.type = GPUSOLVE_F64, .n = affordable_size(TILED_N), .count = 1}, .way = BY_GRAPH});
    for (int turn = 0; turn < 4; turn++) {
        job.factor_type = turn % 2 ? GPUSOLVE_FACTOR_SAME : GPUSOLVE_FACTOR_SINGLE;
        job_run(&job);
        (turn % 2 ? expect_same : expect_single)(&job, 0);
    }
    job.factor_type = GPUSOLVE_FACTOR_AUTO;
    job_run(&job);
    expect_same(&job, 0);
    job_free(&job);
}

static void single_is_an_option_of_the_short_calls_too(void **state)
{
    (void)state;
    double a[] = {4, 1, 1, 3}, b[] = {6, 7}, x[2] = {0};
    gpusolve_result result;
    int32_t used = 0;
    gpusolve_options options = {.size = sizeof options,
                                .engine = target.engine,
                                .factor_type = GPUSOLVE_FACTOR_SINGLE,
                                .factors_used = &used};
    gpusolve_context *context = target_context();
    assert_succeeds(
        gpusolve_solve(context, GPUSOLVE_F64, 2, 1, a, 0, b, 0, x, 0, &result, &options));
    assert_int_equal(used, GPUSOLVE_FACTOR_SINGLE);
    assert_true(fabs(x[0] - 1) < 1e-14 && fabs(x[1] - 2) < 1e-14);
    options.factor_type = GPUSOLVE_FACTOR_SINGLE + 1;
    assert_refused(gpusolve_solve(context, GPUSOLVE_F64, 2, 1, a, 0, b, 0, x, 0, &result, &options),
                   GPUSOLVE_ERROR_ARGUMENT, "unknown factor type 3");
}

static void single_factors_serve_one_large_system(void **state)
{
    (void)state;
    static const struct job shapes[] = {
        {.p = {.type = GPUSOLVE_F64, .n = 1100, .nrhs = 3}, .way = BY_PLAN},
        {.p = {.type = GPUSOLVE_C128, .n = 1101, .gap = 1, .x_in_b = true},
         .layouts = {GPUSOLVE_ROW_MAJOR}},
        {.p = {.type = GPUSOLVE_F64, .n = 1099}, .method = GPUSOLVE_CHOLESKY, .way = BY_CAPTURE},
        {.p = {.type = GPUSOLVE_C128, .n = 1100, .nrhs = 2},
         .method = GPUSOLVE_CHOLESKY,
         .triangle = GPUSOLVE_UPPER},
        {.p = {.type = GPUSOLVE_C128, .n = 2500}},
        {.p = {.type = GPUSOLVE_F64, .n = 2503},
         .method = GPUSOLVE_CHOLESKY,
         .triangle = GPUSOLVE_LOWER},
        {.p = {.type = GPUSOLVE_F64, .n = 4200}},
        {.p = {.type = GPUSOLVE_F64, .n = 4200}, .method = GPUSOLVE_CHOLESKY},
    };
    target_context();
    if (target.backend != GPUSOLVE_BACKEND_CUDA || small_run)
        skip();
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        random_seed(i);
        struct job job = job_make(shapes[i]);
        job.factor_type = GPUSOLVE_FACTOR_SINGLE;
        /* With no heavy entries, every pivot is searched for, and refinement takes several steps.
         */
        if (job.method == GPUSOLVE_LU)
            set_random(&job.p, &job.p.a);
        job_run(&job);
        expect_single(&job, 0);
        if (job.p.n < 4000) {
            uint64_t first = job.digest;
            job_run(&job);
            expect(&job.p, 0, job.digest == first);
            repeat_first_row(&job, 0, 1e-11L);
            run_beside_same(&job);
            expect_same(&job, 0);
        }
        job_free(&job);
    }
}

/* Its factors are exact, so refinement would converge. Only the last panel is not watched. */
static void single_factors_are_given_up_at_a_small_pivot(void **state)
{
    (void)state;
    target_context();
    if (target.engine != GPUSOLVE_ENGINE_NATIVE || small_run)
        skip();
    for (int form = 0; form < 4; form++) {
        random_seed((uint64_t)form);
        struct job job =
            job_make((struct job){.p = {.type = GPUSOLVE_F64, .n = form % 2 ? 4200 : 2600},
                                  .method = (gpusolve_method)(form % 2),
                                  .factor_type = GPUSOLVE_FACTOR_SINGLE,
                                  .way = form % 2 ? BY_CALL : BY_PLAN});
        const struct problem *p = &job.p;
        const int64_t corner = form / 2 ? p->n - 2 : 0;
        for (int64_t k = 0; k < p->n * p->n; k++)
            set(p, &p->a, 0, k % p->n, k / p->n, k % p->n == k / p->n);
        for (int k = 1; k < 4; k++)
            set(p, &p->a, 0, corner + k % 2, corner + k / 2, k < 3 ? 1 : 1 + 0x1p-20L);
        job_run(&job);
        (corner ? expect_single : expect_same)(&job, 0);
        expect(p, 0, p->results[0].status == GPUSOLVE_OK);
        expect_solved(p, 0);
        job_free(&job);
    }
}

/* A takes 30.5 MiB. */
static void single_factors_need_room_for_half_a_copy(void **state)
{
    (void)state;
    target_context();
    if (target.engine != GPUSOLVE_ENGINE_NATIVE || !target.on_device || small_run)
        skip();
    random_seed(1);
    struct job job = job_make(
        (struct job){.p = {.type = GPUSOLVE_F64, .n = 2000, .context = context_with(28 << 20)},
                     .factor_type = GPUSOLVE_FACTOR_SINGLE});
    struct problem *p = &job.p;
    assert_refused(problem_try(p, CALL_SOLVE), GPUSOLVE_ERROR_MEMORY, "can have 28 MiB");
    job_run(&job);
    expect_single(&job, 0);
    repeat_first_row(&job, 0, 1e-12L);
    job_run(&job);
    expect(p, 0, job.members[0].got_factors == GPUSOLVE_FACTOR_SINGLE);
    expect(p, 0,
           p->results[0].status == GPUSOLVE_ILL_CONDITIONED ||
               p->results[0].status == GPUSOLVE_INACCURATE);
    /* A caller's graph has memory of its own. */
    job.way = BY_CAPTURE;
    job_run(&job);
    expect_same(&job, 0);
    job.way = BY_CALL;
    set(p, &p->a, 0, 5, 7, NAN);
    job_run(&job);
    expect_unsolved(p, 0, GPUSOLVE_NON_FINITE);
    gpusolve_destroy(p->context);
    job_free(&job);
}

static void single_factors_that_fail_on_host_arrays_name_the_lack_of_room(void **state)
{
    (void)state;
    target_context();
    if (target.engine != GPUSOLVE_ENGINE_NATIVE || target.on_device || small_run)
        skip();
    random_seed(1);
    struct job job = job_make((struct job){.p = {.type = GPUSOLVE_F64, .n = 2000}});
    gpusolve_context *context = context_with(28 << 20);
    const gpusolve_batch batch = problem_batch(&job.p);
    const gpusolve_options options = {.size = sizeof options,
                                      .factor_type = GPUSOLVE_FACTOR_SINGLE};
    assert_succeeds(gpusolve_solve_batch(context, &batch, job.p.results, &options));
    assert_int_equal(job.p.results[0].status, GPUSOLVE_OK);
    repeat_first_row(&job, 0, 1e-12L);
    assert_refused(gpusolve_solve_batch(context, &batch, job.p.results, &options),
                   GPUSOLVE_ERROR_MEMORY, "no room for 31 MiB of double-precision");
    gpusolve_destroy(context);
    job_free(&job);
}

int run_single_tests(void)
{
    const struct CMUnitTest single[] = {
        cmocka_unit_test(single_factors_serve_every_form_of_call),
        cmocka_unit_test(single_factors_repeat_to_the_bit_in_calls_graphs_and_plans),
        cmocka_unit_test(single_factors_serve_mixed_sizes),
        cmocka_unit_test(single_factors_scale_entries_beyond_their_range),
        cmocka_unit_test(single_falls_back_to_same_and_spoils_no_neighbour),
        cmocka_unit_test(single_factors_hide_no_singular_matrix_whose_b_is_in_its_range),
        cmocka_unit_test(single_factors_are_probed_even_where_b_is_zero),
        cmocka_unit_test(single_factors_serve_a_positive_matrix_with_a_positive_answer),
        cmocka_unit_test(single_is_not_tried_where_more_than_x_is_promised),
        cmocka_unit_test(single_and_same_take_turns_on_one_shape),
        cmocka_unit_test(single_is_an_option_of_the_short_calls_too),
        cmocka_unit_test(single_factors_serve_one_large_system),
        cmocka_unit_test(single_factors_are_given_up_at_a_small_pivot),
        cmocka_unit_test(single_factors_need_room_for_half_a_copy),
        cmocka_unit_test(single_factors_that_fail_on_host_arrays_name_the_lack_of_room),
    };
    return cmocka_run_group_tests(single, NULL, NULL);
}
