// The attempt for a system that fits in shared memory, with one right-hand side. It is the solve of
// ../block.cu with the probes as further columns. Their residuals read A again while the cache
// still has it.
#include "backend/cuda/lu/attempts/block.cuh"

namespace
{

template <class T>
__global__ void __launch_bounds__(BLOCK_MAX_THREADS, sizeof(T) > 8 ? 1 : BLOCKS_PER_MULTIPROCESSOR)
    attempt_in_block(const __grid_constant__ work w)
{
    constexpr int PROBES = LU_BLOCK_PROBES(IS_SINGLE<T>);
    __shared__ StripScratch<T, BLOCK_MAX_THREADS / 2 / WARP> scratch;
    __shared__ unsigned shared_range[2];
    __builtin_assume(!w.members && !w.control && !w.batch.inverts && !w.storage.has_whole_a);
    const System<T> input(w, blockIdx.x);
    const int n = input.n;
    const Chip<T> chip(n, 1 + PROBES);
    tile_fetch<true>(chip.a, input.a, n, n);
    tile_fetch<true>(chip.b, input.b, n, 1);
    tile_pad(chip.b.at(0, 1), n, PROBES);
    if (threadIdx.x < 2)
        shared_range[threadIdx.x] = threadIdx.x ? 0 : ~0u;
    tile_await();
    // They lie in the gaps after the columns, since a little more memory would cost a resident
    // block.
    const RowNotes<T> notes = {reinterpret_cast<RowNote<T> *>(&chip.a(padded(n), 0)),
                               int(chip.a.ld * sizeof(T) / sizeof(RowNote<T>))};
    weigh_and_scale(chip, n, 0, notes, shared_range);
    factor_tile<false>(chip.a, {n, n + chip.nrhs, n, false}, chip.pivots, scratch);
    invert_pivots(chip);
    substitute_many(chip);
    screen_and_deliver<BLOCK_MAX_THREADS>(w, chip, notes, shared_range);
}

} // namespace

cudaError_t launch_attempt_in_block(const struct work *work)
{
    launch shape = binding(grid_of(work->batch.count, work->tiling.threads));
    shape.shared_bytes = work->tiling.shared_bytes;
    return for_type(work->launcher.type, [&](auto number) {
        return launch_kernel(attempt_in_block<decltype(number)>, work->launcher, shape, *work);
    });
}
