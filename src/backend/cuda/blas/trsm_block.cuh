// Solves for several columns with a triangle, by one block, which reads the triangle once for all.
// Its first warp solves 32 rows by shuffles, and then each thread updates a remaining row.
#pragma once

#include "backend/cuda/blas/diagonal.cuh"
#include "backend/cuda/runtime/view.cuh"

template <class T>
constexpr int TRSM_COLUMNS = sizeof(T) > 8 ? 4 : 8;

// In place, with the n x n lower triangle of `matrix`. With BY_WARP each warp is such a block, and
// has its own part of the dynamic shared memory.
template <class T, bool BY_WARP = false>
__device__ __noinline__ void solve_lower_for_columns(const View<T> matrix, bool conjugated,
                                                     Diagonal kind, int n, const View<T> x,
                                                     int columns)
{
    constexpr int C = TRSM_COLUMNS<T>, RUN = C;
    alignas(16) __shared__ T of_block[WARP][C];
    T(*const solved)[C] = BY_WARP ? dynamic_shared<T[C]>() + threadIdx.x / WARP * WARP : of_block;
    const int thread = BY_WARP ? threadIdx.x % WARP : threadIdx.x;
    auto sync = [] { BY_WARP ? __syncwarp() : __syncthreads(); };
    // With a conjugated right-hand side and answer, the matrix need not be.
    auto plain = [&](T value) { return conjugated ? conjugate(value) : value; };
    // Subtracts from a row its products with the 32 rows from `top`, as far as they are above it.
    auto reduce_row = [&](int row, int top, T *own, auto answer) {
#pragma unroll
        for (int c = 0; c < C; c++)
            own[c] = plain(x(row, min(c, columns - 1)));
#pragma unroll 1
        for (int left = 0; left < WARP; left += RUN) {
            T factors[RUN];
#pragma unroll
            for (int k = 0; k < RUN; k++)
                factors[k] = top + left + k < row ? matrix(row, top + left + k) : T{};
#pragma unroll
            for (int k = 0; k < RUN * C; k++)
                own[k % C] =
                    subtract_product(own[k % C], factors[k / C], answer(left + k / C, k % C));
        }
    };
    auto store_row = [&](int row, const T *own) {
#pragma unroll
        for (int c = 0; c < C; c++) {
            if (c < columns && row < n)
                x(row, c) = plain(own[c]);
        }
    };

#pragma unroll 1
    for (int top = 0; top < n; top += WARP) {
        T own[C] = {};
        if (BY_WARP || uniform_warp() == 0) {
            const int row = min(top + thread, n - 1);
            const T inverse = reciprocal(diagonal_element(kind, matrix(row, row)));
            reduce_row(row, top, own, [&](int k, int c) { return shuffle(own[c] * inverse, k); });
#pragma unroll
            for (int c = 0; c < C; c++)
                solved[thread][c] = own[c] = own[c] * inverse;
            store_row(top + thread, own);
        }
        sync();
#pragma unroll 1
        for (int row = top + WARP + thread; row < n; row += BY_WARP ? WARP : blockDim.x) {
            reduce_row(row, top, own, [&](int k, int c) { return solved[k][c]; });
            store_row(row, own);
        }
        sync();
    }
}
