/* The trials of `gpusolve selftest` for Cholesky, inverses and log-determinants. Their matrices are
 * well conditioned, so every system must end ok, and two factorisations agree on the determinant.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/common/memory.h"
#include "cli/selftest/cases.h"
#include "cli/selftest/residual.h"
#include "common/element.h"

enum {
    SEVERAL = 3,      /* right-hand sides */
    EVERY_SIZE = 128, /* above this n, a third of the sizes that are no landmarks get Cholesky */
    /* The largest n at which a landmark gets every step. An inverse is the work of several solves.
     */
    EVERY_STEP_OF_BATCH = 65,
    EVERY_STEP_ON_CPU = 257
};

enum step {
    STEP_SOLVE,
    STEP_FACTOR,
    STEP_SOLVE_FACTORED,
    STEP_LOGDET,
    STEP_INVERT,
    STEP_INDEFINITE
};

struct logdet {
    struct element sign;
    double log;
};

struct trial {
    struct sweep *sweep;
    gpusolve_options options;
    gpusolve_layout layout;
    gpusolve_batch batch; /* with its factors, which only some steps get */
    char *a;
    gpusolve_result results[SWEEP_BATCH];
    int32_t info[SWEEP_BATCH];
    double logdets[SWEEP_BATCH * 4];
    struct logdet expected[SWEEP_BATCH];
    struct failure wrong;
};

static bool is_cholesky(const struct trial *trial)
{
    return trial->options.method == GPUSOLVE_CHOLESKY;
}

static bool is_checked(const struct trial *trial)
{
    return !(trial->options.flags & GPUSOLVE_NO_CHECK);
}

/* The eigenvalues of the random entries lie within 1.2 sqrt(n parts) of zero. One larger entry in
 * each row outweighs them: on the diagonal or, so that LU must exchange rows, beside it. A triangle
 * that is not given stays random, and would spoil the answer if it were read. */
static void make_matrices(const struct trial *trial)
{
    const gpusolve_batch *batch = &trial->batch;
    gpusolve_type type = batch->type;
    int64_t n = batch->n;
    double weight = 2 * sqrt((double)(n * type_parts(type)));
    bool is_whole = is_cholesky(trial) && trial->options.triangle == GPUSOLVE_WHOLE;
    memcpy(trial->a, trial->sweep->pool, (size_t)(batch->count * n * n) * gpusolve_type_size(type));
    for (int64_t row = 0; row < batch->count * n; row++) {
        int64_t i = row % n, place = row * n + (is_cholesky(trial) ? i : (i + 1) % n);
        struct element value = element_load(trial->a, type, place);
        if (is_cholesky(trial))
            value = (struct element){fabs(value.re), 0};
        value.re += copysign(weight, value.re);
        element_store(trial->a, type, place, value);
        for (int64_t j = 0; is_whole && j < i; j++) {
            value = element_load(trial->a, type, row * n + j);
            element_store(trial->a, type, (row - i + j) * n + i,
                          (struct element){value.re, -value.im});
        }
    }
}

/* From the diagonal of the kept factors, which the solve from them vouches for. */
static struct logdet multiply_pivots(const struct trial *trial, int64_t system)
{
    const gpusolve_batch *batch = &trial->batch;
    int64_t n = batch->n;
    struct logdet product = {{1, 0}, 0};
    for (int64_t i = 0; i < n; i++) {
        struct element pivot = element_load(batch->lu, batch->type, (system * n + i) * n + i);
        double size = element_modulus(pivot);
        bool is_exchanged = !is_cholesky(trial) && batch->pivots[system * n + i] != i + 1;
        product.sign = element_add_product((struct element){0, 0}, product.sign,
                                           element_scaled(pivot, (is_exchanged ? -1 : 1) / size));
        product.log += log(size) * (is_cholesky(trial) ? 2 : 1);
    }
    return product;
}

static void judge_logdet(struct trial *trial, int64_t system)
{
    gpusolve_type type = trial->batch.type;
    const struct logdet *expected = &trial->expected[system];
    struct element sign = element_load(trial->logdets, type, 2 * system);
    double log = element_load(trial->logdets, type, 2 * system + 1).re;
    double bound = gpusolve_error_bound(type, trial->batch.n);
    if (!(hypot(sign.re - expected->sign.re, sign.im - expected->sign.im) <= bound &&
          fabs(log - expected->log) <= bound * (1 + fabs(expected->log) / 16)))
        fail(&trial->wrong, EXIT_FLAGGED,
             "system %" PRId64
             " has the sign %g%+gi and the log-determinant %.17g, not %g%+gi and %.17g",
             system, sign.re, sign.im, log, expected->sign.re, expected->sign.im, expected->log);
}

