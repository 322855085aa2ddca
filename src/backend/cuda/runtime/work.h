/* The arguments of the kernels that work on many systems. Nothing here depends on gpusolve.h. */
#ifndef GPUSOLVE_BACKEND_CUDA_RUNTIME_WORK_H
#define GPUSOLVE_BACKEND_CUDA_RUNTIME_WORK_H

#include "backend/cuda/runtime/launch.h"
#include "backend/cuda/runtime/parts.h"
#include "backend/cuda/runtime/tuning.h"
#include "problem/operand.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The caller's. */
struct arrays {
    struct operand a, b, x, factors, pivots;
    struct outputs outputs;
};

/* One system of a mixed batch. */
struct member {
    void *a, *b, *x;
    int64_t lda, ldb, ldx;
    struct outputs outputs;
    size_t offset; /* of its parts */
    int32_t n, nrhs;
};

/* What the blocks of one piece of work share. */
struct control {
    struct arrays arrays;
    unsigned next_ticket, listed;
};

/* The systems of one set of launches. Where there are stages, only an attempt, launch_begin and
 * launch_members carry the caller's pointers, to the control block and the members. So a graph gets
 * new pointers through those nodes alone. */
struct work {
    struct launcher launcher;
    struct batch batch;
    struct arrays arrays;   /* kernels follow these pointers only where there is no control block */
    struct member *members; /* NULL for a strided batch */
    struct card card;
    struct tiling tiling;
    struct storage storage;
    struct pending_list *pending; /* NULL unless the route has one */

    /* The rest is for stages. */
    struct control *control;
    struct stage_record *records;
    char *memory; /* each system's parts */
    struct operand in_place;
    void *scratch; /* the solver's own */
    size_t scratch_bytes;
    /* For the vendor: where each system's factors and answer are, and its `info`. */
    void **factor_pointers, **y_pointers;
    int32_t *vendor_info;
};

/* The columns that are solved for. */
HOST_DEVICE int32_t work_carried(const struct work *work)
{
    return work->batch.nrhs + (work->batch.is_correction ? 0 : work->storage.probes);
}

/* A reading of A for the sizes of its rows would be a third of all the work with given factors, and
 * a tenth for a Cholesky factor of modest size. Neither scales its rows. So the sizes are guessed
 * where they look even, and the residuals measure them. */
HOST_DEVICE bool work_may_guess_rows(const struct work *work)
{
    const bool is_modest = work->batch.is_hermitian && work->batch.n <= CHOLESKY_GUESS_MAX_N &&
                           work->storage.home == HOME_WORKSPACE;
    return (work->batch.factored || is_modest) && work->storage.probes &&
           !work->storage.is_for_vendor && work->batch.nrhs > 0;
}

/* Whether the prepare stage lists the systems that an attempt has left. */
HOST_DEVICE bool work_lists_pending(const struct work *work)
{
    return work->batch.follows_attempt && !work->storage.probes;
}

/* Fills the control block and clears the records. */
cudaError_t launch_begin(const struct work *work);
/* Copies host members to a table on the device, through the kernel's arguments. */
#if CUDART_VERSION >= 13000
enum { MEMBERS_PER_LAUNCH = 310 };
#else
enum { MEMBERS_PER_LAUNCH = 38 }; /* older drivers take 4 KiB of arguments */
#endif
cudaError_t launch_members(const struct launcher *launcher, struct member *table,
                           const struct member *members, int count);
/* The results of systems with n = 0. */
cudaError_t launch_empty(const struct work *work);
/* Scans A and B, chooses the scales, makes the probes, and copies all in if the storage asks for
 * that. Without probes, it lists every system that is not settled. */
cudaError_t launch_prepare(const struct work *work);
/* Scans A after all, where its rows were guessed and the system has to be examined. */
cudaError_t launch_late_scan(const struct work *work);
/* The two halves of the screen. A system that fails its last is listed for the examination. */
cudaError_t launch_residuals(const struct work *work);
cudaError_t launch_screen(const struct work *work, bool is_corrected, bool is_last);
/* Copies columns of a lone system's A to the place of its steps. */
cudaError_t launch_copy_slice(const struct work *work, int32_t left, int32_t columns);
/* Does what the launcher's watch asks, with these pivots of the factors. */
cudaError_t launch_watch_pivots(const struct launcher *launcher, struct matrix factors,
                                int32_t first, int32_t end);
/* Finds the architecture of the code that runs on the current device. Fails if there is none. */
cudaError_t launch_probe(int *architecture);

#ifdef __cplusplus
}
#endif

#endif
