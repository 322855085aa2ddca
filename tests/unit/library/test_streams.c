/* Device arrays: the caller's stream, its capture, and calls that neither wait nor allocate. */
#include "workload.h"

#include <stdatomic.h>
#include <unistd.h>

#include <cuda_runtime_api.h>

struct resident {
    struct problem host;
    gpusolve_batch batch;
    gpusolve_result *results;
    gpusolve_options options;
};

/* One shape for each path: a cuSOLVER call with a small and a large team, and cuBLAS's batch. */
static const struct problem shapes[] = {
    {.type = GPUSOLVE_F64, .n = 8},
    {.type = GPUSOLVE_C64, .n = 20, .count = 50, .nrhs = 2},
    {.type = GPUSOLVE_F32, .n = 70, .count = 9, .flags = GPUSOLVE_NO_CHECK},
    {.type = GPUSOLVE_F64, .n = 300, .flags = GPUSOLVE_REFINE},
    {.type = GPUSOLVE_F64, .n = 1500},
};

static size_t shape_count(void)
{
    return COUNT_OF(shapes) - small_run;
}

static struct resident send(struct problem shape)
{
    shape.n = affordable_size(shape.n);
    struct resident r = {.host = problem_make(shape)};
    r.batch = problem_batch(&r.host);
    r.batch.a = target_send(r.host.a.data, r.host.a.bytes);
    r.batch.b = target_send(r.host.b.data, r.host.b.bytes);
    r.batch.x = target_send(r.host.x.data, r.host.x.bytes);
    r.results = target_send(r.host.results, (size_t)r.host.count * sizeof *r.results);
    r.options = problem_options(&r.host);
    assert_cuda(
        cudaStreamCreateWithFlags((cudaStream_t *)&r.options.stream, cudaStreamNonBlocking));
    return r;
}

static void enqueue(const struct resident *r)
{
    assert_succeeds(gpusolve_solve_batch(r->host.context, &r->batch, r->results, &r->options));
}

/* An answer to the earlier B no longer passes. */
static void change_right_side(struct resident *r)
{
    for (int64_t system = 0; system < r->host.count; system++)
        set(&r->host, &r->host.b, system, 0, 0, 5 + random_number());
    assert_cuda(cudaMemcpyAsync((void *)r->batch.b, r->host.b.data, r->host.b.bytes,
                                cudaMemcpyDefault, r->options.stream));
}

static void fetch_and_check(struct resident *r)
{
    target_fetch(r->host.a.data, (void *)r->batch.a, 0);
    target_fetch(r->host.b.data, (void *)r->batch.b, 0);
    target_fetch(r->host.x.data, r->batch.x, r->host.x.bytes);
    target_fetch(r->host.results, r->results, (size_t)r->host.count * sizeof *r->results);
    assert_cuda(cudaStreamDestroy(r->options.stream));
    expect_all_solved(&r->host);
    problem_free(&r->host);
}

/* The context is new, so nothing is warm. */
static void a_captured_solve_is_replayed_on_new_data(void **state)
{
    (void)state;
    target_context();
    random_seed(1);
    for (size_t i = 0; i < shape_count(); i++) {
        struct problem shape = shapes[i];
        assert_succeeds(gpusolve_create(&shape.context, NULL));
        struct resident r = send(shape);
        cudaGraph_t graph = NULL;
        cudaGraphExec_t replay = NULL;
        assert_cuda(cudaStreamBeginCapture(r.options.stream, cudaStreamCaptureModeGlobal));
        gpusolve_error error = gpusolve_solve_batch(shape.context, &r.batch, r.results, &r.options);
        cudaError_t ended = cudaStreamEndCapture(r.options.stream, &graph);
        assert_succeeds(error);
        assert_cuda(ended);
        assert_cuda(cudaGraphInstantiate(&replay, graph, 0));
        for (int round = 0; round < 3; round++) {
            change_right_side(&r);
            assert_cuda(cudaGraphLaunch(replay, r.options.stream));
        }
        fetch_and_check(&r);
        assert_cuda(cudaGraphExecDestroy(replay));
        assert_cuda(cudaGraphDestroy(graph));
        gpusolve_destroy(shape.context);
    }
}

static void a_host_call_in_a_capture_is_refused(void **state)
{
    (void)state;
    struct resident r = send(shapes[0]);
    gpusolve_batch batch = problem_batch(&r.host);
    cudaGraph_t graph = NULL;
    assert_cuda(cudaStreamBeginCapture(r.options.stream, cudaStreamCaptureModeGlobal));
    gpusolve_error error = gpusolve_solve_batch(r.host.context, &batch, r.host.results, &r.options);
    assert_cuda(cudaStreamEndCapture(r.options.stream, &graph));
    assert_refused(error, GPUSOLVE_ERROR_ARGUMENT, "cannot be captured");
    assert_cuda(cudaGraphDestroy(graph));
    enqueue(&r);
    fetch_and_check(&r);
}

struct gate {
    atomic_bool open, gave_up;
};

static void wait_at_gate(void *opaque)
{
    struct gate *gate = opaque;
    for (int waited_ms = 0; !gate->open && waited_ms < 3000; waited_ms++)
        usleep(1000);
    gate->gave_up = !gate->open;
}

