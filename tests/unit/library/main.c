/* test_library TARGET [PATTERN] */
#include "target.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef TEST_CUDA
#include <cuda_runtime_api.h>
#endif

static const struct target targets[] = {
    {"cpu", GPUSOLVE_BACKEND_CPU, GPUSOLVE_ENGINE_AUTO, false},
    {"lapack", GPUSOLVE_BACKEND_CPU, GPUSOLVE_ENGINE_VENDOR, false},
    {"native-host", GPUSOLVE_BACKEND_CUDA, GPUSOLVE_ENGINE_NATIVE, false},
    {"native-device", GPUSOLVE_BACKEND_CUDA, GPUSOLVE_ENGINE_NATIVE, true},
    {"vendor-host", GPUSOLVE_BACKEND_CUDA, GPUSOLVE_ENGINE_VENDOR, false},
    {"vendor-device", GPUSOLVE_BACKEND_CUDA, GPUSOLVE_ENGINE_VENDOR, true},
};

struct target target;
bool small_run, full_run;
static gpusolve_context *shared_context;

void check_error(gpusolve_error got, gpusolve_error wanted, const char *text, const char *file,
                 int line)
{
    if (got != wanted || !strstr(gpusolve_last_message(), text))
        fail_msg("%s:%d: error %d (%s), not %d (%s)", file, line, got, gpusolve_last_message(),
                 wanted, text);
}

gpusolve_context *target_context(void)
{
    if (target.backend == GPUSOLVE_BACKEND_CUDA && gpusolve_device_count() == 0)
        skip();
    gpusolve_context_options options = {.size = sizeof options, .backend = target.backend};
    if (!shared_context)
        assert_succeeds(gpusolve_create(&shared_context, &options));
    return shared_context;
}

gpusolve_context *context_with(int64_t memory_limit)
{
    target_context();
    gpusolve_context *context = NULL;
    gpusolve_context_options options = {
        .size = sizeof options, .backend = target.backend, .memory_limit = memory_limit};
    assert_succeeds(gpusolve_create(&context, &options));
    return context;
}

gpusolve_info context_info(const gpusolve_context *context)
{
    gpusolve_info info = {.size = sizeof info};
    assert_succeeds(gpusolve_get_info(context, &info));
    return info;
}

int64_t affordable_size(int64_t n)
{
    return small_run && n > 45 ? 45 : n;
}

int64_t target_multiprocessors(void)
{
    int count = 0;
#ifdef TEST_CUDA
    int device = context_info(target_context()).device;
    assert_int_equal(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, device),
                     cudaSuccess);
#endif
    return count;
}

void *target_send(void *host, size_t bytes)
{
    void *sent = host;
#ifdef TEST_CUDA
    if (target.on_device && host) {
        assert_int_equal(cudaMalloc(&sent, bytes ? bytes : 1), cudaSuccess);
        assert_int_equal(cudaMemcpy(sent, host, bytes, cudaMemcpyDefault), cudaSuccess);
        assert_int_equal(cudaDeviceSynchronize(), cudaSuccess);
    }
#endif
    (void)bytes;
    return sent;
}

void target_fetch(void *host, void *sent, size_t bytes)
{
#ifdef TEST_CUDA
    if (sent != host) {
        assert_int_equal(cudaDeviceSynchronize(), cudaSuccess);
        assert_int_equal(cudaMemcpy(host, sent, bytes, cudaMemcpyDefault), cudaSuccess);
        assert_int_equal(cudaFree(sent), cudaSuccess);
    }
#endif
    (void)host, (void)sent, (void)bytes;
}

static int run_task_tests(void)
{
    int failures = run_cholesky_tests();
    failures += run_inverse_tests();
    failures += run_single_tests();
    failures += run_split_tests();
    return failures + run_logdet_tests();
}

static int run_kernel_tests(void)
{
    int failures = run_blocked_tests();
    failures += run_pivot_tests();
    failures += run_panel_tests();
    failures += run_case_tests();
    failures += run_promise_tests();
    failures += run_screen_tests();
    failures += run_operand_tests();
    failures += run_task_tests();
    failures += run_lu_tests();
    return failures + run_mixed_tests();
}

static int run_tests_of_graphs(void)
{
    int failures = run_plan_tests();
#ifdef TEST_CUDA
    if (target.on_device)
        failures += run_graph_tests();
#endif
    return failures;
}

static int run_other_tests(void)
{
    int failures = run_argument_tests();
    failures += run_solve_tests();
    failures += run_factor_tests();
    failures += run_large_tests();
    if (target.backend == GPUSOLVE_BACKEND_CPU)
        failures += run_small_tests();
#ifdef TEST_CUDA
    if (target.engine == GPUSOLVE_ENGINE_NATIVE)
        failures += run_cache_tests();
    if (target.backend == GPUSOLVE_BACKEND_CUDA)
        failures += target.on_device ? run_stream_tests() : run_device_tests();
#endif
    return failures;
}

/* Larger systems reach LAPACK from the target "cpu" too. */
static int run_tests_of_small_sizes(void)
{
    int failures = run_pivot_tests();
    failures += run_case_tests();
    failures += run_promise_tests();
    failures += run_screen_tests();
    failures += run_operand_tests();
    failures += run_solve_tests();
    failures += run_task_tests();
    return failures + run_factor_tests();
}

static int run_all_tests(void)
{
    int failures = run_kernel_tests();
    failures += run_tests_of_graphs();
    /* In a build with another card's code, nothing else differs. */
    return getenv("GPUSOLVE_AS_ARCH") ? failures : failures + run_other_tests();
}

int main(int argc, char **argv)
{
    for (size_t i = 0; argc > 1 && i < COUNT_OF(targets); i++) {
        if (strcmp(argv[1], targets[i].name) == 0)
            target = targets[i];
    }
    if (!target.name) {
        fprintf(stderr, "usage: test_library cpu|lapack|{native,vendor}-{host,device} [PATTERN]\n");
        return 2;
    }
    if (argc > 2)
        cmocka_set_test_filter(argv[2]);
    small_run = getenv("GPUSOLVE_TEST_SMALL");
    full_run = getenv("GPUSOLVE_TEST_FULL") && !small_run;

    bool is_lapack = strcmp(target.name, "lapack") == 0;
    int failures = is_lapack ? run_tests_of_small_sizes() : run_all_tests();
    gpusolve_destroy(shared_context);
    return failures != 0;
}
