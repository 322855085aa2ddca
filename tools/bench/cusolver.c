#include "bench/peers.h"

#include <math.h>
#include <stdlib.h>

#include "bench/vendor_table.h"
#include "common/integer.h"
#include "common/layout.h"

enum { TYPED_MOST_ELEMENTS = 45000 * 45000 };

#define DOING "running the peer"
#define LOWER CUBLAS_FILL_MODE_LOWER
#define NAME(trial, end)                                                                           \
    (is_definite(trial) ? "cuSOLVER potrf + potrs" end : "cuSOLVER getrf + getrs" end)

static const cudaDataType data_types[] = {[GPUSOLVE_F32] = CUDA_R_32F,
                                          [GPUSOLVE_F64] = CUDA_R_64F,
                                          [GPUSOLVE_C64] = CUDA_C_32F,
                                          [GPUSOLVE_C128] = CUDA_C_64F};

/* Xgetrf and its like, Dgetrf and its like, or the latter with potri in place of the solve. */
enum calls { GENERIC_CALLS, TYPED_CALLS, POTRI_CALLS };

/* One stream of the loop. The first is the trial's. */
struct line {
    cudaStream_t stream;
    cudaEvent_t done;
    cusolverDnHandle_t handle;
    cusolverDnParams_t generic; /* NULL for the typed calls */
    bool is_definite, inverts;
    void *memory, *workspace, *pivots, *host_workspace;
    int32_t *info;
    size_t bytes, host_bytes;
};

struct loop {
    struct line lines[LOOP_MOST_STREAMS];
    int line_count;
    cudaGraphExec_t graph;
};

static bool is_definite(const struct trial *trial)
{
    return trial->bench->settings->method == GPUSOLVE_CHOLESKY;
}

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
static void make_room(struct line *line, struct batch system)
{
    cudaDataType type = data_types[system.type];
    size_t bytes = 0, host_bytes = 0;
    int n = (int)system.n, elements = 0, to_invert = 0, status = 0;
    if (line->generic && line->is_definite)
        status = VENDOR(cusolverDnXpotrf_bufferSize)(line->handle, line->generic, LOWER, n, type,
                                                     system.a, n, type, &bytes, &host_bytes);
    else if (line->generic)
        status = VENDOR(cusolverDnXgetrf_bufferSize)(line->handle, line->generic, n, n, type,
                                                     system.a, n, type, &bytes, &host_bytes);
    else if (line->is_definite)
        status = TYPED(system.type, cusolverDn, potrf_bufferSize, line->handle, LOWER, n, system.a,
                       n, &elements);
    else
        status = TYPED(system.type, cusolverDn, getrf_bufferSize, line->handle, n, n, system.a, n,
                       &elements);
    if (!status && line->inverts)
        status = TYPED(system.type, cusolverDn, potri_bufferSize, line->handle, LOWER, n, system.a,
                       n, &to_invert);
    if (!line->generic)
        bytes = (size_t)larger(elements, to_invert) * gpusolve_type_size(system.type);
    line->bytes = bytes > line->bytes ? bytes : line->bytes;
    line->host_bytes = host_bytes > line->host_bytes ? host_bytes : line->host_bytes;
    check_vendor(status, "cuSOLVER's query for a workspace");
}

static size_t lay_out(struct line *line, int64_t n)
{
    struct layout layout = {line->memory, 0};
    line->workspace = layout_take(&layout, line->bytes);
    line->pivots = layout_take(&layout, (size_t)n * sizeof(int64_t));
    line->info = layout_take(&layout, sizeof *line->info);
    return layout.size;
}

static void open_line(struct loop *loop, int index, const struct trial *trial, enum calls calls)
{
    struct line *line = &loop->lines[index];
    line->is_definite = is_definite(trial);
    line->inverts = calls == POTRI_CALLS;
    line->stream = trial->batch.stream;
    if (index > 0)
        check_cuda(cudaStreamCreateWithFlags(&line->stream, cudaStreamNonBlocking), DOING);
    check_cuda(cudaEventCreateWithFlags(&line->done, cudaEventDisableTiming), DOING);
    check_vendor(VENDOR(cusolverDnCreate)(&line->handle), "cusolverDnCreate");
    check_vendor(VENDOR(cusolverDnSetStream)(line->handle, line->stream), "cusolverDnSetStream");
    if (calls == GENERIC_CALLS)
        check_vendor(VENDOR(cusolverDnCreateParams)(&line->generic), "cusolverDnCreateParams");
    for (int64_t i = index; i < trial->batch.count; i += loop->line_count)
        make_room(line, system_at(trial, i));
    line->host_workspace = host_allocate(line->host_bytes);
    line->memory =
        device_allocate(lay_out(line, trial->batch.n), "allocating the peer's workspace");
    lay_out(line, trial->batch.n);
}

