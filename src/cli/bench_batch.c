/* The batch suite: the public call beside cuBLAS's getrfBatched and getrsBatched. */
#include "cli/bench_suite.h"

#include <math.h>
#include <stdlib.h>

#include "backend/cuda/device.h"
#include "backend/cuda/kernels/bench.h"
#include "backend/cuda/memory.h"
#include "backend/cuda/vendor.h"
#include "common/clock.h"

enum { SUITE_ELEMENTS = 1 << 26, WARM_UPS = 2, COPY_BYTES = 512 << 20 };

struct totals {
    double worst;
    unsigned singular;
};

struct trial {
    gpusolve_context *context;
    const struct bench_settings *settings;
    struct job job;
    struct vendor *vendor;
    void **a_pointers, **b_pointers;
    int32_t *pivots, *info;
    struct totals *totals;
    char *copy; /* twice COPY_BYTES */
    uint64_t seed;
};

static size_t lay_out(struct trial *t, void *base)
{
    struct layout layout = {base, 0};
    struct job *job = &t->job;
    size_t count = (size_t)job->count;
    size_t vectors = count * (size_t)job->n * gpusolve_type_size(job->type);
    size_t columns = vectors * (size_t)job->nrhs;
    job->a = job_operand(job, layout_take(&layout, vectors * (size_t)job->n), 0, 0, job->n);
    job->b = job_operand(job, layout_take(&layout, columns), 0, 0, job->nrhs);
    job->x = job_operand(job, layout_take(&layout, columns), 0, 0, job->nrhs);
    job->results = layout_take(&layout, count * sizeof *job->results);
    t->a_pointers = layout_take(&layout, count * sizeof(void *));
    t->b_pointers = layout_take(&layout, count * sizeof(void *));
    t->pivots = layout_take(&layout, count * (size_t)job->n * sizeof *t->pivots);
    t->info = layout_take(&layout, count * sizeof *t->info);
    t->totals = layout_take(&layout, sizeof *t->totals);
    t->copy = layout_take(&layout, 2 * (size_t)COPY_BYTES);
    return layout.size;
}

static gpusolve_error solve(struct trial *t, uint64_t flags)
{
    const struct job *job = &t->job;
    gpusolve_options options = {sizeof options, t->settings->engine, t->settings->layout, flags,
                                job->stream};
    gpusolve_batch batch = {
        .size = sizeof batch,
        .type = job->type,
        .n = job->n,
        .nrhs = job->nrhs,
        .count = job->count,
        .a = job->a.data,
        .b = job->b.data,
        .x = job->x.data,
    };
    return gpusolve_solve_batch(t->context, &batch, job->results, &options);
}

static gpusolve_error run_unchecked(struct trial *t)
{
    return solve(t, GPUSOLVE_NO_CHECK | GPUSOLVE_OVERWRITE_A);
}

static gpusolve_error run_checked(struct trial *t)
{
    return solve(t, 0);
}

static gpusolve_error run_peer(struct trial *t)
{
    const struct job *job = &t->job;
    gpusolve_error error =
        vendor_factor_batch(t->vendor, job, t->a_pointers, job->n, t->pivots, t->info);
    return error ? error
                 : vendor_substitute_batch(t->vendor, job, t->a_pointers, job->n, t->pivots,
                                           t->b_pointers);
}

static gpusolve_error run_copy(struct trial *t)
{
    return cuda_check(cudaMemcpyAsync(t->copy, t->copy + COPY_BYTES, COPY_BYTES,
                                      cudaMemcpyDeviceToDevice, t->job.stream),
                      "measuring the memory bandwidth");
}

static gpusolve_error fill_inputs(const struct trial *t)
{
    const struct job *job = &t->job;
    cudaError_t status =
        launch_fill_uniform(job, job->a.data, job->count * job->a.stride, 2 * t->seed);
    if (!status)
        status = launch_fill_uniform(job, job->b.data, job->count * job->b.stride, 2 * t->seed + 1);
    return cuda_check(status ? status : cudaStreamSynchronize(job->stream), "making the systems");
}

static int compare_times(const void *left, const void *right)
{
    double one = *(const double *)left;
    double other = *(const double *)right;
    return (one > other) - (one < other);
}

