/* The public solving calls: each makes a job and hands it to the context's back end. */
#include "api/calls.h"
#include "api/context.h"

static gpusolve_error run_batch(gpusolve_context *context, const gpusolve_batch *batch,
                                gpusolve_task task, gpusolve_transpose transpose,
                                gpusolve_result *results, const gpusolve_options *options)
{
    struct job job;
    if (!context)
        return call_missing("the context");
    gpusolve_error error = call_take_batch(&job, batch, task, transpose, results, options);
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
    return run_batch(context, batch, GPUSOLVE_TASK_SOLVE, GPUSOLVE_NO_TRANSPOSE, results, options);
}

gpusolve_error gpusolve_factor(gpusolve_context *context, const gpusolve_batch *batch,
                               gpusolve_result *results, const gpusolve_options *options)
{
    return run_batch(context, batch, GPUSOLVE_TASK_FACTOR, GPUSOLVE_NO_TRANSPOSE, results, options);
}

gpusolve_error gpusolve_solve_factored(gpusolve_context *context, const gpusolve_batch *batch,
                                       gpusolve_transpose transpose, gpusolve_result *results,
                                       const gpusolve_options *options)
{
    return run_batch(context, batch, GPUSOLVE_TASK_SOLVE_FACTORED, transpose, results, options);
}

gpusolve_error gpusolve_solve_mixed(gpusolve_context *context, gpusolve_type type, int64_t count,
                                    const gpusolve_system *systems, gpusolve_result *results,
                                    const gpusolve_options *options)
{
    struct job common;
    if (!context)
        return call_missing("the context");
    gpusolve_error error = call_take_mixed(&common, type, count, systems, results, options);
    return error || count == 0 ? error
                               : context->backend->solve_mixed(context->state, &common, systems);
}
