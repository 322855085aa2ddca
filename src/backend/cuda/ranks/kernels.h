/* The kernels of stream-ordered MPI and of the distributed solve. */
#ifndef GPUSOLVE_BACKEND_CUDA_RANKS_KERNELS_H
#define GPUSOLVE_BACKEND_CUDA_RANKS_KERNELS_H

#include <cuda_runtime_api.h>

#include "backend/cuda/runtime/launch.h"
#include "backend/direct.h"
#include "backend/streams.h"
#include "problem/rows.h"

#ifdef __cplusplus
extern "C" {
#endif

/* One block takes a step, for small copies. With a zero token it does not ring, and unless it
 * spins it does not wait. */
cudaError_t launch_step(const struct launcher *launcher, const struct stream_step *step,
                        struct host_signal *host_signal, bool spins);

/* Its kernel takes the step as its one argument. */
struct launch trade_launch(const struct trade_step *step);
cudaError_t launch_combine(const struct launcher *launcher, const struct combine_step *step);
cudaError_t launch_mark(const struct launcher *launcher, const struct mark_step *step);
/* A first launch would load its kernel, and that waits for a stream that waits for a peer. */
cudaError_t load_direct_kernels(void);

/* As in block_calls, but with every array on the device. */
cudaError_t launch_turn(const struct launcher *launcher, struct matrix to, struct matrix from,
                        int64_t n, int64_t columns);
cudaError_t launch_survey_rows(const struct launcher *launcher, struct matrix a, int64_t n,
                               int64_t columns, const void *first_on_host, const double *row_unit,
                               const double *column_divisors, struct row_survey *rows);
cudaError_t launch_sum_columns(const struct launcher *launcher, struct matrix a, int64_t n,
                               int64_t columns, const double *row_unit, const double *row_divisors,
                               double *sums);
cudaError_t launch_subtract_precisely(const struct launcher *launcher,
                                      const struct precise_product *product);
cudaError_t launch_scale_rows(const struct launcher *launcher, struct matrix a, int64_t n,
                              int64_t columns, const double *scales);

/* A message that a failed communicator has marked invalid must not lead kernels out of bounds. */
cudaError_t launch_vet_moves(const struct launcher *launcher, int32_t *sources, int32_t *targets,
                             int size, int rows);

#ifdef __cplusplus
}
#endif

#endif
