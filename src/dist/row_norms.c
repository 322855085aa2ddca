/* What comes before the factorisation, by the rules of every back end: find bad input, choose the
 * row scales and measure the norms. */
#include "dist/local_matrix.h"

static void fill_factors(struct local_matrix *s)
{
    int64_t step = s->a.is_row_major ? s->columns : s->width;
    for (int64_t first = 0; s->lu.data != s->a.data && first < s->columns; first += step)
        local_fetch_columns(s, local_at(s, s->lu, 0, first), first,
                            smaller(step, s->columns - first));
}

static void survey_rows(struct local_matrix *s, const void *first, const double *divisors)
{
    for (int64_t i = 0; s->columns == 0 && i < s->n; i++)
        s->check.rows[i] = (struct row_survey){.negated_smallest = -INFINITY};
    if (s->columns > 0)
        LOCAL_CALL(s, survey_rows, s->lu, s->columns, first, s->check.row_unit, divisors,
                   s->check.rows);
}

static bool sum_rows(void *local, const double *column_divisors, double *sums)
{
    struct local_matrix *s = local;
    for (int64_t j = 0, own = 0; column_divisors && j < s->n; j++) {
        if (local_owner(s, j) == s->comm->peers.rank)
            s->totals[own++] = column_divisors[j];
    }
    survey_rows(s, (double[2]){0}, column_divisors ? s->totals : NULL);
    for (int64_t i = 0; i < s->n; i++)
        sums[i] = s->check.rows[i].size;
    local_reduce(s, sums, s->n, MPI_DOUBLE, MPI_SUM);
    return !s->error;
}

static bool sum_columns(void *local, const double *row_divisors, double *sums)
{
    struct local_matrix *s = local;
    if (s->columns > 0)
        LOCAL_CALL(s, sum_columns, s->lu, s->columns, s->check.row_unit, row_divisors, s->totals);
    for (int64_t j = 0, own = 0; j < s->n; j++)
        sums[j] = local_owner(s, j) == s->comm->peers.rank ? s->totals[own++] : 0;
    local_reduce(s, sums, s->n, MPI_DOUBLE, MPI_SUM);
    return !s->error;
}

gpusolve_status local_load(struct local_matrix *s)
{
    struct check *check = &s->check;
    double first[2] = {0};
    fill_factors(s);
    if (s->comm->peers.rank == 0)
        local_copy(s, first, s->lu.data, s->element);
    local_sum_elements(s, first, 1);
    for (int64_t i = 0; i < s->n; i++)
        check->row_unit[i] = 1;
    survey_rows(s, first, NULL);
    local_reduce(s, check->rows, s->n * (int64_t)(sizeof *check->rows / sizeof(double)), MPI_DOUBLE,
                 MPI_MAX);
    if (s->error)
        return GPUSOLVE_NON_FINITE;
    gpusolve_status status = check_choose_scales(check);
    check->sum_rows = sum_rows;
    check->sum_columns = sum_columns;
    if (status == GPUSOLVE_OK)
        check_weigh(check);
    if (status == GPUSOLVE_OK && check->is_scaled && s->columns > 0)
        LOCAL_CALL(s, scale_rows, s->lu, s->columns, check->row_scale);
    return status;
}
