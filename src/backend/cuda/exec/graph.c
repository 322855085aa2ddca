#include "backend/cuda/exec/graph.h"

#include <stdlib.h>
#include <string.h>

#include "backend/cuda/runtime/device.h"
#include "backend/cuda/runtime/trace.h"
#include "problem/message.h"

#define BUILDING "building a graph"

static gpusolve_error replay_calls(struct cuda_state *state, struct graph *graph)
{
    struct problem problem = graph->problem;
    problem.stream = state->capture_stream;
    graph->recording.next = 0;
    return schedule_enqueue(state, &graph->schedule, &problem, &graph->recording, graph->workspace);
}

/* The capture is relaxed and on a stream of our own, so it forbids other threads nothing. */
static gpusolve_error capture(struct cuda_state *state, struct graph *graph,
                              const struct graph_ends *ends)
{
    cudaError_t status = state->capture_stream ? cudaSuccess
                                               : cudaStreamCreateWithFlags(&state->capture_stream,
                                                                           cudaStreamNonBlocking);
    cudaStream_t stream = state->capture_stream;
    if (!status)
        status = cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed);
    if (status)
        return cuda_check(status, BUILDING);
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

static void hold(struct graph *graph, const struct problem *problem)
{
    const gpusolve_system *systems = problem->systems;
    graph->problem = *problem;
    if (systems)
        graph->problem.systems =
            memmove(graph->systems, systems, (size_t)problem->count * sizeof *systems);
}

gpusolve_error graph_build(struct cuda_state *state, struct graph *graph, struct schedule *schedule,
                           const struct problem *problem, void *workspace,
                           const struct graph_ends *ends)
{
    *graph = (struct graph){.schedule = *schedule, .workspace = workspace};
    *schedule = (struct schedule){0};
    if (problem->systems &&
        !(graph->systems = calloc((size_t)problem->count, sizeof *graph->systems)))
        return message_set(GPUSOLVE_ERROR_MEMORY, "no host memory for a graph");
    hold(graph, problem);
    if (problem->graphs == GRAPHS_OFF)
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
    schedule_free(&graph->schedule);
    free(graph->recording.bound);
    free(graph->systems);
    *graph = (struct graph){0};
}

gpusolve_error graph_bind(struct cuda_state *state, struct graph *graph,
                          const struct problem *problem)
{
    if (!graph->is_unbound && problem_same_arrays(&graph->problem, problem))
        return GPUSOLVE_SUCCESS;
    hold(graph, problem);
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
    schedule_count(state, &graph->schedule);
    return cuda_check(status, "launching a graph");
}
