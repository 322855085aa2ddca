// A whole system in shared memory, with B beside A as further columns.
#pragma once

#include "backend/cuda/lu/strip.cuh"

template <class T>
struct Chip {
    Tile<T> a, b;
    T *inverses;
    int *pivots;
    int n, nrhs;

    DEVICE Chip(int rows, int columns)
        : a{dynamic_shared<T>(), int(tiling_shared_ld(rows, sizeof(T)))}, b(a.at(0, rows)),
          inverses(&b(0, columns)), pivots(reinterpret_cast<int *>(inverses + padded(rows))),
          n(rows), nrhs(columns)
    {
    }
};

template <class T>
DEVICE void invert_pivots(const Chip<T> &chip)
{
#pragma unroll 1
    for (int i = threadIdx.x; i < chip.n; i += blockDim.x)
        chip.inverses[i] = reciprocal(chip.a(i, i));
    __syncthreads();
}

template <class T>
DEVICE void substitute_many(const Chip<T> &chip)
{
#pragma unroll 1
    for (int top = padded(chip.n) - STRIP; top >= 0; top -= STRIP) {
        const int size = min(STRIP, chip.n - top);
#pragma unroll 1
        for (int j = threadIdx.x; j < chip.nrhs; j += blockDim.x) {
            Run<T> solved = Run<T>::from(chip.b(top, j));
            solve_run<false, true>(solved, chip.a.at(top, top), size, chip.inverses + top);
            Run<T>::from(chip.b(top, j)) = solved;
        }
        __syncthreads();
        update<STRIP>(chip.b, chip.a.at(0, top), chip.b.at(top, 0), top, chip.nrhs, size);
        __syncthreads();
    }
}
