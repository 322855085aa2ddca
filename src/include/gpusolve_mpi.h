/* gpusolve_mpi: MPI ordered on a CUDA stream, and one system solved by many ranks. Link with
 * -lgpusolve_mpi -lgpusolve. MPI need not be CUDA-aware.
 *
 * Order     An operation is enqueued on the communicator's stream like a kernel, and the call
 *           returns at once. With a CPU context, the calling thread waits in the stream's place.
 * Forms     With a NULL `request`, later work on the stream waits for the operation. Otherwise it
 *           runs beside that work until gpusolve_wait, and its buffers are its own until then.
 * Buffers   Device or host memory, each for itself. Types are MPI's predefined ones, counts have 64
 *           bits, and MPI_IN_PLACE means what it does in MPI.
 * Graphs    Launch one on the communicator's stream, and only when no request awaits its wait.
 * Failure   GPUSOLVE_ERROR_COMM sticks to the communicator. From then on operations send nothing,
 *           and set every bit of what they would receive, which makes it NaN. MPI cannot take
 *           back what had begun: a late peer may receive such bits without an error, and host
 *           buffers of those operations must stay, unchanged, until MPI ends.
 * Threads   One thread at a time may use a communicator.
 */
#ifndef GPUSOLVE_MPI_H
#define GPUSOLVE_MPI_H

#include <gpusolve.h>
#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct gpusolve_comm gpusolve_comm;
typedef struct gpusolve_request gpusolve_request;

/* How the GPU waits for an operation. */
typedef enum gpusolve_wait_mode {
    GPUSOLVE_WAIT_AUTO = 0,   /* as GPUSOLVE_COMM_WAIT says, or else each where it is faster */
    GPUSOLVE_WAIT_MEMORY = 1, /* stream memory operations */
    GPUSOLVE_WAIT_SPIN = 2    /* one thread of a kernel */
} gpusolve_wait_mode;

/* How collectives move. MPI carries all that the chosen one does not. */
typedef enum gpusolve_transport {
    GPUSOLVE_TRANSPORT_AUTO =
        0, /* as GPUSOLVE_COMM_TRANSPORT says, or else the fastest that works */
    GPUSOLVE_TRANSPORT_MPI = 1, /* through the host */
    GPUSOLVE_TRANSPORT_IPC = 2, /* through device memory that the ranks of one node share */
    GPUSOLVE_TRANSPORT_NCCL = 3 /* for ranks with a GPU each */
} gpusolve_transport;

/* "auto", "mpi", "ipc" or "nccl"; NULL for any other value. */
GPUSOLVE_API const char *gpusolve_transport_name(gpusolve_transport transport);

typedef struct gpusolve_comm_options {
    size_t size;
    void *stream; /* a cudaStream_t; NULL is the default stream */
    gpusolve_wait_mode wait_mode;
    /* Seconds that a wait may see no progress; 0: GPUSOLVE_COMM_TIMEOUT, or else 600. */
    double timeout;
    int64_t pool_bytes; /* of pinned memory, at least 8 MiB; 0: 128 MiB */
    /* The same on all ranks. If the one that it names does not work, no communicator is made. */
    gpusolve_transport transport;
    int32_t unused;
} gpusolve_comm_options;

typedef struct gpusolve_comm_info {
    size_t size;
    int32_t rank, ranks;
    gpusolve_wait_mode wait_mode; /* GPUSOLVE_WAIT_AUTO if both are used, or neither */
    int32_t progress_cpu;         /* the processor of the progress thread; -1 if it is not bound */
    double timeout;
    int64_t pool_bytes;
    gpusolve_transport transport;
    int32_t nodes;
    char fallback[256]; /* why GPUs got a slower transport than they might have, or empty */
} gpusolve_comm_info;

/* Collective. It duplicates `ranks`, and needs MPI_THREAD_MULTIPLE. On failure *comm is NULL. */
GPUSOLVE_API gpusolve_error gpusolve_comm_create(gpusolve_context *context, gpusolve_comm **comm,
                                                 MPI_Comm ranks,
                                                 const gpusolve_comm_options *options);
/* Collective, and before the context, the stream and MPI end. It waits for every operation, and
 * graphs that hold any may no longer be launched. Takes NULL. */
GPUSOLVE_API void gpusolve_comm_destroy(gpusolve_comm *comm);

/* The error that has stuck so far, if any. */
GPUSOLVE_API gpusolve_error gpusolve_comm_status(const gpusolve_comm *comm);
/* The same after waiting for the stream, in a way that leaves the core to the progress thread. */
GPUSOLVE_API gpusolve_error gpusolve_comm_synchronize(gpusolve_comm *comm);
/* Set info->size first. */
GPUSOLVE_API gpusolve_error gpusolve_comm_get_info(const gpusolve_comm *comm,
                                                   gpusolve_comm_info *info);

/* Makes the stream wait, and sets *request to NULL; a NULL one is passed over. Requests may be
 * waited for in any order, and a captured one must be in the same capture. */
GPUSOLVE_API gpusolve_error gpusolve_wait(gpusolve_comm *comm, gpusolve_request **request);

/* Both ends give the same count. MPI_PROC_NULL is allowed, but not MPI's wildcards. */
GPUSOLVE_API gpusolve_error gpusolve_send(gpusolve_comm *comm, const void *send, int64_t count,
                                          MPI_Datatype type, int to, int tag,
                                          gpusolve_request **request);
GPUSOLVE_API gpusolve_error gpusolve_recv(gpusolve_comm *comm, void *receive, int64_t count,
                                          MPI_Datatype type, int from, int tag,
                                          gpusolve_request **request);
