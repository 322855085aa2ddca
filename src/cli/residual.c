#include "cli/residual.h"

#include <assert.h>
#include <math.h>

#include "cli/threads.h"
#include "common/element.h"
#include "common/integer.h"

/* A thread is worth starting for about this many elements of A. */
enum { BLOCK_ROWS = 64, THREAD_ELEMENTS = 30000 };

struct norms {
    double a;
    double residual[RESIDUAL_MOST_COLUMNS], x[RESIDUAL_MOST_COLUMNS], b[RESIDUAL_MOST_COLUMNS];
};

struct check {
    const gpusolve_batch *batch;
    bool is_row_major;
    gpusolve_transpose transpose;
    pthread_mutex_t mutex;
    struct norms norms; /* of the only system, when threads share its rows */
    double worst;
};

static double magnitude(struct element value)
{
    return value.im == 0 ? fabs(value.re) : sqrt(value.re * value.re + value.im * value.im);
}

static void raise_to(double *maximum, double value)
{
    *maximum = isnan(value) ? INFINITY : fmax(*maximum, value);
}

static int64_t offset(bool is_row_major, int64_t ld, int64_t row, int64_t column)
{
    return is_row_major ? row * ld + column : column * ld + row;
}

static struct element load_x(const struct check *check, int64_t system, int64_t row, int64_t column)
{
    const gpusolve_batch *batch = check->batch;
    return element_load(batch->x, batch->type,
                        system * batch->stride_x +
                            offset(check->is_row_major, batch->ldx, row, column));
}

/* A block of rows a column at a time stays in the cache whichever way A is stored. */
static void measure_block(const struct check *check, int64_t system, int64_t top,
                          struct norms *norms)
{
    const gpusolve_batch *batch = check->batch;
    int64_t rows = smaller(BLOCK_ROWS, batch->n - top);
    bool a_by_rows = check->is_row_major == (check->transpose == GPUSOLVE_NO_TRANSPOSE);
    double sign = check->transpose == GPUSOLVE_CONJUGATE_TRANSPOSE ? -1 : 1;
    double row_sums[BLOCK_ROWS] = {0};
    struct element products[RESIDUAL_MOST_COLUMNS][BLOCK_ROWS] = {{{0}}};
    for (int64_t j = 0; j < batch->n; j++) {
        struct element column[BLOCK_ROWS];
        for (int64_t i = 0; i < rows; i++) {
            column[i] =
                element_load(batch->a, batch->type,
                             system * batch->stride_a + offset(a_by_rows, batch->lda, top + i, j));
            column[i].im *= sign;
            row_sums[i] += magnitude(column[i]);
        }
        for (int64_t k = 0; k < batch->nrhs; k++) {
            struct element x = load_x(check, system, j, k);
            for (int64_t i = 0; i < rows; i++)
                products[k][i] = element_add_product(products[k][i], column[i], x);
        }
    }
    for (int64_t i = 0; i < rows; i++) {
        raise_to(&norms->a, row_sums[i]);
        for (int64_t k = 0; k < batch->nrhs; k++) {
            struct element b = element_load(
                batch->b, batch->type,
                system * batch->stride_b + offset(check->is_row_major, batch->ldb, top + i, k));
            struct element residual = {b.re - products[k][i].re, b.im - products[k][i].im};
            raise_to(&norms->residual[k], magnitude(residual));
            raise_to(&norms->b[k], magnitude(b));
            raise_to(&norms->x[k], magnitude(load_x(check, system, top + i, k)));
        }
    }
}

static void raise_worst(struct check *check, const struct norms *norms)
{
    for (int64_t k = 0; k < check->batch->nrhs; k++)
        if (norms->residual[k] != 0)
            raise_to(&check->worst, norms->residual[k] / (norms->a * norms->x[k] + norms->b[k]));
}

static void check_system(void *argument, int64_t system)
{
    struct check *check = argument;
    struct norms norms = {0};
    for (int64_t top = 0; top < check->batch->n; top += BLOCK_ROWS)
        measure_block(check, system, top, &norms);
    pthread_mutex_lock(&check->mutex);
    raise_worst(check, &norms);
    pthread_mutex_unlock(&check->mutex);
}

static void check_block(void *argument, int64_t block)
{
    struct check *check = argument;
    struct norms norms = {0};
    measure_block(check, 0, block * BLOCK_ROWS, &norms);
    pthread_mutex_lock(&check->mutex);
    raise_to(&check->norms.a, norms.a);
    for (int64_t k = 0; k < check->batch->nrhs; k++) {
        raise_to(&check->norms.residual[k], norms.residual[k]);
        raise_to(&check->norms.x[k], norms.x[k]);
        raise_to(&check->norms.b[k], norms.b[k]);
    }
    pthread_mutex_unlock(&check->mutex);
}

double residual_worst(const gpusolve_batch *batch, gpusolve_layout layout,
                      gpusolve_transpose transpose, int threads)
{
    assert(batch->nrhs <= RESIDUAL_MOST_COLUMNS);
    struct check check = {.batch = batch,
                          .is_row_major = layout == GPUSOLVE_ROW_MAJOR,
                          .transpose = transpose,
                          .mutex = PTHREAD_MUTEX_INITIALIZER};
    threads = (int)smaller(threads, 1 + batch->count * batch->n * batch->n / THREAD_ELEMENTS);
    if (batch->count > 1) {
        parallel_for(threads, batch->count, check_system, &check);
    } else {
        parallel_for(threads, divide_up(batch->n, BLOCK_ROWS), check_block, &check);
        raise_worst(&check, &check.norms);
    }
    return check.worst;
}
