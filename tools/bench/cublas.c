#include "bench/peers.h"

#include <math.h>

#include "bench/vendor_table.h"
#include "common/clock.h"
#include "common/element.h"

enum { PRODUCT_REPEATS = 4 };

static cublasHandle_t open_handle(cudaStream_t stream)
{
    cublasHandle_t handle = NULL;
    check_vendor(VENDOR(cublasCreate)(&handle), "cublasCreate");
    check_vendor(VENDOR(cublasSetStream)(handle, stream), "cublasSetStream");
    return handle;
}

static void factor(const struct batch *batch, const struct batched_peer *peer)
{
    int n = (int)batch->n;
    check_vendor(TYPED(batch->type, cublas, getrfBatched, (void *)peer->library, n, (void *)peer->a,
                       n, peer->pivots, peer->info, (int)batch->count),
                 "cuBLAS's getrfBatched");
}

static void solve(const struct batch *batch, const struct batched_peer *peer)
{
    int n = (int)batch->n, bad_argument = 0;
    check_vendor(TYPED(batch->type, cublas, getrsBatched, (void *)peer->library, CUBLAS_OP_N, n,
                       (int)batch->nrhs, (void *)peer->a, n, peer->pivots, (void *)peer->x, n,
                       &bad_argument, (int)batch->count),
                 "cuBLAS's getrsBatched");
}

void time_batched(struct trial *trial, struct bench_row *row)
{
    static const char *const names[] = {[GPUSOLVE_TASK_SOLVE] =
                                            "cuBLAS getrfBatched + getrsBatched",
                                        [GPUSOLVE_TASK_FACTOR] = "cuBLAS getrfBatched",
                                        [GPUSOLVE_TASK_SOLVE_FACTORED] = "cuBLAS getrsBatched"};
    cublasHandle_t handle = open_handle(trial->batch.stream);
    row->peer = names[trial->bench->settings->task];
    row->peer_ms = time_batched_peer(
        trial, (struct batched_peer){
                   .name = row->peer, .library = handle, .factor = factor, .solve = solve});
    (void)VENDOR(cublasDestroy)(handle);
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
