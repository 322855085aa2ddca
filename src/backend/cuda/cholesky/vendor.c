/* Cholesky by cuSOLVER, on a copy of the lower triangle. Its batched solve takes one right-hand
 * side only, so many systems are solved by cuBLAS. */
#include "backend/cuda/blas/vendor_calls.h"
#include "backend/cuda/cholesky/solvers.h"
#include "backend/cuda/runtime/state.h"

/* The scratch of one system starts with an `info` that nothing reads. */
enum { UNREAD_BYTES = 256 };

static gpusolve_error measure_lone(struct cuda_state *state, const struct problem *problem,
                                   struct route *route)
{
    struct vendor *vendor = state->vendor;
    const struct launcher launcher = {problem->stream, .type = problem->type};
    size_t device_bytes = 0, host_bytes = 0;
    gpusolve_error error = vendor_use_solver(vendor, &launcher);
    if (!error && !problem_is_factored(problem))
        error = solver_check(
            cusolverDnXpotrf_bufferSize(vendor->solver, vendor->parameters, CUBLAS_FILL_MODE_LOWER,
                                        problem->n, data_type(&launcher), NULL, problem->n,
                                        data_type(&launcher), &device_bytes, &host_bytes),
            "cusolverDnXpotrf_bufferSize", &launcher);
    route->scratch_bytes = UNREAD_BYTES + device_bytes;
    return error ? error : vendor_reserve_host(vendor, host_bytes);
}

static gpusolve_error factor_lone(struct cuda_state *state, const struct work *work)
{
    struct vendor *vendor = state->vendor;
    const struct launcher *launcher = &work->launcher;
    int64_t n = work->batch.n;
    gpusolve_error error = vendor_use_solver(vendor, launcher);
    if (error || work->batch.factored)
        return error;
    trace_begin("gpusolve factor");
    error = solver_check(
        cusolverDnXpotrf(vendor->solver, vendor->parameters, CUBLAS_FILL_MODE_LOWER, n,
                         data_type(launcher), work_factors(work).data, n, data_type(launcher),
                         (char *)work->scratch + UNREAD_BYTES, work->scratch_bytes - UNREAD_BYTES,
                         vendor->host_workspace, vendor->host_bytes, work->vendor_info),
        "cusolverDnXpotrf", launcher);
    trace_end();
    return error;
}

static gpusolve_error solve_lone(struct cuda_state *state, const struct work *work)
{
    const struct launcher *launcher = &work->launcher;
    int64_t n = work->batch.n;
    trace_begin("gpusolve solve");
    gpusolve_error error = solver_check(
        cusolverDnXpotrs(state->vendor->solver, state->vendor->parameters, CUBLAS_FILL_MODE_LOWER,
                         n, work_carried(work), data_type(launcher), work_factors(work).data, n,
                         data_type(launcher), work_answer(work), n, work->scratch),
        "cusolverDnXpotrs", launcher);
    trace_end();
    return error;
}

static gpusolve_error factor_many(struct cuda_state *state, const struct work *work)
{
    const struct launcher *launcher = &work->launcher;
    if (work->batch.factored)
        return GPUSOLVE_SUCCESS;
    gpusolve_error error = vendor_use_solver(state->vendor, launcher);
    trace_begin("gpusolve factor");
    if (!error)
        error = solver_check(TYPED_CALL(cusolverDn, launcher->type, potrfBatched,
                                        state->vendor->solver, CUBLAS_FILL_MODE_LOWER,
                                        work->batch.n, (void *)work->factor_pointers, work->batch.n,
                                        work->vendor_info, (int)work->batch.count),
                             "cusolver potrfBatched", launcher);
    trace_end();
    return error;
}

static gpusolve_error solve_many(struct cuda_state *state, const struct work *work)
{
    const struct launcher *launcher = &work->launcher;
    const struct batch *batch = &work->batch;
    const gpusolve_transpose steps[] = {GPUSOLVE_NO_TRANSPOSE, GPUSOLVE_CONJUGATE_TRANSPOSE};
    gpusolve_error error = vendor_use_blas(state->vendor, launcher);
    trace_begin("gpusolve solve");
    for (int i = 0; !error && i < 2; i++)
        error = blas_check(TYPED_BLAS(launcher->type, trsmBatched, state->vendor->blas,
                                      CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_LOWER,
                                      operation(launcher->type, steps[i]), CUBLAS_DIAG_NON_UNIT,
                                      batch->n, work_carried(work), vendor_number(launcher, 1),
                                      (void *)work->factor_pointers, batch->n,
                                      (void *)work->y_pointers, batch->n, (int)batch->count),
                           "cublas trsmBatched", launcher);
    trace_end();
    return error;
}

const struct solver cholesky_vendor_lone = {
    .measure_scratch = measure_lone, .factor = factor_lone, .solve = solve_lone};
const struct solver cholesky_vendor_many = {.factor = factor_many, .solve = solve_many};
