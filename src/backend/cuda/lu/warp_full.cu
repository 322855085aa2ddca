// The solver of check/warp.cuh, for every system of a batch.
#include "backend/cuda/lu/warp.cuh"

namespace
{

// It waits mostly for its own instructions, so at this size too a fifth block pays.
template <class T, int G>
constexpr int FULL_RESIDENT_BLOCKS = G == 8 && sizeof(T) == 8 ? 5 : RESIDENT_BLOCKS<T, G>;

template <class T, int G, bool ABREAST>
__global__ void __launch_bounds__(BLOCK_THREADS<T, G>, FULL_RESIDENT_BLOCKS<T, G>)
    warp_full(const Batch<T> batch)
{
    __shared__ Shared<T, G> shared[BLOCK_THREADS<T, G> / G];
    Solver<T, G, WarpLu, ABREAST>(batch, Group<G>::in_turn(batch.n, batch.count),
                                  shared[threadIdx.x / G])
        .run();
}

} // namespace

cudaError_t launch_warp(const struct work *work)
{
    return for_type_and_group(*work, [&](auto number, auto group) {
        using T = decltype(number);
        constexpr int G = decltype(group)::value, threads = BLOCK_THREADS<T, G>;
        // In the larger groups, the code for many columns would cost a few of them a fifth.
        const auto kernel = work->batch.nrhs >= ABREAST_LEAST<G> ? warp_full<T, G, true>
                                                                 : warp_full<T, G, (G < 16)>;
        return launch_kernel(kernel, work->launcher,
                             binding(grid_of(blocks_for(work->batch.count, threads / G), threads)),
                             Batch<T>(*work));
    });
}
