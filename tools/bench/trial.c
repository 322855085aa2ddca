#include "bench/trial.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "backend/cuda/device.h"
#include "backend/cuda/memory.h"
#include "backend/message.h"
#include "common/clock.h"
#include "common/integer.h"

enum { WARM_UPS = 2, MOST_MIXED = 1 << 24 };

/* Each member of a mixed batch is aligned as an allocation of its own would be. */
static void lay_out_members(struct trial *t, struct layout *a, struct layout *b, struct layout *x)
{
    size_t element = gpusolve_type_size(t->job.type);
    for (gpusolve_system *system = t->systems; system < t->systems + t->job.count; system++) {
        system->a = layout_take(a, (size_t)(system->n * system->n) * element);
        system->b = layout_take(b, (size_t)(system->n * system->nrhs) * element);
        system->x = layout_take(x, (size_t)(system->n * system->nrhs) * element);
    }
    t->a_elements = (int64_t)(a->size / element);
    t->b_elements = (int64_t)(b->size / element);
}

static size_t lay_out(struct trial *t, void *base)
{
    struct layout layout = {base, 0};
    struct job *job = &t->job;
    size_t element = gpusolve_type_size(job->type), count = (size_t)job->count;
    size_t b_bytes = (size_t)t->b_elements * element;
    job->a = job_operand(job, layout_take(&layout, (size_t)t->a_elements * element), 0, 0, job->n);
    job->b = job_operand(job, layout_take(&layout, b_bytes), 0, 0, job->nrhs);
    job->x = job_operand(job, layout_take(&layout, b_bytes), 0, 0, job->nrhs);
    job->results = layout_take(&layout, count * sizeof *job->results);
    t->totals = layout_take(&layout, sizeof *t->totals);
    t->norms = count == 1 ? layout_take(&layout, (size_t)job->nrhs * sizeof *t->norms) : NULL;
    t->members = t->systems ? layout_take(&layout, count * sizeof *t->members) : NULL;
    return layout.size;
}

static void describe(struct trial *t, const struct bench *bench, int64_t n, int64_t count)
{
    const struct bench_settings *settings = bench->settings;
    *t = (struct trial){.bench = bench,
                        .job = {.type = settings->type,
                                .n = n,
                                .nrhs = settings->nrhs,
                                .count = count,
                                .row_major = settings->layout == GPUSOLVE_ROW_MAJOR,
                                .stream = bench->stream},
                        .a_elements = count * n * n,
                        .b_elements = count * n * settings->nrhs};
}

static gpusolve_error allocate(struct trial *t)
{
    size_t bytes = lay_out(t, NULL);
    cudaError_t status = cudaMalloc(&t->memory, bytes);
    if (status == cudaErrorMemoryAllocation)
        return message_set(cuda_check(status, "allocating the systems"),
                           "the systems of n = %" PRId64
                           " need %.0f MiB, more than is free on the GPU",
                           t->job.n, ceil((double)bytes / 0x1p20));
    if (!status) {
        lay_out(t, t->memory);
        status = cudaMemsetAsync(t->totals, 0, sizeof *t->totals, t->job.stream);
    }
    return cuda_check(status, "allocating the systems");
}

gpusolve_error trial_open(struct trial *trial, const struct bench *bench, int64_t n, int64_t count)
{
    describe(trial, bench, n, count);
    return allocate(trial);
}

gpusolve_error trial_open_mixed(struct trial *trial, const struct bench *bench,
                                const struct size_list *sizes, int64_t count)
{
    struct job *job = &trial->job;
    describe(trial, bench, 0, count * sizes->count);
    if (job->count > MOST_MIXED)
        return message_set(GPUSOLVE_ERROR_ARGUMENT, "the mixed suite takes up to %d systems",
                           MOST_MIXED);
    trial->systems = calloc((size_t)job->count, sizeof *trial->systems);
    if (!trial->systems)
        return message_set(GPUSOLVE_ERROR_MEMORY, "no host memory for the list of systems");
    for (int64_t i = 0; i < job->count; i++) {
        trial->systems[i] =
            (gpusolve_system){.n = sizes->sizes[i % sizes->count], .nrhs = job->nrhs};
        job->n = larger(job->n, trial->systems[i].n);
    }
    lay_out_members(trial, &(struct layout){0}, &(struct layout){0}, &(struct layout){0});
    gpusolve_error error = allocate(trial);
    if (error)
        return error;
    lay_out_members(trial, &(struct layout){job->a.data, 0}, &(struct layout){job->b.data, 0},
                    &(struct layout){job->x.data, 0});
    return cuda_check(cudaMemcpyAsync(trial->members, trial->systems,
                                      (size_t)job->count * sizeof *trial->systems,
                                      cudaMemcpyHostToDevice, job->stream),
                      "listing the systems");
}

