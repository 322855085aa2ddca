/* Triangular factors in lanes, and solves with them. Every method leaves a unit L below the
 * diagonal, and U on and above it. */
#ifndef GPUSOLVE_BACKEND_CPU_SMALL_FACTORS_H
#define GPUSOLVE_BACKEND_CPU_SMALL_FACTORS_H

#include "backend/cpu/small/kernel.h"
#include "backend/cpu/small/lanes.h"

/* Each pass over the trailing matrix applies so many columns, which stay in the nearest cache. */
enum { PANEL = 4 };

/* Of diag(scale) A. */
struct factors {
    int n, ld;
    bool has_pivots; /* without them, the scales are all 1 */
    number *lu;
    real scale[SMALL_MAX_N];
    number inverse[SMALL_MAX_N];        /* of the diagonal */
    uint8_t pivots[SMALL_MAX_N][LANES]; /* counted from 0 */
};

INLINE void swap_rows(const struct factors *f, number *column, int k)
{
    for (int lane = 0; lane < LANES; lane++) {
        number *other = &column[f->pivots[k][lane]];
        for (int p = 0; p < PARTS; p++) {
            double leaving = column[k].part[p][lane];
            column[k].part[p][lane] = other->part[p][lane];
            other->part[p][lane] = leaving;
        }
    }
}

INLINE void subtract_multiple(number *restrict to, const number *restrict column, number factor,
                              int first, int end)
{
    for (int i = first; i < end; i++)
        to[i] = less_product(to[i], column[i], factor);
}

/* From row `from` on, takes off the product of a whole panel of L with `top`. */
INLINE void subtract_panel(const struct factors *f, number *restrict column, int first,
                           const number top[PANEL], int from)
{
    const number *restrict panel = f->lu + first * f->ld;
    const int n = f->n, ld = f->ld;
    for (int i = from; i < n; i++) {
        number value = column[i];
        for (int k = 0; k < PANEL; k++)
            value = less_product(value, panel[k * ld + i], top[k]);
        column[i] = value;
    }
}

/* The forward substitution with a whole panel of L. */
INLINE void apply_panel(const struct factors *f, number *restrict column, int first)
{
    const number *restrict panel = f->lu + first * f->ld;
    number top[PANEL];
    for (int k = 0; k < PANEL; k++) {
        top[k] = column[first + k];
        for (int m = 0; m < k; m++)
            top[k] = less_product(top[k], panel[m * f->ld + first + k], top[m]);
        column[first + k] = top[k];
    }
    subtract_panel(f, column, first, top, first + PANEL);
}

INLINE void scale_and_swap(const struct factors *f, number *restrict column)
{
    const int n = f->n;
    for (int i = 0; i < n; i++)
        column[i] = scaled(column[i], f->scale[i]);
    for (int k = 0; k < n; k++)
        swap_rows(f, column, k);
}

/* Multiplies by the inverse of A. */
static void solve(const struct factors *f, number *restrict column)
{
    const int n = f->n, ld = f->ld;
    if (f->has_pivots)
        scale_and_swap(f, column);
    int done = 0;
    for (; done + PANEL <= n; done += PANEL)
        apply_panel(f, column, done);
    for (int k = done; k < n; k++)
        subtract_multiple(column, f->lu + k * ld, column[k], k + 1, n);
    for (int k = n - 1; k >= 0; k--) {
        column[k] = quotient(column[k], f->lu[k * ld + k], f->inverse[k]);
        subtract_multiple(column, f->lu + k * ld, column[k], 0, k);
    }
}

/* So many columns can go together, so that each entry of a matrix is read once for all. They get
 * the bits that they would get alone. */
enum { BLOCK = 4 };

/* Takes from each sum the product of a matrix's row with a column of x, from entry `first` to the
 * one before `end`. */
INLINE void subtract_row(number sums[BLOCK], const number *row, const number *x, int ld, int first,
                         int end, int step)
{
    for (int j = first; j != end; j += step)
        for (int c = 0; c < BLOCK; c++)
            sums[c] = less_product(sums[c], row[j * ld], x[c * ld + j]);
}

static void solve_block(const struct factors *f, number *restrict x)
{
    const int n = f->n, ld = f->ld;
    number sums[BLOCK];
    for (int c = 0; f->has_pivots && c < BLOCK; c++)
        scale_and_swap(f, x + c * ld);
    for (int i = 1; i < n; i++) {
        for (int c = 0; c < BLOCK; c++)
            sums[c] = x[c * ld + i];
        subtract_row(sums, f->lu + i, x, ld, 0, i, 1);
        for (int c = 0; c < BLOCK; c++)
            x[c * ld + i] = sums[c];
    }
    for (int i = n - 1; i >= 0; i--) {
        for (int c = 0; c < BLOCK; c++)
            sums[c] = x[c * ld + i];
        subtract_row(sums, f->lu + i, x, ld, n - 1, i, -1);
        for (int c = 0; c < BLOCK; c++)
            x[c * ld + i] = quotient(sums[c], f->lu[i * ld + i], f->inverse[i]);
    }
}

/* Multiplies by the transpose of the inverse. */
static void solve_transposed(const struct factors *f, number *restrict column)
{
    const int n = f->n, ld = f->ld;
    for (int k = 0; k < n; k++) {
        number value = column[k];
        for (int i = 0; i < k; i++)
            value = less_product(value, f->lu[k * ld + i], column[i]);
        column[k] = product(value, f->inverse[k]);
    }
    for (int k = n - 1; k >= 0; k--) {
        number value = column[k];
        for (int i = n - 1; i > k; i--)
            value = less_product(value, f->lu[k * ld + i], column[i]);
        column[k] = value;
    }
    for (int k = n - 1; f->has_pivots && k >= 0; k--)
        swap_rows(f, column, k);
    for (int i = 0; i < n; i++)
        column[i] = scaled(column[i], f->scale[i]);
}

/* As struct logdet, but that the logarithm is that of digits * 2^exponent. */
struct determinants {
    number sign;
    real digits;
    mask exponent;
};

/* Of A. The pivots are far enough from the ends of the range for one product at a time. */
static struct determinants determinants_of(const struct factors *f)
{
    number digits = from_real(all(1));
    mask exponent = {0};
    for (int k = 0; k < f->n; k++) {
        digits = product(digits, f->lu[k * f->ld + k]);
        real power = power_of(larger_part(digits));
        digits = scaled(digits, reciprocal_of_power(power));
        exponent += exponent_of(power) - exponent_of(f->scale[k]);
    }
    real size = modulus(digits);
    for (int p = 0; p < PARTS; p++)
        digits.part[p] /= size;
    uint8_t swaps[LANES] = {0};
    for (int k = 0; f->has_pivots && k < f->n; k++)
        for (int lane = 0; lane < LANES; lane++)
            swaps[lane] += f->pivots[k][lane] != k;
    real parity = {0};
    for (int lane = 0; lane < LANES; lane++)
        parity[lane] = 1 - 2 * (swaps[lane] & 1);
    return (struct determinants){scaled(digits, parity), size, exponent};
}

#endif
