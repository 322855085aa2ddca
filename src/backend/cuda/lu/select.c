#include "backend/cuda/lu/select.h"

#include "backend/cuda/lu/attempts/sizes.h"
#include "backend/cuda/lu/panels.h"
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
    /* Too many of these would fail the first screen, and only the tiles have a second. */
    if (problem->type == GPUSOLVE_F32 && problem->n > F32_SCREENED_BLOCK_MAX_N &&
        problem->screens && !problem_keeps_factors(problem) && problem->count >= TILED_CROWD)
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
    /* There the engines are level, and the checks cost ours a transposition more. The vendor would
     * need a copy of a row-major matrix. */
    return problem->type == GPUSOLVE_C128 && problem->n >= C128_VENDOR_MIN_N && problem->check &&
           !problem->a.is_row_major && !problem_is_factored(problem);
}

static bool is_plain(const struct problem *problem)
{
    return !problem->check && !problem->equilibrate && !problem->factors.data &&
           !problem->logdets.data && !problem_inverts(problem);
}

static struct problem with_probes(const struct problem *problem, int probes)
{
    struct problem wider = *problem;
    wider.nrhs += probes;
    return wider;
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
                            .probes = stage_probes(problem),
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
    route.round = vendor_round(problem, &route.storage, budget);
    if (route.round == 1) {
        route.size_class = LU_CUSOLVER;
        route.storage = for_one;
    }
    return route;
}

/* `in_tiles` counts the probes that the tiling must have room for. */
static struct route blocked(const struct card *card, const struct problem *problem, int32_t probes,
                            int in_tiles)
{
    struct problem wider = with_probes(problem, in_tiles);
    struct tiling tiling = lu_tiling(card, &wider);
    return (struct route){
        .size_class = tiling.kind != TILING_WHOLE ? LU_TILED
                      : is_plain(problem)         ? LU_BLOCK_PLAIN
                                                  : LU_BLOCK,
        .engine = GPUSOLVE_ENGINE_NATIVE,
        .card = *card,
        .tiling = tiling,
        .storage = {.home = problem_is_factored(problem) ? HOME_GIVEN : HOME_WORKSPACE,
                    .row_words = LU_BLOCKED_ROW_WORDS,
                    .probes = probes},
        .round = problem->count,
        /* At these sizes the first screen is too strict for single precision. Kept factors are no
         * longer as the kernel left them, and a transposed solve works where the residuals are. */
        .corrects = probes && tiling.kind != TILING_WHOLE && type_is_single(problem->type) &&
                    problem->nrhs > 0 && !problem_keeps_factors(problem) &&
                    !problem->logdets.data && problem->transpose == GPUSOLVE_NO_TRANSPOSE,
    };
}

static struct route select_blocked(const struct card *card, const struct problem *problem)
{
    return blocked(card, problem, stage_probes(problem), stage_probes(problem));
}

/* Without checks, an attempt pays where the plain kernels would leave many lanes idle, or read in
 * narrow words. A warp's plain kernel is one launch, which counts for more in a small batch. */
static bool attempt_beats_plain(const struct problem *problem)
{
    int64_t n = problem->n;
    bool suits = (n > 1 && n <= THREAD_MAX_N) || (n > 8 && n <= 12) || (n > 16 && n <= 20);
    return problem->type == GPUSOLVE_F64 &&
           (n > WARP_MAX_N || (suits && problem->count >= PENDING_LIST_MIN_COUNT));
}

static struct tiling slabs(const struct card *card, const struct problem *problem)
{
    return slab_tiling(card, problem, lu_slab_bytes(type_size(problem->type), problem->n));
}

static enum lu_attempt attempt_for_columns(const struct card *card, const struct problem *problem)
{
    if (problem->n <= THREAD_MAX_N)
        return problem->nrhs <= WARP_MAX_RHS && !problem_is_factored(problem) ? LU_IN_THREAD
                                                                              : LU_NO_ATTEMPT;
    /* Slabs are solved in double precision. */
    if (type_is_single(problem->type) && !card->has_fast_doubles)
        return LU_NO_ATTEMPT;
    if (problem->n < SLAB_MIN_N || problem_keeps_factors(problem) || !slabs(card, problem).threads)
        return LU_NO_ATTEMPT;
    struct tiling whole;
    /* Without checks, the other kernels do better where B fits beside A. */
    bool pays = problem->n <= WARP_MAX_N ? problem->check && problem->nrhs >= STRIP
                : problem_is_factored(problem)
                    ? problem->n <= SLAB_GIVEN_LU_MAX_N
                    : !is_plain(problem) || !fits_in_block(card, problem, &whole);
    return pays ? LU_IN_SLABS : LU_NO_ATTEMPT;
}

static bool comes_in_halves(const struct card *card, const struct problem *problem)
{
    return problem->type == GPUSOLVE_F64 && problem->n >= HALVES_MIN_N &&
           problem->n <= HALVES_MAX_N && problem->count > card->multiprocessors &&
           card->architecture >= 90;
}

