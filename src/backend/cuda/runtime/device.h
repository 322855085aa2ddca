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
    gpusolve_error error;
    void *previous_context;
    bool switched;
};

/* Makes `device` current until device_leave, which must follow whatever this returns. */
struct device_visit device_enter(int device);
void device_leave(const struct device_visit *visit);
/* The same until the end of the block. */
#define VISIT_DEVICE(visit, device)                                                                \
    const struct device_visit visit __attribute__((unused, cleanup(device_leave))) =               \
        device_enter(device)

/* Sets a function pointer to one of the driver's, or to NULL. */
void device_find_function(const char *name, void *function_pointer);

#endif
