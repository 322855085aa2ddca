#include "backend/cuda/exec/plan.h"

#include <stdlib.h>

#include "backend/cuda/exec/graph.h"
#include "backend/cuda/runtime/device.h"
#include "backend/cuda/runtime/trace.h"
#include "backend/cuda/staging/device_copy.h"
#include "problem/message.h"

/* One memcpy node. It works on the caller's array if that is pinned and packed, and else on a
 * pinned one of ours, since a graph can neither gather nor use pageable memory at full speed. */
struct copy {
    enum role role;
    bool is_input;
    size_t bytes;
    void *device, *host, *staging;
    cudaGraphNode_t node; /* NULL with graphs off */
};

struct cuda_plan {
    struct graph graph;
    struct device_buffer workspace, arrays;
    bool is_on_host;
    bool is_broken; /* its copies' nodes could be neither updated nor made again */
    bool is_tied;   /* there is no room for a copy of A, so it works in the caller's array */
    struct host_batch host;
    struct copy copies[ROLES];
    int copy_count;
};

static cudaError_t choose_host_side(const struct cuda_plan *plan, struct copy *copy)
{
    struct cudaPointerAttributes first = {0}, last = {0};
    char *array = host_batch_packed(&plan->host, copy->role);
    cudaError_t status = array ? cudaPointerGetAttributes(&first, array) : cudaSuccess;
    if (!status && array)
        status = cudaPointerGetAttributes(&last, array + copy->bytes - 1);
    bool is_pinned = first.type == cudaMemoryTypeHost && last.type == cudaMemoryTypeHost;
    if (!status && !is_pinned && !copy->staging)
        status = cudaMallocHost(&copy->staging, copy->bytes);
    if (!status)
        copy->host = is_pinned ? array : copy->staging;
    return status;
}

static cudaError_t list_copies(struct cuda_plan *plan, const struct problem *on_device)
{
    cudaError_t status = cudaSuccess;
    for (enum role role = 0; !status && role < ROLES; role++) {
        struct copy copy = {role, problem_reads(on_device, role),
                            .device = device_copy_start(on_device, role)};
        copy.bytes = copy.device ? host_batch_size(&plan->host, role) : 0;
        if (copy.bytes == 0)
            continue;
        status = choose_host_side(plan, &copy);
        plan->copies[plan->copy_count++] = copy;
    }
    return status;
}

static cudaError_t add_copies(void *context, bool is_start, cudaStream_t stream)
{
    struct cuda_plan *plan = context;
    cudaError_t status = cudaSuccess;
    for (struct copy *copy = plan->copies; !status && copy < plan->copies + plan->copy_count;
         copy++) {
        if (copy->is_input != is_start)
            continue;
        status = is_start ? cudaMemcpyAsync(copy->device, copy->host, copy->bytes,
                                            cudaMemcpyHostToDevice, stream)
                          : cudaMemcpyAsync(copy->host, copy->device, copy->bytes,
                                            cudaMemcpyDeviceToHost, stream);
        if (!status && plan->host.problem.graphs != GRAPHS_OFF)
            status = capture_last_node(stream, &copy->node);
    }
    return status;
}

static gpusolve_error build(struct cuda_state *state, struct cuda_plan *plan,
                            struct problem problem)
{
    struct schedule schedule;
    const struct graph_ends copies = {add_copies, plan};
    problem.is_planned = !plan->is_tied;
    gpusolve_error error =
        (plan->workspace.memory ? schedule_make : schedule_make_to_fit)(state, &problem, &schedule);
    plan->graph = (struct graph){0};
    if (!error && !plan->workspace.memory)
        error = memory_set_aside(state, &plan->workspace, schedule.bytes);
    if (!error && schedule.bytes > plan->workspace.size)
        error =
            message_set(GPUSOLVE_ERROR_MEMORY,
                        "with these arrays the plan needs a copy of A, and has no room for one");
    if (!error)
        error =
            graph_build(state, &plan->graph, &schedule, &problem, plan->workspace.memory, &copies);
    schedule_free(&schedule);
    return error;
}

static gpusolve_error build_first(struct cuda_state *state, struct cuda_plan *plan,
                                  struct problem problem)
{
    gpusolve_error error = build(state, plan, problem);
    plan->is_tied =
        error == GPUSOLVE_ERROR_MEMORY && !plan->workspace.memory && problem_workable(&problem);
    return plan->is_tied ? build(state, plan, problem) : error;
}

/* A failure leaves the old graph. */
static gpusolve_error build_again(struct cuda_state *state, struct cuda_plan *plan,
                                  struct problem problem)
{
    struct graph old = plan->graph;
    gpusolve_error error = build(state, plan, problem);
    graph_destroy(error ? &plan->graph : &old);
    plan->graph = error ? old : plan->graph;
    return error;
}

static struct problem lay_out(const struct cuda_plan *plan, gpusolve_system *on_device,
                              struct layout *layout)
{
    return on_device
               ? device_copy_mixed(&plan->host, on_device, layout)
               : device_copy_strided(&plan->host.problem, plan->host.problem.count, true, layout);
}

static gpusolve_error build_for_host(struct cuda_state *state, struct cuda_plan *plan)
{
    gpusolve_system *on_device = NULL;
    if (plan->host.problem.systems &&
        !(on_device = calloc((size_t)plan->host.problem.count, sizeof *on_device)))
        return message_set(GPUSOLVE_ERROR_MEMORY, "no host memory for a plan");
    struct layout layout = {0};
    lay_out(plan, on_device, &layout);
    gpusolve_error error = memory_set_aside(state, &plan->arrays, layout.size);
    if (!error) {
        layout = (struct layout){plan->arrays.memory, 0};
        struct problem copy = lay_out(plan, on_device, &layout);
        error = cuda_check(list_copies(plan, &copy), "pinning memory for a plan");
        if (!error)
            error = build_first(state, plan, copy);
    }
    free(on_device);
    return error;
}

