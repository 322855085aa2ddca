#include "cli/solve/distribute/distribute.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <gpusolve_mpi.h>

#include "cli/common/memory.h"
#include "cli/common/progress.h"
#include "cli/common/ranks.h"
#include "cli/common/signals.h"
#include "cli/solve/distribute/tiles.h"
#include "cli/solve/node_memory.h"
#include "cli/solve/open_collective.h"
#include "common/clock.h"
#include "common/element.h"
#include "common/integer.h"

enum { POOL_BYTES = 64 << 20 };

struct distribution {
    struct problem problem;
    struct worker *worker;
    struct failure *failure;
    gpusolve_comm *comm;
    gpusolve_distributed system;
    void *a;
    int32_t pivot;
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

const char *distribute_find_library(int which, const char **reason)
{
    const char *path = gpusolve_library_path((gpusolve_library)which);
    *reason = gpusolve_last_message();
    return path;
}

static void note_choice(struct distribution *d, const gpusolve_comm_info *info, bool was_free)
{
    struct work_record *record = &d->worker->record;
    bool is_native = d->worker->options.engine == GPUSOLVE_ENGINE_NATIVE;
    bool is_cpu = record->info.backend == GPUSOLVE_BACKEND_CPU;
    if (was_free && is_native && info->nodes > 1 && ranks_self() == 0) {
        char warning[MESSAGE_SIZE];
        snprintf(warning, sizeof warning,
                 "warning: %s. So the native engine solves on the %d nodes, and %s",
                 gpusolve_last_message(), info->nodes,
                 is_cpu ? "it stops scaling sooner, since one rank factors each panel alone"
                        : "they add memory but little speed: by its cost model it gets 7 to 21% of "
                          "the rate of 64 GPUs");
        progress_print(warning);
    }
    if (info->nodes == 1 && *info->fallback && info->transport == GPUSOLVE_TRANSPORT_MPI &&
        ranks_self() == 0) {
        char warning[MESSAGE_SIZE];
        snprintf(warning, sizeof warning, "warning: the ranks use the slower mpi transport, for %s",
                 info->fallback);
        progress_print(warning);
    }
    record->distributed.grid[0] = d->system.grid_rows;
    record->distributed.grid[1] = d->system.grid_columns;
    snprintf(record->distributed.solver, sizeof record->distributed.solver, "%s",
             is_native ? "native"
             : is_cpu  ? "scalapack"
                       : "cusolvermp");
    snprintf(record->distributed.transport, sizeof record->distributed.transport, "%s",
             gpusolve_transport_name(info->transport));
    memcpy(record->distributed.fallback, info->fallback, sizeof record->distributed.fallback);
}

/* Collective. */
static bool connect_and_choose(struct distribution *d, const struct request *request)
{
    const struct shapes *shapes = &d->problem.shapes;
    d->system = (gpusolve_distributed){.size = sizeof d->system,
                                       .type = shapes->type,
                                       .n = shapes->n,
                                       .nrhs = shapes->nrhs,
                                       .progress = show_progress,
                                       .user = d,
                                       .grid_rows = (int32_t)request->grid[0],
                                       .grid_columns = (int32_t)request->grid[1],
                                       .info = &d->pivot};
    /* The solve's messages go round in a few slots, and pinning more would slow the start. */
    gpusolve_comm_options options = {.size = sizeof options, .pool_bytes = POOL_BYTES};
    gpusolve_comm_info info = {.size = sizeof info};
    gpusolve_error error =
        gpusolve_comm_create(d->worker->context, &d->comm, MPI_COMM_WORLD, &options);
    if (!error)
        error = gpusolve_comm_get_info(d->comm, &info);
    if (!error)
        error = gpusolve_distributed_choose(d->comm, &d->system, &d->worker->options);
    if (error)
        fail_library(d->failure, error);
    else
        note_choice(d, &info, request->engine == GPUSOLVE_ENGINE_AUTO);
    return ranks_agree(d->failure);
}

/* Collective. */
static bool allocate(struct distribution *d)
{
    const struct shapes *shapes = &d->problem.shapes;
    const gpusolve_options *options = &d->worker->options;
    int64_t bytes = larger(tiles_bytes(&d->system), 1);
    /* The CPU factors a copy of the share, a triangle is made whole in another, and every rank
     * holds B four times. */
    bool is_in_place =
        options->flags & GPUSOLVE_OVERWRITE_A && options->engine == GPUSOLVE_ENGINE_NATIVE;
    bool is_completed = options->method == GPUSOLVE_CHOLESKY &&
                        (options->triangle || options->flags & GPUSOLVE_NO_CHECK);
    int64_t copies =
        1 + (d->worker->record.info.backend == GPUSOLVE_BACKEND_CPU && !is_in_place) + is_completed;
    bool fits_alone = memory_check(bytes, "this rank's share of A", d->failure);
    node_memory_check(fits_alone ? copies * bytes + 4 * shapes_x_bytes(shapes, 1) : 0,
                      "use more nodes", d->failure);
    if (!ranks_agree(d->failure))
        return false;
    gpusolve_error error = gpusolve_host_alloc(d->worker->context, (size_t)bytes, &d->a);
    if (error)
        fail_library(d->failure, error);
    else
        d->system.x = memory_allocate(larger(shapes_x_bytes(shapes, 1), 1), "X", d->failure);
    d->system.a = d->a;
    d->system.b = d->system.x;
    return ranks_agree(d->failure);
}

static void read_share(struct distribution *d)
{
    progress_set("reading", 0, 0, NULL);
    tiles_read(&d->problem, &d->system, d->worker->cores, d->a, d->failure);
    if (!d->problem.paths[OPERAND_B])
        tiles_sum_rows(&d->system, d->worker->options.triangle, d->system.x);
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
    struct result_block block =
        problem_block(&d->problem, 0, 1, result, &d->error_estimate, &d->pivot);
    if (d->failure->status == 0 && run_add(run, &d->problem, &block, d->failure))
        run_commit(run, &d->problem, d->failure);
}

static void lap(struct work_record *record, enum stage stage, double *since)
{
    double now = clock_seconds();
    record->seconds[stage] += now - *since;
    *since = now;
}

/* All ranks that wait for a stalled one time out together. The lowest speaks, and that ends the
 * others before their turn. */
static void await_turn_to_speak(void)
{
    const double seconds_to_end_a_job = 3;
    double turn = clock_seconds();
    for (int below = ranks_self(); below > 0; below /= 2)
        turn += seconds_to_end_a_job;
    while (clock_seconds() < turn)
        clock_sleep(0.1);
}

static void read_and_solve(struct run *run, struct distribution *d)
{
    struct work_record *record = &run->worker.record;
    double since = clock_seconds();
    bool is_ready = connect_and_choose(d, run->request) && allocate(d);
    lap(record, STAGE_START, &since);
    if (is_ready)
        read_share(d);
    if (!all_go_on(d))
        return;
    lap(record, STAGE_READ, &since);

    gpusolve_result result = {0};
    gpusolve_error error = solve(d, &result);
    lap(record, STAGE_SOLVE, &since);
    record->systems = 1;
    record->calls = record->factorisations = ranks_self() == 0;
    if (error && error != GPUSOLVE_ERROR_STOPPED)
        fail_library(d->failure, error);
    /* The others may be stalled or gone, so they cannot be asked to agree. */
    if (gpusolve_comm_status(d->comm)) {
        if (error == GPUSOLVE_ERROR_COMM)
            await_turn_to_speak();
        ranks_abort(d->failure);
    }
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
