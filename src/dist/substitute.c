/* Solves with the factors. The right-hand sides visit each panel's owner in turn. */
#include "dist/local_matrix.h"

/* The least that MPI allows as the largest tag. */
enum { HAND_ON_TAG = 32767 };

static void hand_on(struct local_matrix *s, int from, int to, int64_t columns)
{
    int rank = s->comm->peers.rank;
    int64_t bytes = (int64_t)local_bytes(s, columns);
    if (!s->error && from != to && rank == from)
        s->error = gpusolve_send(s->comm, s->y, bytes, MPI_BYTE, to, HAND_ON_TAG, NULL);
    if (!s->error && from != to && rank == to)
        s->error = gpusolve_recv(s->comm, s->y, bytes, MPI_BYTE, from, HAND_ON_TAG, NULL);
}

/* A panel's columns of L are below its square, and those of U above. Transposed, they are rows, and
 * are used before the square. */
static void apply_panel(struct local_matrix *s, int64_t corner, bool of_l, bool transposed,
                        int64_t columns)
{
    int64_t size = local_panel_columns(s, corner), left = local_columns_before(s, corner);
    int64_t first = of_l ? corner + size : 0, rows = of_l ? s->n - first : corner;
    struct matrix y = {s->y, s->n, false}, own = local_at(s, y, corner, 0);
    struct matrix beside = local_at(s, s->lu, first, left), others = local_at(s, y, first, 0);
    beside.is_row_major = !transposed;
    if (transposed && rows > 0)
        LOCAL_CALL(s, subtract, own, beside, others, size, columns, rows);
    LOCAL_CALL(s, solve, local_at(s, s->lu, corner, left), size, transposed, of_l != transposed,
               own, columns);
    if (!transposed && rows > 0)
        LOCAL_CALL(s, subtract, others, beside, own, rows, columns, size);
}

/* Puts each column's rows where they stand in the factors, or back. */
static void permute(struct local_matrix *s, char *vectors, int64_t columns, bool back)
{
    char *spare = s->spare;
    for (int64_t j = 0; j < columns; j++) {
        char *column = vectors + local_bytes(s, j);
        memcpy(spare, column, local_bytes(s, 1));
        for (int64_t i = 0; i < s->n; i++)
            memcpy(column + (size_t)(back ? i : s->positions[i]) * s->element,
                   spare + (size_t)(back ? s->positions[i] : i) * s->element, s->element);
    }
}

bool local_solve(void *local, void *vectors, int64_t columns, bool transposed)
{
    struct local_matrix *s = local;
    int64_t panels = divide_up(s->n, s->width);
    size_t bytes = local_bytes(s, columns);
    int holder = 0;
    if (!transposed)
        permute(s, vectors, columns, false);
    if (s->comm->peers.rank == holder)
        local_copy(s, s->y, vectors, bytes);
    for (int64_t step = 0; !s->error && step < 2 * panels; step++) {
        bool goes_down = step < panels;
        int64_t corner = s->width * (goes_down ? step : 2 * panels - 1 - step);
        hand_on(s, holder, local_owner(s, corner), columns);
        holder = local_owner(s, corner);
        if (s->comm->peers.rank == holder)
            apply_panel(s, corner, goes_down != transposed, transposed, columns);
    }
    if (!s->error)
        s->error = gpusolve_bcast(s->comm, s->y, (int64_t)bytes, MPI_BYTE, holder, NULL);
    local_copy(s, vectors, s->y, bytes);
    if (!s->error)
        s->error = gpusolve_comm_status(s->comm);
    if (transposed)
        permute(s, vectors, columns, true);
    return !s->error;
}
