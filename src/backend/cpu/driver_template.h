/* The part of system.c that depends on the number type. It is included once a type, with LETTER
 * (LAPACK's prefix), REAL and IS_COMPLEX defined. */

#if IS_COMPLEX
#define SCALAR REAL _Complex
#define CONJUGATE(z) ((SCALAR)conj(z))
#define MODULUS(z) element_modulus((struct element){creal(z), cimag(z)})
#define TIMES_POWER(z, e) ((SCALAR)__builtin_complex(scalbn(creal(z), e), scalbn(cimag(z), e)))
#define PARTS_ARE_FINITE(z) (isfinite(creal(z)) && isfinite(cimag(z)))
#define LARGER_PART(z) (fabs(creal(z)) > fabs(cimag(z)) ? fabs(creal(z)) : fabs(cimag(z)))
#define NOT_A_NUMBER ((SCALAR)__builtin_complex((double)NAN, (double)NAN))
#define BLAS_FACTOR(z) (&(z))
#else
#define SCALAR REAL
#define CONJUGATE(z) (z)
#define MODULUS(z) fabs((double)(z))
#define TIMES_POWER(z, e) ((SCALAR)scalbn((double)(z), e))
#define PARTS_ARE_FINITE(z) isfinite(z)
#define LARGER_PART(z) MODULUS(z)
#define NOT_A_NUMBER ((SCALAR)NAN)
#define BLAS_FACTOR(z) (z)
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
    FOR_EACH_ELEMENT (i, j, n, columns)
        AT(to, i, j) = scale ? AT(from, i, j) * (REAL)scale[i] : AT(from, i, j);
}

static gpusolve_status TYPED(survey)(struct system *s)
{
    struct row_survey *rows = s->check.rows;
    SCALAR corner = AT(&s->a, 0, 0);
    bool is_finite = true, varies = false;
    for (int64_t i = 0; i < s->n; i++)
        rows[i] = (struct row_survey){.negated_smallest = -INFINITY};
    FOR_EACH_ELEMENT (i, j, s->n, s->n) {
        SCALAR value = AT(&s->a, i, j);
        double size = LARGER_PART(value), negated = size > 0 ? -size : -INFINITY;
        is_finite &= PARTS_ARE_FINITE(value);
        varies |= value != corner;
        rows[i].largest = size > rows[i].largest ? size : rows[i].largest;
        rows[i].negated_smallest =
            negated > rows[i].negated_smallest ? negated : rows[i].negated_smallest;
    }
    rows->varies = varies;
    rows->largest = is_finite ? rows->largest : INFINITY;
    return check_choose_scales(&s->check);
}

static void TYPED(weigh)(const struct system *s)
{
    const struct check *check = &s->check;
    FOR_EACH_ELEMENT (i, j, s->n, s->n)
        check->rows[i].size += MODULUS(AT(&s->a, i, j) * check->row_unit[i]);
    if (!job_balances_columns(s->job))
        return;
    memset(check->column_weight, 0, (size_t)s->n * sizeof(double));
    FOR_EACH_ELEMENT (i, j, s->n, s->n)
        check->column_weight[j] +=
            MODULUS(AT(&s->a, i, j) * check->row_unit[i]) / check->rows[i].size;
}

static void TYPED(factor)(const struct system *s)
{
    TYPED(copy)(&s->lu, &s->a, s->check.is_scaled ? s->check.row_scale : NULL, s->n, s->n);
    /* A zero pivot is found on the diagonal. */
    LAPACK(getrf)
    (LAPACK_COL_MAJOR, s->n, s->n, s->lu.data, (lapack_int)s->lu.column_step, s->pivots);
}

/* Returns whether the pivots are in range. */
static bool TYPED(take_factors)(const struct system *s)
{
    struct view given = view_of(s->job, &s->job->lu, false);
    TYPED(copy)(&s->lu, &given, NULL, s->n, s->n);
    bool in_range = true;
    for (int64_t i = 0; i < s->n; i++) {
        s->pivots[i] = s->job->pivots[i];
        in_range &= s->pivots[i] >= 1 && s->pivots[i] <= s->n;
    }
    return in_range;
}