void trial_close(struct trial *trial)
{
    (void)cudaFree(trial->memory);
    free(trial->systems);
}

gpusolve_error trial_wait(const struct trial *trial)
{
    return cuda_check(cudaStreamSynchronize(trial->job.stream), "running the benchmark");
}

static gpusolve_error fill_inputs(const struct trial *t)
{
    const struct job *job = &t->job;
    cudaError_t status = launch_fill_uniform(job, job->a.data, t->a_elements, 2 * t->seed);
    if (!status)
        status = launch_fill_uniform(job, job->b.data, t->b_elements, 2 * t->seed + 1);
    return cuda_check(status, "making the systems");
}

gpusolve_error trial_renew(struct trial *trial)
{
    const struct job *job = &trial->job;
    trial->seed++;
    gpusolve_error error = fill_inputs(trial);
    if (!error)
        error = cuda_check(
            launch_fill_uniform(job, job->x.data, trial->b_elements, 2 * trial->seed + 1),
            "making the systems");
    return error ? error : trial_wait(trial);
}

gpusolve_error trial_verify(const struct trial *trial, const struct job *job)
{
    return cuda_check(launch_measure_error(job, trial->members, trial->norms, trial->totals),
                      "measuring the error");
}

gpusolve_error trial_take_errors(const struct trial *trial, struct bench_row *row)
{
    struct error_totals totals = {0};
    cudaStream_t stream = trial->job.stream;
    cudaError_t status =
        cudaMemcpyAsync(&totals, trial->totals, sizeof totals, cudaMemcpyDeviceToHost, stream);
    if (!status)
        status = cudaMemsetAsync(trial->totals, 0, sizeof totals, stream);
    if (!status)
        status = cudaStreamSynchronize(stream);
    row->backward_error = fmax(row->backward_error, totals.worst);
    row->singular = larger(row->singular, totals.singular);
    row->inaccurate += totals.inaccurate;
    return cuda_check(status, "measuring the error");
}

gpusolve_batch batch_of(const struct job *job)
{
    return (gpusolve_batch){.size = sizeof(gpusolve_batch),
                            .type = job->type,
                            .n = job->n,
                            .nrhs = job->nrhs,
                            .count = job->count,
                            .a = job->a.data,
                            .b = job->b.data,
                            .x = job->x.data};
}

gpusolve_options trial_options(const struct trial *trial, uint64_t flags)
{
    const struct bench_settings *settings = trial->bench->settings;
    return (gpusolve_options){.size = sizeof(gpusolve_options),
                              .engine = settings->engine,
                              .layout = settings->layout,
                              .flags = flags | settings->graphs,
                              .stream = trial->job.stream};
}

static int compare_times(const void *left, const void *right)
{
    double one = *(const double *)left;
    double other = *(const double *)right;
    return (one > other) - (one < other);
}

double bench_median(double *times, int64_t count)
{
    qsort(times, (size_t)count, sizeof *times, compare_times);
    return (times[(count - 1) / 2] + times[count / 2]) / 2;
}

gpusolve_error trial_time(struct trial *trial, const struct contender *contender,
                          struct timing *timing, struct bench_row *row)
{
    double times[BENCH_MOST_REPEATS], host_times[BENCH_MOST_REPEATS];
    int64_t repeats = contender->repeats;
    for (int64_t i = -smaller(WARM_UPS, 1 + repeats / 4); i < repeats; i++) {
        gpusolve_error error = contender->keeps_systems ? GPUSOLVE_SUCCESS : trial_renew(trial);
        if (!error && contender->prepare)
            error = contender->prepare(trial, contender->own);
        double start = clock_seconds();
        if (!error)
            error = contender->run(trial, contender->own);
        double returned = clock_seconds();
        if (!error)
            error = trial_wait(trial);
        if (error)
            return error;
        times[larger(i, 0)] = 1e3 * (clock_seconds() - start);
        host_times[larger(i, 0)] = 1e3 * (returned - start);
    }
    *timing = (struct timing){bench_median(times, repeats), bench_median(host_times, repeats)};

    struct job solved = trial->job;
    if (contender->is_foreign) {
        solved.row_major = false;
        solved.b.ld = solved.x.ld = solved.n;
        solved.results = NULL;
    }
    /* A call on the trial's own arrays may have overwritten A, so it is made again from its seed.
     */
    gpusolve_error error =
        contender->hand_in ? contender->hand_in(trial, contender->own) : fill_inputs(trial);
    if (!error)
        error = trial_verify(trial, &solved);
    return error ? error : trial_take_errors(trial, row);
}

static gpusolve_error run_call(const struct trial *t, void *options)
{
    const struct job *job = &t->job;
    gpusolve_context *context = t->bench->context;
    gpusolve_batch batch = batch_of(job);
    return t->systems ? gpusolve_solve_mixed(context, job->type, job->count, t->systems,
                                             job->results, options)
                      : gpusolve_solve_batch(context, &batch, job->results, options);
}

