/* The comm suite: MPI on a stream, beside the same by way of the host. */
#include "bench/communicator.h"

#include <math.h>
#include <stdlib.h>

#include "common/clock.h"
#include "common/integer.h"

enum {
    LONGEST_CHAIN = 200,
    CHAIN_BYTES = 128 << 20,
    BUSY_ELEMENTS = 32 << 20,
    BCAST_BYTES = 64 << 20
};

#define DOING "timing messages"

struct exchange {
    const struct bench *bench;
    gpusolve_comm *comm;
    cudaStream_t stream;
    int64_t count, links, busy_kernels;
    double *terms, *sums, *busy, *pinned[2];
    cudaGraphExec_t graph;
};

typedef void (*action)(struct exchange *e);

static size_t bytes_of(const struct exchange *e)
{
    return (size_t)e->count * sizeof(double);
}

static void sum_on_stream(struct exchange *e)
{
    check(gpusolve_allreduce(e->comm, e->terms, e->sums, e->count, MPI_DOUBLE, MPI_SUM, NULL));
}

static void sum_after_one_wait(struct exchange *e)
{
    check_cuda(
        cudaMemcpyAsync(e->pinned[0], e->terms, bytes_of(e), cudaMemcpyDeviceToHost, e->stream),
        DOING);
    check_cuda(cudaStreamSynchronize(e->stream), DOING);
    MPI_Allreduce(e->pinned[0], e->pinned[1], (int)e->count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    check_cuda(
        cudaMemcpyAsync(e->sums, e->pinned[1], bytes_of(e), cudaMemcpyHostToDevice, e->stream),
        DOING);
}

static void sum_on_host(struct exchange *e)
{
    check_cuda(cudaStreamSynchronize(e->stream), DOING);
    sum_after_one_wait(e);
}

/* Each link raises every element by the mean of 1 ... ranks, so one that is out of order shows. */
static void run_chain(struct exchange *e, action sum)
{
    for (int64_t i = 0; i < e->links; i++) {
        check_cuda(
            launch_scale_and_shift(e->stream, e->terms, e->sums, e->count, 1, ranks_self() + 1),
            DOING);
        sum(e);
        check_cuda(
            launch_scale_and_shift(e->stream, e->sums, e->sums, e->count, 1.0 / ranks_count(), 0),
            DOING);
    }
}

static void chain_on_stream(struct exchange *e)
{
    run_chain(e, sum_on_stream);
}

static void chain_on_host(struct exchange *e)
{
    run_chain(e, sum_on_host);
}

static void chain_with_one_wait(struct exchange *e)
{
    run_chain(e, sum_after_one_wait);
}

static void chain_in_graph(struct exchange *e)
{
    check_cuda(cudaGraphLaunch(e->graph, e->stream), DOING);
}

/* The median, of the slowest rank. Before each run the sums are `start`. */
static double time_runs(struct exchange *e, action run, double start, int64_t repeats)
{
    double times[BENCH_MOST_REPEATS];
    for (int64_t i = -1; i < repeats; i++) {
        check_cuda(launch_scale_and_shift(e->stream, e->sums, NULL, e->count, 0, start), DOING);
        check(gpusolve_comm_synchronize(e->comm));
        MPI_Barrier(MPI_COMM_WORLD);
        double began = clock_seconds();
        run(e);
        check(gpusolve_comm_synchronize(e->comm));
        times[larger(i, 0)] = 1e3 * (clock_seconds() - began);
    }
    MPI_Allreduce(MPI_IN_PLACE, times, (int)repeats, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return bench_median(times, repeats);
}

static double time_action(struct exchange *e, action run, double start)
{
    return time_runs(e, run, start, e->bench->settings->repeats);
}

static void verify(struct exchange *e, double expected, struct bench_row *row)
{
    check_cuda(cudaMemcpy(e->pinned[0], e->sums, bytes_of(e), cudaMemcpyDeviceToHost), DOING);
    for (int64_t i = 0; i < e->count; i++) {
        double off = fabs(e->pinned[0][i] / expected - 1);
        row->backward_error = fmax(row->backward_error, isnan(off) ? INFINITY : off);
    }
    MPI_Allreduce(MPI_IN_PLACE, &row->backward_error, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
}

static void capture_chain(struct exchange *e)
{
    check_cuda(cudaStreamBeginCapture(e->stream, cudaStreamCaptureModeGlobal), DOING);
    chain_on_stream(e);
    e->graph = end_capture(e->stream);
}

/* The chains take turns, since the host's speed drifts and bounds the short ones. */
static void time_chains(struct exchange *e, struct bench_row *row)
{
    static const action chains[] = {chain_on_host, chain_with_one_wait, chain_on_stream};
    double ms[3][BENCH_MOST_REPEATS];
    int64_t repeats = e->bench->settings->repeats;
    row->count = e->links = larger(smaller(CHAIN_BYTES / row->n, LONGEST_CHAIN), 1);
    double links = (double)e->links, sum = links * (ranks_count() + 1) / 2;
    for (int64_t turn = 0; turn < repeats; turn++)
        for (int i = 0; i < 3; i++) {
            ms[i][turn] = time_runs(e, chains[i], 0, 1) / links;
            if (turn == repeats - 1)
                verify(e, sum, row);
        }
    row->peer = "synchronise, copy, MPI_Allreduce, copy";
    row->peer_ms = bench_median(ms[0], repeats);
    row->ms = bench_median(ms[2], repeats);
    bench_add_figure(row, "peer_one_wait_ms", bench_median(ms[1], repeats));
    capture_chain(e);
    bench_add_figure(row, "graph_ms", time_action(e, chain_in_graph, 0) / links);
    verify(e, sum, row);
}

static void compute(struct exchange *e)
{
    for (int64_t i = 0; i < e->busy_kernels; i++)
        check_cuda(launch_scale_and_shift(e->stream, e->busy, e->busy, BUSY_ELEMENTS, 0.5, 1),
                   DOING);
}

static void broadcast(struct exchange *e)
{
    check(gpusolve_bcast(e->comm, e->sums, e->count, MPI_DOUBLE, 0, NULL));
}

static void broadcast_beside_compute(struct exchange *e)
{
    gpusolve_request *request = NULL;
    check(gpusolve_bcast(e->comm, e->sums, e->count, MPI_DOUBLE, 0, &request));
    compute(e);
    check(gpusolve_wait(e->comm, &request));
}

/* The compute is made half as long again as the broadcast. */
static void time_overlap(struct exchange *e, struct bench_row *row)
{
    double start = ranks_self() + 1;
    e->busy_kernels = 8;
    e->busy = device_allocate(BUSY_ELEMENTS * sizeof(double), DOING);
    double bcast_ms = time_action(e, broadcast, start);
    double compute_ms = time_action(e, compute, start);
    e->busy_kernels = (int64_t)ceil(1.5 * bcast_ms / compute_ms * (double)e->busy_kernels);
    compute_ms = time_action(e, compute, start);
    row->ms = time_action(e, broadcast_beside_compute, start);
    row->peer = "the broadcast, and then the compute";
    row->peer_ms = bcast_ms + compute_ms;
    bench_add_figure(row, "bcast_ms", bcast_ms);
    bench_add_figure(row, "compute_ms", compute_ms);
    bench_add_figure(row, "hidden", (row->peer_ms - row->ms) / bcast_ms);
    verify(e, 1, row);
}

static void run_row(const struct bench *bench, int64_t bytes, bool is_overlap)
{
    struct exchange e = {
        .bench = bench, .stream = bench->stream, .count = divide_up(bytes, sizeof(double))};
    struct bench_row row = {.measure = is_overlap ? "overlap" : "chain",
                            .n = (int64_t)bytes_of(&e),
                            .count = 1,
                            .checked_ms = NAN,
                            .floor_ms = NAN};
    e.terms = device_allocate(bytes_of(&e), DOING);
    e.sums = device_allocate(bytes_of(&e), DOING);
    for (int i = 0; i < 2; i++)
        check_cuda(cudaMallocHost((void **)&e.pinned[i], bytes_of(&e)), DOING);
    e.comm = bench_open_comm(bench, &row);
    (is_overlap ? time_overlap : time_chains)(&e, &row);
    bench_print(bench->output, &row);
    if (e.graph)
        (void)cudaGraphExecDestroy(e.graph);
    gpusolve_comm_destroy(e.comm);
    (void)cudaFree(e.terms);
    (void)cudaFree(e.sums);
    (void)cudaFree(e.busy);
    (void)cudaFreeHost(e.pinned[0]);
    (void)cudaFreeHost(e.pinned[1]);
}

void bench_comm(const struct bench *bench)
{
    const struct size_list *sizes = &bench->settings->sizes;
    for (int64_t i = 0; i < sizes->count; i++)
        run_row(bench, sizes->sizes[i], false);
    run_row(bench, BCAST_BYTES, true);
}
