/* One rank's share of a distributed system, and the steps of its solve. Each step is collective.
 * The first error stays in the share, and steps that follow it do nothing. */
#ifndef GPUSOLVE_COMM_SHARE_H
#define GPUSOLVE_COMM_SHARE_H

#include "comm/comm.h"
#include "common/element.h"

/* The least that MPI allows as the largest tag. */
enum { SHARE_TAG = 32767 };

struct share {
    gpusolve_comm *comm;
    struct job job;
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
    int32_t *own_pivots;

    /* On the host, and the same on every rank. The factors are those of diag(row_scale) A. */
    char *b, *x;           /* packed, in the caller's layout */
    char *vectors, *trial; /* column-major: n x nrhs or at least one, and one */
    struct row_survey *rows;
    double *row_scale, *column_weight, *sums;
    int32_t *positions; /* of A's rows in the factors */
    double unit, norm_a, one_norm;
    bool is_scaled;
};

/* Calls one of the back end's steps, unless there has been an error. */
#define SHARE_CALL(s, step, ...)                                                                   \
    ((s)->error = (s)->error ? (s)->error : (s)->calls->step((s)->blocks, __VA_ARGS__))

int share_owner(const struct share *s, int64_t column);
/* This rank's columns before that one. */
int64_t share_before(const struct share *s, int64_t column);
int64_t share_panel_columns(const struct share *s, int64_t corner);
struct matrix share_at(const struct share *s, struct matrix matrix, int64_t i, int64_t j);

void share_copy(struct share *s, void *to, const void *from, size_t bytes);
/* In place. With host memory it also waits. */
void share_reduce(struct share *s, void *values, int64_t count, MPI_Datatype type, MPI_Op op);
void share_sum_elements(struct share *s, void *values, int64_t count);
/* Copies up to a panel of the caller's columns to row-major `to`. It may use the second message. */
void share_fetch_columns(struct share *s, struct matrix to, int64_t first, int64_t columns);

/* survey.c: fills lu with the scaled A, and measures it. Returns what A alone says of the status.
 */
gpusolve_status share_load(struct share *s);

/* factor.c: leaves P A = L U, the positions, and the diagonal of U in `trial`. */
void share_factor(struct share *s);

/* substitute.c: each works on so many columns of `vectors`. The first solves with the factors or
 * their transpose. The second takes answers to B's columns from `first`, and gives scaled
 * residuals. */
void share_solve(struct share *s, int64_t columns, bool transposed);
void share_find_residuals(struct share *s, int64_t first, int64_t columns);

/* Where an element of b or x is. */
static inline int64_t share_index(const struct share *s, int64_t i, int64_t j)
{
    return s->job.row_major ? i * s->job.nrhs + j : i + j * s->n;
}

/* answer.c: solves for x, checks it and refines it. */
gpusolve_result share_answer(struct share *s, gpusolve_status of_a);

#endif
