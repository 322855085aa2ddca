/* What the batched calls of cuBLAS and MAGMA share: arrays of pointers, and the tasks. */
#include "bench/peers.h"

#include "common/layout.h"

static size_t lay_out(struct batched_peer *peer, const struct batch *batch, void *base)
{
    struct layout layout = {base, 0};
    size_t count = (size_t)batch->count;
    peer->a = layout_take(&layout, count * sizeof *peer->a);
    peer->x = layout_take(&layout, count * sizeof *peer->x);
    peer->pivot_pointers = layout_take(&layout, count * sizeof *peer->pivot_pointers);
    peer->pivots = layout_take(&layout, count * (size_t)batch->n * sizeof *peer->pivots);
    peer->info = layout_take(&layout, count * sizeof *peer->info);
    return layout.size;
}

static void point_at(const struct batch *batch, void *pointers, void *data, int64_t stride)
{
    check_cuda(launch_fill_pointers(batch->stream, pointers, batch->count, data, stride),
               "preparing the peer");
}

static void wait_for_own_stream(const struct batched_peer *peer)
{
    if (peer->has_own_stream)
        check_cuda(cudaDeviceSynchronize(), "running the peer");
}

static void run_factor(const struct trial *trial, void *own)
{
    const struct batched_peer *peer = own;
    peer->factor(&trial->batch, peer);
    wait_for_own_stream(peer);
}

static void run_solve(const struct trial *trial, void *own)
{
    const struct batched_peer *peer = own;
    peer->solve(&trial->batch, peer);
    wait_for_own_stream(peer);
}

static void run_both(const struct trial *trial, void *own)
{
    const struct batched_peer *peer = own;
    if (peer->factor)
        peer->factor(&trial->batch, peer);
    run_solve(trial, own);
}

const char *name_for_task(const struct trial *trial, struct route_names names)
{
    return trial_times_both_steps(trial)                   ? names.both
           : trial->bench->settings->task == BENCH_RESOLVE ? names.solve
                                                           : names.factor;
}

double time_batched_peer(struct trial *trial, struct batched_peer peer)
{
    const struct batch *batch = &trial->batch;
    int64_t column = batch->n * (int64_t)gpusolve_type_size(batch->type);
    void *memory = device_allocate(lay_out(&peer, batch, NULL), "preparing the peer");
    lay_out(&peer, batch, memory);
    point_at(batch, peer.a, batch->a, batch->n * column);
    point_at(batch, peer.x, batch->x, batch->nrhs * column);
    point_at(batch, peer.pivot_pointers, peer.pivots, batch->n * (int64_t)sizeof *peer.pivots);
    struct contender contender = {
        .run = run_both, .own = &peer, .repeats = trial->bench->settings->repeats};
    double ms = trial_time_peer(trial, peer.name,
                                contender_for_task(trial, contender, run_factor, run_solve));
    (void)cudaFree(memory);
    return ms;
}
