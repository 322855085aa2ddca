/* The part of system.c that depends on the number type. It is included once a type, with LETTER
 * (LAPACK's prefix), REAL and IS_COMPLEX defined. */

#if IS_COMPLEX
#define SCALAR REAL _Complex
#define CONJUGATE(z) ((SCALAR)conj(z))
#define MODULUS(z) cabs(z)
#define PARTS_ARE_FINITE(z) (isfinite(creal(z)) && isfinite(cimag(z)))
#define LARGER_PART(z) (fabs(creal(z)) > fabs(cimag(z)) ? fabs(creal(z)) : fabs(cimag(z)))
#define NOT_A_NUMBER ((SCALAR)__builtin_complex((double)NAN, (double)NAN))
#define BLAS_FACTOR(z) (&(z))
#define ESTIMATOR_SIGNS(s)
#else
#define SCALAR REAL
#define CONJUGATE(z) (z)
#define MODULUS(z) fabs((double)(z))
#define PARTS_ARE_FINITE(z) isfinite(z)
#define LARGER_PART(z) MODULUS(z)
#define NOT_A_NUMBER ((SCALAR)NAN)
#define BLAS_FACTOR(z) (z)
#define ESTIMATOR_SIGNS(s) (s)->signs,
#endif
#define AT(view, i, j) ((SCALAR *)(view)->data)[(i) * (view)->row_step + (j) * (view)->column_step]

/* Visits an n x `columns` matrix in tiles, so that either layout stays in the cache. */
#define FOR_EACH_ELEMENT(i, j, n, columns)                                                         \
    for (int64_t left = 0; left < (columns); left += TILE)                                         \
        for (int64_t top = 0; top < (n); top += TILE)                                              \
            for (int64_t j = left; (j) < (columns) && (j) < left + TILE; (j)++)                    \
                for (int64_t i = top; (i) < (n) && (i) < top + TILE; (i)++)

/* to = diag(scale) from; a NULL scale is the identity. */
static void TYPED(copy)(const struct view *to, const struct view *from, const double *scale,
                        int64_t n, int64_t columns)
{
    if (to->data == from->data && !scale)
        return;
    FOR_EACH_ELEMENT (i, j, n, columns) {
        SCALAR value = from->conjugate ? CONJUGATE(AT(from, i, j)) : AT(from, i, j);
        AT(to, i, j) = scale ? value * (REAL)scale[i] : value;
    }
}

static void TYPED(poison)(const struct view *view, int64_t n, int64_t columns)
{
    FOR_EACH_ELEMENT (i, j, n, columns)
        AT(view, i, j) = NOT_A_NUMBER;
}

static bool TYPED(is_finite)(const struct view *view, int64_t n, int64_t columns)
{
    bool finite = true;
    FOR_EACH_ELEMENT (i, j, n, columns)
        finite &= PARTS_ARE_FINITE(AT(view, i, j));
    return finite;
}

/* Finds the range of each row. A matrix of equal entries is reported singular here, because
 * LAPACK multiplies by rounded reciprocals and can miss its zero pivot. */
static gpusolve_status TYPED(scan)(struct system *s)
{
    bool finite = true;
    bool constant = s->n > 1;
    SCALAR corner = AT(&s->a, 0, 0);
    for (int64_t i = 0; i < s->n; i++) {
        s->row_size[i] = 0;
        s->row_smallest[i] = INFINITY;
    }
    FOR_EACH_ELEMENT (i, j, s->n, s->n) {
        SCALAR value = AT(&s->a, i, j);
        double size = LARGER_PART(value);
        finite &= PARTS_ARE_FINITE(value);
        constant &= value == corner;
        s->row_size[i] = size > s->row_size[i] ? size : s->row_size[i];
        s->row_smallest[i] = size > 0 && size < s->row_smallest[i] ? size : s->row_smallest[i];
    }
    choose_row_scales(s);
    return !finite ? GPUSOLVE_NON_FINITE : constant ? GPUSOLVE_SINGULAR : GPUSOLVE_OK;
}

