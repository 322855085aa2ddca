/* The order of the kernels in one piece of work. Only the stages that its options need are run. */
#ifndef GPUSOLVE_BACKEND_CUDA_LU_METHOD_H
#define GPUSOLVE_BACKEND_CUDA_LU_METHOD_H

#include "backend/cuda/runtime/state.h"
#include "backend/cuda/runtime/work.h"

/* What cuSOLVER needs beside the work. */
struct solver_memory {
    void *workspace;
    size_t bytes;
    int32_t *unread_info;
};

gpusolve_error stages_run_native(struct cuda_state *state, const struct work *work);
gpusolve_error stages_run_large(struct cuda_state *state, const struct work *work, void *workspace);
gpusolve_error stages_run_vendor(struct cuda_state *state, const struct work *work,
                                 const struct solver_memory *solver);

#endif
