#include "backend/cuda/transfer.h"

#include <string.h>

#include "backend/cuda/tuning.h"

struct host_batch host_batch_slice(const struct host_batch *batch, int64_t first, int64_t count)
{
    struct host_batch slice = *batch;
    if (batch->systems) {
        slice.members += first;
        slice.job.count = count;
    } else {
        slice.job = job_slice(&batch->job, first, count);
    }
    return slice;
}

struct job host_batch_member(const struct host_batch *batch, int64_t index)
{
    return batch->systems ? job_member(&batch->job, batch->systems,
                                       batch->members ? batch->members[index] : index)
                          : job_slice(&batch->job, index, 1);
}

/* A part of a system as lines of bytes. */
struct lines {
    char *data;
    size_t length, count, pitch, stride;
};

static struct lines lines_of(const struct job *job, enum part part)
{
    if (part == PART_PIVOTS || part == PART_RESULTS) {
        size_t size =
            part == PART_PIVOTS ? (size_t)job->n * sizeof *job->pivots : sizeof *job->results;
        void *data = part == PART_PIVOTS ? (void *)job->pivots : job->results;
        return (struct lines){data, size, 1, size, size};
    }
    const struct operand *operands[] = {
        [PART_A] = &job->a, [PART_B] = &job->b, [PART_X] = &job->x, [PART_LU] = &job->lu};
    const struct operand *operand = operands[part];
    int64_t columns = part == PART_B || part == PART_X ? job->nrhs : job->n;
    size_t element = gpusolve_type_size(job->type);
    struct lines lines = {operand->data, (size_t)job_line_length(job, columns) * element,
                          (size_t)job_line_count(job, columns), (size_t)operand->ld * element,
                          (size_t)operand->stride * element};
    if (lines.pitch == lines.length) {
        lines.length *= lines.count;
        lines.count = 1;
    }
    return lines;
}

size_t part_size(const struct job *job, enum part part)
{
    struct lines lines = lines_of(job, part);
    return lines.length * lines.count;
}

size_t host_batch_size(const struct host_batch *batch, enum part part)
{
    if (!batch->systems)
        return (size_t)batch->job.count * part_size(&batch->job, part);
    size_t bytes = 0;
    for (int64_t i = 0; i < batch->job.count; i++) {
        struct job member = host_batch_member(batch, i);
        bytes += part_size(&member, part);
    }
    return bytes;
}

void *host_batch_packed(const struct host_batch *batch, enum part part)
{
    struct job member = host_batch_member(batch, 0);
    struct lines lines = lines_of(&member, part);
    bool follow_on = batch->job.count == 1 || (!batch->systems && lines.stride == lines.length);
    return lines.count == 1 && follow_on ? lines.data : NULL;
}

void host_batch_stage(const struct host_batch *batch, enum part part, char *staging, bool is_input)
{
    for (int64_t system = 0; system < batch->job.count; system++) {
        struct job member = host_batch_member(batch, system);
        struct lines lines = lines_of(&member, part);
        for (size_t i = 0; lines.length > 0 && i < lines.count; i++, staging += lines.length) {
            char *line = lines.data + i * lines.pitch;
            memcpy(is_input ? staging : line, is_input ? line : staging, lines.length);
        }
    }
}

/* Streams packed device bytes through the two bounce buffers, a window at a time. */
struct shuttle {
    struct bounce *bounces;
    cudaStream_t stream;
    enum cudaMemcpyKind direction;
    char *device;
    size_t remaining;    /* after the current window */
    size_t window, used; /* bytes of the current window */
    int current;
};

static cudaError_t open_window(struct shuttle *s)
{
    s->current ^= 1;
    s->device += s->window;
    s->window = s->remaining < BOUNCE_BYTES ? s->remaining : BOUNCE_BYTES;
    s->remaining -= s->window;
    s->used = 0;

    struct bounce *bounce = &s->bounces[s->current];
    cudaError_t status = bounce->idle
                             ? cudaEventSynchronize(bounce->idle)
                             : cudaEventCreateWithFlags(&bounce->idle, cudaEventDisableTiming);
    if (!status && !bounce->memory)
        status = cudaMallocHost(&bounce->memory, BOUNCE_BYTES);
    if (status || s->direction == cudaMemcpyHostToDevice)
        return status;
    status = cudaMemcpyAsync(bounce->memory, s->device, s->window, s->direction, s->stream);
    return status ? status : cudaStreamSynchronize(s->stream);
}

static cudaError_t send_window(const struct shuttle *s)
{
    const struct bounce *bounce = &s->bounces[s->current];
    cudaError_t status =
        cudaMemcpyAsync(s->device, bounce->memory, s->window, s->direction, s->stream);
    return status ? status : cudaEventRecord(bounce->idle, s->stream);
}

static cudaError_t move_line(struct shuttle *s, char *host, size_t length)
{
    bool upload = s->direction == cudaMemcpyHostToDevice;
    while (length > 0) {
        cudaError_t status = s->used == s->window ? open_window(s) : cudaSuccess;
        if (status)
            return status;
        char *packed = (char *)s->bounces[s->current].memory + s->used;
        size_t step = length < s->window - s->used ? length : s->window - s->used;
        memcpy(upload ? packed : host, upload ? host : packed, step);
        host += step;
        length -= step;
        s->used += step;
        status = upload && s->used == s->window ? send_window(s) : cudaSuccess;
        if (status)
            return status;
    }
    return cudaSuccess;
}

cudaError_t transfer(struct cuda_state *state, cudaStream_t stream, const struct host_batch *batch,
                     enum part part, void *device, enum cudaMemcpyKind direction)
{
    size_t bytes = host_batch_size(batch, part);
    if (bytes == 0)
        return cudaSuccess;
    void *packed = host_batch_packed(batch, part);
    if (packed)
        return direction == cudaMemcpyHostToDevice
                   ? cudaMemcpyAsync(device, packed, bytes, direction, stream)
                   : cudaMemcpyAsync(packed, device, bytes, direction, stream);

    struct shuttle shuttle = {state->bounces, stream, direction, device, bytes, 0, 0, 0};
    cudaError_t status = cudaSuccess;
    for (int64_t system = 0; !status && system < batch->job.count; system++) {
        struct job member = host_batch_member(batch, system);
        struct lines lines = lines_of(&member, part);
        for (size_t i = 0; !status && i < lines.count; i++)
            status = move_line(&shuttle, lines.data + i * lines.pitch, lines.length);
    }
    return status;
}
