// The passes over LU's pivots, between its kernels and the checks. A team holds a system.
#include "backend/cuda/lu/kernels.h"
#include "backend/cuda/lu/pivots.cuh"

namespace
{

template <class T>
__global__ void __launch_bounds__(TEAM_MAX_THREADS)
    settle_pivots(const work w, const Team team, const bool is_wide)
{
    if (is_settled_already(w, team.system()))
        return;
    const LuSystem<T> s(w, team.system());
    const int n = s.n;
    int32_t *batched = w.storage.is_copied && !is_wide
                           ? static_cast<int32_t *>(w.scratch) + team.system() * n
                           : nullptr;
    int64_t *wide = is_wide ? static_cast<int64_t *>(w.scratch) : nullptr;
    if (w.batch.factored || w.storage.is_copied) {
        team.for_each(n, [&](int i) {
            int64_t pivot = w.batch.factored ? s.kept_pivots[i] : batched ? batched[i] : wide[i];
            if (pivot < 1 || pivot > n) {
                pivot = i + 1;
                s.record->other_status = GPUSOLVE_NON_FINITE;
            }
            s.pivots[i] = int32_t(pivot);
            if (batched)
                batched[i] = int32_t(pivot);
            if (wide)
                wide[i] = pivot;
        });
        team.sync();
    } else {
        swap_left_of_panels(team, s, w.tiling.width);
    }
    if (solve_needs_positions(w))
        team.for_each(n, [&](int row) { s.positions[row] = s.find_position(row); });
}

template <class T>
__global__ void __launch_bounds__(TEAM_MAX_THREADS) permute(const work w, const Team team)
{
    const LuSystem<T> s(w, team.system());
    if (w.batch.transpose == GPUSOLVE_NO_TRANSPOSE) {
        team.map(
            s.n, s.carried, [&](int i, int j) { return s.sides(i, j); },
            [&](int i, int j, T element) { s.y(s.positions[i], j) = element; });
        return;
    }
    team.map(
        s.n, s.carried, [&](int i, int j) { return s.y(s.positions[i], j); },
        [&](int i, int j, T element) { s.residual(i, j) = element; });
    team.sync();
    team.map(
        s.n, s.carried, [&](int i, int j) { return s.residual(i, j); },
        [&](int i, int j, T element) { s.y(i, j) = element; });
}

} // namespace

cudaError_t launch_pivots(const struct work *work)
{
    return for_type(work->launcher.type, [&](auto number) {
        return launch_teams(settle_pivots<decltype(number)>, *work, false);
    });
}

cudaError_t launch_wide_pivots(const struct work *work)
{
    return for_type(work->launcher.type, [&](auto number) {
        return launch_teams(settle_pivots<decltype(number)>, *work, true);
    });
}

cudaError_t launch_permute(const struct work *work)
{
    return for_type(work->launcher.type,
                    [&](auto number) { return launch_teams(permute<decltype(number)>, *work); });
}
