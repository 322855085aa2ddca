#include "backend/cuda/cholesky/select.h"

#include "backend/cuda/cholesky/sizes.h"

static struct storage storage_of(const struct problem *problem, int32_t probes)
{
    return (struct storage){.home = problem_is_factored(problem) ? HOME_GIVEN
                                    : problem->is_private        ? HOME_IN_PLACE
                                                                 : HOME_WORKSPACE,
                            .probes = probes,
                            .has_whole_a = problem->check && problem->a.triangle != GPUSOLVE_WHOLE,
                            .has_counters = true};
}

static struct route select_vendor(const struct card *card, const struct problem *problem,
                                  size_t budget)
{
    struct route route = {.engine = GPUSOLVE_ENGINE_VENDOR,
                          .card = *card,
                          .storage = storage_of(problem, stage_probes(problem)),
                          .calls_vendor = true};
    route.storage.home = HOME_WORKSPACE;
    route.storage.is_copied = route.storage.is_for_vendor = true;
    route.round = vendor_round(problem, &route.storage, budget);
    route.size_class = route.round > 1 ? CHOLESKY_VENDOR_MANY : CHOLESKY_VENDOR_LONE;
    return route;
}

static struct route tiled(const struct card *card, const struct problem *problem, int32_t probes)
{
    return (struct route){
        .size_class = CHOLESKY_TILED,
        .engine = GPUSOLVE_ENGINE_NATIVE,
        .card = *card,
        .storage = storage_of(problem, probes),
        .round = problem->count,
        /* At these sizes the first screen is too strict for single precision. */
        .corrects = probes && type_is_single(problem->type) && problem->nrhs > 0 &&
                    !problem_keeps_factors(problem) && !problem->logdets.data,
    };
}

static struct route select_tiled(const struct card *card, const struct problem *problem)
{
    return tiled(card, problem, stage_probes(problem));
}

static enum cholesky_attempt choose_attempt(const struct problem *problem, struct tiling chip)
{
    size_t element = type_size(problem->type);
    bool single = type_is_single(problem->type);
    if (problem->equilibrate || problem->check != problem->screens)
        return CHOLESKY_NO_ATTEMPT;
    if (!problem_is_factored(problem)) {
        if (problem->n <= CHOLESKY_THREAD_MAX_N(element) && problem->nrhs <= WARP_MAX_RHS)
            return CHOLESKY_IN_THREAD;
        if (problem->n <= CHOLESKY_ROWS_MAX_N(single) && problem->nrhs <= 1)
            return CHOLESKY_IN_ROWS;
        if (!single && problem->n > CHOLESKY_ROWS_MAX_N(single) &&
            problem->n <= CHOLESKY_SQUARES_MAX_N(type_is_complex(problem->type)) &&
            slab_count(element, single, problem->nrhs, problem->check) <= 1)
            return CHOLESKY_IN_SQUARES;
    }
    return problem->n >= SLAB_MIN_N && problem->n <= SLAB_MAX_THREADS && chip.threads
               ? CHOLESKY_IN_BLOCK
               : CHOLESKY_NO_ATTEMPT;
}

/* Beyond a warp's size, our kernels compute in double precision. */
static bool goes_to_vendor(const struct card *card, const struct problem *problem)
{
    if (problem->engine != GPUSOLVE_ENGINE_AUTO || !card->has_vendor)
        return problem->engine == GPUSOLVE_ENGINE_VENDOR;
    return type_is_single(problem->type) && !card->has_fast_doubles && problem->n > WARP_MAX_N;
}

static struct route select_any(const struct card *card, const struct problem *problem,
                               size_t budget)
{
    if (goes_to_vendor(card, problem))
        return select_vendor(card, problem, budget);
    struct tiling chip =
        slab_tiling(card, problem, cholesky_chip_bytes(type_size(problem->type), problem->n));
    enum cholesky_attempt attempt = choose_attempt(problem, chip);
    struct route route = fits_in_warp(problem)
                             ? route_in_warp(card, problem, CHOLESKY_WARP, attempt, budget)
                             : tiled(card, problem, attempt ? 0 : stage_probes(problem));
    route.attempt = attempt;
    route.attempt_tiling = chip;
    if (route.size_class == CHOLESKY_WARP)
        return route;
    route.round = round_within(problem, &route.storage, 0, budget);
    if (problem->n > CHOLESKY_PANELS_MIN_N && !problem_is_factored(problem)) {
        route.size_class = CHOLESKY_LARGE;
        route.round = 1;
    }
    route.multiplies =
        route.round == 1 && problem->n > CHOLESKY_GUESS_MAX_N && has_columns_for_product(problem);
    /* Beside so many columns they cost nothing, and an examination costs most. */
    if (route.multiplies)
        route.storage.probes = SCREEN_MANY_PROBES;
    return route;
}

const struct selector cholesky_selector = {select_any, select_tiled};
