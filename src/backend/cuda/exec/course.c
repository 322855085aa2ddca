#include "backend/cuda/exec/course.h"

#include "backend/cuda/reduced/refining.h"
#include "backend/cuda/runtime/memory.h"

/* What the try keeps after the driver's own parts. */
struct reduction {
    struct refining refining;
    struct problem factoring;
    void *workspace; /* that problem's */
    size_t bytes;
};

static struct reduction lay_out(const struct card *card, const struct problem *problem,
                                size_t factoring_bytes, void *base)
{
    bool is_lu = !problem_is_hermitian(problem);
    struct reduction reduction = {
        .factoring = {.n = problem->n,
                      .count = problem->count,
                      .type = type_is_complex(problem->type) ? GPUSOLVE_C64 : GPUSOLVE_F32,
                      .task = GPUSOLVE_TASK_FACTOR,
                      .engine = problem->engine,
                      .method = problem->method,
                      .factor_type = GPUSOLVE_FACTOR_SAME,
                      .is_captured = problem->is_captured,
                      .is_private = true}};
    struct problem *inner = &reduction.factoring;
    /* Our large LU swaps rows faster so. The vendor's would need another copy. */
    inner->a.is_row_major = is_lu && problem->n >= ROW_MAJOR_MIN_N && card_has_clusters(card) &&
                            problem->engine != GPUSOLVE_ENGINE_VENDOR;
    inner->a.triangle = is_lu ? GPUSOLVE_WHOLE : GPUSOLVE_LOWER;

    struct layout layout = {base, 0};
    struct batch batch = batch_of(problem);
    int64_t ld = divide_up(problem->n, WARP_MAX_N) * WARP_MAX_N;
    size_t rows = (size_t)(problem->count * problem->n);
    problem_place(inner, ROLE_A, layout_take(&layout, rows * (size_t)ld * type_size(inner->type)),
                  ld, 0);
    inner->factors = inner->a;
    problem_place(inner, ROLE_PIVOTS, is_lu ? layout_take(&layout, rows * sizeof(int32_t)) : NULL,
                  0, 0);
    problem_place(inner, ROLE_RESULTS,
                  layout_take(&layout, (size_t)problem->count * sizeof(gpusolve_result)), 0, 0);
    reduction.refining = (struct refining){.factors = inner->a, .pivots = inner->pivots.data};
    refining_lay_out(&reduction.refining, &batch, problem->type, &layout);
    reduction.workspace = layout_take(&layout, factoring_bytes);
    reduction.bytes = layout.size;
    return reduction;
}

static gpusolve_error route_the_try(struct cuda_state *state, const struct problem *problem,
                                    struct course *course, size_t *bytes)
{
    /* Any base will do that is not NULL: a route depends on which arrays are present. */
    void *base = state;
    struct problem round = problem_slice(problem, 0, 1);
    struct route *route = &course->refining;
    *route = (struct route){.card = state->card,
                            .storage = {.home = HOME_GIVEN,
                                        .probes = SCREEN_PROBES,
                                        .has_whole_a = problem->a.triangle != GPUSOLVE_WHOLE}};
    /* The factorisation may take a copy of its own. */
    round.count = route->round =
        round_within(problem, &route->storage, 2 * lay_out(&state->card, &round, 0, base).bytes,
                     memory_budget(state));
    struct reduction reduction = lay_out(&state->card, &round, 0, base);
    gpusolve_error error =
        driver_route(state, &reduction.factoring, &course->factoring, &course->factoring_bytes);
    route->scratch_bytes = lay_out(&state->card, &round, course->factoring_bytes, base).bytes;
    *bytes = driver_bytes(problem, route);
    return error;
}

gpusolve_error course_make(struct cuda_state *state, const struct problem *problem,
                           struct course *course, size_t *bytes)
{
    *course = (struct course){.tries_single = tries_single(&state->card, problem)};
    if (!course->tries_single)
        return driver_route(state, problem, &course->route, bytes);
    size_t of_try = 0;
    gpusolve_error error = route_the_try(state, problem, course, &of_try);
    if (!error)
        error = driver_route_second_try(state, problem, &course->route, bytes);
    /* Smaller rounds may yet fit, and the memory of a caller's graph is not ours to count. */
    course->is_final = course->route.round == 1 && !problem->is_captured && *bytes > of_try &&
                       *bytes > state->workspace.size && *bytes > memory_within_reach(state);
    *bytes = course->is_final || of_try > *bytes ? of_try : *bytes;
    return error;
}

static gpusolve_error try_single(struct cuda_state *state, const struct launcher *launcher,
                                 const struct problem *problem, const struct course *course,
                                 void *workspace)
{
    struct work work = driver_work(launcher, problem, &course->refining);
    driver_lay_out(&work, problem, workspace);
    gpusolve_error error = driver_prepare(driver_method(problem), &work);
    if (error || launch_is_updating(launcher))
        return error;
    struct reduction reduction =
        lay_out(&state->card, problem, course->factoring_bytes, work.scratch);
    struct refining *refining = &reduction.refining;
    refining->is_final = course->is_final;
    cudaError_t status = launch_begin_refining(&work, refining);
    if (!status)
        status = launch_narrow(&work, refining);
    if (status)
        return cuda_check(status, STARTING_KERNELS);

    /* None of its kernels holds a pointer of the caller's, so a graph records none. */
    struct launcher inner = {.stream = launcher->stream, .type = reduction.factoring.type};
    if (problem->count == 1)
        inner.watch = (struct watch){&refining->records->is_done,
                                     course->is_final ? NULL : refining->least_pivots};
    error = driver_enqueue(state, &inner, &reduction.factoring, &course->factoring,
                           reduction.workspace);
    if (error)
        return error;
    trace_begin("gpusolve refine");
    status = refining_finish(&work, refining);
    trace_end();
    return cuda_check(status, STARTING_KERNELS);
}

gpusolve_error course_enqueue(struct cuda_state *state, const struct launcher *launcher,
                              const struct problem *problem, const struct course *course,
                              void *workspace)
{
    gpusolve_error error = GPUSOLVE_SUCCESS;
    for (int64_t first = 0; course->tries_single && !error && first < problem->count;
         first += course->refining.round) {
        struct problem slice =
            problem_slice(problem, first, smaller(problem->count - first, course->refining.round));
        error = try_single(state, launcher, &slice, course, workspace);
    }
    return error || course->is_final
               ? error
               : driver_enqueue(state, launcher, problem, &course->route, workspace);
}
