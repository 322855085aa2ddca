/* Seeded test systems. Each number is a function of the seed and its position, made with integer
 * and correctly rounded arithmetic alone, so any part can be made anywhere with the same bits. */
#ifndef GPUSOLVE_CLI_GEN_GENERATE_H
#define GPUSOLVE_CLI_GEN_GENERATE_H

#include <gpusolve.h>

enum matrix_kind {
    KIND_UNIFORM,
    KIND_DOMINANT,
    KIND_ILL_CONDITIONED,
    KIND_SINGULAR,
    KIND_WILKINSON,
    KIND_HILBERT,
    KIND_DEFINITE
};

/* In the enum's order, ending with NULL. */
extern const char *const matrix_kind_names[];

struct recipe {
    enum matrix_kind kind;
    gpusolve_type type;
    int64_t n, nrhs;
    uint64_t seed;
};

/* Elements first, first + 1, ... of an endless series, uniform in [-1, 1) in each part. */
void generate_uniform(gpusolve_type type, uint64_t seed, int64_t first, int64_t count, void *data);

/* One row of A, X and B = A X. Rows are numbered through the whole batch. `b` may be NULL. */
void generate_row(const struct recipe *recipe, int64_t row, void *a, void *b, void *x);

#endif
