/* The NVTX ranges that a profiler hears. They do not depend on the data, so all arrays are zero. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>
#include <cuda_runtime_api.h>
#include <gpusolve.h>

#include "backend/cuda/runtime/trace.h"
#include "listener.h"

#define ATTEMPT "(factor and solve)"
#define BLOCKED ATTEMPT "(prepare)(factor and solve)(examine)"
#define IN_TWO_STEPS "(prepare)(factor)(pivots)(solve)(check)(examine)"
#define FROM_HOST(stages) "(copy in)" stages "(copy out)"

enum { THREAD_N = 4, FUSED_N = 8, BLOCKED_N = 100, LARGE_N = 2100 };

static void start_listening(void)
{
    if (!listener_take())
        skip();
}

static gpusolve_context *gpu_context(void)
{
    start_listening();
    if (gpusolve_device_count() == 0)
        skip();
    gpusolve_context *context = NULL;
    gpusolve_context_options options = {.size = sizeof options, .backend = GPUSOLVE_BACKEND_CUDA};
    assert_int_equal(gpusolve_create(&context, &options), GPUSOLVE_SUCCESS);
    return context;
}

static void ranges_reach_a_profiler_and_nest(void **state)
{
    (void)state;
    start_listening();
    trace_begin("gpusolve outer");
    trace_begin("a vendor's");
    trace_begin("gpusolve inner");
    trace_end();
    trace_end();
    trace_end();
    assert_string_equal(listener_take(), "(outer(inner))");
}

static const char *ranges_of_host_call(gpusolve_context *context, gpusolve_engine engine, int64_t n)
{
    gpusolve_options options = {
        .size = sizeof options, .engine = engine, .flags = GPUSOLVE_GRAPHS_OFF};
    gpusolve_result result;
    double *a = calloc((size_t)(n * (n + 1)), sizeof *a), *b = a + n * n;
    gpusolve_error error =
        gpusolve_solve(context, GPUSOLVE_F64, n, 1, a, 0, b, 0, b, 0, &result, &options);
    free(a);
    assert_int_equal(error, GPUSOLVE_SUCCESS);
    return listener_take();
}

static void each_method_names_its_stages_in_order(void **state)
{
    (void)state;
    gpusolve_context *context = gpu_context();
    gpusolve_info info = {.size = sizeof info};
    assert_string_equal(ranges_of_host_call(context, GPUSOLVE_ENGINE_NATIVE, FUSED_N),
                        FROM_HOST(ATTEMPT));
    assert_string_equal(ranges_of_host_call(context, GPUSOLVE_ENGINE_NATIVE, THREAD_N),
                        FROM_HOST(ATTEMPT "(examine)"));
    assert_string_equal(ranges_of_host_call(context, GPUSOLVE_ENGINE_NATIVE, BLOCKED_N),
                        FROM_HOST(BLOCKED));
    assert_string_equal(ranges_of_host_call(context, GPUSOLVE_ENGINE_NATIVE, LARGE_N),
                        FROM_HOST(IN_TWO_STEPS));
    assert_int_equal(gpusolve_get_info(context, &info), GPUSOLVE_SUCCESS);
    if (info.has_vendor_engine)
        assert_string_equal(ranges_of_host_call(context, GPUSOLVE_ENGINE_VENDOR, BLOCKED_N),
                            FROM_HOST(IN_TWO_STEPS));
    gpusolve_destroy(context);
}

static void *device_zeros(size_t bytes)
{
    void *memory = NULL;
    assert_int_equal(cudaMalloc(&memory, bytes), cudaSuccess);
    assert_int_equal(cudaMemset(memory, 0, bytes), cudaSuccess);
    return memory;
}

static void a_plan_names_its_stages_once(void **state)
{
    (void)state;
    gpusolve_context *context = gpu_context();
    const int64_t n = BLOCKED_N;
    double *a = device_zeros((size_t)(n * (n + 3)) * sizeof *a), *b = a + n * n;
    gpusolve_result *result = device_zeros(sizeof *result);
    gpusolve_batch batch = {sizeof batch, GPUSOLVE_F64, n, 1, 1, .a = a, .b = b, .x = b + n};
    gpusolve_plan *plan = NULL;
    assert_int_equal(gpusolve_plan_batch(context, &plan, GPUSOLVE_TASK_SOLVE, GPUSOLVE_NO_TRANSPOSE,
                                         &batch, result, NULL),
                     GPUSOLVE_SUCCESS);
    assert_string_equal(listener_take(), "(build graph" BLOCKED ")");
    assert_int_equal(gpusolve_plan_run(plan, NULL), GPUSOLVE_SUCCESS);
    assert_string_equal(listener_take(), "(launch graph)");
    batch.x = b + 2 * n;
    assert_int_equal(gpusolve_plan_set_batch(plan, &batch, result), GPUSOLVE_SUCCESS);
    assert_string_equal(listener_take(), "(update graph" ATTEMPT "(prepare))");
    gpusolve_plan_destroy(plan);
    gpusolve_destroy(context);
    assert_int_equal(cudaFree(result), cudaSuccess);
    assert_int_equal(cudaFree(a), cudaSuccess);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(ranges_reach_a_profiler_and_nest),
                                       cmocka_unit_test(each_method_names_its_stages_in_order),
                                       cmocka_unit_test(a_plan_names_its_stages_once)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
