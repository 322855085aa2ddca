#include "truth.h"

#include <float.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include <lapacke.h>

#include "backend/cuda/runtime/tuning.h"

static uint64_t random_state;

void random_seed(uint64_t seed)
{
    random_state = seed * 2654435761U + 1;
}

static uint64_t random_bits(void)
{
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    uint64_t bits = (random_state ^ random_state >> 32) * 0xd6e8feb86659fd93U;
    return bits >> 11;
}

int64_t random_below(int64_t limit)
{
    return (int64_t)(random_bits() % (uint64_t)limit);
}

number random_number(void)
{
    double real = (double)random_bits() * 0x1p-52 - 1;
    return real + I * ((double)random_bits() * 0x1p-52 - 1);
}

double type_epsilon(gpusolve_type type)
{
    return type == GPUSOLVE_F32 || type == GPUSOLVE_C64 ? FLT_EPSILON : DBL_EPSILON;
}

void *element(const struct problem *p, const struct matrices *m, int64_t system, int64_t i,
              int64_t j)
{
    int64_t offset = p->layout == GPUSOLVE_ROW_MAJOR ? i * m->ld + j : j * m->ld + i;
    return m->data + (size_t)(system * m->stride + offset) * gpusolve_type_size(p->type);
}

number get(const struct problem *p, const struct matrices *m, int64_t system, int64_t i, int64_t j)
{
    const void *at = element(p, m, system, i, j);
    switch (p->type) {
    case GPUSOLVE_F32:
        return *(const float *)at;
    case GPUSOLVE_F64:
        return *(const double *)at;
    case GPUSOLVE_C64:
        return *(const float _Complex *)at;
    default:
        return *(const double _Complex *)at;
    }
}

void set(const struct problem *p, const struct matrices *m, int64_t system, int64_t i, int64_t j,
         number value)
{
    void *at = element(p, m, system, i, j);
    if (p->type == GPUSOLVE_F32)
        *(float *)at = (float)creall(value);
    else if (p->type == GPUSOLVE_F64)
        *(double *)at = (double)creall(value);
    else if (p->type == GPUSOLVE_C64)
        *(float _Complex *)at = (float _Complex)value;
    else
        *(double _Complex *)at = (double _Complex)value;
}

void set_rows(const struct problem *p, const struct matrices *m, int64_t system, const double *rows)
{
    for (int64_t k = 0; k < p->n * m->columns; k++)
        set(p, m, system, k / m->columns, k % m->columns, rows[k]);
}

void set_wilkinson(const struct problem *p, int64_t system, int64_t order)
{
    int64_t first = p->n - order;
    for (int64_t k = 0; k < p->n * p->n; k++) {
        int64_t i = k % p->n;
        int64_t j = k / p->n;
        int entry = j == p->n - 1 ? 1 : -(i > j);
        set(p, &p->a, system, i, j, i == j ? 1 : i >= first && j >= first ? entry : 0);
    }
}

void set_random(const struct problem *p, const struct matrices *m)
{
    for (int64_t system = 0; system < p->count; system++) {
        for (int64_t j = 0; j < m->columns; j++) {
            for (int64_t i = 0; i < p->n; i++)
                set(p, m, system, i, j, random_number());
        }
    }
}

void *allocate(size_t bytes)
{
    void *memory = malloc(bytes + 1);
    if (!memory)
        abort();
    return memset(memory, GAP_BYTE, bytes);
}

struct matrices make_matrices(const struct problem *p, int64_t columns, bool random)
{
    bool by_rows = p->layout == GPUSOLVE_ROW_MAJOR;
    struct matrices m = {.columns = columns, .ld = (by_rows ? columns : p->n) + p->gap};
    m.stride = m.ld * (by_rows ? p->n : columns) + p->gap;
    m.bytes = (size_t)(m.stride * p->count) * gpusolve_type_size(p->type);
    m.data = allocate(m.bytes);
    if (random)
        set_random(p, &m);
    return m;
}