static enum lu_attempt choose_attempt(const struct card *card, const struct problem *problem)
{
    int64_t n = problem->n;
    if (problem->engine == GPUSOLVE_ENGINE_VENDOR || needs_prepare_stage(problem) ||
        problem->logdets.data || problem->check != problem->screens || is_large(problem))
        return LU_NO_ATTEMPT;
    if (problem->nrhs > 1 || problem_inverts(problem))
        return attempt_for_columns(card, problem);
    if (problem_is_factored(problem)) {
        int64_t bytes = lu_resolve_bytes(type_size(problem->type), n, problem->check,
                                         problem->transpose != GPUSOLVE_NO_TRANSPOSE);
        return problem->nrhs == 1 && bytes <= card_shared_room(card) ? LU_FROM_FACTORS
                                                                     : LU_NO_ATTEMPT;
    }
    if (n <= THREAD_MAX_N)
        return !is_plain(problem) || attempt_beats_plain(problem) ? LU_IN_THREAD : LU_NO_ATTEMPT;
    if (problem_keeps_factors(problem) || problem->nrhs == 0)
        return problem_keeps_factors(problem) && problem->nrhs == 0 && n <= WARP_MAX_N
                   ? LU_IN_ROWS
                   : LU_NO_ATTEMPT;
    if (n <= (problem->type == GPUSOLVE_F64 ? ROWS_MAX_N : WARP_MAX_N))
        return problem->check || attempt_beats_plain(problem) ? LU_IN_ROWS : LU_NO_ATTEMPT;
    if (comes_in_halves(card, problem))
        return LU_IN_HALVES;
    struct problem wider = with_probes(problem, LU_BLOCK_PROBES(type_is_single(problem->type)));
    struct tiling tiling;
    return problem->check && fits_in_block(card, &wider, &tiling) ? LU_IN_BLOCK : LU_NO_ATTEMPT;
}

/* A batch that leaves the card mostly idle waits for the host's launches, not for the kernels. */
static bool goes_at_once(const struct card *card, const struct problem *problem)
{
    int lanes = 1;
    while (lanes < problem->n)
        lanes *= 2;
    /* All warps should be resident. */
    int64_t bytes = LU_WARP_BYTES((int64_t)type_size(problem->type), lanes);
    int64_t warps = type_is_single(problem->type) || card->has_fast_doubles
                        ? smaller(AT_ONCE_WARPS, card->shared_bytes / bytes)
                        : AT_ONCE_SLOW_DOUBLES_WARPS;
    return problem->nrhs == 1 &&
           problem->count <= warps * card->multiprocessors * (WARP_MAX_N / lanes);
}

static struct route select_large(const struct card *card, const struct problem *problem)
{
    struct route route = {LU_LARGE,
                          GPUSOLVE_ENGINE_NATIVE,
                          *card,
                          .storage = copied(problem, !problem_is_factored(problem)),
                          .calls_vendor = true,
                          .round = 1,
                          .multiplies = has_columns_for_product(problem)};
    struct batch batch = batch_of(problem);
    route.refines = route.storage.probes && large_may_refine(&batch, problem->type);
    /* Beside many columns they cost nothing, and an examination costs most. */
    if (route.storage.probes && problem->nrhs > FEW_RHS && !route.refines)
        route.storage.probes = SCREEN_MANY_PROBES;
    /* So many are solved sooner with column-major factors. */
    if (route.multiplies && route.storage.home == HOME_WORKSPACE)
        route.storage.is_row_major = false;
    /* The kernel for a few columns takes factors wherever and however they lie. */
    if (problem_is_factored(problem) && problem->nrhs <= FEW_RHS)
        route.storage.home = HOME_GIVEN;
    return route;
}

static struct route select_any(const struct card *card, const struct problem *problem,
                               size_t budget)
{
    enum lu_attempt attempt = choose_attempt(card, problem);
    if (!attempt && goes_to_vendor(card, problem))
        return select_vendor(card, problem, budget);
    if (is_large(problem))
        return select_large(card, problem);
    bool is_in_warp = fits_in_warp(problem);
    if (is_in_warp && attempt == LU_IN_ROWS && goes_at_once(card, problem))
        return route_in_warp(card, problem, LU_WARP_AT_ONCE, LU_NO_ATTEMPT, budget);
    int warp_class = attempt                                   ? LU_WARP_PENDING
                     : problem->nrhs == 1 && is_plain(problem) ? LU_WARP_PLAIN
                                                               : LU_WARP;
    int in_block = attempt == LU_IN_BLOCK ? LU_BLOCK_PROBES(type_is_single(problem->type)) : 0;
    struct route route = is_in_warp ? route_in_warp(card, problem, warp_class, attempt, budget)
                         : attempt  ? blocked(card, problem, 0, in_block)
                                    : select_blocked(card, problem);
    route.attempt = attempt;
    route.attempt_tiling = attempt == LU_IN_SLABS ? slabs(card, problem) : route.tiling;
    if (!is_in_warp && route.size_class != LU_BLOCK_PLAIN)
        route.round = round_within(problem, &route.storage, 0, budget);
    return route;
}

const struct selector lu_selector = {select_any, select_blocked};
