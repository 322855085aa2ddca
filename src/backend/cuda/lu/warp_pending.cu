// The solver of warp_full.cuh, for the systems that an attempt has left.
#include <algorithm>

#include "backend/cuda/lu/warp_full.cuh"

namespace
{

template <class T, int G>
__global__ void __launch_bounds__(BLOCK_THREADS<T, G>,
                                  (G == WARP && sizeof(T) <= 8 ? 12 : RESIDENT_BLOCKS<T, G>))
    warp_pending(const Batch<T> batch)
{
    __shared__ Shared<T, G> shared[BLOCK_THREADS<T, G> / G];
    const unsigned count = batch.pending ? batch.pending->count : unsigned(batch.count);
#pragma unroll 1
    for (unsigned first = (blockIdx.x * blockDim.x + threadIdx.x) / WARP * (WARP / G);
         first < count; first += gridDim.x * blockDim.x / G) {
        const unsigned own = first + threadIdx.x % WARP / G, place = min(own, count - 1);
        const unsigned system = batch.pending ? pending_systems(batch.pending)[place] : place;
        const bool is_present =
            own < count && batch.verdicts.results[system].status == STATUS_PENDING;
        // Opaque, or all that depends on n would be worked out ahead of the loop.
        if (__any_sync(ALL_LANES, is_present))
            Solver<T, G, false>(batch, {int(opaque(batch.n)), system, is_present},
                                shared[threadIdx.x / G])
                .run();
        __syncwarp();
    }
}

} // namespace

cudaError_t launch_warp_pending(const struct work *work)
{
    return for_type_and_group(*work, [&](auto number, auto group) {
        using T = decltype(number);
        constexpr int G = decltype(group)::value, threads = BLOCK_THREADS<T, G>;
        const int64_t blocks =
            std::min<int64_t>(blocks_for(work->batch.count, threads / G),
                              PENDING_WARPS * work->card.multiprocessors / (threads / WARP));
        return launch_kernel(warp_pending<T, G>, work->launcher, binding(grid_of(blocks, threads)),
                             Batch<T>(*work));
    });
}
