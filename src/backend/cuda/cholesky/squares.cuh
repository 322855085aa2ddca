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

// Leaves L D in the lower triangle of a corner, where it is L D L^H. A pivot that is not positive
// is passed over.
template <class T>
DEVICE void eliminate_corner(Fragment<T> &c)
{
#pragma unroll
    for (int k = 0; k < STRIP - 1; k++) {
        const int s = k % 2;
        const double pivot = shuffle(real_part(c.at[s]), 4 * k + k / 2);
        // The quick reciprocal fails at the ends of the range.
        const double scale = pivot < 1 ? 0x1p64 : 0x1p-64;
        const bool is_below = Fragment<T>::column(s) == k && Fragment<T>::row() > k && pivot > 0;
        // Even a product with zero would spread an overflow to the rows of earlier pivots.
        Fragment<T> x = {}, y = {};
        x.at[s] = pick(is_below, c.at[s], Wide<T>{});
        y.at[s] =
            pick(is_below, conjugate(c.at[s]) * scale * quick_reciprocal(pivot * scale), Wide<T>{});
        subtract_half(c, x, y, s);
    }
}

// Of this lane's two columns.
template <class T>
DEVICE double pivot_of_column(const Fragment<T> &corner, int s)
{
    return shuffle(real_part(corner.at[s]), 4 * Fragment<T>::column(s) + threadIdx.x % 4);
}

// A pivot that is not positive leaves a zero for its root and for the inverse of that.
template <class T>
DEVICE void factor_corner(Fragment<T> &c, double *inverses)
{
    eliminate_corner(c);
    const double pivots[] = {pivot_of_column(c, 0), pivot_of_column(c, 1)};
#pragma unroll
    for (int s = 0; s < 2; s++) {
        const bool is_positive = pivots[s] > 0;
        const double inverse = is_positive ? rsqrt(pivots[s]) : 0;
        const bool is_diagonal = Fragment<T>::row() == Fragment<T>::column(s);
        c.at[s] = pick(is_diagonal, from_real<Wide<T>>(is_positive ? pivots[s] * inverse : 0),
                       c.at[s] * inverse);
        if (is_diagonal)
            inverses[Fragment<T>::column(s)] = inverse;
    }
}

// Left-looking, by a block of 2, 4 or 8 warps. One factors each corner while the others update the
// squares below it. The chain of pivots bounds it.
template <class T>
DEVICE void factor_triangle(const Squares<T> &square, int squares, double *inverses)
{
    const int warp = uniform_warp(), warps = warps_of_block();
#pragma unroll 1
    for (int j = 0; j < squares; j++) {
        // The corners go round the schedulers.
        const int turn = (warp + j) & (warps - 1);
#pragma unroll 1
        for (int i = j + turn; i < squares; i += turn ? warps - 1 : squares) {
            auto own = square.along(i, 0, false), across = square.along(j, 0, true);
            Sum<T> sum = {square.get(square(i, j))};
#pragma unroll(IS_COMPLEX <T> ? 2 : 4)
            for (int k = 0; k < j; k++)
                sum.subtract(own(), across());
            Fragment<T> c = sum.total();
            if (i == j)
                factor_corner(c, inverses + j * STRIP);
            square.put(square(i, j), c);
        }
        __syncthreads();
#pragma unroll 1
        for (int i = j + 1 + 2 * turn; i < squares; i += 2 * warps) {
            T *const first = square(i, j), *const second = square(min(i + 1, squares - 1), j);
            Fragment<T> c[] = {square.get(first), square.get(second)};
            solve_corner<true>(c, square.get(square(j, j), true), inverses + j * STRIP);
            square.put(second, c[1]);
            square.put(first, c[0]);
        }
        __syncthreads();
    }
}
