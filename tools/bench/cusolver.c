#include "bench/peers.h"

#include <math.h>
#include <stdlib.h>

#include "bench/vendor_table.h"
#include "common/integer.h"
#include "common/layout.h"

enum { TYPED_MOST_ELEMENTS = 45000 * 45000 };

#define DOING "running the peer"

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
static void make_room(struct line *line, struct batch system)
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
    check_vendor(status, "cuSOLVER's getrf_bufferSize");
}

static size_t lay_out(struct line *line, int64_t n)
{
    struct layout layout = {line->memory, 0};
    line->workspace = layout_take(&layout, line->bytes);
    line->pivots = layout_take(&layout, (size_t)n * sizeof(int64_t));
    line->info = layout_take(&layout, sizeof *line->info);
    return layout.size;
}

/* `is_generic` takes Xgetrf, not Dgetrf and its like. */
static void open_line(struct loop *loop, int index, const struct trial *trial, bool is_generic)
{
    struct line *line = &loop->lines[index];
    line->stream = trial->batch.stream;
    if (index > 0)
        check_cuda(cudaStreamCreateWithFlags(&line->stream, cudaStreamNonBlocking), DOING);
    check_cuda(cudaEventCreateWithFlags(&line->done, cudaEventDisableTiming), DOING);
    check_vendor(VENDOR(cusolverDnCreate)(&line->handle), "cusolverDnCreate");
    check_vendor(VENDOR(cusolverDnSetStream)(line->handle, line->stream), "cusolverDnSetStream");
    if (is_generic)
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
        int status = line->generic ? solve_generic(line, &system) : solve_typed(line, &system);
        check_vendor(status, "cuSOLVER's getrf or getrs");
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

static double time_loop(struct trial *trial, int streams, bool is_generic, bool in_graph,
                        int64_t repeats)
{
    struct loop loop = {.line_count = streams};
    for (int i = 0; i < streams; i++)
        open_line(&loop, i, trial, is_generic);
    if (in_graph)
        loop_capture(&loop, trial);
    double ms = trial_time_peer(
        trial, "cuSOLVER", (struct contender){.run = loop_run, .own = &loop, .repeats = repeats});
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
    double generic_ms = time_loop(trial, 1, true, in_graph, repeats);
    double typed_ms = typed_fits ? time_loop(trial, 1, false, in_graph, repeats) : NAN;
    row->peer = in_graph ? "cuSOLVER getrf + getrs in a graph" : "cuSOLVER getrf + getrs";
    row->peer_ms = fmin(typed_ms, generic_ms);
    bench_add_figure(row, "peer_getrf_ms", typed_ms);
    bench_add_figure(row, "peer_xgetrf_ms", generic_ms);
}

void time_side_by_side(struct trial *trial, struct bench_row *row)
{
    bench_add_peer(
        row, "cuSOLVER getrf + getrs, a stream for each system",
        time_loop(trial, (int)trial->batch.count, true, false, trial->bench->settings->repeats));
}

void time_loops(struct trial *trial, struct bench_row *row)
{
    int64_t repeats = trial->bench->settings->slow_repeats;
    row->peer = "cuSOLVER getrf + getrs in a loop";
    row->peer_ms = time_loop(trial, 1, true, false, repeats);
    double streams_ms = time_loop(trial, LOOP_MOST_STREAMS, true, false, repeats);
    bench_add_peer(row, "cuSOLVER getrf + getrs on 16 streams", streams_ms);
    bench_add_figure(row, "peer_16_streams_ms", streams_ms);
}
