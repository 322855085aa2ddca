/* Cholesky's factorisation, in lanes. It is held without its square roots, as an LU that has no
 * pivots: U is D times the conjugate transpose of the unit L. */
#ifndef GPUSOLVE_BACKEND_CPU_SMALL_CHOLESKY_H
#define GPUSOLVE_BACKEND_CPU_SMALL_CHOLESKY_H

#include "backend/cpu/small/factors.h"

/* As rules.h defines it, where the diagonal is positive. */
static real asymmetry_of(const number *a, int n)
{
    const int ld = small_ld(n);
    real inverse[SMALL_MAX_N], worst = {0};
    for (int j = 0; j < n; j++) {
        real in_column = {0};
        inverse[j] = 1 / RE(a[j * ld + j]);
        for (int i = 0; i <= j; i++)
            in_column =
                greater(square(difference(a[j * ld + i], conjugate(a[i * ld + j]))) * inverse[i],
                        in_column);
        worst = greater(in_column * inverse[j], worst);
    }
    return root(worst);
}

/* Makes column k one of L, and puts what it was in row k of U. */
INLINE void split_column(struct factors *f, int k)
{
    const int n = f->n, ld = f->ld;
    number *column = f->lu + k * ld;
    real inverse = 1 / RE(column[k]);
    column[k] = from_real(RE(column[k]));
    f->inverse[k] = from_real(inverse);
    for (int i = k + 1; i < n; i++) {
        f->lu[i * ld + k] = conjugate(column[i]);
        column[i] = scaled(column[i], inverse);
    }
}

/* Of the lower triangle. */
static void cholesky_factor(struct factors *f)
{
    const int n = f->n, ld = f->ld;
    for (int first = 0; first < n; first += PANEL) {
        int end = first + PANEL < n ? first + PANEL : n;
        for (int k = first; k < end; k++) {
            split_column(f, k);
            for (int j = k + 1; j < end; j++)
                subtract_multiple(f->lu + j * ld, f->lu + k * ld, f->lu[j * ld + k], j, n);
        }
        for (int j = end; j < n; j++) {
            number top[PANEL];
            for (int k = 0; k < PANEL; k++)
                top[k] = f->lu[j * ld + first + k];
            subtract_panel(f, f->lu + j * ld, first, top, j);
        }
    }
}

/* From LAPACK's L, in the lower triangle. */
static void cholesky_drop_roots(struct factors *f)
{
    for (int k = 0; k < f->n; k++) {
        number *column = f->lu + k * f->ld;
        real diagonal = RE(column[k]);
        for (int i = k; i < f->n; i++)
            column[i] = scaled(column[i], diagonal);
        split_column(f, k);
    }
}

/* To LAPACK's L in the lower triangle, and its U in the upper. */
static void cholesky_take_roots(struct factors *f)
{
    for (int k = 0; k < f->n; k++) {
        number *column = f->lu + k * f->ld;
        real diagonal = root(RE(column[k]));
        column[k] = from_real(diagonal);
        for (int i = k + 1; i < f->n; i++) {
            column[i] = scaled(column[i], diagonal);
            f->lu[i * f->ld + k] = conjugate(column[i]);
        }
    }
}

#endif