struct problem problem_make(struct problem shape)
{
    struct problem p = shape;
    p.context = p.context ? p.context : target_context();
    p.nrhs = p.nrhs ? p.nrhs : 1;
    p.count = p.count ? p.count : 1;
    p.a = make_matrices(&p, p.n, true);
    p.b = make_matrices(&p, p.nrhs, true);
    p.x = make_matrices(&p, p.nrhs, false);
    p.results = allocate((size_t)p.count * sizeof *p.results);
    p.errors = allocate((size_t)p.count * sizeof *p.errors);
    if (p.keeps_factors) {
        p.lu = make_matrices(&p, p.n, false);
        p.pivots = allocate((size_t)(p.count * p.n) * sizeof *p.pivots);
    }
    return p;
}

void problem_free(struct problem *p)
{
    free(p->a.data);
    free(p->b.data);
    free(p->x.data);
    free(p->lu.data);
    free(p->pivots);
    free(p->results);
    free(p->errors);
}

gpusolve_batch problem_batch(const struct problem *p)
{
    return (gpusolve_batch){sizeof(gpusolve_batch),
                            p->type,
                            p->n,
                            p->nrhs,
                            p->count, /* then a, b, x and lu */
                            p->a.data,
                            p->a.ld,
                            p->a.stride,
                            p->b.data,
                            p->b.ld,
                            p->b.stride,
                            p->x.data,
                            p->x.ld,
                            p->x.stride,
                            p->lu.data,
                            p->lu.ld,
                            p->lu.stride,
                            p->pivots};
}

gpusolve_options problem_options(const struct problem *p)
{
    return (gpusolve_options){.size = sizeof(gpusolve_options),
                              .engine = target.engine,
                              .layout = p->layout,
                              .flags = p->flags};
}

static char *duplicate(const struct matrices *m)
{
    return m->data ? memcpy(allocate(m->bytes), m->data, m->bytes) : NULL;
}

void expect_gaps_untouched(const struct problem *p, const struct matrices *m)
{
    if (!m->data || !p->gap)
        return;
    struct matrices copy = *m;
    copy.data = duplicate(m);
    for (int64_t system = 0; system < p->count; system++) {
        for (int64_t k = 0; k < p->n * m->columns; k++)
            memset(element(p, &copy, system, k % p->n, k / p->n), GAP_BYTE,
                   gpusolve_type_size(p->type));
    }
    bool untouched = true;
    for (size_t i = 0; i < copy.bytes; i++)
        untouched &= (unsigned char)copy.data[i] == GAP_BYTE;
    free(copy.data);
    expect(p, 0, untouched);
}

static gpusolve_error call_library(const struct problem *p, enum call call, gpusolve_batch batch,
                                   gpusolve_result *results, double *errors)
{
    gpusolve_options options = problem_options(p);
    options.error_estimates = errors;
    if (p->x_in_b)
        batch.x = (void *)batch.b;
    if (p->lu_in_a && call != CALL_SOLVE_FACTORED)
        batch.lu = (void *)batch.a;
    if (p->withholds_a && call == CALL_SOLVE_FACTORED)
        batch.a = NULL;
    if (call == CALL_SOLVE_FACTORED)
        return gpusolve_solve_factored(p->context, &batch, p->transpose, results, &options);
    return (call == CALL_FACTOR ? gpusolve_factor : gpusolve_solve_batch)(p->context, &batch,
                                                                          results, &options);
}

