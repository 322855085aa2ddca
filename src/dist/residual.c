/* Products of A with answers. Each rank takes its own columns, and the ranks' parts are summed. */
#include "dist/local_matrix.h"

static void subtract_own_columns(struct local_matrix *s, const void *answers, int64_t count,
                                 bool precisely)
{
    local_copy(s, s->y, answers, local_bytes(s, count));
    for (int64_t corner = 0; corner < s->n; corner += s->width) {
        if (local_owner(s, corner) != s->comm->peers.rank)
            continue;
        int64_t left = local_columns_before(s, corner), size = local_panel_columns(s, corner);
        struct matrix a = local_at(s, s->a, 0, left);
        struct matrix x = local_at(s, (struct matrix){s->y, s->n, false}, corner, 0);
        if (!s->a_is_resident) {
            a = (struct matrix){s->messages[0], size, true};
            local_fetch_columns(s, a, left, size);
        }
        struct precise_product product = {.type = s->problem.type,
                                          .a = a,
                                          .answers = x,
                                          .rows = s->n,
                                          .depth = size,
                                          .count = count,
                                          .row_unit = s->own_units,
                                          .sums = s->own_sums};
        if (precisely)
            LOCAL_CALL(s, subtract_precisely, &product);
        else
            LOCAL_CALL(s, subtract, (struct matrix){s->residual, s->n, false}, a, x, s->n, count,
                       size);
    }
}

bool local_subtract(void *local, void *residuals, const void *answers, int64_t count)
{
    struct local_matrix *s = local;
    if (s->comm->peers.rank != 0)
        memset(residuals, 0, local_bytes(s, count));
    local_copy(s, s->residual, residuals, local_bytes(s, count));
    subtract_own_columns(s, answers, count, false);
    local_sum_elements(s, s->residual, s->n * count);
    local_copy(s, residuals, s->residual, local_bytes(s, count));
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
    int64_t sums = s->n * count * type_parts(s->problem.type);
    size_t bytes = (size_t)sums * sizeof *s->sums;
    local_copy(s, s->own_sums, memset(s->sums, 0, bytes), bytes);
    local_copy(s, s->own_units, s->check.row_unit, (size_t)s->n * sizeof *s->own_units);
    subtract_own_columns(s, answers, count, true);
    local_copy(s, s->sums, s->own_sums, bytes);
    add_up_ranks(s, sums);
    return s->error ? NULL : s->sums;
}
