#include "bench/peers.h"

#include <math.h>

#include "bench/vendor_table.h"
#include "common/clock.h"
#include "common/element.h"
#include "common/layout.h"

enum { PRODUCT_REPEATS = 4 };

struct peer {
    cublasHandle_t handle;
    void *a_pointers, *x_pointers;
    int32_t *pivots, *info;
};

static gpusolve_error open_handle(cublasHandle_t *handle, cudaStream_t stream)
{
    gpusolve_error error = check_vendor(VENDOR(cublasCreate)(handle), "cublasCreate");
    if (error)
        *handle = NULL;
    return error ? error
                 : check_vendor(VENDOR(cublasSetStream)(*handle, stream), "cublasSetStream");
}

static void close_handle(cublasHandle_t handle)
{
    if (handle)
        (void)VENDOR(cublasDestroy)(handle);
}

static size_t lay_out(struct peer *peer, const struct batch *batch, void *base)
{
    struct layout layout = {base, 0};
    size_t count = (size_t)batch->count;
    peer->a_pointers = layout_take(&layout, count * sizeof(void *));
    peer->x_pointers = layout_take(&layout, count * sizeof(void *));
    peer->pivots = layout_take(&layout, count * (size_t)batch->n * sizeof *peer->pivots);
    peer->info = layout_take(&layout, count * sizeof *peer->info);
    return layout.size;
}

static gpusolve_error run_batched(const struct trial *trial, void *own)
{
    const struct peer *peer = own;
    const struct batch *batch = &trial->batch;
    int n = (int)batch->n, count = (int)batch->count, bad_argument = 0;
    int status = TYPED(batch->type, cublas, getrfBatched, peer->handle, n, peer->a_pointers, n,
                       peer->pivots, peer->info, count);
    if (!status)
        status =
            TYPED(batch->type, cublas, getrsBatched, peer->handle, CUBLAS_OP_N, n, (int)batch->nrhs,
                  peer->a_pointers, n, peer->pivots, peer->x_pointers, n, &bad_argument, count);
    return check_vendor(status, "cuBLAS's getrfBatched or getrsBatched");
}

gpusolve_error time_batched(struct trial *trial, struct bench_row *row)
{
    const struct batch *batch = &trial->batch;
    int64_t column = batch->n * (int64_t)gpusolve_type_size(batch->type);
    struct peer peer = {0};
    struct contender contender = {
        .run = run_batched, .own = &peer, .repeats = trial->bench->settings->repeats};
    void *memory = NULL;
    cudaError_t status = cudaMalloc(&memory, lay_out(&peer, batch, NULL));
    lay_out(&peer, batch, memory);
    if (!status)
        status = launch_fill_pointers(batch->stream, peer.a_pointers, batch->count, batch->a,
                                      batch->n * column);
    if (!status)
        status = launch_fill_pointers(batch->stream, peer.x_pointers, batch->count, batch->x,
                                      batch->nrhs * column);
    gpusolve_error error = check_cuda(status, "preparing the peer");
    if (!error)
        error = open_handle(&peer.handle, batch->stream);
    if (!error)
        error = trial_time_peer(trial, contender, &row->peer_ms);
    row->peer = "cuBLAS getrfBatched + getrsBatched";
    close_handle(peer.handle);
    (void)cudaFree(memory);
    return error;
}

gpusolve_error time_product(const struct trial *trial, double *ms)
{
    _Alignas(16) static const float singles[] = {-1, 0, 1, 0};
    _Alignas(16) static const double doubles[] = {-1, 0, 1, 0};
    const struct batch *batch = &trial->batch;
    const void *minus_one = type_is_single(batch->type) ? (const void *)singles : doubles;
    const void *one = type_is_single(batch->type) ? (const void *)&singles[2] : &doubles[2];
    int n = (int)batch->n;
    cublasHandle_t handle = NULL;
    gpusolve_error error = open_handle(&handle, batch->stream);
    *ms = INFINITY;
    for (int i = 0; !error && i < PRODUCT_REPEATS; i++) {
        double start = clock_seconds();
        int status = TYPED(batch->type, cublas, gemm, handle, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n,
                           minus_one, batch->a, n, batch->b, n, one, batch->x, n);
        error = status ? check_vendor(status, "cuBLAS's gemm") : trial_wait(trial);
        *ms = fmin(*ms, 1e3 * (clock_seconds() - start));
    }
    close_handle(handle);
    return error;
}
