#include "backend/cuda/staging/host_batch.h"

#include <string.h>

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

static struct lines one_line(void *data, size_t size)
{
    return (struct lines){data, size, 1, size, size};
}

static struct lines lines_of(const struct job *job, enum part part)
{
    if (part == PART_PIVOTS)
        return one_line(job->pivots, (size_t)job->n * sizeof *job->pivots);
    if (part == PART_RESULTS)
        return one_line(job->results, sizeof *job->results);
    if (part == PART_ERRORS)
        return one_line(job->errors, sizeof *job->errors);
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

/* Returns how many of the bytes lay within these lines. */
static size_t stage_lines(struct lines lines, size_t offset, size_t bytes, char *staging,
                          bool is_input)
{
    size_t done = 0, within = offset % lines.length;
    for (size_t i = offset / lines.length; i < lines.count && done < bytes; i++, within = 0) {
        char *host = lines.data + i * lines.pitch + within;
        size_t step = lines.length - within < bytes - done ? lines.length - within : bytes - done;
        memcpy(is_input ? staging + done : host, is_input ? host : staging + done, step);
        done += step;
    }
    return done;
}

void part_stage(struct part_cursor *cursor, size_t offset, size_t bytes, char *staging,
                bool is_input)
{
    const struct host_batch *batch = cursor->batch;
    if (bytes == 0)
        return;
    char *packed = host_batch_packed(batch, cursor->part);
    if (packed) {
        memcpy(is_input ? staging : packed + offset, is_input ? packed + offset : staging, bytes);
        return;
    }
    if (!batch->systems) {
        size_t each = part_size(&batch->job, cursor->part);
        cursor->system = (int64_t)(offset / each);
        cursor->start = offset - offset % each;
    }
    for (size_t done = 0; done < bytes;) {
        struct job member = host_batch_member(batch, cursor->system);
        struct lines lines = lines_of(&member, cursor->part);
        size_t end = cursor->start + lines.length * lines.count;
        if (offset + done < end)
            done += stage_lines(lines, offset + done - cursor->start, bytes - done, staging + done,
                                is_input);
        if (offset + done >= end) {
            cursor->system++;
            cursor->start = end;
        }
    }
}

void host_batch_stage(const struct host_batch *batch, enum part part, char *staging, bool is_input)
{
    struct part_cursor cursor = {.batch = batch, .part = part};
    part_stage(&cursor, 0, host_batch_size(batch, part), staging, is_input);
}