static void TYPED(measure_norms)(struct system *s)
{
    double *row_sum = s->row_size;
    bool balanced = s->job->equilibrate;
    for (int64_t i = 0; i < s->n; i++)
        row_sum[i] = s->column_weight[i] = 0;
    FOR_EACH_ELEMENT (i, j, s->n, s->n) {
        double size = MODULUS(AT(&s->a, i, j) * s->unit);
        row_sum[i] += size;
        s->column_weight[j] += balanced ? MODULUS(AT(&s->a, i, j) * s->row_scale[i]) : size;
    }
    double one_norm = 0;
    for (int64_t i = 0; i < s->n; i++) {
        s->norm_a = fmax(s->norm_a, row_sum[i]);
        one_norm = fmax(one_norm, s->column_weight[i]);
    }
    for (int64_t j = 0; !balanced && j < s->n; j++)
        s->column_weight[j] = one_norm * (s->job->lu.data ? row_weight(s, j) : 1);
}

static gpusolve_status TYPED(overflow_status)(const struct system *s)
{
    double smallest = INFINITY;
    double largest = 0;
    for (int64_t i = 0; i < s->n; i++) {
        SCALAR pivot = AT(&s->lu, i, i);
        if (PARTS_ARE_FINITE(pivot)) {
            smallest = fmin(smallest, LARGER_PART(pivot));
            largest = fmax(largest, LARGER_PART(pivot));
        }
    }
    return rule_overflow(job_is_single(s->job), smallest, largest);
}

static gpusolve_status TYPED(inspect_diagonal)(const struct system *s)
{
    bool finite = true;
    for (int64_t i = 0; i < s->n; i++) {
        if (AT(&s->lu, i, i) == 0)
            return GPUSOLVE_SINGULAR;
        finite &= PARTS_ARE_FINITE(AT(&s->lu, i, i));
    }
    return finite ? GPUSOLVE_OK : TYPED(overflow_status)(s);
}

static gpusolve_status TYPED(factor)(struct system *s)
{
    TYPED(copy)(&s->lu, &s->a, s->scaled ? s->row_scale : NULL, s->n, s->n);
    lapack_int ld = (lapack_int)s->lu.column_step;
    lapack_int zero_pivot = LAPACK(getrf)(LAPACK_COL_MAJOR, s->n, s->n, s->lu.data, ld, s->pivots);
    return zero_pivot ? GPUSOLVE_SINGULAR : TYPED(inspect_diagonal)(s);
}

static gpusolve_status TYPED(take_factors)(struct system *s)
{
    struct view given = view_of(s->job, &s->job->lu, false);
    TYPED(copy)(&s->lu, &given, NULL, s->n, s->n);
    for (int64_t i = 0; i < s->n; i++) {
        s->pivots[i] = s->job->pivots[i];
        if (s->pivots[i] < 1 || s->pivots[i] > s->n)
            return GPUSOLVE_NON_FINITE;
    }
    return TYPED(inspect_diagonal)(s);
}

static void TYPED(give_factors)(const struct system *s, gpusolve_status input)
{
    struct view kept = view_of(s->job, &s->job->lu, false);
    if (input == GPUSOLVE_NON_FINITE)
        TYPED(poison)(&kept, s->n, s->n);
    else
        TYPED(copy)(&kept, &s->lu, NULL, s->n, s->n);
    if (input == GPUSOLVE_SINGULAR)
        AT(&kept, s->n - 1, s->n - 1) = 0;
    for (int32_t i = 0; i < s->n; i++)
        s->job->pivots[i] = input == GPUSOLVE_NON_FINITE ? i + 1 : s->pivots[i];
}

static void TYPED(substitute)(const struct system *s, char transpose, SCALAR *columns,
                              lapack_int count)
{
    LAPACK(getrs)
    (LAPACK_COL_MAJOR, transpose, s->n, count, s->lu.data, (lapack_int)s->lu.column_step, s->pivots,
     columns, s->n);
}

