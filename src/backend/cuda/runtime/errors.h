/* CUDA's errors, put into words. */
#ifndef GPUSOLVE_BACKEND_CUDA_RUNTIME_ERRORS_H
#define GPUSOLVE_BACKEND_CUDA_RUNTIME_ERRORS_H

#include <cuda_runtime_api.h>
#include <gpusolve.h>

/* Success, or a message of the form "CUDA failed while DOING: cause; remedy". */
gpusolve_error cuda_check(cudaError_t status, const char *doing);

#endif
