// The passes over LU's pivots, between its kernels and the checks. A team holds a system.
#include "backend/cuda/lu/kernels.h"
#include "backend/cuda/lu/system.cuh"
#include "backend/cuda/runtime/team.cuh"

namespace
{

// The tiled kernel swaps no rows to the left of a panel. Here a warp takes a few columns, and makes
// the swaps of each later panel in one move.
template <class T>
DEVICE void swap_left_of_panels(const Team &team, const LuSystem<T> &s, int width)
{
    constexpr int RUN = 4;
    const int lane = threadIdx.x % WARP;
    for (int left = team.warp() * RUN; left < s.n; left += team.warps() * RUN) {
        for (int top = (left / width + 1) * width; top < s.n; top += width) {
            const int row = top + lane;
            const bool has_row = lane < width && row < s.n;
            const row_move move = has_row ? s.moves[row] : row_move{row, row};
            const bool is_moved = move.source != row,
                       is_displaced = has_row && move.target >= top + width;
            T arriving[RUN], leaving[RUN];
#pragma unroll
            for (int j = 0; j < RUN; j++) {
                arriving[j] = is_moved ? s.factors(move.source, left + j) : T{};
                leaving[j] = is_displaced ? s.factors(row, left + j) : T{};
            }
            __syncwarp();
#pragma unroll
            for (int j = 0; j < RUN; j++) {
                if (is_moved)
                    s.factors(row, left + j) = arriving[j];
                if (is_displaced)
                    s.factors(move.target, left + j) = leaving[j];
            }
            __syncwarp();
        }
    }
}

template <class T>
__global__ void __launch_bounds__(TEAM_MAX_THREADS)
    settle_pivots(const work w, const Team team, const bool is_wide)
{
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
    } else if (w.tiling.kind != TILING_WHOLE) {
        swap_left_of_panels(team, s, w.tiling.width);
    }
    if (w.batch.check || (w.batch.factored && !w.storage.is_for_vendor))
        team.for_each(n, [&](int row) { s.positions[row] = s.find_position(row); });
}

template <class T>
__global__ void __launch_bounds__(TEAM_MAX_THREADS) permute(const work w, const Team team)
{
    const LuSystem<T> s(w, team.system());
    if (w.batch.transpose == GPUSOLVE_NO_TRANSPOSE) {
        team.map(
            s.n, s.nrhs, [&](int i, int j) { return s.b(i, j); },
            [&](int i, int j, T element) { s.y(s.positions[i], j) = element; });
        return;
    }
    team.map(
        s.n, s.nrhs, [&](int i, int j) { return s.y(s.positions[i], j); },
        [&](int i, int j, T element) { s.residual(i, j) = element; });
    team.sync();
    team.map(
        s.n, s.nrhs, [&](int i, int j) { return s.residual(i, j); },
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
