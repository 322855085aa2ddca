#include "bench/trial.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "common/clock.h"
#include "common/element.h"
#include "common/integer.h"
#include "common/layout.h"

enum { WARM_UPS = 2, MOST_MIXED = 1 << 24 };
#define PEER_ERROR_BOUND 1e-10
/* The residual of an inverse that no solve made may grow with the condition. */
#define PEER_INVERSE_BOUND 1e-5

bool trial_times_both_steps(const struct trial *trial)
{
    enum bench_task task = trial->bench->settings->task;
    return task == BENCH_SOLVE || task == BENCH_INVERT;
}

/* Each member of a mixed batch is aligned as an allocation of its own would be. */
static void lay_out_members(struct trial *t, struct layout *a, struct layout *b, struct layout *x)
{
    size_t element = gpusolve_type_size(t->batch.type);
    for (gpusolve_system *system = t->systems; system < t->systems + t->batch.count; system++) {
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
    struct batch *batch = &t->batch;
    size_t element = gpusolve_type_size(batch->type), count = (size_t)batch->count;
    size_t b_bytes = (size_t)t->b_elements * element;
    batch->a = layout_take(&layout, (size_t)t->a_elements * element);
    batch->b = layout_take(&layout, b_bytes);
    batch->x = layout_take(&layout, b_bytes);
    batch->results = layout_take(&layout, count * sizeof *batch->results);
    t->totals = layout_take(&layout, sizeof *t->totals);
    t->members = t->systems ? layout_take(&layout, count * sizeof *t->members) : NULL;
    if (t->bench->settings->suite == BENCH_SINGLE) {
        t->scratch = layout_take(&layout, 3 * (size_t)batch->n * sizeof *t->scratch);
        t->factors_used = layout_take(&layout, count * sizeof *t->factors_used);
    }
    if (t->bench->settings->task == BENCH_LOGDET)
        t->logdets = layout_take(&layout, 2 * count * element);
    if (!trial_times_both_steps(t)) {
        t->factors = layout_take(&layout, (size_t)t->a_elements * element);
        t->pivots = layout_take(&layout, count * (size_t)batch->n * sizeof *t->pivots);
    }
    return layout.size;
}

static void describe(struct trial *t, const struct bench *bench, int64_t n, int64_t count)
{
    const struct bench_settings *settings = bench->settings;
    int64_t nrhs = settings->task == BENCH_INVERT ? n : settings->nrhs;
    *t = (struct trial){.bench = bench,
                        .batch = {.type = settings->type,
                                  .n = n,
                                  .nrhs = nrhs,
                                  .count = count,
                                  .is_row_major = settings->layout == GPUSOLVE_ROW_MAJOR,
                                  .stream = bench->stream},
                        .a_elements = count * n * n,
                        .b_elements = count * n * nrhs};
}

static void allocate(struct trial *t)
{
    size_t bytes = lay_out(t, NULL);
    cudaError_t status = cudaMalloc(&t->memory, bytes);
    if (status == cudaErrorMemoryAllocation)
        STOP(EXIT_MACHINE,
             "the systems of n = %" PRId64 " need %.0f MiB, more than is free on the GPU",
             t->batch.n, ceil((double)bytes / 0x1p20));
    check_cuda(status, "allocating the systems");
    lay_out(t, t->memory);
    check_cuda(cudaMemsetAsync(t->totals, 0, sizeof *t->totals, t->batch.stream),
               "allocating the systems");
}

void trial_open(struct trial *trial, const struct bench *bench, int64_t n, int64_t count)
{
    describe(trial, bench, n, count);
    allocate(trial);
}

static void upload_members(const struct trial *t)
{
    size_t bytes = (size_t)t->batch.count * sizeof *t->members;
    struct member *members = host_allocate(bytes);
    for (int64_t i = 0; i < t->batch.count; i++) {
        const gpusolve_system *system = &t->systems[i];
        members[i] = (struct member){system->n, system->a, system->b, system->x,
                                     gpusolve_error_bound(t->batch.type, system->n)};
    }
    trial_copy(t, t->members, members, bytes);
    free(members);
}

void trial_open_mixed(struct trial *trial, const struct bench *bench, const struct size_list *sizes,
                      int64_t count)
{
    struct batch *batch = &trial->batch;
    describe(trial, bench, 0, count * sizes->count);
    if (batch->count > MOST_MIXED)
        STOP(EXIT_USAGE, "the mixed suite takes up to %d systems", MOST_MIXED);
    trial->systems = host_allocate((size_t)batch->count * sizeof *trial->systems);
    for (int64_t i = 0; i < batch->count; i++) {
        trial->systems[i] =
            (gpusolve_system){.n = sizes->sizes[i % sizes->count], .nrhs = batch->nrhs};
        batch->n = larger(batch->n, trial->systems[i].n);
    }
    lay_out_members(trial, &(struct layout){0}, &(struct layout){0}, &(struct layout){0});
    allocate(trial);
    lay_out_members(trial, &(struct layout){batch->a, 0}, &(struct layout){batch->b, 0},
                    &(struct layout){batch->x, 0});
    upload_members(trial);
}

void trial_close(struct trial *trial)
{
    (void)cudaFree(trial->memory);
    free(trial->systems);
}

void trial_wait(const struct trial *trial)
{
    check_cuda(cudaStreamSynchronize(trial->batch.stream), "running the benchmark");
}

void trial_copy(const struct trial *trial, void *to, const void *from, size_t bytes)
{
    check_cuda(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, trial->batch.stream),
               "copying arrays");
    trial_wait(trial);
}

