#include "backend/cuda/exec/graph.h"

#include <stdlib.h>
#include <string.h>

#include "backend/cuda/runtime/device.h"
#include "backend/cuda/runtime/trace.h"
#include "problem/message.h"

#define BUILDING "building a graph"

static cudaError_t need_streams(struct cuda_state *state)
{
    int driver = 0;
    cudaError_t status = cudaDriverGetVersion(&driver);
    if (!status && !state->capture_stream)
        status = cudaStreamCreateWithFlags(&state->capture_stream, cudaStreamNonBlocking);
    if (!status && !state->loop_stream && driver >= 12040)
        status = cudaStreamCreateWithFlags(&state->loop_stream, cudaStreamNonBlocking);
    return status;
}

static gpusolve_error replay_calls(struct cuda_state *state, struct graph *graph)
{
    struct job job = graph->job;
    job.stream = state->capture_stream;
    job.recording = &graph->recording;
    graph->recording.next = 0;
    return course_enqueue(state, &graph->course, &job, graph->systems, graph->workspace);
}

/* The capture is relaxed and on a stream of our own, so it forbids other threads nothing. */
static gpusolve_error capture(struct cuda_state *state, struct graph *graph,
                              const struct graph_ends *ends)
{
    cudaError_t status = need_streams(state);
    cudaStream_t stream = state->capture_stream;
    if (!status)
        status = cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed);
    if (status)
        return cuda_check(status, BUILDING);
    graph->recording.loop_stream = state->loop_stream;
    gpusolve_error error =
        cuda_check(ends ? ends->add(ends->context, true, stream) : cudaSuccess, BUILDING);
    if (!error)
        error = replay_calls(state, graph);
    if (!error && ends)
        error = cuda_check(ends->add(ends->context, false, stream), BUILDING);
    status = cudaStreamEndCapture(stream, &graph->source);
    if (!error && !status)
        status = cudaGraphInstantiate(&graph->executable, graph->source,
                                      cudaGraphInstantiateFlagUseNodePriority);
    return error ? error : cuda_check(status, BUILDING);
}

static size_t systems_size(const struct job *job)
{
    return (size_t)job->count * sizeof(gpusolve_system);
}

gpusolve_error graph_build(struct cuda_state *state, struct graph *graph, struct course *course,
                           const struct job *job, const gpusolve_system *systems, void *workspace,
                           const struct graph_ends *ends)
{
    *graph = (struct graph){.course = *course, .job = *job, .workspace = workspace};
    *course = (struct course){0};
    if (systems) {
        graph->systems = malloc(systems_size(job));
        if (!graph->systems)
            return message_set(GPUSOLVE_ERROR_MEMORY, "no host memory for a graph");
        memcpy(graph->systems, systems, systems_size(job));
    }
    if (job->graphs == GRAPHS_OFF)
        return GPUSOLVE_SUCCESS;
    /* This thread may be capturing another stream in a mode that forbids what building needs. */
    enum cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    trace_begin("gpusolve build graph");
    (void)cudaThreadExchangeStreamCaptureMode(&mode);
    gpusolve_error error = capture(state, graph, ends);
    (void)cudaThreadExchangeStreamCaptureMode(&mode);
    trace_end();
    graph->recording.updated = graph->executable;
    state->info.graph_builds += !error;
    return error;
}

void graph_destroy(struct graph *graph)
{
    if (graph->executable)
        (void)cudaGraphExecDestroy(graph->executable);
    if (graph->source)
        (void)cudaGraphDestroy(graph->source);
    course_free(&graph->course);
    free(graph->recording.bound);
    free(graph->systems);
    *graph = (struct graph){0};
}

gpusolve_error graph_bind(struct cuda_state *state, struct graph *graph, const struct job *job,
                          const gpusolve_system *systems)
{
    if (!graph->is_unbound && job_same_arrays(&graph->job, job) &&
        (!systems || memcmp(graph->systems, systems, systems_size(job)) == 0))
        return GPUSOLVE_SUCCESS;
    graph->job = *job;
    if (systems)
        memcpy(graph->systems, systems, systems_size(job));
    if (!graph->executable)
        return GPUSOLVE_SUCCESS;
    trace_begin("gpusolve update graph");
    gpusolve_error error = replay_calls(state, graph);
    trace_end();
    graph->is_unbound = error != GPUSOLVE_SUCCESS;
    state->info.graph_updates += !error;
    return error;
}

gpusolve_error graph_launch(struct cuda_state *state, const struct graph *graph,
                            cudaStream_t stream)
{
    trace_begin("gpusolve launch graph");
    cudaError_t status = cudaGraphLaunch(graph->executable, stream);
    trace_end();
    course_count(state, &graph->course);
    return cuda_check(status, "launching a graph");
}
