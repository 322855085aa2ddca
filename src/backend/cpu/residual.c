/* A tile of A is turned into doubles, with its rows contiguous, so that one vectorised loop serves
 * every type and layout. A complex product is four real ones. */
#include "backend/cpu/residual.h"

#include <stdatomic.h>

#include "common/element.h"
#include "common/integer.h"
#include "common/threads.h"

enum { TILE_ROWS = 32, TILE_COLUMNS = 64, PRODUCTS_PER_THREAD = 1 << 20 };

struct tile {
    int64_t top, left, rows, columns;
    double parts[2][TILE_COLUMNS][TILE_ROWS]; /* real and imaginary; rows past the end are zeros */
};

struct work {
    const struct precise_product *product;
    _Atomic int64_t next_top;
};

#define INLINE static inline __attribute__((always_inline))

static struct element hermitian_entry(const struct precise_product *p, int64_t i, int64_t j)
{
    bool is_given = (i > j) == (p->triangle == GPUSOLVE_LOWER);
    struct element value = element_load(
        p->a.data, p->type, is_given == p->a.is_row_major ? i * p->a.ld + j : i + j * p->a.ld);
    return (struct element){value.re, i == j ? 0 : is_given ? value.im : -value.im};
}

INLINE void pack(const struct precise_product *p, struct tile *tile, bool is_whole)
{
    int64_t row_step = p->a.is_row_major ? p->a.ld : 1,
            column_step = p->a.is_row_major ? 1 : p->a.ld;
    for (int64_t j = 0; j < tile->columns; j++) {
        for (int part = 0; tile->rows < TILE_ROWS && part < type_parts(p->type); part++)
            memset(tile->parts[part][j], 0, sizeof tile->parts[part][j]);
        for (int64_t i = 0; i < tile->rows; i++) {
            int64_t row = tile->top + i, index = row * row_step + (tile->left + j) * column_step;
            struct element value =
                element_scaled(is_whole ? element_load(p->a.data, p->type, index)
                                        : hermitian_entry(p, row, tile->left + j),
                               p->row_unit[row]);
            tile->parts[0][j][i] = value.re;
            tile->parts[1][j][i] = p->is_conjugated ? -value.im : value.im;
        }
    }
}

/* A product of two floats is exact in a double. */
INLINE void add_products(bool single, double *restrict high, double *restrict low,
                         const double *restrict column, double factor)
{
    for (int i = 0; single && i < TILE_ROWS; i++)
        high[i] += column[i] * factor;
    for (int i = 0; !single && i < TILE_ROWS; i++) {
        struct twofold sum =
            twofold_add_product((struct twofold){high[i], low[i]}, column[i], factor);
        high[i] = sum.high;
        low[i] = sum.low;
    }
}

INLINE void subtract_tile(const struct precise_product *p, const struct tile *tile, int64_t answer)
{
    bool single = type_is_single(p->type);
    int parts = type_parts(p->type);
    for (int part = 0; part < parts; part++) {
        double high[TILE_ROWS] = {0}, low[TILE_ROWS] = {0};
        for (int64_t j = 0; j < tile->columns; j++) {
            struct element x =
                element_load(p->answers.data, p->type, tile->left + j + answer * p->answers.ld);
            add_products(single, high, low, tile->parts[part][j], -x.re);
            if (parts == 2)
                add_products(single, high, low, tile->parts[!part][j], part ? -x.im : x.im);
        }
        struct twofold *sums = p->sums + (tile->top + answer * p->rows) * parts + part;
        for (int64_t i = 0; i < tile->rows; i++)
            sums[i * parts] = twofold_add(sums[i * parts], (struct twofold){high[i], low[i]});
    }
}

INLINE void *take_rows(struct work *work)
{
    const struct precise_product *p = work->product;
    struct tile tile;
    while ((tile.top = atomic_fetch_add(&work->next_top, TILE_ROWS)) < p->rows) {
        tile.rows = smaller(TILE_ROWS, p->rows - tile.top);
        for (tile.left = 0; tile.left < p->depth; tile.left += TILE_COLUMNS) {
            tile.columns = smaller(TILE_COLUMNS, p->depth - tile.left);
            if (p->triangle == GPUSOLVE_WHOLE)
                pack(p, &tile, true);
            else
                pack(p, &tile, false);
            for (int64_t answer = 0; answer < p->count; answer++)
                subtract_tile(p, &tile, answer);
        }
    }
    return NULL;
}

static void *take_rows_plainly(void *work)
{
    return take_rows(work);
}

#ifdef __x86_64__
/* Without the instruction, each fma is a call. */
__attribute__((target("avx,fma"))) static void *take_rows_with_fma(void *work)
{
    return take_rows(work);
}
#endif

void cpu_subtract_precisely(const struct precise_product *product, int threads)
{
    void *(*take)(void *) = take_rows_plainly;
#ifdef __x86_64__
    if (__builtin_cpu_supports("fma"))
        take = take_rows_with_fma;
#endif
    int64_t worthwhile = 1 + product->rows * product->depth * product->count / PRODUCTS_PER_THREAD;
    threads_run((int)smaller(threads, worthwhile), take, &(struct work){.product = product});
}
