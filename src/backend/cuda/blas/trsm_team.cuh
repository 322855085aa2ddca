// Solves for many columns with a triangle, by a team. Warps solve with the leaves along the
// diagonal for a few columns each, and the team's products do the rest.
#pragma once

#include "backend/cuda/blas/team_product.cuh"
#include "backend/cuda/blas/trsm_block.cuh"

// For a product that leaves out some columns, and scales nothing.
template <class Wanted>
struct Unscaled {
    Wanted is_wanted;

    DEVICE LineScale row(int) const
    {
        return LineScale::of(1);
    }

    DEVICE LineScale column(int j) const
    {
        return LineScale::of(is_wanted(j));
    }
};

// In place, with the n x n lower triangle. It may spoil the columns that are not wanted.
template <class T, class Wanted>
DEVICE void solve_lower_by_team(const Team team, const Factors<T> matrix, Diagonal kind, int n,
                                const View<T> x, int columns, Wanted is_wanted)
{
    constexpr int LEAF = ProductRoom::ROWS, PANEL = 4 * LEAF, C = TRSM_COLUMNS<T>;
    static_assert(TEAM_MAX_THREADS * C * sizeof(T) <= sizeof(ProductRoom));
    const int lane = threadIdx.x % WARP;
#pragma unroll 1
    for (int top = 0; top < n; top += LEAF) {
#pragma unroll 1
        for (int64_t left = int64_t(team.warp()) * C; left < columns; left += team.warps() * C) {
            const int count = min(int64_t(C), columns - left);
            if (__any_sync(ALL_LANES, lane < count && is_wanted(left + lane)))
                solve_lower_for_columns<T, true>(matrix.view.at(top, top), matrix.conjugated, kind,
                                                 min(LEAF, n - top), x.at(top, left), count);
        }
        team.sync();
        // A panel is halved again and again, and updates all later rows when it is whole. So most
        // products are deep, and x is seldom read and written.
        const int end = top + LEAF, depth = min(end & -end, PANEL);
        if (end < n)
            subtract_by_team<1>(team, matrix.at(end, end - depth), x.at(end - depth, 0),
                                x.at(end, 0), depth < PANEL ? min(depth, n - end) : n - end,
                                columns, depth, Unscaled<Wanted>{is_wanted});
    }
}