/* The stream is held shut until the call has returned, which a call that waits never does. */
static void a_warm_call_neither_waits_nor_allocates(void **state)
{
    (void)state;
    if (small_run)
        skip();
    random_seed(2);
    for (size_t i = 0; i < shape_count(); i++) {
        struct resident r = send(shapes[i]);
        enqueue(&r);
        change_right_side(&r);
        int64_t allocations = context_info(r.host.context).allocations;
        static struct gate gate;
        gate.open = false;
        assert_cuda(cudaLaunchHostFunc(r.options.stream, wait_at_gate, &gate));
        enqueue(&r);
        gate.open = true;
        assert_cuda(cudaStreamSynchronize(r.options.stream));
        expect(&r.host, 0, !gate.gave_up);
        assert_int_equal(context_info(r.host.context).allocations, allocations);
        fetch_and_check(&r);
    }
}

static void fill_late(void *opaque)
{
    struct problem *p = opaque;
    usleep(100000);
    set(p, &p->b, 0, 0, 0, 7);
}

static void a_host_call_and_destroy_wait_for_the_stream(void **state)
{
    (void)state;
    target_context();
    struct problem shape = shapes[0];
    assert_succeeds(gpusolve_create(&shape.context, NULL));
    struct resident r = send(shape);
    gpusolve_batch batch = problem_batch(&r.host);
    assert_succeeds(gpusolve_solve_batch(shape.context, &batch, r.host.results, NULL));
    assert_cuda(cudaLaunchHostFunc(NULL, fill_late, &r.host));
    assert_succeeds(gpusolve_solve_batch(shape.context, &batch, r.host.results, NULL));
    assert_cuda(cudaDeviceSynchronize());
    expect_solved(&r.host, 0);

    change_right_side(&r);
    enqueue(&r);
    struct problem other = problem_make(shape);
    assert_cuda(cudaLaunchHostFunc(r.options.stream, fill_late, &other));
    enqueue(&r);
    gpusolve_destroy(shape.context);
    assert_cuda(cudaStreamQuery(r.options.stream));
    fetch_and_check(&r);
    problem_free(&other);
}

static void streams_share_one_context(void **state)
{
    (void)state;
    random_seed(3);
    struct resident all[COUNT_OF(shapes)];
    size_t count = shape_count();
    for (size_t i = 0; i < count; i++)
        all[i] = send(shapes[i]);
    for (size_t i = 0; i < 3 * count; i++)
        enqueue(&all[count - 1 - i % count]);
    for (size_t i = 0; i < count; i++)
        fetch_and_check(&all[i]);
}

static void results_may_be_pinned_memory(void **state)
{
    (void)state;
    struct resident r = send(shapes[0]);
    gpusolve_result *pinned = NULL;
    assert_succeeds(gpusolve_host_alloc(r.host.context, sizeof *pinned, (void **)&pinned));
    pinned->status = -1;
    assert_succeeds(gpusolve_solve_batch(r.host.context, &r.batch, pinned, &r.options));
    assert_cuda(
        cudaMemcpyAsync(r.results, pinned, sizeof *pinned, cudaMemcpyDefault, r.options.stream));
    gpusolve_context *context = r.host.context;
    fetch_and_check(&r);
    gpusolve_host_free(context, pinned);
}

/* Only in a full run, for it takes the GPU's memory from whatever else is running. */
static void a_batch_goes_in_smaller_rounds_on_a_full_gpu(void **state)
{
    (void)state;
    if (!full_run)
        skip();
    random_seed(7);
    struct workload w =
        workload_make((struct recipe){.shape = {.type = GPUSOLVE_F64, .n = 200, .count = 2500}});
    assert_succeeds(workload_call(&w));
    workload_send(&w);
    /* The vendor's handles take memory too, on their first use. */
    w.context = context_with(0);
    w.batch.count = 100;
    assert_succeeds(workload_call(&w));
    w.batch.count = 2500;
    size_t unused = 0, total = 0;
    void *ballast = NULL;
    assert_cuda(cudaMemGetInfo(&unused, &total));
    assert_cuda(cudaMalloc(&ballast, unused - (400 << 20)));
    gpusolve_error error = workload_call(&w);
    assert_cuda(cudaFree(ballast));
    assert_succeeds(error);
    workload_check(&w);
    gpusolve_context *context = w.context;
    workload_free(&w);
    gpusolve_destroy(context);
}

int run_stream_tests(void)
{
    const struct CMUnitTest streams[] = {
        cmocka_unit_test(a_captured_solve_is_replayed_on_new_data),
        cmocka_unit_test(a_host_call_in_a_capture_is_refused),
        cmocka_unit_test(a_warm_call_neither_waits_nor_allocates),
        cmocka_unit_test(a_host_call_and_destroy_wait_for_the_stream),
        cmocka_unit_test(streams_share_one_context),
        cmocka_unit_test(results_may_be_pinned_memory),
        cmocka_unit_test(a_batch_goes_in_smaller_rounds_on_a_full_gpu),
    };
    return cmocka_run_group_tests(streams, NULL, NULL);
}
