/* Stands in for libgpusolve on a node with three GPUs, which fail at the first solve. With
 * FAILS_LATE they do so after the result has come, and with STALLS they never return. */
#include <stdlib.h>
#include <unistd.h>

#include "api/as_lapack.h"

static int device;

int gpusolve_device_count(void)
{
    return 3;
}

gpusolve_error gpusolve_create(gpusolve_context **context, const gpusolve_context_options *options)
{
    device = options->use_device ? options->device : 0;
    *context = (gpusolve_context *)&device;
    return GPUSOLVE_SUCCESS;
}

gpusolve_error gpusolve_get_info(const gpusolve_context *context, gpusolve_info *info)
{
    (void)context;
    *info = (gpusolve_info){.backend = GPUSOLVE_BACKEND_CUDA, .device = device, .name = "a fake"};
    return GPUSOLVE_SUCCESS;
}

const char *gpusolve_last_message(void)
{
    return "it fell off the bus";
}

gpusolve_error run_as_lapack(gpusolve_context *context, const gpusolve_problem *problem,
                             const gpusolve_options *options)
{
    (void)context;
    (void)options;
    if (getenv("STALLS") && write(9, "", 1) == 1)
        pause();
    if (getenv("FAILS_LATE"))
        problem->results->status = GPUSOLVE_UNCHECKED;
    return GPUSOLVE_ERROR_DEVICE;
}
