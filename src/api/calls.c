#include "api/calls.h"

#include <inttypes.h>

#include "api/abi.h"
#include "api/arguments.h"
#include "problem/message.h"

gpusolve_error call_missing(const char *what)
{
    return message_set(GPUSOLVE_ERROR_ARGUMENT, "%s is NULL", what);
}

static void place_batch(struct job *job, const gpusolve_batch *batch, gpusolve_task task)
{
    job->n = batch->n;
    job->nrhs = task == GPUSOLVE_TASK_FACTOR ? 0 : batch->nrhs;
    job->factored = task == GPUSOLVE_TASK_SOLVE_FACTORED;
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

gpusolve_error call_take_batch(struct job *job, const gpusolve_batch *given, gpusolve_task task,
                               gpusolve_transpose transpose, gpusolve_result *results,
                               const gpusolve_options *options)
{
    *job = (struct job){0};
    if (!given)
        return call_missing("the batch");
    if ((unsigned)task > GPUSOLVE_TASK_SOLVE_FACTORED)
        return message_set(GPUSOLVE_ERROR_ARGUMENT, "unknown task %d", (int)task);
    if ((unsigned)transpose > GPUSOLVE_CONJUGATE_TRANSPOSE)
        return message_set(GPUSOLVE_ERROR_ARGUMENT, "unknown transpose %d", (int)transpose);
    if (transpose != GPUSOLVE_NO_TRANSPOSE && task != GPUSOLVE_TASK_SOLVE_FACTORED)
        return message_set(GPUSOLVE_ERROR_ARGUMENT,
                           "only a solve from kept factors takes a transpose");

    gpusolve_batch batch;
    gpusolve_error error = growth_read(&batch, sizeof batch, given, "gpusolve_batch");
    if (!error)
        error = arguments_begin(job, batch.type, batch.count, results, options);
    if (error)
        return error;
    if (task == GPUSOLVE_TASK_FACTOR && !batch.lu && batch.n > 0 && batch.count > 0)
        return call_missing("lu");
    job->transpose = transpose;
    place_batch(job, &batch, task);
    return arguments_check(job);
}

gpusolve_error call_take_mixed(struct job *common, gpusolve_type type, int64_t count,
                               const gpusolve_system *systems, gpusolve_result *results,
                               const gpusolve_options *options)
{
    gpusolve_error error = arguments_begin(common, type, count, results, options);
    if (error || count == 0)
        return error;
    if (!systems)
        return call_missing("systems");
    for (int64_t i = 0; i < count; i++) {
        struct job member = job_member(common, systems, i);
        error = arguments_check(&member);
        if (error)
            return message_set(error, "system %" PRId64 ": %s", i, gpusolve_last_message());
    }
    return GPUSOLVE_SUCCESS;
}
