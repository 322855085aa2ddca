/* The public solving calls: each makes a problem and hands it to the context's back end. */
#include "api/arguments.h"
#include "api/as_lapack.h"
#include "api/calls.h"
#include "api/context.h"

static gpusolve_error run(gpusolve_context *context, struct call call)
{
    struct problem problem;
    if (!context)
        return arguments_missing("the context");
    gpusolve_error error =
        call.error ? call.error : arguments_take(&problem, &call.problem, &call.options);
    problem.as_lapack = call.as_lapack;
    return error || problem.count == 0 ? error : context->backend->solve(context->state, &problem);
}

gpusolve_error gpusolve_run(gpusolve_context *context, const gpusolve_problem *problem,
                            const gpusolve_options *options)
{
    return run(context, call_of_problem(problem, options));
}

gpusolve_error run_as_lapack(gpusolve_context *context, const gpusolve_problem *problem,
                             const gpusolve_options *options)
{
    struct call call = call_of_problem(problem, options);
    call.as_lapack = true;
    call.options.factor_type = GPUSOLVE_FACTOR_SAME;
    return run(context, call);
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
    return run(context,
               call_of_batch(GPUSOLVE_TASK_SOLVE, GPUSOLVE_NO_TRANSPOSE, batch, results, options));
}

gpusolve_error gpusolve_factor(gpusolve_context *context, const gpusolve_batch *batch,
                               gpusolve_result *results, const gpusolve_options *options)
{
    return run(context,
               call_of_batch(GPUSOLVE_TASK_FACTOR, GPUSOLVE_NO_TRANSPOSE, batch, results, options));
}

gpusolve_error gpusolve_solve_factored(gpusolve_context *context, const gpusolve_batch *batch,
                                       gpusolve_transpose transpose, gpusolve_result *results,
                                       const gpusolve_options *options)
{
    return run(context,
               call_of_batch(GPUSOLVE_TASK_SOLVE_FACTORED, transpose, batch, results, options));
}

gpusolve_error gpusolve_invert(gpusolve_context *context, const gpusolve_batch *batch,
                               gpusolve_result *results, const gpusolve_options *options)
{
    return run(context,
               call_of_batch(GPUSOLVE_TASK_INVERT, GPUSOLVE_NO_TRANSPOSE, batch, results, options));
}

gpusolve_error gpusolve_logdet(gpusolve_context *context, const gpusolve_batch *batch,
                               void *logdets, gpusolve_result *results,
                               const gpusolve_options *options)
{
    struct call call =
        call_of_batch(GPUSOLVE_TASK_SOLVE, GPUSOLVE_NO_TRANSPOSE, batch, results, options);
    call.problem.logdets = logdets;
    if (!call.error && !logdets && call.problem.count > 0)
        call.error = arguments_missing("logdets");
    return run(context, call);
}

gpusolve_error gpusolve_solve_mixed(gpusolve_context *context, gpusolve_type type, int64_t count,
                                    const gpusolve_system *systems, gpusolve_result *results,
                                    const gpusolve_options *options)
{
    return run(context, call_of_mixed(type, count, systems, results, options));
}
