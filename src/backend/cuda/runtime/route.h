/* What a method chooses for a call, and how. Pure functions: no call to CUDA. */
#ifndef GPUSOLVE_BACKEND_CUDA_RUNTIME_ROUTE_H
#define GPUSOLVE_BACKEND_CUDA_RUNTIME_ROUTE_H

#include "backend/cuda/runtime/parts.h"
#include "common/integer.h"
#include "problem/problem.h"

/* All that follows from the shape of a call. A method's `select` makes it, and nothing derives it
 * again. */
struct route {
    int size_class; /* which of the method's solvers */
    gpusolve_engine engine;
    struct card card;
    struct tiling tiling;
    struct storage storage;
    bool calls_vendor;    /* or may, if only for matrix products */
    int64_t round;        /* systems that share the workspace at a time */
    size_t scratch_bytes; /* the solver's own, for a round */
    int attempt;          /* which of the method's goes first; 0 for none */
    struct tiling attempt_tiling;
    bool lists_pending;  /* for a solver that is one kernel, and takes no other workspace */
    bool follows_single; /* it takes only the systems that single-precision factors have left */
    bool refines;        /* a system that fails the screen is refined in double precision first */
    bool corrects;       /* a system that fails the screen gets a second one, after a correction */
    bool multiplies;     /* the screen's residuals are large products */
};

struct selector {
    /* A round's workspace should stay within `budget` bytes. */
    struct route (*select)(const struct card *card, const struct problem *problem, size_t budget);
    /* For members of a mixed batch, by kernels that need no clusters. */
    struct route (*select_for_group)(const struct card *card, const struct problem *largest);
};

/* Whether single-precision factors go first. */
static inline bool tries_single(const struct card *card, const struct problem *problem)
{
    if (problem->factor_type == GPUSOLVE_FACTOR_SAME || problem->n == 0 || problem->nrhs == 0 ||
        problem->nrhs > INT32_MAX / 2)
        return false;
    if (problem->factor_type == GPUSOLVE_FACTOR_SINGLE)
        return true;
    /* A second try is native, since it must find out on the device whether it is needed. */
    if (problem->engine == GPUSOLVE_ENGINE_VENDOR)
        return false;
    if (!card->has_fast_doubles)
        return problem->n >=
               SINGLE_SLOW_DOUBLES_MIN_N + SINGLE_SLOW_DOUBLES_ROWS_PER_RHS * problem->nrhs;
    /* Without clusters LU's panels are the vendor's, and so are its updates. */
    return card_splits_singles(card) &&
           (card_has_clusters(card) || problem_is_hermitian(problem)) &&
           problem->n >= (type_is_complex(problem->type) ? SINGLE_COMPLEX_MIN_N : SINGLE_MIN_N) +
                             SINGLE_ROWS_PER_RHS * problem->nrhs;
}

/* Whether a member of a mixed batch shares launches with others of about its size. */
static inline bool joins_group(const struct problem *member)
{
    return member->n <= MIXED_MAX_N && member->engine != GPUSOLVE_ENGINE_VENDOR &&
           member->factor_type != GPUSOLVE_FACTOR_SINGLE;
}

static inline struct batch batch_of(const struct problem *problem)
{
    return (struct batch){.count = problem->count,
                          .n = (int32_t)problem->n,
                          .nrhs = (int32_t)problem->nrhs,
                          .transpose = problem->transpose,
                          .has_a = problem->a.data || !problem_is_factored(problem),
                          .factored = problem_is_factored(problem),
                          .keeps_factors = problem_keeps_factors(problem),
                          .check = problem->check,
                          .refine = problem->refine,
                          .equilibrate = problem->equilibrate,
                          .keeps_rows = problem->as_lapack,
                          .is_even = problem->is_private,
                          .is_hermitian = problem_is_hermitian(problem),
                          .inverts = problem_inverts(problem),
                          .gives_logdets = problem->logdets.data != NULL};
}

static inline struct parts parts_of_problem(const struct problem *problem,
                                            const struct storage *storage)
{
    struct batch batch = batch_of(problem);
    return parts_of(&batch, storage, type_size(problem->type), problem->n, problem->nrhs);
}

/* The probes that a staged solve carries. */
static inline int32_t stage_probes(const struct problem *problem)
{
    return problem->screens && problem->nrhs <= INT32_MAX / 2 ? SCREEN_PROBES : 0;
}

