/* Times a routine as any LAPACK program calls it. Run it with and without the drop-in.
 *
 *   cc -O2 time_lapack.c -llapack -lm -o time_lapack
 *   ./time_lapack dgesv|dposv|dgetrs N [NRHS]
 */
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../../../src/common/clock.h"

enum { LEAST_CALLS = 3, MOST_CALLS = 100000 };
static const double least_seconds = 0.3;

void dgesv_(int *n, int *nrhs, double *a, int *lda, int *ipiv, double *b, int *ldb, int *info);
void dposv_(const char *uplo, int *n, int *nrhs, double *a, int *lda, double *b, int *ldb,
            int *info, size_t length);
void dgetrs_(const char *trans, int *n, int *nrhs, double *a, int *lda, int *ipiv, double *b,
             int *ldb, int *info, size_t length);

struct trial {
    int n, nrhs;
    bool is_definite, is_factored;
    double *a, *b, *factors, *x;
    int *pivots;
};

static double entry(uint64_t index)
{
    uint64_t bits = (index + 1) * UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return (double)(bits >> 11) * 0x1p-52 - 1;
}

static void fill(const struct trial *t)
{
    size_t n = (size_t)t->n;
    for (size_t j = 0; j < n; j++) {
        for (size_t i = 0; i < n; i++)
            t->a[i + j * n] = entry(t->is_definite && i < j ? j + i * n : i + j * n);
        t->a[j + j * n] += t->is_definite ? (double)n + 1 : 0;
    }
    for (size_t k = 0; k < n * (size_t)t->nrhs; k++)
        t->b[k] = entry(n * n + k);
}

/* Seconds, or NaN if the call failed. */
static double time_call(struct trial *t, bool has_factors)
{
    int info = 0;
    if (!has_factors)
        memcpy(t->factors, t->a, (size_t)t->n * (size_t)t->n * sizeof *t->a);
    memcpy(t->x, t->b, (size_t)t->n * (size_t)t->nrhs * sizeof *t->b);
    double start = clock_seconds();
    if (t->is_definite)
        dposv_("L", &t->n, &t->nrhs, t->factors, &t->n, t->x, &t->n, &info, 1);
    else if (has_factors)
        dgetrs_("N", &t->n, &t->nrhs, t->factors, &t->n, t->pivots, t->x, &t->n, &info, 1);
    else
        dgesv_(&t->n, &t->nrhs, t->factors, &t->n, t->pivots, t->x, &t->n, &info);
    return info ? NAN : clock_seconds() - start;
}

/* |b - Ax| / (n |x|) in the 2-norm, for the first column. It overwrites that column of B. */
static double residual(const struct trial *t)
{
    double squares = 0, squares_of_x = 0;
    for (size_t j = 0; j < (size_t)t->n; j++) {
        for (size_t i = 0; i < (size_t)t->n; i++)
            t->b[i] -= t->a[i + j * (size_t)t->n] * t->x[j];
        squares_of_x += t->x[j] * t->x[j];
    }
    for (int i = 0; i < t->n; i++)
        squares += t->b[i] * t->b[i];
    return sqrt(squares / squares_of_x) / t->n;
}

static int by_size(const void *one, const void *other)
{
    return (*(const double *)one > *(const double *)other) -
           (*(const double *)one < *(const double *)other);
}

static bool measure(const char *routine, struct trial *t)
{
    static double times[MOST_CALLS];
    fill(t);
    double first = time_call(t, false), total = 0;
    int calls = 0;
    while (calls < LEAST_CALLS || (total < least_seconds && calls < MOST_CALLS))
        total += times[calls++] = time_call(t, t->is_factored);
    qsort(times, (size_t)calls, sizeof *times, by_size);
    double error = residual(t);
    printf("%s n=%d nrhs=%d: median %.5g ms, least %.5g ms of %d calls; first factorisation %.5g "
           "ms; residual %.1e\n",
           routine, t->n, t->nrhs, 1e3 * times[calls / 2], 1e3 * times[0], calls, 1e3 * first,
           error);
    return !isnan(first + total) && error < 1e-13;
}

static int count_from(const char *text)
{
    char *end = NULL;
    long count = strtol(text, &end, 10);
    return *end || count < 1 || count > 1000000 ? 0 : (int)count;
}

int main(int argc, char **argv)
{
    const char *routine = argc == 3 || argc == 4 ? argv[1] : "";
    struct trial t = {.n = argc > 2 ? count_from(argv[2]) : 0,
                      .nrhs = argc > 3 ? count_from(argv[3]) : 1,
                      .is_definite = strcmp(routine, "dposv") == 0,
                      .is_factored = strcmp(routine, "dgetrs") == 0};
    if (!t.n || !t.nrhs || !(t.is_definite || t.is_factored || strcmp(routine, "dgesv") == 0)) {
        fputs("Usage: time_lapack dgesv|dposv|dgetrs N [NRHS]\n", stderr);
        return 2;
    }
    size_t n = (size_t)t.n, each = n * (n + (size_t)t.nrhs);
    double *memory = calloc(2 * each + n, sizeof *memory);
    if (!memory) {
        fputs("time_lapack: not enough memory\n", stderr);
        return 1;
    }
    t.a = memory;
    t.b = t.a + n * n;
    t.factors = memory + each;
    t.x = t.factors + n * n;
    t.pivots = (int *)(memory + 2 * each);
    bool is_right = measure(routine, &t);
    if (!is_right)
        fputs("time_lapack: the answer is wrong\n", stderr);
    free(memory);
    return !is_right;
}
