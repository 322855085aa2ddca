#include "backend/cuda/lu/method.h"

#include "backend/cuda/blas/vendor.h"
#include "backend/cuda/lu/large.h"
#include "backend/cuda/runtime/device.h"
#include "backend/cuda/runtime/trace.h"

static gpusolve_error run_stage(const char *name, cudaError_t (*launch)(const struct work *),
                                const struct work *work)
{
    trace_begin(name);
    cudaError_t status = launch(work);
    trace_end();
    return cuda_check(status, "starting the solver's kernels");
}

static cudaError_t prepare(const struct work *work)
{
    cudaError_t status = launch_begin(work);
    return status ? status : launch_prepare(work);
}

static cudaError_t refine_at_once(const struct work *work)
{
    return launch_refine(work, true);
}

/* A WHILE node, whose body takes one step. Most answers need none, and it is then never entered. */
static cudaError_t refine_in_loop(const struct work *work)
{
    unsigned long long condition = 0;
    cudaError_t status = queue_make_condition(&work->job, &condition);
    if (!status)
        status = launch_decide(work, condition);
    if (!status)
        status = queue_begin_loop(&work->job, condition);
    if (status)
        return status;
    struct work body = *work;
    body.job.stream = work->job.recording->loop_stream;
    status = launch_refine(&body, false);
    if (!status)
        status = launch_decide(&body, condition);
    cudaError_t ended = queue_end_loop(&work->job);
    return status ? status : ended;
}

static gpusolve_error finish(struct cuda_state *state, const struct work *work)
{
    gpusolve_error error = GPUSOLVE_SUCCESS;
    if (work->job.check) {
        /* Under MPS, CUDA allows no cooperative launch in a conditional node. */
        bool loops = queue_has_loops(&work->job) && !(state->info.mps && launch_spans_grid(work));
        error = run_stage("gpusolve check", launch_measure, work);
        if (!error)
            error = loops ? run_stage("gpusolve refine loop", refine_in_loop, work)
                          : run_stage("gpusolve refine", refine_at_once, work);
    }
    return error ? error : run_stage("gpusolve conclude", launch_conclude, work);
}

gpusolve_error stages_run_native(struct cuda_state *state, const struct work *work)
{
    const struct job *job = &work->job;
    bool is_on_chip = work->geometry.method == METHOD_ON_CHIP;
    if (!work->records)
        return run_stage("gpusolve factor and solve", launch_on_chip, work);
    gpusolve_error error = run_stage("gpusolve prepare", prepare, work);
    if (error || queue_is_updating(job))
        return error;
    if (job->factored)
        error = run_stage("gpusolve pivots", launch_pivots, work);
    if (!error && (!job->factored || job->nrhs > 0))
        error = run_stage(job->factored ? "gpusolve solve" : "gpusolve factor and solve",
                          is_on_chip ? launch_on_chip : launch_tiled, work);
    if (!error && !job->factored && (job->check || (job->lu.data && !is_on_chip)))
        error = run_stage("gpusolve pivots", launch_pivots, work);
    return error ? error : finish(state, work);
}

/* Where the one system of the work is. */
static struct operand lone_factors(const struct work *work, void **y)
{
    const struct job *job = &work->job;
    struct parts parts = parts_of(job, gpusolve_type_size(job->type), job->n, job->nrhs, false,
                                  !work->in_place.data);
    *y = work->memory + parts.y;
    return work->in_place.data ? work->in_place
                               : (struct operand){work->memory + parts.lu, parts.ld, 0};
}

gpusolve_error stages_run_large(struct cuda_state *state, const struct work *work, void *workspace)
{
    const struct job *job = &work->job;
    gpusolve_error error = run_stage("gpusolve prepare", prepare, work);
    if (error || queue_is_updating(job))
        return error;
    struct large large = {
        .y.ld = job->n, .pivots = work->batched_pivots, .workspace = workspace, .card = work->card};
    struct operand lu = lone_factors(work, &large.y.data);
    large.lu = (struct matrix){lu.data, lu.ld, work->factors_are_row_major};
    bool transposed = job->transpose != GPUSOLVE_NO_TRANSPOSE;
    if (!job->factored) {
        trace_begin("gpusolve factor");
        error = large_factor(state, job, &large);
        trace_end();
    }
    if (!error && (job->check || job->lu.data))
        error = run_stage("gpusolve pivots", launch_pivots, work);
    if (!error && job->factored && !transposed)
        error = run_stage("gpusolve pivots", launch_permute, work);
    if (!error) {
        trace_begin("gpusolve solve");
        error = large_substitute(state, job, &large);
        trace_end();
    }
    if (!error && transposed)
        error = run_stage("gpusolve pivots", launch_permute, work);
    return error ? error : finish(state, work);
}

gpusolve_error stages_run_vendor(struct cuda_state *state, const struct work *work,
                                 const struct solver_memory *solver)
{
    const struct job *job = &work->job;
    gpusolve_error error = run_stage("gpusolve prepare", prepare, work);
    if (error || queue_is_updating(job))
        return error;
    void *y = NULL;
    struct operand lu = lone_factors(work, &y);
    bool batched = work->lu_pointers != NULL;
    if (!job->factored) {
        trace_begin("gpusolve factor");
        error = batched ? vendor_factor_batch(state->vendor, job, work->lu_pointers, lu.ld,
                                              work->batched_pivots, work->zero_pivot)
                        : vendor_factor(state->vendor, job, &lu, work->wide_pivots,
                                        solver->workspace, solver->bytes, work->zero_pivot);
        trace_end();
    }
    if (!error)
        error = run_stage("gpusolve pivots", launch_pivots, work);
    if (!error && job->nrhs > 0) {
        trace_begin("gpusolve solve");
        error = batched ? vendor_substitute_batch(state->vendor, job, work->lu_pointers, lu.ld,
                                                  work->batched_pivots, work->y_pointers)
                        : vendor_substitute(state->vendor, job, &lu, work->wide_pivots, y,
                                            solver->unread_info);
        trace_end();
    }
    return error ? error : finish(state, work);
}
