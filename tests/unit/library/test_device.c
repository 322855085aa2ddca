/* Host arrays on a GPU: where they may be, and how little device memory will do. */
#include "problem.h"

#include <cuda_runtime_api.h>

static gpusolve_context *context_with(int64_t memory_limit)
{
    target_context();
    gpusolve_context *context = NULL;
    gpusolve_context_options options = {
        .size = sizeof options, .backend = GPUSOLVE_BACKEND_CUDA, .memory_limit = memory_limit};
    assert_succeeds(gpusolve_create(&context, &options));
    return context;
}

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
    if (!full_run || target_size(64) < 64)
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

/* A takes 30.5 MiB. */
static void a_matrix_that_fits_only_once_is_still_checked(void **state)
{
    (void)state;
    if (small_run || target_size(2000) < 2000)
        skip();
    random_seed(3);
    struct problem p = problem_make(
        (struct problem){.type = GPUSOLVE_F64, .n = 2000, .context = context_with(48 << 20)});
    problem_run(&p, CALL_SOLVE);
    expect_solved(&p, 0);
    gpusolve_destroy(p.context);

    p.context = context_with(24 << 20);
    assert_refused(problem_try(&p, CALL_SOLVE), GPUSOLVE_ERROR_MEMORY, "can have 24 MiB");
    gpusolve_destroy(p.context);
    problem_free(&p);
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

static void auto_takes_native_for_small_systems_only(void **state)
{
    (void)state;
    gpusolve_context *context = context_with(0);
    for (int64_t n = 32; n <= 33; n++) {
        struct problem p = problem_make((struct problem){.type = GPUSOLVE_F64, .n = n, .count = n});
        gpusolve_batch batch = problem_batch(&p);
        assert_succeeds(gpusolve_solve_batch(context, &batch, p.results, NULL));
        expect_all_solved(&p);
        problem_free(&p);
    }
    assert_int_equal(context_info(context).native_systems, 32);
    assert_int_equal(context_info(context).vendor_systems, 33);
    gpusolve_destroy(context);
}

int run_device_tests(void)
{
    const struct CMUnitTest device[] = {
        cmocka_unit_test(a_batch_larger_than_device_memory_goes_in_pieces),
        cmocka_unit_test(a_batch_shrinks_its_pieces_on_a_full_gpu),
        cmocka_unit_test(scattered_arrays_cross_several_bounce_buffers),
        cmocka_unit_test(a_matrix_that_fits_only_once_is_still_checked),
        cmocka_unit_test(misplaced_arrays_are_named),
        cmocka_unit_test(a_gpu_that_is_not_there_is_named),
        cmocka_unit_test(auto_takes_native_for_small_systems_only),
    };
    return cmocka_run_group_tests(device, NULL, NULL);
}
