/* The distributed solve, against plain sums and against the same system on one rank. */
#include "systems.h"

#include <math.h>
#include <stdio.h>

#ifdef __SSE2__
#include <xmmintrin.h>
#endif

#include "api/context.h"
#include "common/element.h"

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
        check_nearly_singular(&rig, type, 0);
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
    gpusolve_distributed system = {
        sizeof system,     s.type,    s.n, 1, 32,  s.a, 0, s.b, 0, s.x, 0,
        stop_on_last_rank, &reported, 0,   0, NULL};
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
        sizeof system, GPUSOLVE_F64, 200, 1, 32,  rank == ranks - 1 ? NULL : a, 0, x, 0, x, 0,
        NULL,          NULL,         0,   0, NULL};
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
    gpusolve_distributed system = {sizeof system, s.type, N,    1,    N / 2, s.a, 0,   s.b, 0,
                                   s.x,           0,      NULL, NULL, 0,     0,   NULL};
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
