/* What comes before the factorisation, by the rules of every back end: find bad input, choose the
 * row scales and measure the norms. */
#include "dist/local_matrix.h"

static void fill_factors(struct local_matrix *s)
{
    int64_t columns = s->columns.own;
    int64_t step = s->a.is_row_major == s->lu.is_row_major || s->a_is_resident ? columns : s->width;
    for (int64_t first = 0; local_has_tiles(s) && s->lu.data != s->a.data && first < columns;
         first += step)
        local_fetch_columns(s, local_at(s, s->lu, 0, first), first, smaller(step, columns - first));
}

/* Into the first or the second half of `picked`. */
static const double *pick(const struct local_matrix *s, int half, const struct axis *axis,
                          const double *vector)
{
    if (vector)
        local_pick(s, axis, s->picked + half * s->n, vector, sizeof *vector, 1);
    return vector ? s->picked + half * s->n : NULL;
}

static void survey_rows(struct local_matrix *s, const void *first, const double *divisors)
{
    struct row_survey *rows = s->check.rows;
    if (local_has_tiles(s))
        LOCAL_CALL(s, survey_rows, s->lu, s->columns.own, first,
                   pick(s, 0, &s->rows, s->check.row_unit), pick(s, 1, &s->columns, divisors),
                   rows);
    local_spread(s, &s->rows, rows, sizeof *rows, 1);
    for (int64_t i = 0; i < s->n; i++) {
        if (!local_has_tiles(s) || !axis_holds(s, &s->rows, i))
            rows[i] = (struct row_survey){.negated_smallest = -INFINITY};
    }
}

static bool sum_rows(void *local, const double *column_divisors, double *sums)
{
    struct local_matrix *s = local;
    survey_rows(s, (double[2]){0}, column_divisors);
    for (int64_t i = 0; i < s->n; i++)
        sums[i] = s->check.rows[i].size;
    local_reduce(s, sums, s->n, MPI_DOUBLE, MPI_SUM);
    return !s->error;
}

static bool sum_columns(void *local, const double *row_divisors, double *sums)
{
    struct local_matrix *s = local;
    memset(s->totals, 0, (size_t)s->n * sizeof *s->totals);
    if (local_has_tiles(s))
        LOCAL_CALL(s, sum_columns, s->lu, s->columns.own, pick(s, 0, &s->rows, s->check.row_unit),
                   pick(s, 1, &s->rows, row_divisors), s->totals);
    local_spread(s, &s->columns, s->totals, sizeof *sums, 1);
    memcpy(sums, s->totals, (size_t)s->n * sizeof *sums);
    local_reduce(s, sums, s->n, MPI_DOUBLE, MPI_SUM);
    return !s->error;
}

gpusolve_status local_load(struct local_matrix *s)
{
    struct check *check = &s->check;
    double first[2] = {0};
    bool is_hermitian = problem_is_hermitian(&s->problem);
    bool is_whole = s->problem.a.triangle == GPUSOLVE_WHOLE;
    if (is_hermitian && !is_whole)
        local_complete(s);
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
    if (status == GPUSOLVE_OK && check->is_scaled && local_has_tiles(s))
        LOCAL_CALL(s, scale_rows, s->lu, s->columns.own, pick(s, 0, &s->rows, check->row_scale));
    if (status != GPUSOLVE_NON_FINITE && is_hermitian && is_whole)
        check->asymmetry = local_asymmetry(s);
    if (check->asymmetry > rule_asymmetry_limit(type_is_single(s->problem.type)))
        return GPUSOLVE_NOT_POSITIVE_DEFINITE;
    return status;
}
