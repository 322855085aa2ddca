/* The distributed solve on ScaLAPACK, or on a GPU on cuSOLVERMp. */
#include "systems.h"

#include <math.h>
#include <stdio.h>

#include "api/context.h"
#include "dist/vendor.h"

/* cuSOLVERMp needs a GPU for each rank, or NCCL_HOSTID to tell it so. */
static bool has_vendor(void)
{
    if (is_on_gpu)
        return gpusolve_library_path(GPUSOLVE_LIBRARY_CUSOLVERMP) &&
               (ranks == 1 || getenv("NCCL_HOSTID"));
    return kind == &host_streams && gpusolve_library_path(GPUSOLVE_LIBRARY_SCALAPACK);
}

static struct system system_of(int grid_rows, gpusolve_type type, int64_t n, uint64_t *seed)
{
    struct system s = {.type = type, .n = n, .grid_rows = grid_rows};
    s.nrhs = (int64_t)(random_next(seed) % 2 ? 1 : random_next(seed) % 9);
    s.block = 32 * (int64_t)(1 + random_next(seed) % 2);
    s.gap = (int64_t)(random_next(seed) % 2);
    s.layout = random_next(seed) % 2;
    s.is_on_device = (random_next(seed) + (uint64_t)rank) % 2;
    system_fill(&s, *seed);
    return s;
}

static double _Complex a_at(const struct system *s, int64_t i, int64_t j)
{
    return get(s, s->a, s->n, i, j);
}

static void scale_rows(struct system *s)
{
    for (int64_t i = 0; i < s->n; i++) {
        double scale = pow(10, (double)(i % 19 - 9));
        for (int64_t j = 0; j < s->n; j++)
            set_a(s, i, j, scale * a_at(s, i, j));
        for (int64_t j = 0; j < s->nrhs; j++) {
            int64_t k = place(s, ld_of(s, s->nrhs), i, j);
            element_store(s->b, s->type, k, element_scaled(element_load(s->b, s->type, k), scale));
        }
    }
}

static void make_definite(struct system *s, gpusolve_triangle triangle)
{
    s->method = GPUSOLVE_CHOLESKY;
    s->triangle = triangle;
    for (int64_t j = 0; j < s->n; j++)
        for (int64_t i = j; i < s->n; i++)
            set_a(s, j, i, i == j ? 3 * sqrt((double)s->n) : conj(a_at(s, i, j)));
}

static void check_status(const struct rig *rig, struct system *s, gpusolve_status status)
{
    check(check_like_one_rank(rig, s).status == (int32_t)status);
}

static void check_lu(const struct rig *rig, int grid_rows, gpusolve_type type, uint64_t *seed)
{
    static const uint64_t flags[] = {GPUSOLVE_CONDITION, GPUSOLVE_EQUILIBRATE, GPUSOLVE_REFINE,
                                     GPUSOLVE_NO_CHECK | GPUSOLVE_OVERWRITE_A};
    struct system s = system_of(grid_rows, type, 203, seed);
    scale_rows(&s);
    check_status(rig, &s, GPUSOLVE_OK);

    s = system_of(grid_rows, type, type % 2 ? 131 : 5, seed);
    s.flags = flags[((int)type + grid_rows) % COUNT_OF(flags)];
    check_status(rig, &s, s.flags & GPUSOLVE_NO_CHECK ? GPUSOLVE_UNCHECKED : GPUSOLVE_OK);

    s = system_of(grid_rows, type, 131, seed);
    for (int64_t i = 0; i < s.n; i++)
        set_a(&s, i, 70, 0);
    check_status(rig, &s, GPUSOLVE_SINGULAR);
    check(s.info == 71);
    check_nearly_singular(rig, type, grid_rows);
}

