#include "backend/cuda/lu/select.h"

#include "common/integer.h"

/* Shared memory sets how many blocks fit on a multiprocessor; their threads should fill it. */
static int threads_for(const struct card *card, int64_t n, int64_t blocks, int64_t bytes, int most)
{
    int64_t resident =
        smaller(card->shared_bytes / bytes, divide_up(blocks, card->multiprocessors));
    int64_t wanted =
        larger(divide_up(n, STRIP_ROWS_PER_THREAD), THREADS_PER_MULTIPROCESSOR / resident);
    int threads = 64;
    while (threads < wanted && threads < most)
        threads *= 2;
    return threads;
}

static bool fits_in_block(const struct card *card, const struct problem *problem,
                          struct tiling *tiling)
{
    size_t element = gpusolve_type_size(problem->type);
    if (problem_is_factored(problem) || problem->n > BLOCK_MAX_THREADS / 2 * STRIP_ROWS_PER_THREAD)
        return false;
    /* A and B, the pivots' inverses, and the pivots. */
    int64_t elements = tiling_shared_ld(problem->n, element) * (problem->n + problem->nrhs) +
                       tiling_padded(problem->n);
    int64_t bytes = elements * (int64_t)element + problem->n * (int64_t)sizeof(int32_t);
    if (bytes > card_shared_room(card))
        return false;
    int threads = threads_for(card, problem->n, problem->count, bytes, BLOCK_MAX_THREADS);
    *tiling = (struct tiling){TILING_WHOLE, threads, (int)bytes, STRIP};
    return true;
}

struct tiling lu_tiling(const struct card *card, const struct problem *problem)
{
    struct tiling tiling;
    if (fits_in_block(card, problem, &tiling))
        return tiling;
    size_t element = gpusolve_type_size(problem->type);
    for (int width = WIDEST_TILE; width >= NARROWEST_SHARED_TILE; width /= 2) {
        int64_t bytes = tiling_tile_bytes(element, problem->n, width);
        if (bytes > card_shared_room(card))
            continue;
        int64_t tiles = problem->count * tiling_tiles(problem->n + problem->nrhs, width);
        int threads = threads_for(card, problem->n, tiles, bytes, TILED_MAX_THREADS);
        return (struct tiling){TILING_SHARED, threads, (int)bytes, width};
    }
    int64_t squares = (2 * tiling_square_ld(WIDEST_TILE) + 1) * (int64_t)element * WIDEST_TILE;
    return (struct tiling){TILING_GLOBAL, TILED_MAX_THREADS, (int)squares, WIDEST_TILE};
}

/* The warp kernel balances rows alone. */
static bool fits_in_warp(const struct problem *problem)
{
    return problem->n <= WARP_MAX_N && !problem->equilibrate &&
           (problem->nrhs - WARP_MAX_RHS) / WARP_MAX_RHS_PER_SYSTEM <= problem->count;
}

static bool is_large(const struct problem *problem)
{
    int64_t least = problem_is_factored(problem)     ? LARGE_FACTORED_MIN_N
                    : problem->type == GPUSOLVE_C128 ? LARGE_MIN_N / 2
                                                     : LARGE_MIN_N;
    return problem->n > least &&
           (problem->count <= larger(LARGE_MOST_SYSTEMS, problem->n / LARGE_ROWS_PER_SYSTEM) ||
            problem->n > LARGE_ALWAYS_N);
}

static bool goes_to_vendor(const struct card *card, const struct problem *problem)
{
    if (problem->engine != GPUSOLVE_ENGINE_AUTO || !card->has_vendor)
        return problem->engine == GPUSOLVE_ENGINE_VENDOR;
    /* Without clusters, our panels are too slow. */
    if (!card_has_clusters(card) && is_large(problem))
        return true;
    /* With given factors, the blocked kernels have no factorisation in which to gain. */
    if (problem_is_factored(problem))
        return !fits_in_warp(problem) && !is_large(problem);
    /* There the engines are level, and the checks cost ours a transposition more. The vendor would
     * need a copy of a row-major matrix. */
    return problem->type == GPUSOLVE_C128 && problem->n >= C128_VENDOR_MIN_N && problem->check &&
           !problem->a.is_row_major;
}

