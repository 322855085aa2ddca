/* Pinned memory that all ranks share, where they are on one node. A broadcast through it goes at
 * the speed of the GPUs' links, since no processor copies anything. */
#include <stdlib.h>
#include <sys/random.h>
#include <sys/shm.h>

#include "comm/comm.h"
#include "common/integer.h"

enum {
    SLOT_BYTES = 8 << 20,
    SEGMENT_BYTES = 2 * SLOT_BYTES,
    PIECES_WANTED = 4,
    SMALLEST_PIECE = 1 << 20
};

/* In another container the id may be another segment's, so the memory starts with the mark. */
struct address {
    int64_t id;
    uint64_t mark;
};

static char *attach(int id)
{
    struct shmid_ds facts;
    void *memory = shmctl(id, IPC_STAT, &facts) == 0 && facts.shm_segsz == SEGMENT_BYTES
                       ? shmat(id, NULL, 0)
                       : NULL;
    return (intptr_t)memory == -1 ? NULL : memory;
}

/* It is removed at once, so it goes with the last rank, however that ends. */
static char *create(struct address *address)
{
    if (getrandom(&address->mark, sizeof address->mark, 0) != sizeof address->mark)
        return NULL;
    int id = shmget(IPC_PRIVATE, SEGMENT_BYTES, 0600);
    if (id < 0)
        return NULL;
    char *memory = attach(id);
    (void)shmctl(id, IPC_RMID, NULL);
    if (memory) {
        memcpy(memory, &address->mark, sizeof address->mark);
        address->id = id;
    }
    return memory;
}

static char *join(const struct address *address)
{
    char *memory = address->id < 0 ? NULL : attach((int)address->id);
    if (!memory || memcmp(memory, &address->mark, sizeof address->mark) == 0)
        return memory;
    (void)shmdt(memory);
    return NULL;
}

static void shared_memory_close(gpusolve_comm *comm)
{
    if (!comm->shared.slots)
        return;
    comm->calls->unpin(comm->streams, comm->shared.slots);
    (void)shmdt(comm->shared.slots);
    comm->shared.slots = NULL;
}

static gpusolve_error shared_memory_open(gpusolve_comm *comm)
{
    struct shared_memory *shared = &comm->shared;
    if (shared->is_tried || !comm->calls)
        return GPUSOLVE_SUCCESS;
    shared->is_tried = true;
    struct address address = {.id = -1};
    bool is_first = comm->peers.rank == 0;
    char *memory = comm->may_share_memory && is_first ? create(&address) : NULL;
    gpusolve_error error =
        comm_await(comm, gpusolve_bcast(comm, &address, sizeof address, MPI_BYTE, 0, NULL));
    if (!error && comm->may_share_memory && !is_first)
        memory = join(&address);
    if (memory && comm->calls->pin(comm->streams, memory, SEGMENT_BYTES))
        shared->slots = memory;
    else if (memory)
        (void)shmdt(memory);

    int is_had = shared->slots != NULL;
    if (!error)
        error = comm_await(
            comm, gpusolve_allreduce(comm, MPI_IN_PLACE, &is_had, 1, MPI_INT, MPI_MIN, NULL));
    if (error || !is_had)
        shared_memory_close(comm);
    return error;
}

static bool shared_memory_supports(const gpusolve_comm *comm, const operation *o, bool is_blocking)
{
    return comm->shared.slots && o->kind == OPERATION_BCAST && o->is_uniform && is_blocking &&
           !o->is_captured;
}

/* Pieces take the two slots in turn. A piece's barrier says that it is there, and that every rank
 * has fetched the one before, whose slot the next will take. */
static gpusolve_error shared_memory_start(gpusolve_comm *comm, const operation *o,
                                          gpusolve_request **request)
{
    (void)request;
    bool is_root = comm->peers.rank == o->root;
    const struct side *side = is_root ? &o->in : &o->out;
    int64_t bytes = side->count * o->extent;
    int64_t wanted = divide_up(bytes, (int64_t)PIECES_WANTED * SMALLEST_PIECE);
    int64_t piece = smaller(wanted * SMALLEST_PIECE, SLOT_BYTES);
    gpusolve_error error = GPUSOLVE_SUCCESS;
    for (int64_t done = 0; !error && done < bytes; done += piece) {
        char *own = side->data + done;
        char *slot = comm->shared.slots + (size_t)(comm->shared.turn++ % 2) * SLOT_BYTES;
        struct stream_step copy = {.before = {.to = is_root ? slot : own,
                                              .from = is_root ? own : slot,
                                              .bytes = (size_t)smaller(piece, bytes - done),
                                              .lines = 1}};
        if (is_root)
            error = comm->calls->enqueue(comm->streams, &copy);
        if (!error)
            error = gpusolve_barrier(comm, NULL);
        if (!error && !is_root)
            error = comm->calls->enqueue(comm->streams, &copy);
    }
    return error;
}

const struct transport transport_shared_memory = {.supports = shared_memory_supports,
                                                  .start = shared_memory_start,
                                                  .open = shared_memory_open,
                                                  .close = shared_memory_close};
