/* The steps of the distributed solve, by BLAS and LAPACK. A message is the pivots, and then the
 * panel in column-major order. */
#include "backend/cpu/blocks.h"

#include <math.h>
#include <stdlib.h>

#include <cblas.h>

#include "backend/cpu/lu.h"
#include "backend/cpu/openblas.h"
#include "backend/cpu/residual.h"
#include "backend/cpu/workers.h"
#include "common/element.h"
#include "common/integer.h"
#include "common/threads.h"
#include "problem/message.h"

enum { WIDEST_PANEL = 256, TILE = 16, ALIGNMENT = 64, SWAP_BYTES = 2048 };

struct blocks {
    const struct cpu_state *cpu;
    gpusolve_type type;
    size_t element;
    int64_t rows;
    void *memory;
    struct blas_loan loan;
};

static int64_t widest_panel(void *state, gpusolve_type type)
{
    (void)state, (void)type;
    return WIDEST_PANEL;
}

static gpusolve_error open_blocks(void *state, const struct problem *problem, int64_t width,
                                  int64_t rows, void **opened)
{
    (void)width;
    struct cpu_state *cpu = state;
    struct blocks *blocks = malloc(sizeof *blocks);
    if (!blocks)
        return message_set(GPUSOLVE_ERROR_MEMORY, "no memory for a distributed solve");
    *blocks = (struct blocks){.cpu = cpu,
                              .type = problem->type,
                              .element = gpusolve_type_size(problem->type),
                              .rows = rows};
    cpu->vendor_systems++;
    cpu_blas_borrow(cpu->settings.threads, &blocks->loan);
    *opened = blocks;
    return GPUSOLVE_SUCCESS;
}

static void close_blocks(void *opaque)
{
    struct blocks *blocks = opaque;
    cpu_blas_return(&blocks->loan);
    free(blocks->memory);
    free(blocks);
}

/* OpenMP counts threads for each caller. */
static gpusolve_error adopt_thread(void *opaque)
{
    const struct blocks *blocks = opaque;
    (void)threads_set_openmp(blocks->cpu->settings.threads);
    return GPUSOLVE_SUCCESS;
}

static gpusolve_error is_resident(void *blocks, const void *memory, bool *resident)
{
    (void)blocks, (void)memory;
    *resident = true;
    return GPUSOLVE_SUCCESS;
}

static gpusolve_error reserve(void *opaque, size_t bytes, void **memory)
{
    struct blocks *blocks = opaque;
    int64_t available = blocks->cpu->settings.host_memory_available();
    *memory = blocks->memory = bytes <= (size_t)available ? malloc(bytes) : NULL;
    return *memory ? GPUSOLVE_SUCCESS
                   : message_set(GPUSOLVE_ERROR_MEMORY,
                                 "this rank's share needs %.0f MiB and can have %.0f MiB; ask for "
                                 "more memory or more nodes",
                                 (double)bytes / 0x1p20, (double)available / 0x1p20);
}

static void abandon(void *opaque)
{
    struct blocks *blocks = opaque;
    blocks->memory = NULL;
}

static gpusolve_error copy(void *blocks, const struct line_copy *lines)
{
    (void)blocks;
    line_copy_on_host(lines);
    return GPUSOLVE_SUCCESS;
}

static inline void copy_tiles(struct matrix to, struct matrix from, int64_t rows, int64_t columns,
                              size_t element)
{
    for (int64_t top = 0; top < rows; top += TILE)
        for (int64_t j = 0; j < columns; j++)
            for (int64_t i = top; i < smaller(top + TILE, rows); i++)
                memcpy(matrix_at(to, element, i, j).data, matrix_at(from, element, i, j).data,
                       element);
}

/* A constant size makes each memcpy one move. */
static void copy_across(const struct blocks *blocks, struct matrix to, struct matrix from,
                        int64_t rows, int64_t columns)
{
    if (blocks->element == 4)
        copy_tiles(to, from, rows, columns, 4);
    else if (blocks->element == 8)
        copy_tiles(to, from, rows, columns, 8);
    else
        copy_tiles(to, from, rows, columns, 16);
}

static gpusolve_error turn(void *opaque, struct matrix to, struct matrix from, int64_t columns)
{
    const struct blocks *blocks = opaque;
    copy_across(blocks, to, from, blocks->rows, columns);
    return GPUSOLVE_SUCCESS;
}

/* Rows are visited in runs of so many columns, which stay in the cache in either layout. */
static int64_t run_of(struct matrix a, int64_t columns)
{
    return a.is_row_major ? columns : TILE;
}