static int64_t bad_pivot(const struct trial *trial)
{
    return trial->batch.n / 2 + 1;
}

static void judge(struct trial *trial, enum step step, const gpusolve_problem *call)
{
    struct sweep *sweep = trial->sweep;
    gpusolve_batch solved = trial->batch;
    solved.count -= step == STEP_INDEFINITE;
    solved.nrhs = call->nrhs;
    solved.b = call->b.data;
    solved.ldx = solved.ldb = trial->layout == GPUSOLVE_ROW_MAJOR ? call->nrhs : call->n;
    solved.stride_x = solved.stride_b = call->n * call->nrhs;
    double bound = gpusolve_error_bound(call->type, call->n);
    double error = call->nrhs == 0 ? 0
                                   : residual_worst(&solved, trial->layout, GPUSOLVE_NO_TRANSPOSE,
                                                    trial->options.triangle, sweep->threads);
    sweep->worst = fmax(sweep->worst, error / bound);
    if (error > bound)
        fail(&trial->wrong, EXIT_FLAGGED, "the backward error is %.1e, above the bound %.1e", error,
             bound);
    for (int64_t i = 0; i < call->count; i++) {
        bool is_definite = i < solved.count;
        int status = !is_definite        ? GPUSOLVE_NOT_POSITIVE_DEFINITE
                     : is_checked(trial) ? GPUSOLVE_OK
                                         : GPUSOLVE_UNCHECKED;
        int64_t info = is_definite ? 0 : bad_pivot(trial);
        if (trial->results[i].status != status || trial->info[i] != info)
            fail(&trial->wrong, EXIT_FLAGGED,
                 "system %" PRId64 " ended %s with info %" PRId32 ", not %s with %" PRId64, i,
                 gpusolve_status_name(trial->results[i].status), trial->info[i],
                 gpusolve_status_name(status), info);
        if (step == STEP_FACTOR)
            trial->expected[i] = multiply_pivots(trial, i);
        if (call->logdets)
            judge_logdet(trial, i);
    }
}

static gpusolve_problem call_of(struct trial *trial, enum step step)
{
    static const gpusolve_task tasks[STEP_INDEFINITE + 1] = {[STEP_FACTOR] = GPUSOLVE_TASK_FACTOR,
                                                             [STEP_SOLVE_FACTORED] =
                                                                 GPUSOLVE_TASK_SOLVE_FACTORED,
                                                             [STEP_INVERT] = GPUSOLVE_TASK_INVERT};
    const gpusolve_batch *batch = &trial->batch;
    gpusolve_layout layout = trial->layout;
    bool has_factors = step == STEP_FACTOR || step == STEP_SOLVE_FACTORED;
    bool has_b = step == STEP_SOLVE || step == STEP_SOLVE_FACTORED || step == STEP_INDEFINITE;
    int64_t nrhs = has_b ? batch->nrhs : step == STEP_INVERT ? batch->n : 0;
    return (gpusolve_problem){.size = sizeof(gpusolve_problem),
                              .task = tasks[step],
                              .type = batch->type,
                              .n = batch->n,
                              .nrhs = nrhs,
                              .count = batch->count,
                              .a = {batch->a, .layout = layout},
                              .b = {has_b ? batch->b : NULL, .layout = layout},
                              .x = {nrhs > 0 ? batch->x : NULL, .layout = layout},
                              .factors = {has_factors ? batch->lu : NULL, .layout = layout},
                              .pivots = has_factors ? batch->pivots : NULL,
                              .results = trial->results,
                              .info = trial->info,
                              .logdets = has_b ? NULL : trial->logdets};
}

static void name_trial(const struct trial *trial, enum step step, struct failure *failure)
{
    static const char *const steps[] = {
        "a solve",           "a factorisation", "a solve from factors",
        "a log-determinant", "an inverse",      "a solve with an indefinite system"};
    static const char *const triangles[] = {"", ", lower", ", upper"};
    const gpusolve_batch *batch = &trial->batch;
    failure_prefix(
        failure, "%s engine, %s, n=%" PRId64 " (%s by %s%s, count %" PRId64 ", %s-major, %s)",
        engine_name(trial->options.engine), gpusolve_type_name(batch->type), batch->n, steps[step],
        is_cholesky(trial) ? "Cholesky" : "LU", triangles[trial->options.triangle], batch->count,
        trial->layout == GPUSOLVE_ROW_MAJOR ? "row" : "column",
        is_checked(trial) ? "checked" : "unchecked");
}

