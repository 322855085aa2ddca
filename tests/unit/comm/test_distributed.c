/* The distributed solve, against plain sums and against the same system on one rank. */
#include "rig.h"

#include <complex.h>
#include <math.h>
#include <stdio.h>

#ifdef __SSE2__
#include <xmmintrin.h>
#endif

#include "api/context.h"
#include "common/element.h"

struct system {
    gpusolve_type type;
    int64_t n, nrhs, block, gap;
    gpusolve_layout layout;
    uint64_t flags;
    bool is_on_device;
    void *a, *b, *x; /* whole, and packed */
    double estimate;
};

static int64_t place(const struct system *s, int64_t ld, int64_t i, int64_t j)
{
    return s->layout == GPUSOLVE_ROW_MAJOR ? i * ld + j : i + j * ld;
}

static int64_t ld_of(const struct system *s, int64_t columns)
{
    return s->layout == GPUSOLVE_ROW_MAJOR ? columns : s->n;
}

static double _Complex get(const struct system *s, const void *array, int64_t columns, int64_t i,
                           int64_t j)
{
    struct element value = element_load(array, s->type, place(s, ld_of(s, columns), i, j));
    return value.re + I * value.im;
}

static void set_a(const struct system *s, int64_t i, int64_t j, double _Complex value)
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

static void system_fill(struct system *s, uint64_t seed)
{
    s->a = random_array(s, s->n * s->n, &seed);
    s->b = random_array(s, s->n * s->nrhs, &seed);
    s->x = random_array(s, s->n * s->nrhs, &seed);
}

static void system_free(struct system *s)
{
    free(s->a);
    free(s->b);
    free(s->x);
}

