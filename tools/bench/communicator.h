/* What the suites for several ranks share. */
#ifndef GPUSOLVE_BENCH_COMMUNICATOR_H
#define GPUSOLVE_BENCH_COMMUNICATOR_H

#include <gpusolve_mpi.h>

#include "bench/trial.h"
#include "cli/common/ranks.h"

static inline gpusolve_comm *bench_open_comm(const struct bench *bench)
{
    gpusolve_comm *comm = NULL;
    gpusolve_comm_options options = {.size = sizeof options, .stream = bench->stream};
    check(gpusolve_comm_create(bench->context, &comm, MPI_COMM_WORLD, &options));
    return comm;
}

#endif
