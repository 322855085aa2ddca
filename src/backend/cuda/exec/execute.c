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

static gpusolve_error replay(struct cuda_state *state, struct graph *graph, const struct job *job,
                             const gpusolve_system *systems)
{
    struct workspace workspace;
    gpusolve_error error = graph_bind(state, graph, job, systems);
    if (!error)
        error = workspace_borrow(state, job->stream, graph->course.bytes, &workspace);
    return error ? error : give_back(state, &workspace, graph_launch(state, graph, job->stream));
}

/* A lone kernel starts no sooner from a graph, and the vendors' calls are not ours to vouch for. */
static bool graph_may_pay(const struct course *course)
{
    return course->bytes > 0 && !course->calls_vendor;
}

static gpusolve_error run_course(struct cuda_state *state, struct course *course,
                                 struct graph *graph, const struct job *job,
                                 const gpusolve_system *systems)
{
    struct workspace workspace;
    gpusolve_error error = workspace_borrow(state, job->stream, course->bytes, &workspace);
    if (error)
        return error;
    if (!graph) {
        course_count(state, course);
        return give_back(state, &workspace,
                         course_enqueue(state, course, job, systems, workspace.memory));
    }
    error = graph_build(state, graph, course, job, systems, workspace.memory, NULL);
    if (!error)
        return give_back(state, &workspace, graph_launch(state, graph, job->stream));
    /* A call that did not ask for a graph must not fail for want of one. */
    if (job->graphs == GRAPHS_AUTO) {
        (void)cudaGetLastError();
        course_count(state, &graph->course);
        error = course_enqueue(state, &graph->course, job, systems, workspace.memory);
    }
    graph_destroy(graph);
    return give_back(state, &workspace, error);
}

gpusolve_error engine_run(struct cuda_state *state, const struct job *job,
                          const gpusolve_system *systems)
{
    bool is_captured = false;
    gpusolve_error error =
        cuda_check(queue_is_captured(job->stream, &is_captured), "using the stream");
    if (error)
        return error;
    /* In the caller's capture, our kernels become nodes of the caller's graph. */
    bool uses_cache = job->graphs != GRAPHS_OFF && !is_captured;
    uint64_t key = uses_cache ? cache_key(job, systems) : 0;
    struct graph *graph = uses_cache ? cache_find(state, key, job, systems) : NULL;
    if (graph)
        return replay(state, graph, job, systems);

    struct course course;
    error = (is_captured ? course_plan : course_plan_to_fit)(state, job, systems, &course);
    if (!error && uses_cache && (job->graphs == GRAPHS_ON || graph_may_pay(&course)))
        graph = cache_admit(state, key, job->graphs == GRAPHS_ON);
    if (!error)
        error = run_course(state, &course, graph, job, systems);
    course_free(&course);
    return error;
}