gpusolve_error problem_try(struct problem *p, enum call call)
{
    char *a = duplicate(&p->a);
    char *b = duplicate(&p->b);
    char *lu_before = duplicate(&p->lu);
    memset(p->x.data, GAP_BYTE, p->x.bytes);
    memset(p->results, GAP_BYTE, (size_t)p->count * sizeof *p->results);
    memset(p->errors, GAP_BYTE, (size_t)p->count * sizeof *p->errors);
    void *host[] = {a, b, p->x.data, p->lu.data, p->pivots, p->results, p->errors};
    size_t bytes[] = {p->a.bytes,
                      p->b.bytes,
                      p->x.bytes,
                      p->lu.bytes,
                      (size_t)(p->count * p->n) * sizeof *p->pivots,
                      (size_t)p->count * sizeof *p->results,
                      (size_t)p->count * sizeof *p->errors};
    void *sent[COUNT_OF(host)];
    for (size_t i = 0; i < COUNT_OF(host); i++)
        sent[i] = target_send(host[i], bytes[i]);
    gpusolve_batch batch = problem_batch(p);
    batch.a = sent[0];
    batch.b = sent[1];
    batch.x = sent[2];
    batch.lu = sent[3];
    batch.pivots = sent[4];
    gpusolve_error error = call_library(p, call, batch, sent[5], sent[6]);
    for (size_t i = 0; i < COUNT_OF(host); i++)
        target_fetch(host[i], sent[i], bytes[i]);

    uint64_t overwrite = GPUSOLVE_OVERWRITE_A | GPUSOLVE_NO_CHECK;
    if (p->lu_in_a && call != CALL_SOLVE_FACTORED)
        memcpy(p->lu.data, a, p->a.bytes);
    else if ((p->flags & overwrite) != overwrite)
        expect(p, 0, memcmp(a, p->a.data, p->a.bytes) == 0);
    if (p->x_in_b && call != CALL_FACTOR)
        memcpy(p->x.data, b, p->b.bytes);
    else
        expect(p, 0, memcmp(b, p->b.data, p->b.bytes) == 0);
    if (call == CALL_SOLVE_FACTORED)
        expect(p, 0, lu_before && memcmp(lu_before, p->lu.data, p->lu.bytes) == 0);
    expect_gaps_untouched(p, &p->x);
    expect_gaps_untouched(p, &p->lu);
    expect_estimates(p);
    free(a);
    free(b);
    free(lu_before);
    return error;
}

void repeat_first(const struct matrices *m, int64_t parts)
{
    size_t each = m->bytes / (size_t)parts;
    for (int64_t part = 1; part < parts; part++)
        memcpy(m->data + (size_t)part * each, m->data, each);
}

static struct matrices repeated(struct matrices m, int64_t times, bool copies)
{
    struct matrices longer = m;
    longer.bytes *= (size_t)times;
    longer.data = allocate(longer.bytes);
    if (copies) {
        memcpy(longer.data, m.data, m.bytes);
        repeat_first(&longer, times);
    }
    return longer;
}

int64_t problem_crowd(const struct problem *p)
{
    bool matters = target.engine == GPUSOLVE_ENGINE_NATIVE && target.on_device &&
                   p->n > THREAD_MAX_N && p->n <= WARP_MAX_N && p->nrhs <= 1 && !p->keeps_factors &&
                   !p->flags;
    return matters ? target_multiprocessors() * AT_ONCE_WARPS * WARP_MAX_N / p->n + 1 : 0;
}

static gpusolve_error solve_in_a_crowd(struct problem *p)
{
    int64_t times = problem_crowd(p) / p->count + 1, last = (times - 1) * p->count;
    struct problem crowd = *p;
    crowd.count *= times;
    crowd.a = repeated(p->a, times, true);
    crowd.b = repeated(p->b, times, true);
    crowd.x = repeated(p->x, times, false);
    crowd.results = allocate((size_t)crowd.count * sizeof *crowd.results);
    crowd.errors = allocate((size_t)crowd.count * sizeof *crowd.errors);
    gpusolve_error error = problem_try(&crowd, CALL_SOLVE);
    memcpy(p->x.data, crowd.x.data + crowd.x.bytes - p->x.bytes, p->x.bytes);
    memcpy(p->results, crowd.results + last, (size_t)p->count * sizeof *p->results);
    memcpy(p->errors, crowd.errors + last, (size_t)p->count * sizeof *p->errors);
    for (size_t at = 0; at < crowd.x.bytes; at += p->x.bytes)
        expect(p, 0, memcmp(crowd.x.data + at, p->x.data, p->x.bytes) == 0);
    for (int64_t system = 0; system < last; system++)
        expect(&crowd, system,
               crowd.results[system].status == p->results[system % p->count].status);
    problem_free(&crowd);
    return error;
}

void problem_run(struct problem *p, enum call call)
{
    gpusolve_error error =
        p->in_a_crowd && problem_crowd(p) ? solve_in_a_crowd(p) : problem_try(p, call);
    expect_at(p, 0, !error, gpusolve_last_message(), __FILE__, __LINE__);
}

number operator_entry(const struct problem *p, int64_t system, int64_t i, int64_t j)
{
    number entry = p->transpose ? get(p, &p->a, system, j, i) : get(p, &p->a, system, i, j);
    return p->transpose == GPUSOLVE_CONJUGATE_TRANSPOSE ? conjl(entry) : entry;
}

