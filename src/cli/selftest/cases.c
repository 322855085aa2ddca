#include "cli/selftest/cases.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/common/memory.h"
#include "cli/common/progress.h"
#include "cli/common/threads.h"
#include "cli/gen/generate.h"
#include "cli/selftest/residual.h"
#include "common/host.h"
#include "common/integer.h"

enum {
    SEVERAL = 3,         /* right-hand sides */
    VARIANTS = 4,        /* one or several right-hand sides, checked or not */
    EVERY_VARIANT = 128, /* above this n, neighbouring sizes share the variants out */
    LARGEST_BATCHED = 512,
    LARGEST_IN_LONG_BATCH = 32,
    LONG_BATCH_ROWS = 1 << 17,
    MIXED_MEMBERS = 24,
    LARGEST_MIXED = 1000,
    MOST_PADDING = 2,
    MOST_SHIFT = 61,
    POOL_TASK = 1 << 18,
    MOST_PRINTED = 20
};

struct trial {
    int64_t n, count, nrhs;
    bool checked;
    bool factored; /* gpusolve_factor, then gpusolve_solve_factored each way */
    bool planned, mixed;
    gpusolve_layout layout;
};

/* Libraries change kernels near powers of two; the hundreds fill the gaps between. */
bool sweep_is_landmark(const struct sweep *sweep, int64_t n)
{
    for (int64_t near = n - 1; near <= n + 1; near++)
        if ((near & (near - 1)) == 0)
            return true;
    return sweep->thorough || n <= 32 || (n <= 2000 && n % 100 == 0);
}

int64_t sweep_largest_count(const struct sweep *sweep, int64_t n)
{
    return n <= EVERY_VARIANT || (n <= LARGEST_BATCHED && sweep_is_landmark(sweep, n)) ? SWEEP_BATCH
                                                                                       : 1;
}

static char *element_at(const struct sweep *sweep, char *array, int64_t index)
{
    return array + index * (int64_t)gpusolve_type_size(sweep->type);
}

static void fill_pool(void *argument, int64_t task)
{
    const struct sweep *sweep = argument;
    int64_t first = task * POOL_TASK;
    generate_uniform(sweep->type, 1, first, smaller(POOL_TASK, sweep->pool_elements - first),
                     element_at(sweep, sweep->pool, first));
}

bool sweep_prepare(struct sweep *sweep, gpusolve_type type, const struct size_list *sizes,
                   struct failure *failure)
{
    int64_t matrices = 0;
    int64_t factors = 0;
    int64_t rows = 0;
    for (int64_t i = 0; i < sizes->count; i++) {
        int64_t n = sizes->sizes[i];
        int64_t padded_rows = sweep_largest_count(sweep, n) * (n + MOST_PADDING);
        rows = larger(rows, padded_rows);
        matrices = larger(matrices, padded_rows * n);
        if (sweep_is_landmark(sweep, n))
            factors = larger(factors, padded_rows * n);
    }
    int64_t vectors = rows * (SEVERAL + MOST_PADDING);
    sweep->pool_elements = MOST_SHIFT + matrices + vectors;
    sweep->type = type;
    sweep->threads = host_core_count();
    int64_t bytes = (sweep->pool_elements + vectors + factors) * (int64_t)gpusolve_type_size(type);
    sweep->pool = memory_allocate(bytes + rows * (int64_t)sizeof(int32_t), "the test", failure);
    if (!sweep->pool)
        return false;
    sweep->x = element_at(sweep, sweep->pool, sweep->pool_elements);
    sweep->lu = element_at(sweep, sweep->x, vectors);
    sweep->pivots = (void *)(sweep->pool + bytes);
    parallel_for(sweep->threads, divide_up(sweep->pool_elements, POOL_TASK), fill_pool, sweep);
    return true;
}

