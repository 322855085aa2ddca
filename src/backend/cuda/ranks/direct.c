/* The GPU's side of the transports from GPU to GPU. */
#include "backend/cuda/ranks/kernels.h"
#include "backend/cuda/ranks/streams.h"
#include "backend/cuda/runtime/device.h"

_Static_assert(sizeof(struct memory_handle) == sizeof(cudaIpcMemHandle_t), "a handle's size");

static int device_of(const struct streams *streams)
{
    return streams->device;
}

/* The value of a CUDA call, which is made with the communicator's GPU current. */
#define ON_DEVICE(streams, call, doing)                                                            \
    __extension__({                                                                                \
        VISIT_DEVICE(visit, device_of(streams));                                                   \
        visit.error ? visit.error : cuda_check(call, doing);                                       \
    })

static cudaError_t prepare(struct streams *streams, size_t bytes, void **memory,
                           cudaStream_t *stream)
{
    cudaError_t status =
        cudaStreamCreateWithPriority(stream, cudaStreamNonBlocking, streams->urgent);
    if (!status)
        status = load_direct_kernels();
    if (!status)
        status = trades_open(&streams->trades, streams->urgent, *stream);
    if (!status)
        status = cudaMalloc(memory, bytes);
    if (!status)
        status = cudaMemsetAsync(*memory, 0, bytes, *stream);
    return status ? status : cudaStreamSynchronize(*stream);
}

/* The communicator goes on without the transport, so the error must not linger. */
static cudaError_t cleared(cudaError_t status)
{
    if (status)
        (void)cudaGetLastError();
    return status;
}

static gpusolve_error open_direct(void *streams, size_t bytes, void **memory, void **stream)
{
    return ON_DEVICE(streams, cleared(prepare(streams, bytes, memory, (cudaStream_t *)stream)),
                     "allocating memory for messages");
}

static void close_direct(void *streams, void *memory, void *stream)
{
    VISIT_DEVICE(visit, device_of(streams));
    if (stream)
        (void)cudaStreamDestroy(stream);
    if (memory)
        (void)cudaFree(memory);
}

static gpusolve_error share(void *streams, void *memory, struct memory_handle *handle)
{
    return ON_DEVICE(streams, cleared(cudaIpcGetMemHandle((cudaIpcMemHandle_t *)handle, memory)),
                     "sharing memory with other ranks");
}

static gpusolve_error attach(void *streams, const struct memory_handle *handle, void **memory)
{
    cudaIpcMemHandle_t own;
    memcpy(&own, handle, sizeof own);
    return ON_DEVICE(streams,
                     cleared(cudaIpcOpenMemHandle(memory, own, cudaIpcMemLazyEnablePeerAccess)),
                     "opening another rank's memory");
}

static void detach(void *streams, void *memory)
{
    VISIT_DEVICE(visit, device_of(streams));
    (void)cleared(cudaIpcCloseMemHandle(memory));
}

static gpusolve_error trade(void *streams, void *stream, const struct trade_step *step)
{
    return ON_DEVICE(streams, trades_launch(&((struct streams *)streams)->trades, stream, step),
                     ENQUEUING);
}

static gpusolve_error combine(void *streams, void *stream, const struct combine_step *step)
{
    return ON_DEVICE(streams, launch_combine(&(struct launcher){.stream = stream}, step),
                     ENQUEUING);
}

static gpusolve_error mark(void *streams, void *stream, const struct mark_step *step)
{
    return ON_DEVICE(streams, launch_mark(&(struct launcher){.stream = stream}, step), ENQUEUING);
}

static gpusolve_error copy(void *streams, void *stream, const struct line_copy *lines)
{
    return ON_DEVICE(streams, stream_copy(stream, lines), ENQUEUING);
}

static gpusolve_error call(void *streams, void *stream, void (*function)(void *), void *argument)
{
    return ON_DEVICE(streams, cudaLaunchHostFunc(stream, function, argument), ENQUEUING);
}

static cudaError_t record_new(cudaStream_t stream, cudaEvent_t *event)
{
    cudaError_t status = cudaEventCreateWithFlags(event, cudaEventDisableTiming);
    return status ? status : cudaEventRecord(*event, stream);
}

static gpusolve_error record(void *streams, void *stream, void **event)
{
    return ON_DEVICE(streams, record_new(stream, (cudaEvent_t *)event), ENQUEUING);
}

static gpusolve_error await(void *streams, void *stream, void *event)
{
    return ON_DEVICE(streams, cudaStreamWaitEvent(stream, event, 0), ENQUEUING);
}

static void forget(void *streams, void *event)
{
    VISIT_DEVICE(visit, device_of(streams));
    if (event)
        (void)cudaEventDestroy(event);
}

static gpusolve_error synchronize(void *streams, void *stream)
{
    return ON_DEVICE(streams, stream_await(stream), "waiting for the stream");
}

static gpusolve_error visit_device(void *streams, gpusolve_error (*function)(void *, int),
                                   void *argument)
{
    int device = device_of(streams);
    VISIT_DEVICE(visit, device);
    return visit.error ? visit.error : function(argument, device);
}

const struct direct_calls cuda_direct_calls = {
    .open = open_direct,
    .close = close_direct,
    .share = share,
    .attach = attach,
    .detach = detach,
    .trade = trade,
    .combine = combine,
    .mark = mark,
    .copy = copy,
    .call = call,
    .record = record,
    .await = await,
    .forget = forget,
    .synchronize = synchronize,
    .visit = visit_device,
};