/* X is in B's place. A must come back as it was, unless it may be overwritten. */
static gpusolve_result solve(const struct rig *rig, struct system *s)
{
    size_t element = gpusolve_type_size(s->type), b_bytes = (size_t)(s->n * s->nrhs) * element;
    int64_t block =
        s->block ? s->block
                 : gpusolve_distributed_block(
                       is_on_gpu ? GPUSOLVE_BACKEND_CUDA : GPUSOLVE_BACKEND_CPU, s->n, ranks);
    int64_t columns = gpusolve_distributed_columns(s->n, block, rank, ranks),
            ld = ld_of(s, columns) + s->gap, own = 0;
    size_t a_bytes = (size_t)(ld * (s->layout == GPUSOLVE_ROW_MAJOR ? s->n : columns)) * element;
    char *share = memset(host_streams.allocate(2 * a_bytes, false), 0xff, a_bytes);
    for (int64_t j = 0; j < s->n; own += j++ / block % ranks == rank)
        for (int64_t i = 0; j / block % ranks == rank && i < s->n; i++)
            memcpy(share + (size_t)place(s, ld, i, own) * element,
                   (char *)s->a + (size_t)place(s, s->n, i, j) * element, element);
    check(own == columns);

    void *a = kind->allocate(a_bytes, s->is_on_device),
         *x = kind->allocate(b_bytes, s->is_on_device);
    rig_copy(rig, a, share, a_bytes);
    rig_copy(rig, x, s->b, b_bytes);
    gpusolve_distributed system = {
        sizeof system, s->type, s->n, s->nrhs, s->block, a, ld, x, 0, x, 0, NULL, NULL};
    gpusolve_options options = {.size = sizeof options,
                                .layout = s->layout,
                                .flags = s->flags,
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

static gpusolve_result solve_alone(const struct rig *rig, const struct system *s)
{
    gpusolve_options options = {.size = sizeof options,
                                .layout = s->layout,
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

static gpusolve_result check_like_one_rank(const struct rig *rig, struct system *s)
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
        printf("# type %d, n %d, nrhs %d, block %d, layout %d, flags %d: status %d (alone %d), "
               "error %g (true %g), rcond %g (alone %g)\n",
               s->type, (int)s->n, (int)s->nrhs, (int)s->block, s->layout, (int)s->flags,
               result.status, alone.status, result.backward_error, error, result.rcond,
               alone.rcond);
    check(is_right);
    system_free(s);
    return result;
}

bool distributed_systems_are_solved(void)
{
    static const int64_t sizes[] = {0, 1, 2, 31, 32, 33, 64, 97, 130, 200, 257, 333};
    static const uint64_t flags[] = {0, GPUSOLVE_NO_CHECK | GPUSOLVE_OVERWRITE_A, GPUSOLVE_REFINE,
                                     GPUSOLVE_EQUILIBRATE, GPUSOLVE_CONDITION};
    if (kind == &stand_in_streams)
        return false;
    struct rig rig = rig_open(0);
    uint64_t seed = (uint64_t)ranks;
    for (size_t i = 0; i < (full_run ? 8 : 2) * COUNT_OF(sizes); i++) {
        struct system s = {.type = 1 + random_next(&seed) % 4, .n = sizes[i % COUNT_OF(sizes)]};
        s.nrhs = (int64_t)(random_next(&seed) % 3 ? 1 : random_next(&seed) % 9);
        s.block = 32 * (int64_t)(random_next(&seed) % 4);
        s.gap = (int64_t)(random_next(&seed) % 2);
        s.layout = random_next(&seed) % 2;
        s.flags = flags[random_next(&seed) % COUNT_OF(flags)];
        s.is_on_device = (random_next(&seed) + (uint64_t)rank) % 2;
        system_fill(&s, seed);
        check_like_one_rank(&rig, &s);
    }
    /* Panels of the full width, in clusters, and narrower than their blocks. */
    for (int form = 0; is_on_gpu && form < 2; form++) {
        struct system s = {form ? GPUSOLVE_C128 : GPUSOLVE_F64,
                           form ? 1100 : 2300,
                           1,
                           512,
                           .layout = form,
                           .is_on_device = form};
        system_fill(&s, seed);
        check_like_one_rank(&rig, &s);
    }
    rig_close(&rig);
    return true;
}

/* As between nodes. */
bool distributed_systems_are_solved_without_shared_memory(void)
{
    if (!is_on_gpu || ranks < 2)
        return false;
    setenv("GPUSOLVE_COMM_SHARED_MEMORY", "off", 1);
    distributed_systems_are_solved();
    unsetenv("GPUSOLVE_COMM_SHARED_MEMORY");
    return true;
}

/* It takes the largest cluster and a grid that must be resident, beside the others' widest waits.
 */
bool ranks_that_wait_leave_room_for_a_large_solve(void)
{
    enum { BYTES = 100000 };
    if (!is_on_gpu || ranks < 2)
        return false;
    struct rig rig = rig_open(10);
    char *bytes = kind->allocate(BYTES, true);
    if (rank == 0) {
        struct system s = {.type = GPUSOLVE_F64, .n = 4200, .nrhs = 1};
        system_fill(&s, 1);
        check(solve_alone(&rig, &s).status == GPUSOLVE_OK);
        system_free(&s);
    }
    check_succeeds(gpusolve_bcast(rig.comm, bytes, BYTES, MPI_BYTE, 0, NULL));
    check_succeeds(gpusolve_comm_synchronize(rig.comm));
    kind->release(bytes, true);
    rig_close(&rig);
    return true;
}

enum fault {
    ZERO_COLUMN,
    EQUAL_ENTRIES,
    NAN_IN_A,
    NAN_IN_B,
    TINY_COLUMN,
    HUGE_ROW,
    GROWTH,
    UNEVEN_ROWS,
    FAULTS
};

static double _Complex faulty_entry(enum fault fault, int64_t i, int64_t j, double _Complex random)
{
    switch (fault) {
    case ZERO_COLUMN:
        return j == 40 ? 0 : random;
    case EQUAL_ENTRIES:
        return 49;
    case NAN_IN_A:
        return i == 3 && j == 69 ? NAN : random;
    case TINY_COLUMN:
        return j == 40 ? 1e-20 * random : random;
    case HUGE_ROW:
        return i == 40 ? 1e307 * random : 1e300 * random;
    case GROWTH:
        return i == j || (j == 69 && i >= 30) ? 1 : i > j && j >= 30 ? -1 : 0;
    case UNEVEN_ROWS:
        return random * pow(10, (double)(i % 19 - 9));
    default:
        return random;
    }
}

/* Small integers, so that b is exact. Two rows differ so little that only residuals in twice the
 * precision, summed so across the ranks too, bring x near the solution. */
static void check_nearly_singular(const struct rig *rig, gpusolve_type type)
{
    struct system s = {type, 70, 18, 32, .layout = type % 2, .is_on_device = type > GPUSOLVE_F64};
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

/* Under the modes that -ffast-math sets. */
static void check_subnormal_side(const struct rig *rig)
{
#ifdef __SSE2__
    enum { FLUSHES_RESULTS_AND_OPERANDS = 0x8040 };
    double a = 0x1p-500, b = 0x1p-1030, x = 0;
    struct system s = {GPUSOLVE_F64, 1, 1, 32, .a = &a, .b = &b, .x = &x};
    unsigned before = _mm_getcsr();
    _mm_setcsr(before | FLUSHES_RESULTS_AND_OPERANDS);
    gpusolve_result result = solve(rig, &s);
    unsigned after = _mm_getcsr();
    _mm_setcsr(before);
    check(result.status == GPUSOLVE_OK && x == 0x1p-530);
    check((after & FLUSHES_RESULTS_AND_OPERANDS) == FLUSHES_RESULTS_AND_OPERANDS);
#else
    (void)rig;
#endif
}

bool distributed_statuses_are_those_of_one_rank(void)
{
    static const gpusolve_status statuses[FAULTS] = {
        GPUSOLVE_SINGULAR,        GPUSOLVE_SINGULAR, GPUSOLVE_NON_FINITE, GPUSOLVE_NON_FINITE,
        GPUSOLVE_ILL_CONDITIONED, GPUSOLVE_OK,       GPUSOLVE_OK,         GPUSOLVE_OK};
    if (kind == &stand_in_streams)
        return false;
    struct rig rig = rig_open(0);
    check_subnormal_side(&rig);
    for (int form = 0; form < 2 * FAULTS; form++) {
        enum fault fault = form / 2;
        struct system s = {GPUSOLVE_F64, 70, 2, 32, .layout = fault % 2, .is_on_device = fault % 3};
        s.flags = form % 2 ? GPUSOLVE_CONDITION : 0;
        system_fill(&s, fault);
        for (int64_t k = 0; k < s.n * s.n; k++)
            set_a(&s, k / s.n, k % s.n,
                  faulty_entry(fault, k / s.n, k % s.n, get(&s, s.a, s.n, k / s.n, k % s.n)));
        for (int64_t k = 0; k < s.n * s.nrhs; k++)
            ((double *)s.b)[k] *= fault == HUGE_ROW ? 1e300 : fault == NAN_IN_B && k == 5 ? NAN : 1;
        gpusolve_result result = check_like_one_rank(&rig, &s);
        check(result.status == (int32_t)statuses[fault] &&
              (result.refinements > 0) == (fault == GROWTH));
    }
    for (gpusolve_type type = GPUSOLVE_F32; type <= GPUSOLVE_C128; type++)
        check_nearly_singular(&rig, type);
    rig_close(&rig);
    return true;
}

static int stop_on_last_rank(void *user, int64_t columns)
{
    *(int64_t *)user += columns;
    return rank == ranks - 1 && columns > 512;
}

bool one_rank_stops_a_solve_for_all(void)
{
    if (kind == &stand_in_streams)
        return false;
    struct rig rig = rig_open(0);
    struct system s = {.type = GPUSOLVE_F32, .n = 1600, .nrhs = 1};
    int64_t reported = 0;
    char message[64];
    gpusolve_result result;
    system_fill(&s, (uint64_t)rank);
    gpusolve_distributed system = {sizeof system,     s.type,   s.n, 1, 32, s.a, 0, s.b, 0, s.x, 0,
                                   stop_on_last_rank, &reported};
    snprintf(message, sizeof message, "rank %d stopped the solve after 1024 columns", ranks - 1);
    check_refused(gpusolve_solve_distributed(rig.comm, &system, &result, NULL),
                  GPUSOLVE_ERROR_STOPPED, message);
    check(reported == 512 + 1024);
    system.n = 600;
    check_succeeds(gpusolve_solve_distributed(rig.comm, &system, &result, NULL));
    check(result.status < GPUSOLVE_INACCURATE && reported == 2048);
    system_free(&s);
    rig_close(&rig);
    return true;
}

bool a_bad_distributed_call_fails_on_every_rank(void)
{
    const gpusolve_error bad = GPUSOLVE_ERROR_ARGUMENT;
    if (kind == &stand_in_streams)
        return false;
    struct rig rig = rig_open(0);
    static double a[200 * 200], x[200];
    char message[64];
    gpusolve_result result;
    gpusolve_distributed system = {
        sizeof system, GPUSOLVE_F64, 200, 1, 32, rank == ranks - 1 ? NULL : a, 0, x, 0, x, 0,
        NULL,          NULL};
    snprintf(message, sizeof message, "on rank %d, a is NULL", ranks - 1);
    check_refused(gpusolve_solve_distributed(rig.comm, &system, &result, NULL), bad, message);
    system.a = a;
    system.block = 33;
    check_refused(gpusolve_solve_distributed(rig.comm, &system, &result, NULL), bad,
                  "not a multiple of 32");
    system.block = 32;
    gpusolve_options options = {.size = sizeof options, .flags = rank ? 0 : GPUSOLVE_CONDITION};
    if (ranks > 1)
        check_refused(gpusolve_solve_distributed(rig.comm, &system, &result, &options), bad,
                      "different flags");
    options.flags = GPUSOLVE_CONDITION | GPUSOLVE_NO_CHECK;
    check_refused(gpusolve_solve_distributed(rig.comm, &system, &result, &options), bad,
                  "needs the checks");
    system.n -= rank;
    if (ranks > 1)
        check_refused(gpusolve_solve_distributed(rig.comm, &system, &result, NULL), bad,
                      "different values of n");
    /* It would take 8 TB. */
    system.n = 1 << 20;
    check_refused(gpusolve_solve_distributed(rig.comm, &system, &result, NULL),
                  GPUSOLVE_ERROR_MEMORY, " MiB");
    system.n = 200;
    check_succeeds(gpusolve_solve_distributed(rig.comm, &system, &result, NULL));
    check(result.status == GPUSOLVE_SINGULAR);
    rig_close(&rig);
    return true;
}

static struct {
    const struct block_calls *calls;
    size_t reserved;
    bool has_waited;
} late;

static gpusolve_error reserve_and_note(void *blocks, size_t bytes, void **memory)
{
    late.reserved = bytes;
    return late.calls->reserve(blocks, bytes, memory);
}

static void wait_once(void)
{
    if (!late.has_waited)
        MPI_Barrier(MPI_COMM_WORLD);
    late.has_waited = true;
}

static gpusolve_error factor_late(void *blocks, const struct panel_message *panel, struct matrix a,
                                  int32_t *pivots)
{
    if (rank == 1)
        wait_once();
    return late.calls->factor(blocks, panel, a, pivots);
}

/* Rank 1 sends its panel when rank 0 has given up, and has allocated as much again. */
bool a_late_panel_spares_the_memory_of_a_failed_solve(void)
{
    enum { N = 64 };
    if (kind != &host_streams || ranks != 2)
        return false;
    struct rig rig = rig_open(0.3);
    const struct backend *own = rig.context->backend;
    struct backend backend = *own;
    struct block_calls calls = *(late.calls = own->blocks);
    calls.reserve = reserve_and_note;
    calls.factor = factor_late;
    backend.blocks = &calls;
    rig.context->backend = &backend;

    struct system s = {.type = GPUSOLVE_F64, .n = N, .nrhs = 1};
    system_fill(&s, (uint64_t)rank);
    gpusolve_distributed system = {sizeof system, s.type, N,   1, N / 2, s.a, 0,
                                   s.b,           0,      s.x, 0, NULL,  NULL};
    gpusolve_result result;
    check_refused(gpusolve_solve_distributed(rig.comm, &system, &result, NULL), GPUSOLVE_ERROR_COMM,
                  "made no progress");
    char *fresh = memset(host_streams.allocate(late.reserved, false), 7, late.reserved);
    wait_once();
    MPI_Barrier(MPI_COMM_WORLD);
    for (size_t i = 0; i < late.reserved; i++)
        check(fresh[i] == 7);
    free(fresh);
    system_free(&s);
    rig.context->backend = own;
    rig_close(&rig);
    return true;
}
