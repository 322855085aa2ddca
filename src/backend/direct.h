/* What the transports from GPU to GPU need of one. A stream is a cudaStream_t. */
#ifndef GPUSOLVE_BACKEND_DIRECT_H
#define GPUSOLVE_BACKEND_DIRECT_H

#include "problem/matrix.h"

enum {
    MOST_IPC_RANKS = 16,
    PACK_BYTES = 16,       /* that a thread moves at once, where they are aligned */
    TRADE_BYTES = 32 << 10 /* of all ranks' blocks, each rounded up to packs */
};

enum number {
    NUMBER_I8,
    NUMBER_U8,
    NUMBER_I32,
    NUMBER_U32,
    NUMBER_I64,
    NUMBER_U64,
    NUMBER_F32,
    NUMBER_F64,
    /* A value and an int, for the largest or least and its index. */
    NUMBER_I32_INDEX,
    NUMBER_F32_INDEX,
    NUMBER_F64_INDEX
};

enum merge {
    MERGE_NONE,
    MERGE_SUM,
    MERGE_PRODUCT,
    MERGE_MAX,
    MERGE_MIN,
    MERGE_AND,
    MERGE_OR,
    MERGE_XOR
};

struct reduction {
    uint8_t number, merge;
};

enum kernel_fault { FAULT_NONE, FAULT_STALL, FAULT_MISMATCH, FAULT_GRAPH };

/* Pinned. The host writes the first three, and kernels the others. */
struct host_watch {
    uint64_t clock, timeout; /* in ms. The clock stands while the process is stopped */
    uint32_t has_failed;
    uint32_t fault, peer, label;
    uint32_t marks; /* odd between a library's start and its end */
};

/* On the device, so that a replayed graph finds them as they are. */
struct device_counts {
    uint32_t trades, has_failed;
    uint32_t requests; /* outside graphs, that the caller's stream has not waited for */
    uint32_t marks;
};

/* After a failure, a step sends nothing and sets every bit of its output. */
struct guard {
    struct device_counts *counts;
    struct host_watch *watch;
    uint32_t label; /* names the operation in a fault */
    uint16_t is_captured;
    uint16_t asks_host; /* a trade does, whether it has failed; that takes a trip over the link */
};

/* A small collective, or with no bytes a barrier. Every rank hears from every other. */
struct trade_step {
    struct guard guard;
    uint64_t *inboxes[MOST_IPC_RANKS];
    int rank, ranks;
    uint32_t stamp;        /* not 0, and the same on all ranks that agree on the operation */
    uint32_t gives, takes; /* a bit for each rank; it takes from none, one or all */
    uint32_t bytes;        /* of a block */
    struct reduction reduction;
    uint8_t unused[6]; /* steps are compared as bytes, so none is padding */
    const char *in;
    char *out;
    size_t in_pitch, out_pitch;
};

/* An inbox has so many words for each rank, twice over. A word is 4 bytes and the stamp. */
#define INBOX_WORDS(ranks) (TRADE_BYTES / 4 / (ranks))

/* Reduces the sources in their order, or copies them a pitch apart. It waits for nobody. */
struct combine_step {
    struct guard guard;
    const char *from[MOST_IPC_RANKS];
    int sources;
    struct reduction reduction;
    bool is_output;
    char *to;
    size_t pitch, bytes;
    size_t end; /* nothing is written so far from `to`, or further */
};

/* Counts a request in or out. Or else it tells the host that a library's work starts or has ended,
 * and later steps whether the host has failed. */
struct mark_step {
    struct guard guard;
    int requests;
    char *out;
    size_t bytes;
};

struct memory_handle {
    char bytes[64];
};

/* Their first argument is that of stream_calls. */
struct direct_calls {
    /* Gives zeroed device memory and a stream. `close` must follow, and takes NULL for either. */
    gpusolve_error (*open)(void *streams, size_t bytes, void **memory, void **stream);
    void (*close)(void *streams, void *memory, void *stream);
    /* Lets another process of this node use that memory. */
    gpusolve_error (*share)(void *streams, void *memory, struct memory_handle *handle);
    gpusolve_error (*attach)(void *streams, const struct memory_handle *handle, void **memory);
    void (*detach)(void *streams, void *memory);

    gpusolve_error (*trade)(void *streams, void *stream, const struct trade_step *step);
    gpusolve_error (*combine)(void *streams, void *stream, const struct combine_step *step);
    gpusolve_error (*mark)(void *streams, void *stream, const struct mark_step *step);
    /* Between device and pinned memory. */
    gpusolve_error (*copy)(void *streams, void *stream, const struct line_copy *copy);
    /* The host calls the function when the stream gets there. */
    gpusolve_error (*call)(void *streams, void *stream, void (*function)(void *), void *argument);

    /* Makes an event, which `forget` must end. */
    gpusolve_error (*record)(void *streams, void *stream, void **event);
    gpusolve_error (*await)(void *streams, void *stream, void *event);
    void (*forget)(void *streams, void *event);
    gpusolve_error (*synchronize)(void *streams, void *stream);

    /* Calls the function now, from any thread, with the GPU current and its number. */
    gpusolve_error (*visit)(void *streams, gpusolve_error (*function)(void *, int), void *argument);
};

#endif
