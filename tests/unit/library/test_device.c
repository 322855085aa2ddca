/* Host arrays on a GPU: where they may be, and how little device memory will do. */
#include "problem.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cuda_runtime_api.h>

static void a_batch_larger_than_device_memory_goes_in_pieces(void **state)
{
    (void)state;
    random_seed(1);
    gpusolve_context *context = context_with(1 << 18);
    for (int form = 0; form < 4; form++) {
        struct problem p = problem_make((struct problem){.type = GPUSOLVE_F64,
                                                         .n = 20,
                                                         .count = 211,
                                                         .gap = form % 2,
                                                         .keeps_factors = form / 2,
                                                         .context = context});
        problem_run(&p, CALL_SOLVE);
        expect_all_solved(&p);
        problem_free(&p);
    }
    gpusolve_destroy(context);
}

/* Only in a full run, for it takes the GPU's memory from whatever else is running. */
static void a_batch_shrinks_its_pieces_on_a_full_gpu(void **state)
{
    (void)state;
    if (!full_run)
        skip();
    struct problem p =
        problem_make((struct problem){.type = GPUSOLVE_F32, .n = 64, .count = 12000});
    problem_run(&p, CALL_SOLVE);
    p.context = context_with(0);
    size_t unused = 0;
    size_t total = 0;
    void *ballast = NULL;
    assert_int_equal(cudaMemGetInfo(&unused, &total), cudaSuccess);
    assert_int_equal(cudaMalloc(&ballast, unused - (400 << 20)), cudaSuccess);
    gpusolve_error error = problem_try(&p, CALL_SOLVE);
    assert_int_equal(cudaFree(ballast), cudaSuccess);
    assert_succeeds(error);
    expect_all_solved(&p);
    gpusolve_destroy(p.context);
    problem_free(&p);
}

static void scattered_arrays_cross_several_bounce_buffers(void **state)
{
    (void)state;
    if (small_run)
        skip();
    random_seed(2);
    struct problem p = problem_make((struct problem){
        .type = GPUSOLVE_C128, .n = 31, .count = 1500, .gap = 1, .keeps_factors = true});
    problem_run(&p, CALL_SOLVE);
    problem_run(&p, CALL_SOLVE_FACTORED);
    expect_all_solved(&p);
    problem_free(&p);
}

static gpusolve_context *context_with_threads(int threads)
{
    target_context();
    gpusolve_context *context = NULL;
    gpusolve_context_options options = {
        .size = sizeof options, .backend = target.backend, .threads = threads};
    assert_succeeds(gpusolve_create(&context, &options));
    return context;
}

/* With A the identity, X is B to the bit, so a byte that goes astray in either direction shows.
 * The larger B takes 34 MiB, which is enough for every thread, and makes the buffers grow. */
static void threads_carry_large_arrays_there_and_back(void **state)
{
    (void)state;
    if (small_run)
        skip();
    random_seed(4);
    const int threads[] = {1, 3, 64};
    gpusolve_context *contexts[COUNT_OF(threads)];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        contexts[i] = context_with_threads(threads[i]);
    for (int form = 0; form < 4; form++) {
        struct problem p = problem_make(
            (struct problem){.type = GPUSOLVE_C128,
                             .n = 35,
                             .nrhs = form < 2 ? 5501 : 21001,
                             .count = 3,
                             .gap = form % 2,
                             .layout = form == 3 ? GPUSOLVE_ROW_MAJOR : GPUSOLVE_COLUMN_MAJOR,
                             .flags = GPUSOLVE_NO_CHECK});
        for (int64_t system = 0; system < p.count; system++)
            set_wilkinson(&p, system, 0);
        for (size_t i = 0; i < COUNT_OF(threads); i++) {
            p.context = contexts[i];
            problem_run(&p, CALL_SOLVE);
            expect(&p, 0, memcmp(p.x.data, p.b.data, p.b.bytes) == 0);
        }
        problem_free(&p);
    }
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        gpusolve_destroy(contexts[i]);
}

/* The members go over in one piece, in which B takes 14 MiB. */
static void threads_carry_the_members_of_a_mixed_batch(void **state)
{
    (void)state;
    if (small_run)
        skip();
    random_seed(5);
    enum { MEMBERS = 40 };
    gpusolve_context *context = context_with_threads(3);
    struct problem problems[MEMBERS];
    gpusolve_system systems[MEMBERS];
    gpusolve_result results[MEMBERS];
    for (int i = 0; i < MEMBERS; i++) {
        struct problem *p = &problems[i];
        *p = problem_make(
            (struct problem){.type = GPUSOLVE_C128, .n = 33 + i, .nrhs = 431, .gap = i % 2});
        set_wilkinson(p, 0, 0);
        systems[i] = (gpusolve_system){p->n,      p->nrhs, p->a.data, p->a.ld,
                                       p->b.data, p->b.ld, p->x.data, p->x.ld};
    }
    gpusolve_options options = problem_options(&problems[0]);
    options.flags = GPUSOLVE_NO_CHECK;
    assert_succeeds(
        gpusolve_solve_mixed(context, GPUSOLVE_C128, MEMBERS, systems, results, &options));
    for (struct problem *p = problems; p < problems + MEMBERS; p++) {
        expect(p, 0, memcmp(p->x.data, p->b.data, p->b.bytes) == 0);
        problem_free(p);
    }
    gpusolve_destroy(context);
}

