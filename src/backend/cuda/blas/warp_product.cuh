// A warp's piece of the product of a square matrix and some columns, summed in double precision on
// the tensor cores. It reads both straight from memory, in whole sectors in either layout.
#pragma once

#include "backend/cuda/blas/update.cuh"

template <class T, int DOWN, int ACROSS>
struct WarpProduct {
    static constexpr int ROWS = 16 * DOWN, COLUMNS = 8 * ACROSS, PARTS = IS_COMPLEX<T> ? 2 : 1;
    using W = Wide<T>;

    double2 sums[DOWN][ACROSS][PARTS][2] = {};

    struct AsItIs {
        DEVICE W operator()(W value, int) const
        {
            return value;
        }
    };

    // Adds the products of the 4 STEPS columns of the matrix from `first`, and of each such run
    // `stride` further on, up to `depth`. Past `rows` and `columns`, lanes repeat the last. The
    // last two arguments change each operand, given which of its lane's rows or columns it is in.
    template <int STEPS, class X, class OfRow = AsItIs, class OfColumn = AsItIs>
    DEVICE void add(View<T> matrix, View<X> answers, int rows, int columns, int depth, int first,
                    int stride, OfRow of_row = {}, OfColumn of_column = {})
    {
        const int g = threadIdx.x % WARP / 4, t = threadIdx.x % 4;
        const T *in_rows[2 * DOWN];
        const X *in_columns[ACROSS];
#pragma unroll
        for (int i = 0; i < 2 * DOWN; i++)
            in_rows[i] = &matrix(min(8 * i + g, rows - 1), first + t);
#pragma unroll
        for (int j = 0; j < ACROSS; j++)
            in_columns[j] = answers.data + min(8 * j + g, columns - 1) * answers.column_step;
#pragma unroll 1
        for (int k = first + t; k - t < depth; k += stride) {
            T left[STEPS][2 * DOWN];
            X right[STEPS][ACROSS];
#pragma unroll
            for (int step = 0; step < STEPS; step++) {
                const bool is_inside = k + 4 * step < depth;
#pragma unroll
                for (int i = 0; i < 2 * DOWN; i++)
                    left[step][i] = is_inside ? in_rows[i][4 * step * matrix.column_step] : T{};
#pragma unroll
                for (int j = 0; j < ACROSS; j++)
                    right[step][j] = is_inside ? in_columns[j][k + 4 * step] : X{};
            }
#pragma unroll
            for (int step = 0; step < STEPS; step++)
                multiply(left[step], right[step], of_row, of_column);
#pragma unroll
            for (const T *&element : in_rows)
                element += stride * matrix.column_step;
        }
    }

    DEVICE void merge(const WarpProduct &other)
    {
#pragma unroll
        for (int k = 0; k < PAIRS; k++)
            add_pair(k, (&other.sums[0][0][0][0])[k]);
    }

    // The first of a block's WARPS warps gets the sums of all, and is told so.
    template <int WARPS>
    DEVICE bool merge_block()
    {
        __shared__ double2 shares[WARPS][PAIRS][WARP];
#pragma unroll
        for (int k = 0; k < PAIRS; k++)
            shares[threadIdx.x / WARP][k][threadIdx.x % WARP] = (&sums[0][0][0][0])[k];
        __syncthreads();
#pragma unroll 1
        for (int other = 1; threadIdx.x < WARP && other < WARPS; other++) {
#pragma unroll
            for (int k = 0; k < PAIRS; k++)
                add_pair(k, shares[other][k][threadIdx.x]);
        }
        return threadIdx.x < WARP;
    }

    // Calls each(i, j, sum) for this lane's sums.
    template <class Visit>
    DEVICE void visit(Visit each) const
    {
        const int g = threadIdx.x % WARP / 4, t = threadIdx.x % 4;
#pragma unroll
        for (int j = 0; j < 2 * ACROSS; j++) {
#pragma unroll
            for (int i = 0; i < 2 * DOWN; i++) {
                auto part = [&](int which) {
                    const double2 pair = sums[i / 2][j / 2][which][j % 2];
                    return i % 2 ? pair.y : pair.x;
                };
                if constexpr (IS_COMPLEX<T>)
                    each(8 * i + g, j / 2 * 8 + 2 * t + j % 2, W{part(0), part(1)});
                else
                    each(8 * i + g, j / 2 * 8 + 2 * t + j % 2, part(0));
            }
        }
    }

  private:
    static constexpr int PAIRS = DOWN * ACROSS * PARTS * 2;

    DEVICE void add_pair(int k, double2 pair)
    {
        double2 &own = (&sums[0][0][0][0])[k];
        own = {own.x + pair.x, own.y + pair.y};
    }

    template <class X, class OfRow, class OfColumn>
    DEVICE void multiply(const T (&left)[2 * DOWN], const X (&right)[ACROSS], OfRow of_row,
                         OfColumn of_column)
    {
#pragma unroll
        for (int i = 0; i < DOWN; i++) {
            const W upper = of_row(convert<W>(left[2 * i]), 2 * i),
                    lower = of_row(convert<W>(left[2 * i + 1]), 2 * i + 1);
#pragma unroll
            for (int j = 0; j < ACROSS; j++) {
                const W factor = of_column(convert<W>(right[j]), j);
                if constexpr (IS_COMPLEX<T>) {
                    multiply_add(sums[i][j][0], {upper.re, lower.re}, factor.re);
                    multiply_add(sums[i][j][1], {upper.re, lower.re}, factor.im);
                    multiply_add(sums[i][j][0], {upper.im, lower.im}, -factor.im);
                    multiply_add(sums[i][j][1], {upper.im, lower.im}, factor.re);
                } else {
                    multiply_add(sums[i][j][0], {upper, lower}, factor);
                }
            }
        }
    }
};
