/* The link is several times faster than one thread's memcpy, and reads only pinned memory at that
 * speed. So threads take windows of the packed bytes in turn, each through its own two pinned
 * buffers: it fills or empties one while the other is on the link. */
#include "backend/cuda/staging/transfer.h"

#include <stdatomic.h>

#include "backend/cuda/runtime/device.h"
#include "common/integer.h"
#include "common/threads.h"

struct shipment {
    struct cuda_state *state;
    cudaStream_t stream;
    bool is_upload;
    struct operand_cursor start;
    char *device;
    size_t bytes, window;
    _Atomic size_t next; /* the first byte that no thread has taken */
    _Atomic int carriers;
    _Atomic cudaError_t status;
};

/* One thread's part in a shipment. */
struct carrier {
    struct shipment *shipment;
    struct bounce *bounces;
    struct operand_cursor cursor;
};

struct window {
    size_t offset, bytes;
};

/* Empty when nothing is left. */
static struct window take_window(struct shipment *shipment)
{
    size_t offset = atomic_fetch_add(&shipment->next, shipment->window);
    size_t left = offset < shipment->bytes ? shipment->bytes - offset : 0;
    return (struct window){offset, left < shipment->window ? left : shipment->window};
}

static cudaError_t start_copy(const struct shipment *shipment, const struct bounce *bounce,
                              struct window window)
{
    char *device = shipment->device + window.offset;
    cudaError_t status = shipment->is_upload
                             ? cudaMemcpyAsync(device, bounce->memory, window.bytes,
                                               cudaMemcpyHostToDevice, shipment->stream)
                             : cudaMemcpyAsync(bounce->memory, device, window.bytes,
                                               cudaMemcpyDeviceToHost, shipment->stream);
    return status ? status : cudaEventRecord(bounce->idle, shipment->stream);
}

/* Waits for the buffer's last copy, and then fills or empties it. */
static cudaError_t stage(struct carrier *carrier, const struct bounce *bounce, struct window window)
{
    cudaError_t status = cudaEventSynchronize(bounce->idle);
    if (!status)
        operand_stage(&carrier->cursor, window.offset, window.bytes, bounce->memory,
                      carrier->shipment->is_upload);
    return status;
}

static cudaError_t upload(struct carrier *carrier)
{
    cudaError_t status = cudaSuccess;
    struct window window = take_window(carrier->shipment);
    for (int turn = 0; !status && window.bytes > 0; turn ^= 1) {
        status = stage(carrier, &carrier->bounces[turn], window);
        if (!status)
            status = start_copy(carrier->shipment, &carrier->bounces[turn], window);
        window = take_window(carrier->shipment);
    }
    return status;
}

static cudaError_t download(struct carrier *carrier)
{
    cudaError_t status = cudaSuccess;
    struct window arriving = {0};
    int turn = 0;
    do {
        struct window next = take_window(carrier->shipment);
        if (next.bytes > 0)
            status = start_copy(carrier->shipment, &carrier->bounces[turn], next);
        turn ^= 1;
        if (!status && arriving.bytes > 0)
            status = stage(carrier, &carrier->bounces[turn], arriving);
        arriving = next;
    } while (!status && arriving.bytes > 0);
    return status;
}

static void *carry(void *argument)
{
    struct shipment *shipment = argument;
    struct carrier carrier = {shipment, shipment->state->bounces[shipment->carriers++],
                              shipment->start};
    VISIT_DEVICE(visit, shipment->state->info.device);
    cudaError_t status = visit.error           ? cudaErrorDevicesUnavailable
                         : shipment->is_upload ? upload(&carrier)
                                               : download(&carrier);
    if (status) {
        shipment->status = status;
        shipment->next = shipment->bytes;
    }
    return NULL;
}

/* Leaves the buffer idle, since its last copy may have been on another stream. */
static cudaError_t reserve(struct bounce *bounce, size_t bytes)
{
    cudaError_t status = bounce->idle
                             ? cudaEventSynchronize(bounce->idle)
                             : cudaEventCreateWithFlags(&bounce->idle, cudaEventDisableTiming);
    if (status || bounce->size >= bytes)
        return status;
    if (bounce->memory)
        (void)cudaFreeHost(bounce->memory);
    void *memory = NULL;
    status = cudaMallocHost(&memory, bytes);
    bounce->memory = status ? NULL : memory;
    bounce->size = status ? 0 : bytes;
    return status;
}

static int count_carriers(const struct cuda_state *state, size_t bytes)
{
    int64_t worthwhile = smaller((int64_t)(bytes / BOUNCE_BYTES_PER_THREAD), BOUNCE_MOST_THREADS);
    int count = (int)smaller(worthwhile, state->bounce_threads);
    return count > 1 ? count : 1;
}

static size_t window_size(size_t bytes_per_thread)
{
    size_t window = BOUNCE_MOST_BYTES;
    while (window > BOUNCE_LEAST_BYTES && window * BOUNCE_WINDOWS_PER_THREAD > bytes_per_thread)
        window /= 2;
    return window;
}

static bool is_pageable(const void *memory)
{
    struct cudaPointerAttributes where;
    return cudaPointerGetAttributes(&where, memory) == cudaSuccess &&
           where.type == cudaMemoryTypeUnregistered;
}

cudaError_t transfer(struct cuda_state *state, cudaStream_t stream, const struct host_batch *batch,
                     enum role role, void *device, enum cudaMemcpyKind direction)
{
    size_t bytes = host_batch_size(batch, role);
    if (bytes == 0)
        return cudaSuccess;
    bool is_upload = direction == cudaMemcpyHostToDevice;
    int count = count_carriers(state, bytes);
    void *packed = host_batch_packed(batch, role);
    if (packed && (count == 1 || !is_pageable(packed)))
        return is_upload ? cudaMemcpyAsync(device, packed, bytes, direction, stream)
                         : cudaMemcpyAsync(packed, device, bytes, direction, stream);

    struct shipment shipment = {.state = state,
                                .stream = stream,
                                .is_upload = is_upload,
                                .start = {.batch = batch, .role = role},
                                .device = device,
                                .bytes = bytes,
                                .window = window_size(bytes / (size_t)count)};
    /* Waiting spins, so one thread waits for the kernels and not all. */
    cudaError_t status = count > 1 ? cudaStreamSynchronize(stream) : cudaSuccess;
    for (int i = 0; i < count; i++)
        for (int turn = 0; !status && turn < 2; turn++)
            status = reserve(&state->bounces[i][turn], shipment.window);
    if (!status)
        threads_run(count, carry, &shipment);
    return status ? status : shipment.status;
}

void transfer_release(struct cuda_state *state)
{
    for (int i = 0; i < BOUNCE_MOST_THREADS; i++) {
        for (int turn = 0; turn < 2; turn++) {
            const struct bounce *bounce = &state->bounces[i][turn];
            if (bounce->memory)
                (void)cudaFreeHost(bounce->memory);
            if (bounce->idle)
                (void)cudaEventDestroy(bounce->idle);
        }
    }
}
