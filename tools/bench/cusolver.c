#include "bench/peers.h"

#include <math.h>
#include <stdlib.h>

#include "bench/vendor_table.h"
#include "common/integer.h"
#include "common/layout.h"

enum { LOOP_MOST_STREAMS = 16, TYPED_MOST_ELEMENTS = 45000 * 45000 };

static const cudaDataType data_types[] = {[GPUSOLVE_F32] = CUDA_R_32F,
                                          [GPUSOLVE_F64] = CUDA_R_64F,
                                          [GPUSOLVE_C64] = CUDA_C_32F,
                                          [GPUSOLVE_C128] = CUDA_C_64F};

/* One stream of the loop. The first is the trial's. */
struct line {
    cudaStream_t stream;
    cudaEvent_t done;
    cusolverDnHandle_t handle;
    cusolverDnParams_t generic; /* NULL for the typed calls */
    void *memory, *workspace, *pivots, *host_workspace;
    int32_t *info;
    size_t bytes, host_bytes;
};

struct loop {
    struct line lines[LOOP_MOST_STREAMS];
    int line_count;
    cudaGraphExec_t graph;
};

static struct batch system_at(const struct trial *trial, int64_t index)
{
    if (!trial->systems)
        return batch_slice(trial->batch, index, 1);
    const gpusolve_system *system = &trial->systems[index];
    return (struct batch){.type = trial->batch.type,
                          .n = system->n,
                          .nrhs = system->nrhs,
                          .a = (void *)system->a,
                          .x = system->x};
}

/* Raises the sizes of the line's workspaces to what this system needs. */
static gpusolve_error make_room(struct line *line, struct batch system)
{
    cudaDataType type = data_types[system.type];
    size_t bytes = 0, host_bytes = 0;
    int n = (int)system.n, elements = 0;
    int status = line->generic
                     ? VENDOR(cusolverDnXgetrf_bufferSize)(line->handle, line->generic, n, n, type,
                                                           system.a, n, type, &bytes, &host_bytes)
                     : TYPED(system.type, cusolverDn, getrf_bufferSize, line->handle, n, n,
                             system.a, n, &elements);
    if (!line->generic)
        bytes = (size_t)elements * gpusolve_type_size(system.type);
    line->bytes = bytes > line->bytes ? bytes : line->bytes;
    line->host_bytes = host_bytes > line->host_bytes ? host_bytes : line->host_bytes;
    return check_vendor(status, "cuSOLVER's getrf_bufferSize");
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
    int status = VENDOR(cusolverDnCreate)(&line->handle);
    if (status)
        line->handle = NULL;
    else
        status = VENDOR(cusolverDnSetStream)(line->handle, line->stream);
    if (!status && is_generic)
        status = VENDOR(cusolverDnCreateParams)(&line->generic);
    return check_vendor(status, "starting cuSOLVER");
}

static gpusolve_error open_line(struct loop *loop, int index, const struct trial *trial,
                                bool is_generic)
{
    struct line *line = &loop->lines[index];
    cudaError_t status = cudaEventCreateWithFlags(&line->done, cudaEventDisableTiming);
    if (index == 0)
        line->stream = trial->batch.stream;
    else if (!status)
        status = cudaStreamCreateWithFlags(&line->stream, cudaStreamNonBlocking);
    gpusolve_error error = check_cuda(status, "making the peer's streams");
    if (!error)
        error = make_handle(line, is_generic);
    for (int64_t i = index; !error && i < trial->batch.count; i += loop->line_count)
        error = make_room(line, system_at(trial, i));
    if (!error && line->host_bytes && !(line->host_workspace = malloc(line->host_bytes)))
        error = BENCH_FAIL(EXIT_MACHINE, "no host memory for the peer");
    if (!error)
        error = check_cuda(cudaMalloc(&line->memory, lay_out(line, trial->batch.n)),
                           "allocating the peer's workspace");
    lay_out(line, trial->batch.n);
    return error;
}

/* `is_generic` takes Xgetrf, not Dgetrf and its like. Destroy *loop whatever this returns. */
static gpusolve_error loop_create(struct loop **loop, const struct trial *trial, int streams,
                                  bool is_generic)
{
    *loop = calloc(1, sizeof **loop);
    if (!*loop)
        return BENCH_FAIL(EXIT_MACHINE, "no host memory for the peer");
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
        free(line->host_workspace);
        if (line->generic)
            (void)VENDOR(cusolverDnDestroyParams)(line->generic);
        if (line->handle)
            (void)VENDOR(cusolverDnDestroy)(line->handle);
        if (line->done)
            (void)cudaEventDestroy(line->done);
        if (i > 0 && line->stream)
            (void)cudaStreamDestroy(line->stream);
    }
    free(loop);
}

static int solve_generic(const struct line *line, const struct batch *system)
{
    cudaDataType type = data_types[system->type];
    int64_t n = system->n;
    int status = VENDOR(cusolverDnXgetrf)(line->handle, line->generic, n, n, type, system->a, n,
                                          line->pivots, type, line->workspace, line->bytes,
                                          line->host_workspace, line->host_bytes, line->info);
    if (!status)
        status = VENDOR(cusolverDnXgetrs)(line->handle, line->generic, CUBLAS_OP_N, n, system->nrhs,
                                          type, system->a, n, line->pivots, type, system->x, n,
                                          line->info);
    return status;
}

static int solve_typed(const struct line *line, const struct batch *system)
{
    int n = (int)system->n;
    int status = TYPED(system->type, cusolverDn, getrf, line->handle, n, n, system->a, n,
                       line->workspace, line->pivots, line->info);
    if (!status)
        status = TYPED(system->type, cusolverDn, getrs, line->handle, CUBLAS_OP_N, n,
                       (int)system->nrhs, system->a, n, line->pivots, system->x, n, line->info);
    return status;
}

/* The trial's stream waits for the loop's others. */
static gpusolve_error loop_run(const struct trial *trial, void *own)
{
    const struct loop *loop = own;
    if (loop->graph)
        return check_cuda(cudaGraphLaunch(loop->graph, trial->batch.stream), "replaying the peer");
    gpusolve_error error = GPUSOLVE_SUCCESS;
    for (int64_t i = 0; !error && i < trial->batch.count; i++) {
        const struct line *line = &loop->lines[i % loop->line_count];
        struct batch system = system_at(trial, i);
        int status = line->generic ? solve_generic(line, &system) : solve_typed(line, &system);
        error = check_vendor(status, "cuSOLVER's getrf or getrs");
    }
    for (int i = 1; !error && i < loop->line_count; i++) {
        const struct line *line = &loop->lines[i];
        cudaError_t status = cudaEventRecord(line->done, line->stream);
        error =
            check_cuda(status ? status : cudaStreamWaitEvent(trial->batch.stream, line->done, 0),
                       "joining the peer's streams");
    }
    return error;
}

/* From now on loop_run replays a graph. */
static gpusolve_error loop_capture(struct loop *loop, struct trial *trial)
{
    cudaStream_t stream = trial->batch.stream;
    /* What cuSOLVER sets up at its first call stays out of the graph. */
    gpusolve_error error = trial_renew(trial);
    if (!error)
        error = loop_run(trial, loop);
    if (!error)
        error = trial_wait(trial);
    if (!error)
        error = check_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed),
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
    return error ? error : check_cuda(status, "capturing the peer");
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
    bool typed_fits =
        trial->batch.n * larger(trial->batch.n, trial->batch.nrhs) <= TYPED_MOST_ELEMENTS;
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