/* A takes 30.5 MiB. */
static void a_matrix_that_fits_only_once_is_still_checked(void **state)
{
    (void)state;
    if (small_run)
        skip();
    random_seed(3);
    for (int form = 0; form < 2; form++) {
        struct problem p = problem_make(
            (struct problem){.type = form ? GPUSOLVE_F32 : GPUSOLVE_F64,
                             .n = form ? 3600 : 2000,
                             .layout = target.engine == GPUSOLVE_ENGINE_NATIVE ? !form : form,
                             .context = context_with((form ? 80 : 48) << 20)});
        problem_run(&p, CALL_SOLVE);
        expect_solved(&p, 0);
        gpusolve_destroy(p.context);

        p.context = context_with(24 << 20);
        assert_refused(problem_try(&p, CALL_SOLVE), GPUSOLVE_ERROR_MEMORY, "can have 24 MiB");
        gpusolve_destroy(p.context);
        problem_free(&p);
    }
}

static void misplaced_arrays_are_named(void **state)
{
    (void)state;
    struct problem p = problem_make((struct problem){.type = GPUSOLVE_F64, .n = 2});
    char *device = NULL;
    assert_int_equal(cudaMalloc((void **)&device, 1024), cudaSuccess);
    const gpusolve_error bad = GPUSOLVE_ERROR_ARGUMENT;
    gpusolve_batch batch = problem_batch(&p);
    assert_refused(gpusolve_solve_batch(p.context, &batch, (void *)device, NULL), bad,
                   "results is in device memory");
    batch.a = device;
    assert_refused(gpusolve_solve_batch(p.context, &batch, p.results, NULL), bad,
                   "b is in host memory");
    batch.b = batch.x = device + 256;
    assert_refused(gpusolve_solve_batch(p.context, &batch, p.results, NULL), bad, "pinned");
    batch.a = device + 4;
    assert_refused(gpusolve_solve_batch(p.context, &batch, (void *)device, NULL), bad, "aligned");
    assert_int_equal(cudaFree(device), cudaSuccess);
    problem_free(&p);
}

static void a_gpu_that_is_not_there_is_named(void **state)
{
    (void)state;
    target_context();
    gpusolve_context *context = NULL;
    gpusolve_context_options options = {.size = sizeof options, .use_device = 1, .device = 99};
    assert_int_not_equal(gpusolve_create(&context, &options), GPUSOLVE_SUCCESS);
    assert_null(context);
}

static void auto_is_native_at_every_size(void **state)
{
    (void)state;
    if (small_run || target.engine != GPUSOLVE_ENGINE_NATIVE)
        skip();
    const int64_t shapes[][2] = {{32, 100}, {33, 100}, {200, 100}, {LARGE_N, 1}};
    gpusolve_context *context = context_with(0);
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        struct problem p = problem_make(
            (struct problem){.type = GPUSOLVE_F64, .n = shapes[i][0], .count = shapes[i][1]});
        gpusolve_batch batch = problem_batch(&p);
        assert_succeeds(gpusolve_solve_batch(context, &batch, p.results, NULL));
        expect_solved(&p, p.count - 1);
        problem_free(&p);
    }
    assert_int_equal(context_info(context).native_systems, 301);
    assert_int_equal(context_info(context).vendor_systems, 0);
    gpusolve_destroy(context);
}

static bool blames_the_fork(gpusolve_error error)
{
    return error && strstr(gpusolve_last_message(), "this process was forked after CUDA");
}

static void a_forked_child_is_told_why_it_has_no_gpu(void **state)
{
    (void)state;
    gpusolve_context *inherited = target_context(), *own = NULL;
    double a = 2, x = 4;
    gpusolve_result result;
    pid_t child = fork();
    if (child == 0)
        _exit(!blames_the_fork(gpusolve_create(&own, NULL)) +
              2 * !blames_the_fork(gpusolve_solve(inherited, GPUSOLVE_F64, 1, 1, &a, 0, &x, 0, &x,
                                                  0, &result, NULL)));
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

int run_device_tests(void)
{
    const struct CMUnitTest device[] = {
        cmocka_unit_test(a_batch_larger_than_device_memory_goes_in_pieces),
        cmocka_unit_test(a_batch_shrinks_its_pieces_on_a_full_gpu),
        cmocka_unit_test(scattered_arrays_cross_several_bounce_buffers),
        cmocka_unit_test(threads_carry_large_arrays_there_and_back),
        cmocka_unit_test(threads_carry_the_members_of_a_mixed_batch),
        cmocka_unit_test(a_matrix_that_fits_only_once_is_still_checked),
        cmocka_unit_test(misplaced_arrays_are_named),
        cmocka_unit_test(a_gpu_that_is_not_there_is_named),
        cmocka_unit_test(a_forked_child_is_told_why_it_has_no_gpu),
        cmocka_unit_test(auto_is_native_at_every_size),
    };
    return cmocka_run_group_tests(device, NULL, NULL);
}
