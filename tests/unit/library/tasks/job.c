#include "job.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef TEST_CUDA
#include <cuda_runtime_api.h>
#endif

#include "members.h"

/* Kept factors start as this finite number, so that a NaN copied from A shows. */
enum { UNUSED_FACTOR_BYTE = 0x55 };
enum { PIVOTS, RESULTS, ERRORS, INFO, LOGDETS, FACTORS_USED, LISTS };

/* One matrix of a job as the library gets it. */
struct copy {
    struct problem form;
    struct matrices held;
    void *sent, **pointers, *sent_pointers;
    char *before;
    gpusolve_operand operand;
};

struct staged {
    struct job *jobs;
    int64_t job_count;
    struct copy (*copies)[JOB_MATRICES];
    void *lists[LISTS], *sent[LISTS];
    size_t bytes[LISTS];
    gpusolve_system *systems;
    gpusolve_problem problem;
};

struct job job_shape(gpusolve_method method, gpusolve_task task, gpusolve_type type, int64_t n)
{
    static const int64_t columns[] = {1, 1, 1, 1, 2, 3, 8, 9}, gaps[] = {0, 0, 1, 2, 3};
    struct job job = {.p = {.type = type, .n = n}, .method = method, .task = task};
    job.p.nrhs = columns[random_below(COUNT_OF(columns))];
    job.p.count = 1 + random_below(n <= 8 ? 70 : n <= 32 ? 12 : 3);
    job.p.gap = gaps[random_below(COUNT_OF(gaps))];
    job.triangle = method == GPUSOLVE_CHOLESKY ? (gpusolve_triangle)random_below(3) : 0;
    bool is_plain = random_below(2);
    for (int i = 0; i < JOB_MATRICES; i++) {
        job.layouts[i] = is_plain && i > 0 ? job.layouts[0] : (gpusolve_layout)random_below(2);
        job.lookups[i] = is_plain || random_below(2) ? GPUSOLVE_STRIDED : GPUSOLVE_POINTERS;
    }
    return job;
}

struct job job_make(struct job shape)
{
    struct job job = shape;
    bool inverts = job.task == GPUSOLVE_TASK_INVERT;
    job.p.keeps_factors |= job.p.lu_in_a || job.task == GPUSOLVE_TASK_FACTOR ||
                           job.task == GPUSOLVE_TASK_SOLVE_FACTORED;
    job.p.nrhs = inverts ? job.p.n : job.p.nrhs;
    job.p = problem_make(job.p);
    struct problem *p = &job.p;
    if (inverts ? p->n == 0 : job.has_no_b || job.task == GPUSOLVE_TASK_FACTOR)
        p->nrhs = 0;
    job.members = allocate((size_t)p->count * sizeof *job.members);
    for (int64_t system = 0; system < p->count; system++) {
        job.members[system] = (struct member){.status = GPUSOLVE_OK};
        make_tame(&job, system);
        for (int64_t k = 0; inverts && k < p->n * p->n; k++)
            set(p, &p->b, system, k % p->n, k / p->n, k % p->n == k / p->n);
    }
    return job;
}

void job_free(struct job *job)
{
    problem_free(&job->p);
    free(job->members);
}

void job_share(struct job *job, int matrix)
{
    const struct problem *p = &job->p;
    const struct matrices *m = matrix == JOB_A ? &p->a : &p->b;
    job->lookups[matrix] = GPUSOLVE_SHARED;
    repeat_first(m, p->count);
    if (matrix == JOB_A && job->task == GPUSOLVE_TASK_SOLVE_FACTORED) {
        job->lookups[JOB_FACTORS] = GPUSOLVE_SHARED;
        repeat_first(&p->lu, p->count);
    }
}

static const struct matrices *matrices_of(const struct job *job, int matrix)
{
    const struct matrices *all[] = {&job->p.a, &job->p.b, &job->p.x, &job->p.lu};
    return all[matrix];
}

