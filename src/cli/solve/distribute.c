#include "cli/solve/distribute.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include <gpusolve_mpi.h>

#include "cli/common/memory.h"
#include "cli/common/progress.h"
#include "cli/common/ranks.h"
#include "cli/common/signals.h"
#include "cli/common/threads.h"
#include "cli/solve/narrowing.h"
#include "cli/solve/node_memory.h"
#include "cli/solve/open_collective.h"
#include "common/clock.h"
#include "common/element.h"
#include "common/integer.h"

enum { SLAB_BYTES = 8 << 20, POOL_BYTES = 16 << 20 };

struct distribution {
    struct problem problem;
    struct worker *worker;
    struct failure *failure;
    atomic_bool has_failed;
    gpusolve_comm *comm;
    gpusolve_distributed system;
    int64_t element, columns, slab_rows;
    char *a; /* row-major */
    double error_estimate;
};

static bool open_problem(struct distribution *d)
{
    struct problem *problem = &d->problem;
    for (int i = 0; i < OPERANDS && ranks_count() > 1; i++) {
        if (problem->paths[i] && !problem_file_is_regular(problem->paths[i]))
            fail(d->failure, EXIT_USAGE,
                 "%s: with --distribute every rank reads it, so it must be a file, not a pipe",
                 problem->paths[i]);
    }
    return ranks_agree(d->failure) && problem_open_collective(problem, d->failure) &&
           (!problem->shapes.is_batch ||
            fail(d->failure, EXIT_USAGE,
                 "%s: --distribute is for one system; the ranks share a batch without it",
                 problem->paths[OPERAND_A]));
}

static int show_progress(void *distribution, int64_t columns)
{
    const struct distribution *d = distribution;
    progress_set("solving", columns, d->system.n, "columns");
    return signals_pending();
}

/* Collective. */
static bool allocate(struct distribution *d)
{
    const struct shapes *shapes = &d->problem.shapes;
    int64_t n = shapes->n,
            block = gpusolve_distributed_block(d->worker->record.info.backend, n, ranks_count());
    d->element = (int64_t)gpusolve_type_size(shapes->type);
    d->columns = gpusolve_distributed_columns(n, block, ranks_self(), ranks_count());
    d->slab_rows = divide_up(SLAB_BYTES, larger(n, 1) * d->element);
    int64_t bytes = larger(n * d->columns * d->element, 1);
    /* The CPU factors a copy of the share, and every rank holds B four times. */
    bool has_copy = d->worker->record.info.backend == GPUSOLVE_BACKEND_CPU &&
                    !(d->worker->options.flags & GPUSOLVE_OVERWRITE_A);
    bool fits_alone = memory_check(bytes, "this rank's share of A", d->failure);
    node_memory_check(fits_alone ? (has_copy ? 2 : 1) * bytes + 4 * shapes_x_bytes(shapes, 1) : 0,
                      "use more nodes", d->failure);
    if (!ranks_agree(d->failure))
        return false;
    gpusolve_error error = gpusolve_host_alloc(d->worker->context, (size_t)bytes, (void **)&d->a);
    if (error)
        return fail_library(d->failure, error);
    void *x = memory_allocate(larger(shapes_x_bytes(shapes, 1), 1), "X", d->failure);
    d->system = (gpusolve_distributed){.size = sizeof d->system,
                                       .type = shapes->type,
                                       .n = n,
                                       .nrhs = shapes->nrhs,
                                       .block = block,
                                       .a = d->a,
                                       .b = x,
                                       .x = x,
                                       .progress = show_progress,
                                       .user = d};
    return x != NULL;
}