long double size_of(number z)
{
    long double size =
        cimagl(z) == 0 ? fabsl(creall(z)) : sqrtl(creall(z) * creall(z) + cimagl(z) * cimagl(z));
    return isnan(size) ? INFINITY : size;
}

/* In real arithmetic, which is several times faster than the compiler's complex product. */
static number row_times(const double _Complex *row, const double _Complex *x, int64_t n)
{
    long double real = 0;
    long double imaginary = 0;
    for (int64_t j = 0; j < n; j++) {
        long double row_real = creal(row[j]);
        long double row_imaginary = cimag(row[j]);
        real += row_real * creal(x[j]) - row_imaginary * cimag(x[j]);
        imaginary += row_real * cimag(x[j]) + row_imaginary * creal(x[j]);
    }
    return __builtin_complex(real, imaginary);
}

double true_backward_error(const struct problem *p, int64_t system)
{
    int64_t n = p->n;
    double _Complex *rows = allocate((size_t)(n * n + n) * sizeof *rows);
    double _Complex *x = rows + n * n;
    long double *row_sizes = allocate((size_t)n * sizeof *row_sizes);
    for (int64_t i = 0; i < n; i++) {
        row_sizes[i] = 0;
        for (int64_t j = 0; j < n; j++) {
            number entry = operator_entry(p, system, i, j);
            rows[i * n + j] = (double _Complex)entry;
            row_sizes[i] += size_of(entry);
        }
    }
    long double worst = 0;
    for (int64_t column = 0; column < p->nrhs; column++) {
        long double norm_x = 0;
        for (int64_t i = 0; i < n; i++) {
            x[i] = (double _Complex)get(p, &p->x, system, i, column);
            norm_x = fmaxl(norm_x, size_of(x[i]));
        }
        for (int64_t i = 0; i < n; i++) {
            number b = get(p, &p->b, system, i, column);
            long double residual = size_of(b - row_times(rows + i * n, x, n));
            if (residual > 0)
                worst = fmaxl(worst, residual / (row_sizes[i] * norm_x + size_of(b)));
        }
        worst = isinf(norm_x) ? INFINITY : worst;
    }
    free(rows);
    free(row_sizes);
    return (double)worst;
}

double true_rcond(const struct problem *p, int64_t system, bool balances_columns)
{
    int n = (int)p->n;
    double _Complex *a = allocate((size_t)n * (size_t)n * sizeof *a);
    int *pivots = allocate((size_t)n * sizeof *pivots);
    for (int i = 0; i < n; i++) {
        long double sum = 0;
        for (int j = 0; j < n; j++)
            sum += size_of(operator_entry(p, system, i, j));
        for (int j = 0; j < n; j++)
            a[i + j * n] = (double _Complex)(operator_entry(p, system, i, j) / sum);
    }
    for (int j = 0; balances_columns && j < n; j++) {
        double sum = LAPACKE_zlange(LAPACK_COL_MAJOR, '1', n, 1, a + j * n, n);
        for (int i = 0; i < n; i++)
            a[i + j * n] /= sum;
    }
    bool is_inverted = LAPACKE_zgetrf(LAPACK_COL_MAJOR, n, n, a, n, pivots) == 0 &&
                       LAPACKE_zgetri(LAPACK_COL_MAJOR, n, a, n, pivots) == 0;
    double rcond = is_inverted ? 1 / LAPACKE_zlange(LAPACK_COL_MAJOR, 'I', n, n, a, n) : 0;
    free(a);
    free(pivots);
    return rcond;
}

void expect_at(const struct problem *p, int64_t system, bool holds, const char *text,
               const char *file, int line)
{
    if (holds)
        return;
    const gpusolve_result *result = &p->results[system];
    print_error(
        "%s:%d: %s\n  %s n=%" PRId64 " nrhs=%" PRId64 " count=%" PRId64 " gap=%" PRId64
        " layout=%d flags=%" PRIu64 " transpose=%d keep=%d x_in_b=%d lu_in_a=%d %s\n"
        "  system %" PRId64
        ": %s, backward error %g (truly %g), rcond %g, %d refinements, error %g (truly %g)\n",
        file, line, text, gpusolve_type_name(p->type), p->n, p->nrhs, p->count, p->gap, p->layout,
        p->flags, p->transpose, p->keeps_factors, p->x_in_b, p->lu_in_a, p->note, system,
        gpusolve_status_name(result->status), result->backward_error,
        true_backward_error(p, system), result->rcond, result->refinements, p->errors[system],
        p->n <= TILED_N ? true_error(p, system) : NAN);
    fail();
}

