/* The batched calls of cuBLAS, with the two of cuSOLVER, and its matrix product. */
#include "bench/peers.h"

#include <math.h>

#include "bench/vendor_table.h"
#include "common/clock.h"
#include "common/element.h"
#include "common/integer.h"

enum { PRODUCT_REPEATS = 4, MATINV_MAX_N = 32 };
/* Some releases' batched triangular solves take no more systems than this in one call. */
enum { MOST_TRIANGLES = 524280 };

struct handles {
    cublasHandle_t blas;
    cusolverDnHandle_t solver;
};

/* 1 or -1 in the type. */
static const void *unit_of(gpusolve_type type, bool is_negative)
{
    _Alignas(16) static const float singles[2][2] = {{1, 0}, {-1, 0}};
    _Alignas(16) static const double doubles[2][2] = {{1, 0}, {-1, 0}};
    return type_is_single(type) ? (const void *)singles[is_negative] : doubles[is_negative];
}

static const struct handles *handles_of(const struct batched_peer *peer)
{
    return peer->library;
}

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
    check_vendor(TYPED(batch->type, cublas, getrfBatched, handles_of(peer)->blas, n,
                       (void *)peer->a, n, peer->pivots, peer->info, (int)batch->count),
                 "cuBLAS's getrfBatched");
}

static void solve(const struct batch *batch, const struct batched_peer *peer)
{
    int n = (int)batch->n, bad_argument = 0;
    check_vendor(TYPED(batch->type, cublas, getrsBatched, handles_of(peer)->blas, CUBLAS_OP_N, n,
                       (int)batch->nrhs, (void *)peer->a, n, peer->pivots, (void *)peer->x, n,
                       &bad_argument, (int)batch->count),
                 "cuBLAS's getrsBatched");
}

static void invert_factors(const struct batch *batch, const struct batched_peer *peer)
{
    int n = (int)batch->n;
    check_vendor(TYPED(batch->type, cublas, getriBatched, handles_of(peer)->blas, n,
                       (void *)peer->a, n, peer->pivots, (void *)peer->x, n, peer->info,
                       (int)batch->count),
                 "cuBLAS's getriBatched");
}

static void invert(const struct batch *batch, const struct batched_peer *peer)
{
    int n = (int)batch->n;
    check_vendor(TYPED(batch->type, cublas, matinvBatched, handles_of(peer)->blas, n,
                       (void *)peer->a, n, (void *)peer->x, n, peer->info, (int)batch->count),
                 "cuBLAS's matinvBatched");
}

static void factor_definite(const struct batch *batch, const struct batched_peer *peer)
{
    int n = (int)batch->n;
    for (int64_t first = 0; first < batch->count; first += MOST_TRIANGLES)
        check_vendor(TYPED(batch->type, cusolverDn, potrfBatched, handles_of(peer)->solver,
                           CUBLAS_FILL_MODE_LOWER, n, (void *)(peer->a + first), n,
                           peer->info + first, (int)smaller(batch->count - first, MOST_TRIANGLES)),
                     "cuSOLVER's potrfBatched");
}

static void solve_one_column(const struct batch *batch, const struct batched_peer *peer)
{
    int n = (int)batch->n;
    for (int64_t first = 0; first < batch->count; first += MOST_TRIANGLES)
        check_vendor(TYPED(batch->type, cusolverDn, potrsBatched, handles_of(peer)->solver,
                           CUBLAS_FILL_MODE_LOWER, n, 1, (void *)(peer->a + first), n,
                           (void *)(peer->x + first), n, peer->info,
                           (int)smaller(batch->count - first, MOST_TRIANGLES)),
                     "cuSOLVER's potrsBatched");
}

static void solve_triangles(const struct batch *batch, const struct batched_peer *peer)
{
    int n = (int)batch->n;
    for (int64_t first = 0; first < batch->count; first += MOST_TRIANGLES) {
        for (int pass = 0; pass < 2; pass++)
            check_vendor(TYPED(batch->type, cublas, trsmBatched, handles_of(peer)->blas,
                               CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_LOWER,
                               pass ? CUBLAS_OP_C : CUBLAS_OP_N, CUBLAS_DIAG_NON_UNIT, n,
                               (int)batch->nrhs, unit_of(batch->type, false),
                               (void *)(peer->a + first), n, (void *)(peer->x + first), n,
                               (int)smaller(batch->count - first, MOST_TRIANGLES)),
                         "cuBLAS's trsmBatched");
    }
}

static struct batched_peer solving_route(const struct trial *trial)
{
    static const struct route_names lu = {"cuBLAS getrfBatched", "cuBLAS getrsBatched",
                                          "cuBLAS getrfBatched + getrsBatched"},
                                    one_column = {"cuSOLVER potrfBatched", "cuSOLVER potrsBatched",
                                                  "cuSOLVER potrfBatched + potrsBatched"},
                                    columns = {"cuSOLVER potrfBatched", "cuBLAS trsmBatched",
                                               "cuSOLVER potrfBatched + cuBLAS trsmBatched"};
    if (trial->bench->settings->method == GPUSOLVE_LU)
        return (struct batched_peer){name_for_task(trial, lu), .factor = factor, .solve = solve};
    bool has_one = trial->batch.nrhs == 1;
    return (struct batched_peer){name_for_task(trial, has_one ? one_column : columns),
                                 .factor = factor_definite,
                                 .solve = has_one ? solve_one_column : solve_triangles};
}

void time_batched(struct trial *trial, struct bench_row *row)
{
    struct handles handles = {.blas = open_handle(trial->batch.stream)};
    check_vendor(VENDOR(cusolverDnCreate)(&handles.solver), "cusolverDnCreate");
    check_vendor(VENDOR(cusolverDnSetStream)(handles.solver, trial->batch.stream),
                 "cusolverDnSetStream");
    struct batched_peer routes[] = {
        solving_route(trial),
        {"cuBLAS getrfBatched + getriBatched", .factor = factor, .solve = invert_factors},
        {"cuBLAS matinvBatched", .solve = invert}};
    bool inverts = trial->bench->settings->task == BENCH_INVERT;
    int count = !inverts ? 1 : trial->batch.n > MATINV_MAX_N ? 2 : 3;
    for (int i = 0; i < count; i++) {
        routes[i].library = &handles;
        double ms = time_batched_peer(trial, routes[i]);
        if (i == 0) {
            row->peer = routes[i].name;
            row->peer_ms = ms;
        } else {
            bench_add_peer(row, routes[i].name, ms);
        }
    }
    (void)VENDOR(cusolverDnDestroy)(handles.solver);
    (void)VENDOR(cublasDestroy)(handles.blas);
}

double time_product(const struct trial *trial)
{
    const struct batch *batch = &trial->batch;
    const void *minus_one = unit_of(batch->type, true), *one = unit_of(batch->type, false);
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
