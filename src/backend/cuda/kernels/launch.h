/* The kernels' launchers. Each enqueues on job->stream, and all arrays are on the device. */
#ifndef GPUSOLVE_BACKEND_CUDA_KERNELS_LAUNCH_H
#define GPUSOLVE_BACKEND_CUDA_KERNELS_LAUNCH_H

#include <cuda_runtime_api.h>

#include "backend/job.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Fails if this build holds no code for the current device. */
cudaError_t launch_probe(void);
/* The results of systems with n = 0. */
cudaError_t launch_empty(const struct job *job);

/* The native engine, n <= FUSED_MAX_N. The plain form takes one right-hand side and no option;
 * the full form takes any job. */
cudaError_t launch_fused_plain(const struct job *job);
cudaError_t launch_fused_full(const struct job *job);

/* What the stages know about one system. It starts as zeros. */
struct stage_record {
    int32_t matrix_status; /* from A alone */
    int32_t other_status;  /* from B and the pivots */
    double unit;
};

/* The memory of a staged solve: prepare, factor, pivots, substitute, finish. Each array holds a
 * part for every system of the job, and the matrices are column-major. */
struct stages {
    struct operand lu;
    void *y;        /* n x nrhs: the scaled B, then the answer */
    void *residual; /* n x nrhs, with checks */
    void *vectors;  /* 3 n, with checks */
    double *errors; /* nrhs */
    double *row_scale, *row_size, *column_weight;
    int32_t *pivots, *positions;
    int64_t *wide_pivots; /* cuSOLVER's; NULL in the batched form */
    int32_t *zero_pivot;  /* the vendor's info */
    struct stage_record *records;
    void **lu_pointers, **y_pointers; /* cuBLAS's; NULL in the other form */
    int multiprocessors;
};

/* Scans A and B, and leaves them scaled in lu and y. */
cudaError_t launch_prepare(const struct job *job, const struct stages *stages);
/* Leaves the pivots, from the factorisation or the caller, in range and in both widths. */
cudaError_t launch_pivots(const struct job *job, const struct stages *stages);
/* Checks and refines y, and writes X, the results and the kept factors. */
cudaError_t launch_finish(const struct job *job, const struct stages *stages);

#ifdef __cplusplus
}
#endif

#endif
