/* Finding GPUs, and making one current. */
#ifndef GPUSOLVE_BACKEND_CUDA_RUNTIME_DEVICE_H
#define GPUSOLVE_BACKEND_CUDA_RUNTIME_DEVICE_H

#include <cuda_runtime_api.h>

#include "backend/backend.h"
#include "backend/cuda/runtime/errors.h"
#include "backend/cuda/runtime/tiling.h"

enum gpu_presence device_count(int *count);
gpusolve_error device_describe(int device, gpusolve_info *info);

/* What kernels that were compiled for `architecture` may use of the device. */
gpusolve_error device_measure_card(const gpusolve_info *info, int architecture, struct card *card);

struct device_visit {
    void *previous_context;
    bool switched;
};

/* Makes `device` current until device_leave, which must follow whatever this returns. */
gpusolve_error device_enter(int device, struct device_visit *visit);
void device_leave(const struct device_visit *visit);
/* device_leave, for the end of a function. */
gpusolve_error device_return(const struct device_visit *visit, gpusolve_error error);

/* Sets a function pointer to one of the driver's, or to NULL. */
void device_find_function(const char *name, void *function_pointer);

#endif