static void check_cholesky(const struct rig *rig, int grid_rows, gpusolve_type type, uint64_t *seed)
{
    for (gpusolve_triangle triangle = GPUSOLVE_WHOLE; triangle <= GPUSOLVE_UPPER; triangle++) {
        struct system s = system_of(grid_rows, type, triangle == type % 3 ? 7 : 131, seed);
        make_definite(&s, triangle);
        s.flags = triangle == GPUSOLVE_WHOLE ? GPUSOLVE_CONDITION : 0;
        check_status(rig, &s, GPUSOLVE_OK);
    }
    /* Not definite, and not Hermitian. */
    for (int64_t j = 100; j <= 130; j += 30) {
        struct system s = system_of(grid_rows, type, 131, seed);
        make_definite(&s, GPUSOLVE_WHOLE);
        set_a(&s, 100, j, -2);
        check_status(rig, &s, GPUSOLVE_NOT_POSITIVE_DEFINITE);
        check(s.info == (j == 100 ? 101 : 0));
    }
}

bool the_vendor_solves_on_every_grid(void)
{
    if (!has_vendor())
        return false;
    struct rig rig = rig_open(0);
    uint64_t seed = (uint64_t)ranks;
    for (int rows = 1; rows <= ranks; rows++) {
        if (ranks % rows != 0 || (ranks == 4 && rows != 2 && !full_run))
            continue;
        for (gpusolve_type type = GPUSOLVE_F32; type <= GPUSOLVE_C128; type++) {
            check_lu(&rig, rows, type, &seed);
            check_cholesky(&rig, rows, type, &seed);
        }
        /* Blocks that are wider than a panel of the substitution. */
        struct system s = {GPUSOLVE_F64, is_on_gpu ? 2300 : 600, 1, is_on_gpu ? 1024 : 512,
                           .grid_rows = rows};
        system_fill(&s, seed);
        check_status(&rig, &s, GPUSOLVE_OK);
        s = (struct system){GPUSOLVE_F64, 9, 1, 1 << 30, .grid_rows = rows};
        system_fill(&s, seed);
        check_status(&rig, &s, GPUSOLVE_OK);
        if (rank == 0)
            printf("# on %dx%d\n", rows, ranks / rows);
    }
    rig_close(&rig);
    return true;
}

static void check_choice(const struct rig *rig, gpusolve_options options, int given_rows,
                         gpusolve_engine engine, int rows)
{
    gpusolve_distributed system = {.size = sizeof system,
                                   .n = 3000,
                                   .grid_rows = given_rows,
                                   .grid_columns = given_rows ? ranks / given_rows : 0};
    options.size = sizeof options;
    check_succeeds(gpusolve_distributed_choose(rig->comm, &system, &options));
    check(options.engine == engine && system.block >= 32 && system.block % 32 == 0);
    check(system.grid_rows == rows && system.grid_columns * rows == ranks);
}

bool the_engine_and_the_grid_are_chosen(void)
{
    const gpusolve_engine native = GPUSOLVE_ENGINE_NATIVE, vendor = GPUSOLVE_ENGINE_VENDOR;
    const gpusolve_options plain = {0}, definite = {.method = GPUSOLVE_CHOLESKY};
    if (!has_vendor())
        return false;
    struct rig rig = rig_open(0);
    int square = ranks == 4 ? 2 : 1;
    check_choice(&rig, plain, 0, native, 1);
    check_choice(&rig, plain, ranks, ranks > 1 ? vendor : native, ranks);
    check_choice(&rig, (gpusolve_options){.engine = vendor}, 0, vendor, square);
    check_choice(&rig, definite, 0, vendor, square);
    rig.comm->info.nodes = 2;
    check_choice(&rig, plain, 0, vendor, square);
    check_choice(&rig, (gpusolve_options){.engine = native}, 0, native, 1);

    /* On one rank alone, it cannot be used. */
    rig.comm->shares_gpus = rank == ranks - 1;
    check_choice(&rig, plain, 0, native, 1);
    check(strstr(gpusolve_last_message(), "needs a GPU for each rank"));
    gpusolve_distributed system = {.size = sizeof system, .n = 100000};
    gpusolve_options options = {.size = sizeof options, .engine = vendor};
    check_refused(gpusolve_distributed_choose(rig.comm, &system, &options),
                  GPUSOLVE_ERROR_UNSUPPORTED,
                  is_on_gpu || ranks == 1 ? "some ranks share one" : "elements of a rank's share");
    options =
        (gpusolve_options){.size = sizeof options, .engine = native, .method = GPUSOLVE_CHOLESKY};
    check_refused(gpusolve_distributed_choose(rig.comm, &system, &options),
                  GPUSOLVE_ERROR_UNSUPPORTED, "Cholesky's method needs the vendor engine");
    system.grid_rows = system.grid_columns = 3;
    check_refused(gpusolve_distributed_choose(rig.comm, &system, &options), GPUSOLVE_ERROR_ARGUMENT,
                  "the grid is 3x3");
    rig_close(&rig);
    return true;
}

