/* What the benchmarks need on the device. The solver uses none of it. */
#ifndef GPUSOLVE_BACKEND_CUDA_KERNELS_BENCH_H
#define GPUSOLVE_BACKEND_CUDA_KERNELS_BENCH_H

#include <cuda_runtime_api.h>

#include "backend/job.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Uniform in [-1, 1); the same seed gives the same numbers. */
cudaError_t launch_fill_uniform(const struct job *job, void *data, int64_t elements, uint64_t seed);

/* to = scale * from + shift, where a NULL `from` is zeros. */
cudaError_t launch_scale_and_shift(const struct job *job, double *to, const double *from,
                                   int64_t count, double scale, double shift);

/* pointers[i] = data + i * stride bytes, for each system. */
cudaError_t launch_fill_pointers(const struct job *job, void **pointers, void *data,
                                 int64_t stride);

struct error_totals {
    double worst;
    unsigned singular;
    unsigned inaccurate; /* members of a mixed batch that miss the bound of their own size */
};

/* What the backward error of one right-hand side is made from. */
struct error_norms {
    double residual, a, x, b;
};

/* Raises totals->worst to the largest backward error of the job's x, by plain loops that share
 * nothing with the solver's check. Systems that job->results, if any, calls singular are passed
 * over and counted. `members` is NULL, or a mixed batch's packed systems in device memory.
 * `norms` is NULL, or device memory for each right-hand side, with which many blocks share one. */
cudaError_t launch_measure_error(const struct job *job, const gpusolve_system *members,
                                 struct error_norms *norms, struct error_totals *totals);

#ifdef __cplusplus
}
#endif

#endif