static bool is_given(const struct job *job, int matrix)
{
    bool is_factored = job->task == GPUSOLVE_TASK_SOLVE_FACTORED;
    return matrix == JOB_A   ? !(is_factored && job->p.withholds_a)
           : matrix == JOB_B ? job->p.nrhs > 0 && job->task != GPUSOLVE_TASK_INVERT
                             : matrix == JOB_FACTORS && is_factored;
}

static bool is_written(const struct job *job, int matrix)
{
    return matrix == JOB_X
               ? job->p.nrhs > 0
               : matrix == JOB_FACTORS && job->p.keeps_factors && !is_given(job, matrix);
}

/* The matrix whose array this one lies in. */
static int home_of(const struct job *job, int matrix)
{
    if (matrix == JOB_X && job->p.x_in_b && is_given(job, JOB_B))
        return JOB_B;
    return matrix == JOB_FACTORS && job->p.lu_in_a && is_written(job, matrix) ? JOB_A : matrix;
}

static bool is_triangle(const struct job *job, int matrix)
{
    return job->method == GPUSOLVE_CHOLESKY &&
           (matrix == JOB_FACTORS || (matrix == JOB_A && job->triangle != GPUSOLVE_WHOLE));
}

/* Pointers lead to the members in reverse. */
static int64_t place_of(const struct copy *copy, int64_t system)
{
    return copy->operand.lookup == GPUSOLVE_SHARED     ? 0
           : copy->operand.lookup == GPUSOLVE_POINTERS ? copy->form.count - 1 - system
                                                       : system;
}

static void fill_copy(const struct job *job, int matrix, const struct copy *copy)
{
    const struct problem *p = &job->p;
    const struct matrices *m = matrices_of(job, matrix);
    size_t bytes = gpusolve_type_size(p->type);
    bool is_part = is_triangle(job, matrix);
    for (int64_t system = 0; system < copy->form.count; system++) {
        for (int64_t j = 0; j < m->columns; j++) {
            for (int64_t i = 0; i < p->n; i++) {
                if (is_part && !job_has_factor_at(job, i, j))
                    continue;
                bool is_real = is_part && i == j && type_is_complex(p->type);
                memcpy(element(&copy->form, &copy->held, place_of(copy, system), i, j),
                       element(p, m, system, i, j), is_real ? bytes / 2 : bytes);
            }
        }
    }
}

static void send_copy(const struct job *job, const struct job *first, int matrix, int64_t gap,
                      struct copy *copy)
{
    gpusolve_lookup lookup = first->lookups[matrix];
    copy->form = job->p;
    copy->form.layout = first->layouts[matrix];
    copy->form.gap += gap;
    copy->form.count = lookup == GPUSOLVE_SHARED ? 1 : job->p.count;
    copy->held = make_matrices(&copy->form, matrices_of(job, matrix)->columns, false);
    copy->operand =
        (gpusolve_operand){NULL, copy->held.ld, copy->held.stride, copy->form.layout, lookup};
    if (is_given(job, matrix))
        fill_copy(job, matrix, copy);
    else if (matrix == JOB_FACTORS)
        memset(copy->held.data, UNUSED_FACTOR_BYTE, copy->held.bytes);
    copy->before = memcpy(allocate(copy->held.bytes), copy->held.data, copy->held.bytes);
    copy->operand.data = copy->sent = target_send(copy->held.data, copy->held.bytes);
    if (lookup != GPUSOLVE_POINTERS)
        return;
    size_t bytes = (size_t)job->p.count * sizeof(void *);
    copy->pointers = allocate(bytes);
    for (int64_t system = 0; system < job->p.count; system++)
        copy->pointers[system] =
            (char *)copy->sent +
            (size_t)(place_of(copy, system) * copy->held.stride) * gpusolve_type_size(job->p.type);
    copy->operand.data = copy->sent_pointers = target_send(copy->pointers, bytes);
}

