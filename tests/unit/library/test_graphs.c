/* Plans, the cache and mixed batches on the caller's streams and in the caller's captures. */
#include "workload.h"

#include <stdlib.h>
#include <unistd.h>

#include <cuda_runtime_api.h>

static cudaStream_t new_stream(void)
{
    cudaStream_t stream = NULL;
    target_context();
    assert_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

static void linger(void *unused)
{
    (void)unused;
    usleep(10000);
}

/* The stream is held up, so the first runs have not started when the arrays change, or when the
 * plan is destroyed. */
static void enqueued_runs_keep_their_arrays(void **state)
{
    (void)state;
    cudaStream_t stream = new_stream();
    random_seed(1);
    for (size_t i = 0; i < (small_run ? 1 : 2) * recipe_count(); i++) {
        struct workload all[3];
        for (size_t k = 0; k < COUNT_OF(all); k++) {
            all[k] = workload_make(recipe_at(i % recipe_count()));
            all[k].options.flags |= GPUSOLVE_GRAPHS_ON;
            all[k].options.stream = stream;
        }
        gpusolve_plan *plan = NULL;
        if (i < recipe_count())
            assert_succeeds(workload_plan(&all[0], &plan));
        assert_cuda(cudaLaunchHostFunc(stream, linger, NULL));
        for (size_t k = 0; k < COUNT_OF(all); k++) {
            if (plan)
                assert_succeeds(workload_bind(&all[k], plan));
            assert_succeeds(plan ? gpusolve_plan_run(plan, stream) : workload_call(&all[k]));
        }
        gpusolve_plan_destroy(plan);
        for (size_t k = 0; k < COUNT_OF(all); k++) {
            workload_check(&all[k]);
            workload_free(&all[k]);
        }
    }
    assert_cuda(cudaStreamDestroy(stream));
}

/* Each has a workspace of its own, and one that is shared would be overwritten here. */
static void plans_run_side_by_side(void **state)
{
    (void)state;
    enum { PLANS = 4 };
    struct workload all[PLANS];
    gpusolve_plan *plans[PLANS];
    random_seed(2);
    for (int i = 0; i < PLANS; i++) {
        all[i] = workload_make((struct recipe){
            .shape = {.type = GPUSOLVE_F64, .n = affordable_size(300), .flags = GPUSOLVE_REFINE}});
        all[i].options.stream = new_stream();
        assert_succeeds(workload_plan(&all[i], &plans[i]));
    }
    for (int i = 0; i < (small_run ? 1 : 3) * PLANS; i++)
        assert_succeeds(gpusolve_plan_run(plans[i % PLANS], all[i % PLANS].options.stream));
    for (int i = 0; i < PLANS; i++) {
        workload_check(&all[i]);
        gpusolve_plan_destroy(plans[i]);
        assert_cuda(cudaStreamDestroy(all[i].options.stream));
        workload_free(&all[i]);
    }
}

/* Captures the plan's run or, with no plan, the call. */
static cudaGraph_t capture(const struct workload *w, gpusolve_plan *plan)
{
    cudaGraph_t graph = NULL;
    assert_cuda(cudaStreamBeginCapture(w->options.stream, cudaStreamCaptureModeGlobal));
    gpusolve_error error = plan ? gpusolve_plan_run(plan, w->options.stream) : workload_call(w);
    cudaError_t ended = cudaStreamEndCapture(w->options.stream, &graph);
    assert_succeeds(error);
    assert_cuda(ended);
    return graph;
}

static void replay_and_check(cudaGraph_t graph, struct workload *w)
{
    cudaGraphExec_t replay = NULL;
    assert_cuda(cudaGraphInstantiate(&replay, graph, 0));
    workload_expect_untouched(w);
    for (int run = 0; run < (small_run ? 1 : 2); run++) {
        workload_renew(w);
        assert_cuda(cudaGraphLaunch(replay, w->options.stream));
        workload_check(w);
    }
    assert_cuda(cudaGraphExecDestroy(replay));
    assert_cuda(cudaGraphDestroy(graph));
}

static void plans_and_cached_calls_join_a_capture(void **state)
{
    (void)state;
    cudaStream_t stream = new_stream();
    random_seed(3);
    for (size_t i = 0; i < recipe_count(); i++) {
        struct workload w = workload_make(recipe_at(i));
        w.options.stream = stream;
        gpusolve_plan *plan = NULL;
        assert_succeeds(workload_plan(&w, &plan));
        replay_and_check(capture(&w, plan), &w);
        gpusolve_plan_destroy(plan);

        w.options.flags |= GPUSOLVE_GRAPHS_ON;
        assert_succeeds(workload_call(&w));
        workload_send(&w);
        replay_and_check(capture(&w, NULL), &w);
        workload_free(&w);
    }
    assert_cuda(cudaStreamDestroy(stream));
}

static size_t widest_fork(cudaGraph_t graph)
{
    size_t count = 0;
    size_t widest = 0;
    assert_cuda(cudaGraphGetNodes(graph, NULL, &count));
    cudaGraphNode_t *nodes = allocate(count * sizeof(cudaGraphNode_t));
    assert_cuda(cudaGraphGetNodes(graph, nodes, &count));
    for (size_t i = 0; i < count; i++) {
        size_t width = 0;
#if CUDART_VERSION >= 13000
        assert_cuda(cudaGraphNodeGetDependentNodes(nodes[i], NULL, NULL, &width));
#else
        assert_cuda(cudaGraphNodeGetDependentNodes(nodes[i], NULL, &width));
#endif
        widest = width > widest ? width : widest;
    }
    free(nodes);
    return widest;
}

/* The context is new, so nothing is warm. */
static void a_captured_mixed_batch_has_parallel_branches(void **state)
{
    (void)state;
    const struct member_size sizes[] = {{8, 1}, {30, 1}, {70, 2}, {TILED_N, 1}};
    if (target.engine != GPUSOLVE_ENGINE_NATIVE)
        skip();
    random_seed(4);
    gpusolve_context *context = context_with(0);
    struct workload w = workload_make((struct recipe){
        .shape = {.type = GPUSOLVE_F64, .count = small_run ? 3 : 12, .context = context},
        MIXED_SIZES(sizes)});
    w.options.stream = new_stream();
    cudaGraph_t graph = capture(&w, NULL);
    assert_true(widest_fork(graph) >= 2);
    replay_and_check(graph, &w);
    assert_cuda(cudaStreamDestroy(w.options.stream));
    workload_free(&w);
    gpusolve_destroy(context);
}

static void a_plan_refuses_the_other_kind_of_memory(void **state)
{
    (void)state;
    const gpusolve_error bad = GPUSOLVE_ERROR_ARGUMENT;
    struct workload w = workload_make(recipe_at(0));
    gpusolve_batch on_host = problem_batch(w.problems);
    gpusolve_plan *plan = NULL;
    assert_succeeds(workload_plan(&w, &plan));
    assert_refused(gpusolve_plan_set_batch(plan, &on_host, w.problems->results), bad, "device");
    assert_succeeds(workload_bind(&w, plan));
    assert_succeeds(gpusolve_plan_run(plan, NULL));
    workload_check(&w);
    gpusolve_plan_destroy(plan);

    assert_refused(
        gpusolve_plan_batch(w.context, &plan, 0, 0, &on_host, w.problems->results, &w.options), bad,
        "error_estimates is in device memory");
    w.options.error_estimates = w.problems->errors;
    assert_succeeds(
        gpusolve_plan_batch(w.context, &plan, 0, 0, &on_host, w.problems->results, &w.options));
    cudaStream_t stream = new_stream();
    cudaGraph_t graph = NULL;
    assert_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    gpusolve_error error = gpusolve_plan_run(plan, stream);
    assert_cuda(cudaStreamEndCapture(stream, &graph));
    assert_refused(error, bad, "cannot be captured");
    assert_refused(workload_bind(&w, plan), bad, "host");
    gpusolve_plan_destroy(plan);
    assert_cuda(cudaGraphDestroy(graph));
    assert_cuda(cudaStreamDestroy(stream));
    workload_free(&w);
}

int run_graph_tests(void)
{
    const struct CMUnitTest graphs[] = {
        cmocka_unit_test(enqueued_runs_keep_their_arrays),
        cmocka_unit_test(plans_run_side_by_side),
        cmocka_unit_test(plans_and_cached_calls_join_a_capture),
        cmocka_unit_test(a_captured_mixed_batch_has_parallel_branches),
        cmocka_unit_test(a_plan_refuses_the_other_kind_of_memory),
    };
    return cmocka_run_group_tests(graphs, NULL, NULL);
}
