/* The measures of problem/check.c, in lanes. */
#ifndef GPUSOLVE_BACKEND_CPU_SMALL_MEASURES_H
#define GPUSOLVE_BACKEND_CPU_SMALL_MEASURES_H

#include "backend/cpu/small/factors.h"

struct original {
    const number *a;
    real row_size[SMALL_MAX_N];     /* the sum of its moduli */
    real largest[SMALL_MAX_N];      /* of its parts */
    real inverse_size[SMALL_MAX_N]; /* only for the screen */
};

INLINE real norm_of(const number *column, int n)
{
    real norm = {0};
    for (int i = 0; i < n; i++)
        norm = greater(modulus(column[i]), norm);
    return norm;
}

static void form_residual(const struct original *matrix, int n, const number *b, const number *x,
                          number *restrict residual)
{
    for (int i = 0; i < n; i++)
        residual[i] = b[i];
    for (int j = 0; j < n; j++)
        subtract_multiple(residual, matrix->a + j * small_ld(n), x[j], 0, n);
}

/* Of one column, or of a BLOCK of them. */
INLINE void form_residuals(const struct original *matrix, int n, int count, const number *b,
                           const number *x, number *restrict residuals)
{
    const int ld = small_ld(n);
    if (count == 1)
        form_residual(matrix, n, b, x, residuals);
    for (int i = 0; count == BLOCK && i < n; i++) {
        number sums[BLOCK];
        for (int c = 0; c < BLOCK; c++)
            sums[c] = b[c * ld + i];
        subtract_row(sums, matrix->a + i, x, ld, 0, n, 1);
        for (int c = 0; c < BLOCK; c++)
            residuals[c * ld + i] = sums[c];
    }
}

static real backward_error(const struct original *matrix, int n, const number *b, const number *x,
                           const number *residual)
{
    real worst = {0}, norm = norm_of(x, n);
    for (int i = 0; i < n; i++) {
        real bound = matrix->row_size[i] * norm + modulus(b[i]);
        worst = greater(modulus(residual[i]) / choose(bound == 0, all(1), bound), worst);
    }
    return worst;
}

/* A right-hand side that is as hard as the estimator could find, and its answer. */
struct probe {
    number b[SMALL_MAX_N], x[SMALL_MAX_N];
    real largest, at; /* the answer's largest modulus, and its place */
};

static void solve_probe(const struct factors *f, struct probe *probe)
{
    for (int i = 0; i < f->n; i++)
        probe->x[i] = probe->b[i];
    solve(f, probe->x);
    real largest = {0}, at = {0};
    for (int i = 0; i < f->n; i++) {
        real size = modulus(probe->x[i]);
        at = choose(size > largest, all(i), at);
        largest = greater(size, largest);
    }
    probe->largest = largest;
    probe->at = at;
}

/* Returns the 1-norm of the row of the balanced inverse in which the answer was largest. Where it
 * is `going`, the probe gets the signs that bring that row out. */
static real aim_probe(const struct original *matrix, const struct factors *f, int round, mask going,
                      struct probe *probe)
{
    number row[SMALL_MAX_N];
    for (int i = 0; i < f->n; i++)
        row[i] = from_real(choose(probe->at == i, all(1), all(0)));
    solve_transposed(f, row);
    real norm = {0};
    for (int i = 0; i < f->n; i++) {
        number value = scaled(row[i], matrix->row_size[i]);
        real size = modulus(value), entry = rule_probe_entry(i, round) * matrix->row_size[i];
        mask has_sign = size > DBL_EPSILON;
        number aimed = scaled(conjugate(value), absolute(entry) / choose(has_sign, size, all(1)));
        probe->b[i] =
            choose_number(going, choose_number(has_sign, aimed, from_real(entry)), probe->b[i]);
        norm += size;
    }
    return norm;
}

/* Hager's method. A lane that has stopped keeps its probe, so its neighbours change nothing. */
static real estimate_condition(const struct original *matrix, const struct factors *f, mask going,
                               struct probe *probe)
{
    real estimate = {0};
    for (int i = 0; i < f->n; i++)
        probe->b[i] = from_real(rule_probe_entry(i, 0) * matrix->row_size[i]);
    solve_probe(f, probe);
    for (int round = 1; round <= RULE_ESTIMATE_ROUNDS && any(going); round++) {
        real last = probe->at;
        estimate =
            choose(going, greater(aim_probe(matrix, f, round, going, probe), estimate), estimate);
        solve_probe(f, probe);
        going &= (probe->at != last) & (probe->largest > estimate);
    }
    return greater(probe->largest, estimate);
}

/* How far the factors are from solving the probe with A itself. */
static real probe_defect(const struct original *matrix, int n, const struct probe *probe)
{
    number residual[SMALL_MAX_N];
    form_residual(matrix, n, probe->b, probe->x, residual);
    real defect = {0};
    for (int i = 0; i < n; i++)
        defect = greater(modulus(residual[i]) / matrix->row_size[i], defect);
    return defect;
}

#endif
