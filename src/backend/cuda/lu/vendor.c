/* LU by cuSOLVER for one system, and by cuBLAS for many. Their scratch starts with the pivots. */
#include "backend/cuda/blas/vendor_calls.h"
#include "backend/cuda/lu/kernels.h"
#include "backend/cuda/runtime/method.h"
#include "backend/cuda/runtime/state.h"
#include "common/layout.h"

struct lone_scratch {
    int64_t *pivots;
    int32_t *unread_info;
    void *workspace;
    size_t bytes_before; /* the workspace */
};

static struct lone_scratch lay_out(int64_t n, void *base)
{
    struct layout layout = {base, 0};
    struct lone_scratch scratch;
    scratch.pivots = layout_take(&layout, (size_t)n * sizeof *scratch.pivots);
    scratch.unread_info = layout_take(&layout, sizeof *scratch.unread_info);
    scratch.workspace = layout_take(&layout, 0);
    scratch.bytes_before = layout.size;
    return scratch;
}

static gpusolve_error measure_lone(struct cuda_state *state, const struct problem *problem,
                                   struct route *route)
{
    struct vendor *vendor = state->vendor;
    const struct launcher launcher = {problem->stream, .type = problem->type};
    int64_t n = problem->n,
            ld = route->storage.home == HOME_IN_PLACE ? problem_workable(problem)->ld : n;
    size_t device_bytes = 0, host_bytes = 0;
    route->scratch_bytes = lay_out(n, NULL).bytes_before;
    if (problem_is_factored(problem))
        return GPUSOLVE_SUCCESS;
    gpusolve_error error = vendor_use_solver(vendor, &launcher);
    if (!error)
        error = solver_check(cusolverDnXgetrf_bufferSize(
                                 vendor->solver, vendor->parameters, n, n, data_type(&launcher),
                                 NULL, ld, data_type(&launcher), &device_bytes, &host_bytes),
                             "cusolverDnXgetrf_bufferSize", &launcher);
    route->scratch_bytes += device_bytes;
    return error ? error : vendor_reserve_host(vendor, host_bytes);
}

static gpusolve_error factor_lone(struct cuda_state *state, const struct work *work)
{
    struct vendor *vendor = state->vendor;
    const struct launcher *launcher = &work->launcher;
    int64_t n = work->batch.n;
    struct lone_scratch scratch = lay_out(n, work->scratch);
    struct matrix lu = work_factors(work);
    gpusolve_error error = vendor_use_solver(vendor, launcher);
    if (!error && !work->batch.factored) {
        trace_begin("gpusolve factor");
        error = solver_check(
            cusolverDnXgetrf(vendor->solver, vendor->parameters, n, n, data_type(launcher), lu.data,
                             lu.ld, scratch.pivots, data_type(launcher), scratch.workspace,
                             work->scratch_bytes - scratch.bytes_before, vendor->host_workspace,
                             vendor->host_bytes, work->vendor_info),
            "cusolverDnXgetrf", launcher);
        trace_end();
    }
    return error ? error : run_stage("gpusolve pivots", launch_wide_pivots, work);
}

static gpusolve_error solve_lone(struct cuda_state *state, const struct work *work)
{
    const struct launcher *launcher = &work->launcher;
    const struct batch *batch = &work->batch;
    struct lone_scratch scratch = lay_out(batch->n, work->scratch);
    struct matrix lu = work_factors(work);
    trace_begin("gpusolve solve");
    gpusolve_error error = solver_check(
        cusolverDnXgetrs(state->vendor->solver, state->vendor->parameters,
                         operation(launcher->type, batch->transpose), batch->n, work_carried(work),
                         data_type(launcher), lu.data, lu.ld, scratch.pivots, data_type(launcher),
                         work_answer(work), batch->n, scratch.unread_info),
        "cusolverDnXgetrs", launcher);
    trace_end();
    return error;
}

static gpusolve_error measure_many(struct cuda_state *state, const struct problem *problem,
                                   struct route *route)
{
    (void)state;
    route->scratch_bytes = (size_t)(route->round * problem->n) * sizeof(int32_t);
    return GPUSOLVE_SUCCESS;
}

static gpusolve_error factor_many(struct cuda_state *state, const struct work *work)
{
    const struct launcher *launcher = &work->launcher;
    gpusolve_error error = vendor_use_blas(state->vendor, launcher);
    if (!error && !work->batch.factored) {
        trace_begin("gpusolve factor");
        error =
            blas_check(TYPED_BLAS(launcher->type, getrfBatched, state->vendor->blas, work->batch.n,
                                  (void *)work->factor_pointers, (int)work_factors(work).ld,
                                  work->scratch, work->vendor_info, (int)work->batch.count),
                       "cublas getrfBatched", launcher);
        trace_end();
    }
    return error ? error : run_stage("gpusolve pivots", launch_pivots, work);
}

static gpusolve_error solve_many(struct cuda_state *state, const struct work *work)
{
    const struct launcher *launcher = &work->launcher;
    const struct batch *batch = &work->batch;
    int bad_argument = 0;
    trace_begin("gpusolve solve");
    gpusolve_error error = blas_check(
        TYPED_BLAS(launcher->type, getrsBatched, state->vendor->blas,
                   operation(launcher->type, batch->transpose), batch->n, work_carried(work),
                   (void *)work->factor_pointers, (int)work_factors(work).ld, work->scratch,
                   (void *)work->y_pointers, batch->n, &bad_argument, (int)batch->count),
        "cublas getrsBatched", launcher);
    trace_end();
    return error;
}

const struct solver lu_cusolver = {
    .measure_scratch = measure_lone, .factor = factor_lone, .solve = solve_lone};
const struct solver lu_cublas = {
    .measure_scratch = measure_many, .factor = factor_many, .solve = solve_many};