static bool is_plain(const struct problem *problem)
{
    return !problem->check && !problem->equilibrate && !problem->factors.data;
}

/* For the solvers that work on a copy, or in the caller's array. */
static struct storage copied(const struct problem *problem, bool may_be_row_major)
{
    const struct operand *own = problem_workable(problem);
    /* Kernels count within a tile in 32 bits. */
    bool is_in_place =
        own && own->ld < INT32_MAX / WIDEST_TILE && (may_be_row_major || !own->is_row_major);
    return (struct storage){.home = is_in_place ? HOME_IN_PLACE : HOME_WORKSPACE,
                            .row_words = LU_ROW_WORDS,
                            .is_row_major =
                                may_be_row_major && (is_in_place ? own : &problem->a)->is_row_major,
                            .is_copied = true};
}

static struct route select_vendor(const struct card *card, const struct problem *problem,
                                  size_t budget)
{
    struct route route = {LU_CUBLAS, GPUSOLVE_ENGINE_VENDOR, *card,
                          .storage = copied(problem, false), .calls_vendor = true};
    route.storage.is_for_vendor = true;
    struct storage for_one = route.storage;
    /* cuBLAS's batched calls follow pointers on the device themselves. A plan may get another ld.
     */
    const struct operand *factors = &problem->factors;
    if (problem_is_factored(problem) && factors->lookup == LOOKUP_POINTER &&
        !factors->is_row_major && factors->ld < INT32_MAX / WIDEST_TILE && !problem->is_planned)
        route.storage.home = HOME_GIVEN;
    route.round = round_within(problem, &route.storage, (size_t)problem->n * sizeof(int32_t),
                               budget < BATCHED_WORKSPACE_BYTES ? budget : BATCHED_WORKSPACE_BYTES);
    if (problem->n > BATCHED_MAX_N || route.round == 1 ||
        route.round * BATCHED_ROWS_PER_SYSTEM < problem->n) {
        route.size_class = LU_CUSOLVER;
        route.storage = for_one;
        route.round = 1;
    }
    return route;
}

static struct route select_blocked(const struct card *card, const struct problem *problem)
{
    struct tiling tiling = lu_tiling(card, problem);
    return (struct route){
        .size_class = tiling.kind != TILING_WHOLE ? LU_TILED
                      : is_plain(problem)         ? LU_BLOCK_PLAIN
                                                  : LU_BLOCK,
        .engine = GPUSOLVE_ENGINE_NATIVE,
        .card = *card,
        .tiling = tiling,
        .storage = {.home = problem_is_factored(problem) ? HOME_GIVEN : HOME_WORKSPACE,
                    .row_words = LU_BLOCKED_ROW_WORDS},
        .round = problem->count,
    };
}

static struct route select_any(const struct card *card, const struct problem *problem,
                               size_t budget)
{
    if (goes_to_vendor(card, problem))
        return select_vendor(card, problem, budget);
    if (is_large(problem))
        return (struct route){LU_LARGE,
                              GPUSOLVE_ENGINE_NATIVE,
                              *card,
                              .storage = copied(problem, !problem_is_factored(problem)),
                              .calls_vendor = true,
                              .round = 1};
    if (fits_in_warp(problem))
        return (struct route){problem->nrhs == 1 && is_plain(problem) ? LU_WARP_PLAIN : LU_WARP,
                              GPUSOLVE_ENGINE_NATIVE, *card, .round = problem->count};
    struct route route = select_blocked(card, problem);
    if (route.size_class != LU_BLOCK_PLAIN)
        route.round = round_within(problem, &route.storage, 0, budget);
    return route;
}

/* A group gets the blocked kernels, which need no clusters. */
static bool joins_group(const struct problem *member)
{
    return member->n <= MIXED_MAX_N && member->engine != GPUSOLVE_ENGINE_VENDOR;
}

const struct selector lu_selector = {select_any, joins_group, select_blocked};
