// Stops a single-precision factorisation whose pivots show that it cannot serve.
#include "backend/cuda/runtime/view.cuh"
#include "backend/cuda/runtime/work.h"

namespace
{

template <class T>
__global__ void watch_pivots(const View<T> factors, const int first, const int end,
                             const watch watched)
{
    for (int i = first + threadIdx.x; i < end; i += blockDim.x) {
        if (!(pivot_size(factors(i, i)) >= watched.least_pivots[i]))
            *watched.stop = true;
    }
}

template <class T>
cudaError_t launch_for(const launcher &source, matrix factors, int first, int end)
{
    launch shape = grid_of(1, WIDEST_PANEL);
    shape.is_urgent = true;
    return launch_kernel(watch_pivots<T>, source, shape, make_view<T>(factors), first, end,
                         source.watch);
}

} // namespace

cudaError_t launch_watch_pivots(const struct launcher *launcher, struct matrix factors,
                                int32_t first, int32_t end)
{
    if (!launcher->watch.least_pivots)
        return cudaSuccess;
    return launcher->type == GPUSOLVE_F32
               ? launch_for<float>(*launcher, factors, first, end)
               : launch_for<Complex<float>>(*launcher, factors, first, end);
}
