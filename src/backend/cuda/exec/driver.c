#include "backend/cuda/exec/driver.h"

#include "backend/cuda/runtime/device.h"
#include "backend/cuda/runtime/memory.h"
#include "backend/cuda/runtime/trace.h"
#include "common/integer.h"

const struct method *driver_method(const struct problem *problem)
{
    static const struct method *const methods[] = {
        [GPUSOLVE_LU] = &cuda_lu, [GPUSOLVE_CHOLESKY] = &cuda_cholesky};
    return methods[problem->method];
}

struct work driver_work(const struct launcher *launcher, const struct problem *problem,
                        const struct route *route)
{
    struct batch batch = batch_of(problem);
    batch.follows_attempt = route->attempt != 0 || route->follows_single;
    return (struct work){
        .launcher = *launcher,
        .batch = batch,
        .arrays = {problem->a, problem->b, problem->x, problem->factors, problem->pivots,
                   problem_outputs(problem)},
        .card = route->card,
        .tiling = route->tiling,
        .storage = route->storage,
        .scratch_bytes = route->scratch_bytes,
    };
}

size_t driver_lay_out(struct work *work, const struct problem *problem, void *base)
{
    struct layout layout = {base, 0};
    size_t count = (size_t)work->batch.count;
    if (work->storage.home == HOME_IN_PLACE)
        work->in_place = *problem_workable(problem);
    work->control = layout_take(&layout, sizeof *work->control);
    work->records = layout_take(&layout, count * sizeof *work->records);
    work->memory = layout_take(&layout, count * parts_of_problem(problem, &work->storage).size);
    if (work->storage.is_for_vendor) {
        work->vendor_info = layout_take(&layout, count * sizeof(int32_t));
        work->factor_pointers = layout_take(&layout, count * sizeof(void *));
        work->y_pointers = layout_take(&layout, count * sizeof(void *));
    }
    work->scratch = layout_take(&layout, work->scratch_bytes);
    return layout.size;
}

size_t driver_bytes(const struct problem *problem, const struct route *route)
{
    struct work work = driver_work(&(struct launcher){0}, problem, route);
    work.batch.count = route->round;
    return driver_lay_out(&work, problem, NULL);
}

static gpusolve_error measure(struct cuda_state *state, const struct problem *problem,
                              struct route *route, size_t *bytes)
{
    const struct solver *solver = driver_method(problem)->solvers[route->size_class];
    gpusolve_error error =
        solver->measure_scratch ? solver->measure_scratch(state, problem, route) : GPUSOLVE_SUCCESS;
    *bytes = !solver->whole ? driver_bytes(problem, route)
             : route->lists_pending
                 ? sizeof(struct pending_list) + (size_t)route->round * sizeof(uint32_t)
                 : 0;
    return error;
}

gpusolve_error driver_route(struct cuda_state *state, const struct problem *problem,
                            struct route *route, size_t *bytes)
{
    *route = (struct route){.round = problem->count};
    *bytes = 0;
    if (problem->n == 0)
        return GPUSOLVE_SUCCESS;
    *route = driver_method(problem)->selector->select(&state->card, problem, memory_budget(state));
    return measure(state, problem, route, bytes);
}

gpusolve_error driver_route_second_try(struct cuda_state *state, const struct problem *problem,
                                       struct route *route, size_t *bytes)
{
    const struct method *method = driver_method(problem);
    struct problem native = *problem;
    native.engine = GPUSOLVE_ENGINE_NATIVE;
    *route = method->selector->select(&state->card, &native, memory_budget(state));
    /* Only stages pass over the systems that are settled. */
    if (route->attempt || method->solvers[route->size_class]->whole) {
        *route = method->selector->select_for_group(&state->card, &native);
        route->round = round_within(problem, &route->storage, 0, memory_budget(state));
    }
    route->follows_single = true;
    return measure(state, problem, route, bytes);
}

gpusolve_error driver_prepare(const struct method *method, const struct work *work)
{
    trace_begin("gpusolve prepare");
    cudaError_t status = launch_begin(work);
    if (!status && method->take_matrix)
        status = method->take_matrix(work);
    if (!status)
        status = launch_prepare(work);
    trace_end();
    return cuda_check(status, STARTING_KERNELS);
}

