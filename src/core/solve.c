/* The public solving calls: each makes a job and hands it to the context's back end. */
#include <inttypes.h>

#include "backend/message.h"
#include "core/arguments.h"
#include "core/context.h"
#include "core/growth.h"

enum task { SOLVE, FACTOR, SOLVE_FACTORED };

static gpusolve_error missing(const char *what)
{
    return message_set(GPUSOLVE_ERROR_ARGUMENT, "%s is NULL", what);
}

static void place_batch(struct job *job, const gpusolve_batch *batch, enum task task)
{
    job->n = batch->n;
    job->nrhs = task == FACTOR ? 0 : batch->nrhs;
    job->factored = task == SOLVE_FACTORED;
    job->a = job_operand(job, batch->a, batch->lda, batch->stride_a, job->n);
    job->lu = job_operand(job, batch->lu, batch->ldlu, batch->stride_lu, job->n);
    job->pivots = batch->pivots;
    if (job->nrhs > 0) {
        job->b = job_operand(job, batch->b, batch->ldb, batch->stride_b, job->nrhs);
        job->x = job_operand(job, batch->x, batch->ldx, batch->stride_x, job->nrhs);
    }
    if (batch->lu)
        job->overwrite = false;
    if (job->factored && (!job->check || !batch->a || batch->a == batch->lu)) {
        job->check = false;
        job->a.data = NULL;
    }
}

static gpusolve_error run_batch(gpusolve_context *context, const gpusolve_batch *given,
                                enum task task, gpusolve_transpose transpose,
                                gpusolve_result *results, const gpusolve_options *options)
{
    if (!context)
        return missing("the context");
    if (!given)
        return missing("the batch");
    if ((unsigned)transpose > GPUSOLVE_CONJUGATE_TRANSPOSE)
        return message_set(GPUSOLVE_ERROR_ARGUMENT, "unknown transpose %d", (int)transpose);

    gpusolve_batch batch;
    struct job job;
    gpusolve_error error = growth_read(&batch, sizeof batch, given, "gpusolve_batch");
    if (!error)
        error = arguments_begin(&job, batch.type, batch.count, results, options);
    if (error)
        return error;
    if (task == FACTOR && !batch.lu && batch.n > 0 && batch.count > 0)
        return missing("lu");
    job.transpose = transpose;
    place_batch(&job, &batch, task);
    error = arguments_check(&job);
    return error || job.count == 0 ? error : context->backend->solve(context->state, &job);
}

gpusolve_error gpusolve_solve(gpusolve_context *context, gpusolve_type type, int64_t n,
                              int64_t nrhs, const void *a, int64_t lda, const void *b, int64_t ldb,
                              void *x, int64_t ldx, gpusolve_result *result,
                              const gpusolve_options *options)
{
    gpusolve_batch batch = {
        .size = sizeof batch,
        .type = type,
        .n = n,
        .nrhs = nrhs,
        .count = 1,
        .a = a,
        .lda = lda,
        .b = b,
        .ldb = ldb,
        .x = x,
        .ldx = ldx,
    };
    return gpusolve_solve_batch(context, &batch, result, options);
}

gpusolve_error gpusolve_solve_batch(gpusolve_context *context, const gpusolve_batch *batch,
                                    gpusolve_result *results, const gpusolve_options *options)
{
    return run_batch(context, batch, SOLVE, GPUSOLVE_NO_TRANSPOSE, results, options);
}

gpusolve_error gpusolve_factor(gpusolve_context *context, const gpusolve_batch *batch,
                               gpusolve_result *results, const gpusolve_options *options)
{
    return run_batch(context, batch, FACTOR, GPUSOLVE_NO_TRANSPOSE, results, options);
}

gpusolve_error gpusolve_solve_factored(gpusolve_context *context, const gpusolve_batch *batch,
                                       gpusolve_transpose transpose, gpusolve_result *results,
                                       const gpusolve_options *options)
{
    return run_batch(context, batch, SOLVE_FACTORED, transpose, results, options);
}

gpusolve_error gpusolve_solve_mixed(gpusolve_context *context, gpusolve_type type, int64_t count,
                                    const gpusolve_system *systems, gpusolve_result *results,
                                    const gpusolve_options *options)
{
    if (!context)
        return missing("the context");
    struct job common;
    gpusolve_error error = arguments_begin(&common, type, count, results, options);
    if (error || count == 0)
        return error;
    if (!systems)
        return missing("systems");
    for (int64_t i = 0; i < count; i++) {
        struct job member = job_member(&common, systems, i);
        error = arguments_check(&member);
        if (error)
            return message_set(error, "system %" PRId64 ": %s", i, gpusolve_last_message());
    }
    return context->backend->solve_mixed(context->state, &common, systems);
}
