#include "systems.h"

#include <math.h>
#include <stdio.h>

#include "common/element.h"

int64_t place(const struct system *s, int64_t ld, int64_t i, int64_t j)
{
    return s->layout == GPUSOLVE_ROW_MAJOR ? i * ld + j : i + j * ld;
}

int64_t ld_of(const struct system *s, int64_t columns)
{
    return s->layout == GPUSOLVE_ROW_MAJOR ? columns : s->n;
}

double _Complex get(const struct system *s, const void *array, int64_t columns, int64_t i,
                    int64_t j)
{
    struct element value = element_load(array, s->type, place(s, ld_of(s, columns), i, j));
    return value.re + I * value.im;
}

void set_a(const struct system *s, int64_t i, int64_t j, double _Complex value)
{
    element_store(s->a, s->type, place(s, s->n, i, j),
                  (struct element){creal(value), cimag(value)});
}

static void *random_array(const struct system *s, int64_t count, uint64_t *seed)
{
    void *array = host_streams.allocate((size_t)count * gpusolve_type_size(s->type), false);
    for (int64_t i = 0; i < count * type_parts(s->type); i++)
        real_store(array, type_is_single(s->type), i, (double)random_next(seed) / 0x1p30 - 1);
    return array;
}

void system_fill(struct system *s, uint64_t seed)
{
    s->a = random_array(s, s->n * s->n, &seed);
    s->b = random_array(s, s->n * s->nrhs, &seed);
    s->x = random_array(s, s->n * s->nrhs, &seed);
}

void system_free(struct system *s)
{
    free(s->a);
    free(s->b);
    free(s->x);
}

/* X is in B's place. A must come back as it was, unless it may be overwritten. */
gpusolve_result solve(const struct rig *rig, struct system *s)
{
    size_t element = gpusolve_type_size(s->type), b_bytes = (size_t)(s->n * s->nrhs) * element;
    int64_t block =
        s->block ? s->block
                 : gpusolve_distributed_block(
                       is_on_gpu ? GPUSOLVE_BACKEND_CUDA : GPUSOLVE_BACKEND_CPU, s->n, ranks);
    int down = s->grid_rows ? s->grid_rows : 1, across = ranks / down;
    int64_t rows = gpusolve_distributed_columns(s->n, block, rank / across, down);
    int64_t columns = gpusolve_distributed_columns(s->n, block, rank % across, across), own = 0;
    bool by_rows = s->layout == GPUSOLVE_ROW_MAJOR;
    int64_t ld = (by_rows ? columns : rows) + s->gap;
    size_t a_bytes = (size_t)(ld * (by_rows ? rows : columns)) * element;
    char *share = memset(host_streams.allocate(2 * a_bytes, false), 0xff, a_bytes);
    for (int64_t j = 0; j < s->n; j++)
        for (int64_t i = 0; i < s->n; i++) {
            if (i / block % down * across + j / block % across != rank)
                continue;
            if (s->triangle == GPUSOLVE_LOWER ? i >= j : s->triangle != GPUSOLVE_UPPER || i <= j)
                memcpy(share + (size_t)place(s, ld, own % rows, own / rows) * element,
                       (char *)s->a + (size_t)place(s, s->n, i, j) * element, element);
            own++;
        }
    check(own == rows * columns);

    void *a = kind->allocate(a_bytes, s->is_on_device),
         *x = kind->allocate(b_bytes, s->is_on_device);
    rig_copy(rig, a, share, a_bytes);
    rig_copy(rig, x, s->b, b_bytes);
    gpusolve_distributed system = {sizeof system,
                                   s->type,
                                   s->n,
                                   s->nrhs,
                                   s->block,
                                   a,
                                   ld,
                                   x,
                                   0,
                                   x,
                                   0,
                                   NULL,
                                   NULL,
                                   s->grid_rows,
                                   s->grid_rows ? across : 0,
                                   &s->info};
    gpusolve_options options = {.size = sizeof options,
                                .layout = s->layout,
                                .flags = s->flags,
                                .engine =
                                    s->grid_rows ? GPUSOLVE_ENGINE_VENDOR : GPUSOLVE_ENGINE_AUTO,
                                .method = s->method,
                                .triangle = s->triangle,
                                .error_estimates = &s->estimate};
    gpusolve_result result;
    check_succeeds(gpusolve_solve_distributed(rig->comm, &system, &result, &options));
    rig_copy(rig, s->x, x, b_bytes);
    rig_copy(rig, share + a_bytes, a, a_bytes);
    check(s->flags & GPUSOLVE_OVERWRITE_A || memcmp(share, share + a_bytes, a_bytes) == 0);
    kind->release(a, s->is_on_device);
    kind->release(x, s->is_on_device);
    free(share);
    return result;
}