/* From `whole_rows` or, if that is NULL, from the file. */
static bool take_columns(struct distribution *d, int64_t top, int64_t rows, const char *whole_rows,
                         struct io_error *error)
{
    int64_t n = d->system.n, block = d->system.block;
    for (int64_t own = 0; own < d->columns; own += block) {
        struct io_window window = {top, rows, own * ranks_count() + ranks_self() * block,
                                   smaller(block, d->columns - own), d->columns};
        char *to = d->a + (top * d->columns + own) * d->element;
        for (int64_t i = 0; whole_rows && i < rows; i++)
            memcpy(to + i * d->columns * d->element,
                   whole_rows + (i * n + window.left) * d->element,
                   (size_t)(window.columns * d->element));
        if (!whole_rows && !io_reader_read_window(d->problem.readers[OPERAND_A], &window,
                                                  d->system.type, to, error))
            return false;
    }
    return true;
}

static void read_slab(void *argument, int64_t slab)
{
    struct distribution *d = argument;
    int64_t top = slab * d->slab_rows;
    struct io_error error;
    if (!d->has_failed &&
        !take_columns(d, top, smaller(d->slab_rows, d->system.n - top), NULL, &error) &&
        !atomic_exchange(&d->has_failed, true))
        fail_io(d->failure, &error);
}

static void read_whole_rows(struct distribution *d, int64_t first, int64_t end)
{
    int64_t n = d->system.n;
    struct io_error error;
    char *slab = memory_allocate(larger(smaller(d->slab_rows, n) * n * d->element, 1), "reading A",
                                 d->failure);
    for (int64_t top = first; d->failure->status == 0 && top < end; top += d->slab_rows) {
        int64_t rows = smaller(d->slab_rows, end - top);
        if (problem_read_slices(&d->problem, OPERAND_A, top, rows, slab, d->failure) &&
            !take_columns(d, top, rows, slab, &error))
            fail_io(d->failure, &error);
    }
    free(slab);
}

/* Collective. A row that is faint on every rank is read again whole, which tells if it was lost. */
static void check_narrowed_rows(struct distribution *d)
{
    int64_t n = d->system.n, width = d->columns * type_parts(d->system.type);
    for (int64_t top = 0; top < n; top += IO_WINDOW_ROWS) {
        int64_t rows = smaller(IO_WINDOW_ROWS, n - top), holders[IO_WINDOW_ROWS];
        for (int64_t i = 0; i < rows; i++)
            holders[i] = d->failure->status != 0 ||
                         !narrowing_is_faint((const float *)d->a + (top + i) * width, width, 1);
        ranks_sum(holders, rows);
        int64_t first = 0;
        while (first < rows && holders[first] > 0)
            first++;
        if (first < rows && top / IO_WINDOW_ROWS % ranks_count() == ranks_self())
            read_whole_rows(d, top + first, top + rows);
    }
}

static void read_share(struct distribution *d)
{
    progress_set("reading", 0, 0, NULL);
    if (io_reader_has_windows(d->problem.readers[OPERAND_A])) {
        d->slab_rows = larger(d->slab_rows, IO_WINDOW_ROWS);
        parallel_for(d->worker->cores, divide_up(d->system.n, d->slab_rows), read_slab, d);
        if (narrowing_is_needed(&d->problem, OPERAND_A))
            check_narrowed_rows(d);
    } else {
        read_whole_rows(d, 0, d->system.n);
    }
    if (!d->problem.paths[OPERAND_B])
        sum_rows(d->system.type, d->system.n, d->columns, d->a, d->system.x);
    else if (ranks_self() == 0 && d->failure->status == 0)
        problem_read(&d->problem, OPERAND_B, 0, 1, d->system.x, d->failure);
}

/* A signal, too, is a failure that all ranks hear of. */
static bool all_go_on(struct distribution *d)
{
    signals_check(d->failure);
    return ranks_agree(d->failure);
}

