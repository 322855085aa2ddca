/* This rank's share of the rows or the columns of a distributed A. The system has its grid. */
#ifndef GPUSOLVE_CLI_SOLVE_DISTRIBUTE_AXIS_H
#define GPUSOLVE_CLI_SOLVE_DISTRIBUTE_AXIS_H

#include <gpusolve_mpi.h>

#include "cli/common/ranks.h"

struct axis {
    int64_t block, own;
    int place, places;
};

static inline struct axis axis_of(const gpusolve_distributed *system, bool of_rows)
{
    int places = of_rows ? system->grid_rows : system->grid_columns;
    int place = of_rows ? ranks_self() / system->grid_columns : ranks_self() % system->grid_columns;
    return (struct axis){system->block,
                         gpusolve_distributed_columns(system->n, system->block, place, places),
                         place, places};
}

/* How many of this rank's come before one of all. */
static inline int64_t own_before(struct axis axis, int64_t index)
{
    return gpusolve_distributed_columns(index, axis.block, axis.place, axis.places);
}

static inline int64_t in_whole(struct axis axis, int64_t own)
{
    return (own / axis.block * axis.places + axis.place) * axis.block + own % axis.block;
}

#endif
