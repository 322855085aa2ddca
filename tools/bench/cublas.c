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

static cublasHandle_t open_handle(cudaStream_t stream)
{
    cublasHandle_t handle = NULL;
    check_vendor(VENDOR(cublasCreate)(&handle), "cublasCreate");
    check_vendor(VENDOR(cublasSetStream)(handle, stream), "cublasSetStream");
    return handle;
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

static void run_batched(const struct trial *trial, void *own)
{
    const struct peer *peer = own;
    const struct batch *batch = &trial->batch;
    int n = (int)batch->n, count = (int)batch->count, bad_argument = 0;
    check_vendor(TYPED(batch->type, cublas, getrfBatched, peer->handle, n, peer->a_pointers, n,
                       peer->pivots, peer->info, count),
                 "cuBLAS's getrfBatched");
    check_vendor(TYPED(batch->type, cublas, getrsBatched, peer->handle, CUBLAS_OP_N, n,
                       (int)batch->nrhs, peer->a_pointers, n, peer->pivots, peer->x_pointers, n,
                       &bad_argument, count),
                 "cuBLAS's getrsBatched");
}

void time_batched(struct trial *trial, struct bench_row *row)
{
    const char *doing = "preparing the peer";
    const struct batch *batch = &trial->batch;
    int64_t column = batch->n * (int64_t)gpusolve_type_size(batch->type);
    struct peer peer = {.handle = open_handle(batch->stream)};
    struct contender contender = {
        .run = run_batched, .own = &peer, .repeats = trial->bench->settings->repeats};
    void *memory = device_allocate(lay_out(&peer, batch, NULL), doing);
    lay_out(&peer, batch, memory);
    check_cuda(launch_fill_pointers(batch->stream, peer.a_pointers, batch->count, batch->a,
                                    batch->n * column),
               doing);
    check_cuda(launch_fill_pointers(batch->stream, peer.x_pointers, batch->count, batch->x,
                                    batch->nrhs * column),
               doing);
    row->peer = "cuBLAS getrfBatched + getrsBatched";
    row->peer_ms = trial_time_peer(trial, contender);
    (void)VENDOR(cublasDestroy)(peer.handle);
    (void)cudaFree(memory);
}

double time_product(const struct trial *trial)
{
    _Alignas(16) static const float singles[] = {-1, 0, 1, 0};
    _Alignas(16) static const double doubles[] = {-1, 0, 1, 0};
    const struct batch *batch = &trial->batch;
    const void *minus_one = type_is_single(batch->type) ? (const void *)singles : doubles;
    const void *one = type_is_single(batch->type) ? (const void *)&singles[2] : &doubles[2];
    int n = (int)batch->n;
    cublasHandle_t handle = open_handle(batch->stream);
    double ms = INFINITY;
    for (int i = 0; i < PRODUCT_REPEATS; i++) {
        double start = clock_seconds();
        check_vendor(TYPED(batch->type, cublas, gemm, handle, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n,
                           minus_one, batch->a, n, batch->b, n, one, batch->x, n),
                     "cuBLAS's gemm");
        trial_wait(trial);
        ms = fmin(ms, 1e3 * (clock_seconds() - start));
    }
    (void)VENDOR(cublasDestroy)(handle);
    return ms;
}