static gpusolve_batch lay_out(const struct sweep *sweep, const struct trial *trial)
{
    int64_t n = trial->n;
    int64_t padding = n % (MOST_PADDING + 1);
    bool by_rows = trial->layout == GPUSOLVE_ROW_MAJOR;
    gpusolve_batch batch = {
        .size = sizeof batch,
        .type = sweep->type,
        .n = n,
        .nrhs = trial->nrhs,
        .count = trial->count,
        .a = element_at(sweep, sweep->pool, n % MOST_SHIFT),
        .lda = n + padding,
        .stride_a = (n + padding) * n,
        .ldb = (by_rows ? trial->nrhs : n) + padding,
        .x = sweep->x,
    };
    batch.b = element_at(sweep, sweep->pool, MOST_SHIFT + batch.count * batch.stride_a);
    batch.ldx = batch.ldb;
    batch.stride_x = batch.stride_b = batch.ldb * (by_rows ? n : trial->nrhs);
    if (trial->factored) {
        batch.lu = sweep->lu;
        batch.ldlu = batch.lda;
        batch.stride_lu = batch.stride_a;
        batch.pivots = sweep->pivots;
    }
    return batch;
}

static void name_trial(const struct sweep *sweep, const struct trial *trial,
                       gpusolve_transpose transpose, struct failure *failure)
{
    static const char *const ways[] = {", factored", ", factored, transposed",
                                       ", factored, conjugate transposed"};
    failure_prefix(
        failure,
        "%s engine, %s, n=%" PRId64 " (count %" PRId64 ", nrhs %" PRId64 ", %s-major, %s%s%s%s)",
        engine_name(sweep->engine), gpusolve_type_name(sweep->type), trial->n, trial->count,
        trial->nrhs, trial->layout == GPUSOLVE_ROW_MAJOR ? "row" : "column",
        trial->checked ? "checked" : "unchecked", trial->factored ? ways[transpose] : "",
        trial->planned ? ", in a plan" : "", trial->mixed ? ", in a mixed batch" : "");
}

/* A large random matrix can be ill-conditioned in single precision. */
static bool is_plausible(const gpusolve_result *result, bool checked, double bound)
{
    if (!checked)
        return result->status == GPUSOLVE_UNCHECKED;
    return (result->status == GPUSOLVE_OK ||
            (result->status == GPUSOLVE_ILL_CONDITIONED && result->rcond < 0x1p-19)) &&
           result->backward_error <= bound && result->rcond > 0 && result->rcond < 1.001;
}

void sweep_count(struct sweep *sweep, const struct failure *wrong)
{
    sweep->trials++;
    if (wrong->status != 0 && sweep->wrong++ < MOST_PRINTED)
        progress_print(wrong->message);
}

static void judge(struct sweep *sweep, const struct trial *trial, const gpusolve_batch *batch,
                  gpusolve_transpose transpose, const gpusolve_result *results)
{
    double bound = gpusolve_error_bound(sweep->type, trial->n);
    double error = residual_worst(batch, trial->layout, transpose, GPUSOLVE_WHOLE, sweep->threads);
    struct failure wrong = {0};
    if (error > bound)
        fail(&wrong, EXIT_FLAGGED, "the backward error is %.1e, above the bound %.1e", error,
             bound);
    for (int64_t i = 0; i < trial->count; i++)
        if (!is_plausible(&results[i], trial->checked, bound))
            fail(&wrong, EXIT_FLAGGED,
                 "system %" PRId64 " was solved, but ended %s with backward error %.1e, rcond %.1e",
                 i, gpusolve_status_name(results[i].status), results[i].backward_error,
                 results[i].rcond);
    sweep->worst = fmax(sweep->worst, error / bound);
    if (wrong.status != 0)
        name_trial(sweep, trial, transpose, &wrong);
    sweep_count(sweep, &wrong);
}

static gpusolve_options options_of(const struct sweep *sweep, const struct trial *trial)
{
    return (gpusolve_options){.size = sizeof(gpusolve_options),
                              .engine = sweep->engine,
                              .factor_type = sweep->factor_type,
                              .layout = trial->layout,
                              .flags = trial->checked ? 0 : GPUSOLVE_NO_CHECK};
}