static bool TYPED(place_scaled_a)(struct system *s, struct cpu_scratch *scratch)
{
    struct view flipped = {s->a.data, s->a.column_step, s->a.row_step, false};
    bool blas_takes = (lapack_takes(&s->a, s->n) && !s->a.conjugate) ||
                      (lapack_takes(&flipped, s->n) && s->a.row_step > 1);
    s->scaled_a = s->a;
    if (blas_takes && !s->scaled)
        return true;
    if (!reserve(scratch, &scratch->copy, (size_t)s->n * (size_t)s->n * sizeof(SCALAR)))
        return false;
    s->scaled_a = packed_view(scratch->copy.memory, s->n);
    TYPED(copy)(&s->scaled_a, &s->a, s->row_scale, s->n, s->n);
    return true;
}

/* The scaled residuals of `count` answers to the columns of B from `first`. */
static void TYPED(form_residual)(const struct system *s, const SCALAR *answers, int64_t first,
                                 lapack_int count)
{
    const SCALAR one = 1;
    const SCALAR minus_one = -1;
    const struct view *a = &s->scaled_a;
    struct view residual = packed_view((SCALAR *)s->residual + first * s->n, s->n);
    struct view b = s->b;
    b.data = &AT(&s->b, 0, first);
    TYPED(copy)(&residual, &b, s->row_scale, s->n, count);

    bool by_columns = a->row_step == 1;
    JOIN(cblas_, LETTER, gemm)
    (CblasColMajor,
     by_columns     ? CblasNoTrans
     : a->conjugate ? CblasConjTrans
                    : CblasTrans,
     CblasNoTrans, s->n, count, s->n, BLAS_FACTOR(minus_one), a->data,
     (lapack_int)(by_columns ? a->column_step : a->row_step), answers, s->n, BLAS_FACTOR(one),
     residual.data, s->n);
}

static double TYPED(backward_error)(const struct system *s, const SCALAR *answer, int64_t column)
{
    const SCALAR *residual = (SCALAR *)s->residual + column * s->n;
    double norm_residual = 0;
    double norm_x = 0;
    double norm_b = 0;
    for (int64_t i = 0; i < s->n; i++) {
        norm_residual =
            rule_worse(norm_residual, MODULUS(residual[i]) * (s->unit / s->row_scale[i]));
        norm_x = rule_worse(norm_x, MODULUS(answer[i]));
        norm_b = rule_worse(norm_b, MODULUS(AT(&s->b, i, column)));
    }
    return rule_backward_error(norm_residual, s->norm_a, norm_x, norm_b, s->unit);
}

/* Improves one column and its *error; returns the steps that were kept. */
static int TYPED(refine)(const struct system *s, int64_t column, double *error)
{
    bool single = job_is_single(s->job);
    SCALAR *answer = (SCALAR *)s->y + column * s->n;
    SCALAR *correction = (SCALAR *)s->residual + column * s->n;
    SCALAR *trial = s->trial;
    for (int steps = 1;; steps++) {
        TYPED(substitute)(s, lapack_transpose(s), correction, 1);
        for (int64_t i = 0; i < s->n; i++)
            trial[i] = answer[i] + correction[i];
        TYPED(form_residual)(s, trial, column, 1);
        double before = *error;
        double after = TYPED(backward_error)(s, trial, column);
        if (!rule_refinement_is_kept(single, before, after))
            return steps - 1;
        memcpy(answer, trial, (size_t)s->n * sizeof(SCALAR));
        *error = after;
        if (!rule_refinement_goes_on(single, steps, before, after))
            return steps;
    }
}

/* LAPACK's norm estimator, which asks for products with the weighted inverse and its adjoint.
 * A transpose has the condition number of its conjugate, so both are served by 'C'. */
