/* The GPU's side of stream-ordered MPI. */
#include "backend/cuda/ranks/streams.h"

#include <sched.h>
#include <stdlib.h>

#include "backend/cuda/ranks/kernels.h"
#include "backend/cuda/runtime/device.h"
#include "backend/cuda/runtime/state.h"
#include "common/clock.h"
#include "problem/message.h"

/* CU_STREAM_WAIT_VALUE_EQ */
enum { WAIT_UNTIL_EQUAL = 1 };

cudaError_t stream_copy(cudaStream_t stream, const struct line_copy *copy)
{
    bool is_packed = copy->to_pitch == copy->bytes && copy->from_pitch == copy->bytes;
    if (copy->bytes == 0 || copy->lines == 0)
        return cudaSuccess;
    if (is_packed || copy->lines == 1)
        return cudaMemcpyAsync(copy->to, copy->from, copy->bytes * copy->lines, cudaMemcpyDefault,
                               stream);
    if (copy->to_pitch <= INT32_MAX && copy->from_pitch <= INT32_MAX)
        return cudaMemcpy2DAsync(copy->to, copy->to_pitch, copy->from, copy->from_pitch,
                                 copy->bytes, copy->lines, cudaMemcpyDefault, stream);
    cudaError_t status = cudaSuccess;
    for (size_t i = 0; !status && i < copy->lines; i++)
        status = cudaMemcpyAsync((char *)copy->to + i * copy->to_pitch,
                                 (const char *)copy->from + i * copy->from_pitch, copy->bytes,
                                 cudaMemcpyDefault, stream);
    return status;
}

cudaError_t stream_follow(cudaStream_t waiting, cudaStream_t other, cudaEvent_t event)
{
    cudaError_t status = cudaEventRecord(event, other);
    return status ? status : cudaStreamWaitEvent(waiting, event, 0);
}

static void rest(double start)
{
    const double eager = 100e-6, longest_nap = 200e-6;
    double waited = clock_seconds() - start;
    if (waited < eager)
        sched_yield();
    else
        clock_sleep(fmin(waited / 32, longest_nap));
}

cudaError_t stream_await(cudaStream_t stream)
{
    double start = clock_seconds();
    cudaError_t status;
    while ((status = cudaStreamQuery(stream)) == cudaErrorNotReady)
        rest(start);
    return status;
}

cudaError_t stream_await_event(cudaEvent_t event)
{
    double start = clock_seconds();
    cudaError_t status;
    while ((status = cudaEventQuery(event)) == cudaErrorNotReady)
        rest(start);
    return status;
}

gpusolve_error stream_locate(int device, const void *memory, bool *is_on_device)
{
    struct cudaPointerAttributes where = {0};
    gpusolve_error error =
        cuda_check(cudaPointerGetAttributes(&where, memory), "looking at an array");
    *is_on_device = where.type == cudaMemoryTypeDevice || where.type == cudaMemoryTypeManaged;
    if (error || where.type != cudaMemoryTypeDevice || where.device == device)
        return error;
    return message_set(GPUSOLVE_ERROR_ARGUMENT,
                       "an array is on GPU %d, but the context is on GPU %d", where.device, device);
}

static bool is_small(const struct line_copy *copy)
{
    return copy->bytes * copy->lines <= STEP_KERNEL_MOST_BYTES;
}

/* Where one kernel can do the whole step, it is sooner done than with memory operations between
 * two. A request's wait would hold a multiprocessor beside the caller's work. */
static bool step_spins(const struct streams *streams, const struct stream_step *step)
{
    return streams->only_spins || (streams->spins_if_faster && !step->is_aside &&
                                   step->before.lines + step->after.lines > 0 &&
                                   is_small(&step->before) && is_small(&step->after));
}

/* A kernel starts sooner than a copy engine does, and can signal and spin as well. */
static cudaError_t add_step(const struct streams *streams, const struct stream_step *step)
{
    struct launcher launcher = {.stream = step->is_aside ? streams->second : streams->first};
    if (!step->token)
        return stream_copy(launcher.stream, &step->before);
    uint64_t address = (uintptr_t)&streams->signal->token;
    bool spins = step_spins(streams, step);
    struct stream_step signalling = {.token = step->token};
    cudaError_t status = cudaSuccess;
    if (is_small(&step->before))
        signalling.before = step->before;
    else
        status = stream_copy(launcher.stream, &step->before);
    if (spins && is_small(&step->after))
        signalling.after = step->after;

    /* The driver's errors have the runtime's numbers. */
    if (!status && (spins || signalling.before.lines > 0))
        status = launch_step(&launcher, &signalling, streams->signal, spins);
    else if (!status)
        status = (cudaError_t)streams->write_value(launcher.stream, address, step->token, 0);
    if (!status && !spins)
        status = (cudaError_t)streams->wait_value(launcher.stream, address, 0, WAIT_UNTIL_EQUAL);

    if (status || step->after.lines == 0 || signalling.after.lines > 0)
        return status;
    return is_small(&step->after)
               ? launch_step(&launcher, &(struct stream_step){.after = step->after}, NULL, false)
               : stream_copy(launcher.stream, &step->after);
}

