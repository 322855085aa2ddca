#include "cli/solve/narrowing.h"

#include <float.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/common/memory.h"
#include "common/element.h"
#include "common/integer.h"
#include "io/shape.h"

#define CHUNK_BYTES (8 * MEBIBYTE)

/* An operand as a series of blocks of n x width elements, whose columns must each survive. A block
 * of A is one row, and a block of B is all of one system's. */
struct narrowing {
    const struct problem *problem;
    enum operand operand;
    int64_t n, width, parts, slice_elements;
    int64_t next;    /* element of the file */
    double *largest; /* so far, in each column of the current block */
};

bool narrowing_is_needed(const struct problem *problem, enum operand operand)
{
    return type_is_single(problem->shapes.type) &&
           !type_is_single(io_reader_shape(problem->readers[operand])->type);
}

bool narrowing_is_faint(const float *values, int64_t count, int64_t step)
{
    int64_t i = 0;
    while (i < count && fabsf(values[i * step]) < FLT_MIN)
        i++;
    return i == count;
}

static bool has_faint_column(const struct narrowing *job, const float *data, int64_t elements)
{
    int64_t step = job->width * job->parts;
    for (int64_t at = 0; at < elements * job->parts; at += job->n * step)
        for (int64_t column = 0; column < step; column += job->parts)
            if (narrowing_is_faint(data + at + column, job->n, step) &&
                narrowing_is_faint(data + at + column + job->parts - 1, job->n, step))
                return true;
    return false;
}

static bool refuse(const struct narrowing *job, int64_t column, struct failure *failure)
{
    const struct shapes *shapes = &job->problem->shapes;
    bool is_a = job->operand == OPERAND_A;
    int64_t block = job->next / (job->n * job->width) - 1;
    char member[64] = "";
    if (shapes->members[job->operand].axes > 0)
        snprintf(member, sizeof member, " in %s at index %" PRId64,
                 shapes_repeats(shapes, job->operand) ? "its matrix" : "the system",
                 is_a ? block / job->n : block);
    return fail(failure, EXIT_USAGE,
                "%s: --type %s would lose %s %" PRId64 " of %s%s: its largest entry is %.1e, and "
                "single precision ends at %.1e; leave out --type, or rescale the system",
                job->problem->paths[job->operand], gpusolve_type_name(shapes->type),
                is_a ? "row" : "column", 1 + (is_a ? block % job->n : column), is_a ? "A" : "B",
                member, job->largest[column], FLT_MIN);
}

static bool end_block(struct narrowing *job, struct failure *failure)
{
    for (int64_t column = 0; column < job->width; column++) {
        if (job->largest[column] > 0 && (float)job->largest[column] < FLT_MIN)
            return refuse(job, column, failure);
        job->largest[column] = 0;
    }
    return true;
}

static bool convert(struct narrowing *job, const double *from, float *to, int64_t elements,
                    struct failure *failure)
{
    int64_t block = job->n * job->width;
    int64_t column = job->next % job->width, left = block - job->next % block;
    for (int64_t i = 0; i < elements; i++) {
        for (int64_t part = 0; part < job->parts; part++) {
            double size = isnan(*from) ? INFINITY : fabs(*from);
            if (size > job->largest[column])
                job->largest[column] = size;
            *to++ = (float)*from++;
        }
        job->next++;
        column = column + 1 == job->width ? 0 : column + 1;
        if (--left > 0)
            continue;
        left = block;
        if (!end_block(job, failure))
            return false;
    }
    return true;
}

static bool read_wide(struct narrowing *job, int64_t first, int64_t slices, float *data,
                      struct failure *failure)
{
    struct io_reader *reader = job->problem->readers[job->operand];
    gpusolve_type wide = promote_types(job->problem->shapes.type, GPUSOLVE_F64);
    int64_t slice_bytes = job->slice_elements * (int64_t)gpusolve_type_size(wide);
    int64_t step = smaller(slices, divide_up(CHUNK_BYTES, slice_bytes));
    double *chunk = memory_allocate(step * slice_bytes, job->problem->paths[job->operand], failure);
    job->largest = calloc((size_t)job->width, sizeof *job->largest);
    if (!job->largest)
        fail_memory(failure);
    bool ok = chunk && job->largest;
    for (int64_t done = 0; ok && done < slices; done += step) {
        int64_t count = smaller(step, slices - done);
        struct io_error error;
        ok = io_reader_read(reader, first + done, count, wide, chunk, &error)
                 ? convert(job, chunk, data + done * job->slice_elements * job->parts,
                           count * job->slice_elements, failure)
                 : fail_io(failure, &error);
    }
    free(job->largest);
    free(chunk);
    return ok;
}

bool narrowing_read(const struct problem *problem, enum operand operand, int64_t first,
                    int64_t slices, void *data, struct failure *failure)
{
    const struct shapes *shapes = &problem->shapes;
    struct io_reader *reader = problem->readers[operand];
    struct narrowing job = {.problem = problem,
                            .operand = operand,
                            .n = shapes->n,
                            .width = operand == OPERAND_A ? 1 : shapes->nrhs,
                            .parts = type_parts(shapes->type)};
    job.slice_elements = shape_slice_elements(io_reader_shape(reader));
    job.next = first * job.slice_elements;

    /* What can be read twice is read wide only to tell a true zero from a lost number. */
    if (io_reader_is_random_access(reader)) {
        struct io_error error;
        if (!io_reader_read(reader, first, slices, shapes->type, data, &error))
            return fail_io(failure, &error);
        if (!has_faint_column(&job, data, slices * job.slice_elements))
            return true;
    }
    return read_wide(&job, first, slices, data, failure);
}
