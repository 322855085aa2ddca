/* Products of A with answers. Each rank takes its own tiles, and the ranks' parts are summed. */
#include "dist/local_matrix.h"

static void subtract_own_tiles(struct local_matrix *s, const void *answers, int64_t count,
                               bool precisely)
{
    int64_t rows = s->rows.own;
    local_copy(s, s->y, answers, local_bytes(s, count));
    for (int64_t corner = 0; rows > 0 && corner < s->n; corner += s->width) {
        if (!axis_holds(s, &s->columns, corner))
            continue;
        int64_t left = axis_before(s, &s->columns, corner), size = local_panel_columns(s, corner);
        struct matrix a = local_at(s, s->a, 0, left);
        struct matrix x = local_at(s, (struct matrix){s->y, s->n, false}, corner, 0);
        if (!s->a_is_resident) {
            a = (struct matrix){s->messages[0], a.is_row_major ? size : rows, a.is_row_major};
            local_fetch_columns(s, a, left, size);
        }
        struct precise_product product = {.type = s->problem.type,
                                          .a = a,
                                          .answers = x,
                                          .rows = rows,
                                          .depth = size,
                                          .count = count,
                                          .row_unit = s->own_units,
                                          .sums = s->own_sums};
        if (precisely)
            LOCAL_CALL(s, subtract_precisely, &product);
        else
            LOCAL_CALL(s, subtract, (struct matrix){s->residual, rows, false}, a, x, rows, count,
                       size);
    }
}

bool local_subtract(void *local, void *residuals, const void *answers, int64_t count)
{
    struct local_matrix *s = local;
    size_t bytes = (size_t)(s->rows.own * count) * s->element;
    if (s->columns.place == 0)
        local_pick(s, &s->rows, residuals, residuals, s->element, count);
    else
        memset(residuals, 0, bytes);
    local_copy(s, s->residual, residuals, bytes);
    subtract_own_tiles(s, answers, count, false);
    local_copy(s, residuals, s->residual, bytes);
    local_spread(s, &s->rows, residuals, s->element, count);
    local_sum_elements(s, residuals, s->n * count);
    return !s->error;
}

/* MPI adds doubles. So each rank rounds its high parts to a grid that is coarse enough for their
 * sum to be exact in any order, and moves the rest to the low parts. */
static void add_up_ranks(struct local_matrix *s, int64_t count)
{
    for (int64_t k = 0; k < count; k++)
        s->totals[k] = isfinite(s->sums[k].high) ? fabs(s->sums[k].high) : 0;
    local_reduce(s, s->totals, count, MPI_DOUBLE, MPI_MAX);
    int headroom = rule_exponent(s->comm->peers.ranks) + 3;
    for (int64_t k = 0; k < count; k++) {
        double above = rule_power(false, rule_exponent(s->totals[k]) + headroom);
        double coarse = (above + s->sums[k].high) - above;
        s->sums[k] = (struct twofold){coarse, s->sums[k].low + (s->sums[k].high - coarse)};
    }
    local_reduce(s, s->sums, 2 * count, MPI_DOUBLE, MPI_SUM);
}

const struct twofold *local_sum_products(void *local, const void *answers, int64_t count)
{
    struct local_matrix *s = local;
    int64_t parts = type_parts(s->problem.type);
    size_t entry = (size_t)parts * sizeof *s->sums, bytes = (size_t)(s->rows.own * count) * entry;
    local_copy(s, s->own_sums, memset(s->sums, 0, bytes), bytes);
    local_pick(s, &s->rows, s->picked, s->check.row_unit, sizeof(double), 1);
    local_copy(s, s->own_units, s->picked, (size_t)s->rows.own * sizeof *s->own_units);
    subtract_own_tiles(s, answers, count, true);
    local_copy(s, s->sums, s->own_sums, bytes);
    local_spread(s, &s->rows, s->sums, entry, count);
    add_up_ranks(s, s->n * count * parts);
    return s->error ? NULL : s->sums;
}
