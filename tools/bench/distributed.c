/* The distributed suite: one system on all ranks, beside the same on rank 0 alone. Every rank makes
 * the whole matrix, from which it takes its columns and checks the answer. */
#include "bench/communicator.h"

#include <math.h>

#include "common/integer.h"

struct call {
    gpusolve_comm *comm;
    gpusolve_distributed system;
    gpusolve_options options;
    gpusolve_result result;
};

static void take_columns(const struct trial *trial, void *own)
{
    const gpusolve_distributed *system = &((struct call *)own)->system;
    int64_t n = system->n,
            columns = gpusolve_distributed_columns(n, system->block, ranks_self(), ranks_count());
    int64_t element = (int64_t)gpusolve_type_size(system->type);
    bool by_rows = trial->batch.is_row_major;
    int64_t column_step = by_rows ? element : n * element;
    for (int64_t first = 0; first < columns; first += system->block) {
        int64_t width = smaller(system->block, columns - first);
        int64_t first_of_whole = first * ranks_count() + ranks_self() * system->block;
        cudaError_t status = cudaMemcpy2DAsync(
            (char *)system->a + first * column_step, (size_t)((by_rows ? columns : n) * element),
            (char *)trial->batch.a + first_of_whole * column_step, (size_t)(n * element),
            (size_t)((by_rows ? width : n) * element), (size_t)(by_rows ? n : width),
            cudaMemcpyDeviceToDevice, trial->batch.stream);
        check_cuda(status, "taking a rank's columns");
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
                                  .prepare = take_columns};
    call->options = trial_options(trial, flags);
    return trial_time(trial, contender, row).ms;
}

static void run_size(const struct bench *bench, int64_t n)
{
    const uint64_t unchecked = GPUSOLVE_NO_CHECK | GPUSOLVE_OVERWRITE_A;
    const struct bench_settings *settings = bench->settings;
    struct bench_row row = {.n = n, .count = 1, .floor_ms = NAN, .peer = "gpusolve on one rank"};
    int64_t block = gpusolve_distributed_block(GPUSOLVE_BACKEND_CUDA, n, ranks_count());
    int64_t column = n * (int64_t)gpusolve_type_size(settings->type);
    struct trial trial;
    trial_open(&trial, bench, n, 1);
    int64_t most_columns = gpusolve_distributed_columns(n, block, 0, ranks_count());
    void *share = device_allocate((size_t)(column * most_columns), "allocating a rank's columns");
    struct call call = {.system = {.size = sizeof call.system,
                                   .type = settings->type,
                                   .n = n,
                                   .nrhs = settings->nrhs,
                                   .block = block,
                                   .a = share,
                                   .b = trial.batch.b,
                                   .x = trial.batch.x}};
    call.comm = bench_open_comm(bench);
    row.ms = time_ranks(&trial, &call, unchecked, &row);
    row.checked_ms = time_ranks(&trial, &call, 0, &row);
    MPI_Barrier(MPI_COMM_WORLD);
    gpusolve_options options = trial_options(&trial, unchecked);
    if (ranks_self() == 0)
        row.peer_ms = trial_time_library(&trial, options, false, settings->repeats, &row).ms;
    MPI_Allreduce(MPI_IN_PLACE, &row.backward_error, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    bench_add_figure(&row, "ranks", ranks_count());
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
