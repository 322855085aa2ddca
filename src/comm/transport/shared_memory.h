/* Pinned memory that all ranks share, where they are on one node. A broadcast through it goes at
 * the speed of the GPUs' links, since no processor copies anything. */
#ifndef GPUSOLVE_COMM_TRANSPORT_SHARED_MEMORY_H
#define GPUSOLVE_COMM_TRANSPORT_SHARED_MEMORY_H

#include <gpusolve_mpi.h>
#include <stdbool.h>

struct shared_memory {
    char *slots; /* NULL where any rank lacks it */
    bool is_tried;
    unsigned turn;
};

/* Collective, and it waits for the stream. Only the first call does anything. */
gpusolve_error shared_memory_open(gpusolve_comm *comm);
void shared_memory_close(gpusolve_comm *comm);

/* Of device memory, in the stream's order, and not in a capture. */
gpusolve_error shared_memory_bcast(gpusolve_comm *comm, void *buffer, size_t bytes, int root);

#endif
