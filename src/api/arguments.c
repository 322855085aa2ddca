#include "api/arguments.h"

#include <inttypes.h>

#include "api/abi.h"
#include "problem/message.h"

static const uint64_t known_flags = GPUSOLVE_NO_CHECK | GPUSOLVE_REFINE | GPUSOLVE_EQUILIBRATE |
                                    GPUSOLVE_OVERWRITE_A | GPUSOLVE_GRAPHS_ON | GPUSOLVE_GRAPHS_OFF;

gpusolve_error arguments_begin(struct job *job, gpusolve_type type, int64_t count,
                               gpusolve_result *results, const gpusolve_options *options)
{
    gpusolve_options given;
    gpusolve_error error = growth_read(&given, sizeof given, options, "gpusolve_options");
    bool check = !(given.flags & GPUSOLVE_NO_CHECK);
    *job = (struct job){
        .type = type,
        .count = count,
        .results = results,
        .errors = given.error_estimates,
        .engine = given.engine,
        .row_major = given.layout == GPUSOLVE_ROW_MAJOR,
        .check = check,
        .refine = given.flags & GPUSOLVE_REFINE,
        .equilibrate = given.flags & GPUSOLVE_EQUILIBRATE,
        .overwrite = !check && (given.flags & GPUSOLVE_OVERWRITE_A),
        .graphs = given.flags & GPUSOLVE_GRAPHS_ON    ? GRAPHS_ON
                  : given.flags & GPUSOLVE_GRAPHS_OFF ? GRAPHS_OFF
                                                      : GRAPHS_AUTO,
        .stream = given.stream,
    };
    if (error)
        return error;
    if (!gpusolve_type_size(type))
        return message_set(GPUSOLVE_ERROR_ARGUMENT, "unknown type %d", (int)type);
    if ((unsigned)given.engine > GPUSOLVE_ENGINE_VENDOR)
        return message_set(GPUSOLVE_ERROR_ARGUMENT, "unknown engine %d", (int)given.engine);
    if ((unsigned)given.layout > GPUSOLVE_ROW_MAJOR)
        return message_set(GPUSOLVE_ERROR_ARGUMENT, "unknown layout %d", (int)given.layout);
    if (given.flags & ~known_flags)
        return message_set(GPUSOLVE_ERROR_ARGUMENT, "unknown flags 0x%" PRIx64,
                           given.flags & ~known_flags);
    if ((given.flags & GPUSOLVE_GRAPHS_ON) && (given.flags & GPUSOLVE_GRAPHS_OFF))
        return message_set(GPUSOLVE_ERROR_ARGUMENT, "graphs cannot be both on and off");
    if (count < 0)
        return message_set(GPUSOLVE_ERROR_ARGUMENT, "count is negative (%" PRId64 ")", count);
    if (count > 0 && !results)
        return message_set(GPUSOLVE_ERROR_ARGUMENT, "results is NULL");
    return GPUSOLVE_SUCCESS;
}

/* *end = first + (count - 1) * step, unless that overflows. */
static bool reach(int64_t first, int64_t count, int64_t step, int64_t *end)
{
    return !__builtin_mul_overflow(count - 1, step, end) &&
           !__builtin_add_overflow(first, *end, end);
}

static gpusolve_error check_operand(const struct job *job, const struct operand *operand,
                                    int64_t columns, const char *name, bool written)
{
    int64_t length = job_line_length(job, columns);
    if (!operand->data)
        return message_set(GPUSOLVE_ERROR_ARGUMENT, "%s is NULL", name);
    if (operand->ld < length)
        return message_set(GPUSOLVE_ERROR_ARGUMENT,
                           "ld%s is %" PRId64 " but a %s of %s has %" PRId64 " elements", name,
                           operand->ld, job->row_major ? "row" : "column", name, length);
    if (operand->stride < 0)
        return message_set(GPUSOLVE_ERROR_ARGUMENT, "stride_%s is negative", name);

    int64_t system_extent = 0;
    int64_t extent = 0;
    if (!reach(length, job_line_count(job, columns), operand->ld, &system_extent) ||
        !reach(system_extent, job->count, operand->stride, &extent) ||
        extent > INT64_MAX / (int64_t)gpusolve_type_size(job->type))
        return message_set(GPUSOLVE_ERROR_ARGUMENT, "%s would be larger than any memory", name);

    bool one_after_another = job->count == 1 || operand->stride >= system_extent;
    bool side_by_side = operand->stride >= length && extent - system_extent + length <= operand->ld;
    if (written && !one_after_another && !side_by_side)
        return message_set(GPUSOLVE_ERROR_ARGUMENT,
                           "stride_%s is %" PRId64 ", so systems of %" PRId64 " elements overlap",
                           name, operand->stride, system_extent);
    return GPUSOLVE_SUCCESS;
}

static bool same_place_other_shape(const struct job *job, const struct operand *one,
                                   const struct operand *other)
{
    return one->data && one->data == other->data &&
           (one->ld != other->ld || (job->count > 1 && one->stride != other->stride));
}

static gpusolve_error check_aliases(const struct job *job)
{
    if (same_place_other_shape(job, &job->x, &job->b) ||
        same_place_other_shape(job, &job->lu, &job->a))
        return message_set(GPUSOLVE_ERROR_ARGUMENT,
                           "an array used in place must keep its ld and stride");
    if (job->x.data && (job->x.data == job->a.data || job->x.data == job->lu.data))
        return message_set(GPUSOLVE_ERROR_ARGUMENT, "x is the same array as a or lu");
    bool b_is_destroyed = (job->overwrite && job->b.data == job->a.data) ||
                          (job_keeps_factors(job) && job->b.data == job->lu.data);
    if (b_is_destroyed)
        return message_set(GPUSOLVE_ERROR_ARGUMENT, "b is an array that the call overwrites");
    return GPUSOLVE_SUCCESS;
}

gpusolve_error arguments_check(const struct job *job)
{
    if (job->n < 0 || job->n > JOB_LARGEST_N)
        return message_set(GPUSOLVE_ERROR_ARGUMENT, "n is %" PRId64 ", outside 0 to %" PRId64,
                           job->n, JOB_LARGEST_N);
    if (job->nrhs < 0 || job->nrhs > JOB_LARGEST_NRHS)
        return message_set(GPUSOLVE_ERROR_ARGUMENT, "nrhs is %" PRId64 ", outside 0 to %" PRId64,
                           job->nrhs, JOB_LARGEST_NRHS);
    if (job->refine && !job->check)
        return message_set(GPUSOLVE_ERROR_ARGUMENT,
                           "refinement needs the checks, and they need the original A");
    bool has_factors = job->factored || job->lu.data || job->pivots;
    if (job->equilibrate && has_factors)
        return message_set(GPUSOLVE_ERROR_ARGUMENT,
                           "factors are those of A itself, so they cannot be equilibrated");
    if (job->n == 0 || job->count == 0)
        return GPUSOLVE_SUCCESS;

    gpusolve_error error = GPUSOLVE_SUCCESS;
    if (!job->factored || job->a.data)
        error = check_operand(job, &job->a, job->n, "a", job->overwrite);
    if (!error && job->nrhs > 0)
        error = check_operand(job, &job->b, job->nrhs, "b", false);
    if (!error && job->nrhs > 0)
        error = check_operand(job, &job->x, job->nrhs, "x", true);
    if (!error && has_factors)
        error = check_operand(job, &job->lu, job->n, "lu", !job->factored);
    if (!error && has_factors && !job->pivots)
        error = message_set(GPUSOLVE_ERROR_ARGUMENT, "pivots is NULL");
    return error ? error : check_aliases(job);
}
