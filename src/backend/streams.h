/* What stream-ordered MPI needs of a GPU. Only the thread that enqueues calls these. */
#ifndef GPUSOLVE_BACKEND_STREAMS_H
#define GPUSOLVE_BACKEND_STREAMS_H

#include "problem/matrix.h"

/* In pinned memory, on a cache line. The stream signals by writing a token, and waits until the
 * host has made it zero again. So it is left as it was found, and a graph can be replayed. */
struct host_signal {
    /* A message this small goes with the token, each way in one trip over the link. */
    char payload[12];
    uint32_t token;
    uint32_t heartbeat; /* changes for as long as the host attends */
};

/* The stream copies, signals, waits and copies again. With a zero token it only copies. */
struct stream_step {
    struct line_copy before, after;
    uint32_t token;
    bool is_aside; /* on the second stream, not the caller's */
};

struct stream_settings {
    void *stream;
    struct host_signal *signal;
    bool may_use_memory_operations, may_spin, spins_if_faster;
};

struct stream_calls {
    /* `close` must follow a success. */
    gpusolve_error (*open)(void *state, const struct stream_settings *settings, void **streams,
                           bool *only_spins);
    void (*close)(void *streams);
    gpusolve_error (*is_on_device)(void *streams, const void *memory, bool *is_on_device);
    gpusolve_error (*is_captured)(void *streams, bool *is_captured);
    /* Makes the second stream wait for the caller's, or the other way round. */
    gpusolve_error (*order)(void *streams, bool second_waits);
    gpusolve_error (*enqueue)(void *streams, const struct stream_step *step);
    gpusolve_error (*synchronize)(void *streams);
    const struct direct_calls *direct; /* in backend/direct.h */
};

#endif
