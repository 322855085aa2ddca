// Residuals, in working precision or in twice that. Rows are in their units (rules.h).
#pragma once

#include "backend/cuda/runtime/team.cuh"
#include "problem/twofold.h"

// Minus a sum of products. A double has twice the precision of a float already.
template <class T, bool TWOFOLD>
struct ProductSum {
    Wide<T> sum;

    DEVICE void subtract(Wide<T> a, Wide<T> x)
    {
        sum = subtract_product(sum, a, x);
    }

    DEVICE void merge(const ProductSum &other)
    {
        sum = sum + other.sum;
    }

    DEVICE T plus(T value) const
    {
        return convert<T>(convert<Wide<T>>(value) + sum);
    }
};

template <class T>
struct ProductSum<T, true> {
    static constexpr int PARTS = IS_COMPLEX<T> ? 2 : 1;
    twofold parts[PARTS];

    DEVICE void subtract(Wide<T> a, Wide<T> x)
    {
        if constexpr (IS_COMPLEX<T>) {
            parts[0] = twofold_add_product(twofold_add_product(parts[0], -a.re, x.re), a.im, x.im);
            parts[1] = twofold_add_product(twofold_add_product(parts[1], -a.re, x.im), -a.im, x.re);
        } else {
            parts[0] = twofold_add_product(parts[0], -a, x);
        }
    }

    DEVICE void merge(const ProductSum &other)
    {
#pragma unroll
        for (int i = 0; i < PARTS; i++)
            parts[i] = twofold_add(parts[i], other.parts[i]);
    }

    DEVICE T plus(T value) const
    {
        if constexpr (IS_COMPLEX<T>)
            return convert<T>(
                Wide<T>{twofold_round(value.re, parts[0]), twofold_round(value.im, parts[1])});
        else
            return T(twofold_round(value, parts[0]));
    }
};

template <class T>
DEVICE T magnified(T b, double unit, double magnification)
{
    if constexpr (IS_COMPLEX<T>)
        return {magnified(b.re, unit, magnification), magnified(b.im, unit, magnification)};
    else
        return T(rule_magnified(b, unit, magnification));
}

// An answer that underflowed to zero takes the magnified b with it.
template <class T>
DEVICE double row_backward_error(T residual, T b, double unit, double row_size,
                                 double magnification, double norm_x)
{
    return norm_x == 0 ? !is_zero(b)
                       : rule_backward_error(modulus(residual), row_size, norm_x,
                                             modulus(magnified(b, unit, magnification)));
}

// The probe's entry for a row, with the sign that brings out this entry of the inverse.
template <class T>
DEVICE T aimed_probe(T of_inverse, int row, int round, double row_size)
{
    const double size = modulus(of_inverse), entry = rule_probe_entry(row, round) * row_size;
    return size > DBL_MIN ? scaled(scaled(conjugate(of_inverse), 1 / size), fabs(entry))
                          : from_real<T>(entry);
}

template <class T>
struct Columns {
    T *residuals;
    const T *answers;
    const column_state *states; // null for the probe
    int64_t ld;
    int count;
    bool magnifies;

    // 0 for a column that is left out.
    DEVICE double magnification_of(int64_t j) const
    {
        const bool goes_on = j < count && (!states || states[j].progress.goes_on);
        return goes_on && magnifies ? states[j].magnification : goes_on;
    }
};

// Minus a row of A times a few answers.
template <class T, bool TWOFOLD>
struct RowProducts {
    using W = Wide<T>;
    static constexpr int COLUMNS = TWOFOLD ? 2 : 4;
    struct Value {
        ProductSum<T, TWOFOLD> column[COLUMNS];
    } value;
    Columns<T> columns;
    const double *row_unit;
    bool conjugated;
    double unit, magnification[COLUMNS];

    DEVICE bool begin(int i, int64_t pass)
    {
        bool is_wanted = false;
        unit = row_unit[i];
        columns.answers += pass * COLUMNS * columns.ld;
#pragma unroll
        for (int c = 0; c < COLUMNS; c++) {
            magnification[c] = columns.magnification_of(pass * COLUMNS + c);
            is_wanted |= magnification[c] != 0;
        }
        return is_wanted;
    }

    DEVICE void add(T element, int j)
    {
        const W a = convert<W>(conjugated ? conjugate(element) : element) * unit;
#pragma unroll
        for (int c = 0; c < COLUMNS; c++) {
            if (magnification[c] != 0)
                value.column[c].subtract(a, convert<W>(columns.answers[j + c * columns.ld]) *
                                                magnification[c]);
        }
    }

    DEVICE void merge(const Value &other)
    {
#pragma unroll
        for (int c = 0; c < COLUMNS; c++)
            value.column[c].merge(other.column[c]);
    }
};

// residuals -= diag(row_unit) A answers, for the columns that go on.
template <class T, bool TWOFOLD>
__device__ __noinline__ void subtract_products(const Team team, const View<T> a, bool conjugated,
                                               int n, const double *row_unit,
                                               const Columns<T> columns)
{
    using Sum = RowProducts<T, TWOFOLD>;
    const int64_t passes = (int64_t(columns.count) + Sum::COLUMNS - 1) / Sum::COLUMNS;
    team.fold_rows(a, n, passes, Sum{{}, columns, row_unit, conjugated},
                   [&](int i, int64_t pass, const Sum &sum) {
#pragma unroll
                       for (int c = 0; c < Sum::COLUMNS; c++) {
                           T *residual =
                               columns.residuals + i + (pass * Sum::COLUMNS + c) * columns.ld;
                           if (sum.magnification[c] != 0)
                               *residual = sum.value.column[c].plus(*residual);
                       }
                   });
    team.sync();
}
