/* Collectives through device memory that the ranks of a node share.
 *
 * A small one is a single kernel. For a piece of a large one, each rank puts its terms in its own
 * pool, the ranks meet, each takes what it needs, and they meet again. Where all need the same,
 * each works out only its part between the meetings, and fetches the others' parts after them. So
 * no link carries more than another, and all ranks get the same bits. */
#include <stdlib.h>

#include "comm/direct.h"
#include "comm/waiting.h"
#include "common/integer.h"

enum { INBOX_BYTES = 2 * TRADE_BYTES / 4 * sizeof(uint64_t), SLACK_BYTES = 4096 };

struct ipc {
    char *pools[MOST_IPC_RANKS]; /* each an inbox, the terms and a part of the result */
};

static size_t round_up(size_t bytes, size_t unit)
{
    return (bytes + unit - 1) / unit * unit;
}

static size_t terms_bytes(const struct direct *direct)
{
    return round_up(direct->piece_bytes, SLACK_BYTES) + SLACK_BYTES;
}

static size_t pool_bytes(const struct direct *direct)
{
    return INBOX_BYTES + terms_bytes(direct) +
           direct->piece_bytes / (size_t)direct->comm->peers.ranks + SLACK_BYTES;
}

static char *terms_of(const struct direct *direct, int rank)
{
    return ((struct ipc *)direct->state)->pools[rank] + INBOX_BYTES;
}

static char *part_of(const struct direct *direct, int rank)
{
    return terms_of(direct, rank) + terms_bytes(direct);
}

static gpusolve_error open_ipc(struct direct *direct)
{
    const gpusolve_comm *comm = direct->comm;
    struct memory_handle own = {0}, handles[MOST_IPC_RANKS];
    struct ipc *ipc = direct->state = calloc(1, sizeof *ipc);
    gpusolve_error error =
        comm_agree(comm, ipc ? direct->calls->share(comm->streams, direct->pool, &own)
                             : message_set(GPUSOLVE_ERROR_MEMORY, "no memory for a transport"));
    if (error || !ipc)
        return error;
    MPI_Allgather(&own, sizeof own, MPI_BYTE, handles, sizeof own, MPI_BYTE, direct->ranks);
    for (int rank = 0; !error && rank < comm->peers.ranks; rank++) {
        void *pool = direct->pool;
        if (rank != comm->peers.rank)
            error = direct->calls->attach(comm->streams, &handles[rank], &pool);
        ipc->pools[rank] = error ? NULL : pool;
    }
    return comm_agree(comm, error);
}

/* A pool must outlast the other ranks' use of it. */
static bool close_ipc(struct direct *direct)
{
    const gpusolve_comm *comm = direct->comm;
    struct ipc *ipc = direct->state;
    for (int rank = 0; ipc && rank < comm->peers.ranks; rank++) {
        if (ipc->pools[rank] && rank != comm->peers.rank)
            direct->calls->detach(comm->streams, ipc->pools[rank]);
    }
    free(ipc);
    MPI_Request request;
    return MPI_Ibarrier(direct->ranks, &request) == MPI_SUCCESS &&
           request_await(&request, direct_has_failed(direct)
                                       ? PARTING_SECONDS
                                       : PARTING_SECONDS + comm->info.timeout);
}

static bool supports(const struct direct *direct, const operation *o)
{
    return direct->waits != GPUSOLVE_WAIT_MEMORY || o->placement == PLACED_RESIDENT;
}

/* The panels of the distributed solve are long in coming, and a kernel that waited for one would
 * hold a multiprocessor. */
static bool meets_on_host(const struct direct *direct, const operation *o)
{
    return o->placement == PLACED_RESIDENT && direct->waits != GPUSOLVE_WAIT_SPIN;
}

static bool has_one_source(const operation *o)
{
    return o->kind == OPERATION_BCAST || o->kind == OPERATION_SCATTER;
}

static struct trade_step empty_trade(const struct direct *direct, const struct piece *piece)
{
    const struct ipc *ipc = direct->state;
    const operation *o = piece->o;
    uint64_t stamp = (uint64_t)(operation_count(o) * o->extent) << 16 |
                     (uint64_t)o->reduction.merge << 12 | (uint64_t)o->reduction.number << 8;
    /* The label has 9 bits, and the product's high half depends on all of the others. */
    stamp = (stamp << 1 | piece->guard.label) * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    struct trade_step step = {.guard = piece->guard,
                              .rank = direct->comm->peers.rank,
                              .ranks = direct->comm->peers.ranks,
                              .stamp = (uint32_t)stamp | 1};
    for (int rank = 0; rank < step.ranks; rank++)
        step.inboxes[rank] = (uint64_t *)ipc->pools[rank];
    return step;
}

static gpusolve_error trade(const struct direct *direct, const struct piece *piece)
{
    const operation *o = piece->o;
    struct trade_step step = empty_trade(direct, piece);
    uint32_t all = (1U << step.ranks) - 1, root = o->root < 0 ? all : 1U << o->root;
    step.gives = !piece->in ? 0 : has_one_source(o) ? all : root;
    step.takes = !piece->out ? 0 : has_one_source(o) ? root : all;
    step.bytes = (uint32_t)piece->bytes;
    step.reduction = o->reduction;
    step.in = piece->in;
    step.out = piece->out;
    step.in_pitch = o->in.blocks > 1 ? piece->in_pitch : 0;
    step.out_pitch = piece->out_pitch;
    return direct->calls->trade(direct->comm->streams, piece->stream, &step);
}