void expect_estimates(const struct problem *p)
{
    double tolerance = type_epsilon(p->type) > DBL_EPSILON ? 1e-2 : 1e-6;
    for (int64_t system = 0; system < p->count; system++) {
        int status = p->results[system].status;
        double error = p->errors[system];
        expect(p, system,
               status == GPUSOLVE_OK                ? error >= 0 && error <= tolerance
               : status == GPUSOLVE_ILL_CONDITIONED ? error > tolerance
               : status == GPUSOLVE_INACCURATE      ? error > 0 || (error == 0 && p->nrhs == 0)
                                                    : isnan(error));
    }
}

void expect_solved(const struct problem *p, int64_t system)
{
    const gpusolve_result *result = &p->results[system];
    double n = (double)p->n;
    double epsilon = type_epsilon(p->type);
    double error = true_backward_error(p, system);
    expect(p, system, error <= fmin(16 * n, 64 * sqrt(n)) * epsilon);
    if (p->flags & GPUSOLVE_NO_CHECK || p->withholds_a) {
        expect(p, system, result->status == GPUSOLVE_UNCHECKED);
        expect(p, system, isnan(result->backward_error) && isnan(result->rcond));
        return;
    }
    expect(p, system, result->rcond >= 0 && result->rcond <= 1);
    expect(p, system,
           result->status == GPUSOLVE_OK ||
               (result->status == GPUSOLVE_ILL_CONDITIONED && result->rcond < 100 * epsilon));
    /* The library's own residual has the rounding errors of a sum of n terms. */
    expect(p, system,
           fabs(result->backward_error - error) <= 0.1 * error + (2 + sqrt(n) / 2) * epsilon);
}

void expect_all_solved(const struct problem *p)
{
    for (int64_t system = 0; system < p->count; system++)
        expect_solved(p, system);
}

void expect_unsolved(const struct problem *p, int64_t system, gpusolve_status status)
{
    expect(p, system, p->results[system].status == (int32_t)status);
    for (int64_t k = 0; k < p->n * p->nrhs; k++)
        expect(p, system, isnan(creall(get(p, &p->x, system, k % p->n, k / p->n))));
}

void expect_factors(const struct problem *p, int64_t system)
{
    int64_t *rows = allocate((size_t)p->n * sizeof *rows);
    for (int64_t i = 0; i < p->n; i++)
        rows[i] = i;
    for (int64_t i = 0; i < p->n; i++) {
        int64_t other = p->pivots[system * p->n + i] - 1;
        expect(p, system, other >= i && other < p->n);
        int64_t row = rows[i];
        rows[i] = rows[other];
        rows[other] = row;
    }
    int64_t step = p->n <= 40 ? 1 : p->n <= 260 ? 37 : 1009;
    for (int64_t entry = 0; entry < p->n * p->n; entry += step) {
        int64_t i = entry % p->n;
        int64_t j = entry / p->n;
        number sum = i <= j ? get(p, &p->lu, system, i, j) : 0;
        for (int64_t k = 0; k < i && k <= j; k++)
            sum += get(p, &p->lu, system, i, k) * get(p, &p->lu, system, k, j);
        expect(p, system,
               cabsl(sum - get(p, &p->a, system, rows[i], j)) <=
                   8 * (double)p->n * type_epsilon(p->type));
        expect(p, system,
               i <= j || cabsl(get(p, &p->lu, system, i, j)) <=
                             (type_is_complex(p->type) ? 1.4143 : 1.0001));
    }
    free(rows);
}

void solve_and_check(struct problem shape)
{
    struct problem p = problem_make(shape);
    problem_run(&p, CALL_SOLVE);
    expect_all_solved(&p);
    problem_free(&p);
}
