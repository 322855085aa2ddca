#include "bench/peers.h"

#include <math.h>
#include <stdlib.h>

#include <cusolverDn.h>

#include "backend/cuda/device.h"
#include "backend/cuda/memory.h"
#include "backend/cuda/vendor.h"
#include "backend/message.h"
#include "common/integer.h"

enum { LOOP_MOST_STREAMS = 16, TYPED_MOST_ELEMENTS = 45000 * 45000 };

/* Arrays go in as void *, which converts to each routine's own pointer type. */
#define TYPED(type, routine, ...)                                                                  \
    ((type) == GPUSOLVE_F32   ? cusolverDnS##routine(__VA_ARGS__)                                  \
     : (type) == GPUSOLVE_F64 ? cusolverDnD##routine(__VA_ARGS__)                                  \
     : (type) == GPUSOLVE_C64 ? cusolverDnC##routine(__VA_ARGS__)                                  \
                              : cusolverDnZ##routine(__VA_ARGS__))

/* One stream of the loop. The first is the trial's. */
struct line {
    cudaStream_t stream;
    cudaEvent_t done;
    struct vendor *generic;
    cusolverDnHandle_t typed;
    void *memory, *workspace, *pivots;
    int32_t *info;
    size_t bytes;
};

struct loop {
    struct line lines[LOOP_MOST_STREAMS];
    int line_count;
    cudaGraphExec_t graph;
};

static gpusolve_error check(int status, const char *call)
{
    return status ? message_set(GPUSOLVE_ERROR_DEVICE, "%s failed with status %d", call, status)
                  : GPUSOLVE_SUCCESS;
}

static struct job member_of(const struct trial *trial, const struct line *line, int64_t index)
{
    struct job job = trial->systems ? job_member(&trial->job, trial->systems, index)
                                    : job_slice(&trial->job, index, 1);
    job.stream = line->stream;
    return job;
}

static gpusolve_error workspace_for(const struct line *line, const struct job *job, size_t *bytes)
{
    if (line->generic)
        return vendor_factor_workspace(line->generic, job, job->n, bytes);
    int n = (int)job->n, elements = 0;
    int status = TYPED(job->type, getrf_bufferSize, line->typed, n, n, job->a.data, n, &elements);
    *bytes = (size_t)elements * gpusolve_type_size(job->type);
    return check(status, "cuSOLVER's getrf_bufferSize");
}

static size_t lay_out(struct line *line, int64_t n)
{
    struct layout layout = {line->memory, 0};
    line->workspace = layout_take(&layout, line->bytes);
    line->pivots = layout_take(&layout, (size_t)n * sizeof(int64_t));
    line->info = layout_take(&layout, sizeof *line->info);
    return layout.size;
}

static gpusolve_error make_handle(struct line *line, bool is_generic)
{
    if (is_generic)
        return (line->generic = vendor_create())
                   ? GPUSOLVE_SUCCESS
                   : message_set(GPUSOLVE_ERROR_MEMORY, "no host memory for the peer");
    gpusolve_error error = check(cusolverDnCreate(&line->typed), "cusolverDnCreate");
    return error ? error
                 : check(cusolverDnSetStream(line->typed, line->stream), "cusolverDnSetStream");
}

static gpusolve_error open_line(struct loop *loop, int index, const struct trial *trial,
                                bool is_generic)
{
    struct line *line = &loop->lines[index];
    cudaError_t status = cudaEventCreateWithFlags(&line->done, cudaEventDisableTiming);
    if (index == 0)
        line->stream = trial->job.stream;
    else if (!status)
        status = cudaStreamCreateWithFlags(&line->stream, cudaStreamNonBlocking);
    gpusolve_error error = cuda_check(status, "making the peer's streams");
    if (!error)
        error = make_handle(line, is_generic);
    for (int64_t i = index; !error && i < trial->job.count; i += loop->line_count) {
        struct job job = member_of(trial, line, i);
        size_t bytes = 0;
        error = workspace_for(line, &job, &bytes);
        line->bytes = bytes > line->bytes ? bytes : line->bytes;
    }
    if (!error)
        error = cuda_check(cudaMalloc(&line->memory, lay_out(line, trial->job.n)),
                           "allocating the peer's workspace");
    lay_out(line, trial->job.n);
    return error;
}

/* `is_generic` takes Xgetrf, not Dgetrf and its like. Destroy *loop whatever this returns. */
static gpusolve_error loop_create(struct loop **loop, const struct trial *trial, int streams,
                                  bool is_generic)
{
    *loop = calloc(1, sizeof **loop);
    if (!*loop)
        return message_set(GPUSOLVE_ERROR_MEMORY, "no host memory for the peer");
    (*loop)->line_count = streams;
    gpusolve_error error = GPUSOLVE_SUCCESS;
    for (int i = 0; !error && i < streams; i++)
        error = open_line(*loop, i, trial, is_generic);
    return error;
}

static void loop_destroy(struct loop *loop)
{
    if (loop && loop->graph)
        (void)cudaGraphExecDestroy(loop->graph);
    for (int i = 0; loop && i < loop->line_count; i++) {
        struct line *line = &loop->lines[i];
        (void)cudaFree(line->memory);
        vendor_destroy(line->generic);
        if (line->typed)
            (void)cusolverDnDestroy(line->typed);
        if (line->done)
            (void)cudaEventDestroy(line->done);
        if (i > 0 && line->stream)
            (void)cudaStreamDestroy(line->stream);
    }
    free(loop);
}

static gpusolve_error solve_generic(const struct line *line, const struct job *job)
{
    gpusolve_error error = vendor_factor(line->generic, job, &job->a, line->pivots, line->workspace,
                                         line->bytes, line->info);
    return error ? error
                 : vendor_substitute(line->generic, job, &job->a, line->pivots, job->x.data,
                                     line->info);
}

static gpusolve_error solve_typed(const struct line *line, const struct job *job)
{
    int n = (int)job->n;
    int status = TYPED(job->type, getrf, line->typed, n, n, job->a.data, n, line->workspace,
                       line->pivots, line->info);
    if (!status)
        status = TYPED(job->type, getrs, line->typed, CUBLAS_OP_N, n, (int)job->nrhs, job->a.data,
                       n, line->pivots, job->x.data, n, line->info);
    return check(status, "cuSOLVER's getrf or getrs");
}

/* The trial's stream waits for the loop's others. */
static gpusolve_error loop_run(const struct trial *trial, void *own)
{
    const struct loop *loop = own;
    if (loop->graph)
        return cuda_check(cudaGraphLaunch(loop->graph, trial->job.stream), "replaying the peer");
    gpusolve_error error = GPUSOLVE_SUCCESS;
    for (int64_t i = 0; !error && i < trial->job.count; i++) {
        const struct line *line = &loop->lines[i % loop->line_count];
        struct job job = member_of(trial, line, i);
        error = line->generic ? solve_generic(line, &job) : solve_typed(line, &job);
    }
    for (int i = 1; !error && i < loop->line_count; i++) {
        const struct line *line = &loop->lines[i];
        cudaError_t status = cudaEventRecord(line->done, line->stream);
        error = cuda_check(status ? status : cudaStreamWaitEvent(trial->job.stream, line->done, 0),
                           "joining the peer's streams");
    }
    return error;
}

/* From now on loop_run replays a graph. */
static gpusolve_error loop_capture(struct loop *loop, struct trial *trial)
{
    cudaStream_t stream = trial->job.stream;
    /* What cuSOLVER sets up at its first call stays out of the graph. */
    gpusolve_error error = trial_renew(trial);
    if (!error)
        error = loop_run(trial, loop);
    if (!error)
        error = trial_wait(trial);
    if (!error)
        error = cuda_check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed),
                           "capturing the peer");
    if (error)
        return error;
    cudaGraph_t graph = NULL;
    error = loop_run(trial, loop);
    cudaError_t status = cudaStreamEndCapture(stream, &graph);
    if (!error && !status)
        status = cudaGraphInstantiate(&loop->graph, graph, 0);
    if (graph)
        (void)cudaGraphDestroy(graph);
    return error ? error : cuda_check(status, "capturing the peer");
}