static inline void survey_run(gpusolve_type type, struct matrix a, int64_t i, int64_t left,
                              int64_t end, struct element first, double unit,
                              const double *divisors, struct row_survey *row)
{
    double largest = row->largest, smallest = -row->negated_smallest, sum = row->size;
    bool varies = row->varies > 0, is_finite = true;
    for (int64_t j = left; j < end; j++) {
        struct element value = element_load(a.data, type, matrix_offset(a, i, j));
        double size = element_larger_part(value);
        is_finite &= element_is_finite(value);
        varies |= value.re != first.re || value.im != first.im;
        largest = size > largest ? size : largest;
        smallest = size > 0 && size < smallest ? size : smallest;
        sum += element_modulus(element_scaled(value, unit)) / (divisors ? divisors[j] : 1);
    }
    *row = (struct row_survey){is_finite ? largest : INFINITY, -smallest, varies, sum};
}

static gpusolve_error survey_rows(void *opaque, struct matrix a, int64_t columns, const void *first,
                                  const double *row_unit, const double *column_divisors,
                                  struct row_survey *rows)
{
    const struct blocks *blocks = opaque;
    struct element corner = element_load(first, blocks->type, 0);
    for (int64_t i = 0; i < blocks->rows; i++)
        rows[i] = (struct row_survey){.negated_smallest = -INFINITY};
    for (int64_t left = 0; left < columns; left += run_of(a, columns)) {
        int64_t end = smaller(left + run_of(a, columns), columns);
        for (int64_t i = 0; i < blocks->rows; i++) {
            if (blocks->type == GPUSOLVE_F64)
                survey_run(GPUSOLVE_F64, a, i, left, end, corner, row_unit[i], column_divisors,
                           &rows[i]);
            else
                survey_run(blocks->type, a, i, left, end, corner, row_unit[i], column_divisors,
                           &rows[i]);
        }
    }
    return GPUSOLVE_SUCCESS;
}

static gpusolve_error sum_columns(void *opaque, struct matrix a, int64_t columns,
                                  const double *row_unit, const double *row_divisors, double *sums)
{
    const struct blocks *blocks = opaque;
    memset(sums, 0, (size_t)columns * sizeof *sums);
    for (int64_t left = 0; left < columns; left += run_of(a, columns))
        for (int64_t i = 0; i < blocks->rows; i++)
            for (int64_t j = left; j < smaller(left + run_of(a, columns), columns); j++)
                sums[j] +=
                    element_modulus(element_scaled(
                        element_load(a.data, blocks->type, matrix_offset(a, i, j)), row_unit[i])) /
                    row_divisors[i];
    return GPUSOLVE_SUCCESS;
}

static gpusolve_error scale_rows(void *opaque, struct matrix a, int64_t columns,
                                 const double *scales)
{
    const struct blocks *blocks = opaque;
    for (int64_t left = 0; left < columns; left += run_of(a, columns))
        for (int64_t i = 0; i < blocks->rows; i++)
            for (int64_t j = left; j < smaller(left + run_of(a, columns), columns); j++)
                element_store(
                    a.data, blocks->type, matrix_offset(a, i, j),
                    element_scaled(element_load(a.data, blocks->type, matrix_offset(a, i, j)),
                                   scales[i]));
    return GPUSOLVE_SUCCESS;
}

static size_t pivot_bytes(const struct panel_message *panel)
{
    return (size_t)divide_up(panel->columns * (int64_t)sizeof(int32_t), ALIGNMENT) * ALIGNMENT;
}

static struct matrix factors_of(const struct panel_message *panel)
{
    return (struct matrix){(char *)panel->data + pivot_bytes(panel), panel->rows, false};
}

static size_t message_bytes(void *opaque, const struct panel_message *panel)
{
    const struct blocks *blocks = opaque;
    return pivot_bytes(panel) + (size_t)(panel->rows * panel->columns) * blocks->element;
}

static gpusolve_error factor(void *opaque, const struct panel_message *panel, struct matrix a,
                             int32_t *pivots)
{
    const struct blocks *blocks = opaque;
    struct matrix lu = factors_of(panel);
    int32_t rows = (int32_t)panel->rows, columns = (int32_t)panel->columns;
    int32_t *swaps = panel->data;
    copy_across(blocks, lu, a, rows, columns);
    cpu_lu_factor_panel(blocks->type, lu, rows, columns, swaps);
    copy_across(blocks, a, lu, rows, columns);
    for (int32_t i = 0; i < columns; i++)
        pivots[i] = (int32_t)panel->corner + swaps[i];
    return GPUSOLVE_SUCCESS;
}

static const float single_ones[] = {1, 0, -1, 0};
static const double double_ones[] = {1, 0, -1, 0};

/* A matrix in the other layout is its transpose in that of `like`. */
static CBLAS_TRANSPOSE as_seen_by(struct matrix like, struct matrix matrix)
{
    return like.is_row_major == matrix.is_row_major ? CblasNoTrans : CblasTrans;
}

