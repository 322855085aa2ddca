/* A Hermitian A. Each tile meets its mirror image, on the host of the rank that needs both. All
 * ranks take the tiles in one order, so the two ends of a message always meet. */
#include <stdlib.h>

#include "dist/local_matrix.h"
#include "problem/message.h"

struct tile {
    int64_t top, left, rows, columns;
    struct matrix own, image; /* packed, in the layout of A */
};

typedef void visitor(struct local_matrix *s, const struct tile *tile, void *state);

static struct matrix packed(const struct local_matrix *s, void *data, int64_t rows, int64_t columns)
{
    return (struct matrix){data, s->a.is_row_major ? columns : rows, s->a.is_row_major};
}

/* Returns whether this rank holds the tile, and now its image too. */
static bool fetch_image(struct local_matrix *s, const struct tile *t)
{
    int rank = s->comm->peers.rank;
    int to = local_owner(s, t->top, t->left), from = local_owner(s, t->left, t->top);
    int64_t bytes = t->rows * t->columns * (int64_t)s->element;
    if (rank == from)
        local_copy_matrix(s, t->image, local_element(s, s->a, t->left, t->top), t->columns,
                          t->rows);
    if (!s->error && from != to && (rank == from || rank == to))
        s->error = comm_await(
            s->comm,
            rank == from
                ? gpusolve_send(s->comm, t->image.data, bytes, MPI_BYTE, to, LOCAL_TAG, NULL)
                : gpusolve_recv(s->comm, t->image.data, bytes, MPI_BYTE, from, LOCAL_TAG, NULL));
    return !s->error && rank == to;
}

/* Those of the lower or the upper triangle, and the diagonal's. */
static void visit_tiles(struct local_matrix *s, bool lower, visitor *visit, void *state)
{
    size_t bytes = (size_t)(s->width * s->width) * s->element;
    char *buffers = malloc(2 * bytes);
    if (!buffers) {
        s->error = message_set(GPUSOLVE_ERROR_MEMORY, "no host memory for a tile of A");
        return;
    }
    for (int64_t j = 0; j < s->n; j += s->width)
        for (int64_t i = j; !s->error && i < s->n; i += s->width) {
            struct tile t = {.top = lower ? i : j, .left = lower ? j : i};
            t.rows = local_panel_columns(s, t.top);
            t.columns = local_panel_columns(s, t.left);
            t.own = packed(s, buffers, t.rows, t.columns);
            t.image = packed(s, buffers + bytes, t.columns, t.rows);
            if (fetch_image(s, &t))
                visit(s, &t, state);
        }
    /* MPI may still use the memory of a message that failed. */
    if (s->error != GPUSOLVE_ERROR_COMM)
        free(buffers);
} /* NOLINT(clang-analyzer-unix.Malloc) */

static struct element load(const struct local_matrix *s, struct matrix a, int64_t i, int64_t j)
{
    return element_load(local_at(s, a, i, j).data, s->problem.type, 0);
}

static void fill_tile(struct local_matrix *s, const struct tile *t, void *state)
{
    (void)state;
    struct matrix to = local_element(s, s->a, t->top, t->left);
    bool has_lower = s->problem.a.triangle == GPUSOLVE_LOWER;
    for (int64_t j = 0; j < t->columns; j++)
        for (int64_t i = 0; i < t->rows; i++) {
            int64_t below = t->top + i - (t->left + j);
            struct element value = load(s, t->image, j, i);
            value.im = below == 0 ? 0 : -value.im;
            if (has_lower ? below <= 0 : below >= 0)
                element_store(local_at(s, to, i, j).data, s->problem.type, 0, value);
        }
}

void local_complete(struct local_matrix *s)
{
    struct matrix whole = packed(s, s->whole, larger(s->rows.own, 1), larger(s->columns.own, 1));
    local_copy_matrix(s, whole, s->a, s->rows.own, s->columns.own);
    s->a = whole;
    s->a_is_resident = !s->comm->calls;
    visit_tiles(s, s->problem.a.triangle == GPUSOLVE_UPPER, fill_tile, NULL);
}

/* As in rule_asymmetry_limit. Past the limit, how far does not matter. */
static void measure_tile(struct local_matrix *s, const struct tile *t, void *state)
{
    double *worst = state;
    const double *roots = s->totals;
    local_copy_matrix(s, t->own, local_element(s, s->a, t->top, t->left), t->rows, t->columns);
    for (int64_t j = 0; !s->error && j < t->columns; j++)
        for (int64_t i = 0; i < t->rows; i++) {
            struct element one = load(s, t->own, i, j), other = load(s, t->image, j, i);
            if (one.re == other.re && one.im == -other.im)
                continue;
            double gap = element_modulus((struct element){one.re - other.re, one.im + other.im});
            double size = roots[t->top + i] * roots[t->left + j];
            if (gap > *worst * size)
                *worst = gap < size ? gap / size : 1;
        }
}

double local_asymmetry(struct local_matrix *s)
{
    double worst = 0;
    local_collect_diagonal(s, s->lu, s->spare);
    for (int64_t i = 0; i < s->n; i++)
        s->totals[i] = sqrt(fabs(element_load(s->spare, s->problem.type, i).re));
    visit_tiles(s, true, measure_tile, &worst);
    local_reduce(s, &worst, 1, MPI_DOUBLE, MPI_MAX);
    return worst;
}
