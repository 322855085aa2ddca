/* LU with partial pivoting, in lanes. */
#ifndef GPUSOLVE_BACKEND_CPU_SMALL_LU_H
#define GPUSOLVE_BACKEND_CPU_SMALL_LU_H

#include "backend/cpu/small/factors.h"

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

static void lu_factor(struct factors *f)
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