static void fill(const struct trial *t, void *data, int64_t elements, uint64_t seed)
{
    gpusolve_type type = t->batch.type;
    check_cuda(launch_fill_uniform(t->batch.stream, data, type_is_single(type),
                                   elements * type_parts(type), seed),
               "making the systems");
}

static void fill_right_sides(const struct trial *t, void *data)
{
    const struct batch *batch = &t->batch;
    if (t->bench->settings->task == BENCH_INVERT)
        check_cuda(launch_fill_identities(batch->stream, data, type_is_single(batch->type),
                                          type_parts(batch->type), batch->n, batch->count),
                   "making the systems");
    else
        fill(t, data, t->b_elements, 2 * t->seed + 1);
}

static void fill_inputs(const struct trial *t)
{
    const struct batch *batch = &t->batch;
    bool is_definite = t->bench->settings->method == GPUSOLVE_CHOLESKY;
    if (t->condition > 0)
        check_cuda(launch_fill_conditioned(batch->stream, batch->a, type_parts(batch->type),
                                           batch->n, t->condition, is_definite, 2 * t->seed,
                                           t->scratch),
                   "making the systems");
    else
        fill(t, batch->a, t->a_elements, 2 * t->seed);
    if (is_definite && t->condition == 0) {
        struct answers systems = trial_answers(t, batch);
        check_cuda(launch_make_hermitian(batch->stream, &systems, true), "making the systems");
    }
    if (t->doubtful)
        check_cuda(launch_repeat_rows(batch->stream, batch->a, type_parts(batch->type),
                                      batch->is_row_major, batch->n, batch->count, t->doubtful),
                   "making the systems");
    fill_right_sides(t, batch->b);
}

void trial_renew(struct trial *trial)
{
    trial->seed++;
    fill_inputs(trial);
    fill_right_sides(trial, trial->batch.x);
    trial_wait(trial);
}

struct answers trial_answers(const struct trial *trial, const struct batch *batch)
{
    return (struct answers){.is_single = type_is_single(batch->type),
                            .is_complex = type_is_complex(batch->type),
                            .is_row_major = batch->is_row_major,
                            .nrhs = batch->nrhs,
                            .count = batch->count,
                            .first = {batch->n, batch->a, batch->b, batch->x,
                                      gpusolve_error_bound(batch->type, batch->n)},
                            .members = trial->members,
                            .statuses = batch->results ? &batch->results->status : NULL,
                            .status_step = sizeof(gpusolve_result) / sizeof(int32_t),
                            .singular = GPUSOLVE_SINGULAR};
}

