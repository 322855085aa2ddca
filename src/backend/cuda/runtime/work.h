/* The kernels' launchers. Each enqueues on its job's stream, and all arrays are on the device. */
#ifndef GPUSOLVE_BACKEND_CUDA_RUNTIME_WORK_H
#define GPUSOLVE_BACKEND_CUDA_RUNTIME_WORK_H

#include <cuda_runtime_api.h>

#include "backend/cuda/runtime/tiling.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Fails if this build holds no code for the current device. */
cudaError_t launch_probe(void);

/* A warp or less for each system, n <= FUSED_MAX_N. The plain form takes one right-hand side and no
 * option; the full form takes any job. */
cudaError_t launch_fused_plain(const struct job *job);
cudaError_t launch_fused_full(const struct job *job);

/* One system of a mixed batch, as kernels see it. */
struct member {
    void *a, *b, *x;
    int64_t lda, ldb, ldx;
    gpusolve_result *result;
    double *error;
    size_t offset; /* of its parts */
    int32_t n, nrhs;
};

/* What the stages know about one system. It starts as zeros. */
struct stage_record {
    int32_t matrix_status;  /* from A alone */
    int32_t other_status;   /* from B and the pivots */
    int32_t status;         /* once the answer has been measured */
    int32_t has_overflowed; /* the answer has */
    int32_t is_scaled;      /* some row's scale is not 1 */
    int32_t is_refining;    /* some column wants another step */
    int32_t has_precise_residuals;
    int32_t panels_done;
    struct conditioning matrix;
    double half_weight;
};

/* What the blocks of one piece of work share. It starts as zeros, but for the job. */
struct board {
    struct job job;
    unsigned next_ticket, wants_refinement;
};

/* The systems of one set of launches. Only launch_begin and launch_members carry the caller's
 * pointers, to the board and the members, so a graph gets new pointers through those nodes alone.
 */
struct work {
    /* The options and the count, and of a mixed batch the largest sizes. Kernels follow its
     * pointers only where there is no board. */
    struct job job;
    struct board *board;
    struct member *members; /* NULL for a strided batch */
    struct stage_record *records;
    char *memory; /* each system's parts */
    struct operand
        in_place; /* the caller's array that holds the factors; no data if the parts do */
    struct card card;
    bool
        is_native; /* the on-chip or the tiled kernel; else prepare copies A and B for the solver */
    bool is_large;
    bool factors_are_row_major; /* large only */
    struct geometry geometry;   /* native only */

    /* The vendors' arrays, where they are used. */
    int32_t *batched_pivots, *zero_pivot;
    int64_t *wide_pivots;
    void **lu_pointers, **y_pointers;
};

/* Fills the board and clears the records. */
cudaError_t launch_begin(const struct work *work);
/* Copies host members to work->members + first, through the kernel's arguments. */
#if CUDART_VERSION >= 13000
enum { MEMBERS_PER_LAUNCH = 400 };
#else
enum { MEMBERS_PER_LAUNCH = 50 }; /* older drivers take 4 KiB of arguments */
#endif
cudaError_t launch_members(const struct job *job, struct member *table,
                           const struct member *members, int count);
/* The results of systems with n = 0. */
cudaError_t launch_empty(const struct work *work);

/* Scans A and B and chooses the scales. For the vendor, leaves them scaled in lu and y. */
cudaError_t launch_prepare(const struct work *work);
/* The native factorisation and solve. Without a workspace, the first also does all the rest. */
cudaError_t launch_on_chip(const struct work *work);
cudaError_t launch_tiled(const struct work *work);
/* Leaves pivots and factors as LAPACK has them, and in range. */
cudaError_t launch_pivots(const struct work *work);
/* For a large system's given factors: puts B in their order or, if transposed, y back in A's. */
cudaError_t launch_permute(const struct work *work);
/* Finds the condition, the backward errors, and which columns want refinement. */
cudaError_t launch_measure(const struct work *work);
/* One round of it, or all. */
cudaError_t launch_refine(const struct work *work, bool to_the_end);
/* Sets a graph's condition to whether a column still wants refinement. */
cudaError_t launch_decide(const struct work *work, unsigned long long condition);
/* Writes X, the results and the kept factors. */
cudaError_t launch_conclude(const struct work *work);

/* Whether the stages around the solve are cooperative launches. */
bool launch_spans_grid(const struct work *work);

#ifdef __cplusplus
}
#endif

#endif