/* It runs before there is a control block, and holds the caller's pointers itself. */
static gpusolve_error attempt(const struct method *method, const struct route *route,
                              const struct work *work)
{
    struct work bare = *work;
    bare.control = NULL;
    bare.tiling = route->attempt_tiling;
    cudaError_t status =
        work->pending && !launch_is_updating(&work->launcher)
            ? cudaMemsetAsync(work->pending, 0, sizeof *work->pending, work->launcher.stream)
            : cudaSuccess;
    if (status)
        return cuda_check(status, STARTING_KERNELS);
    return run_stage(work->batch.factored ? "gpusolve solve" : "gpusolve factor and solve",
                     method->attempts[route->attempt], &bare);
}

static gpusolve_error form_residuals(struct cuda_state *state, const struct solver *solver,
                                     const struct route *route, const struct work *work)
{
    if (!batch_has_residuals(&work->batch, work->batch.nrhs))
        return GPUSOLVE_SUCCESS;
    return route->multiplies ? solver->multiply(state, work)
                             : cuda_check(launch_residuals(work), STARTING_KERNELS);
}

static cudaError_t screen(const struct solver *solver, const struct route *route,
                          const struct work *work)
{
    struct work correction = *work;
    correction.batch.is_correction = true;
    cudaError_t status = launch_screen(work, false, !route->corrects && !route->refines);
    if (!status && route->refines)
        return solver->refine(work);
    if (status || !route->corrects)
        return status;
    status = solver->correct(&correction);
    if (!status)
        status = launch_residuals(&correction);
    return status ? status : launch_screen(work, true, true);
}

static gpusolve_error run_stages(struct cuda_state *state, const struct method *method,
                                 const struct route *route, const struct work *work)
{
    const struct solver *solver = method->solvers[route->size_class];
    gpusolve_error error = driver_prepare(method, work);
    if (error || launch_is_updating(&work->launcher))
        return error;
    error = solver->factor(state, work);
    if (!error && work_carried(work) > 0)
        error = solver->solve(state, work);
    if (!error && work->storage.probes) {
        trace_begin("gpusolve check");
        error = form_residuals(state, solver, route, work);
        if (!error)
            error = cuda_check(screen(solver, route, work), STARTING_KERNELS);
        trace_end();
    }
    if (!error && work_may_guess_rows(work))
        error = run_stage("gpusolve prepare", launch_late_scan, work);
    if (!error && work->batch.check)
        error = run_stage("gpusolve examine", method->examine, work);
    if (!error && (!work->batch.check || work->batch.keeps_factors || work->batch.gives_logdets))
        error = run_stage("gpusolve conclude", method->conclude, work);
    return error;
}

gpusolve_error driver_run(struct cuda_state *state, const struct method *method,
                          const struct route *route, const struct work *work)
{
    if (work->batch.n == 0)
        return cuda_check(launch_empty(work), "writing the results");
    const struct solver *solver = method->solvers[route->size_class];
    gpusolve_error error = route->attempt ? attempt(method, route, work) : GPUSOLVE_SUCCESS;
    if (error)
        return error;
    return solver->whole
               ? run_stage(route->attempt ? "gpusolve examine" : "gpusolve factor and solve",
                           solver->whole, work)
               : run_stages(state, method, route, work);
}

gpusolve_error driver_enqueue(struct cuda_state *state, const struct launcher *launcher,
                              const struct problem *problem, const struct route *route,
                              void *workspace)
{
    const struct method *method = driver_method(problem);
    bool has_stages = problem->n > 0 && !method->solvers[route->size_class]->whole;
    gpusolve_error error = GPUSOLVE_SUCCESS;
    for (int64_t first = 0; !error && first < problem->count; first += route->round) {
        struct problem slice =
            problem_slice(problem, first, smaller(problem->count - first, route->round));
        struct work work = driver_work(launcher, &slice, route);
        if (has_stages)
            driver_lay_out(&work, &slice, workspace);
        if (route->follows_single && slice.count == 1)
            work.launcher.watch.stop = &work.records->is_settled;
        work.pending = route->lists_pending ? workspace : NULL;
        error = driver_run(state, method, route, &work);
    }
    return error;
}
