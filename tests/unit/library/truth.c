/* The solution is held as the answer plus a correction in long double. Corrections come from
 * factors with complete pivoting, and from residuals in twice the precision of a long double. */
#include "truth.h"

#include <float.h>
#include <stdlib.h>

enum { STEPS = 4 };

struct factors {
    int64_t n;
    number *lu; /* row-major, of the matrix with its rows and columns scaled */
    int64_t *rows, *columns;
    long double *row_scale, *column_scale;
};

struct sum {
    long double high, low;
};

static void add(struct sum *sum, long double term)
{
    long double high = sum->high + term, taken = high - sum->high;
    sum->low += (sum->high - (high - taken)) + (term - taken);
    sum->high = high;
}

static long double upper_half(long double value)
{
    long double spread = value * ((long double)(1ULL << (LDBL_MANT_DIG + 1) / 2) + 1);
    return spread - (spread - value);
}

static void add_product(struct sum *sum, long double a, long double b)
{
    if (a == 0 || b == 0)
        return;
    long double a1 = upper_half(a), a2 = a - a1, b1 = upper_half(b), b2 = b - b1, product = a * b;
    add(sum, product);
    sum->low += ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2;
}

static number residual(const struct problem *p, int64_t system, int64_t i, int64_t column,
                       const number *correction)
{
    number b = get(p, &p->b, system, i, column);
    struct sum real = {creall(b), 0}, imaginary = {cimagl(b), 0};
    for (int64_t j = 0; j < p->n; j++) {
        number a = operator_entry(p, system, i, j);
        number terms[] = {get(p, &p->x, system, j, column), correction[j]};
        for (int k = 0; k < 2; k++) {
            add_product(&real, -creall(a), creall(terms[k]));
            add_product(&real, cimagl(a), cimagl(terms[k]));
            add_product(&imaginary, -creall(a), cimagl(terms[k]));
            add_product(&imaginary, -cimagl(a), creall(terms[k]));
        }
    }
    return __builtin_complex(real.high + real.low, imaginary.high + imaginary.low);
}

static long double size(number z)
{
    return fabsl(creall(z)) + fabsl(cimagl(z));
}

/* Several times faster than the compiler's complex product. */
static number less_product(number c, number a, number b)
{
    return __builtin_complex(creall(c) - creall(a) * creall(b) + cimagl(a) * cimagl(b),
                             cimagl(c) - creall(a) * cimagl(b) - cimagl(a) * creall(b));
}

static long double balance(number *line, int64_t n, int64_t step)
{
    long double largest = LDBL_MIN;
    for (int64_t k = 0; k < n; k++)
        largest = size(line[k * step]) > largest ? size(line[k * step]) : largest;
    long double scale = scalbnl(1, -ilogbl(largest));
    for (int64_t k = 0; k < n; k++)
        line[k * step] *= scale;
    return scale;
}

static void swap_lines(number *lu, int64_t n, int64_t *order, int64_t one, int64_t other,
                       bool are_rows)
{
    int64_t held = order[one], between = are_rows ? n : 1, along = are_rows ? 1 : n;
    order[one] = order[other];
    order[other] = held;
    for (int64_t k = 0; k < n; k++) {
        number value = lu[one * between + k * along];
        lu[one * between + k * along] = lu[other * between + k * along];
        lu[other * between + k * along] = value;
    }
}

static void factor(const struct factors *f)
{
    int64_t n = f->n, best = 0;
    number *lu = f->lu;
    for (int64_t i = 0; i < n; i++)
        f->row_scale[f->rows[i] = i] = balance(lu + i * n, n, 1);
    for (int64_t j = 0; j < n; j++)
        f->column_scale[f->columns[j] = j] = balance(lu + j, n, n);
    for (int64_t k = 0; k < n * n; k++)
        best = size(lu[k]) > size(lu[best]) ? k : best;
    for (int64_t k = 0; k < n; k++) {
        swap_lines(lu, n, f->rows, k, best / n, true);
        swap_lines(lu, n, f->columns, k, best % n, false);
        long double largest = -1;
        best = (k + 1) * (n + 1);
        for (int64_t i = k + 1; i < n; i++) {
            number multiplier = lu[i * n + k] /= lu[k * n + k];
            for (int64_t j = k + 1; j < n; j++) {
                long double entry =
                    size(lu[i * n + j] = less_product(lu[i * n + j], multiplier, lu[k * n + j]));
                best = entry > largest ? i * n + j : best;
                largest = entry > largest ? entry : largest;
            }
        }
    }
}

/* Returns the size of the step. */
static long double correct(const struct problem *p, int64_t system, int64_t column,
                           const struct factors *f, number *correction, number *step)
{
    int64_t n = f->n;
    long double largest = 0;
    for (int64_t i = 0; i < n; i++) {
        step[i] = residual(p, system, f->rows[i], column, correction) * f->row_scale[f->rows[i]];
        for (int64_t j = 0; j < i; j++)
            step[i] = less_product(step[i], f->lu[i * n + j], step[j]);
    }
    for (int64_t i = n - 1; i >= 0; i--) {
        for (int64_t j = i + 1; j < n; j++)
            step[i] = less_product(step[i], f->lu[i * n + j], step[j]);
        step[i] /= f->lu[i * n + i];
        number change = step[i] * f->column_scale[f->columns[i]];
        correction[f->columns[i]] += change;
        largest = fmaxl(largest, size_of(change));
    }
    return largest;
}

double true_error(const struct problem *p, int64_t system)
{
    int64_t n = p->n;
    struct factors f = {.n = n,
                        .lu = allocate((size_t)(n * n + 2 * n) * sizeof(number)),
                        .rows = allocate(2 * (size_t)n * sizeof(int64_t)),
                        .row_scale = allocate(2 * (size_t)n * sizeof(long double))};
    f.columns = f.rows + n;
    f.column_scale = f.row_scale + n;
    number *correction = f.lu + n * n;
    for (int64_t k = 0; k < n * n; k++)
        f.lu[k] = operator_entry(p, system, k / n, k % n);
    factor(&f);
    long double worst = 0;
    for (int64_t column = 0; column < p->nrhs; column++) {
        long double last = INFINITY, error = 0, norm = 0;
        for (int64_t j = 0; j < n; j++)
            correction[j] = 0;
        for (int step = 0; step < STEPS && !(last <= error / 64); step++) {
            last = correct(p, system, column, &f, correction, correction + n);
            error = norm = 0;
            for (int64_t j = 0; j < n; j++) {
                error = fmaxl(error, size_of(correction[j]));
                norm = fmaxl(norm, size_of(get(p, &p->x, system, j, column) + correction[j]));
            }
        }
        bool has_converged = isfinite(error) && (last <= error / 64 || last <= 1e-17L * norm);
        worst = !has_converged ? INFINITY : error > 0 ? fmaxl(worst, error / norm) : worst;
    }
    free(f.lu);
    free(f.rows);
    free(f.row_scale);
    return (double)worst;
}
