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

typedef gpusolve_error (*action)(struct exchange *e);

static size_t bytes_of(const struct exchange *e)
{
    return (size_t)e->count * sizeof(double);
}

static gpusolve_error sum_on_stream(struct exchange *e)
{
    return gpusolve_allreduce(e->comm, e->terms, e->sums, e->count, MPI_DOUBLE, MPI_SUM, NULL);
}

static gpusolve_error sum_after_one_wait(struct exchange *e)
{
    cudaError_t status =
        cudaMemcpyAsync(e->pinned[0], e->terms, bytes_of(e), cudaMemcpyDeviceToHost, e->stream);
    if (!status)
        status = cudaStreamSynchronize(e->stream);
    MPI_Allreduce(e->pinned[0], e->pinned[1], (int)e->count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (!status)
        status =
            cudaMemcpyAsync(e->sums, e->pinned[1], bytes_of(e), cudaMemcpyHostToDevice, e->stream);
    return check_cuda(status, DOING);
}

static gpusolve_error sum_on_host(struct exchange *e)
{
    gpusolve_error error = check_cuda(cudaStreamSynchronize(e->stream), DOING);
    return error ? error : sum_after_one_wait(e);
}

/* Each link raises every element by the mean of 1 ... ranks, so one that is out of order shows. */
static gpusolve_error run_chain(struct exchange *e, action sum)
{
    gpusolve_error error = GPUSOLVE_SUCCESS;
    for (int64_t i = 0; !error && i < e->links; i++) {
        error = check_cuda(
            launch_scale_and_shift(e->stream, e->terms, e->sums, e->count, 1, ranks_self() + 1),
            DOING);
        if (!error)
            error = sum(e);
        if (!error)
            error = check_cuda(launch_scale_and_shift(e->stream, e->sums, e->sums, e->count,
                                                      1.0 / ranks_count(), 0),
                               DOING);
    }
    return error;
}

static gpusolve_error chain_on_stream(struct exchange *e)
{
    return run_chain(e, sum_on_stream);
}

static gpusolve_error chain_on_host(struct exchange *e)
{
    return run_chain(e, sum_on_host);
}

static gpusolve_error chain_with_one_wait(struct exchange *e)
{
    return run_chain(e, sum_after_one_wait);
}

static gpusolve_error chain_in_graph(struct exchange *e)
{
    return check_cuda(cudaGraphLaunch(e->graph, e->stream), DOING);
}

/* The median, of the slowest rank. Before each run the sums are `start`. */
static gpusolve_error time_action(struct exchange *e, action run, double start, double *ms)
{
    double times[BENCH_MOST_REPEATS];
    int64_t repeats = e->bench->settings->repeats;
    gpusolve_error error = GPUSOLVE_SUCCESS;
    for (int64_t i = -1; !error && i < repeats; i++) {
        error =
            check_cuda(launch_scale_and_shift(e->stream, e->sums, NULL, e->count, 0, start), DOING);
        if (!error)
            error = gpusolve_comm_synchronize(e->comm);
        MPI_Barrier(MPI_COMM_WORLD);
        double began = clock_seconds();
        if (!error)
            error = run(e);
        if (!error)
            error = gpusolve_comm_synchronize(e->comm);
        times[larger(i, 0)] = 1e3 * (clock_seconds() - began);
    }
    if (error)
        return error;
    MPI_Allreduce(MPI_IN_PLACE, times, (int)repeats, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    *ms = bench_median(times, repeats);
    return GPUSOLVE_SUCCESS;
}

static gpusolve_error verify(struct exchange *e, double expected, struct bench_row *row)
{
    gpusolve_error error =
        check_cuda(cudaMemcpy(e->pinned[0], e->sums, bytes_of(e), cudaMemcpyDeviceToHost), DOING);
    for (int64_t i = 0; i < e->count; i++) {
        double off = fabs(e->pinned[0][i] / expected - 1);
        row->backward_error = fmax(row->backward_error, isnan(off) ? INFINITY : off);
    }
    MPI_Allreduce(MPI_IN_PLACE, &row->backward_error, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return error;
}

static gpusolve_error capture_chain(struct exchange *e)
{
    cudaGraph_t graph = NULL;
    gpusolve_error error =
        check_cuda(cudaStreamBeginCapture(e->stream, cudaStreamCaptureModeGlobal), DOING);
    if (error)
        return error;
    error = chain_on_stream(e);
    cudaError_t status = cudaStreamEndCapture(e->stream, &graph);
    if (!error && !status)
        status = cudaGraphInstantiate(&e->graph, graph, 0);
    if (graph)
        (void)cudaGraphDestroy(graph);
    return error ? error : check_cuda(status, DOING);
}

static gpusolve_error time_chains(struct exchange *e, struct bench_row *row)
{
    static const action chains[] = {chain_on_host, chain_with_one_wait, chain_on_stream,
                                    chain_in_graph};
    double ms[4] = {0};
    gpusolve_error error = GPUSOLVE_SUCCESS;
    row->count = e->links = larger(smaller(CHAIN_BYTES / row->n, LONGEST_CHAIN), 1);
    for (int i = 0; !error && i < 4; i++) {
        error = chains[i] == chain_in_graph ? capture_chain(e) : GPUSOLVE_SUCCESS;
        if (!error)
            error = time_action(e, chains[i], 0, &ms[i]);
        if (!error)
            error = verify(e, (double)e->links * (ranks_count() + 1) / 2, row);
        ms[i] /= (double)e->links;
    }
    row->peer = "synchronise, copy, MPI_Allreduce, copy";
    row->peer_ms = ms[0];
    row->ms = ms[2];
    bench_add_figure(row, "peer_one_wait_ms", ms[1]);
    bench_add_figure(row, "graph_ms", ms[3]);
    return error;
}

static gpusolve_error compute(struct exchange *e)
{
    cudaError_t status = cudaSuccess;
    for (int64_t i = 0; !status && i < e->busy_kernels; i++)
        status = launch_scale_and_shift(e->stream, e->busy, e->busy, BUSY_ELEMENTS, 0.5, 1);
    return check_cuda(status, DOING);
}

static gpusolve_error broadcast(struct exchange *e)
{
    return gpusolve_bcast(e->comm, e->sums, e->count, MPI_DOUBLE, 0, NULL);
}

static gpusolve_error broadcast_beside_compute(struct exchange *e)
{
    gpusolve_request *request = NULL;
    gpusolve_error error = gpusolve_bcast(e->comm, e->sums, e->count, MPI_DOUBLE, 0, &request);
    if (!error)
        error = compute(e);
    return error ? error : gpusolve_wait(e->comm, &request);
}

/* The compute is made half as long again as the broadcast. */
static gpusolve_error time_overlap(struct exchange *e, struct bench_row *row)
{
    double bcast_ms = 0, compute_ms = 0, start = ranks_self() + 1;
    e->busy_kernels = 8;
    gpusolve_error error =
        check_cuda(cudaMalloc((void **)&e->busy, BUSY_ELEMENTS * sizeof(double)), DOING);
    if (!error)
        error = time_action(e, broadcast, start, &bcast_ms);
    if (!error)
        error = time_action(e, compute, start, &compute_ms);
    if (error)
        return error;
    e->busy_kernels = (int64_t)ceil(1.5 * bcast_ms / compute_ms * (double)e->busy_kernels);
    error = time_action(e, compute, start, &compute_ms);
    if (!error)
        error = time_action(e, broadcast_beside_compute, start, &row->ms);
    row->peer = "the broadcast, and then the compute";
    row->peer_ms = bcast_ms + compute_ms;
    bench_add_figure(row, "bcast_ms", bcast_ms);
    bench_add_figure(row, "compute_ms", compute_ms);
    bench_add_figure(row, "hidden", (row->peer_ms - row->ms) / bcast_ms);
    return error ? error : verify(e, 1, row);
}

static gpusolve_error run_row(const struct bench *bench, int64_t bytes, bool is_overlap)
{
    struct exchange e = {
        .bench = bench, .stream = bench->stream, .count = divide_up(bytes, sizeof(double))};
    struct bench_row row = {.measure = is_overlap ? "overlap" : "chain",
                            .n = (int64_t)bytes_of(&e),
                            .count = 1,
                            .checked_ms = NAN,
                            .floor_ms = NAN};
    cudaError_t status = cudaMalloc((void **)&e.terms, bytes_of(&e));
    if (!status)
        status = cudaMalloc((void **)&e.sums, bytes_of(&e));
    for (int i = 0; !status && i < 2; i++)
        status = cudaMallocHost((void **)&e.pinned[i], bytes_of(&e));
    gpusolve_error error = status ? check_cuda(status, DOING) : bench_open_comm(bench, &e.comm);
    if (!error)
        error = is_overlap ? time_overlap(&e, &row) : time_chains(&e, &row);
    if (error)
        return error;
    bench_print(bench->output, &row);
    if (e.graph)
        (void)cudaGraphExecDestroy(e.graph);
    gpusolve_comm_destroy(e.comm);
    (void)cudaFree(e.terms);
    (void)cudaFree(e.sums);
    (void)cudaFree(e.busy);
    (void)cudaFreeHost(e.pinned[0]);
    (void)cudaFreeHost(e.pinned[1]);
    return GPUSOLVE_SUCCESS;
}

gpusolve_error bench_comm(const struct bench *bench)
{
    const struct size_list *sizes = &bench->settings->sizes;
    gpusolve_error error = GPUSOLVE_SUCCESS;
    for (int64_t i = 0; !error && i < sizes->count; i++)
        error = run_row(bench, sizes->sizes[i], false);
    return error ? error : run_row(bench, BCAST_BYTES, true);
}
