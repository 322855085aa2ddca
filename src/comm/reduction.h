/* MPI's reductions as a GPU does them. */
#ifndef GPUSOLVE_COMM_REDUCTION_H
#define GPUSOLVE_COMM_REDUCTION_H

#include <gpusolve_mpi.h>

#include "backend/direct.h"

/* Of a pair that MPI allows. It has no merge if only MPI can do it. */
struct reduction reduction_of(MPI_Datatype type, MPI_Op op, int64_t extent);

#endif
