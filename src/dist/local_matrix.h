/* One rank's columns of a distributed system, and the steps of its solve. Each step is collective.
 * The first error stays in the struct, and steps that follow it do nothing. */
#ifndef GPUSOLVE_DIST_LOCAL_MATRIX_H
#define GPUSOLVE_DIST_LOCAL_MATRIX_H

#include "comm/comm.h"
#include "common/element.h"
#include "common/integer.h"
#include "problem/check.h"

struct local_matrix {
    gpusolve_comm *comm;
    struct problem problem;
    gpusolve_error error;
    size_t element;
    int64_t n, block, width; /* a panel is `width` columns, which divides a block */
    int64_t columns;         /* that this rank holds */
    const struct block_calls *calls;
    void *blocks;
    int (*progress)(void *user, int64_t columns);
    void *user;

    struct matrix a; /* the caller's */
    bool a_is_resident;

    /* Resident. */
    struct matrix lu;
    void *messages[2]; /* outside the factorisation, room for a panel's columns of A */
    void *y, *residual;
    struct twofold *own_sums;
    double *own_units;
    int32_t *own_pivots;

    /* On the host, and the same on every rank. */
    struct check check;
    char *b;        /* packed, in the caller's layout; in the end, X */
    char *spare;    /* a vector; after the factorisation, the diagonal of U */
    double *totals; /* n, or one for each of the sums */
    struct twofold *sums;
    int32_t *positions; /* of A's rows in the factors */
};

/* Calls one of the back end's steps, unless there has been an error. */
#define LOCAL_CALL(s, step, ...)                                                                   \
    ((s)->error = (s)->error ? (s)->error : (s)->calls->step((s)->blocks, __VA_ARGS__))

static inline int local_owner(const struct local_matrix *s, int64_t column)
{
    return (int)(column / s->block % s->comm->peers.ranks);
}

/* Of those that this rank holds. */
static inline int64_t local_columns_before(const struct local_matrix *s, int64_t column)
{
    return gpusolve_distributed_columns(column, s->block, s->comm->peers.rank,
                                        s->comm->peers.ranks);
}

static inline int64_t local_panel_columns(const struct local_matrix *s, int64_t corner)
{
    return smaller(s->width, s->n - corner);
}

static inline size_t local_bytes(const struct local_matrix *s, int64_t columns)
{
    return (size_t)(s->n * columns) * s->element;
}

static inline struct matrix local_at(const struct local_matrix *s, struct matrix a, int64_t i,
                                     int64_t j)
{
    return matrix_at(a, s->element, i, j);
}

void local_copy(struct local_matrix *s, void *to, const void *from, size_t bytes);
/* In place. With host memory it also waits. */
void local_reduce(struct local_matrix *s, void *values, int64_t count, MPI_Datatype type,
                  MPI_Op op);
void local_sum_elements(struct local_matrix *s, void *values, int64_t count);
/* Copies up to a panel of the caller's columns to row-major `to`. It may use the second message. */
void local_fetch_columns(struct local_matrix *s, struct matrix to, int64_t first, int64_t columns);

/* row_norms.c: measures A, and fills lu with it, scaled. Returns what A alone says of the status.
 */
gpusolve_status local_load(struct local_matrix *s);

/* factor.c: leaves P A = L U, the positions, and the diagonal of U. */
void local_factor(struct local_matrix *s);

/* substitute.c and residual.c: the calls of struct check, whose owner is this struct. */
bool local_solve(void *local, void *vectors, int64_t columns, bool transposed);
bool local_subtract(void *local, void *residuals, const void *answers, int64_t count);
const struct twofold *local_sum_products(void *local, const void *answers, int64_t count);

#endif
