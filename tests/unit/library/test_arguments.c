/* Bad arguments, empty work, and structs from other versions. */
#include "problem.h"

#include <stdlib.h>
#include <string.h>

static struct problem small_problem(void)
{
    return problem_make((struct problem){.type = GPUSOLVE_F64, .n = 3, .nrhs = 2, .count = 2});
}

#define REFUSED_AFTER(change, text)                                                                \
    do {                                                                                           \
        gpusolve_batch batch = problem_batch(&p);                                                  \
        gpusolve_options options = problem_options(&p);                                            \
        change;                                                                                    \
        assert_refused(gpusolve_solve_batch(p.context, &batch, p.results, &options),               \
                       GPUSOLVE_ERROR_ARGUMENT, text);                                             \
    } while (0)

static void bad_batches_and_options_are_named(void **state)
{
    (void)state;
    struct problem p = small_problem();
    REFUSED_AFTER(batch.size = 0, "gpusolve_batch.size");
    REFUSED_AFTER(batch.size = offsetof(gpusolve_batch, count), "gpusolve_batch.size");
    REFUSED_AFTER(batch.type = 0, "unknown type");
    REFUSED_AFTER(batch.n = -1, "n is -1");
    REFUSED_AFTER(batch.n = INT64_MAX, "outside");
    REFUSED_AFTER(batch.nrhs = -1, "nrhs is -1");
    REFUSED_AFTER(batch.count = -1, "count is negative");
    REFUSED_AFTER(batch.count = INT64_MAX, "larger than any memory");
    REFUSED_AFTER(batch.a = NULL, "a is NULL");
    REFUSED_AFTER(batch.b = NULL, "b is NULL");
    REFUSED_AFTER(batch.x = NULL, "x is NULL");
    REFUSED_AFTER(batch.lda = 2, "the ld of a is 2");
    REFUSED_AFTER(batch.ldb = -3, "the ld of b is -3");
    REFUSED_AFTER(batch.ldx = INT64_MAX, "larger than any memory");
    REFUSED_AFTER(batch.stride_a = -9, "the stride of a is negative");
    REFUSED_AFTER(batch.stride_x = 5, "overlap");
    REFUSED_AFTER(batch.x = p.a.data, "same array");
    REFUSED_AFTER((batch.x = p.b.data, batch.stride_x = 7), "in place");
    REFUSED_AFTER(batch.lu = p.a.data, "pivots is NULL");
    REFUSED_AFTER(options.size = 1 << 20, "gpusolve_options.size");
    REFUSED_AFTER(options.engine = 3, "unknown engine");
    REFUSED_AFTER(options.layout = 2, "unknown layout");
    REFUSED_AFTER(options.flags = 1 << 30, "unknown flags");
    REFUSED_AFTER(options.flags = GPUSOLVE_NO_CHECK | GPUSOLVE_REFINE, "needs the checks");
    REFUSED_AFTER(options.flags = GPUSOLVE_NO_CHECK | GPUSOLVE_CONDITION, "needs the checks");
    REFUSED_AFTER(options.flags = GPUSOLVE_GRAPHS_ON | GPUSOLVE_GRAPHS_OFF, "both on and off");
    REFUSED_AFTER((options.flags = GPUSOLVE_EQUILIBRATE, batch.lu = p.a.data), "equilibrated");
    problem_run(&p, CALL_SOLVE);
    expect_all_solved(&p);
    problem_free(&p);
}

static void missing_arguments_are_named(void **state)
{
    (void)state;
    struct problem p = small_problem();
    gpusolve_batch batch = problem_batch(&p);
    gpusolve_system systems[] = {{3, 1, p.a.data, 0, p.b.data, 0, p.x.data, 0}, {.n = 3}};
    const gpusolve_error bad = GPUSOLVE_ERROR_ARGUMENT;
    assert_refused(gpusolve_solve_batch(NULL, &batch, p.results, NULL), bad, "context");
    assert_refused(gpusolve_solve_batch(p.context, NULL, p.results, NULL), bad, "batch");
    assert_refused(gpusolve_solve_batch(p.context, &batch, NULL, NULL), bad, "results");
    assert_refused(gpusolve_factor(p.context, &batch, p.results, NULL), bad, "factors is NULL");
    assert_refused(gpusolve_solve_factored(p.context, &batch, 0, p.results, NULL), bad,
                   "factors is");
    assert_refused(gpusolve_solve_factored(p.context, &batch, 3, p.results, NULL), bad, "transp");
    assert_refused(gpusolve_solve_mixed(p.context, p.type, 1, NULL, p.results, NULL), bad, "syst");
    assert_refused(gpusolve_solve_mixed(p.context, p.type, 2, systems, p.results, NULL), bad,
                   "system 1: a is NULL");
    gpusolve_options wants_condition = {.size = sizeof wants_condition,
                                        .flags = GPUSOLVE_CONDITION};
    batch.lu = p.a.data;
    batch.a = NULL;
    assert_refused(gpusolve_solve_factored(p.context, &batch, 0, p.results, &wants_condition), bad,
                   "need the original A");
    assert_refused(gpusolve_get_info(p.context, NULL), bad, "gpusolve_info");
    assert_refused(gpusolve_create(NULL, NULL), bad, "NULL");
    gpusolve_destroy(NULL);
    problem_free(&p);
}

