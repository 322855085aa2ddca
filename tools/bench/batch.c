/* The batch suite: the public call beside cuBLAS's getrfBatched and getrsBatched. */
#include "bench/trial.h"

#include "backend/cuda/device.h"
#include "backend/cuda/memory.h"
#include "backend/cuda/vendor.h"
#include "backend/message.h"
#include "common/integer.h"

enum { SUITE_ELEMENTS = 1 << 26 };

struct peer {
    struct vendor *vendor;
    void **a_pointers, **x_pointers;
    int32_t *pivots, *info;
};

static size_t lay_out(struct peer *peer, const struct job *job, void *base)
{
    struct layout layout = {base, 0};
    size_t count = (size_t)job->count;
    peer->a_pointers = layout_take(&layout, count * sizeof(void *));
    peer->x_pointers = layout_take(&layout, count * sizeof(void *));
    peer->pivots = layout_take(&layout, count * (size_t)job->n * sizeof *peer->pivots);
    peer->info = layout_take(&layout, count * sizeof *peer->info);
    return layout.size;
}

static gpusolve_error run_peer(const struct trial *trial, void *own)
{
    const struct peer *peer = own;
    const struct job *job = &trial->job;
    gpusolve_error error =
        vendor_factor_batch(peer->vendor, job, peer->a_pointers, job->n, peer->pivots, peer->info);
    return error ? error
                 : vendor_substitute_batch(peer->vendor, job, peer->a_pointers, job->n,
                                           peer->pivots, peer->x_pointers);
}

static gpusolve_error time_peer(struct trial *trial, struct vendor *vendor, struct bench_row *row)
{
    const struct job *job = &trial->job;
    int64_t element = (int64_t)gpusolve_type_size(job->type);
    struct peer peer = {.vendor = vendor};
    struct contender contender = {
        .run = run_peer, .own = &peer, .repeats = trial->bench->settings->repeats};
    void *memory = NULL;
    cudaError_t status = cudaMalloc(&memory, lay_out(&peer, job, NULL));
    lay_out(&peer, job, memory);
    if (!status)
        status = launch_fill_pointers(job, peer.a_pointers, job->a.data, job->a.stride * element);
    if (!status)
        status = launch_fill_pointers(job, peer.x_pointers, job->x.data, job->x.stride * element);
    gpusolve_error error = cuda_check(status, "preparing the peer");
    if (!error)
        error = trial_time_peer(trial, contender, &row->peer_ms);
    row->peer = "cuBLAS getrfBatched + getrsBatched";
    (void)cudaFree(memory);
    return error;
}

static gpusolve_error run_size(const struct bench *bench, struct vendor *vendor, int64_t n)
{
    int64_t count = bench->settings->count;
    struct trial trial;
    struct bench_row row;
    gpusolve_error error =
        trial_open(&trial, bench, n, count ? count : larger(SUITE_ELEMENTS / (n * n), 1));
    if (!error)
        error = trial_start_row(&trial, false, &row);
    if (!error && trial_wants_peer(&trial))
        error = time_peer(&trial, vendor, &row);
    if (!error)
        bench_print(bench->output, &row);
    trial_close(&trial);
    return error;
}

gpusolve_error bench_batch(const struct bench *bench)
{
    const struct size_list *sizes = &bench->settings->sizes;
    struct vendor *vendor = vendor_create();
    gpusolve_error error = vendor
                               ? GPUSOLVE_SUCCESS
                               : message_set(GPUSOLVE_ERROR_MEMORY, "no host memory for the peer");
    for (int64_t i = 0; !error && i < sizes->count; i++)
        error = run_size(bench, vendor, sizes->sizes[i]);
    vendor_destroy(vendor);
    return error;
}
