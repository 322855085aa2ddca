/* The distributed suite: one system on all ranks, beside the same on rank 0 alone. Every rank makes
 * the whole matrix, from which it takes its tiles and checks the answer. */
#include "bench/communicator.h"

#include <math.h>

#include "cli/solve/distribute/axis.h"
#include "common/integer.h"

struct call {
    gpusolve_comm *comm;
    gpusolve_distributed system;
    gpusolve_engine engine;
    gpusolve_options options;
    gpusolve_result result;
};

static void take_tiles(const struct trial *trial, void *own)
{
    const gpusolve_distributed *system = &((struct call *)own)->system;
    int64_t n = system->n, element = (int64_t)gpusolve_type_size(system->type);
    struct axis along = axis_of(system, !trial->batch.is_row_major);
    struct axis lines = axis_of(system, trial->batch.is_row_major);
    for (int64_t j = 0; j < lines.own; j += system->block)
        for (int64_t i = 0; i < along.own; i += system->block) {
            int64_t whole = in_whole(along, i) + in_whole(lines, j) * n;
            cudaError_t status = cudaMemcpy2DAsync(
                (char *)system->a + (i + j * along.own) * element, (size_t)(along.own * element),
                (char *)trial->batch.a + whole * element, (size_t)(n * element),
                (size_t)(smaller(system->block, along.own - i) * element),
                (size_t)smaller(system->block, lines.own - j), cudaMemcpyDeviceToDevice,
                trial->batch.stream);
            check_cuda(status, "taking a rank's tiles");
        }
    trial_wait(trial);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void run_call(const struct trial *trial, void *own)
{
    struct call *call = own;
    check(gpusolve_solve_distributed(call->comm, &call->system, &call->result, &call->options));
    check_cuda(cudaMemcpyAsync(trial->batch.results, &call->result, sizeof call->result,
                               cudaMemcpyHostToDevice, trial->batch.stream),
               "copying the result");
}

static double time_ranks(struct trial *trial, struct call *call, uint64_t flags,
                         struct bench_row *row)
{
    struct contender contender = {.run = run_call,
                                  .own = call,
                                  .repeats = trial->bench->settings->repeats,
                                  .prepare = take_tiles};
    call->options = trial_options(trial, flags);
    call->options.engine = call->engine;
    return trial_time(trial, contender, row).ms;
}

static void run_size(const struct bench *bench, int64_t n)
{
    const uint64_t unchecked = GPUSOLVE_NO_CHECK | GPUSOLVE_OVERWRITE_A;
    const struct bench_settings *settings = bench->settings;
    struct bench_row row = {.n = n, .count = 1, .floor_ms = NAN, .peer = "gpusolve on one rank"};
    struct trial trial;
    trial_open(&trial, bench, n, 1);
    struct call call = {.comm = bench_open_comm(bench, &row),
                        .system = {.size = sizeof call.system,
                                   .type = settings->type,
                                   .n = n,
                                   .nrhs = settings->nrhs,
                                   .b = trial.batch.b,
                                   .x = trial.batch.x},
                        .options = trial_options(&trial, 0)};
    check(gpusolve_distributed_choose(call.comm, &call.system, &call.options));
    call.engine = call.options.engine;
    row.measure = engine_name(call.engine);
    int64_t elements = axis_of(&call.system, true).own * axis_of(&call.system, false).own;
    void *share = device_allocate((size_t)larger(elements, 1) * gpusolve_type_size(settings->type),
                                  "allocating a rank's tiles");
    call.system.a = share;
    row.ms = time_ranks(&trial, &call, unchecked, &row);
    row.checked_ms = time_ranks(&trial, &call, 0, &row);
    MPI_Barrier(MPI_COMM_WORLD);
    gpusolve_options options = trial_options(&trial, unchecked);
    options.engine = GPUSOLVE_ENGINE_AUTO;
    if (ranks_self() == 0)
        row.peer_ms = trial_time_library(&trial, options, false, settings->repeats, &row).ms;
    MPI_Allreduce(MPI_IN_PLACE, &row.backward_error, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    bench_add_figure(&row, "ranks", ranks_count());
    bench_add_figure(&row, "grid_rows", call.system.grid_rows);
    bench_print(bench->output, &row);
    gpusolve_comm_destroy(call.comm);
    (void)cudaFree(share);
    trial_close(&trial);
}

void bench_distributed(const struct bench *bench)
{
    const struct size_list *sizes = &bench->settings->sizes;
    for (int64_t i = 0; i < sizes->count; i++)
        run_size(bench, sizes->sizes[i]);
}
