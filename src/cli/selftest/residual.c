#include "cli/selftest/residual.h"

#include <assert.h>
#include <math.h>

#include "cli/common/threads.h"
#include "common/element.h"
#include "common/integer.h"

/* A thread is worth starting for about this many elements of A. */
enum { BLOCK_ROWS = 64, THREAD_ELEMENTS = 30000 };

struct check {
    const gpusolve_batch *batch;
    bool is_row_major;
    gpusolve_transpose transpose;
    gpusolve_triangle triangle;
    int64_t columns; /* that are measured */
    pthread_mutex_t mutex;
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

static int64_t measured_column(const struct check *check, int64_t k)
{
    return k > 0 ? k * (check->batch->nrhs - 1) / (check->columns - 1) : 0;
}

/* Of op(A). */
static struct element load_a(const struct check *check, int64_t system, int64_t row, int64_t column)
{
    const gpusolve_batch *batch = check->batch;
    bool is_mirrored = check->triangle == (row < column ? GPUSOLVE_LOWER : GPUSOLVE_UPPER);
    bool is_transposed = is_mirrored || check->transpose != GPUSOLVE_NO_TRANSPOSE;
    struct element value =
        element_load(batch->a, batch->type,
                     system * batch->stride_a +
                         offset(check->is_row_major != is_transposed, batch->lda, row, column));
    if (is_mirrored || check->transpose == GPUSOLVE_CONJUGATE_TRANSPOSE)
        value.im = -value.im;
    return value;
}

static struct element load_b(const struct check *check, int64_t system, int64_t row, int64_t column)
{
    const gpusolve_batch *batch = check->batch;
    if (!batch->b)
        return (struct element){row == column, 0};
    return element_load(batch->b, batch->type,
                        system * batch->stride_b +
                            offset(check->is_row_major, batch->ldb, row, column));
}

static struct element load_x(const struct check *check, int64_t system, int64_t row, int64_t column)
{
    const gpusolve_batch *batch = check->batch;
    return element_load(batch->x, batch->type,
                        system * batch->stride_x +
                            offset(check->is_row_major, batch->ldx, row, column));
}

/* A block of rows a column at a time stays in the cache whichever way A is stored. */
static double measure_block(const struct check *check, int64_t system, int64_t top)
{
    const gpusolve_batch *batch = check->batch;
    int64_t rows = smaller(BLOCK_ROWS, batch->n - top);
    double row_sums[BLOCK_ROWS] = {0}, norms_of_x[RESIDUAL_MOST_COLUMNS] = {0}, worst = 0;
    struct element products[RESIDUAL_MOST_COLUMNS][BLOCK_ROWS] = {{{0}}};
    for (int64_t j = 0; j < batch->n; j++) {
        struct element column[BLOCK_ROWS];
        for (int64_t i = 0; i < rows; i++) {
            column[i] = load_a(check, system, top + i, j);
            row_sums[i] += magnitude(column[i]);
        }
        for (int64_t k = 0; k < check->columns; k++) {
            struct element x = load_x(check, system, j, measured_column(check, k));
            raise_to(&norms_of_x[k], magnitude(x));
            for (int64_t i = 0; i < rows; i++)
                products[k][i] = element_add_product(products[k][i], column[i], x);
        }
    }
    for (int64_t i = 0; i < rows; i++) {
        for (int64_t k = 0; k < check->columns; k++) {
            struct element b = load_b(check, system, top + i, measured_column(check, k));
            struct element residual = {b.re - products[k][i].re, b.im - products[k][i].im};
            if (magnitude(residual) != 0)
                raise_to(&worst,
                         magnitude(residual) / (row_sums[i] * norms_of_x[k] + magnitude(b)));
        }
    }
    return worst;
}

static void check_block(void *argument, int64_t task)
{
    struct check *check = argument;
    int64_t blocks = divide_up(check->batch->n, BLOCK_ROWS);
    double worst = measure_block(check, task / blocks, task % blocks * BLOCK_ROWS);
    pthread_mutex_lock(&check->mutex);
    raise_to(&check->worst, worst);
    pthread_mutex_unlock(&check->mutex);
}

double residual_worst(const gpusolve_batch *batch, gpusolve_layout layout,
                      gpusolve_transpose transpose, gpusolve_triangle triangle, int threads)
{
    assert(!batch->b || batch->nrhs <= RESIDUAL_MOST_COLUMNS);
    struct check check = {.batch = batch,
                          .is_row_major = layout == GPUSOLVE_ROW_MAJOR,
                          .transpose = transpose,
                          .triangle = triangle,
                          .columns = smaller(batch->nrhs, RESIDUAL_MOST_COLUMNS),
                          .mutex = PTHREAD_MUTEX_INITIALIZER};
    threads = (int)smaller(threads, 1 + batch->count * batch->n * batch->n / THREAD_ELEMENTS);
    parallel_for(threads, batch->count * divide_up(batch->n, BLOCK_ROWS), check_block, &check);
    return check.worst;
}