static void TYPED(give_factors)(const struct system *s, gpusolve_status input)
{
    struct view kept = view_of(s->job, &s->job->lu, false);
    const double *scales = s->placed_scales;
    if (input == GPUSOLVE_NON_FINITE) {
        FOR_EACH_ELEMENT (i, j, s->n, s->n)
            AT(&kept, i, j) = NOT_A_NUMBER;
    } else if (s->check.is_scaled) {
        place_scales(s);
        FOR_EACH_ELEMENT (i, j, s->n, s->n)
            AT(&kept, i, j) =
                TIMES_POWER(AT(&s->lu, i, j), rule_unscaling_exponent(i > j, scales[i], scales[j]));
    } else {
        TYPED(copy)(&kept, &s->lu, NULL, s->n, s->n);
    }
    if (input == GPUSOLVE_SINGULAR)
        AT(&kept, s->n - 1, s->n - 1) = 0;
    for (int32_t i = 0; i < s->n; i++)
        s->job->pivots[i] = input == GPUSOLVE_NON_FINITE ? i + 1 : s->pivots[i];
}

/* The transpose of a conjugate transpose is the conjugate, for which LAPACK has no letter. */
static bool TYPED(substitute)(void *owner, void *columns, int64_t count, bool transposed)
{
    const struct system *s = owner;
    SCALAR *values = columns;
    bool conjugates = transposed && s->job->transpose == GPUSOLVE_CONJUGATE_TRANSPOSE;
    for (int64_t k = 0; conjugates && k < s->n * count; k++)
        values[k] = CONJUGATE(values[k]);
    LAPACK(getrs)
    (LAPACK_COL_MAJOR, (transposed ? "TNN" : "NTC")[s->job->transpose], s->n, (lapack_int)count,
     s->lu.data, (lapack_int)s->lu.column_step, s->pivots, values, s->n);
    for (int64_t k = 0; conjugates && k < s->n * count; k++)
        values[k] = CONJUGATE(values[k]);
    return true;
}

static bool TYPED(subtract)(void *owner, void *residuals, const void *answers, int64_t count)
{
    const struct system *s = owner;
    const SCALAR one = 1, minus_one = -1;
    struct matrix a = matrix_of_a(s->job);
    bool conjugated = IS_COMPLEX && s->job->transpose == GPUSOLVE_CONJUGATE_TRANSPOSE;
    CBLAS_TRANSPOSE operation = a.is_row_major ? (conjugated ? CblasConjTrans : CblasTrans)
                                               : (conjugated ? CblasConjNoTrans : CblasNoTrans);
    JOIN(cblas_, LETTER, gemm)
    (CblasColMajor, operation, CblasNoTrans, s->n, (lapack_int)count, s->n, BLAS_FACTOR(minus_one),
     a.data, (lapack_int)a.ld, answers, s->n, BLAS_FACTOR(one), residuals, s->n);
    return true;
}

static struct verdict TYPED(solve)(struct system *s)
{
    const struct job *job = s->job;
    s->check.solve = TYPED(substitute);
    s->check.subtract = job->a.ld <= INT32_MAX ? TYPED(subtract) : NULL;
    gpusolve_status input = job->a.data ? TYPED(survey)(s) : GPUSOLVE_OK;
    gpusolve_status status = input, overflow = GPUSOLVE_NON_FINITE;
    if (input != GPUSOLVE_NON_FINITE) {
        if (job->check)
            TYPED(weigh)(s);
        if (!job->factored)
            TYPED(factor)(s);
        gpusolve_status factors =
            job->factored && !TYPED(take_factors)(s)
                ? GPUSOLVE_NON_FINITE
                : check_diagonal(job, s->lu.data, s->lu.column_step + 1, &overflow);
        status = status == GPUSOLVE_OK ? factors : status;
    }
    struct verdict verdict = check_solve(&s->check, status, overflow);
    struct view x = view_of(job, &job->x, false), answer = packed_view(s->check.x, s->n);
    TYPED(copy)(&x, &answer, NULL, s->n, job->nrhs);
    if (job_keeps_factors(job))
        TYPED(give_factors)(s, input);
    return verdict;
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
#undef TIMES_POWER
#undef AT
#undef FOR_EACH_ELEMENT
