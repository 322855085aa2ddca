/* Plans: a call that is checked once and kept. A back end without graphs just repeats it. */
#include <stdlib.h>

#include "api/arguments.h"
#include "api/calls.h"
#include "api/context.h"
#include "problem/message.h"

struct gpusolve_plan {
    gpusolve_context *context;
    gpusolve_options options;
    struct problem problem;
    bool is_bound;            /* false after new arrays were only partly taken */
    gpusolve_system *systems; /* the problem's copy, or NULL */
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

static void keep(gpusolve_plan *plan, const struct problem *problem)
{
    plan->problem = *problem;
    if (plan->systems && problem->systems)
        plan->problem.systems =
            memcpy(plan->systems, problem->systems, (size_t)problem->count * sizeof *plan->systems);
}

static gpusolve_error create(gpusolve_context *context, gpusolve_plan **created, struct call call)
{
    struct problem problem;
    if (!created)
        return arguments_missing("the place for the plan");
    *created = NULL;
    if (!context)
        return arguments_missing("the context");
    gpusolve_error error =
        call.error ? call.error : arguments_take(&problem, &call.problem, &call.options);
    if (error)
        return error;
    const struct backend *backend = context->backend;
    if (!backend->plan_create && problem.engine == GPUSOLVE_ENGINE_NATIVE)
        return message_set(GPUSOLVE_ERROR_UNSUPPORTED,
                           "the native engine needs a GPU; use the auto or the vendor engine");
    gpusolve_plan *plan = calloc(1, sizeof *plan);
    if (!plan || (problem.systems &&
                  !(plan->systems = calloc((size_t)problem.count + 1, sizeof *plan->systems)))) {
        free(plan);
        return message_set(GPUSOLVE_ERROR_MEMORY, "no memory for a plan");
    }
    plan->context = context;
    plan->options = call.options;
    plan->options.size = sizeof plan->options;
    plan->is_bound = true;
    keep(plan, &problem);
    if (backend->plan_create && problem.count > 0)
        error = backend->plan_create(context->state, &plan->problem, &plan->built);
    if (error)
        gpusolve_plan_destroy(plan);
    else
        *created = plan;
    return error;
}

gpusolve_error gpusolve_plan_create(gpusolve_context *context, gpusolve_plan **plan,
                                    const gpusolve_problem *problem,
                                    const gpusolve_options *options)
{
    return create(context, plan, call_of_problem(problem, options));
}

gpusolve_error gpusolve_plan_batch(gpusolve_context *context, gpusolve_plan **plan,
                                   gpusolve_task task, gpusolve_transpose transpose,
                                   const gpusolve_batch *batch, gpusolve_result *results,
                                   const gpusolve_options *options)
{
    return create(context, plan, call_of_batch(task, transpose, batch, results, options));
}

gpusolve_error gpusolve_plan_mixed(gpusolve_context *context, gpusolve_plan **plan,
                                   gpusolve_type type, int64_t count,
                                   const gpusolve_system *systems, gpusolve_result *results,
                                   const gpusolve_options *options)
{
    return create(context, plan, call_of_mixed(type, count, systems, results, options));
}

static gpusolve_error bind(gpusolve_plan *plan, struct call call)
{
    struct problem problem;
    gpusolve_error error =
        call.error ? call.error : arguments_take(&problem, &call.problem, &plan->options);
    if (error)
        return error;
    if (!problem_same_shape(&plan->problem, &problem))
        return message_set(GPUSOLVE_ERROR_ARGUMENT,
                           "a plan's task, type, sizes, count, layouts and lookups cannot change, "
                           "and no array can be added or left out; make another plan");
    keep(plan, &problem);
    if (plan->built)
        error =
            plan->context->backend->plan_bind(plan->context->state, plan->built, &plan->problem);
    plan->is_bound = !error;
    return error;
}

gpusolve_error gpusolve_plan_set(gpusolve_plan *plan, const gpusolve_problem *problem)
{
    return plan ? bind(plan, call_of_problem(problem, NULL)) : arguments_missing("the plan");
}

gpusolve_error gpusolve_plan_set_batch(gpusolve_plan *plan, const gpusolve_batch *batch,
                                       gpusolve_result *results)
{
    if (!plan)
        return arguments_missing("the plan");
    if (plan->systems)
        return message_set(GPUSOLVE_ERROR_ARGUMENT,
                           "this is a mixed plan; use gpusolve_plan_set_mixed");
    return bind(plan, call_of_batch(plan->problem.task, plan->problem.transpose, batch, results,
                                    &plan->options));
}

gpusolve_error gpusolve_plan_set_mixed(gpusolve_plan *plan, const gpusolve_system *systems,
                                       gpusolve_result *results)
{
    if (!plan)
        return arguments_missing("the plan");
    if (!plan->systems && plan->problem.count > 0)
        return message_set(GPUSOLVE_ERROR_ARGUMENT,
                           "this is no mixed plan; use gpusolve_plan_set_batch");
    return bind(plan, call_of_mixed(plan->problem.type, plan->problem.count, systems, results,
                                    &plan->options));
}

gpusolve_error gpusolve_plan_run(gpusolve_plan *plan, void *stream)
{
    if (!plan)
        return arguments_missing("the plan");
    if (!plan->is_bound)
        return message_set(GPUSOLVE_ERROR_ARGUMENT,
                           "the plan's last arrays were refused; give it others");
    const struct backend *backend = plan->context->backend;
    plan->problem.stream = stream;
    if (plan->built)
        return backend->plan_run(plan->context->state, plan->built, &plan->problem);
    return plan->problem.count == 0 ? GPUSOLVE_SUCCESS
                                    : backend->solve(plan->context->state, &plan->problem);
}
