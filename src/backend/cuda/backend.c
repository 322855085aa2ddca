/* The CUDA back end's entry points. Each works with the context's GPU current. */
#include "backend/backend.h"

#include <inttypes.h>
#include <stdlib.h>

#include "backend/cuda/blas/vendor.h"
#include "backend/cuda/exec/cache.h"
#include "backend/cuda/exec/execute.h"
#include "backend/cuda/exec/host.h"
#include "backend/cuda/exec/host_varsize.h"
#include "backend/cuda/exec/plan.h"
#include "backend/cuda/ranks/blocks.h"
#include "backend/cuda/ranks/streams.h"
#include "backend/cuda/runtime/device.h"
#include "backend/cuda/runtime/linkage.h"
#include "backend/cuda/runtime/memory.h"
#include "backend/cuda/runtime/work.h"
#include "backend/cuda/staging/placement.h"
#include "backend/cuda/staging/transfer.h"
#include "problem/message.h"

static void cuda_destroy(void *opaque)
{
    struct cuda_state *state = opaque;
    VISIT_DEVICE(visit, state->info.device);
    /* The caller's streams may be gone by now, and an event after each call would slow it. */
    if (state->has_enqueued)
        (void)cudaDeviceSynchronize();
    if (state->workspace_idle)
        (void)cudaEventDestroy(state->workspace_idle);
    cache_destroy(state->cache);
    side_streams_destroy(&state->side_streams);
    if (state->capture_stream)
        (void)cudaStreamDestroy(state->capture_stream);
    vendor_destroy(state->vendor);
    memory_release(state);
    for (int i = 0; i < LANES; i++) {
        if (state->lanes[i].stream)
            (void)cudaStreamDestroy(state->lanes[i].stream);
    }
    transfer_release(state);
    free(state);
}

static gpusolve_error open_device(struct cuda_state *state)
{
    int architecture = 0;
    cudaError_t status = launch_probe(&architecture);
    if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorInvalidDeviceFunction) {
        (void)cudaGetLastError();
        return linkage_refuse_gpu(gpusolve_get_build_info(), &state->info);
    }
    if (!status)
        status = cudaEventCreateWithFlags(&state->workspace_idle, cudaEventDisableTiming);
    for (int i = 0; !status && i < LANES; i++)
        status = cudaStreamCreateWithFlags(&state->lanes[i].stream, cudaStreamNonBlocking);
    if (status)
        return cuda_check(status, "opening the GPU");
    state->vendor = vendor_create();
    state->cache = cache_create();
    return state->vendor && state->cache
               ? device_measure_card(&state->info, architecture, &state->card)
               : message_set(GPUSOLVE_ERROR_MEMORY, "no memory for a context");
}

static gpusolve_error cuda_create(const struct backend_settings *settings, void **created)
{
    int device = settings->device;
    gpusolve_info info = {.threads = 1};
    gpusolve_error error =
        device < 0 ? cuda_check(cudaGetDevice(&device), "finding the GPU") : GPUSOLVE_SUCCESS;
    if (!error)
        error = device_describe(device, &info);
    if (error)
        return error;
    VISIT_DEVICE(visit, device);
    if (visit.error)
        return visit.error;
    struct cuda_state *state = calloc(1, sizeof *state);
    if (!state)
        return message_set(GPUSOLVE_ERROR_MEMORY, "no memory for a context");
    state->info = info;
    state->bounce_threads = settings->threads;
    state->memory_limit = settings->memory_limit ? (size_t)settings->memory_limit : SIZE_MAX;
    state->whole_limit = state->memory_limit;
    error = open_device(state);
    if (error)
        cuda_destroy(state);
    else
        *created = state;
    return error;
}

static void cuda_describe(const void *state, gpusolve_info *info)
{
    *info = ((const struct cuda_state *)state)->info;
}

static gpusolve_error inspect(const struct cuda_state *state, struct problem *problem,
                              enum placement *placement)
{
    int device = state->info.device;
    if (!state->card.has_vendor && problem->engine == GPUSOLVE_ENGINE_VENDOR)
        return linkage_refuse_vendor(gpusolve_get_build_info(), &state->info);
    for (int64_t i = 0; i < (problem->systems ? problem->count : 1); i++) {
        struct problem member = problem->systems ? problem_member(problem, i) : *problem;
        gpusolve_error error = placement_of_arrays(device, &member, placement);
        if (error)
            return problem->systems
                       ? message_set(error, "system %" PRId64 ": %s", i, gpusolve_last_message())
                       : error;
    }
    gpusolve_error error = placement_of_results(device, problem, placement);
    return error || *placement != PLACEMENT_HOST ? error : problem_check_host_pointers(problem);
}

