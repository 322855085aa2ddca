/* The one place that knows what this build holds. */
#include "backend/backend.h"

const struct backend *backend_find(gpusolve_backend which)
{
#if BUILD_HAS_CPU
    if (which == GPUSOLVE_BACKEND_CPU)
        return &cpu_backend;
#endif
#if BUILD_HAS_CUDA
    if (which == GPUSOLVE_BACKEND_CUDA)
        return &cuda_backend;
#endif
    return NULL;
}

const gpusolve_build_info *gpusolve_get_build_info(void)
{
    static const gpusolve_build_info info = {
        .version = BUILD_VERSION,
        .link = BUILD_LINK,
        .architectures = BUILD_ARCHITECTURES,
        .cuda_version = BUILD_CUDA_VERSION,
        .has_cpu = BUILD_HAS_CPU,
        .has_cuda = BUILD_HAS_CUDA,
        .vendor_code = BUILD_VENDOR_CODE,
    };
    return &info;
}
