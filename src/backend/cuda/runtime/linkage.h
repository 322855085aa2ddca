/* What a build can do on a GPU, and what to tell the user where it cannot. No call to CUDA. */
#ifndef GPUSOLVE_BACKEND_CUDA_RUNTIME_LINKAGE_H
#define GPUSOLVE_BACKEND_CUDA_RUNTIME_LINKAGE_H

#include <stdbool.h>

#include <gpusolve.h>

/* Pruned libraries serve only the architectures that they were pruned for. On another they would
 * work for some sizes and fail for the rest, even where our own kernels run. */
bool linkage_has_vendor(const gpusolve_build_info *build, int architecture);

/* Each sets the message, with the command that mends it. */
gpusolve_error linkage_refuse_vendor(const gpusolve_build_info *build, const gpusolve_info *gpu);
gpusolve_error linkage_refuse_gpu(const gpusolve_build_info *build, const gpusolve_info *gpu);

#endif