static gpusolve_error solve(const struct sweep *sweep, const struct trial *trial,
                            const gpusolve_batch *batch, gpusolve_transpose transpose,
                            gpusolve_result *results)
{
    gpusolve_options options = options_of(sweep, trial);
    if (trial->factored)
        return gpusolve_solve_factored(sweep->context, batch, transpose, results, &options);
    if (!trial->planned)
        return gpusolve_solve_batch(sweep->context, batch, results, &options);
    gpusolve_plan *plan = NULL;
    gpusolve_error error = gpusolve_plan_batch(sweep->context, &plan, GPUSOLVE_TASK_SOLVE,
                                               transpose, batch, results, &options);
    if (!error)
        error = gpusolve_plan_run(plan, NULL);
    gpusolve_plan_destroy(plan);
    return error;
}

static bool solve_and_judge(struct sweep *sweep, const struct trial *trial,
                            const gpusolve_batch *batch, gpusolve_result *results,
                            struct failure *failure)
{
    gpusolve_options options = options_of(sweep, trial);
    gpusolve_error error = GPUSOLVE_SUCCESS;
    if (trial->factored)
        error = gpusolve_factor(sweep->context, batch, results, &options);

    gpusolve_transpose last =
        trial->factored ? GPUSOLVE_CONJUGATE_TRANSPOSE : GPUSOLVE_NO_TRANSPOSE;
    gpusolve_transpose transpose = GPUSOLVE_NO_TRANSPOSE;
    while (!error) {
        /* All ones is a NaN and no status, so a call that does nothing cannot pass. */
        memset(batch->x, 0xff,
               (size_t)(batch->count * batch->stride_x) * gpusolve_type_size(batch->type));
        memset(results, 0xff, (size_t)batch->count * sizeof *results);
        error = solve(sweep, trial, batch, transpose, results);
        if (error)
            break;
        judge(sweep, trial, batch, transpose, results);
        if (transpose++ == last)
            return true;
    }
    fail(failure, EXIT_MACHINE, "%s", gpusolve_last_message());
    name_trial(sweep, trial, transpose, failure);
    return false;
}

static bool run_trial(struct sweep *sweep, const struct trial *trial, struct failure *failure)
{
    gpusolve_batch batch = lay_out(sweep, trial);
    gpusolve_result results[SWEEP_BATCH];
    return solve_and_judge(sweep, trial, &batch, results, failure);
}

static struct trial make_trial(int64_t n, int64_t count, int64_t variant)
{
    return (struct trial){
        .n = n,
        .count = count,
        .nrhs = variant & 1 ? SEVERAL : 1,
        .checked = (variant & 2) == 0,
        .layout = (n / VARIANTS + variant) % 2 ? GPUSOLVE_ROW_MAJOR : GPUSOLVE_COLUMN_MAJOR,
    };
}

static char *repeat(char *copies, const void *first, int64_t bytes, int64_t times)
{
    for (int64_t i = 0; i < times; i++)
        memcpy(copies + i * bytes, first, (size_t)bytes);
    return copies;
}

/* Small systems that fill a GPU have kernels of their own. They repeat a short batch, since so many
 * random ones could hold a singular one. */
static bool run_long_batch(struct sweep *sweep, int64_t n, struct failure *failure)
{
    struct trial trial = make_trial(n, SWEEP_BATCH, 0);
    gpusolve_batch batch = lay_out(sweep, &trial);
    int64_t times = divide_up(LONG_BATCH_ROWS, n * SWEEP_BATCH);
    int64_t element = (int64_t)gpusolve_type_size(sweep->type);
    int64_t a_bytes = SWEEP_BATCH * batch.stride_a * element;
    int64_t b_bytes = SWEEP_BATCH * batch.stride_b * element;
    int64_t result_bytes = SWEEP_BATCH * (int64_t)sizeof(gpusolve_result);
    char *memory =
        memory_allocate(times * (a_bytes + 2 * b_bytes + result_bytes), "the test", failure);
    if (!memory)
        return false;
    trial.count = batch.count = times * SWEEP_BATCH;
    batch.a = repeat(memory, batch.a, a_bytes, times);
    batch.b = repeat(memory + times * a_bytes, batch.b, b_bytes, times);
    batch.x = memory + times * (a_bytes + b_bytes);
    gpusolve_result *results = (void *)(memory + times * (a_bytes + 2 * b_bytes));
    bool has_run = solve_and_judge(sweep, &trial, &batch, results, failure);
    free(memory);
    return has_run;
}

