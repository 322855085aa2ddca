// Copies some columns of one system's A to where its steps will be. Memory bandwidth bounds it.
#include "backend/cuda/runtime/team.cuh"

namespace
{

template <class T>
__global__ void __launch_bounds__(TEAM_MAX_THREADS)
    copy_slice(const __grid_constant__ work w, const int left, const int columns)
{
    const System<T> s(w, 0);
    if (s.record->is_settled)
        return;
    Team{int(gridDim.x), false}.map(
        s.n, columns, [&](int i, int j) { return s.a(i, left + j); },
        [&](int i, int j, T element) { s.step(i, j) = element; });
}

} // namespace

cudaError_t launch_copy_slice(const struct work *work, int32_t left, int32_t columns)
{
    constexpr int BLOCKS_EACH = 8;
    const launch shape = grid_of(BLOCKS_EACH * work->card.multiprocessors, TEAM_MAX_THREADS);
    return for_type(work->launcher.type, [&](auto number) {
        return launch_kernel(copy_slice<decltype(number)>, work->launcher, shape, *work, left,
                             columns);
    });
}
