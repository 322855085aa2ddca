/* What the suites for several ranks share. */
#ifndef GPUSOLVE_BENCH_COMMUNICATOR_H
#define GPUSOLVE_BENCH_COMMUNICATOR_H

#include <gpusolve_mpi.h>

#include "bench/trial.h"
#include "cli/common/ranks.h"

static inline gpusolve_comm *bench_open_comm(const struct bench *bench, struct bench_row *row)
{
    gpusolve_comm *comm = NULL;
    gpusolve_comm_options options = {.size = sizeof options, .stream = bench->stream};
    check(gpusolve_comm_create(bench->context, &comm, MPI_COMM_WORLD, &options));
    gpusolve_comm_info info = {.size = sizeof info};
    check(gpusolve_comm_get_info(comm, &info));
    row->transport = gpusolve_transport_name(info.transport);
    static bool has_told;
    if (*info.fallback && info.rank == 0 && !has_told)
        message_print("%s", info.fallback);
    has_told = true;
    return comm;
}

#endif
