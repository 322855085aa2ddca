/* The part of driver_template.h for a Hermitian matrix of which only one triangle may be touched.
 * Its moduli are symmetric, so a line serves as a row and as a column. */

/* Visits line j of A but for the diagonal. */
#define FOR_EACH_BESIDE(k, j, s)                                                                   \
    for (int64_t k = operand_lines_end_at_diagonal(&(s)->problem->a) ? 0 : (j) + 1,                \
                 end = operand_lines_end_at_diagonal(&(s)->problem->a) ? (j) : (s)->n;             \
         (k) < end; (k)++)
#define LINE(s, j) ((const SCALAR *)(s)->a.data + (j) * (s)->problem->a.ld)

static inline REAL TYPED(real_part)(const SCALAR *value)
{
    return *(const REAL *)value;
}

static void TYPED(copy_beside_diagonal)(struct view to, struct view from, int64_t n, bool is_lower)
{
    if (!is_lower) {
        to = (struct view){to.data, to.column_step, to.row_step};
        from = (struct view){from.data, from.column_step, from.row_step};
    }
    for (int64_t left = 0; to.data != from.data && left < n; left += TILE)
        for (int64_t top = left; top < n; top += TILE)
            for (int64_t j = left; j < smaller(left + TILE, n); j++)
                for (int64_t i = larger(top, j + 1); i < smaller(top + TILE, n); i++)
                    AT(&to, i, j) = AT(&from, i, j);
}

static gpusolve_status TYPED(survey_triangle)(struct system *s)
{
    double *largest = s->check.row_unit; /* which is chosen afterwards */
    const REAL corner = TYPED(real_part)(LINE(s, 0));
    bool varies = false;
    memset(largest, 0, (size_t)s->n * sizeof *largest);
    for (int64_t j = 0; j < s->n; j++) {
        const SCALAR *line = LINE(s, j);
        REAL diagonal = TYPED(real_part)(line + j);
        double own = isnan(diagonal) ? INFINITY : fabs((double)diagonal);
        varies |= diagonal != corner;
        FOR_EACH_BESIDE (k, j, s) {
            const REAL *parts = (const REAL *)(line + k);
            double first = fabs((double)parts[0]), last = fabs((double)parts[IS_COMPLEX]);
            double size = isunordered(first, last) ? INFINITY : first > last ? first : last;
            largest[k] = size > largest[k] ? size : largest[k];
            own = size > own ? size : own;
            varies = varies || line[k] != corner;
        }
        largest[j] = own > largest[j] ? own : largest[j];
    }
    /* The least entries only limit the scaling of rows, and these are not scaled. */
    for (int64_t i = 0; i < s->n; i++)
        s->check.rows[i] = (struct row_survey){largest[i], -largest[i], varies, 0};
    return check_choose_scales(&s->check);
}

static bool TYPED(sum_triangle_rows)(void *owner, const double *divisors, double *sums)
{
    const struct system *s = owner;
    const double *unit = s->check.row_unit;
    memset(sums, 0, (size_t)s->n * sizeof *sums);
    for (int64_t j = 0; j < s->n; j++) {
        const SCALAR *line = LINE(s, j);
        double own = fabs(TYPED(real_part)(line + j) * unit[j]) / (divisors ? divisors[j] : 1);
        FOR_EACH_BESIDE (k, j, s) {
            double theirs = MODULUS(line[k] * unit[k]), ours = MODULUS(line[k] * unit[j]);
            sums[k] += divisors ? theirs / divisors[j] : theirs;
            own += divisors ? ours / divisors[k] : ours;
        }
        sums[j] += own;
    }
    return true;
}

static bool TYPED(sum_triangle_columns)(void *owner, const double *divisors, double *sums)
{
    const struct system *s = owner;
    const double *unit = s->check.row_unit;
    memset(sums, 0, (size_t)s->n * sizeof *sums);
    for (int64_t j = 0; j < s->n; j++) {
        const SCALAR *line = LINE(s, j);
        sums[j] += fabs(TYPED(real_part)(line + j) * unit[j]) / divisors[j];
        FOR_EACH_BESIDE (k, j, s) {
            sums[j] += MODULUS(line[k] * unit[k]) / divisors[k];
            sums[k] += MODULUS(line[k] * unit[j]) / divisors[j];
        }
    }
    return true;
}

/* To BLAS, a row-major A is its conjugate. The answers are put back as they were. */
static bool TYPED(subtract_triangle)(void *owner, void *residuals, const void *answers,
                                     int64_t count)
{
    const struct system *s = owner;
    const struct operand *a = &s->problem->a;
    const SCALAR one = 1, minus_one = -1;
    int64_t conjugated = a->is_row_major ? s->n * count : 0;
    cpu_conjugate(s->problem->type, residuals, conjugated);
    cpu_conjugate(s->problem->type, (void *)answers, conjugated);
    JOIN(cblas_, LETTER, HERMITIAN_PRODUCT)
    (CblasColMajor, CblasLeft, operand_lines_end_at_diagonal(a) ? CblasUpper : CblasLower, s->n,
     (int)count, BLAS_FACTOR(minus_one), a->data, (int)a->ld, answers, s->n, BLAS_FACTOR(one),
     residuals, s->n);
    cpu_conjugate(s->problem->type, residuals, conjugated);
    cpu_conjugate(s->problem->type, (void *)answers, conjugated);
    return true;
}

static const struct reader TYPED(triangle_reader) = {
    TYPED(survey_triangle), TYPED(sum_triangle_rows), TYPED(sum_triangle_columns),
    TYPED(subtract_triangle)};

#undef FOR_EACH_BESIDE
#undef LINE
