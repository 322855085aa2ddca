#include "cli/gen/generate.h"

#include <float.h>
#include <math.h>

#include "common/element.h"

const char *const matrix_kind_names[] = {"uniform",   "dominant", "ill-conditioned", "singular",
                                         "wilkinson", "hilbert",  "definite",        NULL};

enum series { SERIES_A, SERIES_X, SERIES_ZERO_COLUMN };

/* Output number `position` of SplitMix64 (Steele, Lea and Flood). */
static uint64_t random_bits(uint64_t key, uint64_t position)
{
    uint64_t bits = key + (position + 1) * UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

/* It has no more bits than the type holds, so storing it does not round. */
static double random_real(uint64_t key, bool single, int64_t position)
{
    uint64_t bits = random_bits(key, (uint64_t)position);
    return single ? (double)(int64_t)(bits >> 40) * 0x1p-23 - 1
                  : (double)(int64_t)(bits >> 11) * 0x1p-52 - 1;
}

static struct element random_element(uint64_t key, gpusolve_type type, int64_t position)
{
    bool single = type_is_single(type);
    if (!type_is_complex(type))
        return (struct element){random_real(key, single, position), 0};
    return (struct element){random_real(key, single, 2 * position),
                            random_real(key, single, 2 * position + 1)};
}

static void fill_random(uint64_t key, gpusolve_type type, int64_t first, int64_t count, void *data)
{
    bool single = type_is_single(type);
    int parts = type_parts(type);
    for (int64_t i = 0; i < count * parts; i++)
        real_store(data, single, i, random_real(key, single, first * parts + i));
}

void generate_uniform(gpusolve_type type, uint64_t seed, int64_t first, int64_t count, void *data)
{
    fill_random(random_bits(seed, SERIES_A), type, first, count, data);
}

static void strengthen_diagonal(const struct recipe *recipe, int64_t i, void *a)
{
    struct element diagonal = element_load(a, recipe->type, i);
    diagonal.re += copysign((double)(recipe->n * type_parts(recipe->type)), diagonal.re);
    element_store(a, recipe->type, i, diagonal);
}

/* Columns shrink by powers of two, far enough that rcond is below epsilon. That changes no
 * rounding in the factorization, so no pivot can come out zero. */
static void grade_columns(const struct recipe *recipe, void *a)
{
    int64_t span = (type_is_single(recipe->type) ? FLT_MANT_DIG : DBL_MANT_DIG) + 10;
    for (int64_t j = 1; j < recipe->n; j++) {
        struct element value = element_load(a, recipe->type, j);
        int exponent = (int)(-span * j / (recipe->n - 1));
        element_store(a, recipe->type, j,
                      (struct element){ldexp(value.re, exponent), ldexp(value.im, exponent)});
    }
}

static double formula(const struct recipe *recipe, int64_t i, int64_t j)
{
    if (recipe->kind == KIND_HILBERT)
        return 1 / (double)(i + j + 1);
    if (j == i || j == recipe->n - 1)
        return 1;
    return j < i ? -1 : 0;
}

/* Hermitian, with a positive diagonal that outweighs the rest of each row. */
static void make_definite(const struct recipe *recipe, int64_t row, void *a)
{
    int64_t n = recipe->n, i = row % n;
    uint64_t key = random_bits(recipe->seed, SERIES_A);
    for (int64_t j = i + 1; j < n; j++) {
        struct element mirror = random_element(key, recipe->type, (row - i + j) * n + i);
        element_store(a, recipe->type, j, (struct element){mirror.re, -mirror.im});
    }
    double diagonal =
        fabs(element_load(a, recipe->type, i).re) + (double)(n * type_parts(recipe->type));
    element_store(a, recipe->type, i, (struct element){diagonal, 0});
}

static void generate_a(const struct recipe *recipe, int64_t row, void *a)
{
    int64_t n = recipe->n;
    enum matrix_kind kind = recipe->kind;
    if (kind == KIND_WILKINSON || kind == KIND_HILBERT) {
        for (int64_t j = 0; j < n; j++)
            element_store(a, recipe->type, j, (struct element){formula(recipe, row % n, j), 0});
        return;
    }
    generate_uniform(recipe->type, recipe->seed, row * n, n, a);
    if (kind == KIND_DOMINANT || kind == KIND_ILL_CONDITIONED)
        strengthen_diagonal(recipe, row % n, a);
    if (kind == KIND_ILL_CONDITIONED)
        grade_columns(recipe, a);
    if (kind == KIND_DEFINITE)
        make_definite(recipe, row, a);
    if (kind == KIND_SINGULAR) {
        uint64_t key = random_bits(recipe->seed, SERIES_ZERO_COLUMN);
        uint64_t column = random_bits(key, (uint64_t)(row / n)) % (uint64_t)n;
        element_store(a, recipe->type, (int64_t)column, (struct element){0, 0});
    }
}

void generate_row(const struct recipe *recipe, int64_t row, void *a, void *b, void *x)
{
    gpusolve_type type = recipe->type;
    int64_t n = recipe->n;
    int64_t nrhs = recipe->nrhs;
    uint64_t key = random_bits(recipe->seed, SERIES_X);
    generate_a(recipe, row, a);
    fill_random(key, type, row * nrhs, nrhs, x);
    int64_t top = row - row % n;
    for (int64_t k = 0; b && k < nrhs; k++) {
        struct element sum = {0, 0};
        for (int64_t j = 0; j < n; j++)
            sum = element_add_product(sum, element_load(a, type, j),
                                      random_element(key, type, (top + j) * nrhs + k));
        element_store(b, type, k, sum);
    }
}