static void close_line(struct line *line, int index)
{
    (void)cudaFree(line->memory);
    free(line->host_workspace);
    if (line->generic)
        (void)VENDOR(cusolverDnDestroyParams)(line->generic);
    (void)VENDOR(cusolverDnDestroy)(line->handle);
    (void)cudaEventDestroy(line->done);
    if (index > 0)
        (void)cudaStreamDestroy(line->stream);
}

static int workspace_elements(const struct line *line, const struct batch *system)
{
    return (int)(line->bytes / gpusolve_type_size(system->type));
}

static int factor(const struct line *line, const struct batch *system)
{
    cudaDataType type = data_types[system->type];
    int n = (int)system->n;
    if (line->generic && line->is_definite)
        return VENDOR(cusolverDnXpotrf)(line->handle, line->generic, LOWER, n, type, system->a, n,
                                        type, line->workspace, line->bytes, line->host_workspace,
                                        line->host_bytes, line->info);
    if (line->generic)
        return VENDOR(cusolverDnXgetrf)(line->handle, line->generic, n, n, type, system->a, n,
                                        line->pivots, type, line->workspace, line->bytes,
                                        line->host_workspace, line->host_bytes, line->info);
    if (line->is_definite)
        return TYPED(system->type, cusolverDn, potrf, line->handle, LOWER, n, system->a, n,
                     line->workspace, workspace_elements(line, system), line->info);
    return TYPED(system->type, cusolverDn, getrf, line->handle, n, n, system->a, n, line->workspace,
                 line->pivots, line->info);
}

static int solve(const struct line *line, const struct batch *system)
{
    cudaDataType type = data_types[system->type];
    int n = (int)system->n, nrhs = (int)system->nrhs;
    if (line->inverts)
        return TYPED(system->type, cusolverDn, potri, line->handle, LOWER, n, system->a, n,
                     line->workspace, workspace_elements(line, system), line->info);
    if (line->generic && line->is_definite)
        return VENDOR(cusolverDnXpotrs)(line->handle, line->generic, LOWER, n, nrhs, type,
                                        system->a, n, type, system->x, n, line->info);
    if (line->generic)
        return VENDOR(cusolverDnXgetrs)(line->handle, line->generic, CUBLAS_OP_N, n, nrhs, type,
                                        system->a, n, line->pivots, type, system->x, n, line->info);
    if (line->is_definite)
        return TYPED(system->type, cusolverDn, potrs, line->handle, LOWER, n, nrhs, system->a, n,
                     system->x, n, line->info);
    return TYPED(system->type, cusolverDn, getrs, line->handle, CUBLAS_OP_N, n, nrhs, system->a, n,
                 line->pivots, system->x, n, line->info);
}

/* These three are for a trial of one system. */
static void run_factor(const struct trial *trial, void *own)
{
    check_vendor(factor(((struct loop *)own)->lines, &trial->batch), "cuSOLVER's factorisation");
}

static void run_solve(const struct trial *trial, void *own)
{
    check_vendor(solve(((struct loop *)own)->lines, &trial->batch), "cuSOLVER's solve");
}

/* potri leaves one triangle of the inverse, in A. */
static void complete_inverse(const struct trial *trial, void *own)
{
    (void)own;
    const struct batch *batch = &trial->batch;
    struct answers systems = trial_answers(trial, batch);
    check_cuda(launch_make_hermitian(batch->stream, &systems, false), DOING);
    trial_copy(trial, batch->x, batch->a,
               (size_t)trial->a_elements * gpusolve_type_size(batch->type));
}

