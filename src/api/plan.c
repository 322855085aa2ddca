/* Plans: a call that is checked once and kept. A back end without graphs just repeats it. */
#include <stdlib.h>
#include <string.h>

#include "api/abi.h"
#include "api/calls.h"
#include "api/context.h"
#include "problem/message.h"

struct gpusolve_plan {
    gpusolve_context *context;
    gpusolve_task task;
    gpusolve_options options;
    struct job job;
    bool is_mixed;
    bool is_bound;            /* false after new arrays were only partly taken */
    gpusolve_system *systems; /* a copy; NULL if strided or empty */
    void *built;              /* by the back end, or NULL */
};

void gpusolve_plan_destroy(gpusolve_plan *plan)
{
    if (!plan)
        return;
    if (plan->built)
        plan->context->backend->plan_destroy(plan->context->state, plan->built);
    free(plan->systems);
    free(plan);
}

static gpusolve_error create(gpusolve_plan **created, gpusolve_plan draft,
                             const gpusolve_system *systems, const gpusolve_options *options)
{
    const struct backend *backend = draft.context->backend;
    size_t count = systems ? (size_t)draft.job.count : 0;
    gpusolve_plan *plan = malloc(sizeof *plan);
    draft.systems = count ? calloc(count, sizeof *systems) : NULL;
    if (!plan || (count && !draft.systems)) {
        free(plan);
        free(draft.systems);
        return message_set(GPUSOLVE_ERROR_MEMORY, "no memory for a plan");
    }
    if (count)
        memcpy(draft.systems, systems, count * sizeof *systems);
    *plan = draft;
    plan->is_bound = true;
    gpusolve_error error =
        growth_read(&plan->options, sizeof plan->options, options, "gpusolve_options");
    plan->options.size = sizeof plan->options;
    if (!error && !backend->plan_create && plan->job.engine == GPUSOLVE_ENGINE_NATIVE)
        error = message_set(GPUSOLVE_ERROR_UNSUPPORTED,
                            "the native engine needs a GPU; use the auto or the vendor engine");
    if (!error && backend->plan_create && plan->job.count > 0)
        error = backend->plan_create(plan->context->state, &plan->job, plan->systems, &plan->built);
    if (error)
        gpusolve_plan_destroy(plan);
    else
        *created = plan;
    return error;
}

static gpusolve_error check_places(const gpusolve_context *context, gpusolve_plan **plan)
{
    if (!plan)
        return call_missing("the place for the plan");
    *plan = NULL;
    return context ? GPUSOLVE_SUCCESS : call_missing("the context");
}

gpusolve_error gpusolve_plan_batch(gpusolve_context *context, gpusolve_plan **plan,
                                   gpusolve_task task, gpusolve_transpose transpose,
                                   const gpusolve_batch *batch, gpusolve_result *results,
                                   const gpusolve_options *options)
{
    gpusolve_plan draft = {.context = context, .task = task};
    gpusolve_error error = check_places(context, plan);
    if (!error)
        error = call_take_batch(&draft.job, batch, task, transpose, results, options);
    return error || !context ? error : create(plan, draft, NULL, options);
}

gpusolve_error gpusolve_plan_mixed(gpusolve_context *context, gpusolve_plan **plan,
                                   gpusolve_type type, int64_t count,
                                   const gpusolve_system *systems, gpusolve_result *results,
                                   const gpusolve_options *options)
{
    gpusolve_plan draft = {.context = context, .is_mixed = true};
    gpusolve_error error = check_places(context, plan);
    if (!error)
        error = call_take_mixed(&draft.job, type, count, systems, results, options);
    return error || !context ? error : create(plan, draft, systems, options);
}

static gpusolve_error bind(gpusolve_plan *plan, const struct job *job,
                           const gpusolve_system *systems)
{
    if (!job_same_shape(&plan->job, plan->systems, job, systems))
        return message_set(GPUSOLVE_ERROR_ARGUMENT,
                           "a plan takes new arrays only of the same type, sizes and count, and "
                           "only for those it has; make another plan");
    plan->job = *job;
    if (systems && systems != plan->systems)
        memcpy(plan->systems, systems, (size_t)job->count * sizeof *systems);
    gpusolve_error error = plan->built ? plan->context->backend->plan_bind(
                                             plan->context->state, plan->built, job, plan->systems)
                                       : GPUSOLVE_SUCCESS;
    plan->is_bound = !error;
    return error;
}

gpusolve_error gpusolve_plan_set_batch(gpusolve_plan *plan, const gpusolve_batch *batch,
                                       gpusolve_result *results)
{
    struct job job;
    if (!plan)
        return call_missing("the plan");
    if (plan->is_mixed)
        return message_set(GPUSOLVE_ERROR_ARGUMENT,
                           "this is a mixed plan; use gpusolve_plan_set_mixed");
    gpusolve_error error =
        call_take_batch(&job, batch, plan->task, plan->job.transpose, results, &plan->options);
    return error ? error : bind(plan, &job, NULL);
}

gpusolve_error gpusolve_plan_set_mixed(gpusolve_plan *plan, const gpusolve_system *systems,
                                       gpusolve_result *results)
{
    struct job job;
    if (!plan)
        return call_missing("the plan");
    if (!plan->is_mixed)
        return message_set(GPUSOLVE_ERROR_ARGUMENT,
                           "this is no mixed plan; use gpusolve_plan_set_batch");
    gpusolve_error error =
        call_take_mixed(&job, plan->job.type, plan->job.count, systems, results, &plan->options);
    return error ? error : bind(plan, &job, plan->systems ? systems : NULL);
}

gpusolve_error gpusolve_plan_set_error_estimates(gpusolve_plan *plan, double *error_estimates)
{
    if (!plan)
        return call_missing("the plan");
    struct job job = plan->job;
    job.errors = error_estimates;
    gpusolve_error error = bind(plan, &job, plan->systems);
    if (!error)
        plan->options.error_estimates = error_estimates;
    return error;
}

gpusolve_error gpusolve_plan_run(gpusolve_plan *plan, void *stream)
{
    if (!plan)
        return call_missing("the plan");
    if (!plan->is_bound)
        return message_set(GPUSOLVE_ERROR_ARGUMENT,
                           "the plan's last arrays were refused; give it others");
    const struct backend *backend = plan->context->backend;
    void *state = plan->context->state;
    plan->job.stream = stream;
    if (plan->built)
        return backend->plan_run(state, plan->built, &plan->job, plan->systems);
    if (plan->job.count == 0)
        return GPUSOLVE_SUCCESS;
    return plan->systems ? backend->solve_mixed(state, &plan->job, plan->systems)
                         : backend->solve(state, &plan->job);
}
