// The residuals of residual.cuh as a team's matrix product, for many columns of a large system.
//
// Sums in twice the precision cannot use the tensor cores. So a precise residual splits A and x
// into pieces, as Ozaki's scheme does. Two pieces make three products, and three make six.
#pragma once

#include "backend/cuda/blas/team_product.cuh"
#include "backend/cuda/check/residual.cuh"

// The high parts of a row, counted from its size, and of x have so many bits between them. Their
// sum of products is then exact, with one bit for the rounding of the parts and one to spare.
constexpr int SPLIT_BITS = DBL_MANT_DIG - 2;

// A row has n low parts, so it needs so many more bits than x.
DEVICE int split_bits_of_x(int n)
{
    return (SPLIT_BITS - (32 - __clz(n - 1))) / 2;
}

// An estimate from above of the rounding that is left, over the size of the row and the norm of x.
// Where a row and x have equal entries, the low parts' errors all have one sign, and so it grows
// with n. A complex sum has twice the terms, and they add up to more.
template <class T>
DEVICE double split_residual_error(int n, int pieces)
{
    return n * DBL_EPSILON * rule_power(false, -split_bits_of_x(n)) * (IS_COMPLEX<T> ? 2 : 0.5) *
           (pieces == 3 ? MIDDLE_STEP : 1);
}

template <class T>
struct ResidualScales {
    Columns<T> columns;
    const double *row_unit, *row_size;
    int bits_of_x;

    DEVICE LineScale row(int i) const
    {
        return LineScale::of(row_unit[i],
                             rounder_for(rule_exponent(row_size[i]) + 1, SPLIT_BITS - bits_of_x));
    }

    DEVICE LineScale column(int j) const
    {
        return LineScale::of(columns.magnification_of(j),
                             rounder_for(rule_exponent(columns.states[j].x.plain) + 1, bits_of_x));
    }
};

// As subtract_products. Only the answers can be split, for their norms are known.
template <int PIECES, class T>
DEVICE void subtract_by_team_product(const Team &team, const System<T> &s, bool conjugated,
                                     const Columns<T> &columns)
{
    subtract_by_team<PIECES, T>(
        team, {s.a, conjugated}, {const_cast<T *>(columns.answers), 1, columns.ld},
        {columns.residuals, 1, columns.ld}, s.n, columns.count, s.n,
        ResidualScales<T>{columns, s.row_unit, s.row_size, split_bits_of_x(s.n)});
}