/* The vendor's libraries have other kernels for a batch than for one system. */
bool sweep_size(struct sweep *sweep, int64_t n, struct failure *failure)
{
    int64_t first = n + n / 100 + n / 1000 + sweep->type;
    int64_t variants = n <= EVERY_VARIANT ? VARIANTS : 1;
    for (int64_t count = 1; count <= sweep_largest_count(sweep, n); count *= SWEEP_BATCH) {
        for (int64_t i = 0; i < variants; i++) {
            struct trial trial = make_trial(n, count, (first + i) % VARIANTS);
            if (!run_trial(sweep, &trial, failure))
                return false;
        }
        struct trial factored = make_trial(n, count, (first + VARIANTS - 1) % VARIANTS);
        factored.factored = true;
        if (sweep_is_landmark(sweep, n) && !run_trial(sweep, &factored, failure))
            return false;
    }
    if (sweep->is_on_gpu && sweep->engine != GPUSOLVE_ENGINE_VENDOR && n <= LARGEST_IN_LONG_BATCH &&
        !run_long_batch(sweep, n, failure))
        return false;
    if (sweep_is_landmark(sweep, n) && !sweep_promise(sweep, n, failure))
        return false;
    struct trial planned =
        make_trial(n, n % 2 ? 1 : sweep_largest_count(sweep, n), first % VARIANTS);
    planned.planned = true;
    return n > LARGEST_BATCHED || !sweep_is_landmark(sweep, n) ||
           run_trial(sweep, &planned, failure);
}

static bool run_mixed(struct sweep *sweep, const struct trial *trials, int count,
                      struct failure *failure)
{
    gpusolve_batch batches[MIXED_MEMBERS];
    gpusolve_system systems[MIXED_MEMBERS];
    gpusolve_result results[MIXED_MEMBERS];
    int64_t each = (LARGEST_MIXED + MOST_PADDING) * (SEVERAL + MOST_PADDING);
    int64_t bytes = count * each * (int64_t)gpusolve_type_size(sweep->type);
    char *x = memory_allocate(bytes, "the test", failure);
    if (!x)
        return false;
    memset(x, 0xff, (size_t)bytes);
    memset(results, 0xff, sizeof results);
    for (int i = 0; i < count; i++) {
        gpusolve_batch *member = &batches[i];
        *member = lay_out(sweep, &trials[i]);
        member->x = element_at(sweep, x, i * each);
        systems[i] = (gpusolve_system){member->n, member->nrhs, member->a, member->lda,
                                       member->b, member->ldb,  member->x, member->ldx};
    }
    gpusolve_options options = options_of(sweep, trials);
    gpusolve_error error =
        gpusolve_solve_mixed(sweep->context, sweep->type, count, systems, results, &options);
    for (int i = 0; !error && i < count; i++)
        judge(sweep, &trials[i], &batches[i], GPUSOLVE_NO_TRANSPOSE, &results[i]);
    free(x);
    return !error || fail(failure, EXIT_MACHINE, "%s engine, %s, a mixed batch: %s",
                          engine_name(sweep->engine), gpusolve_type_name(sweep->type),
                          gpusolve_last_message());
}

/* The members are spread evenly over the list, counting from its end. */
bool sweep_mixed(struct sweep *sweep, const struct size_list *sizes, struct failure *failure)
{
    int64_t step = divide_up(sizes->count, MIXED_MEMBERS);
    for (int checked = 0; checked < 2; checked++) {
        struct trial trials[MIXED_MEMBERS];
        int count = 0;
        for (int64_t i = sizes->count - 1; i >= 0; i -= step) {
            if (sizes->sizes[i] > LARGEST_MIXED)
                continue;
            trials[count] = (struct trial){
                .n = sizes->sizes[i],
                .count = 1,
                .nrhs = count % 2 ? SEVERAL : 1,
                .checked = checked,
                .mixed = true,
                .layout = (sweep->type + checked) % 2 ? GPUSOLVE_ROW_MAJOR : GPUSOLVE_COLUMN_MAJOR};
            count++;
        }
        if (count > 1 && !run_mixed(sweep, trials, count, failure))
            return false;
    }
    return true;
}
