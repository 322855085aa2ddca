// A system with what LU keeps for each row.
#pragma once

#include "backend/cuda/runtime/system.cuh"

// Where the rows at the top of a panel come from and go to, once all its swaps are made.
struct row_move {
    int32_t source, target;
};

template <class T>
struct LuSystem : System<T> {
    int32_t *pivots;
    int32_t *positions; // where each row of A stands in the factors
    row_move *moves;    // only in the blocked kernels

    DEVICE LuSystem(const work &w, int64_t index)
        : System<T>(w, index), pivots(this->row_words), positions(pivots + this->n),
          moves(reinterpret_cast<row_move *>(positions + this->n))
    {
    }

    DEVICE int find_position(int row) const
    {
#pragma unroll 8
        for (int k = 0; k < this->n; k++)
            row = follow_swap(row, k, pivots[k] - 1);
        return row;
    }
};
