#ifndef GPUSOLVE_BACKEND_CUDA_HOST_SOLVE_H
#define GPUSOLVE_BACKEND_CUDA_HOST_SOLVE_H

#include "backend/cuda/transfer.h"

/* Systems of one shape in host memory, in pieces that fit on the device. Returns with the answer.
 */
gpusolve_error host_solve_alike(struct cuda_state *state, const struct host_batch *batch);

#endif