static void close_streams(void *opaque)
{
    struct streams *streams = opaque;
    VISIT_DEVICE(visit, streams->device);
    trades_close(&streams->trades);
    if (streams->second)
        (void)cudaStreamDestroy(streams->second);
    if (streams->event)
        (void)cudaEventDestroy(streams->event);
    free(streams);
}

static bool has_memory_operations(struct streams *streams)
{
    device_find_function("cuStreamWriteValue32_v2", &streams->write_value);
    device_find_function("cuStreamWaitValue32_v2", &streams->wait_value);
    uint64_t address = (uintptr_t)&streams->signal->token;
    return streams->write_value && streams->wait_value &&
           streams->write_value(streams->second, address, 0, 0) == 0 &&
           streams->wait_value(streams->second, address, 0, WAIT_UNTIL_EQUAL) == 0;
}

static gpusolve_error prepare(struct streams *streams, const struct stream_settings *settings)
{
    device_find_function("cuPointerGetAttributes", &streams->describe_memory);
    cudaError_t status = streams->describe_memory
                             ? cudaDeviceGetStreamPriorityRange(NULL, &streams->urgent)
                             : cudaErrorInsufficientDriver;
    if (!status)
        status =
            cudaStreamCreateWithPriority(&streams->second, cudaStreamNonBlocking, streams->urgent);
    if (!status)
        status = cudaEventCreateWithFlags(&streams->event, cudaEventDisableTiming);
    if (!status)
        streams->only_spins =
            !settings->may_use_memory_operations || !has_memory_operations(streams);
    /* A first launch loads the kernel, and that would wait for a stream that waits for a peer. */
    if (!status)
        status = launch_step(&(struct launcher){.stream = streams->second},
                             &(struct stream_step){0}, NULL, false);
    if (!status)
        status = cudaStreamSynchronize(streams->second);
    if (status || !streams->only_spins || settings->may_spin)
        return cuda_check(status, "preparing a communicator");
    return message_set(GPUSOLVE_ERROR_UNSUPPORTED,
                       "this driver has no stream memory operations; let the GPU spin instead");
}

static gpusolve_error open_streams(void *opaque, const struct stream_settings *settings,
                                   void **opened, bool *only_spins)
{
    const struct cuda_state *state = opaque;
    struct streams *streams = malloc(sizeof *streams);
    if (!streams)
        return message_set(GPUSOLVE_ERROR_MEMORY, "no memory for a communicator");
    *streams = (struct streams){.device = state->info.device,
                                .first = settings->stream,
                                .signal = settings->signal,
                                .spins_if_faster = settings->spins_if_faster};
    VISIT_DEVICE(visit, streams->device);
    gpusolve_error error = visit.error ? visit.error : prepare(streams, settings);
    *only_spins = streams->only_spins;
    *opened = error ? NULL : streams;
    if (error)
        close_streams(streams);
    return error;
}

/* Memory of this GPU is the usual case, and the driver tells it soonest. */
static gpusolve_error is_on_device(void *opaque, const void *memory, bool *answer)
{
    const struct streams *streams = opaque;
    CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                   CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    unsigned type = 0;
    int device = -1;
    VISIT_DEVICE(visit, streams->device);
    *answer =
        !visit.error &&
        streams->describe_memory(2, names, (void *[]){&type, &device}, (uintptr_t)memory) == 0 &&
        type == CU_MEMORYTYPE_DEVICE && device == streams->device;
    return visit.error || *answer ? visit.error : stream_locate(streams->device, memory, answer);
}

static gpusolve_error is_captured(void *opaque, bool *answer)
{
    const struct streams *streams = opaque;
    VISIT_DEVICE(visit, streams->device);
    return visit.error ? visit.error
                       : cuda_check(capture_is_active(streams->first, answer), ENQUEUING);
}

static gpusolve_error order(void *opaque, bool second_waits)
{
    const struct streams *streams = opaque;
    cudaStream_t both[] = {streams->first, streams->second};
    VISIT_DEVICE(visit, streams->device);
    return visit.error
               ? visit.error
               : cuda_check(stream_follow(both[second_waits], both[!second_waits], streams->event),
                            ENQUEUING);
}

static gpusolve_error enqueue(void *opaque, const struct stream_step *step)
{
    const struct streams *streams = opaque;
    VISIT_DEVICE(visit, streams->device);
    return visit.error ? visit.error : cuda_check(add_step(streams, step), ENQUEUING);
}

static gpusolve_error synchronize(void *opaque)
{
    const struct streams *streams = opaque;
    VISIT_DEVICE(visit, streams->device);
    return visit.error ? visit.error
                       : cuda_check(stream_await(streams->first), "waiting for the stream");
}

const struct stream_calls cuda_stream_calls = {
    .open = open_streams,
    .close = close_streams,
    .is_on_device = is_on_device,
    .is_captured = is_captured,
    .order = order,
    .enqueue = enqueue,
    .synchronize = synchronize,
    .direct = &cuda_direct_calls,
};