static gpusolve_error subtract(void *opaque, struct matrix c, struct matrix a, struct matrix b,
                               int64_t rows, int64_t columns, int64_t depth)
{
    const struct blocks *blocks = opaque;
    CBLAS_ORDER order = c.is_row_major ? CblasRowMajor : CblasColMajor;
#define GEMM(letter, minus_one, one)                                                               \
    cblas_##letter##gemm(order, as_seen_by(c, a), CblasNoTrans, (int)rows, (int)columns,           \
                         (int)depth, minus_one, a.data, (int)a.ld, b.data, (int)b.ld, one, c.data, \
                         (int)c.ld)
    if (blocks->type == GPUSOLVE_F32)
        GEMM(s, -1, 1);
    else if (blocks->type == GPUSOLVE_F64)
        GEMM(d, -1, 1);
    else if (blocks->type == GPUSOLVE_C64)
        GEMM(c, &single_ones[2], single_ones);
    else
        GEMM(z, &double_ones[2], double_ones);
    return GPUSOLVE_SUCCESS;
}

static gpusolve_error subtract_precisely(void *opaque, const struct precise_product *product)
{
    const struct blocks *blocks = opaque;
    cpu_subtract_precisely(product, blocks->cpu->settings.threads);
    return GPUSOLVE_SUCCESS;
}

static gpusolve_error solve(void *opaque, struct matrix square, int64_t size, bool transposed,
                            bool lower, struct matrix y, int64_t columns)
{
    const struct blocks *blocks = opaque;
    CBLAS_DIAG diagonal = lower == transposed ? CblasNonUnit : CblasUnit;
    square.is_row_major ^= transposed;
    CBLAS_TRANSPOSE transpose = as_seen_by(y, square);
    CBLAS_UPLO side = lower == (transpose == CblasNoTrans) ? CblasLower : CblasUpper;
#define TRSM(letter, one)                                                                          \
    cblas_##letter##trsm(y.is_row_major ? CblasRowMajor : CblasColMajor, CblasLeft, side,          \
                         transpose, diagonal, (int)size, (int)columns, one, square.data,           \
                         (int)square.ld, y.data, (int)y.ld)
    if (blocks->type == GPUSOLVE_F32)
        TRSM(s, 1);
    else if (blocks->type == GPUSOLVE_F64)
        TRSM(d, 1);
    else if (blocks->type == GPUSOLVE_C64)
        TRSM(c, single_ones);
    else
        TRSM(z, double_ones);
    return GPUSOLVE_SUCCESS;
}

static void swap_bytes(char *one, char *other, size_t bytes)
{
    char held[SWAP_BYTES];
    for (size_t done = 0; done < bytes; done += sizeof held) {
        size_t size = bytes - done < sizeof held ? bytes - done : sizeof held;
        memcpy(held, one + done, size);
        memcpy(one + done, other + done, size);
        memcpy(other + done, held, size);
    }
}

static gpusolve_error eliminate(void *opaque, enum block_lane lane,
                                const struct panel_message *panel, struct matrix a, int64_t columns,
                                bool is_to_the_right)
{
    (void)lane;
    const struct blocks *blocks = opaque;
    const int32_t *swaps = panel->data;
    size_t element = blocks->element;
    int64_t size = panel->columns;
    for (int64_t i = 0; i < size; i++) {
        if (swaps[i] > i + 1 && swaps[i] <= panel->rows)
            swap_bytes(matrix_at(a, element, i, 0).data,
                       matrix_at(a, element, swaps[i] - 1, 0).data, (size_t)columns * element);
    }
    if (!is_to_the_right)
        return GPUSOLVE_SUCCESS;
    struct matrix lu = factors_of(panel);
    solve(opaque, lu, size, false, true, a, columns);
    return subtract(opaque, matrix_at(a, element, size, 0), matrix_at(lu, element, size, 0), a,
                    panel->rows - size, columns, size);
}

static gpusolve_error is_already_done(void *blocks, enum block_lane lane)
{
    (void)blocks, (void)lane;
    return GPUSOLVE_SUCCESS;
}

const struct block_calls cpu_block_calls = {
    .widest_panel = widest_panel,
    .open = open_blocks,
    .close = close_blocks,
    .adopt_thread = adopt_thread,
    .is_resident = is_resident,
    .reserve = reserve,
    .abandon = abandon,
    .copy = copy,
    .turn = turn,
    .survey_rows = survey_rows,
    .sum_columns = sum_columns,
    .scale_rows = scale_rows,
    .message_bytes = message_bytes,
    .factor = factor,
    .eliminate = eliminate,
    .order = is_already_done,
    .keep_pace = is_already_done,
    .solve = solve,
    .subtract = subtract,
    .subtract_precisely = subtract_precisely,
};