static gpusolve_error solve(struct distribution *d, gpusolve_result *result)
{
    const gpusolve_distributed *system = &d->system;
    gpusolve_error error = GPUSOLVE_SUCCESS;
    if (!d->problem.paths[OPERAND_B])
        error = gpusolve_allreduce(
            d->comm, MPI_IN_PLACE, system->x, system->n * type_parts(system->type),
            type_is_single(system->type) ? MPI_FLOAT : MPI_DOUBLE, MPI_SUM, NULL);
    progress_set("solving", 0, 0, NULL);
    d->worker->options.layout = GPUSOLVE_ROW_MAJOR;
    d->worker->options.error_estimates = &d->error_estimate;
    return error ? error : gpusolve_solve_distributed(d->comm, system, result, &d->worker->options);
}

static void write_x(struct run *run, const struct distribution *d, const gpusolve_result *result)
{
    const struct shapes *shapes = &d->problem.shapes;
    struct io_error error;
    if (!problem_check_unchanged(&d->problem, d->failure))
        return;
    if (d->problem.x_path)
        progress_set("writing", 0, 0, NULL);
    else
        progress_hide();
    struct io_writer *writer = io_writer_open(d->problem.x_path, &shapes->x, &error);
    if (!writer || !io_writer_write(writer, shapes->x.size[0], d->system.x, &error) ||
        !io_writer_commit(writer, &error))
        fail_io(d->failure, &error);
    io_writer_close(writer);
    struct result_block block = problem_block(&d->problem, 0, 1, result, &d->error_estimate, NULL);
    if (d->failure->status == 0 && run_add(run, &d->problem, &block, d->failure))
        run_commit(run, &d->problem, d->failure);
}

static void lap(struct work_record *record, enum stage stage, double *since)
{
    double now = clock_seconds();
    record->seconds[stage] += now - *since;
    *since = now;
}

static void read_and_solve(struct run *run, struct distribution *d)
{
    struct work_record *record = &run->worker.record;
    double since = clock_seconds();
    /* The solve's messages go round in a few slots, and pinning more would slow the start. */
    gpusolve_comm_options options = {.size = sizeof options, .pool_bytes = POOL_BYTES};
    gpusolve_error error =
        gpusolve_comm_create(run->worker.context, &d->comm, MPI_COMM_WORLD, &options);
    lap(record, STAGE_START, &since);
    if (error)
        fail_library(d->failure, error);
    if (ranks_agree(d->failure))
        read_share(d);
    if (!all_go_on(d))
        return;
    lap(record, STAGE_READ, &since);

    gpusolve_result result = {0};
    error = solve(d, &result);
    lap(record, STAGE_SOLVE, &since);
    record->systems = 1;
    record->calls = record->factorisations = ranks_self() == 0;
    if (error && error != GPUSOLVE_ERROR_STOPPED)
        fail_library(d->failure, error);
    /* The others may be stalled or gone, so they cannot be asked to agree. */
    if (gpusolve_comm_status(d->comm))
        ranks_abort(d->failure);
    /* A finished X is written, whatever signal has come. */
    if (ranks_agree(d->failure) && !error && ranks_self() == 0)
        write_x(run, d, &result);
    all_go_on(d);
    lap(record, STAGE_WRITE, &since);
}

bool distribute_solve(struct run *run, const struct request *request, struct failure *failure)
{
    struct distribution d = {.problem = {.paths = {request->a, request->b},
                                         .x_path = request->x,
                                         .goal = request->goal,
                                         .reading = request->reading},
                             .worker = &run->worker,
                             .failure = failure};
    if (open_problem(&d))
        worker_start(d.worker, failure);
    if (ranks_agree(failure))
        allocate(&d);
    if (ranks_agree(failure))
        read_and_solve(run, &d);
    gpusolve_comm_destroy(d.comm);
    if (d.a)
        gpusolve_host_free(d.worker->context, d.a);
    free(d.system.x);
    problem_free(&d.problem);
    /* It is one system, which rank 0 counts. */
    worker_stop(d.worker);
    if (ranks_self() != 0)
        d.worker->record.info.native_systems = d.worker->record.info.vendor_systems = 0;
    return ranks_agree(failure);
}