static void send_lists(struct staged *call)
{
    const struct job *job = call->jobs;
    const struct problem *p = &job->p;
    size_t count = (size_t)(call->job_count * p->count);
    bool has_pivots = p->keeps_factors && job->method == GPUSOLVE_LU;
    const size_t bytes[LISTS] = {has_pivots ? count * (size_t)p->n * sizeof(int32_t) : 0,
                                 count * sizeof(gpusolve_result),
                                 count * sizeof(double),
                                 count * sizeof(int32_t),
                                 job->wants_logdets ? 2 * count * gpusolve_type_size(p->type) : 0,
                                 count * sizeof(int32_t)};
    for (int i = 0; i < LISTS; i++) {
        call->bytes[i] = bytes[i];
        call->lists[i] = allocate(bytes[i]);
        if (i == PIVOTS && has_pivots && is_given(job, JOB_FACTORS))
            memcpy(call->lists[i], p->pivots, bytes[i]);
        call->sent[i] = bytes[i] ? target_send(call->lists[i], bytes[i]) : NULL;
    }
}

/* `gap` is added to that of every matrix. */
static struct staged send(struct job *jobs, int64_t count, bool is_mixed, int64_t gap)
{
    struct staged call = {.jobs = jobs, .job_count = count};
    call.copies = memset(allocate((size_t)count * sizeof *call.copies), 0,
                         (size_t)count * sizeof *call.copies);
    call.systems = allocate((size_t)count * sizeof *call.systems);
    gpusolve_operand o[JOB_MATRICES] = {{0}};
    for (int64_t k = 0; k < count; k++) {
        for (int i = 0; i < JOB_MATRICES; i++) {
            if (home_of(&jobs[k], i) == i && (is_given(&jobs[k], i) || is_written(&jobs[k], i)))
                send_copy(&jobs[k], jobs, i, gap, &call.copies[k][i]);
            o[i] = call.copies[k][home_of(&jobs[k], i)].operand;
        }
        call.systems[k] =
            (gpusolve_system){jobs[k].p.n,   jobs[k].p.nrhs, o[JOB_A].data,         o[JOB_A].ld,
                              o[JOB_B].data, o[JOB_B].ld,    (void *)o[JOB_X].data, o[JOB_X].ld};
    }
    for (int i = 0; is_mixed && i < JOB_MATRICES; i++)
        o[i] = (gpusolve_operand){.layout = jobs->layouts[i]};
    send_lists(&call);
    bool ignores_nrhs = is_mixed || jobs->task == GPUSOLVE_TASK_INVERT;
    call.problem = (gpusolve_problem){.size = sizeof(gpusolve_problem),
                                      .task = jobs->task,
                                      .type = jobs->p.type,
                                      .transpose = jobs->p.transpose,
                                      .n = is_mixed ? 0 : jobs->p.n,
                                      .nrhs = ignores_nrhs ? 0 : jobs->p.nrhs,
                                      .count = count * jobs->p.count,
                                      .a = o[JOB_A],
                                      .b = o[JOB_B],
                                      .x = o[JOB_X],
                                      .factors = o[JOB_FACTORS],
                                      .pivots = call.sent[PIVOTS],
                                      .systems = is_mixed ? call.systems : NULL,
                                      .results = call.sent[RESULTS],
                                      .error_estimates = call.sent[ERRORS],
                                      .info = call.sent[INFO],
                                      .logdets = call.sent[LOGDETS],
                                      .factors_used = call.sent[FACTORS_USED]};
    return call;
}

static void digest(struct job *job, const void *data, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++)
        job->digest = (job->digest ^ ((const unsigned char *)data)[i]) * 0x100000001b3U;
}