void trial_verify(const struct trial *trial, const struct batch *batch)
{
    struct answers answers = trial_answers(trial, batch);
    check_cuda(launch_measure_error(batch->stream, &answers, trial->totals), "measuring the error");
}

void trial_take_errors(const struct trial *trial, struct bench_row *row)
{
    struct error_totals totals = {0};
    trial_copy(trial, &totals, trial->totals, sizeof totals);
    trial_copy(trial, trial->totals, &(struct error_totals){0}, sizeof totals);
    row->backward_error = fmax(row->backward_error, totals.worst);
    row->singular = larger(row->singular, totals.singular);
    row->inaccurate += totals.inaccurate;
}

struct batch batch_slice(struct batch batch, int64_t first, int64_t count)
{
    int64_t bytes_per_column = first * batch.n * (int64_t)gpusolve_type_size(batch.type);
    batch.a = (char *)batch.a + bytes_per_column * batch.n;
    batch.b = (char *)batch.b + bytes_per_column * batch.nrhs;
    batch.x = (char *)batch.x + bytes_per_column * batch.nrhs;
    batch.results += first;
    batch.count = count;
    return batch;
}

gpusolve_batch batch_public(const struct batch *batch)
{
    return (gpusolve_batch){.size = sizeof(gpusolve_batch),
                            .type = batch->type,
                            .n = batch->n,
                            .nrhs = batch->nrhs,
                            .count = batch->count,
                            .a = batch->a,
                            .b = batch->b,
                            .x = batch->x};
}