/* The trial's stream waits for the loop's others. */
static void loop_run(const struct trial *trial, void *own)
{
    const struct loop *loop = own;
    if (loop->graph) {
        check_cuda(cudaGraphLaunch(loop->graph, trial->batch.stream), DOING);
        return;
    }
    for (int64_t i = 0; i < trial->batch.count; i++) {
        const struct line *line = &loop->lines[i % loop->line_count];
        struct batch system = system_at(trial, i);
        check_vendor(factor(line, &system), "cuSOLVER's factorisation");
        check_vendor(solve(line, &system), "cuSOLVER's solve");
    }
    for (int i = 1; i < loop->line_count; i++) {
        const struct line *line = &loop->lines[i];
        check_cuda(cudaEventRecord(line->done, line->stream), DOING);
        check_cuda(cudaStreamWaitEvent(trial->batch.stream, line->done, 0), DOING);
    }
}

/* From now on loop_run replays a graph. */
static void loop_capture(struct loop *loop, struct trial *trial)
{
    /* What cuSOLVER sets up at its first call stays out of the graph. */
    trial_renew(trial);
    loop_run(trial, loop);
    trial_wait(trial);
    check_cuda(cudaStreamBeginCapture(trial->batch.stream, cudaStreamCaptureModeRelaxed), DOING);
    loop_run(trial, loop);
    loop->graph = end_capture(trial->batch.stream);
}

static double time_loop(struct trial *trial, int streams, enum calls calls, bool in_graph,
                        int64_t repeats)
{
    struct loop loop = {.line_count = streams};
    for (int i = 0; i < streams; i++)
        open_line(&loop, i, trial, calls);
    if (in_graph)
        loop_capture(&loop, trial);
    struct contender both = {.run = loop_run,
                             .own = &loop,
                             .repeats = repeats,
                             .finish = calls == POTRI_CALLS ? complete_inverse : NULL};
    double ms =
        trial_time_peer(trial, "cuSOLVER", contender_for_task(trial, both, run_factor, run_solve));
    if (in_graph)
        (void)cudaGraphExecDestroy(loop.graph);
    for (int i = 0; i < streams; i++)
        close_line(&loop.lines[i], i);
    return ms;
}

void time_both_interfaces(struct trial *trial, bool in_graph, struct bench_row *row)
{
    int64_t repeats = trial->bench->settings->repeats;
    /* The typed calls count elements, those of their workspace too, in an int. */
    bool typed_fits =
        trial->batch.n * larger(trial->batch.n, trial->batch.nrhs) <= TYPED_MOST_ELEMENTS;
    double generic_ms = time_loop(trial, 1, GENERIC_CALLS, in_graph, repeats);
    double typed_ms = typed_fits ? time_loop(trial, 1, TYPED_CALLS, in_graph, repeats) : NAN;
    row->peer = in_graph ? NAME(trial, " in a graph") : NAME(trial, "");
    if (!trial_times_both_steps(trial))
        row->peer = is_definite(trial) ? "cuSOLVER potrf" : "cuSOLVER getrf";
    row->peer_ms = fmin(typed_ms, generic_ms);
    bench_add_figure(row, is_definite(trial) ? "peer_potrf_ms" : "peer_getrf_ms", typed_ms);
    bench_add_figure(row, is_definite(trial) ? "peer_xpotrf_ms" : "peer_xgetrf_ms", generic_ms);
    if (typed_fits && is_definite(trial) && trial->bench->settings->task == BENCH_INVERT)
        bench_add_peer(row, "cuSOLVER potrf + potri, for one triangle",
                       time_loop(trial, 1, POTRI_CALLS, false, repeats));
}

void time_side_by_side(struct trial *trial, struct bench_row *row)
{
    bench_add_peer(row, NAME(trial, ", a stream for each system"),
                   time_loop(trial, (int)trial->batch.count, GENERIC_CALLS, false,
                             trial->bench->settings->repeats));
}

void time_loops(struct trial *trial, struct bench_row *row)
{
    int64_t repeats = trial->bench->settings->slow_repeats;
    row->peer = NAME(trial, " in a loop");
    row->peer_ms = time_loop(trial, 1, GENERIC_CALLS, false, repeats);
    double streams_ms = time_loop(trial, LOOP_MOST_STREAMS, GENERIC_CALLS, false, repeats);
    bench_add_peer(row, NAME(trial, " on 16 streams"), streams_ms);
    bench_add_figure(row, "peer_16_streams_ms", streams_ms);
}
