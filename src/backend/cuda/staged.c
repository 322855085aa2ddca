#include "backend/cuda/staged.h"

#include "backend/cuda/device.h"
#include "backend/cuda/kernels/launch.h"
#include "backend/cuda/memory.h"
#include "backend/cuda/tuning.h"
#include "backend/cuda/vendor.h"

struct staged_plan {
    bool batched;
    int64_t round; /* systems that share the workspace at a time */
    size_t vendor_bytes;
};

struct staged_memory {
    struct stages stages;
    void *vendor_workspace;
    int32_t *unread_info;
    size_t size;
};

/* The caller's array in which the vendor can work, or NULL. */
static const struct operand *factors_in_place(const struct job *job)
{
    const struct operand *target = job->overwrite && !job->lu.data ? &job->a : &job->lu;
    bool still_read = target->data == job->a.data && job->check && job->nrhs > 0;
    return target->data && !job->row_major && !still_read && target->ld <= INT32_MAX ? target
                                                                                     : NULL;
}

static struct staged_memory lay_out(const struct job *job, const struct staged_plan *plan,
                                    int64_t systems, void *base)
{
    struct layout layout = {base, 0};
    size_t count = (size_t)systems;
    size_t rows = count * (size_t)job->n;
    size_t vector = rows * gpusolve_type_size(job->type);
    size_t answers = vector * (size_t)job->nrhs;
    struct staged_memory memory = {0};
    struct stages *stages = &memory.stages;

    const struct operand *in_place = factors_in_place(job);
    stages->lu = in_place ? *in_place
                          : (struct operand){layout_take(&layout, vector * (size_t)job->n), job->n,
                                             job->n * job->n};
    stages->y = layout_take(&layout, answers);
    stages->residual = layout_take(&layout, job->check ? answers : 0);
    stages->vectors = layout_take(&layout, job->check ? 3 * vector : 0);
    stages->errors = layout_take(&layout, count * (size_t)job->nrhs * sizeof(double));
    stages->row_scale = layout_take(&layout, rows * sizeof(double));
    stages->row_size = layout_take(&layout, rows * sizeof(double));
    stages->column_weight = layout_take(&layout, rows * sizeof(double));
    stages->pivots = layout_take(&layout, rows * sizeof(int32_t));
    stages->positions = layout_take(&layout, rows * sizeof(int32_t));
    stages->zero_pivot = layout_take(&layout, count * sizeof(int32_t));
    stages->records = layout_take(&layout, count * sizeof(struct stage_record));
    if (plan->batched) {
        stages->lu_pointers = layout_take(&layout, count * sizeof(void *));
        stages->y_pointers = layout_take(&layout, count * sizeof(void *));
    } else {
        stages->wide_pivots = layout_take(&layout, rows * sizeof(int64_t));
        memory.vendor_workspace = layout_take(&layout, plan->vendor_bytes);
        memory.unread_info = layout_take(&layout, sizeof(int32_t));
    }
    memory.size = layout.size;
    return memory;
}

static gpusolve_error make_plan(struct cuda_state *state, const struct job *job,
                                struct staged_plan *plan)
{
    *plan = (struct staged_plan){.batched = true};
    /* Sized over many systems, so that the alignment of each array counts for little. */
    const int64_t sample = 256;
    size_t each = lay_out(job, plan, sample, NULL).size / sample;
    size_t budget = state->memory_limit / 2 < BATCHED_WORKSPACE_BYTES ? state->memory_limit / 2
                                                                      : BATCHED_WORKSPACE_BYTES;
    int64_t most = budget > each ? (int64_t)(budget / each) : 1;
    /* Full rounds, so that a smaller batch never needs a larger workspace. */
    plan->round = job->count < most ? job->count : most;
    plan->batched = job->n <= BATCHED_MAX_N && plan->round > 1 &&
                    plan->round * BATCHED_ROWS_PER_SYSTEM >= job->n;
    if (plan->batched)
        return GPUSOLVE_SUCCESS;
    plan->round = 1;
    if (job->factored)
        return GPUSOLVE_SUCCESS;
    const struct operand *in_place = factors_in_place(job);
    return vendor_factor_workspace(state->vendor, job, in_place ? in_place->ld : job->n,
                                   &plan->vendor_bytes);
}

gpusolve_error staged_workspace(struct cuda_state *state, const struct job *job, size_t *bytes)
{
    struct staged_plan plan;
    gpusolve_error error = make_plan(state, job, &plan);
    *bytes = lay_out(job, &plan, plan.round, NULL).size;
    return error;
}

static gpusolve_error run_round(struct cuda_state *state, const struct job *job,
                                const struct staged_plan *plan, void *workspace)
{
    struct staged_memory memory = lay_out(job, plan, job->count, workspace);
    struct stages *s = &memory.stages;
    s->multiprocessors = state->multiprocessors;

    cudaError_t status =
        cudaMemsetAsync(s->records, 0, (size_t)job->count * sizeof *s->records, job->stream);
    gpusolve_error error = cuda_check(status ? status : launch_prepare(job, s), "scanning A and B");
    if (!error && !job->factored)
        error = plan->batched
                    ? vendor_factor_batch(state->vendor, job, s->lu_pointers, s->lu.ld, s->pivots,
                                          s->zero_pivot)
                    : vendor_factor(state->vendor, job, &s->lu, s->wide_pivots,
                                    memory.vendor_workspace, plan->vendor_bytes, s->zero_pivot);
    if (!error)
        error = cuda_check(launch_pivots(job, s), "checking the pivots");
    if (!error && job->nrhs > 0)
        error = plan->batched ? vendor_substitute_batch(state->vendor, job, s->lu_pointers,
                                                        s->lu.ld, s->pivots, s->y_pointers)
                              : vendor_substitute(state->vendor, job, &s->lu, s->wide_pivots, s->y,
                                                  memory.unread_info);
    return error ? error : cuda_check(launch_finish(job, s), "checking the answers");
}

gpusolve_error staged_solve(struct cuda_state *state, const struct job *job)
{
    struct staged_plan plan;
    struct workspace workspace;
    gpusolve_error error = make_plan(state, job, &plan);
    if (!error)
        error = workspace_borrow(state, job->stream, lay_out(job, &plan, plan.round, NULL).size,
                                 &workspace);
    if (error)
        return error;
    for (int64_t first = 0; !error && first < job->count; first += plan.round) {
        int64_t left = job->count - first;
        struct job round = job_slice(job, first, left < plan.round ? left : plan.round);
        error = run_round(state, &round, &plan, workspace.memory);
    }
    cudaError_t returned = workspace_return(state, &workspace);
    return error ? error : cuda_check(returned, "using the stream");
}