/* Work on the caller's stream may still be filling the host arrays. */
static gpusolve_error wait_for_caller(cudaStream_t stream)
{
    bool is_captured = false;
    cudaError_t status = capture_is_active(stream, &is_captured);
    if (!status && is_captured)
        return message_set(GPUSOLVE_ERROR_ARGUMENT,
                           "a call with host arrays waits for its answer, so it cannot be "
                           "captured; pass device arrays");
    return cuda_check(status ? status : cudaStreamSynchronize(stream), "waiting for the stream");
}

static gpusolve_error dispatch(struct cuda_state *state, struct problem problem)
{
    enum placement placement = PLACEMENT_UNKNOWN;
    gpusolve_error error = inspect(state, &problem, &placement);
    if (!error && placement == PLACEMENT_HOST)
        error = wait_for_caller(problem.stream);
    if (error)
        return error;
    if (placement == PLACEMENT_HOST)
        return problem.systems ? host_solve_mixed(state, &problem)
                               : host_solve_alike(state, &(struct host_batch){.problem = problem});
    state->has_enqueued = true;
    return execute(state, &problem);
}

static gpusolve_error cuda_solve(void *opaque, const struct problem *problem)
{
    struct cuda_state *state = opaque;
    VISIT_DEVICE(visit, state->info.device);
    return visit.error ? visit.error : dispatch(state, *problem);
}

static gpusolve_error cuda_plan_create(void *opaque, const struct problem *given, void **created)
{
    struct cuda_state *state = opaque;
    struct problem problem = *given;
    struct cuda_plan *plan = NULL;
    enum placement placement = PLACEMENT_UNKNOWN;
    VISIT_DEVICE(visit, state->info.device);
    gpusolve_error error = visit.error ? visit.error : inspect(state, &problem, &placement);
    problem.stream = state->lanes[0].stream;
    if (!error)
        error = plan_create(state, &problem, placement == PLACEMENT_HOST, &plan);
    *created = plan;
    return error;
}

static gpusolve_error cuda_plan_bind(void *opaque, void *plan, const struct problem *given)
{
    struct cuda_state *state = opaque;
    struct problem problem = *given;
    enum placement placement = PLACEMENT_UNKNOWN;
    VISIT_DEVICE(visit, state->info.device);
    gpusolve_error error = visit.error ? visit.error : inspect(state, &problem, &placement);
    if (!error && (placement == PLACEMENT_HOST) != plan_is_on_host(plan))
        error = message_set(GPUSOLVE_ERROR_ARGUMENT, "the plan was made for arrays in %s memory",
                            plan_is_on_host(plan) ? "host" : "device");
    return error ? error : plan_bind(state, plan, &problem);
}

static gpusolve_error cuda_plan_run(void *opaque, void *plan, const struct problem *problem)
{
    struct cuda_state *state = opaque;
    VISIT_DEVICE(visit, state->info.device);
    if (visit.error)
        return visit.error;
    bool is_captured = false;
    gpusolve_error error =
        plan_is_on_host(plan)
            ? wait_for_caller(problem->stream)
            : cuda_check(capture_is_active(problem->stream, &is_captured), "using the stream");
    if (error)
        return error;
    state->has_enqueued |= !plan_is_on_host(plan);
    /* A graph cannot be launched into a capture, so its kernels go there one by one. */
    return is_captured ? dispatch(state, *problem) : plan_run(state, plan, problem->stream);
}

static void cuda_plan_destroy(void *opaque, void *plan)
{
    struct cuda_state *state = opaque;
    VISIT_DEVICE(visit, state->info.device);
    plan_destroy(state, plan);
}

static gpusolve_error cuda_host_alloc(void *opaque, size_t bytes, void **memory)
{
    const struct cuda_state *state = opaque;
    VISIT_DEVICE(visit, state->info.device);
    gpusolve_error error =
        visit.error
            ? visit.error
            : cuda_check(cudaHostAlloc(memory, bytes, cudaHostAllocPortable), "pinning memory");
    if (error == GPUSOLVE_ERROR_MEMORY)
        message_set(error, "cannot pin %.0f MiB of host memory; ask for more (sbatch --mem)",
                    (double)bytes / 0x1p20);
    return error;
}

static void cuda_host_free(void *opaque, void *memory)
{
    const struct cuda_state *state = opaque;
    VISIT_DEVICE(visit, state->info.device);
    if (!visit.error)
        (void)cudaFreeHost(memory);
}

const struct backend cuda_backend = {
    .create = cuda_create,
    .destroy = cuda_destroy,
    .describe = cuda_describe,
    .solve = cuda_solve,
    .host_alloc = cuda_host_alloc,
    .host_free = cuda_host_free,
    .blocks = &cuda_block_calls,
    .streams = &cuda_stream_calls,
    .count_devices = device_count,
    .describe_device = device_describe,
    .plan_create = cuda_plan_create,
    .plan_bind = cuda_plan_bind,
    .plan_run = cuda_plan_run,
    .plan_destroy = cuda_plan_destroy,
};