static gpusolve_error meet(const struct direct *direct, const struct piece *piece)
{
    if (!meets_on_host(direct, piece->o)) {
        struct trade_step step = empty_trade(direct, piece);
        return direct->calls->trade(direct->comm->streams, piece->stream, &step);
    }
    operation barrier = {.name = piece->o->name,
                         .kind = OPERATION_BARRIER,
                         .type = MPI_BYTE,
                         .op = MPI_OP_NULL,
                         .extent = 1,
                         .root = piece->o->root};
    gpusolve_error error = transport_mpi.start(direct->comm, &barrier, NULL);
    /* The steps that follow learn of a failure from the mark, and set the output. */
    return error && error != GPUSOLVE_ERROR_COMM
               ? error
               : direct->calls->mark(direct->comm->streams, piece->stream,
                                     &(struct mark_step){.guard = piece->guard});
}

static gpusolve_error combine(const struct direct *direct, const struct piece *piece,
                              struct combine_step *step)
{
    step->guard = piece->guard;
    step->end = step->end ? step->end : SIZE_MAX;
    return step->to && step->bytes > 0
               ? direct->calls->combine(direct->comm->streams, piece->stream, step)
               : GPUSOLVE_SUCCESS;
}

static gpusolve_error put_terms(const struct direct *direct, const struct piece *piece)
{
    struct combine_step step = {.sources = piece->o->in.blocks,
                                .to = piece->in ? terms_of(direct, direct->comm->peers.rank) : NULL,
                                .pitch = round_up(piece->bytes, PACK_BYTES),
                                .bytes = piece->bytes};
    for (int block = 0; block < step.sources; block++)
        step.from[block] = piece->in + (size_t)block * piece->in_pitch;
    return combine(direct, piece, &step);
}

/* From this offset in the terms of the ranks that have any. */
static gpusolve_error take_terms(const struct direct *direct, const struct piece *piece,
                                 struct combine_step *step, size_t offset)
{
    const operation *o = piece->o;
    step->reduction = o->reduction;
    step->sources = has_one_source(o) ? 1 : direct->comm->peers.ranks;
    for (int k = 0; k < step->sources; k++)
        step->from[k] = terms_of(direct, has_one_source(o) ? o->root : k) + offset;
    return combine(direct, piece, step);
}

static gpusolve_error take_whole(const struct direct *direct, const struct piece *piece)
{
    enum operation_kind kind = piece->o->kind;
    bool has_own_block =
        kind == OPERATION_SCATTER || kind == OPERATION_REDUCE_SCATTER || kind == OPERATION_ALLTOALL;
    size_t own = (size_t)direct->comm->peers.rank * round_up(piece->bytes, PACK_BYTES);
    struct combine_step step = {
        .is_output = true, .to = piece->out, .pitch = piece->out_pitch, .bytes = piece->bytes};
    gpusolve_error error = take_terms(direct, piece, &step, has_own_block ? own : 0);
    return error ? error : meet(direct, piece);
}

static gpusolve_error take_in_parts(const struct direct *direct, const struct piece *piece)
{
    const struct peers *peers = &direct->comm->peers;
    size_t part = round_up((size_t)divide_up((int64_t)piece->bytes, peers->ranks), PACK_BYTES);
    size_t first = (size_t)peers->rank * part;
    struct combine_step own = {
        .to = part_of(direct, peers->rank),
        .bytes = (size_t)smaller((int64_t)part, larger((int64_t)piece->bytes - (int64_t)first, 0))};
    struct combine_step all = {.sources = peers->ranks,
                               .is_output = true,
                               .to = piece->out,
                               .pitch = part,
                               .bytes = part,
                               .end = piece->bytes};
    for (int rank = 0; rank < peers->ranks; rank++)
        all.from[rank] = part_of(direct, rank);
    gpusolve_error error = take_terms(direct, piece, &own, first);
    if (!error)
        error = meet(direct, piece);
    return error ? error : combine(direct, piece, &all);
}

static gpusolve_error move(struct direct *direct, const struct piece *piece)
{
    const operation *o = piece->o;
    int ranks = direct->comm->peers.ranks;
    if (!meets_on_host(direct, o) &&
        (size_t)ranks * round_up(piece->bytes, PACK_BYTES) <= TRADE_BYTES)
        return trade(direct, piece);
    gpusolve_error error = put_terms(direct, piece);
    if (!error)
        error = meet(direct, piece);
    if (error)
        return error;
    bool needs_the_same =
        o->kind == OPERATION_ALLREDUCE || o->kind == OPERATION_REDUCE || o->kind == OPERATION_BCAST;
    return needs_the_same && ranks > 2 ? take_in_parts(direct, piece) : take_whole(direct, piece);
}

const struct transport transport_ipc = {.start = direct_start,
                                        .wait = direct_wait,
                                        .name = GPUSOLVE_TRANSPORT_IPC,
                                        .supports = supports,
                                        .pool_bytes = pool_bytes,
                                        .open = open_ipc,
                                        .close = close_ipc,
                                        .move = move};
