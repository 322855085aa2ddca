/* What the stream does for an operation: it copies pieces to the pool and signals, and later
 * signals and copies pieces back.
 *
 * The first half never waits for a peer, and the second is enqueued only by the wait. So the work
 * is free of deadlock even if it all runs in the order of the calls, as it does when streams share
 * a hardware queue. To keep that so, an operation that finds no room in the pool goes by way of
 * pageable memory; it does not wait for room. */
#ifndef GPUSOLVE_COMM_ENQUEUE_H
#define GPUSOLVE_COMM_ENQUEUE_H

#include "comm/comm.h"

/* Takes a checked operation, with its arguments alone filled in. */
gpusolve_error enqueue_start(gpusolve_comm *comm, const operation *described,
                             gpusolve_request **request);

#endif
