// An 8 x 8 square in a warp's registers, as the tensor cores hold their sums: lane 4 g + t has
// elements (g, 2 t) and (g, 2 t + 1). Both operands of C -= X Y^T can stand in that same form, so
// one product's result feeds the next without an exchange. Every type is summed in double
// precision.
//
// A solve M x = b holds its columns as the rows of fragments, and M is their Y.
#pragma once

#include "backend/cuda/blas/update.cuh"

// Neighbours in memory, which move as one word.
template <class T>
struct alignas(sizeof(T) < 16 ? 2 * sizeof(T) : 16) Pair {
    T at[2];
};

template <class T>
struct alignas(16) Fragment {
    Wide<T> at[2];

    static DEVICE int row()
    {
        return threadIdx.x % WARP / 4;
    }

    static DEVICE int column(int s)
    {
        return threadIdx.x % 4 * 2 + s;
    }

    static DEVICE Fragment of_elements(T first, T second, bool conjugated = false)
    {
        return {{convert<Wide<T>>(conjugate_if(conjugated, first)),
                 convert<Wide<T>>(conjugate_if(conjugated, second))}};
    }

    // `own` is where this lane's two elements are.
    static DEVICE Fragment of_pair(const T *own, bool conjugated = false)
    {
        const Pair<T> pair = *reinterpret_cast<const Pair<T> *>(own);
        return of_elements(pair.at[0], pair.at[1], conjugated);
    }

    DEVICE void store_pair(T *own) const
    {
        *reinterpret_cast<Pair<T> *>(own) = {{convert<T>(at[0]), convert<T>(at[1])}};
    }

    // Of anything that gives square(i, j).
    template <class Square>
    static DEVICE Fragment of(const Square &square, bool conjugated = false)
    {
        return of_elements(square(row(), column(0)), square(row(), column(1)), conjugated);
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
    } else if constexpr (H == 1) {
        multiply_add(c[0].at, x[0].at[s], -y.at[s]);
    } else {
        double2 sums[] = {{c[0].at[0], c[1].at[0]}, {c[0].at[1], c[1].at[1]}};
        multiply_add(sums, {x[0].at[s], x[1].at[s]}, -y.at[s]);
        c[1] = {{sums[0].y, sums[1].y}};
        c[0] = {{sums[0].x, sums[1].x}};
    }
}

template <int H, class T>
DEVICE void subtract_product(Fragment<T> (&c)[H], const Fragment<T> (&x)[H], const Fragment<T> &y)
{
    subtract_half(c, x, y, 0);
    subtract_half(c, x, y, 1);
}

template <class T>
DEVICE void subtract_half(Fragment<T> &c, Fragment<T> x, const Fragment<T> &y, int s)
{
    Fragment<T> sums[] = {c};
    const Fragment<T> left[] = {x};
    subtract_half(sums, left, y, s);
    c = sums[0];
}

// A sum of many products. Its two halves are apart, which halves the chain.
template <class T>
struct Sum {
    Fragment<T> even, odd = {};

    DEVICE void subtract(const Fragment<T> &x, const Fragment<T> &y)
    {
        subtract_half(even, x, y, 0);
        subtract_half(odd, x, y, 1);
    }

    DEVICE Fragment<T> total() const
    {
        return {{even.at[0] + odd.at[0], even.at[1] + odd.at[1]}};
    }
};

// Zeros, but for column k.
template <class T>
DEVICE Fragment<T> only_column(const Fragment<T> &c, int k)
{
    Fragment<T> column = {};
    column.at[k % 2] = pick(Fragment<T>::column(k % 2) == k, c.at[k % 2], Wide<T>{});
    return column;
}

// Zeros on the diagonal and on its other side, whatever stood there.
template <bool LOWER, class T>
DEVICE Fragment<T> strict_triangle(Fragment<T> c)
{
#pragma unroll
    for (int s = 0; s < 2; s++) {
        const int i = Fragment<T>::row(), j = Fragment<T>::column(s);
        c.at[s] = pick(LOWER ? i > j : i < j, c.at[s], Wide<T>{});
    }
    return c;
}

// Substitution with an 8 x 8 triangle of unit diagonal. Each step is a product with one column of
// it, so that the tensor cores hand the solved entry round.
template <bool LOWER, int H, class T>
DEVICE void solve_unit_corner(Fragment<T> (&c)[H], const Fragment<T> &corner)
{
    const Fragment<T> multipliers = strict_triangle<LOWER>(corner);
#pragma unroll
    for (int step = 0; step < STRIP - 1; step++) {
        const int k = LOWER ? step : STRIP - 1 - step;
        subtract_half(c, c, only_column(multipliers, k), k % 2);
    }
}

// `inverses` are those of the diagonal, or null for ones.
template <bool LOWER, int H, class T, class Inverse>
DEVICE void solve_corner(Fragment<T> (&c)[H], const Fragment<T> &corner, const Inverse *inverses)
{
    Wide<Inverse> own[2];
#pragma unroll
    for (int s = 0; s < 2; s++)
        own[s] = inverses ? convert<Wide<Inverse>>(inverses[Fragment<T>::column(s)])
                          : from_real<Wide<Inverse>>(1);
    solve_unit_corner<LOWER>(c, {{corner.at[0] * own[0], corner.at[1] * own[1]}});
#pragma unroll
    for (Fragment<T> &rows : c)
        rows = {{rows.at[0] * own[0], rows.at[1] * own[1]}};
}

// Solves for rows that stay in registers, with a triangle of `squares` <= COUNT squares a side.
// square(i, j) gives the fragment of each.
template <bool LOWER, int COUNT, int H, class T, class Squares, class Inverse>
DEVICE void solve_in_registers(Fragment<T> (&c)[COUNT][H], int squares, Squares square,
                               const Inverse *inverses)
{
#pragma unroll
    for (int step = 0; step < COUNT; step++) {
        const int k = LOWER ? step : COUNT - 1 - step;
        if (k >= squares)
            continue;
        solve_corner<LOWER>(c[k], square(k, k), inverses ? inverses + k * STRIP : inverses);
#pragma unroll
        for (int later = step + 1; later < COUNT; later++) {
            const int i = LOWER ? later : COUNT - 1 - later;
            subtract_product(c[i], c[k], square(i, k));
        }
    }
}

// The same for the 8 columns of a slab in shared memory, where `own` is this lane's first pair. A
// lane reads only what it has written. Each call of line(i, j) gives the next square of row i, from
// square j on.
template <bool LOWER, int UNROLL = 2, class T, class Lines, class Inverse>
DEVICE void solve_slab(T *own, int squares, Lines line, const Inverse *inverses)
{
#pragma unroll 1
    for (int step = 0; step < squares; step++) {
        const int i = LOWER ? step : squares - 1 - step;
        auto next = line(i, LOWER ? 0 : i);
        const Fragment<T> first = LOWER ? Fragment<T>{} : next();
        const T *solved = own + (LOWER ? 0 : i + 1) * STRIP;
        Sum<T> sum = {Fragment<T>::of_pair(own + i * STRIP)};
#pragma unroll UNROLL
        for (int k = 0; k < step; k++, solved += STRIP)
            sum.subtract(Fragment<T>::of_pair(solved), next());
        Fragment<T> c[] = {sum.total()};
        solve_corner<LOWER>(c, LOWER ? next() : first, inverses ? inverses + i * STRIP : inverses);
        c[0].store_pair(own + i * STRIP);
    }
}
