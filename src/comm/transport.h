/* How an operation's bytes move. A communicator may have one transport from GPU to GPU, and MPI
 * takes what that leaves. */
#ifndef GPUSOLVE_COMM_TRANSPORT_H
#define GPUSOLVE_COMM_TRANSPORT_H

#include "comm/operation.h"

struct direct;
struct piece;

struct transport {
    /* Without a place for a request it enqueues all of the operation. With one, the caller's stream
     * waits for no peer, and a copy of the operation is left there unless it fails. */
    gpusolve_error (*start)(gpusolve_comm *comm, const operation *o, gpusolve_request **request);
    gpusolve_error (*wait)(gpusolve_comm *comm, operation *request);

    /* The rest is for those from GPU to GPU, which start and wait as in direct.h. */
    gpusolve_transport name;
    bool wants_packed; /* a piece's blocks side by side, and apart from those of its other side */
    /* All ranks must get the same answer. Their buffers may lie in different kinds of memory, and
     * only some may ask for a request, unless its placement says otherwise. */
    bool (*supports)(const struct direct *direct, const operation *o);
    size_t (*pool_bytes)(const struct direct *direct); /* on the device */
    /* Collective. `close` follows whatever it returns, and tells whether the GPU's memory is free.
     */
    gpusolve_error (*open)(struct direct *direct);
    bool (*close)(struct direct *direct);
    gpusolve_error (*move)(struct direct *direct, const struct piece *piece);
    /* For a library whose kernels know no time-out; NULL otherwise. The watchdog calls them: the
     * first for the text of an error or NULL, and the second to end the kernels. */
    const char *(*find_error)(struct direct *direct);
    void (*abort)(struct direct *direct);
};

extern const struct transport transport_mpi, transport_ipc, transport_nccl;

/* Takes a checked operation, with its arguments alone filled in. */
gpusolve_error transport_start(gpusolve_comm *comm, operation *o, gpusolve_request **request);

#endif
