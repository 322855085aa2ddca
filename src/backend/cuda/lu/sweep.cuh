// Applying finished panels of the factors to a tile, one after another.
#pragma once

#include "backend/cuda/lu/strip.cuh"
#include "backend/cuda/runtime/await.cuh"

template <class T>
struct Sweep {
    Tile<T> tile, triangle, solved;
    T *inverses;
    Factors<T> factors;
    const row_move *moves; // null where the rows are in order already
    bool is_aligned;       // whether the factors are laid out like a tile
    int n, columns, width;

    // Starts to fetch a panel's triangle, and returns the move of the row that this thread serves.
    DEVICE row_move fetch(int panel, bool lower) const
    {
        const int top = panel * width, size = min(width, n - top), i = lane_of_warp() & (width - 1);
        if (is_aligned && size == width) {
            tile_fetch<true>(triangle, {&factors.view(top, top), 1, factors.view.column_step}, size,
                             size);
        } else {
#pragma unroll 1
            for (int k = threadIdx.x / width; k < width; k += blockDim.x / width)
                triangle(i, k) = i < size && k < size ? factors(top + i, top + k) : T{};
        }
        return moves && lower && i < size ? moves[top + i] : row_move{top + i, 0};
    }

    // Swaps, and solves with the fetched triangle.
    DEVICE void solve(int panel, bool lower, bool has_diagonal, row_move move) const
    {
        const int top = panel * width, size = min(width, n - top);
        const int i = lane_of_warp() & (width - 1),
                  first = opaque(threadIdx.x) >> (__ffs(width) - 1);
        const int step = blockDim.x >> (__ffs(width) - 1);
#pragma unroll 2
        for (int j = first; j < columns; j += step)
            solved(i, j) = i < size ? tile(move.source, j) : T{};
        tile_await();
        if (has_diagonal) {
            if (threadIdx.x < size)
                inverses[i] = reciprocal(triangle(i, i));
            __syncthreads();
        }
        if (move.target >= top + width) {
#pragma unroll 2
            for (int j = first; j < columns; j += step)
                tile(move.target, j) = tile(top + i, j);
        }
        solve_triangle(solved, columns, triangle, size, lower, has_diagonal, inverses);
        __syncthreads();
        if (i < size) {
#pragma unroll 2
            for (int j = first; j < columns; j += step)
                tile(top + i, j) = solved(i, j);
        }
    }

    // Updates the rows below the panel or, with U, those above.
    DEVICE void update_rest(int panel, bool lower) const
    {
        const int top = panel * width, size = min(width, n - top);
        const int start = lower ? top + size : 0, rows = lower ? n - start : top;
        const Factors<T> beside = factors.at(start, top);
        const Tile<T> aligned = {beside.view.data, int(beside.view.column_step)};
        __builtin_assume(__isGlobal(aligned.data));
        if (is_aligned && std::is_same_v<T, double> && width < WIDEST_TILE)
            update<NARROWEST_SHARED_TILE>(tile.at(start, 0), aligned, solved, rows, columns, size);
        else if (is_aligned)
            update<WIDEST_TILE>(tile.at(start, 0), aligned, solved, rows, columns, size);
        else
            update_by_rows(tile.at(start, 0), beside, solved, rows, columns, size);
        __syncthreads();
    }
};