/* Also enters what was written in `before`, which must then equal the whole array. */
static void take_output(struct job *job, int matrix, const struct copy *copy)
{
    const struct problem *p = &job->p;
    const struct matrices *m = matrices_of(job, matrix);
    size_t bytes = gpusolve_type_size(p->type);
    for (int64_t system = 0; system < p->count; system++) {
        for (int64_t j = 0; j < m->columns; j++) {
            for (int64_t i = 0; i < p->n; i++) {
                if (matrix == JOB_FACTORS && !job_has_factor_at(job, i, j))
                    continue;
                char *at = element(&copy->form, &copy->held, place_of(copy, system), i, j);
                memcpy(element(p, m, system, i, j), at, bytes);
                memcpy(copy->before + (at - copy->held.data), at, bytes);
                digest(job, at, bytes);
            }
        }
    }
}

static void take_lists(const struct staged *call, struct job *job, int64_t first)
{
    const struct problem *p = &job->p;
    const struct problem pairs = {.type = p->type};
    const struct matrices logdets = {.data = call->lists[LOGDETS], .stride = 2};
    if (call->bytes[PIVOTS])
        memcpy(p->pivots, call->lists[PIVOTS], call->bytes[PIVOTS]);
    for (int64_t system = 0; system < p->count; system++) {
        struct member *member = &job->members[system];
        p->results[system] = ((gpusolve_result *)call->lists[RESULTS])[first + system];
        p->errors[system] = ((double *)call->lists[ERRORS])[first + system];
        member->got_info = ((int32_t *)call->lists[INFO])[first + system];
        member->got_factors = ((int32_t *)call->lists[FACTORS_USED])[first + system];
        if (call->bytes[LOGDETS]) {
            member->sign = get(&pairs, &logdets, first + system, 0, 0);
            member->log = get(&pairs, &logdets, first + system, 1, 0);
        }
    }
    for (int i = 0; first == 0 && i < LISTS; i++)
        digest(job, call->lists[i], call->bytes[i]);
}

static void fetch_job(const struct staged *call, int64_t index)
{
    static const char *const changes[] = {
        "the call changed A, or more of it than the factors", "the call changed B, or its gaps",
        "the call changed the gaps of X", "the call changed what it must not of the factors"};
    const uint64_t overwrite = GPUSOLVE_OVERWRITE_A | GPUSOLVE_NO_CHECK;
    struct job *job = &call->jobs[index];
    struct copy *copies = call->copies[index];
    job->digest = 0;
    take_lists(call, job, index * job->p.count);
    for (int i = 0; i < JOB_MATRICES; i++) {
        target_fetch(copies[i].held.data, copies[i].sent, copies[i].held.bytes);
        target_fetch(copies[i].pointers, copies[i].sent_pointers, 0);
        if (is_written(job, i))
            take_output(job, i, &copies[home_of(job, i)]);
    }
    for (int i = 0; i < JOB_MATRICES; i++) {
        bool may_change = i == JOB_A && (job->p.flags & overwrite) == overwrite;
        expect_at(&job->p, 0,
                  may_change || !copies[i].before ||
                      memcmp(copies[i].before, copies[i].held.data, copies[i].held.bytes) == 0,
                  changes[i], __FILE__, __LINE__);
        free(copies[i].held.data);
        free(copies[i].before);
        free(copies[i].pointers);
    }
    expect_estimates(&job->p);
}

static void fetch(struct staged *call)
{
    for (int i = 0; i < LISTS; i++) {
        if (call->sent[i])
            target_fetch(call->lists[i], call->sent[i], call->bytes[i]);
    }
    for (int64_t k = 0; k < call->job_count; k++)
        fetch_job(call, k);
    for (int i = 0; i < LISTS; i++)
        free(call->lists[i]);
    free(call->copies);
    free(call->systems);
}