gpusolve_error plan_create(struct cuda_state *state, const struct problem *problem, bool is_on_host,
                           struct cuda_plan **created)
{
    struct cuda_plan *plan = calloc(1, sizeof *plan);
    if (!plan)
        return message_set(GPUSOLVE_ERROR_MEMORY, "no host memory for a plan");
    plan->is_on_host = is_on_host;
    plan->host = (struct host_batch){.problem = *problem};
    gpusolve_error error =
        is_on_host ? build_for_host(state, plan) : build_first(state, plan, *problem);
    if (error)
        plan_destroy(state, plan);
    else
        *created = plan;
    return error;
}

void plan_destroy(struct cuda_state *state, struct cuda_plan *plan)
{
    graph_destroy(&plan->graph);
    memory_put_back(state, &plan->workspace);
    memory_put_back(state, &plan->arrays);
    for (int i = 0; i < plan->copy_count; i++) {
        if (plan->copies[i].staging)
            (void)cudaFreeHost(plan->copies[i].staging);
    }
    free(plan);
}

bool plan_is_on_host(const struct cuda_plan *plan)
{
    return plan->is_on_host;
}

static cudaError_t update_copy(const struct cuda_plan *plan, const struct copy *copy)
{
    return cudaGraphExecMemcpyNodeSetParams1D(
        plan->graph.executable, copy->node, copy->is_input ? copy->device : copy->host,
        copy->is_input ? copy->host : copy->device, copy->bytes,
        copy->is_input ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost);
}

static gpusolve_error bind_on_device(struct cuda_state *state, struct cuda_plan *plan,
                                     struct problem problem)
{
    problem.is_planned = !plan->is_tied;
    if (schedule_serves(&plan->graph.schedule, &plan->graph.problem, &problem))
        return graph_bind(state, &plan->graph, &problem);
    /* Runs of the old graph would not take turns at the workspace with those of the new. */
    gpusolve_error error = cuda_check(cudaDeviceSynchronize(), "waiting for the plan's runs");
    problem.stream = state->lanes[0].stream;
    return error ? error : build_again(state, plan, problem);
}

gpusolve_error plan_bind(struct cuda_state *state, struct cuda_plan *plan,
                         const struct problem *problem)
{
    if (!plan->is_on_host)
        return bind_on_device(state, plan, *problem);
    plan->host = (struct host_batch){.problem = *problem};
    cudaError_t status = cudaSuccess;
    bool is_updated = false, is_refused = plan->is_broken;
    for (struct copy *copy = plan->copies; !status && copy < plan->copies + plan->copy_count;
         copy++) {
        void *before = copy->host;
        status = choose_host_side(plan, copy);
        if (!status && !is_refused && copy->node && copy->host != before) {
            is_updated = true;
            is_refused |= update_copy(plan, copy) != cudaSuccess;
        }
    }
    /* CUDA will not move a copy between some kinds of pinned memory. */
    if (is_refused) {
        (void)cudaGetLastError();
        gpusolve_error error = build_again(state, plan, plan->graph.problem);
        plan->is_broken = error != GPUSOLVE_SUCCESS;
        if (error)
            return error;
    }
    state->info.graph_updates += is_updated && !is_refused;
    return cuda_check(status, "giving a plan new arrays");
}

static void stage(const struct cuda_plan *plan, bool inputs)
{
    trace_begin(inputs ? "gpusolve copy in" : "gpusolve copy out");
    for (const struct copy *copy = plan->copies; copy < plan->copies + plan->copy_count; copy++) {
        if (copy->is_input == inputs && copy->host == copy->staging)
            host_batch_stage(&plan->host, copy->role, copy->staging, inputs);
    }
    trace_end();
}

/* The same work without a graph. The event keeps runs on different streams out of each other's way.
 */
static gpusolve_error launch_directly(struct cuda_state *state, struct cuda_plan *plan,
                                      cudaStream_t stream)
{
    const struct graph *kept = &plan->graph;
    struct problem problem = kept->problem;
    problem.stream = stream;
    cudaError_t status = cudaStreamWaitEvent(stream, state->workspace_idle, 0);
    gpusolve_error error =
        cuda_check(status ? status : add_copies(plan, true, stream), "copying to the GPU");
    if (error)
        return error;
    schedule_count(state, &kept->schedule);
    error = schedule_enqueue(state, &kept->schedule, &problem, NULL, kept->workspace);
    status = cudaEventRecord(state->workspace_idle, stream);
    return error ? error : cuda_check(status ? status : add_copies(plan, false, stream), "solving");
}

gpusolve_error plan_run(struct cuda_state *state, struct cuda_plan *plan, cudaStream_t stream)
{
    bool has_graph = plan->graph.executable != NULL;
    if (plan->is_on_host)
        stage(plan, true);
    state->info.graph_hits += has_graph;
    gpusolve_error error = has_graph ? graph_launch(state, &plan->graph, stream)
                                     : launch_directly(state, plan, stream);
    if (!plan->is_on_host)
        return error;
    /* Also after a failure: no copy may touch the caller's memory once the call has returned. */
    cudaError_t status = cudaStreamSynchronize(stream);
    error = error ? error : cuda_check(status, "solving");
    if (!error)
        stage(plan, false);
    return error;
}