static void empty_work_succeeds(void **state)
{
    (void)state;
    gpusolve_context *context = target_context();
    gpusolve_batch batch = {.size = sizeof batch, .type = GPUSOLVE_F32, .n = 4, .nrhs = 1};
    assert_succeeds(gpusolve_solve_batch(context, &batch, NULL, NULL));
    assert_succeeds(gpusolve_solve_mixed(context, GPUSOLVE_F32, 0, NULL, NULL, NULL));

    struct problem p = problem_make((struct problem){.type = GPUSOLVE_C64, .n = 0, .count = 3});
    problem_run(&p, CALL_SOLVE);
    assert_int_equal(p.results[2].status, GPUSOLVE_OK);
    problem_free(&p);
}

static void structs_of_other_versions_are_understood(void **state)
{
    (void)state;
    struct problem p = small_problem();
    gpusolve_batch batch = problem_batch(&p);
    gpusolve_options older = {.size = offsetof(gpusolve_options, flags), .flags = UINT64_MAX};
    assert_succeeds(gpusolve_solve_batch(p.context, &batch, p.results, &older));
    expect_all_solved(&p);

    struct {
        gpusolve_options known;
        int64_t added;
    } newer = {{.size = sizeof newer}, 0};
    assert_succeeds(gpusolve_solve_batch(p.context, &batch, p.results, &newer.known));
    newer.added = 1;
    assert_refused(gpusolve_solve_batch(p.context, &batch, p.results, &newer.known),
                   GPUSOLVE_ERROR_ARGUMENT, "newer");

    gpusolve_info info = {.size = offsetof(gpusolve_info, name), .name = "kept"};
    assert_succeeds(gpusolve_get_info(p.context, &info));
    assert_int_equal(info.backend, target.backend);
    assert_string_equal(info.name, "kept");

    info = (gpusolve_info){.size = offsetof(gpusolve_info, graph_hits), .graph_hits = -7};
    assert_succeeds(gpusolve_get_info(p.context, &info));
    assert_int_equal(info.vendor_systems, context_info(p.context).vendor_systems);
    assert_int_equal(info.graph_hits, -7);
    problem_free(&p);
}

static void the_cpu_has_no_native_engine(void **state)
{
    (void)state;
    if (target.backend != GPUSOLVE_BACKEND_CPU)
        skip();
    struct problem p = problem_make((struct problem){.type = GPUSOLVE_F64, .n = 1});
    gpusolve_batch batch = problem_batch(&p);
    gpusolve_options options = {.size = sizeof options, .engine = GPUSOLVE_ENGINE_NATIVE};
    assert_refused(gpusolve_solve_batch(p.context, &batch, p.results, &options),
                   GPUSOLVE_ERROR_UNSUPPORTED, "vendor engine");
    problem_free(&p);
}

static void a_missing_gpu_is_never_hidden(void **state)
{
    (void)state;
    if (target.backend != GPUSOLVE_BACKEND_CPU || gpusolve_device_count() > 0)
        skip();
    gpusolve_context *context = NULL;
    gpusolve_context_options options = {.size = sizeof options, .backend = GPUSOLVE_BACKEND_CUDA};
    assert_refused(gpusolve_create(&context, &options), GPUSOLVE_ERROR_NO_BACKEND, "no usable GPU");
    assert_null(context);
    setenv("SLURM_JOB_GPUS", "0", 1);
    assert_refused(gpusolve_create(&context, NULL), GPUSOLVE_ERROR_NO_BACKEND, "SLURM_JOB_GPUS");
    unsetenv("SLURM_JOB_GPUS");
    assert_succeeds(gpusolve_create(&context, NULL));
    assert_int_equal(context_info(context).backend, GPUSOLVE_BACKEND_CPU);
    gpusolve_destroy(context);
}

static void the_bound_is_the_documented_one(void **state)
{
    (void)state;
    assert_true(gpusolve_error_bound(GPUSOLVE_F64, 4) == 64 * 0x1p-52);
    assert_true(gpusolve_error_bound(GPUSOLVE_C64, 100) == 640 * 0x1p-23);
    assert_string_equal(gpusolve_status_name(GPUSOLVE_ILL_CONDITIONED), "ill_conditioned");
    assert_string_equal(gpusolve_type_name(9), "unknown");
}

int run_argument_tests(void)
{
    const struct CMUnitTest arguments[] = {
        cmocka_unit_test(bad_batches_and_options_are_named),
        cmocka_unit_test(missing_arguments_are_named),
        cmocka_unit_test(empty_work_succeeds),
        cmocka_unit_test(structs_of_other_versions_are_understood),
        cmocka_unit_test(the_cpu_has_no_native_engine),
        cmocka_unit_test(a_missing_gpu_is_never_hidden),
        cmocka_unit_test(the_bound_is_the_documented_one),
    };
    return cmocka_run_group_tests(arguments, NULL, NULL);
}