static gpusolve_error capture(gpusolve_context *context, const gpusolve_problem *problem,
                              gpusolve_options options)
{
#ifdef TEST_CUDA
    if (target.on_device) {
        cudaGraph_t graph = NULL;
        cudaGraphExec_t replay = NULL;
        assert_cuda(
            cudaStreamCreateWithFlags((cudaStream_t *)&options.stream, cudaStreamNonBlocking));
        assert_cuda(cudaStreamBeginCapture(options.stream, cudaStreamCaptureModeGlobal));
        gpusolve_error error = gpusolve_run(context, problem, &options);
        cudaError_t ended = cudaStreamEndCapture(options.stream, &graph);
        assert_succeeds(error);
        assert_cuda(ended);
        assert_cuda(cudaGraphInstantiate(&replay, graph, 0));
        assert_cuda(cudaGraphLaunch(replay, options.stream));
        assert_cuda(cudaStreamSynchronize(options.stream));
        assert_cuda(cudaGraphExecDestroy(replay));
        assert_cuda(cudaGraphDestroy(graph));
        assert_cuda(cudaStreamDestroy(options.stream));
        return error;
    }
#endif
    return gpusolve_run(context, problem, &options);
}

static void describe(struct job *job, const struct job *first, bool is_mixed)
{
    const gpusolve_layout *layouts = first->layouts;
    const gpusolve_lookup *lookups = first->lookups;
    snprintf(job->p.note, sizeof job->p.note,
             "\n  method=%d task=%d triangle=%d layouts=%d%d%d%d lookups=%d%d%d%d way=%d "
             "logdets=%d no_a=%d mixed=%d factor_type=%d",
             job->method, job->task, job->triangle, layouts[0], layouts[1], layouts[2], layouts[3],
             lookups[0], lookups[1], lookups[2], lookups[3], first->way, job->wants_logdets,
             job->p.withholds_a, is_mixed, first->factor_type);
}

static void run(struct job *jobs, int64_t count, bool is_mixed)
{
    enum way way = jobs->way;
    gpusolve_context *context = jobs->p.context;
    gpusolve_options options = {.size = sizeof options,
                                .engine = target.engine,
                                .flags = jobs->p.flags | (way == BY_GRAPH ? GPUSOLVE_GRAPHS_ON : 0),
                                .method = jobs->method,
                                .triangle = jobs->triangle,
                                .factor_type = jobs->factor_type};
    for (int64_t k = 0; k < count; k++)
        describe(&jobs[k], jobs, is_mixed);
    gpusolve_plan *plan = NULL;
    struct staged call = send(jobs, count, is_mixed, way == BY_PLAN_WITH_NEW_ARRAYS);
    gpusolve_error error = GPUSOLVE_SUCCESS;
    if (way == BY_PLAN || way == BY_PLAN_WITH_NEW_ARRAYS) {
        error = gpusolve_plan_create(context, &plan, &call.problem, &options);
        error = error ? error : gpusolve_plan_run(plan, NULL);
    } else if (way == BY_CAPTURE) {
        error = capture(context, &call.problem, options);
    } else {
        error = gpusolve_run(context, &call.problem, &options);
    }
    /* The second arrays are made while the first exist, so that no address repeats. */
    if (!error && (way == BY_GRAPH || way == BY_PLAN_WITH_NEW_ARRAYS)) {
        struct staged second = send(jobs, count, is_mixed, 0);
        fetch(&call);
        call = second;
        error = plan ? gpusolve_plan_set(plan, &call.problem)
                     : gpusolve_run(context, &call.problem, &options);
        error = error || !plan ? error : gpusolve_plan_run(plan, NULL);
    }
    gpusolve_plan_destroy(plan);
    expect_at(&jobs->p, 0, !error, gpusolve_last_message(), __FILE__, __LINE__);
    fetch(&call);
}

void job_run(struct job *job)
{
    run(job, 1, false);
}

void job_factor(struct job *job)
{
    struct job first = *job;
    first.task = GPUSOLVE_TASK_FACTOR;
    first.way = BY_CALL;
    first.p.nrhs = 0;
    first.p.transpose = GPUSOLVE_NO_TRANSPOSE;
    first.p.flags &= GPUSOLVE_NO_CHECK;
    job_run(&first);
}

void job_run_mixed(struct job *jobs, int64_t count)
{
    run(jobs, count, true);
}