static gpusolve_error run_plan(const struct trial *t, void *plan)
{
    return gpusolve_plan_run(plan, t->job.stream);
}

gpusolve_error trial_time_library(struct trial *trial, gpusolve_options options, bool is_planned,
                                  int64_t repeats, struct timing *timing, struct bench_row *row)
{
    if (!is_planned)
        return trial_time(trial,
                          &(struct contender){.run = run_call, .own = &options, .repeats = repeats},
                          timing, row);
    gpusolve_plan *plan = NULL;
    gpusolve_batch batch = batch_of(&trial->job);
    gpusolve_error error =
        gpusolve_plan_batch(trial->bench->context, &plan, GPUSOLVE_TASK_SOLVE,
                            GPUSOLVE_NO_TRANSPOSE, &batch, trial->job.results, &options);
    if (!error)
        error =
            trial_time(trial, &(struct contender){.run = run_plan, .own = plan, .repeats = repeats},
                       timing, row);
    gpusolve_plan_destroy(plan);
    return error;
}

/* The longer of two times: to read A and B and write X once at the rate of a plain copy, and to do
 * the n^3 / 3 multiply-adds of each factorisation at the rate of a large matrix product. */
static double floor_ms(const struct trial *t)
{
    const struct job *job = &t->job;
    int64_t sizes = t->systems ? job->count : 1;
    double elements = 0, products = 0, each = t->systems ? 1 : (double)job->count;
    for (int64_t i = 0; i < sizes; i++) {
        double n = (double)(t->systems ? t->systems[i].n : job->n);
        elements += each * n * (n + 2 * (double)job->nrhs);
        products += each * n * n * n / 3;
    }
    return fmax(elements * (double)gpusolve_type_size(job->type) / t->bench->bytes_per_ms,
                products / t->bench->products_per_ms);
}

static gpusolve_error time_engine(struct trial *t, gpusolve_engine engine, bool is_planned,
                                  struct timing timings[2], struct bench_row *row)
{
    const struct bench_settings *settings = t->bench->settings;
    const uint64_t flags[] = {GPUSOLVE_NO_CHECK | GPUSOLVE_OVERWRITE_A, 0};
    bool is_slow = t->systems && engine == GPUSOLVE_ENGINE_VENDOR;
    gpusolve_error error = GPUSOLVE_SUCCESS;
    timings[1].ms = NAN;
    for (int i = 0; !error && i < (settings->skips_checked ? 1 : 2); i++) {
        gpusolve_options options = trial_options(t, flags[i]);
        options.engine = engine;
        error = trial_time_library(t, options, is_planned,
                                   is_slow ? settings->slow_repeats : settings->repeats,
                                   &timings[i], row);
    }
    return error;
}

gpusolve_error trial_start_row(struct trial *trial, bool is_planned, struct bench_row *row)
{
    const struct bench_settings *settings = trial->bench->settings;
    struct timing timings[2] = {0};
    *row = (struct bench_row){
        .n = trial->job.n, .count = trial->job.count, .peer_ms = NAN, .floor_ms = floor_ms(trial)};
    gpusolve_error error = time_engine(trial, settings->engine, is_planned, timings, row);
    row->ms = timings[0].ms;
    row->checked_ms = timings[1].ms;
    if (error || !settings->against_vendor_engine)
        return error;
    error = time_engine(trial, GPUSOLVE_ENGINE_VENDOR, is_planned, timings, row);
    row->peer = "gpusolve's vendor engine";
    row->peer_ms = timings[0].ms;
    row->extras[0] = (struct bench_figure){"peer_checked_ms", timings[1].ms};
    return error;
}

bool trial_wants_peer(const struct trial *trial)
{
    const struct bench_settings *settings = trial->bench->settings;
    return trial->bench->gpu.has_vendor_engine && !settings->skips_peer &&
           !settings->against_vendor_engine;
}

gpusolve_error trial_time_peer(struct trial *trial, struct contender peer, double *ms)
{
    const struct job *job = &trial->job;
    struct timing timing = {0};
    struct bench_row errors = {0};
    peer.is_foreign = true;
    gpusolve_error error = trial_time(trial, &peer, &timing, &errors);
    *ms = timing.ms;
    /* In single precision a large batch has singular members, which the peer does not mark. */
    if (error || job_is_single(job) ||
        errors.backward_error <= gpusolve_error_bound(job->type, job->n))
        return error;
    return message_set(GPUSOLVE_ERROR_DEVICE,
                       "the peer's answers are wrong at n = %" PRId64 " (backward error %.1e)",
                       job->n, errors.backward_error);
}