static bool run_step(struct trial *trial, enum step step, struct failure *failure)
{
    const gpusolve_batch *batch = &trial->batch;
    int64_t n = batch->n;
    gpusolve_problem call = call_of(trial, step);
    if (step == STEP_INDEFINITE)
        element_store(trial->a, batch->type,
                      (batch->count - 1) * n * n + (bad_pivot(trial) - 1) * (n + 1),
                      (struct element){-1, 0});
    /* All ones is a NaN and no status, so a call that does nothing cannot pass. */
    memset(batch->x, 0xff,
           (size_t)(batch->count * n * call.nrhs) * gpusolve_type_size(batch->type));
    memset(trial->results, 0xff, sizeof trial->results);
    memset(trial->info, 0xff, sizeof trial->info);
    memset(trial->logdets, 0xff, sizeof trial->logdets);
    if (gpusolve_run(trial->sweep->context, &call, &trial->options)) {
        fail(failure, EXIT_MACHINE, "%s", gpusolve_last_message());
        name_trial(trial, step, failure);
        return false;
    }
    trial->wrong.status = 0;
    judge(trial, step, &call);
    if (trial->wrong.status != 0)
        name_trial(trial, step, &trial->wrong);
    sweep_count(trial->sweep, &trial->wrong);
    return true;
}

static gpusolve_layout layout_of(int64_t turn)
{
    return turn / 2 % 2 ? GPUSOLVE_ROW_MAJOR : GPUSOLVE_COLUMN_MAJOR;
}

/* The stored half of A changes with every turn, and the rest more slowly. */
static gpusolve_options options_of(const struct sweep *sweep, gpusolve_method method, int64_t n,
                                   int64_t turn)
{
    bool by_rows = layout_of(turn) == GPUSOLVE_ROW_MAJOR;
    gpusolve_triangle half = by_rows == turn % 2 ? GPUSOLVE_LOWER : GPUSOLVE_UPPER;
    bool is_whole = method == GPUSOLVE_LU || (n <= EVERY_SIZE && turn % 3 == 0);
    return (gpusolve_options){.size = sizeof(gpusolve_options),
                              .engine = sweep->engine,
                              .factor_type = sweep->factor_type,
                              .flags = turn % 5 == 1 ? GPUSOLVE_NO_CHECK : 0,
                              .method = method,
                              .triangle = is_whole ? GPUSOLVE_WHOLE : half};
}

static bool run_steps(struct sweep *sweep, gpusolve_method method, int64_t n, int64_t count,
                      enum step first, enum step last, struct failure *failure)
{
    int64_t turn = n + n / 1000 + count + sweep->type;
    int64_t element = (int64_t)gpusolve_type_size(sweep->type), matrices = count * n * n * element;
    int64_t factors = last >= STEP_FACTOR ? matrices : 0;
    int64_t answers = count * n * (SEVERAL + (last >= STEP_INVERT ? n : 0)) * element;
    char *a = memory_allocate(matrices + factors + answers, "the test", failure);
    if (!a)
        return false;
    struct trial trial = {.sweep = sweep,
                          .options = options_of(sweep, method, n, turn),
                          .layout = layout_of(turn),
                          .batch = {.type = sweep->type,
                                    .n = n,
                                    .nrhs = turn / 4 % 2 ? SEVERAL : 1,
                                    .count = count,
                                    .a = a,
                                    .lda = n,
                                    .stride_a = n * n,
                                    .b = sweep->pool + matrices,
                                    .x = a + matrices + factors,
                                    .lu = a + matrices,
                                    .pivots = sweep->pivots},
                          .a = a};
    make_matrices(&trial);
    bool works = true;
    for (enum step step = first; works && step <= last; step++)
        works = run_step(&trial, step, failure);
    free(a);
    return works;
}

/* Every type gets two of the six sizes from 5000 to 10000, where a lone system has kernels of its
 * own, and another stored half at each. */
bool sweep_tasks(struct sweep *sweep, int64_t n, struct failure *failure)
{
    bool is_landmark = sweep_is_landmark(sweep, n);
    if (!is_landmark && n > EVERY_SIZE && (n + sweep->type) % 3 != 0)
        return true;
    for (int64_t count = 1; count <= sweep_largest_count(sweep, n); count *= SWEEP_BATCH) {
        bool is_cheap =
            count > 1 ? n <= EVERY_STEP_OF_BATCH : sweep->is_on_gpu || n <= EVERY_STEP_ON_CPU;
        bool has_every_step = is_landmark && (is_cheap || sweep->thorough);
        if (!run_steps(sweep, GPUSOLVE_CHOLESKY, n, count, STEP_SOLVE,
                       has_every_step ? STEP_INDEFINITE : STEP_SOLVE, failure) ||
            (has_every_step &&
             !run_steps(sweep, GPUSOLVE_LU, n, count, STEP_FACTOR, STEP_INVERT, failure)))
            return false;
    }
    return true;
}
