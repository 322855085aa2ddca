/* What the transports from GPU to GPU share.
 *
 * They carry collectives, one after another: on the caller's stream, or for a request on a stream
 * of their own. No rank knows where another's buffers are, so all cut an operation alike, into
 * pieces that a rank with host memory can stage on its GPU. */
#ifndef GPUSOLVE_COMM_DIRECT_H
#define GPUSOLVE_COMM_DIRECT_H

#include "comm/comm.h"
#include "problem/message.h"

/* Seconds for the ranks to end a transport together, where one may have stalled. */
#define PARTING_SECONDS 2.0

/* The same run of each of an operation's blocks, on the device. */
struct piece {
    const operation *o;
    void *stream;
    struct guard guard;
    size_t bytes;
    const char *in; /* NULL for a side that this rank lacks */
    char *out;
    size_t in_pitch, out_pitch;
};

struct direct {
    gpusolve_comm *comm;
    const struct transport *transport;
    const struct direct_calls *calls;
    void *state; /* the transport's */
    MPI_Comm ranks;
    size_t piece_bytes;       /* of a side */
    gpusolve_wait_mode waits; /* the most wary of the ranks' modes */

    void *memory, *side_stream;
    struct device_counts *counts;
    char *staged_in, *staged_out, *pool;
    struct host_watch *watch;
    char *bounce; /* pinned */

    void *last_request; /* its event, until the caller's stream has waited for that */
    bool has_captured;
    struct host_copy *captured_copies;

    /* Until it has proved itself, a failure is the transport's and not the communicator's. */
    atomic_bool is_proved;
    char failure[MESSAGE_BYTES];
    struct watchdog *watchdog;
};

/* Both are collective. After a failure *opened must still be closed, which takes NULL. */
gpusolve_error direct_open(gpusolve_comm *comm, const struct transport *transport,
                           size_t piece_bytes, gpusolve_wait_mode waits, struct direct **opened);
void direct_close(struct direct *direct);

gpusolve_error direct_start(gpusolve_comm *comm, const operation *described,
                            gpusolve_request **request);
gpusolve_error direct_wait(gpusolve_comm *comm, operation *request);
/* For an operation whose sides have been located. */
gpusolve_error direct_enqueue(struct direct *direct, const operation *o, void *stream);

static inline bool direct_has_failed(const struct direct *direct)
{
    return __atomic_load_n(&direct->watch->has_failed, __ATOMIC_ACQUIRE);
}

static inline void direct_set_failed(const struct direct *direct)
{
    __atomic_store_n(&direct->watch->has_failed, 1, __ATOMIC_RELEASE);
}

/* watchdog.c: a thread that keeps the kernels' clock, and turns their faults into a failure. */
gpusolve_error watchdog_start(struct direct *direct);
void watchdog_stop(struct direct *direct);
void watchdog_set_timeout(struct direct *direct, double seconds);
uint32_t watchdog_label(const operation *o);
/* Any thread may look for a fault too. */
void watchdog_notice(struct direct *direct);

#endif
