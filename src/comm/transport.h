/* How an operation's bytes move. Each operation goes by the first transport that supports it. */
#ifndef GPUSOLVE_COMM_TRANSPORT_H
#define GPUSOLVE_COMM_TRANSPORT_H

#include "comm/operation.h"

struct transport {
    /* All ranks of the operation must get the same answer. Their buffers may lie in different kinds
     * of memory, and only some may block, unless it is uniform. */
    bool (*supports)(const gpusolve_comm *comm, const operation *o, bool is_blocking);
    /* Without a place for a request it enqueues all of the operation. With one it enqueues only
     * what waits for no peer, and leaves a copy of the operation there unless it fails. */
    gpusolve_error (*start)(gpusolve_comm *comm, const operation *o, gpusolve_request **request);
    /* Enqueues the rest. NULL if it supports only blocking operations. */
    gpusolve_error (*wait)(gpusolve_comm *comm, operation *request);
    /* Either may be NULL. `close` also comes without `open`. */
    gpusolve_error (*open)(gpusolve_comm *comm);
    void (*close)(gpusolve_comm *comm);
};

extern const struct transport transport_mpi, transport_shared_memory;

/* Until this, MPI carries everything. It is collective, and may wait for the stream. */
gpusolve_error transport_open_all(gpusolve_comm *comm);
void transport_close_all(gpusolve_comm *comm);

/* Takes a checked operation, with its arguments alone filled in. */
gpusolve_error transport_start(gpusolve_comm *comm, operation *o, gpusolve_request **request);

#endif
