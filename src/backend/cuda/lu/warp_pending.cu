// The solver of check/warp.cuh, for the systems that an attempt has left.
//
// A second launch would cost a small batch more than its attempt does, so there this kernel makes
// the attempt too. A lane then holds one row, and each group examines the system that it tried.
#include "backend/cuda/lu/attempts/rows.cuh"
#include "backend/cuda/lu/attempts/sizes.h"
#include "backend/cuda/lu/warp.cuh"

// The attempt has no loop over the systems, so the grid must hold them all.
static_assert(AT_ONCE_WARPS <= PENDING_WARPS / 2);

namespace
{

template <int G>
using RowToALane = Shape<G / 2 + 1, G, G, 4>;

template <class T, int G, bool MAY_ATTEMPT = (G > THREAD_MAX_N)>
union WarpMemory {
    Shared<T, G> systems[WARP / G];
};

template <class T, int G>
union WarpMemory<T, G, true> {
    Shared<T, G> systems[WARP / G];
    AttemptStore<T, RowToALane<G>> attempt;
};

template <class T, int G>
__global__ void __launch_bounds__(BLOCK_THREADS<T, G>, PENDING_RESIDENT_BLOCKS<T, G>)
    warp_pending(const Batch<T> batch, const bool attempts)
{
    __shared__ WarpMemory<T, G> of_warps[BLOCK_THREADS<T, G> / WARP];
    WarpMemory<T, G> &memory = of_warps[threadIdx.x / WARP];
    if constexpr (G > THREAD_MAX_N) {
        static_assert(sizeof memory == LU_WARP_BYTES(sizeof(T), G));
        if (attempts)
            RowAttempt<T, RowToALane<G>, false>(batch, memory.attempt).run();
        __syncwarp();
    }
    solve_pending<T, G, WarpLu, false>(batch, memory.systems[threadIdx.x % WARP / G]);
}

cudaError_t launch_for_size(const work &w, bool attempts)
{
    return for_type_and_group(w, [&](auto number, auto group) {
        using T = decltype(number);
        constexpr int G = decltype(group)::value;
        Batch<T> batch(w);
        batch.follows_attempt |= attempts;
        return launch_kernel(warp_pending<T, G>, w.launcher, pending_grid<T, G>(w), batch,
                             attempts);
    });
}

} // namespace

cudaError_t launch_warp_pending(const struct work *work)
{
    return launch_for_size(*work, false);
}

cudaError_t launch_warp_at_once(const struct work *work)
{
    return launch_for_size(*work, true);
}
