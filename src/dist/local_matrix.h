/* One rank's tiles of a distributed system, and the steps of its solve. Each step is collective.
 * The first error stays in the struct, and steps that follow it do nothing. */
#ifndef GPUSOLVE_DIST_LOCAL_MATRIX_H
#define GPUSOLVE_DIST_LOCAL_MATRIX_H

#include "comm/comm.h"
#include "common/element.h"
#include "common/integer.h"
#include "problem/check.h"

/* The least that MPI allows as the largest tag. */
enum { LOCAL_TAG = 32767 };

/* The rows or the columns of the grid, and so of A. */
struct axis {
    int place, places;
    int64_t own; /* of A's, that this rank holds */
};

struct local_matrix {
    gpusolve_comm *comm;
    struct problem problem;
    gpusolve_error error;
    size_t element;
    int64_t n, block, width; /* a panel is `width` columns, which divides a block */
    struct axis rows, columns;
    const struct vendor_solver *vendor; /* NULL for the native engine */
    const struct block_calls *calls;
    void *blocks;
    int (*progress)(void *user, int64_t columns);
    void *user;

    struct matrix a; /* the caller's, or `whole` */
    void *whole;     /* on the host, where the caller gave one triangle */
    bool a_is_resident;

    /* Resident. */
    struct matrix lu;  /* row-major, or column-major for the vendor */
    void *messages[2]; /* outside the factorisation, room for a panel's columns of A */
    void *y, *residual, *own_piece;
    struct twofold *own_sums;
    double *own_units;
    int32_t *own_pivots;

    /* On the host, and the same on every rank. */
    struct check check;
    char *b;        /* packed, in the caller's layout; in the end, X */
    char *spare;    /* a vector; after the factorisation, the diagonal of U */
    double *totals; /* n, or one for each of the sums */
    double *picked; /* 2n, for this rank's entries of two vectors */
    char *piece;    /* a panel's rows of the right-hand sides */
    struct twofold *sums;
    int32_t *positions; /* of A's rows in the factors */

    bool has_agreed_on_error; /* so the communicator stays usable */
    bool has_lost_thread;     /* that still waits in one of the back end's steps */
};

/* Calls one of the back end's steps, unless there has been an error. */
#define LOCAL_CALL(s, step, ...)                                                                   \
    ((s)->error = (s)->error ? (s)->error : (s)->calls->step((s)->blocks, __VA_ARGS__))

static inline int axis_owner(const struct local_matrix *s, const struct axis *axis, int64_t index)
{
    return (int)(index / s->block % axis->places);
}

static inline bool axis_holds(const struct local_matrix *s, const struct axis *axis, int64_t index)
{
    return axis_owner(s, axis, index) == axis->place;
}

/* Of those that this rank holds. */
static inline int64_t axis_before(const struct local_matrix *s, const struct axis *axis,
                                  int64_t index)
{
    return gpusolve_distributed_columns(index, s->block, axis->place, axis->places);
}

static inline bool local_has_tiles(const struct local_matrix *s)
{
    return s->rows.own > 0 && s->columns.own > 0;
}

/* The rank that holds an element. */
static inline int local_owner(const struct local_matrix *s, int64_t i, int64_t j)
{
    return axis_owner(s, &s->rows, i) * s->columns.places + axis_owner(s, &s->columns, j);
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

/* An element that this rank holds, by its place in all of A. */
static inline struct matrix local_element(const struct local_matrix *s, struct matrix a, int64_t i,
                                          int64_t j)
{
    return local_at(s, a, axis_before(s, &s->rows, i), axis_before(s, &s->columns, j));
}

void local_copy(struct local_matrix *s, void *to, const void *from, size_t bytes);
/* Between two matrices of one layout. */
void local_copy_matrix(struct local_matrix *s, struct matrix to, struct matrix from, int64_t rows,
                       int64_t columns);
/* Copies up to a panel of the caller's columns to `to`. It may use the second message. */
void local_fetch_columns(struct local_matrix *s, struct matrix to, int64_t first, int64_t columns);
/* Of `a`, to the host. */
void local_collect_diagonal(struct local_matrix *s, struct matrix a, void *diagonal);

/* On the host. The first packs this rank's entries of each of `count` vectors, perhaps in place.
 * The second puts them back in place, with zeros between. */
void local_pick(const struct local_matrix *s, const struct axis *axis, void *to, const void *from,
                size_t entry, int64_t count);
void local_spread(const struct local_matrix *s, const struct axis *axis, void *vectors,
                  size_t entry, int64_t count);

/* In place on the host, and they wait. */
void local_reduce(struct local_matrix *s, void *values, int64_t count, MPI_Datatype type,
                  MPI_Op op);
void local_sum_elements(struct local_matrix *s, void *values, int64_t count);
void local_bcast(struct local_matrix *s, void *buffer, size_t bytes, int root);
/* Leaves each value's largest, and after them each one's least, negated, and needs room for one
 * more. One rank's error becomes every rank's, so that none goes on to wait for it. */
void local_compare(struct local_matrix *s, int64_t *values, int count);
/* From all of LAPACK's pivots, which are followed by room for as many more. */
void local_take_pivots(struct local_matrix *s, int32_t *pivots);

/* engine.c: takes the grid and the engine from the arguments. */
gpusolve_error local_take_grid(struct local_matrix *s, const gpusolve_distributed *given);

/* mirror.c: for Cholesky. The first fills in the triangle that was not given. */
void local_complete(struct local_matrix *s);
double local_asymmetry(struct local_matrix *s);

/* row_norms.c: measures A, and fills lu with it, scaled. Returns what A alone says of the status.
 */
gpusolve_status local_load(struct local_matrix *s);

/* factor.c and vendor.c: leave the factors, and for P A = L U the positions. */
struct diagonal local_factor(struct local_matrix *s);
struct diagonal local_factor_by_vendor(struct local_matrix *s);
/* The order of the matrix that the vendor is given, which may have more rows than A. */
int64_t local_padded_order(const struct local_matrix *s);

/* substitute.c and residual.c: the calls of struct check, whose owner is this struct. */
bool local_solve(void *local, void *vectors, int64_t columns, bool transposed);
bool local_subtract(void *local, void *residuals, const void *answers, int64_t count);
const struct twofold *local_sum_products(void *local, const void *answers, int64_t count);

#endif