/* With MPI_IN_PLACE for `send`, as MPI_Sendrecv_replace. */
GPUSOLVE_API gpusolve_error gpusolve_sendrecv(gpusolve_comm *comm, const void *send,
                                              int64_t send_count, int to, int send_tag,
                                              void *receive, int64_t receive_count, int from,
                                              int receive_tag, MPI_Datatype type,
                                              gpusolve_request **request);

/* All ranks start their collectives in one order, with the same count, type and root. For the
 * maximum and its index, use MPI_MAXLOC with a type such as MPI_DOUBLE_INT. */
GPUSOLVE_API gpusolve_error gpusolve_barrier(gpusolve_comm *comm, gpusolve_request **request);
GPUSOLVE_API gpusolve_error gpusolve_bcast(gpusolve_comm *comm, void *buffer, int64_t count,
                                           MPI_Datatype type, int root, gpusolve_request **request);
GPUSOLVE_API gpusolve_error gpusolve_reduce(gpusolve_comm *comm, const void *send, void *receive,
                                            int64_t count, MPI_Datatype type, MPI_Op op, int root,
                                            gpusolve_request **request);
GPUSOLVE_API gpusolve_error gpusolve_allreduce(gpusolve_comm *comm, const void *send, void *receive,
                                               int64_t count, MPI_Datatype type, MPI_Op op,
                                               gpusolve_request **request);

/* In these, `count` is that of each rank's block. */
GPUSOLVE_API gpusolve_error gpusolve_gather(gpusolve_comm *comm, const void *send, void *receive,
                                            int64_t count, MPI_Datatype type, int root,
                                            gpusolve_request **request);
GPUSOLVE_API gpusolve_error gpusolve_scatter(gpusolve_comm *comm, const void *send, void *receive,
                                             int64_t count, MPI_Datatype type, int root,
                                             gpusolve_request **request);
GPUSOLVE_API gpusolve_error gpusolve_allgather(gpusolve_comm *comm, const void *send, void *receive,
                                               int64_t count, MPI_Datatype type,
                                               gpusolve_request **request);
GPUSOLVE_API gpusolve_error gpusolve_reduce_scatter(gpusolve_comm *comm, const void *send,
                                                    void *receive, int64_t count, MPI_Datatype type,
                                                    MPI_Op op, gpusolve_request **request);
GPUSOLVE_API gpusolve_error gpusolve_alltoall(gpusolve_comm *comm, const void *send, void *receive,
                                              int64_t count, MPI_Datatype type,
                                              gpusolve_request **request);

/* One system. The ranks form a grid, row by row. The rows of A are dealt to its rows in turn,
 * `block` at a time and from the first, and the columns of A to its columns likewise. */
typedef struct gpusolve_distributed {
    size_t size;
    gpusolve_type type;
    int64_t n, nrhs;
    int64_t block; /* a multiple of 32; 0: gpusolve_distributed_block */
    const void *a; /* this rank's tiles, side by side */
    int64_t lda;
    const void *b; /* all of B; only rank 0's is read */
    int64_t ldb;
    void *x; /* all of X, on every rank; it may be b */
    int64_t ldx;
    /* Optional. It is called now and then, with the columns that are factored. If it returns
     * nonzero on any rank, all get GPUSOLVE_ERROR_STOPPED, and the communicator stays usable. The
     * vendor's engine stops only when its factorisation has ended. */
    int (*progress)(void *user, int64_t columns);
    void *user;
    int32_t grid_rows, grid_columns; /* zeros: one row, so that a rank holds whole columns */
    int32_t *info;                   /* optional, on the host: as in gpusolve_problem */
} gpusolve_distributed;

/* Collective, and before A is dealt. It fills in the block and the grid where they are zero, for
 * system->n, and sets options->engine to the one that will run. Where auto takes the native engine
 * between nodes, gpusolve_last_message then says why. */
GPUSOLVE_API gpusolve_error gpusolve_distributed_choose(gpusolve_comm *comm,
                                                        gpusolve_distributed *system,
                                                        gpusolve_options *options);

GPUSOLVE_API int64_t gpusolve_distributed_block(gpusolve_backend backend, int64_t n, int ranks);
/* How many of the first `columns` columns a rank holds, by its place among the grid's columns and
 * their number; -1 for a bad argument. It serves for rows in the same way. */
GPUSOLVE_API int64_t gpusolve_distributed_columns(int64_t columns, int64_t block, int rank,
                                                  int ranks);

/* Collective, with the same sizes, flags and back end on all ranks. It follows the work on the
 * communicator's stream, not options->stream, and returns with the answer and the same result
 * everywhere. Each array may be on the host or the device, but `result` is on the host. It sends
 * with the tag 32767. */
GPUSOLVE_API gpusolve_error gpusolve_solve_distributed(gpusolve_comm *comm,
                                                       const gpusolve_distributed *system,
                                                       gpusolve_result *result,
                                                       const gpusolve_options *options);

/* The libraries that are loaded when they are first needed. */
typedef enum gpusolve_library {
    GPUSOLVE_LIBRARY_NCCL = 0,
    GPUSOLVE_LIBRARY_CUSOLVERMP = 1,
    GPUSOLVE_LIBRARY_SCALAPACK = 2
} gpusolve_library;

/* Loads one, and returns the path of its file. With NULL, gpusolve_last_message says why it cannot
 * be used. MPI need not be running. */
GPUSOLVE_API const char *gpusolve_library_path(gpusolve_library library);

#ifdef __cplusplus
}
#endif

#endif
