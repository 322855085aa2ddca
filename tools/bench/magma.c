#include "bench/peers.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "bench/magma_library.h"
#include "common/layout.h"

/* Above this, ?getrf_batched prints advice against itself to stdout. */
enum { BATCHED_MAX_N = 2048 };

struct magma_queue *magma_open(const struct magma *magma, int device)
{
    struct magma_queue *queue = NULL;
    check_vendor(magma->init(), "magma_init");
    magma->queue_create(device, &queue, __func__, "gpusolve bench", 0);
    return queue;
}

void magma_close(const struct magma *magma, struct magma_queue *queue)
{
    if (magma->queue_destroy)
        magma->queue_destroy(queue, __func__, "gpusolve bench", 0);
}

static void factor(const struct batch *batch, const struct batched_peer *peer)
{
    const struct bench *bench = peer->library;
    int n = (int)batch->n;
    check_vendor(bench->settings->magma->getrf(n, n, peer->a, n, peer->pivot_pointers, peer->info,
                                               (int)batch->count, bench->magma_queue),
                 "MAGMA's getrf_batched");
}

static void solve(const struct batch *batch, const struct batched_peer *peer)
{
    const struct bench *bench = peer->library;
    int n = (int)batch->n;
    check_vendor(bench->settings->magma->getrs(MAGMA_NO_TRANSPOSE, n, (int)batch->nrhs, peer->a, n,
                                               peer->pivot_pointers, peer->x, n, (int)batch->count,
                                               bench->magma_queue),
                 "MAGMA's getrs_batched");
}

static void factor_and_solve(const struct batch *batch, const struct batched_peer *peer)
{
    const struct bench *bench = peer->library;
    int n = (int)batch->n;
    check_vendor(bench->settings->magma->gesv(n, (int)batch->nrhs, peer->a, n, peer->pivot_pointers,
                                              peer->x, n, peer->info, (int)batch->count,
                                              bench->magma_queue),
                 "MAGMA's gesv_batched");
}

static void factor_definite(const struct batch *batch, const struct batched_peer *peer)
{
    const struct bench *bench = peer->library;
    int n = (int)batch->n;
    check_vendor(bench->settings->magma->potrf(MAGMA_LOWER, n, peer->a, n, peer->info,
                                               (int)batch->count, bench->magma_queue),
                 "MAGMA's potrf_batched");
}

static void solve_definite(const struct batch *batch, const struct batched_peer *peer)
{
    const struct bench *bench = peer->library;
    int n = (int)batch->n;
    check_vendor(bench->settings->magma->potrs(MAGMA_LOWER, n, (int)batch->nrhs, peer->a, n,
                                               peer->x, n, (int)batch->count, bench->magma_queue),
                 "MAGMA's potrs_batched");
}

/* Its workspaces take up to four bytes a row, and are counted in an int. */
static bool count_fits(const struct batch *batch)
{
    if (batch->count * (batch->n + 4) < INT32_MAX / 4)
        return true;
    message_print("MAGMA is not timed at n = %" PRId64 ": too many systems for its integers",
                  batch->n);
    return false;
}

static void time_route(struct trial *trial, struct batched_peer peer, const char *calls,
                       struct bench_row *row)
{
    char name[BENCH_NAME_SIZE];
    const struct magma *magma = trial->bench->settings->magma;
    (void)snprintf(name, sizeof name, "%s %s", magma->name, calls);
    for (char *mark = name; *mark; mark++)
        if (*mark == '?')
            *mark = magma->letter;
    peer.name = name;
    peer.library = trial->bench;
    peer.has_own_stream = true;
    bench_add_peer(row, name, time_batched_peer(trial, peer));
}

static void time_definite(struct trial *trial, struct bench_row *row)
{
    static const struct route_names calls = {"?potrf_batched", "?potrs_batched",
                                             "?potrf_batched + ?potrs_batched"};
    const struct magma *magma = trial->bench->settings->magma;
    if (magma->potrf && magma->potrs)
        time_route(trial, (struct batched_peer){.factor = factor_definite, .solve = solve_definite},
                   name_for_task(trial, calls), row);
    else
        message_print("MAGMA is not timed: it does not export magma_%cpotr%c_batched",
                      magma->letter, magma->potrf ? 's' : 'f');
}

void time_magma_batched(struct trial *trial, struct bench_row *row)
{
    static const struct route_names calls = {"?getrf_batched", "?getrs_batched",
                                             "?getrf_batched + ?getrs_batched"};
    const struct bench_settings *settings = trial->bench->settings;
    if (trial->batch.n > BATCHED_MAX_N) {
        message_print("MAGMA is not timed at n = %" PRId64 ": its batched calls are for n up to %d",
                      trial->batch.n, BATCHED_MAX_N);
        return;
    }
    if (!count_fits(&trial->batch))
        return;
    if (settings->method == GPUSOLVE_CHOLESKY) {
        time_definite(trial, row);
        return;
    }
    time_route(trial, (struct batched_peer){.factor = factor, .solve = solve},
               name_for_task(trial, calls), row);
    if (settings->magma->gesv && trial_times_both_steps(trial))
        time_route(trial, (struct batched_peer){.solve = factor_and_solve}, "?gesv_batched", row);
}

