/* What the screen learns of a matrix, in lanes. */
#ifndef GPUSOLVE_BACKEND_CPU_SMALL_PROBES_H
#define GPUSOLVE_BACKEND_CPU_SMALL_PROBES_H

#include <string.h>

#include "backend/cpu/small/measures.h"

enum { PROBES = SCREEN_FEW_PROBES };

/* As in struct evidence. */
struct findings {
    real response, defect;
};

/* The square of the 2-norm, with each entry divided by the size of its row. */
INLINE real balanced_square(const struct original *matrix, int n, const number *residual)
{
    real sum = {0};
    for (int i = 0; i < n; i++)
        sum += square(scaled(residual[i], matrix->inverse_size[i]));
    return sum;
}

/* A row of all the probes. They go together, so that each entry of a matrix is read once. */
typedef struct {
    number of[PROBES];
} probe_row;

/* `row` less the product of the entries from `first` to `end` of a matrix's row with x. */
INLINE probe_row less_products(probe_row row, const number *entries, int ld, const probe_row *x,
                               int first, int end)
{
    for (int j = first; j < end; j++)
        for (int k = 0; k < PROBES; k++)
            row.of[k] = less_product(row.of[k], entries[j * ld], x[j].of[k]);
    return row;
}

INLINE void swap_probe_rows(const struct factors *f, probe_row *x, int i)
{
    for (int lane = 0; lane < LANES; lane++) {
        probe_row *other = &x[f->pivots[i][lane]];
        for (int k = 0; k < PROBES; k++) {
            double leaving = RE(x[i].of[k])[lane];
            RE(x[i].of[k])[lane] = RE(other->of[k])[lane];
            RE(other->of[k])[lane] = leaving;
        }
    }
}

INLINE void solve_probes(const struct factors *f, const probe_row *b, probe_row *x)
{
    const int n = f->n, ld = f->ld;
    for (int i = 0; i < n; i++)
        for (int k = 0; k < PROBES; k++)
            x[i].of[k] = scaled(b[i].of[k], f->scale[i]);
    for (int i = 0; f->has_pivots && i < n; i++)
        swap_probe_rows(f, x, i);
    for (int i = 1; i < n; i++)
        x[i] = less_products(x[i], f->lu + i, ld, x, 0, i);
    for (int i = n - 1; i >= 0; i--) {
        probe_row row = less_products(x[i], f->lu + i, ld, x, i + 1, n);
        for (int k = 0; k < PROBES; k++)
            x[i].of[k] = product(row.of[k], f->inverse[i]);
    }
}

static struct findings send_probes(const struct original *matrix, const struct factors *f)
{
    const int n = f->n;
    probe_row b[SMALL_MAX_N], x[SMALL_MAX_N];
    real least_size = all(INFINITY), inverse_pivot = {0};
    for (int i = 0; i < n; i++) {
        /* The size alone would give all stochastic matrices the same probes. */
        real size = matrix->row_size[i], mark = size + matrix->largest[i];
        double marks[LANES], entries[PROBES][LANES];
        memcpy(marks, &mark, sizeof mark);
#pragma GCC unroll 1
        for (int lane = 0; lane < LANES; lane++) {
            uint32_t seed = screen_seed(i, marks[lane]);
            for (int k = 0; k < PROBES; k++)
                entries[k][lane] = screen_next_entry(&seed);
        }
        for (int k = 0; k < PROBES; k++) {
            real entry;
            memcpy(&entry, entries[k], sizeof entry);
            b[i].of[k] = from_real(entry * size);
        }
        least_size = lesser(size * f->scale[i], least_size);
        inverse_pivot = greater(larger_part(f->inverse[i]), inverse_pivot);
    }
    solve_probes(f, b, x);
    real largest = {0}, squares[PROBES] = {0}, worst = {0};
    for (int i = 0; i < n; i++) {
        probe_row residual = less_products(b[i], matrix->a + i, f->ld, x, 0, n);
        for (int k = 0; k < PROBES; k++) {
            squares[k] += square(scaled(residual.of[k], matrix->inverse_size[i]));
            largest = greater(square(x[i].of[k]), largest);
        }
    }
    for (int k = 0; k < PROBES; k++)
        worst = greater(squares[k], worst);
    return (struct findings){greater(root(largest), least_size * inverse_pivot), root(worst)};
}

#endif
