// The solver of warp_full.cuh, for the systems that an attempt has left. Each warp searches a share
// of the results, and fills its groups with what it finds.
#include "backend/cuda/lu/warp_full.cuh"

namespace
{

template <int G>
class Search
{
    const gpusolve_result *const results;
    int64_t next, first = 0;
    const int64_t end;
    unsigned found = 0; // among the 32 from `first`

  public:
    DEVICE Search(const gpusolve_result *marks, int64_t share, int64_t count)
        : results(marks),
          next((int64_t(blockIdx.x) * (blockDim.x / WARP) + threadIdx.x / WARP) * share),
          end(min(next + share, count))
    {
    }

    // Returns how many groups got a system of their own. The others repeat the last.
    DEVICE int take(int64_t &system)
    {
        const int lane = threadIdx.x % WARP;
        int taken = 0;
#pragma unroll 1
        while (taken < WARP / G && (found || next < end)) {
            if (found) {
                system = taken++ <= lane / G ? first + __ffs(found) - 1 : system;
                found &= found - 1;
                continue;
            }
            first = next;
            next += WARP;
            if (next + lane < end)
                prefetch_to_l2(&results[next + lane]);
            found = __ballot_sync(ALL_LANES, first + lane < end &&
                                                 results[first + lane].status == STATUS_PENDING);
        }
        return taken;
    }
};

template <class T, int G>
__global__ void __launch_bounds__(BLOCK_THREADS<T, G>, RESIDENT_BLOCKS<T, G>)
    warp_pending(const Batch<T> batch, const int64_t share)
{
    __shared__ Shared<T, G> shared[BLOCK_THREADS<T, G> / G];
    Search<G> search(batch.verdicts.results, share, batch.count);
    int64_t system = 0;
#pragma unroll 1
    for (int taken; (taken = search.take(system)) > 0; __syncwarp()) {
        // Opaque, or all that depends on n would be worked out ahead of the loop.
        const Group<G> group(opaque(batch.n), system, threadIdx.x % WARP / G < taken);
        Solver<T, G, false>(batch, group, shared[threadIdx.x / G]).run();
    }
}

} // namespace

cudaError_t launch_warp_pending(const struct work *work)
{
    return for_type_and_group(*work, [&](auto number, auto group) {
        using T = decltype(number);
        constexpr int G = decltype(group)::value, threads = BLOCK_THREADS<T, G>;
        const int64_t count = work->batch.count,
                      warps = (G == WARP ? 2 : 1) * PENDING_WARPS * work->card.multiprocessors;
        const int64_t share = WARP / G * blocks_for(count, warps * (WARP / G));
        return launch_kernel(warp_pending<T, G>, work->launcher,
                             binding(grid_of(blocks_for(count, share * (threads / WARP)), threads)),
                             Batch<T>(*work), share);
    });
}
