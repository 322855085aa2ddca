#ifndef GPUSOLVE_BACKEND_CUDA_EXEC_HOST_H
#define GPUSOLVE_BACKEND_CUDA_EXEC_HOST_H

#include "backend/cuda/staging/transfer.h"

/* Systems of one shape in host memory, in pieces that fit on the device. Returns with the answer.
 */
gpusolve_error host_solve_alike(struct cuda_state *state, const struct host_batch *batch);

#endif
