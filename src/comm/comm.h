#ifndef GPUSOLVE_COMM_COMM_H
#define GPUSOLVE_COMM_COMM_H

#include "api/access.h"
#include "comm/progress.h"
#include "comm/transport.h"

/* The pool's first part is kept for blocking operations, and for pieces in transit to a store. */
enum { POOL_RESERVED = 2 * LARGEST_PIECE, POOL_LEAST = 2 * POOL_RESERVED };

struct gpusolve_comm {
    gpusolve_context *context;
    gpusolve_comm_info info;
    struct peers peers;
    MPI_Comm alone; /* on which a type and an operation are tried */
    MPI_Datatype tried_type;
    MPI_Op tried_op;
    int largest_tag;

    void *stream;
    const struct stream_calls *calls; /* NULL with a CPU context */
    void *streams;
    struct host_signal *signal;
    char *pool;
    struct progress *progress;
    bool helps;            /* the caller does the progress thread's work too; see progress_help */
    bool may_share_memory; /* all ranks are on this node, and the user has not forbidden it */
    struct shared_memory {
        char *slots; /* NULL where any rank lacks them */
        bool is_tried;
        unsigned turn;
    } shared;
    operation *outstanding; /* not yet waited for, in the order of their places in the pool */
};

/* A uniform broadcast, which more transports can take: on every rank the buffer is in the back
 * end's own memory, and all ranks or none ask for a request, or capture it. */
gpusolve_error comm_bcast_resident(gpusolve_comm *comm, void *buffer, int64_t bytes, int root,
                                   gpusolve_request **request);

/* Synchronises even after an error, since the progress thread may have been given the caller's
 * memory. Returns the first error. */
gpusolve_error comm_await(gpusolve_comm *comm, gpusolve_error error);

#endif
