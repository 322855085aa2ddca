// An 8 x 8 square in a warp's registers, as the tensor cores hold their sums: lane 4 g + t has
// elements (g, 2 t) and (g, 2 t + 1). Both operands of C -= X Y^T can stand in that same form, so
// one product's result feeds the next without an exchange. Every type is summed in double
// precision.
//
// A solve M x = b holds its columns as the rows of fragments, and M is their Y.
#pragma once

#include "backend/cuda/blas/update.cuh"

template <class T>
struct Fragment {
    Wide<T> at[2];

    static DEVICE int row()
    {
        return threadIdx.x % WARP / 4;
    }

    static DEVICE int column(int s)
    {
        return threadIdx.x % 4 * 2 + s;
    }

    // Of anything that gives square(i, j).
    template <class Square>
    static DEVICE Fragment of(const Square &square, bool conjugated = false)
    {
        return {{convert<Wide<T>>(conjugate_if<T>(conjugated, square(row(), column(0)))),
                 convert<Wide<T>>(conjugate_if<T>(conjugated, square(row(), column(1))))}};
    }

    // Calls each(i, j, value) for this lane's elements.
    template <class Visit>
    DEVICE void visit(Visit each) const
    {
        each(row(), column(0), convert<T>(at[0]));
        each(row(), column(1), convert<T>(at[1]));
    }

    template <class Square>
    DEVICE void store(const Square &square) const
    {
        visit([&](int i, int j, T value) { square(i, j) = value; });
    }
};

template <class T>
struct Transposed {
    Tile<T> tile;

    DEVICE T &operator()(int i, int j) const
    {
        return tile(j, i);
    }
};

// One half of the depth of c -= x y^T, for each of H fragments.
template <int H, class T>
DEVICE void subtract_half(Fragment<T> (&c)[H], const Fragment<T> (&x)[H], const Fragment<T> &y,
                          int s)
{
    static_assert(H <= 2);
    if constexpr (IS_COMPLEX<T>) {
#pragma unroll
        for (int h = 0; h < H; h++) {
            const Wide<T> left = x[h].at[s];
            double2 sums[] = {{c[h].at[0].re, c[h].at[0].im}, {c[h].at[1].re, c[h].at[1].im}};
            multiply_add(sums, {left.re, left.im}, -y.at[s].re);
            multiply_add(sums, {-left.im, left.re}, -y.at[s].im);
            c[h] = {{{sums[0].x, sums[0].y}, {sums[1].x, sums[1].y}}};
        }
    } else {
        double2 sums[] = {{c[0].at[0], c[H - 1].at[0]}, {c[0].at[1], c[H - 1].at[1]}};
        multiply_add(sums, {x[0].at[s], x[H - 1].at[s]}, -y.at[s]);
        c[H - 1] = {{sums[0].y, sums[1].y}};
        c[0] = {{sums[0].x, sums[1].x}};
    }
}

template <int H, class T>
DEVICE void subtract_product(Fragment<T> (&c)[H], const Fragment<T> (&x)[H], const Fragment<T> &y)
{
    subtract_half(c, x, y, 0);
    subtract_half(c, x, y, 1);
}

// c - x(k) y(k)^T over k from `first` to `end`. Two sums halve the chain of products.
template <int UNROLL = 2, class T, class X, class Y>
DEVICE Fragment<T> subtract_products(Fragment<T> c, int first, int end, X x, Y y)
{
    Fragment<T> even[] = {c}, odd[1] = {};
#pragma unroll UNROLL
    for (int k = first; k < end; k++) {
        const Fragment<T> left[] = {x(k)}, right = y(k);
        subtract_half(even, left, right, 0);
        subtract_half(odd, left, right, 1);
    }
    return {{even[0].at[0] + odd[0].at[0], even[0].at[1] + odd[0].at[1]}};
}

// Solves with one triangle of an 8 x 8 corner, by substitution. The other triangle may hold
// anything. `inverses` are those of its diagonal, or null for ones.
template <bool LOWER, int H, class T, class Square, class Inverse>
DEVICE void solve_corner(Fragment<T> (&c)[H], const Square &corner, bool conjugated,
                         const Inverse *inverses)
{
    using W = Wide<T>;
    Wide<Inverse> own[2];
#pragma unroll
    for (int s = 0; s < 2; s++)
        own[s] = inverses ? convert<Wide<Inverse>>(inverses[Fragment<T>::column(s)])
                          : from_real<Wide<Inverse>>(1);
#pragma unroll
    for (int step = 0; step < STRIP - 1; step++) {
        const int k = LOWER ? step : STRIP - 1 - step;
        W factors[2];
#pragma unroll
        for (int s = 0; s < 2; s++) {
            const int i = Fragment<T>::column(s);
            factors[s] = (LOWER ? i > k : i < k)
                             ? convert<W>(conjugate_if<T>(conjugated, corner(i, k)))
                             : W{};
        }
#pragma unroll
        for (Fragment<T> &rows : c) {
            const W solved = shuffle<4>(rows.at[k % 2] * own[k % 2], k / 2);
            rows = {{subtract_product(rows.at[0], factors[0], solved),
                     subtract_product(rows.at[1], factors[1], solved)}};
        }
    }
#pragma unroll
    for (Fragment<T> &rows : c)
        rows = {{rows.at[0] * own[0], rows.at[1] * own[1]}};
}

// Solves for rows that stay in registers, with a triangle of `squares` <= COUNT squares a side.
// square(i, j) gives each of those.
template <bool LOWER, int COUNT, int H, class T, class Squares, class Inverse>
DEVICE void solve_in_registers(Fragment<T> (&c)[COUNT][H], int squares, Squares square,
                               bool conjugated, const Inverse *inverses)
{
#pragma unroll
    for (int step = 0; step < COUNT; step++) {
        const int k = LOWER ? step : COUNT - 1 - step;
        if (k >= squares)
            continue;
        solve_corner<LOWER>(c[k], square(k, k), conjugated,
                            inverses ? inverses + k * STRIP : inverses);
#pragma unroll
        for (int later = step + 1; later < COUNT; later++) {
            const int i = LOWER ? later : COUNT - 1 - later;
            subtract_product(c[i], c[k], Fragment<T>::of(square(i, k), conjugated));
        }
    }
}

// The same for the 8 columns of a slab in shared memory. A lane reads only what it has written.
template <bool LOWER, class T, class Squares, class Inverse>
DEVICE void solve_slab(Tile<T> slab, int squares, Squares square, bool conjugated,
                       const Inverse *inverses)
{
    auto piece = [&](int k) { return Transposed<T>{slab.at(k * STRIP, 0)}; };
#pragma unroll 1
    for (int step = 0; step < squares; step++) {
        const int i = LOWER ? step : squares - 1 - step;
        Fragment<T> c[] = {subtract_products(
            Fragment<T>::of(piece(i)), LOWER ? 0 : i + 1, LOWER ? i : squares,
            [&](int k) { return Fragment<T>::of(piece(k)); },
            [&](int k) { return Fragment<T>::of(square(i, k), conjugated); })};
        solve_corner<LOWER>(c, square(i, i), conjugated,
                            inverses ? inverses + i * STRIP : inverses);
        c[0].store(piece(i));
    }
}