/* The arrays of a mixed call, on the device. */
struct mixed {
    void **a;
    int **pivot_pointers;
    int *sizes, *pivots, *info;
    void *workspace;
    int bytes; /* of the workspace. If it is negative, a call only sets it */
};

static void factor_mixed(const struct trial *trial, void *own)
{
    struct mixed *m = own;
    const struct bench *bench = trial->bench;
    int n = (int)trial->batch.n;
    check_vendor(bench->settings->magma->getrf_mixed(
                     m->sizes, m->sizes, n, n, n, n * n, m->a, m->sizes, m->pivot_pointers, m->info,
                     m->workspace, &m->bytes, (int)trial->batch.count, bench->magma_queue),
                 "MAGMA's getrf_vbatched");
    check_cuda(cudaDeviceSynchronize(), "running the peer");
}

/* MAGMA has no solve for mixed sizes, so ours gives the answers by which its factors are judged. */
static void solve_mixed(const struct trial *trial, void *own)
{
    const struct mixed *mixed = own;
    gpusolve_options options = {.size = sizeof options,
                                .flags = GPUSOLVE_NO_CHECK | GPUSOLVE_GRAPHS_OFF,
                                .stream = trial->batch.stream};
    for (int64_t i = 0; i < trial->batch.count; i++) {
        const gpusolve_system *system = &trial->systems[i];
        gpusolve_batch one = {.size = sizeof one,
                              .type = trial->batch.type,
                              .n = system->n,
                              .nrhs = system->nrhs,
                              .count = 1,
                              .b = system->b,
                              .x = system->x,
                              .lu = (void *)system->a,
                              .pivots = mixed->pivots + i * trial->batch.n};
        check(gpusolve_solve_factored(trial->bench->context, &one, GPUSOLVE_NO_TRANSPOSE,
                                      trial->batch.results + i, &options));
    }
}

static size_t lay_out(struct mixed *mixed, const struct batch *batch, void *base)
{
    struct layout layout = {base, 0};
    size_t count = (size_t)batch->count;
    mixed->a = layout_take(&layout, count * sizeof *mixed->a);
    mixed->pivot_pointers = layout_take(&layout, count * sizeof *mixed->pivot_pointers);
    mixed->sizes = layout_take(&layout, count * sizeof *mixed->sizes);
    mixed->pivots = layout_take(&layout, count * (size_t)batch->n * sizeof *mixed->pivots);
    mixed->info = layout_take(&layout, count * sizeof *mixed->info);
    mixed->workspace = layout_take(&layout, (size_t)mixed->bytes);
    return layout.size;
}

static void upload_members(const struct trial *trial, const struct mixed *mixed)
{
    size_t count = (size_t)trial->batch.count;
    const void **a = host_allocate(count * sizeof *a);
    int *sizes = host_allocate(count * sizeof *sizes);
    for (size_t i = 0; i < count; i++) {
        a[i] = trial->systems[i].a;
        sizes[i] = (int)trial->systems[i].n;
    }
    check_cuda(launch_fill_pointers(trial->batch.stream, (void **)mixed->pivot_pointers,
                                    trial->batch.count, mixed->pivots,
                                    trial->batch.n * (int64_t)sizeof *mixed->pivots),
               "preparing the peer");
    trial_copy(trial, mixed->a, a, count * sizeof *a);
    trial_copy(trial, mixed->sizes, sizes, count * sizeof *sizes);
    free(a);
    free(sizes);
}

void time_magma_mixed(struct trial *trial, struct bench_row *row)
{
    const struct bench_settings *settings = trial->bench->settings;
    const struct magma *magma = settings->magma;
    if (!magma->getrf_mixed) {
        message_print("MAGMA is not timed: this one does not export magma_%c" MAGMA_GETRF_MIXED,
                      magma->letter);
        return;
    }
    if (!count_fits(&trial->batch))
        return;
    struct mixed mixed = {.bytes = -1};
    factor_mixed(trial, &mixed);
    void *memory = device_allocate(lay_out(&mixed, &trial->batch, NULL), "preparing the peer");
    lay_out(&mixed, &trial->batch, memory);
    upload_members(trial, &mixed);
    char name[BENCH_NAME_SIZE];
    (void)snprintf(name, sizeof name, "%s %c" MAGMA_GETRF_MIXED ", factors only", magma->name,
                   magma->letter);
    struct contender contender = {
        .run = factor_mixed, .own = &mixed, .repeats = settings->repeats, .finish = solve_mixed};
    bench_add_peer(row, name, trial_time_peer(trial, name, contender));
    (void)cudaFree(memory);
}