gpusolve_options trial_options(const struct trial *trial, uint64_t flags)
{
    const struct bench_settings *settings = trial->bench->settings;
    return (gpusolve_options){.size = sizeof(gpusolve_options),
                              .engine = settings->engine,
                              .layout = settings->layout,
                              .flags = flags | settings->graphs,
                              .stream = trial->batch.stream,
                              .method = settings->method,
                              .factor_type = settings->factor_type};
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

static void tally_factors(struct trial *trial)
{
    int32_t used = 0;
    gpusolve_result result = {0};
    trial_copy(trial, &used, trial->factors_used, sizeof used);
    trial_copy(trial, &result, trial->batch.results, sizeof result);
    trial->checked.calls++;
    trial->checked.single += used == GPUSOLVE_FACTOR_SINGLE;
    trial->checked.most_refinements = larger(trial->checked.most_refinements, result.refinements);
}

struct timing trial_time(struct trial *trial, struct contender contender, struct bench_row *row)
{
    double times[BENCH_MOST_REPEATS], host_times[BENCH_MOST_REPEATS];
    int64_t repeats = contender.repeats;
    for (int64_t i = -smaller(WARM_UPS, 1 + repeats / 4); i < repeats; i++) {
        if (!contender.keeps_systems)
            trial_renew(trial);
        if (contender.prepare) {
            contender.prepare(trial, contender.own);
            trial_wait(trial);
        }
        double start = clock_seconds();
        contender.run(trial, contender.own);
        double returned = clock_seconds();
        trial_wait(trial);
        times[larger(i, 0)] = 1e3 * (clock_seconds() - start);
        host_times[larger(i, 0)] = 1e3 * (returned - start);
        if (contender.tells_factors && i >= 0)
            tally_factors(trial);
    }

    struct batch solved = trial->batch;
    if (contender.is_foreign) {
        solved.is_row_major = false;
        solved.results = NULL;
    }
    if (contender.finish)
        contender.finish(trial, contender.own);
    if (contender.hand_in)
        contender.hand_in(trial, contender.own);
    else
        fill_inputs(trial); /* the call may have overwritten A */
    trial_verify(trial, &solved);
    trial_take_errors(trial, row);
    return (struct timing){bench_median(times, repeats), bench_median(host_times, repeats)};
}

struct contender contender_for_task(const struct trial *trial, struct contender both,
                                    contender_step *factor, contender_step *solve)
{
    enum bench_task task = trial->bench->settings->task;
    if (task == BENCH_FACTOR || task == BENCH_LOGDET) {
        both.run = factor;
        both.finish = solve;
    } else if (task == BENCH_RESOLVE) {
        both.prepare = factor;
        both.run = solve;
    }
    return both;
}

static gpusolve_batch with_factors(const struct trial *t)
{
    gpusolve_batch batch = batch_public(&t->batch);
    batch.lu = t->factors;
    batch.pivots = t->pivots;
    return batch;
}

static void run_factor(const struct trial *t, void *options)
{
    gpusolve_batch batch = with_factors(t);
    check(gpusolve_factor(t->bench->context, &batch, t->batch.results, options));
}

static void run_factored(const struct trial *t, void *own)
{
    gpusolve_batch batch = with_factors(t);
    gpusolve_options options = *(const gpusolve_options *)own;
    /* Refinement would hide poor factors. */
    if (t->bench->settings->task != BENCH_RESOLVE)
        options.flags |= GPUSOLVE_NO_CHECK;
    check(gpusolve_solve_factored(t->bench->context, &batch, GPUSOLVE_NO_TRANSPOSE,
                                  t->batch.results, &options));
}

static void run_inverse(const struct trial *t, void *options)
{
    gpusolve_batch batch = batch_public(&t->batch);
    check(gpusolve_invert(t->bench->context, &batch, t->batch.results, options));
}

static void run_logdet(const struct trial *t, void *options)
{
    gpusolve_batch batch = batch_public(&t->batch);
    batch.nrhs = 0;
    check(gpusolve_logdet(t->bench->context, &batch, t->logdets, t->batch.results, options));
}

/* Against the diagonal of factors from another call, which a solve then verifies in turn. */
static void compare_logdets(const struct trial *t, void *options)
{
    gpusolve_options with_rcond = trial_options(t, GPUSOLVE_CONDITION);
    struct answers systems = trial_answers(t, &t->batch);
    fill_inputs(t);
    run_factor(t, &with_rcond);
    check_cuda(launch_compare_logdets(t->batch.stream, &systems, t->logdets, t->factors,
                                      with_rcond.method == GPUSOLVE_LU ? t->pivots : NULL,
                                      t->batch.results, t->totals),
               "measuring the error");
    run_factored(t, options);
}

static void run_call(const struct trial *t, void *options)
{
    const struct batch *batch = &t->batch;
    gpusolve_context *context = t->bench->context;
    gpusolve_batch described = batch_public(batch);
    check(t->systems ? gpusolve_solve_mixed(context, batch->type, batch->count, t->systems,
                                            batch->results, options)
                     : gpusolve_solve_batch(context, &described, batch->results, options));
}

static void run_plan(const struct trial *t, void *plan)
{
    check(gpusolve_plan_run(plan, t->batch.stream));
}

struct timing trial_time_library(struct trial *trial, gpusolve_options options, bool is_planned,
                                 int64_t repeats, struct bench_row *row)
{
    enum bench_task task = trial->bench->settings->task;
    struct contender call = {.run = task == BENCH_INVERT ? run_inverse : run_call,
                             .own = &options,
                             .repeats = repeats,
                             .tells_factors = options.factors_used != NULL};
    if (task == BENCH_LOGDET)
        return trial_time(trial, contender_for_task(trial, call, run_logdet, compare_logdets), row);
    if (!is_planned)
        return trial_time(trial, contender_for_task(trial, call, run_factor, run_factored), row);
    gpusolve_plan *plan = NULL;
    gpusolve_batch batch = batch_public(&trial->batch);
    check(gpusolve_plan_batch(trial->bench->context, &plan, GPUSOLVE_TASK_SOLVE,
                              GPUSOLVE_NO_TRANSPOSE, &batch, trial->batch.results, &options));
    struct timing timing = trial_time(
        trial, (struct contender){.run = run_plan, .own = plan, .repeats = repeats}, row);
    gpusolve_plan_destroy(plan);
    return timing;
}

double trial_products(const struct trial *trial, double n)
{
    const struct bench_settings *settings = trial->bench->settings;
    double of_factors = n * n * n / (settings->method == GPUSOLVE_CHOLESKY ? 6 : 3);
    return settings->task == BENCH_RESOLVE  ? n * n * (double)trial->batch.nrhs
           : settings->task == BENCH_INVERT ? 3 * of_factors
                                            : of_factors;
}

/* What the task reads and writes of one system. */
static double elements_of(const struct trial *t, double n)
{
    const struct bench_settings *settings = t->bench->settings;
    double square = n * n, sides = 2 * n * (double)t->batch.nrhs;
    double factors = settings->method == GPUSOLVE_CHOLESKY ? n * (n + 1) / 2 : square;
    const double by_task[] = {[BENCH_SOLVE] = square + sides,
                              [BENCH_FACTOR] = square + factors,
                              [BENCH_RESOLVE] = factors + sides,
                              [BENCH_INVERT] = 2 * square,
                              [BENCH_LOGDET] = square};
    return by_task[settings->task];
}

/* The longer of two times: to move the task's arrays once at the rate of a plain copy, and to do
 * its multiply-adds at the rate of a large matrix product, where that is known. */
static double floor_ms(const struct trial *t)
{
    const struct batch *batch = &t->batch;
    int64_t sizes = t->systems ? batch->count : 1;
    double elements = 0, products = 0, each = t->systems ? 1 : (double)batch->count;
    for (int64_t i = 0; i < sizes; i++) {
        double n = (double)(t->systems ? t->systems[i].n : batch->n);
        elements += each * elements_of(t, n);
        products += each * trial_products(t, n);
    }
    return fmax(elements * (double)gpusolve_type_size(batch->type) / t->bench->bytes_per_ms,
                products / t->bench->products_per_ms);
}

static double time_engine(struct trial *t, gpusolve_engine engine, bool is_checked, bool is_planned,
                          struct bench_row *row)
{
    const struct bench_settings *settings = t->bench->settings;
    if (is_checked && settings->skips_checked)
        return NAN;
    bool is_slow = t->systems && engine == GPUSOLVE_ENGINE_VENDOR;
    int64_t repeats = is_slow ? settings->slow_repeats : settings->repeats;
    gpusolve_options options =
        trial_options(t, is_checked ? 0 : GPUSOLVE_NO_CHECK | GPUSOLVE_OVERWRITE_A);
    options.engine = engine;
    options.factors_used = is_checked && engine == settings->engine ? t->factors_used : NULL;
    return trial_time_library(t, options, is_planned, repeats, row).ms;
}

struct bench_row trial_start_row(struct trial *trial, bool is_planned)
{
    const struct bench_settings *settings = trial->bench->settings;
    struct bench_row row = {.n = trial->batch.n,
                            .count = trial->batch.count,
                            .peer_ms = NAN,
                            .floor_ms = floor_ms(trial)};
    row.ms = time_engine(trial, settings->engine, false, is_planned, &row);
    row.checked_ms = time_engine(trial, settings->engine, true, is_planned, &row);
    if (settings->against_vendor_engine) {
        row.peer = "gpusolve's vendor engine";
        row.peer_ms = time_engine(trial, GPUSOLVE_ENGINE_VENDOR, false, is_planned, &row);
        bench_add_figure(&row, "peer_checked_ms",
                         time_engine(trial, GPUSOLVE_ENGINE_VENDOR, true, is_planned, &row));
    }
    return row;
}

bool trial_wants_peer(const struct trial *trial)
{
    const struct bench_settings *settings = trial->bench->settings;
    return trial->bench->output->gpu.has_vendor_engine && !settings->skips_peer &&
           !settings->against_vendor_engine;
}

double trial_time_peer(struct trial *trial, const char *name, struct contender peer)
{
    struct bench_row errors = {0};
    peer.is_foreign = true;
    double ms = trial_time(trial, peer, &errors).ms;
    double bound =
        trial->bench->settings->task == BENCH_INVERT ? PEER_INVERSE_BOUND : PEER_ERROR_BOUND;
    /* In single precision a large batch has singular members, which the peer does not mark. It does
     * not scale rows either, so it is not held to gpusolve's own bound. */
    if (type_is_single(trial->batch.type) || errors.backward_error <= bound)
        return ms;
    fail(&bench_failure, EXIT_MACHINE,
         "%s gave wrong answers at n = %" PRId64 " (backward error %.1e)", name, trial->batch.n,
         errors.backward_error);
    return NAN;
}
