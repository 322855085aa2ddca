/* One operation, and the pieces that it is cut into. Each piece is an MPI operation of its own on a
 * run of every block, and the cut depends only on what all ranks know. */
#ifndef GPUSOLVE_COMM_OPERATION_H
#define GPUSOLVE_COMM_OPERATION_H

#include <stdatomic.h>

#include <gpusolve_mpi.h>

#include "backend/direct.h"

enum { LARGEST_PIECE = 2 << 20 }; /* bytes, of one side */

enum operation_kind {
    OPERATION_EXCHANGE, /* a send, a receive, or both */
    OPERATION_BARRIER,
    OPERATION_BCAST,
    OPERATION_REDUCE,
    OPERATION_ALLREDUCE,
    OPERATION_GATHER,
    OPERATION_SCATTER,
    OPERATION_ALLGATHER,
    OPERATION_REDUCE_SCATTER,
    OPERATION_ALLTOALL
};

/* What is known of the buffers of all ranks. Unless they are anywhere, all ranks or none ask for a
 * request, and none captures. */
enum placement { PLACED_ANYWHERE, PLACED_RESIDENT, PLACED_ON_HOST };

/* What this rank gives, or what it gets. */
struct side {
    char *data;
    int64_t count; /* of each block */
    int blocks;    /* 0 if it has no such side */
    int peer, tag; /* of an exchange */
    bool is_on_device;

    size_t piece_bytes;
    char *slots; /* pinned, for a side on the device: piece i passes through slot i % window */
    char *store; /* pageable, with room for every piece; NULL if MPI uses the slots or the data */
};

/* The MPI requests of a piece. */
struct transfer {
    MPI_Request own, *requests;
    int count;
    int first_stage; /* so many must complete before a reduction here; 0 once it is done */
    int tag;
    void *parts;
};

struct gpusolve_request {
    const char *name;
    enum operation_kind kind;
    struct side in, out;
    MPI_Datatype type;
    MPI_Op op;
    int64_t extent; /* of the type */
    int root;
    int64_t step, pieces, window; /* elements of a block in each piece; pieces; slots */
    enum placement placement;
    struct reduction reduction; /* for a GPU; without a merge where only MPI can do it */
    bool is_captured;
    const struct transport *transport;
    uint32_t id;
    atomic_int owners;

    /* The caller's. */
    int64_t given;
    size_t pool_start, pool_end;
    struct gpusolve_request *next_outstanding;
    void *event; /* at the end of a request that goes from GPU to GPU */

    /* The progress thread's. They return to zero when the last piece is taken. */
    int64_t started, done, taken;
    struct transfer *transfers;
    struct gpusolve_request *next_active;
};

typedef struct gpusolve_request operation;

/* Of each block of a collective. */
int64_t operation_count(const operation *o);
/* Whether its input shares memory with its output. */
bool operation_overlaps(const operation *o);

/* Sets step, pieces and the sides' piece_bytes. */
void operation_cut(operation *o, int ranks);

/* Whether the side has this piece, and its elements in each block. */
bool side_has_piece(const operation *o, const struct side *side, int64_t piece);
int side_span(const operation *o, const struct side *side, int64_t piece);

char *side_slot(const operation *o, const struct side *side, int64_t piece);
/* Where MPI finds or leaves the piece. */
char *side_for_mpi(const operation *o, const struct side *side, int64_t piece);
/* Between the caller's blocks and `packed`: to it for the operation's input, else from it. */
struct line_copy side_copy(const operation *o, const struct side *side, int64_t piece,
                           char *packed);

/* The last owner frees it. */
void operation_release(operation *o);

#endif