static double TYPED(estimate_condition)(const struct system *s)
{
    bool transposed = s->job->transpose != GPUSOLVE_NO_TRANSPOSE;
    SCALAR *vector = s->trial;
    REAL estimate = 0;
    lapack_int request = 0;
    lapack_int saved[3] = {0};
    for (;;) {
        LAPACK(lacn2)(s->n, s->spare, vector, ESTIMATOR_SIGNS(s) & estimate, &request, saved);
        if (request == 0)
            return estimate;
        bool adjoint = request == 2;
        for (int64_t i = 0; i < s->n; i++)
            vector[i] *= (REAL)(adjoint ? s->column_weight[i] : row_weight(s, i));
        TYPED(substitute)(s, adjoint != transposed ? 'C' : 'N', vector, 1);
        for (int64_t i = 0; i < s->n; i++) {
            vector[i] *= (REAL)(adjoint ? row_weight(s, i) : s->column_weight[i]);
            if (!PARTS_ARE_FINITE(vector[i]))
                return INFINITY;
        }
    }
}

static gpusolve_result TYPED(check)(const struct system *s)
{
    bool single = job_is_single(s->job);
    double bound = rule_error_bound(single, s->n);
    double worst = 0;
    int most_steps = 0;
    if (s->nrhs > 0)
        TYPED(form_residual)(s, s->y, 0, s->nrhs);
    for (int64_t column = 0; column < s->nrhs; column++) {
        double error = TYPED(backward_error)(s, (SCALAR *)s->y + column * s->n, column);
        if (rule_refinement_starts(s->job->refine, error, bound)) {
            int steps = TYPED(refine)(s, column, &error);
            most_steps = steps > most_steps ? steps : most_steps;
        }
        worst = fmax(worst, error);
    }
    return rule_measured(single, s->n, worst, TYPED(estimate_condition)(s), most_steps);
}

static bool TYPED(solve)(struct system *s, struct cpu_scratch *scratch)
{
    const struct job *job = s->job;
    struct view y = packed_view(s->y, s->n);
    gpusolve_status input = job->a.data ? TYPED(scan)(s) : GPUSOLVE_OK;
    gpusolve_status status = input;
    if (input != GPUSOLVE_NON_FINITE) {
        if (job->check)
            TYPED(measure_norms)(s);
        gpusolve_status factors = job->factored ? TYPED(take_factors)(s) : TYPED(factor)(s);
        status = status == GPUSOLVE_OK ? factors : status;
    }
    if (!TYPED(is_finite)(&s->b, s->n, s->nrhs))
        status = GPUSOLVE_NON_FINITE;

    if (status == GPUSOLVE_OK && s->nrhs > 0) {
        TYPED(copy)(&y, &s->b, s->row_scale, s->n, s->nrhs);
        TYPED(substitute)(s, lapack_transpose(s), s->y, s->nrhs);
        if (!TYPED(is_finite)(&y, s->n, s->nrhs))
            status = TYPED(overflow_status)(s);
        else if (job->check && !TYPED(place_scaled_a)(s, scratch))
            return false;
    }
    if (status == GPUSOLVE_OK)
        *job->results = job->check ? TYPED(check)(s) : rule_unmeasured(GPUSOLVE_UNCHECKED);
    else
        *job->results = rule_unmeasured(status);

    struct view x = view_of(job, &job->x, false);
    if (status == GPUSOLVE_OK)
        TYPED(copy)(&x, &y, NULL, s->n, s->nrhs);
    else
        TYPED(poison)(&x, s->n, s->nrhs);
    if (job_keeps_factors(job))
        TYPED(give_factors)(s, input);
    return true;
}

#undef LETTER
#undef REAL
#undef IS_COMPLEX
#undef SCALAR
#undef CONJUGATE
#undef MODULUS
#undef PARTS_ARE_FINITE
#undef LARGER_PART
#undef NOT_A_NUMBER
#undef BLAS_FACTOR
#undef ESTIMATOR_SIGNS
#undef AT
#undef FOR_EACH_ELEMENT