static int stop_on_last_rank(void *user, int64_t columns)
{
    int64_t *furthest = user;
    check(columns >= *furthest);
    *furthest = columns;
    return rank == ranks - 1;
}

bool one_rank_stops_the_vendor_for_all(void)
{
    if (!has_vendor() || ranks != 2)
        return false;
    struct rig rig = rig_open(0);
    struct system s = {.type = GPUSOLVE_F32, .n = 300, .nrhs = 1};
    int64_t furthest = -1;
    gpusolve_result result;
    system_fill(&s, (uint64_t)rank);
    gpusolve_distributed system = {
        sizeof system,     s.type,    s.n, 1, 32,  s.a, 0, s.b, 0, s.x, 0,
        stop_on_last_rank, &furthest, 2,   1, NULL};
    check_refused(gpusolve_solve_distributed(rig.comm, &system, &result, NULL),
                  GPUSOLVE_ERROR_STOPPED, "rank 1 stopped the solve");
    check(furthest >= 0);
    system.progress = NULL;
    check_succeeds(gpusolve_solve_distributed(rig.comm, &system, &result, NULL));
    check(result.status == GPUSOLVE_OK);
    system_free(&s);
    rig_close(&rig);
    return true;
}

struct reports {
    int count;
    int64_t furthest;
};

static int take_report(void *user, int64_t columns)
{
    struct reports *reports = user;
    check(columns >= reports->furthest);
    *reports = (struct reports){reports->count + 1, columns};
    return 0;
}

/* The system grows until its factorisation lasts for several reports. */
bool the_vendor_reports_progress(void)
{
    enum { ENOUGH = 8 };
    if (!has_vendor() || ranks != 2 || !full_run)
        return false;
    struct rig rig = rig_open(0);
    struct reports reports = {0};
    for (int64_t n = 4000; reports.count < ENOUGH; n += n / 2) {
        struct system s = {.type = GPUSOLVE_F64, .n = n, .nrhs = 1};
        gpusolve_result result;
        system_fill(&s, (uint64_t)rank);
        reports = (struct reports){0};
        gpusolve_distributed system = {sizeof system, s.type,   n, 1, 64,  s.a, 0, s.b, 0, s.x, 0,
                                       take_report,   &reports, 2, 1, NULL};
        check_succeeds(gpusolve_solve_distributed(rig.comm, &system, &result, NULL));
        check(reports.count < ENOUGH || (reports.furthest > n / 8 && reports.furthest < n));
        system_free(&s);
    }
    rig_close(&rig);
    return true;
}

static gpusolve_error refuse_thread(void *blocks)
{
    (void)blocks;
    return message_set(GPUSOLVE_ERROR_MEMORY, "no room for a thread");
}

bool an_error_of_the_vendor_leaves_the_communicator_usable(void)
{
    if (!has_vendor() || is_on_gpu || ranks != 1)
        return false;
    struct rig rig = rig_open(0);
    const struct backend *own = rig.context->backend;
    struct backend backend = *own;
    struct block_calls calls = *own->blocks;
    calls.adopt_thread = refuse_thread;
    backend.blocks = &calls;
    rig.context->backend = &backend;

    double a = 2, x = 6;
    gpusolve_distributed system = {
        .size = sizeof system, .type = GPUSOLVE_F64, .n = 1, .nrhs = 1, .a = &a, .b = &x, .x = &x};
    gpusolve_options options = {.size = sizeof options, .engine = GPUSOLVE_ENGINE_VENDOR};
    gpusolve_result result;
    check_refused(gpusolve_solve_distributed(rig.comm, &system, &result, &options),
                  GPUSOLVE_ERROR_MEMORY, "on rank 0, no room for a thread");
    rig.context->backend = own;
    check_succeeds(gpusolve_solve_distributed(rig.comm, &system, &result, &options));
    check(x == 3);
    rig_close(&rig);
    return true;
}
