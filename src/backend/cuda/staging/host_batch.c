#include "backend/cuda/staging/host_batch.h"

#include <string.h>

struct host_batch host_batch_slice(const struct host_batch *batch, int64_t first, int64_t count)
{
    struct host_batch slice = *batch;
    if (batch->problem.systems) {
        slice.members += first;
        slice.problem.count = count;
    } else {
        slice.problem = problem_slice(&batch->problem, first, count);
    }
    return slice;
}

struct problem host_batch_member(const struct host_batch *batch, int64_t index)
{
    return problem_host_member(&batch->problem, batch->members ? batch->members[index] : index);
}

/* One system's operand as lines of bytes. */
struct lines {
    char *data;
    size_t length, count, pitch;
    const struct operand *triangle; /* NULL where the lines are whole */
};

static struct lines lines_of(const struct operand *operand)
{
    size_t element = (size_t)operand->element_bytes;
    struct lines lines = {operand->data, (size_t)operand_line_length(operand) * element,
                          (size_t)operand_line_count(operand), (size_t)operand->ld * element,
                          operand->triangle ? operand : NULL};
    if (lines.pitch == lines.length && !lines.triangle) {
        lines.length *= lines.count;
        lines.count = 1;
    }
    return lines;
}

size_t host_batch_size(const struct host_batch *batch, enum role role)
{
    const struct operand *operand = &batch->problem.operands[role];
    if (!batch->problem.systems || role >= ROLE_RESULTS)
        return (size_t)(operand->lookup == LOOKUP_SHARED ? 1 : batch->problem.count) *
               operand_bytes(operand);
    size_t bytes = 0;
    for (int64_t i = 0; i < batch->problem.count; i++) {
        const gpusolve_system *system =
            &batch->problem.systems[batch->members ? batch->members[i] : i];
        bytes += (size_t)(system->n * (role == ROLE_A ? system->n : system->nrhs));
    }
    return bytes * type_size(batch->problem.type);
}

void *host_batch_packed(const struct host_batch *batch, enum role role)
{
    struct problem member = host_batch_member(batch, 0);
    const struct operand *operand = &member.operands[role];
    bool follow_on =
        batch->problem.count == 1 || operand->lookup == LOOKUP_SHARED ||
        (!batch->problem.systems && operand->stride == operand->rows * operand->columns);
    /* A plan must follow an array of pointers anew for each run. */
    bool is_fixed = batch->problem.operands[role].lookup != LOOKUP_POINTER;
    return lines_of(operand).count == 1 && follow_on && is_fixed ? operand->data : NULL;
}

/* Copies bytes `first` to `end` of line i, as far as they may be touched. */
static void stage_line(const struct lines *lines, size_t i, size_t first, size_t end, char *staging,
                       bool is_input)
{
    size_t start = first;
    if (lines->triangle) {
        size_t element = (size_t)lines->triangle->element_bytes, diagonal = i * element;
        if (operand_lines_end_at_diagonal(lines->triangle))
            end = end < diagonal + element ? end : diagonal + element;
        else
            start = start > diagonal ? start : diagonal;
    }
    char *host = lines->data + i * lines->pitch + start, *staged = staging + (start - first);
    if (start < end)
        memcpy(is_input ? staged : host, is_input ? host : staged, end - start);
}

/* Returns how many of the bytes lay within these lines. */
static size_t stage_lines(struct lines lines, size_t offset, size_t bytes, char *staging,
                          bool is_input)
{
    size_t done = 0, within = offset % lines.length;
    for (size_t i = offset / lines.length; i < lines.count && done < bytes; i++, within = 0) {
        size_t step = lines.length - within < bytes - done ? lines.length - within : bytes - done;
        stage_line(&lines, i, within, within + step, staging + done, is_input);
        done += step;
    }
    return done;
}

void operand_stage(struct operand_cursor *cursor, size_t offset, size_t bytes, char *staging,
                   bool is_input)
{
    const struct host_batch *batch = cursor->batch;
    if (bytes == 0)
        return;
    char *packed = host_batch_packed(batch, cursor->role);
    if (packed) {
        memcpy(is_input ? staging : packed + offset, is_input ? packed + offset : staging, bytes);
        return;
    }
    if (!batch->problem.systems) {
        size_t each = operand_bytes(&batch->problem.operands[cursor->role]);
        cursor->system = (int64_t)(offset / each);
        cursor->start = offset - offset % each;
    }
    for (size_t done = 0; done < bytes;) {
        struct problem member = host_batch_member(batch, cursor->system);
        struct lines lines = lines_of(&member.operands[cursor->role]);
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

void host_batch_stage(const struct host_batch *batch, enum role role, char *staging, bool is_input)
{
    struct operand_cursor cursor = {.batch = batch, .role = role};
    operand_stage(&cursor, 0, host_batch_size(batch, role), staging, is_input);
}
