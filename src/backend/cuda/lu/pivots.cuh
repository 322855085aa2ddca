// Bringing LU's factors to LAPACK's form, by a team.
#pragma once

#include "backend/cuda/lu/system.cuh"
#include "backend/cuda/runtime/team.cuh"

DEVICE bool solve_needs_positions(const work &w)
{
    return w.batch.factored && !w.storage.is_for_vendor;
}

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
