#include "backend/cuda/exec/execute.h"

#include "backend/cuda/exec/cache.h"
#include "backend/cuda/runtime/device.h"
#include "backend/cuda/runtime/memory.h"

static gpusolve_error give_back(struct cuda_state *state, const struct workspace *workspace,
                                gpusolve_error error)
{
    cudaError_t returned = workspace_return(state, workspace);
    return error ? error : cuda_check(returned, "using the stream");
}

static gpusolve_error replay(struct cuda_state *state, struct graph *graph,
                             const struct problem *problem)
{
    struct workspace workspace;
    gpusolve_error error = graph_bind(state, graph, problem);
    if (!error)
        error = workspace_borrow(state, problem->stream, graph->schedule.bytes, &workspace);
    return error ? error
                 : give_back(state, &workspace, graph_launch(state, graph, problem->stream));
}

/* A lone kernel starts no sooner from a graph, and the vendors' calls are not ours to vouch for. */
static bool graph_may_pay(const struct schedule *schedule)
{
    return schedule->bytes > 0 && !schedule->calls_vendor;
}

static gpusolve_error run_schedule(struct cuda_state *state, struct schedule *schedule,
                                   struct graph *graph, const struct problem *problem)
{
    struct workspace workspace;
    gpusolve_error error = workspace_borrow(state, problem->stream, schedule->bytes, &workspace);
    if (error)
        return error;
    if (!graph) {
        schedule_count(state, schedule);
        return give_back(state, &workspace,
                         schedule_enqueue(state, schedule, problem, NULL, workspace.memory));
    }
    error = graph_build(state, graph, schedule, problem, workspace.memory, NULL);
    if (!error)
        return give_back(state, &workspace, graph_launch(state, graph, problem->stream));
    /* A call that did not ask for a graph must not fail for want of one. */
    if (problem->graphs == GRAPHS_AUTO) {
        (void)cudaGetLastError();
        schedule_count(state, &graph->schedule);
        error = schedule_enqueue(state, &graph->schedule, problem, NULL, workspace.memory);
    }
    graph_destroy(graph);
    return give_back(state, &workspace, error);
}

gpusolve_error execute(struct cuda_state *state, const struct problem *problem)
{
    bool is_captured = false;
    gpusolve_error error =
        cuda_check(capture_is_active(problem->stream, &is_captured), "using the stream");
    if (error)
        return error;
    /* In the caller's capture, our kernels become nodes of the caller's graph. */
    bool uses_cache = problem->graphs != GRAPHS_OFF && !is_captured;
    uint64_t key = uses_cache ? problem_shape_hash(problem) : 0;
    struct graph *graph = uses_cache ? cache_find(state, key, problem) : NULL;
    if (graph)
        return replay(state, graph, problem);

    struct schedule schedule;
    struct problem routed = *problem;
    routed.is_captured = is_captured;
    error = (is_captured ? schedule_make : schedule_make_to_fit)(state, &routed, &schedule);
    if (!error && uses_cache && !schedule.is_short_of_memory &&
        (problem->graphs == GRAPHS_ON || graph_may_pay(&schedule)))
        graph = cache_admit(state, key, problem->graphs == GRAPHS_ON);
    if (!error)
        error = run_schedule(state, &schedule, graph, problem);
    schedule_free(&schedule);
    return error;
}
