/* LU with partial pivoting, in lanes. */
#ifndef GPUSOLVE_BACKEND_CPU_SMALL_LU_H
#define GPUSOLVE_BACKEND_CPU_SMALL_LU_H

#include "backend/cpu/small/kernel.h"
#include "backend/cpu/small/lanes.h"

/* Each pass over the trailing matrix applies so many columns, which stay in the nearest cache. */
enum { PANEL = 4 };

/* Of diag(scale) A. */
struct factors {
    int n, ld;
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

INLINE void find_pivots(struct factors *f, const number *column, int k)
{
    real largest = pivot_size(column[k]), row = all(k);
    for (int i = k + 1; i < f->n; i++) {
        real size = pivot_size(column[i]);
        row = choose(size > largest, all(i), row);
        largest = choose(size > largest, size, largest);
    }
    for (int lane = 0; lane < LANES; lane++)
        f->pivots[k][lane] = (uint8_t)row[lane];
}

INLINE void subtract_multiple(number *restrict to, const number *restrict column, number factor,
                              int first, int end)
{
    for (int i = first; i < end; i++)
        to[i] = less_product(to[i], column[i], factor);
}

static void factor_panel(struct factors *f, int first, int end)
{
    for (int k = first; k < end; k++) {
        number *column = f->lu + k * f->ld;
        find_pivots(f, column, k);
        for (int j = first; k + 1 < f->n && j < end; j++)
            swap_rows(f, f->lu + j * f->ld, k);
        number inverse = f->inverse[k] = reciprocal(column[k]);
        for (int i = k + 1; i < f->n; i++)
            column[i] = product(column[i], inverse);
        for (int j = k + 1; j < end; j++)
            subtract_multiple(f->lu + j * f->ld, column, f->lu[j * f->ld + k], k + 1, f->n);
    }
}

/* The forward substitution with a whole panel of L. */
INLINE void apply_panel(const struct factors *f, number *restrict column, int first)
{
    const number *restrict panel = f->lu + first * f->ld;
    const int n = f->n, ld = f->ld;
    number top[PANEL];
    for (int k = 0; k < PANEL; k++) {
        top[k] = column[first + k];
        for (int m = 0; m < k; m++)
            top[k] = less_product(top[k], panel[m * ld + first + k], top[m]);
        column[first + k] = top[k];
    }
    for (int i = first + PANEL; i < n; i++) {
        number value = column[i];
        for (int k = 0; k < PANEL; k++)
            value = less_product(value, panel[k * ld + i], top[k]);
        column[i] = value;
    }
}

static void factor(struct factors *f)
{
    for (int first = 0; first < f->n; first += PANEL) {
        int end = first + PANEL < f->n ? first + PANEL : f->n;
        factor_panel(f, first, end);
        for (int j = 0; j < f->n; j++) {
            for (int k = first; (j < first || j >= end) && k < end; k++)
                swap_rows(f, f->lu + j * f->ld, k);
            if (j >= end)
                apply_panel(f, f->lu + j * f->ld, first);
        }
    }
}

/* Multiplies by the inverse of A. */
static void solve(const struct factors *f, number *restrict column)
{
    const int n = f->n, ld = f->ld;
    for (int i = 0; i < n; i++)
        column[i] = scaled(column[i], f->scale[i]);
    for (int k = 0; k < n; k++)
        swap_rows(f, column, k);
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

/* Multiplies by the transpose of that. */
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
    for (int k = n - 1; k >= 0; k--)
        swap_rows(f, column, k);
    for (int i = 0; i < n; i++)
        column[i] = scaled(column[i], f->scale[i]);
}

/* Makes them the factors of A itself. */
static void unscale(struct factors *f)
{
    number placed[SMALL_MAX_N];
    real inverse[SMALL_MAX_N];
    for (int i = 0; i < f->n; i++)
        placed[i] = from_real(f->scale[i]);
    for (int k = 0; k < f->n; k++) {
        swap_rows(f, placed, k);
        inverse[k] = 1 / RE(placed[k]);
    }
    for (int j = 0; j < f->n; j++)
        for (int i = 0; i < f->n; i++)
            f->lu[j * f->ld + i] =
                scaled(f->lu[j * f->ld + i], i > j ? RE(placed[j]) * inverse[i] : inverse[i]);
}

#endif
