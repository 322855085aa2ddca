/* What the suites for several ranks share. An error in one of them ends all ranks at once, so they
 * do not clean up after it. */
#ifndef GPUSOLVE_BENCH_COMMUNICATOR_H
#define GPUSOLVE_BENCH_COMMUNICATOR_H

#include <gpusolve_mpi.h>

#include "bench/trial.h"
#include "cli/common/ranks.h"

static inline gpusolve_error bench_open_comm(const struct bench *bench, gpusolve_comm **comm)
{
    gpusolve_comm_options options = {.size = sizeof options, .stream = bench->stream};
    return gpusolve_comm_create(bench->context, comm, MPI_COMM_WORLD, &options);
}

#endif