/* Whether the residuals of a large system are worth the fastest product. That neither sums single
 * precision in double nor measures the rows, which are guessed beside given factors. */
static inline bool has_columns_for_product(const struct problem *problem)
{
    return stage_probes(problem) && !type_is_single(problem->type) &&
           !problem_is_factored(problem) && problem->nrhs >= problem->n / PRODUCT_ROWS_PER_RHS;
}

/* Kernels that choose the scales themselves balance LU's uneven rows, and nothing else. */
static inline bool needs_prepare_stage(const struct problem *problem)
{
    return problem->equilibrate ||
           (problem->as_lapack && !problem_is_factored(problem) && !problem_is_hermitian(problem));
}

/* Whether the solver of check/warp.cuh may take it. */
static inline bool fits_in_warp(const struct problem *problem)
{
    return problem->n <= WARP_MAX_N && !needs_prepare_stage(problem) &&
           (problem->nrhs - WARP_MAX_RHS) / WARP_MAX_RHS_PER_SYSTEM <= problem->count;
}

/* For that solver, alone or after an attempt. */
static inline struct route route_in_warp(const struct card *card, const struct problem *problem,
                                         int size_class, int attempt, size_t budget)
{
    struct route route = {size_class, GPUSOLVE_ENGINE_NATIVE, *card, .attempt = attempt};
    /* The list counts in 32 bits. */
    int64_t most =
        (int64_t)(budget < UINT32_MAX ? budget : UINT32_MAX) / (int64_t)sizeof(uint32_t) - 1;
    /* A graph with memory of its own can be neither cloned nor instantiated twice. */
    route.lists_pending =
        attempt && !problem->is_captured && smaller(problem->count, most) >= PENDING_LIST_MIN_COUNT;
    route.round = smaller(problem->count, larger(most, PENDING_LIST_MIN_COUNT));
    return route;
}

/* For the attempts of check/slabs.cuh, whose factors take so many bytes. It has no threads if that
 * does not fit, or if the columns are too many to leave to a block for each system. */
static inline struct tiling slab_tiling(const struct card *card, const struct problem *problem,
                                        int64_t factor_bytes)
{
    size_t element = type_size(problem->type);
    int64_t slabs =
        slab_count(element, type_is_single(problem->type), problem->nrhs, problem->check);
    int64_t warps = problem->n <= (slabs > 1 ? WARP_MAX_N : SLAB_TWO_WARPS_MAX_N) ? 2
                    : problem->n <= SLAB_FOUR_WARPS_MAX_N                         ? 4
                                                          : SLAB_MAX_THREADS / WARP_MAX_N;
    int64_t each = slab_ld(problem->n) * STRIP * (int64_t)element;
    int64_t fixed = factor_bytes + slab_note_bytes(problem->n);
    int64_t held = smaller(smaller(slabs, warps), (card_shared_room(card) - fixed) / each);
    bool fits = fixed + each <= card_shared_room(card) && problem->nrhs <= INT32_MAX / 2 &&
                problem->nrhs - WARP_MAX_RHS <= problem->count * WARP_MAX_RHS_PER_SYSTEM;
    return (struct tiling){TILING_WHOLE, fits ? (int)warps * WARP_MAX_N : 0,
                           (int)(fixed + held * each), (int)held};
}

/* Rounds are full, so that a smaller batch never needs a larger workspace. */
static inline int64_t round_within(const struct problem *problem, const struct storage *storage,
                                   size_t scratch_each, size_t budget)
{
    size_t each = parts_of_problem(problem, storage).size + sizeof(struct stage_record) +
                  3 * sizeof(void *) + scratch_each;
    return budget / each >= (size_t)problem->count ? problem->count
           : budget < each                         ? 1
                                                   : (int64_t)(budget / each);
}

/* How many systems the vendor's batched calls take at a time, or 1 where a loop over cuSOLVER's
 * calls is faster. */
static inline int64_t vendor_round(const struct problem *problem, const struct storage *storage,
                                   size_t budget)
{
    int64_t round =
        round_within(problem, storage, (size_t)problem->n * sizeof(int32_t),
                     budget < BATCHED_WORKSPACE_BYTES ? budget : BATCHED_WORKSPACE_BYTES);
    return problem->n > BATCHED_MAX_N || round * BATCHED_ROWS_PER_SYSTEM < problem->n ? 1 : round;
}

#endif
