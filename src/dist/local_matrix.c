#include "dist/local_matrix.h"

#include "problem/message.h"

int64_t gpusolve_distributed_columns(int64_t columns, int64_t block, int rank, int ranks)
{
    if (columns < 0 || block < 1 || rank < 0 || rank >= ranks)
        return -1;
    int64_t whole = columns / block, owner = whole % ranks;
    return (whole / ranks + (rank < owner)) * block + (rank == owner ? columns % block : 0);
}

void local_copy(struct local_matrix *s, void *to, const void *from, size_t bytes)
{
    LOCAL_CALL(s, copy, &(struct line_copy){.to = to, .from = from, .bytes = bytes, .lines = 1});
}

void local_copy_matrix(struct local_matrix *s, struct matrix to, struct matrix from, int64_t rows,
                       int64_t columns)
{
    size_t element = s->element;
    LOCAL_CALL(s, copy,
               &(struct line_copy){to.data, from.data, (size_t)to.ld * element,
                                   (size_t)from.ld * element,
                                   (size_t)(to.is_row_major ? columns : rows) * element,
                                   (size_t)(to.is_row_major ? rows : columns)});
}

void local_fetch_columns(struct local_matrix *s, struct matrix to, int64_t first, int64_t columns)
{
    struct matrix from = local_at(s, s->a, 0, first);
    if (from.is_row_major == to.is_row_major) {
        local_copy_matrix(s, to, from, s->rows.own, columns);
        return;
    }
    if (!s->a_is_resident) {
        struct matrix near = {s->messages[1], from.is_row_major ? columns : s->rows.own,
                              from.is_row_major};
        local_copy_matrix(s, near, from, s->rows.own, columns);
        from = near;
    }
    LOCAL_CALL(s, turn, to, from, columns);
}

/* Each rank gives its own parts and zeros, so a sum hands them to all. */
void local_collect_diagonal(struct local_matrix *s, struct matrix a, void *diagonal)
{
    memset(diagonal, 0, local_bytes(s, 1));
    for (int64_t corner = 0; corner < s->n; corner += s->block) {
        if (local_owner(s, corner, corner) == s->comm->peers.rank)
            LOCAL_CALL(s, copy,
                       &(struct line_copy){(char *)diagonal + (size_t)corner * s->element,
                                           local_element(s, a, corner, corner).data, s->element,
                                           (size_t)(a.ld + 1) * s->element, s->element,
                                           (size_t)smaller(s->block, s->n - corner)});
    }
    local_sum_elements(s, diagonal, s->n);
}

void local_pick(const struct local_matrix *s, const struct axis *axis, void *to, const void *from,
                size_t entry, int64_t count)
{
    for (int64_t j = 0; j < count; j++)
        for (int64_t own = 0; own < axis->own; own += s->block) {
            int64_t first = own * axis->places + axis->place * s->block;
            memmove((char *)to + (size_t)(j * axis->own + own) * entry,
                    (const char *)from + (size_t)(j * s->n + first) * entry,
                    (size_t)smaller(s->block, axis->own - own) * entry);
        }
}

void local_spread(const struct local_matrix *s, const struct axis *axis, void *vectors,
                  size_t entry, int64_t count)
{
    for (int64_t j = count - 1; axis->places > 1 && j >= 0; j--)
        for (int64_t first = (s->n - 1) / s->block * s->block; first >= 0; first -= s->block) {
            char *to = (char *)vectors + (size_t)(j * s->n + first) * entry;
            size_t bytes = (size_t)smaller(s->block, s->n - first) * entry;
            int64_t own = j * axis->own + axis_before(s, axis, first);
            if (axis_holds(s, axis, first))
                memmove(to, (char *)vectors + (size_t)own * entry, bytes);
            else
                memset(to, 0, bytes);
        }
}

void local_reduce(struct local_matrix *s, void *values, int64_t count, MPI_Datatype type, MPI_Op op)
{
    if (!s->error)
        s->error = comm_allreduce_on_host(s->comm, values, count, type, op);
    s->error = comm_await(s->comm, s->error);
}

void local_sum_elements(struct local_matrix *s, void *values, int64_t count)
{
    local_reduce(s, values, count * type_parts(s->problem.type),
                 type_is_single(s->problem.type) ? MPI_FLOAT : MPI_DOUBLE, MPI_SUM);
}

void local_bcast(struct local_matrix *s, void *buffer, size_t bytes, int root)
{
    if (!s->error)
        s->error =
            comm_bcast(s->comm, PLACED_ON_HOST, buffer, (int64_t)bytes, MPI_BYTE, root, NULL);
    s->error = comm_await(s->comm, s->error);
}

void local_compare(struct local_matrix *s, int64_t *values, int count)
{
    struct {
        gpusolve_error error;
        char message[MESSAGE_BYTES];
    } told = {.error = s->error};
    memcpy(told.message, gpusolve_last_message(), sizeof told.message);
    for (int i = 0; i < count; i++)
        values[count + i] = -values[i];
    int64_t *failed = &values[2 * count];
    *failed = told.error ? s->comm->peers.ranks - s->comm->peers.rank : 0;
    s->error = GPUSOLVE_SUCCESS;
    local_reduce(s, values, 2 * count + 1, MPI_INT64_T, MPI_MAX);
    int first = s->comm->peers.ranks - (int)*failed;
    if (s->error || !*failed)
        return;
    local_bcast(s, &told, sizeof told, first);
    if (!s->error)
        s->error = message_set(told.error, "on rank %d, %s", first, told.message);
}

void local_take_pivots(struct local_matrix *s, int32_t *pivots)
{
    int32_t *rows = pivots + s->n;
    for (int32_t i = 0; i < s->n; i++)
        rows[i] = i;
    for (int32_t i = 0; !s->error && i < s->n; i++) {
        /* Among NaNs there is no largest. That system ends non_finite, by its diagonal. */
        int32_t other = pivots[i] > i && pivots[i] <= s->n ? pivots[i] - 1 : i, row = rows[other];
        rows[other] = rows[i];
        s->positions[row] = i;
    }
}
