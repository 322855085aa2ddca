/* What a method chooses for a call, and how. Pure functions: no call to CUDA. */
#ifndef GPUSOLVE_BACKEND_CUDA_RUNTIME_ROUTE_H
#define GPUSOLVE_BACKEND_CUDA_RUNTIME_ROUTE_H

#include "backend/cuda/runtime/parts.h"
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
    bool lists_pending;   /* for a solver that is one kernel, and takes no other workspace */
    bool corrects;        /* a system that fails the screen gets a second one, after a correction */
};

struct selector {
    /* A round's workspace should stay within `budget` bytes. */
    struct route (*select)(const struct card *card, const struct problem *problem, size_t budget);
    /* Whether a member of a mixed batch shares launches with others of about its size. */
    bool (*joins_group)(const struct problem *member);
    struct route (*select_for_group)(const struct card *card, const struct problem *largest);
};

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
                          .equilibrate = problem->equilibrate};
}

static inline struct parts parts_of_problem(const struct problem *problem,
                                            const struct storage *storage)
{
    struct batch batch = batch_of(problem);
    return parts_of(&batch, storage, type_size(problem->type), problem->n, problem->nrhs);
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

#endif