gpusolve_result solve_alone(const struct rig *rig, const struct system *s)
{
    gpusolve_options options = {.size = sizeof options,
                                .layout = s->layout,
                                .method = s->method,
                                .triangle = s->triangle,
                                .flags = s->flags & ~(uint64_t)GPUSOLVE_OVERWRITE_A};
    gpusolve_result result;
    void *x = host_streams.allocate((size_t)(s->n * s->nrhs) * gpusolve_type_size(s->type), false);
    check_succeeds(gpusolve_solve(rig->context, s->type, s->n, s->nrhs, s->a, 0, s->b, 0, x, 0,
                                  &result, &options));
    free(x);
    return result;
}

static double true_backward_error(const struct system *s)
{
    long double worst = 0;
    for (int64_t k = 0; k < s->nrhs; k++) {
        long double norm_x = 0;
        for (int64_t i = 0; i < s->n; i++)
            norm_x = fmaxl(norm_x, cabs(get(s, s->x, s->nrhs, i, k)));
        for (int64_t i = 0; i < s->n; i++) {
            long double _Complex sum = get(s, s->b, s->nrhs, i, k);
            long double size = cabsl(sum);
            for (int64_t j = 0; j < s->n; j++) {
                sum -= (long double _Complex)get(s, s->a, s->n, i, j) * get(s, s->x, s->nrhs, j, k);
                size += cabs(get(s, s->a, s->n, i, j)) * norm_x;
            }
            worst = isnan(cabsl(sum)) ? INFINITY : fmaxl(worst, cabsl(sum) / size);
        }
    }
    return (double)worst;
}

gpusolve_result check_like_one_rank(const struct rig *rig, struct system *s)
{
    gpusolve_result result = solve(rig, s), alone = solve_alone(rig, s);
    double error = result.status < GPUSOLVE_INACCURATE ? true_backward_error(s) : 0;
    double epsilon = gpusolve_error_bound(s->type, 1) / 16;
    bool is_right =
        result.status == alone.status && error <= gpusolve_error_bound(s->type, s->n ? s->n : 1);
    /* The screen's rcond is rough. */
    double slack = s->flags ? 3 : 100;
    if (result.status == GPUSOLVE_OK)
        is_right &= result.rcond > alone.rcond / slack && result.rcond < alone.rcond * slack &&
                    fabs(result.backward_error - error) <= error / 2 + 2 * epsilon;
    for (int64_t i = 0; result.status > GPUSOLVE_INACCURATE && i < s->n * s->nrhs; i++)
        is_right &= isnan(element_load(s->x, s->type, i).re);
    if (!is_right)
        printf("# grid rows %d, method %d, type %d, n %d, nrhs %d, block %d, layout %d, flags %d: "
               "status %d (alone %d), "
               "error %g (true %g), rcond %g (alone %g)\n",
               s->grid_rows, s->method, s->type, (int)s->n, (int)s->nrhs, (int)s->block, s->layout,
               (int)s->flags, result.status, alone.status, result.backward_error, error,
               result.rcond, alone.rcond);
    check(is_right);
    system_free(s);
    return result;
}

/* Small integers, so that b is exact. Two rows differ so little that only residuals in twice the
 * precision, summed so across the ranks too, bring x near the solution. */
void check_nearly_singular(const struct rig *rig, gpusolve_type type, int grid_rows)
{
    struct system s = {type,
                       70,
                       18,
                       32,
                       .layout = type % 2,
                       .is_on_device = type > GPUSOLVE_F64,
                       .grid_rows = grid_rows};
    double share = type_is_single(type) ? 0x1p-13 : 0x1p-42, error = 0;
    system_fill(&s, type);
    for (int64_t i = s.n - 1; i >= 0; i--) {
        double _Complex sum = 0;
        for (int64_t j = 0; j < s.n; j++) {
            double _Complex value = get(&s, s.a, s.n, i, j);
            value = round(creal(value)) + I * round(cimag(value)) + (i == j ? 30 : 0);
            set_a(&s, i, j, i == 0 ? share * value + get(&s, s.a, s.n, 1, j) : value);
            sum += get(&s, s.a, s.n, i, j) * (j % 3 ? 1 : -1);
        }
        for (int64_t k = 0; k < s.nrhs; k++)
            element_store(s.b, type, place(&s, ld_of(&s, s.nrhs), i, k),
                          (struct element){ldexp(creal(sum), (int)k), ldexp(cimag(sum), (int)k)});
    }
    gpusolve_result result = solve(rig, &s);
    for (int64_t j = 0; j < s.n; j++)
        for (int64_t k = 0; k < s.nrhs; k++)
            error = fmax(error,
                         cabs(get(&s, s.x, s.nrhs, j, k) * ldexp(1, (int)-k) - (j % 3 ? 1 : -1)));
    check(result.status == GPUSOLVE_OK && result.refinements > 0);
    check(error <= s.estimate && s.estimate <= gpusolve_tolerance(type));
    system_free(&s);
}
