#include "dist/local_matrix.h"

int64_t gpusolve_distributed_columns(int64_t columns, int64_t block, int rank, int ranks)
{
    if (columns < 0 || block < 1 || rank < 0 || rank >= ranks)
        return -1;
    int64_t whole = columns / block, owner = whole % ranks;
    return (whole / ranks + (rank < owner)) * block + (rank == owner ? columns % block : 0);
}

/* Wide blocks suit the update, but each rank needs several for the work to stay even. */
int64_t gpusolve_distributed_block(gpusolve_backend backend, int64_t n, int ranks)
{
    enum { NARROWEST = 32, BLOCKS_PER_RANK = 8 };
    int64_t block = backend == GPUSOLVE_BACKEND_CPU ? 256 : 512;
    while (block > NARROWEST && n / block < BLOCKS_PER_RANK * (int64_t)ranks)
        block /= 2;
    return block;
}

void local_copy(struct local_matrix *s, void *to, const void *from, size_t bytes)
{
    LOCAL_CALL(s, copy, &(struct line_copy){.to = to, .from = from, .bytes = bytes, .lines = 1});
}

void local_reduce(struct local_matrix *s, void *values, int64_t count, MPI_Datatype type, MPI_Op op)
{
    if (!s->error)
        s->error = gpusolve_allreduce(s->comm, MPI_IN_PLACE, values, count, type, op, NULL);
    s->error = comm_await(s->comm, s->error);
}

void local_sum_elements(struct local_matrix *s, void *values, int64_t count)
{
    local_reduce(s, values, count * type_parts(s->problem.type),
                 type_is_single(s->problem.type) ? MPI_FLOAT : MPI_DOUBLE, MPI_SUM);
}

void local_fetch_columns(struct local_matrix *s, struct matrix to, int64_t first, int64_t columns)
{
    struct matrix from = local_at(s, s->a, 0, first);
    size_t element = s->element, n = (size_t)s->n, pitch = (size_t)from.ld * element;
    if (from.is_row_major) {
        LOCAL_CALL(s, copy,
                   &(struct line_copy){to.data, from.data, (size_t)to.ld * element, pitch,
                                       (size_t)columns * element, n});
        return;
    }
    if (!s->a_is_resident) {
        LOCAL_CALL(s, copy,
                   &(struct line_copy){s->messages[1], from.data, n * element, pitch, n * element,
                                       (size_t)columns});
        from = (struct matrix){s->messages[1], s->n, false};
    }
    LOCAL_CALL(s, turn, to, from, columns);
}