static gpusolve_error time_interface(struct trial *trial, bool is_generic, bool in_graph,
                                     double *ms)
{
    struct loop *loop = NULL;
    gpusolve_error error = loop_create(&loop, trial, 1, is_generic);
    struct contender peer = {
        .run = loop_run, .own = loop, .repeats = trial->bench->settings->repeats};
    if (!error && in_graph)
        error = loop_capture(loop, trial);
    if (!error)
        error = trial_time_peer(trial, peer, ms);
    loop_destroy(loop);
    return error;
}

gpusolve_error time_both_interfaces(struct trial *trial, bool in_graph, struct bench_row *row)
{
    double typed_ms = NAN, generic_ms = NAN;
    /* The typed calls count elements, those of their workspace too, in an int. */
    bool typed_fits = trial->job.n * larger(trial->job.n, trial->job.nrhs) <= TYPED_MOST_ELEMENTS;
    gpusolve_error error = time_interface(trial, true, in_graph, &generic_ms);
    if (!error && typed_fits)
        error = time_interface(trial, false, in_graph, &typed_ms);
    row->peer = in_graph ? "cuSOLVER getrf + getrs in a graph" : "cuSOLVER getrf + getrs";
    row->peer_ms = fmin(typed_ms, generic_ms);
    bench_add_figure(row, "peer_getrf_ms", typed_ms);
    bench_add_figure(row, "peer_xgetrf_ms", generic_ms);
    return error;
}

static gpusolve_error time_loop(struct trial *trial, int streams, double *ms)
{
    struct loop *loop = NULL;
    gpusolve_error error = loop_create(&loop, trial, streams, true);
    struct contender peer = {
        .run = loop_run, .own = loop, .repeats = trial->bench->settings->slow_repeats};
    if (!error)
        error = trial_time_peer(trial, peer, ms);
    loop_destroy(loop);
    return error;
}

gpusolve_error time_loops(struct trial *trial, struct bench_row *row)
{
    row->peer = "cuSOLVER getrf + getrs in a loop";
    row->extras[0].name = "peer_16_streams_ms";
    gpusolve_error error = time_loop(trial, 1, &row->peer_ms);
    return error ? error : time_loop(trial, LOOP_MOST_STREAMS, &row->extras[0].value);
}
