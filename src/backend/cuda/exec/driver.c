#include "backend/cuda/exec/driver.h"

#include "backend/cuda/blas/vendor.h"
#include "backend/cuda/exec/grouping.h"
#include "backend/cuda/lu/large.h"
#include "backend/cuda/lu/large_kernels.h"
#include "backend/cuda/lu/method.h"
#include "backend/cuda/runtime/device.h"
#include "backend/cuda/runtime/memory.h"
#include "backend/cuda/runtime/trace.h"
#include "common/integer.h"

const struct operand *strided_in_place(const struct job *job)
{
    const struct operand *target = job->overwrite && !job->lu.data ? &job->a : &job->lu;
    bool still_read = target->data == job->a.data && job->check && job->nrhs > 0;
    /* Kernels count within a tile in 32 bits. */
    bool is_usable =
        target->data && !still_read && target->ld < INT32_MAX / WIDEST_TILE && !job->is_planned;
    /* Only the method for large systems factors a row-major matrix. */
    bool works_in_place = schedule_engine(job) == GPUSOLVE_ENGINE_VENDOR
                              ? !job->row_major
                              : schedule_is_large(job) && !(job->row_major && job->factored);
    return is_usable && works_in_place ? target : NULL;
}

bool strided_same_in_place(const struct job *one, const struct job *other)
{
    const struct operand *first = strided_in_place(one), *second = strided_in_place(other);
    return first && second ? operand_is_same(first, second) : first == second;
}

struct round {
    struct work work;
    struct solver_memory solver;
    size_t bytes;
};

static struct round lay_out(const struct job *job, const struct strided *plan, int64_t systems,
                            void *base)
{
    struct layout layout = {base, 0};
    size_t count = (size_t)systems, rows = count * (size_t)job->n;
    const struct operand *in_place = plan->route == ROUTE_NATIVE ? NULL : strided_in_place(job);
    struct round round = {.work = {.job = *job,
                                   .is_native = plan->route == ROUTE_NATIVE,
                                   .is_large = plan->route == ROUTE_LARGE,
                                   .geometry = plan->geometry,
                                   .in_place = in_place ? *in_place : (struct operand){0}}};
    struct work *work = &round.work;
    work->factors_are_row_major = work->is_large && job->row_major && !job->factored;
    bool holds_lu = !in_place && !(work->is_native && job->factored);
    struct parts parts =
        parts_of(job, gpusolve_type_size(job->type), job->n, job->nrhs, work->is_native, holds_lu);
    work->board = layout_take(&layout, sizeof *work->board);
    work->records = layout_take(&layout, count * sizeof *work->records);
    work->memory = layout_take(&layout, count * parts.size);
    if (plan->route > ROUTE_LARGE)
        work->zero_pivot = layout_take(&layout, count * sizeof(int32_t));
    if (plan->route == ROUTE_LARGE) {
        work->batched_pivots = layout_take(&layout, rows * sizeof(int32_t));
        round.solver.workspace = layout_take(&layout, plan->solver_bytes);
    } else if (plan->route == ROUTE_CUBLAS) {
        work->batched_pivots = layout_take(&layout, rows * sizeof(int32_t));
        work->lu_pointers = layout_take(&layout, count * sizeof(void *));
        work->y_pointers = layout_take(&layout, count * sizeof(void *));
    } else if (plan->route == ROUTE_CUSOLVER) {
        work->wide_pivots = layout_take(&layout, rows * sizeof(int64_t));
        round.solver.workspace = layout_take(&layout, plan->solver_bytes);
        round.solver.bytes = plan->solver_bytes;
        round.solver.unread_info = layout_take(&layout, sizeof(int32_t));
    }
    round.bytes = layout.size;
    return round;
}

/* Full rounds, so that a smaller batch never needs a larger workspace. */
static int64_t round_within(const struct job *job, const struct strided *plan, size_t budget)
{
    /* Sized over many systems, so that the alignment of each array counts for little. */
    const int64_t sample = 256;
    size_t each = lay_out(job, plan, sample, NULL).bytes / sample;
    return smaller(job->count, larger((int64_t)(budget / each), 1));
}

