/* What the one driver needs of a factorisation. A method has a solver for each class of sizes. */
#ifndef GPUSOLVE_BACKEND_CUDA_RUNTIME_METHOD_H
#define GPUSOLVE_BACKEND_CUDA_RUNTIME_METHOD_H

#include "backend/cuda/runtime/errors.h"
#include "backend/cuda/runtime/route.h"
#include "backend/cuda/runtime/trace.h"
#include "backend/cuda/runtime/work.h"

struct cuda_state;

struct solver {
    /* One kernel that does everything, with no workspace. A solver has this or the others. */
    cudaError_t (*whole)(const struct work *work);
    /* Optional. Sets scratch_bytes. Unlike `select`, it may ask the device or the vendor. */
    gpusolve_error (*measure_scratch)(struct cuda_state *state, const struct problem *problem,
                                      struct route *route);
    /* Makes the factors, or takes those that were given. It may do part of the solve on its way. */
    gpusolve_error (*factor)(struct cuda_state *state, const struct work *work);
    /* Leaves the answer in y. */
    gpusolve_error (*solve)(struct cuda_state *state, const struct work *work);
    /* Solves again, for the systems that are not settled, where the route corrects. */
    cudaError_t (*correct)(const struct work *work);
    /* Where the route refines. It lists the systems that it does not settle for the examination. */
    cudaError_t (*refine)(const struct work *work);
    /* Where the route multiplies, it takes the place of launch_residuals. */
    gpusolve_error (*multiply)(struct cuda_state *state, const struct work *work);
};

struct method {
    const struct selector *selector;
    const struct solver *const *solvers;
    /* An attempt is one kernel that solves and screens ordinary systems with no workspace. Any
     * other it marks STATUS_PENDING with its inputs intact, and the solver then takes those. */
    cudaError_t (*const *attempts)(const struct work *work);
    /* Optional, and the first stage. It may give A a status, and fill parts of the workspace. */
    cudaError_t (*take_matrix)(const struct work *work);
    /* The kernels of check/finish.cuh, made with the method's way of applying its inverse. */
    cudaError_t (*examine)(const struct work *work);
    cudaError_t (*conclude)(const struct work *work);
};

extern const struct method cuda_lu, cuda_cholesky;

#define STARTING_KERNELS "starting the solver's kernels"

/* Launches within a profiler's range of that name. */
static inline gpusolve_error run_stage(const char *name, cudaError_t (*launch)(const struct work *),
                                       const struct work *work)
{
    trace_begin(name);
    cudaError_t status = launch(work);
    trace_end();
    return cuda_check(status, STARTING_KERNELS);
}

/* Where the factors and the answer are, of work that has one system. Of more, the ld holds. */
static inline struct matrix work_factors(const struct work *work)
{
    struct matrix own = {work->memory, work->batch.n, work->storage.is_row_major};
    return work->storage.home == HOME_WORKSPACE
               ? own
               : operand_matrix(work->storage.home == HOME_GIVEN ? &work->arrays.factors
                                                                 : &work->in_place);
}

static inline struct parts work_parts(const struct work *work)
{
    return parts_of(&work->batch, &work->storage, type_size(work->launcher.type), work->batch.n,
                    work->batch.nrhs);
}

static inline void *work_answer(const struct work *work)
{
    return work->memory + work_parts(work).y;
}

#endif
