/* Solves with the factors. cuSOLVERMp's own solve takes one column and no transpose, which the
 * checks need, so these serve every engine. */
#include "dist/local_matrix.h"

/* A broadcast from GPU to GPU is sooner done than a message through the host. */
static void hand_on(struct local_matrix *s, int from, int to, int64_t columns)
{
    int rank = s->comm->peers.rank;
    int64_t bytes = (int64_t)local_bytes(s, columns);
    if (s->error || from == to)
        return;
    if (s->comm->info.transport != GPUSOLVE_TRANSPORT_MPI)
        s->error = gpusolve_bcast(s->comm, s->y, bytes, MPI_BYTE, from, NULL);
    else if (rank == from)
        s->error = gpusolve_send(s->comm, s->y, bytes, MPI_BYTE, to, LOCAL_TAG, NULL);
    else if (rank == to)
        s->error = gpusolve_recv(s->comm, s->y, bytes, MPI_BYTE, from, LOCAL_TAG, NULL);
}

/* A panel's columns of L are below its square, and those of U above. Transposed, they are rows, and
 * are used before the square. */
static void apply_panel(struct local_matrix *s, int64_t corner, bool of_l, bool transposed,
                        int64_t columns)
{
    int64_t size = local_panel_columns(s, corner), left = axis_before(s, &s->columns, corner);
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

/* With the native engine, the right-hand sides visit each panel's owner in turn. */
static void visit_panels(struct local_matrix *s, void *vectors, int64_t columns, bool transposed)
{
    int64_t panels = divide_up(s->n, s->width);
    size_t bytes = local_bytes(s, columns);
    int holder = 0;
    if (s->comm->peers.rank == holder)
        local_copy(s, s->y, vectors, bytes);
    for (int64_t step = 0; !s->error && step < 2 * panels; step++) {
        bool goes_down = step < panels;
        int64_t corner = s->width * (goes_down ? step : 2 * panels - 1 - step);
        hand_on(s, holder, local_owner(s, 0, corner), columns);
        holder = local_owner(s, 0, corner);
        if (s->comm->peers.rank == holder)
            apply_panel(s, corner, goes_down != transposed, transposed, columns);
    }
    if (!s->error)
        s->error = gpusolve_bcast(s->comm, s->y, (int64_t)bytes, MPI_BYTE, holder, NULL);
    local_copy(s, vectors, s->y, bytes);
    if (!s->error)
        s->error = gpusolve_comm_status(s->comm);
}

/* A triangle of the factors, or of their transpose. */
struct triangle {
    bool is_transposed, is_lower, has_unit_diagonal;
};

/* On a grid, each rank keeps the sums of its own tiles' products. For each panel they are added up,
 * the diagonal's owner solves, and the ranks that hold the panel's columns take the answer off. */
static void sweep(struct local_matrix *s, struct triangle t, char *vectors, int64_t columns)
{
    const struct axis *down = t.is_transposed ? &s->columns : &s->rows;
    const struct axis *across = t.is_transposed ? &s->rows : &s->columns;
    struct matrix factors = s->lu, sums = {s->y, down->own, false};
    factors.is_row_major ^= t.is_transposed;
    size_t own_bytes = (size_t)(down->own * columns) * s->element;
    if (across->place == 0)
        local_pick(s, down, vectors, vectors, s->element, columns);
    else
        memset(vectors, 0, own_bytes);
    local_copy(s, s->y, vectors, own_bytes);

    for (int64_t step = 0, panels = divide_up(s->n, s->width); !s->error && step < panels; step++) {
        int64_t corner = s->width * (t.is_lower ? step : panels - 1 - step);
        int64_t size = local_panel_columns(s, corner);
        int64_t top = axis_before(s, down, corner), left = axis_before(s, across, corner);
        size_t bytes = (size_t)(size * columns) * s->element;
        struct matrix piece = {memset(s->piece, 0, bytes), size, false};
        struct matrix own_piece = {s->own_piece, size, false};
        if (axis_holds(s, down, corner))
            local_copy_matrix(s, piece, local_at(s, sums, top, 0), size, columns);
        local_sum_elements(s, s->piece, size * columns);

        int owner = local_owner(s, corner, corner);
        if (owner == s->comm->peers.rank) {
            struct matrix square = local_at(s, factors, top, left);
            bool turns = t.is_lower != t.has_unit_diagonal;
            square.is_row_major ^= turns;
            local_copy(s, s->own_piece, s->piece, bytes);
            LOCAL_CALL(s, solve, square, size, turns, t.is_lower, own_piece, columns);
            local_copy(s, s->piece, s->own_piece, bytes);
        }
        local_bcast(s, s->piece, bytes, owner);
        line_copy_on_host(&(struct line_copy){vectors + (size_t)corner * s->element, s->piece,
                                              local_bytes(s, 1), (size_t)size * s->element,
                                              (size_t)size * s->element, (size_t)columns});

        int64_t first = t.is_lower ? axis_before(s, down, corner + size) : 0;
        int64_t rows = t.is_lower ? down->own - first : top;
        if (rows == 0 || !axis_holds(s, across, corner))
            continue;
        local_copy(s, s->own_piece, s->piece, bytes);
        LOCAL_CALL(s, subtract, local_at(s, sums, first, 0), local_at(s, factors, first, left),
                   own_piece, rows, columns, size);
    }
}

static void conjugate(const struct local_matrix *s, void *vectors, int64_t columns)
{
    bool single = type_is_single(s->problem.type);
    for (int64_t k = 0; type_parts(s->problem.type) == 2 && k < s->n * columns; k++)
        real_store(vectors, single, 2 * k + 1, -real_load(vectors, single, 2 * k + 1));
}

/* The transpose of A is its conjugate, and a solve with L^H is one with L^T between conjugations.
 */
static void solve_by_cholesky(struct local_matrix *s, void *vectors, int64_t columns,
                              bool transposed)
{
    conjugate(s, vectors, transposed ? columns : 0);
    sweep(s, (struct triangle){.is_lower = true}, vectors, columns);
    conjugate(s, vectors, columns);
    sweep(s, (struct triangle){.is_transposed = true}, vectors, columns);
    conjugate(s, vectors, transposed ? 0 : columns);
}

bool local_solve(void *local, void *vectors, int64_t columns, bool transposed)
{
    struct local_matrix *s = local;
    if (problem_is_hermitian(&s->problem)) {
        solve_by_cholesky(s, vectors, columns, transposed);
        return !s->error;
    }
    if (!transposed)
        permute(s, vectors, columns, false);
    if (s->vendor) {
        sweep(s, (struct triangle){transposed, true, !transposed}, vectors, columns);
        sweep(s, (struct triangle){transposed, false, transposed}, vectors, columns);
    } else {
        visit_panels(s, vectors, columns, transposed);
    }
    if (transposed)
        permute(s, vectors, columns, true);
    return !s->error;
}
