/* Which transport a new communicator gets. */
#ifndef GPUSOLVE_COMM_CHOICE_H
#define GPUSOLVE_COMM_CHOICE_H

#include "comm/comm.h"

struct node_place {
    int rank, ranks;
    int ranks_on_gpu, ranks_for_nccl; /* NCCL_HOSTID sets ranks apart for the second */
    bool has_mps;
};

/* Collective, and all ranks end alike. It fails only if a transport is wanted by name. */
gpusolve_error choose_transport(gpusolve_comm *comm, gpusolve_transport wanted,
                                struct node_place place);

#endif
