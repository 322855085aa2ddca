// The attempt of rows.cuh as a kernel of its own, in the shapes that solve most systems a second.
#include "backend/cuda/lu/attempts/rows.cuh"

#include <algorithm>

namespace
{

template <class T, class S>
constexpr int BLOCK_WARPS = sizeof(AttemptStore<T, S>) > 20 << 10 ? 1 : 2;

// A multiprocessor's four schedulers each have a quarter of its registers.
template <class T, class S>
constexpr int resident_blocks()
{
    constexpr int held = S::R * (S::N + 1 + ROW_PROBES<T>)*sizeof(T) / 4;
    return 4 *
           std::clamp(512 / (held + (READS_LATE<T, S> ? ROWS_FEWEST_SPARE_REGISTERS
                                                      : ROWS_SPARE_REGISTERS)),
                      2, 6) /
           BLOCK_WARPS<T, S>;
}

template <class T, class S, bool FACTORS>
__global__ void __launch_bounds__(BLOCK_WARPS<T, S> *WARP, resident_blocks<T, S>())
    attempt_in_rows(const Batch<T> batch)
{
    __shared__ AttemptStore<T, S> stores[BLOCK_WARPS<T, S>];
    RowAttempt<T, S, FACTORS>(batch, stores[threadIdx.x / WARP]).run();
}

template <class T, class S, class... Larger>
cudaError_t launch_for_size(const work &w)
{
    if constexpr (sizeof...(Larger) > 0) {
        if (w.batch.n > S::N)
            return launch_for_size<T, Larger...>(w);
    }
    auto kernel = attempt_in_rows<T, S, false>;
    if constexpr (S::N <= WARP_MAX_N)
        kernel = w.batch.keeps_factors ? attempt_in_rows<T, S, true> : kernel;
    constexpr int threads = BLOCK_WARPS<T, S> * WARP;
    return launch_kernel(kernel, w.launcher,
                         binding(grid_of(blocks_for(w.batch.count, threads / S::G), threads)),
                         Batch<T>(w));
}

} // namespace

cudaError_t launch_attempt_in_rows(const struct work *work)
{
    using Tiny = Shape<THREAD_MAX_N + 1, 8, 4, 1>;
    using Small = Shape<9, 16, 8, 2>;
    using Full = Shape<17, 32, 16, 2>;
    return for_type(work->launcher.type, [&](auto number) {
        using T = decltype(number);
        if constexpr (sizeof(T) > 8)
            return launch_for_size<T, Tiny, Small, Shape<17, 32, 32, 4>>(*work);
        else if constexpr (IS_SINGLE<T>)
            return launch_for_size<T, Tiny, Small, Full>(*work);
        else
            return launch_for_size<T, Shape<THREAD_MAX_N + 1, 6, 2, 1>, Tiny, Shape<9, 12, 4, 2>,
                                   Small, Shape<17, 18, 8, 1>, Shape<19, 24, 8, 4>, Full,
                                   Shape<33, 36, 32, 2>, Shape<37, ROWS_MAX_N, 32, 4>>(*work);
    });
}
