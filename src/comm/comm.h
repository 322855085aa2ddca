#ifndef GPUSOLVE_COMM_COMM_H
#define GPUSOLVE_COMM_COMM_H

#include "api/access.h"
#include "comm/progress.h"
#include "comm/transport.h"
#include "problem/message.h"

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
    struct direct *direct; /* NULL where MPI carries everything */
    /* Some ranks do, and NCCL_HOSTID does not set them apart as it does in tests. */
    bool shares_gpus;
    char nccl_failure[MESSAGE_BYTES]; /* empty unless NCCL was loaded, tried and did not work */
    struct {                          /* what the vendor's distributed solver keeps between calls */
        void *state;
        void (*close)(void *state);
    } vendor;
    operation *outstanding; /* not yet waited for, in the order of their places in the pool */
};

gpusolve_error comm_bcast(gpusolve_comm *comm, enum placement placement, void *buffer,
                          int64_t count, MPI_Datatype type, int root, gpusolve_request **request);
/* In place. */
gpusolve_error comm_allreduce_on_host(gpusolve_comm *comm, void *values, int64_t count,
                                      MPI_Datatype type, MPI_Op op);

/* Gives all ranks the first one's error and message. It is plain MPI, for a communicator that is
 * being made. */
gpusolve_error comm_agree(const gpusolve_comm *comm, gpusolve_error error);

/* Synchronises even after an error, since the progress thread may have been given the caller's
 * memory. Returns the first error. */
gpusolve_error comm_await(gpusolve_comm *comm, gpusolve_error error);

#endif
