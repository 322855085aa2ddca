// A triangle in shared memory as 8 x 8 squares, and its factorisation on the tensor cores.
#pragma once

#include "backend/cuda/blas/fragment.cuh"

constexpr int SQUARE = STRIP * STRIP;

// A square is held by rows, in an order that gives a fragment of it or of its transpose without a
// conflict of banks.
template <class T>
struct SquareOrder {
    int own, turned;

    static DEVICE int place(unsigned i, unsigned j)
    {
        return (i * STRIP + j) ^ (i / 2 * 4);
    }

    DEVICE SquareOrder()
        : own(opaque(place(Fragment<T>::row(), Fragment<T>::column(0)))),
          turned(opaque(place(Fragment<T>::column(0), Fragment<T>::row())))
    {
    }

    DEVICE Fragment<T> get(const T *square, bool conjugated = false) const
    {
        return Fragment<T>::of_pair(square + own, conjugated);
    }

    DEVICE Fragment<T> get_transposed(const T *square, bool conjugated = false) const
    {
        return Fragment<T>::of_elements(square[turned], square[turned ^ STRIP], conjugated);
    }

    DEVICE void put(T *square, const Fragment<T> &c) const
    {
        c.store_pair(square + own);
    }
};

// The squares of a lower triangle, row after row.
template <class T>
struct Squares : SquareOrder<T> {
    T *data;

    DEVICE explicit Squares(T *memory) : data(memory)
    {
    }

    DEVICE T *operator()(unsigned i, unsigned j) const
    {
        return data + (i * (i + 1) / 2 + j) * SQUARE;
    }

    DEVICE T &element(unsigned i, unsigned j) const
    {
        return (*this)(i / STRIP, j / STRIP)[this->place(i % STRIP, j % STRIP)];
    }

    // Each call of the result gives the next square of row i, from square j on.
    DEVICE auto along(int i, int j, bool conjugated) const
    {
        return [order = *this, conjugated, next = (*this)(i, j)]() mutable {
            next += SQUARE;
            return order.get(next - SQUARE, conjugated);
        };
    }

    // The same for the transpose of the triangle.
    DEVICE auto along_transpose(int i, int j, bool conjugated) const
    {
        return [order = *this, conjugated, next = (*this)(j, i), step = j * SQUARE]() mutable {
            const Fragment<T> c = order.get_transposed(next, conjugated);
            next += step += SQUARE;
            return c;
        };
    }

    // Starts to copy a lower triangle, padded with zeros; tile_await ends that.
    DEVICE void fetch(View<T> from, int n) const
    {
#pragma unroll 1
        for (int i = warp_of_block(); i * STRIP < n; i += warps_of_block()) {
            const int row = i * STRIP + Fragment<T>::row();
            const T *source = &from(row, Fragment<T>::column(0));
            T *target = (*this)(i, 0) + this->own;
            int room = row < n ? row - Fragment<T>::column(0) : -1;
#pragma unroll 2
            for (int j = 0; j <= i; j++, room -= STRIP, target += SQUARE) {
                fetch_pack<1>(target, source, room >= 0);
                fetch_pack<1>(target + 1, source + from.column_step, room >= 1);
                source += STRIP * from.column_step;
            }
        }
    }
};

// Zero unless the value is positive. The library's has a branch, across which nothing overlaps.
DEVICE double inverse_root(double value)
{
    const bool is_tiny = __double2hiint(value) < 0x00200000;
    const double scaled = value * (is_tiny ? 0x1p128 : 1);
    double rough;
    asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(rough) : "d"(scaled));
    const double error = fma(-scaled * rough, rough, 1.0),
                 unscaled = rough * (is_tiny ? 0x1p64 : 1);
    return pick(value > 0, fma(unscaled * error, fma(error, 0.375, 0.5), unscaled), 0.0);
}

// Factors the corner, whose rows the first 8 lanes hold, and solves the other lanes' rows with it.
// A pivot that is not positive leaves a zero for its root and for the inverse of that. Returns the
// inverse of the lane's own root.
template <class T>
DEVICE double factor_strip(Wide<T> (&row)[STRIP], double diagonal)
{
    const int lane = threadIdx.x % WARP;
    double own_inverse = 0;
#pragma unroll
    for (int k = 0; k < STRIP; k++) {
        const double pivot = shuffle(diagonal, k), inverse = inverse_root(pivot);
        const Wide<T> factor = row[k] * inverse;
        // Apart from the row, so that the next pivot waits for no exchange.
        diagonal =
            real_part(subtract_product(from_real<Wide<T>>(diagonal), factor, conjugate(factor)));
#pragma unroll
        for (int j = k + 1; j < STRIP; j++)
            row[j] = subtract_product(row[j], factor, conjugate(shuffle(factor, j)));
        row[k] = pick(lane == k, from_real<Wide<T>>(pivot > 0 ? pivot * inverse : 0), factor);
        own_inverse = lane == k ? inverse : own_inverse;
    }
    return own_inverse;
}

// Left-looking. Each warp takes three squares of a column at a time, and factors the corner beside
// them. The chain of pivots bounds it. It ends with a barrier.
template <class T>
DEVICE void factor_triangle(const Squares<T> &square, int squares, double *inverses)
{
    constexpr int BELOW = WARP / STRIP - 1;
    const int warp = uniform_warp(), warps = warps_of_block();
    const int own = threadIdx.x % STRIP, group = threadIdx.x % WARP / STRIP;
#pragma unroll 1
    for (int j = 0; j < squares; j++) {
        Wide<T> row[STRIP];
        auto move_row = [&](T *of_square, bool stores) {
#pragma unroll
            for (int k = 0; k < STRIP; k += 2) {
                T *const place = of_square + square.place(own, k);
                if (stores) {
                    Fragment<T>{{row[k], row[k + 1]}}.store_pair(place);
                } else {
                    const Fragment<T> pair = Fragment<T>::of_pair(place);
                    row[k] = pair.at[0];
                    row[k + 1] = pair.at[1];
                }
            }
        };
#pragma unroll 1
        for (int first = j + BELOW * warp; first == j || first + 1 < squares;
             first += BELOW * warps) {
            const int i = group ? first + group : j;
            move_row(square(i < squares ? i : j, j), false);
            const double inverse =
                factor_strip<T>(row, real_part(square(j, j)[square.place(own, own)]));
            __syncwarp();
            if (group && i < squares)
                move_row(square(i, j), true);
            if (warp == 0 && group == 0)
                inverses[j * STRIP + own] = inverse;
        }
        __syncthreads();
        // Only now have all warps read the corner.
        if (warp == 0 && group == 0)
            move_row(square(j, j), true);
#pragma unroll 1
        for (int i = j + warps - warp; i < squares; i += warps) {
            auto left = square.along(i, 0, false), across = square.along(j + 1, 0, true);
            Sum<T> sum = {square.get(square(i, j + 1))};
#pragma unroll(IS_COMPLEX <T> ? 2 : 4)
            for (int k = 0; k <= j; k++)
                sum.subtract(left(), across());
            square.put(square(i, j + 1), sum.total());
        }
        __syncthreads();
    }
}