static gpusolve_error plan_vendor(struct cuda_state *state, const struct job *job,
                                  struct strided *plan)
{
    size_t budget = memory_budget(state);
    plan->route = ROUTE_CUBLAS;
    plan->round = round_within(job, plan,
                               budget < BATCHED_WORKSPACE_BYTES ? budget : BATCHED_WORKSPACE_BYTES);
    if (job->n <= BATCHED_MAX_N && plan->round > 1 &&
        plan->round * BATCHED_ROWS_PER_SYSTEM >= job->n)
        return GPUSOLVE_SUCCESS;
    plan->route = ROUTE_CUSOLVER;
    plan->round = 1;
    if (job->factored)
        return GPUSOLVE_SUCCESS;
    const struct operand *in_place = strided_in_place(job);
    return vendor_factor_workspace(state->vendor, job, in_place ? in_place->ld : job->n,
                                   &plan->solver_bytes);
}

static gpusolve_error plan_large(struct cuda_state *state, const struct job *job,
                                 struct strided *plan)
{
    /* Asking loads the panel kernel, which most programs never need. */
    cudaError_t status =
        state->card.largest_cluster ? cudaSuccess : launch_find_largest_cluster(&state->card);
    double matrix = (double)job->n * (double)job->n * (double)gpusolve_type_size(job->type);
    *plan = (struct strided){.route = ROUTE_LARGE, .card = state->card, .round = 1};
    plan->card.is_short_of_memory = (double)state->whole_limit < 4 * matrix;
    plan->solver_bytes = large_workspace(&plan->card, job);
    return cuda_check(status, "measuring the GPU");
}

gpusolve_error strided_plan(struct cuda_state *state, const struct job *job, struct strided *plan)
{
    gpusolve_error error = GPUSOLVE_SUCCESS;
    *plan = (struct strided){.route = ROUTE_EMPTY, .card = state->card, .round = job->count};
    if (job->n == 0)
        return error;
    if (schedule_engine(job) == GPUSOLVE_ENGINE_VENDOR) {
        error = plan_vendor(state, job, plan);
    } else if (schedule_is_large(job)) {
        error = plan_large(state, job, plan);
    } else if (schedule_is_fused(job)) {
        plan->route = ROUTE_FUSED;
    } else {
        plan->geometry = schedule_geometry(&state->card, job);
        plan->route = schedule_is_direct(job, &plan->geometry) ? ROUTE_DIRECT : ROUTE_NATIVE;
    }
    if (plan->route == ROUTE_NATIVE)
        plan->round = round_within(job, plan, memory_budget(state));
    if (plan->route >= ROUTE_NATIVE)
        plan->bytes = lay_out(job, plan, plan->round, NULL).bytes;
    return error;
}

static gpusolve_error run_fused(const struct job *job)
{
    bool plain = job->nrhs == 1 && !job->check && !job->equilibrate && !job->lu.data;
    trace_begin("gpusolve factor and solve");
    cudaError_t status = plain ? launch_fused_plain(job) : launch_fused_full(job);
    trace_end();
    return cuda_check(status, "starting the native solver");
}

gpusolve_error strided_enqueue(struct cuda_state *state, const struct job *job,
                               const struct strided *plan, void *workspace)
{
    if (plan->route == ROUTE_FUSED)
        return run_fused(job);
    if (plan->route < ROUTE_NATIVE) {
        struct work work = {
            .job = *job, .card = plan->card, .is_native = true, .geometry = plan->geometry};
        return plan->route == ROUTE_EMPTY ? cuda_check(launch_empty(&work), "writing the results")
                                          : stages_run_native(state, &work);
    }
    gpusolve_error error = GPUSOLVE_SUCCESS;
    for (int64_t first = 0; !error && first < job->count; first += plan->round) {
        struct job slice = job_slice(job, first, smaller(job->count - first, plan->round));
        struct round round = lay_out(&slice, plan, slice.count, workspace);
        round.work.card = plan->card;
        error = round.work.is_native  ? stages_run_native(state, &round.work)
                : round.work.is_large ? stages_run_large(state, &round.work, round.solver.workspace)
                                      : stages_run_vendor(state, &round.work, &round.solver);
    }
    return error;
}