/* The median wall time from call to synchronise, each time on new systems. */
static gpusolve_error time_calls(struct trial *t, gpusolve_error (*run)(struct trial *),
                                 double *median_ms)
{
    double times[BENCH_MOST_REPEATS];
    int64_t repeats = t->settings->repeats;
    for (int64_t i = -WARM_UPS; i < repeats; i++) {
        t->seed++;
        gpusolve_error error = fill_inputs(t);
        double start = clock_seconds();
        if (!error)
            error = run(t);
        if (!error)
            error = cuda_check(cudaStreamSynchronize(t->job.stream), "running the benchmark");
        if (error)
            return error;
        if (i >= 0)
            times[i] = 1e3 * (clock_seconds() - start);
    }
    qsort(times, (size_t)repeats, sizeof times[0], compare_times);
    *median_ms = (times[(repeats - 1) / 2] + times[repeats / 2]) / 2;
    return GPUSOLVE_SUCCESS;
}

/* Times a solve, then measures its last answers against inputs made again from their seed. */
static gpusolve_error time_and_verify(struct trial *t, gpusolve_error (*run)(struct trial *),
                                      double *median_ms)
{
    gpusolve_error error = time_calls(t, run, median_ms);
    if (!error)
        error = fill_inputs(t);
    return error
               ? error
               : cuda_check(launch_measure_error(&t->job, &t->totals->worst, &t->totals->singular),
                            "measuring the error");
}

static gpusolve_error prepare(struct trial *t)
{
    const struct job *job = &t->job;
    int64_t element = (int64_t)gpusolve_type_size(job->type);
    cudaError_t status = cudaMemsetAsync(t->totals, 0, sizeof *t->totals, job->stream);
    if (!status)
        status = launch_fill_pointers(job, t->a_pointers, job->a.data, job->a.stride * element);
    if (!status)
        status = launch_fill_pointers(job, t->b_pointers, job->b.data, job->b.stride * element);
    return cuda_check(status, "preparing the benchmark");
}

static gpusolve_error measure(struct trial *t, struct bench_row *row)
{
    const struct job *job = &t->job;
    double copy_ms = NAN;
    struct totals totals = {0};
    gpusolve_error error = prepare(t);
    if (!error)
        error = time_calls(t, run_copy, &copy_ms);
    if (!error)
        error = time_and_verify(t, run_unchecked, &row->ms);
    if (!error)
        error = time_and_verify(t, run_checked, &row->checked_ms);
    if (!error)
        error = time_calls(t, run_peer, &row->peer_ms);
    if (!error)
        error = cuda_check(cudaMemcpy(&totals, t->totals, sizeof totals, cudaMemcpyDeviceToHost),
                           "measuring the error");

    /* The floor is reading A and B and writing X once, at the rate of a plain copy. */
    double bytes = (double)job->count * (double)(job->a.stride + 2 * job->b.stride) *
                   (double)gpusolve_type_size(job->type);
    row->floor_ms = copy_ms * bytes / (2.0 * COPY_BYTES);
    row->backward_error = totals.worst;
    row->singular = totals.singular;
    return error;
}

bool bench_batch(gpusolve_context *context, const struct bench_settings *settings, int64_t n,
                 struct bench_row *row, struct failure *failure)
{
    int64_t count = settings->count ? settings->count : SUITE_ELEMENTS / (n * n);
    *row = (struct bench_row){
        .n = n, .count = count ? count : 1, .peer = "cuBLAS getrfBatched + getrsBatched"};
    struct trial trial = {
        .context = context,
        .settings = settings,
        .job = {.type = settings->type,
                .n = n,
                .nrhs = settings->nrhs,
                .count = row->count,
                .row_major = settings->layout == GPUSOLVE_ROW_MAJOR},
        .vendor = vendor_create(),
    };
    if (!trial.vendor)
        return fail_memory(failure);

    void *memory = NULL;
    cudaStream_t stream = NULL;
    cudaError_t status = cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    if (!status)
        status = cudaMalloc(&memory, lay_out(&trial, NULL));
    gpusolve_error error = cuda_check(status, "allocating the systems");
    if (!error) {
        trial.job.stream = stream;
        lay_out(&trial, memory);
        error = measure(&trial, row);
    }
    vendor_destroy(trial.vendor);
    (void)cudaFree(memory);
    if (stream)
        (void)cudaStreamDestroy(stream);
    return !error || fail_library(failure, error);
}
