/* What comes before the factorisation, by the rules of every back end: find bad input, choose the
 * row scales and measure the norms. */
#include "backend/rules.h"
#include "comm/share.h"
#include "common/integer.h"

static void fill_factors(struct share *s)
{
    int64_t step = s->a.is_row_major ? s->columns : s->width;
    for (int64_t first = 0; s->lu.data != s->a.data && first < s->columns; first += step)
        share_fetch_columns(s, share_at(s, s->lu, 0, first), first,
                            smaller(step, s->columns - first));
}

static void survey_rows(struct share *s, const void *first)
{
    for (int64_t i = 0; s->columns == 0 && i < s->n; i++)
        s->rows[i] = (struct row_survey){.negated_smallest = -INFINITY};
    if (s->columns > 0)
        SHARE_CALL(s, survey_rows, s->lu, s->columns, first, s->unit, s->rows);
}

static gpusolve_status choose_scales(struct share *s)
{
    bool single = job_is_single(&s->job), varies = s->n == 1;
    double largest = 0;
    s->is_scaled = s->job.equilibrate;
    for (int64_t i = 0; i < s->n; i++) {
        largest = fmax(largest, s->rows[i].largest);
        varies |= s->rows[i].varies > 0;
        s->is_scaled |= rule_row_is_extreme(single, s->rows[i].largest);
    }
    s->unit = rule_unit(single, largest);
    for (int64_t i = 0; i < s->n; i++)
        s->row_scale[i] =
            s->is_scaled ? rule_row_scale(single, s->rows[i].largest, -s->rows[i].negated_smallest)
                         : 1;
    return isinf(largest) ? GPUSOLVE_NON_FINITE : varies ? GPUSOLVE_OK : GPUSOLVE_SINGULAR;
}

static double largest_of(const double *values, int64_t count)
{
    double largest = 0;
    for (int64_t i = 0; i < count; i++)
        largest = fmax(largest, values[i]);
    return largest;
}

static void measure_norms(struct share *s, const void *first)
{
    survey_rows(s, first);
    for (int64_t i = 0; i < s->n; i++)
        s->sums[i] = s->rows[i].sum;
    share_reduce(s, s->sums, s->n, MPI_DOUBLE, MPI_SUM);
    s->norm_a = largest_of(s->sums, s->n);

    for (int64_t i = 0; i < s->n; i++)
        s->column_weight[i] = s->job.equilibrate ? s->row_scale[i] : s->unit;
    if (s->columns > 0)
        SHARE_CALL(s, sum_columns, s->lu, s->columns, s->column_weight, s->sums);
    for (int64_t j = 0, own = 0; j < s->n; j++)
        s->column_weight[j] = share_owner(s, j) == s->comm->peers.rank ? s->sums[own++] : 0;
    share_reduce(s, s->column_weight, s->n, MPI_DOUBLE, MPI_SUM);
    s->one_norm = largest_of(s->column_weight, s->n);
}

gpusolve_status share_load(struct share *s)
{
    double first[2] = {0};
    fill_factors(s);
    if (s->comm->peers.rank == 0)
        share_copy(s, first, s->lu.data, s->element);
    share_sum_elements(s, first, 1);
    s->unit = 1;
    survey_rows(s, first);
    share_reduce(s, s->rows, s->n * (int64_t)(sizeof *s->rows / sizeof(double)), MPI_DOUBLE,
                 MPI_MAX);
    if (s->error)
        return GPUSOLVE_NON_FINITE;
    gpusolve_status status = choose_scales(s);
    if (status == GPUSOLVE_OK && s->job.check)
        measure_norms(s, first);
    if (status == GPUSOLVE_OK && s->is_scaled && s->columns > 0)
        SHARE_CALL(s, scale_rows, s->lu, s->columns, s->row_scale);
    return status;
}
