#include "comm/transport/mpi.h"

#include <stdlib.h>

#include "common/integer.h"

enum {
    /* MPI_Iallreduce takes twice the time of MPI_Allreduce on few ranks, since one of them does all
     * the sums. Here each reduces a part and sends it round. */
    SHARED_SUMS_LEAST_BYTES = 8 << 10,
    SHARED_SUMS_MOST_RANKS = 16,
    /* A few ranks send each other a few terms in half of its time. */
    TRADE_MOST_BYTES = 1 << 10,
    TRADE_MOST_RANKS = 4,
    TAGS = 32768 /* that every MPI has */
};

struct part {
    size_t offset;
    int count;
};

static struct part part_of(const struct peers *peers, const operation *o, int64_t piece, int rank)
{
    int64_t span = side_span(o, &o->in, piece), first = span * rank / peers->ranks;
    return (struct part){(size_t)(first * o->extent),
                         (int)(span * (rank + 1) / peers->ranks - first)};
}

static int other_rank(const struct peers *peers, int index)
{
    return (peers->rank + 1 + index) % peers->ranks;
}

static int take_two_tags(struct peers *peers)
{
    int tag = peers->next_tag;
    peers->next_tag = (tag + 2) % TAGS;
    return tag;
}

static bool trades_terms(const struct peers *peers, const operation *o)
{
    return peers->ranks > 1 && peers->ranks <= TRADE_MOST_RANKS && o->in.count > 0 &&
           o->in.count * o->extent <= TRADE_MOST_BYTES;
}

static char *traded_terms(const struct peers *peers, const operation *o, int rank)
{
    return rank == peers->rank ? side_for_mpi(o, &o->in, 0)
                               : (char *)o->transfers->parts + (size_t)rank * o->in.piece_bytes;
}

static int start_trade(struct peers *peers, const operation *o)
{
    struct transfer *transfer = o->transfers;
    int others = peers->ranks - 1, count = (int)o->in.count, tag = take_two_tags(peers);
    transfer->requests = malloc(2 * (size_t)others * sizeof(MPI_Request));
    transfer->parts = malloc((size_t)peers->ranks * o->in.piece_bytes);
    transfer->first_stage = 2 * others;
    int code = transfer->requests && transfer->parts ? MPI_SUCCESS : MPI_ERR_NO_MEM;
    for (int i = 0; !code && i < others; i++) {
        int rank = other_rank(peers, i);
        code = MPI_Isend(traded_terms(peers, o, peers->rank), count, o->type, rank, tag,
                         peers->collectives, &transfer->requests[transfer->count]);
        transfer->count += !code;
        if (!code)
            code = MPI_Irecv(traded_terms(peers, o, rank), count, o->type, rank, tag,
                             peers->collectives, &transfer->requests[transfer->count]);
        transfer->count += !code;
    }
    return code;
}

/* In the order of the ranks, so that all get the same bits. */
static int sum_trade(const struct peers *peers, const operation *o)
{
    char *sums = side_for_mpi(o, &o->out, 0);
    int code = MPI_SUCCESS;
    memcpy(sums, traded_terms(peers, o, peers->ranks - 1), (size_t)(o->in.count * o->extent));
    for (int rank = peers->ranks - 2; !code && rank >= 0; rank--)
        code =
            MPI_Reduce_local(traded_terms(peers, o, rank), sums, (int)o->in.count, o->type, o->op);
    o->transfers->first_stage = 0;
    return code;
}

static bool shares_sums(const struct peers *peers, const operation *o, int64_t piece)
{
    int commutes = 0;
    return peers->ranks > 1 && peers->ranks <= SHARED_SUMS_MOST_RANKS &&
           side_span(o, &o->in, piece) * o->extent >= SHARED_SUMS_LEAST_BYTES &&
           MPI_Op_commutative(o->op, &commutes) == MPI_SUCCESS && commutes;
}

/* Where the index-th other rank's terms for our part arrive. The first take the sums' place. */
static char *terms_of(const operation *o, int64_t piece, struct part own, int index)
{
    return index == 0 ? side_for_mpi(o, &o->out, piece) + own.offset
                      : (char *)o->transfers[piece].parts +
                            (size_t)(index - 1) * (size_t)(own.count * o->extent);
}

static int start_shared_sums(struct peers *peers, const operation *o, int64_t piece)
{
    struct transfer *transfer = &o->transfers[piece];
    struct part own = part_of(peers, o, piece, peers->rank);
    int others = peers->ranks - 1, code = MPI_SUCCESS;
    transfer->requests = malloc(4 * (size_t)others * sizeof(MPI_Request));
    transfer->parts =
        others > 1 ? malloc((size_t)(others - 1) * (size_t)(own.count * o->extent)) : NULL;
    if (!transfer->requests || (others > 1 && !transfer->parts))
        return MPI_ERR_NO_MEM;
    transfer->tag = take_two_tags(peers);
    transfer->first_stage = others;
    for (int i = 0; !code && i < others; i++) {
        code = MPI_Irecv(terms_of(o, piece, own, i), own.count, o->type, other_rank(peers, i),
                         transfer->tag, peers->collectives, &transfer->requests[transfer->count]);
        transfer->count += !code;
    }
    for (int i = 0; !code && i < others; i++) {
        int rank = other_rank(peers, i);
        struct part theirs = part_of(peers, o, piece, rank);
        code =
            MPI_Isend(side_for_mpi(o, &o->in, piece) + theirs.offset, theirs.count, o->type, rank,
                      transfer->tag, peers->collectives, &transfer->requests[transfer->count]);
        transfer->count += !code;
        if (!code)
            code = MPI_Irecv(side_for_mpi(o, &o->out, piece) + theirs.offset, theirs.count, o->type,
                             rank, transfer->tag + 1, peers->collectives,
                             &transfer->requests[transfer->count]);
        transfer->count += !code;
    }
    return code;
}

static int send_sums(const struct peers *peers, const operation *o, int64_t piece)
{
    struct transfer *transfer = &o->transfers[piece];
    struct part own = part_of(peers, o, piece, peers->rank);
    char *sums = terms_of(o, piece, own, 0);
    int code = MPI_Reduce_local(side_for_mpi(o, &o->in, piece) + own.offset, sums, own.count,
                                o->type, o->op);
    for (int i = 1; !code && i < transfer->first_stage; i++)
        code = MPI_Reduce_local(terms_of(o, piece, own, i), sums, own.count, o->type, o->op);
    for (int i = 0; !code && i < transfer->first_stage; i++) {
        code = MPI_Isend(sums, own.count, o->type, other_rank(peers, i), transfer->tag + 1,
                         peers->collectives, &transfer->requests[transfer->count]);
        transfer->count += !code;
    }
    transfer->first_stage = 0;
    return code;
}

static int start_exchange(const struct peers *peers, const operation *o, int64_t piece)
{
    struct transfer *transfer = &o->transfers[piece];
    transfer->requests = malloc(2 * sizeof(MPI_Request));
    int code = transfer->requests ? MPI_SUCCESS : MPI_ERR_NO_MEM;
    if (!code && side_has_piece(o, &o->out, piece)) {
        code = MPI_Irecv(side_for_mpi(o, &o->out, piece), side_span(o, &o->out, piece), o->type,
                         o->out.peer, o->out.tag, peers->exchanges,
                         &transfer->requests[transfer->count]);
        transfer->count += !code;
    }
    if (!code && side_has_piece(o, &o->in, piece)) {
        code = MPI_Isend(side_for_mpi(o, &o->in, piece), side_span(o, &o->in, piece), o->type,
                         o->in.peer, o->in.tag, peers->exchanges,
                         &transfer->requests[transfer->count]);
        transfer->count += !code;
    }
    return code;
}

static int start_collective(MPI_Comm all, const operation *o, int64_t piece, MPI_Request *request)
{
    void *in = side_for_mpi(o, &o->in, piece), *out = side_for_mpi(o, &o->out, piece);
    int count = (int)larger(side_span(o, &o->in, piece), side_span(o, &o->out, piece));
    switch (o->kind) {
    case OPERATION_BCAST:
        return MPI_Ibcast(o->in.blocks ? in : out, count, o->type, o->root, all, request);
    case OPERATION_REDUCE:
        return MPI_Ireduce(in, out, count, o->type, o->op, o->root, all, request);
    case OPERATION_ALLREDUCE:
        return MPI_Iallreduce(in, out, count, o->type, o->op, all, request);
    case OPERATION_GATHER:
        return MPI_Igather(in, count, o->type, out, count, o->type, o->root, all, request);
    case OPERATION_SCATTER:
        return MPI_Iscatter(in, count, o->type, o->out.blocks ? out : MPI_IN_PLACE, count, o->type,
                            o->root, all, request);
    case OPERATION_ALLGATHER:
        return MPI_Iallgather(in, count, o->type, out, count, o->type, all, request);
    case OPERATION_REDUCE_SCATTER:
        return MPI_Ireduce_scatter_block(in, out, count, o->type, o->op, all, request);
    case OPERATION_ALLTOALL:
        return MPI_Ialltoall(in, count, o->type, out, count, o->type, all, request);
    default:
        return MPI_Ibarrier(all, request);
    }
}

int transfer_start(struct peers *peers, const operation *o, int64_t piece)
{
    struct transfer *transfer = &o->transfers[piece];
    *transfer = (struct transfer){.own = MPI_REQUEST_NULL};
    if (o->kind == OPERATION_EXCHANGE)
        return start_exchange(peers, o, piece);
    if (o->kind == OPERATION_ALLREDUCE && trades_terms(peers, o))
        return start_trade(peers, o);
    if (o->kind == OPERATION_ALLREDUCE && shares_sums(peers, o, piece))
        return start_shared_sums(peers, o, piece);
    bool is_empty = o->kind != OPERATION_BARRIER && o->in.piece_bytes + o->out.piece_bytes == 0;
    return is_empty ? MPI_SUCCESS : start_collective(peers->collectives, o, piece, &transfer->own);
}

/* One by one, since the receive's own error and count are wanted. */
static int test_requests(const operation *o, int64_t piece, int count, int *is_done)
{
    MPI_Request *requests = o->transfers[piece].requests;
    int code = MPI_SUCCESS;
    *is_done = true;
    for (int i = 0; !code && *is_done && i < count; i++) {
        if (requests[i] == MPI_REQUEST_NULL)
            continue;
        MPI_Status status;
        int received = 0;
        code = MPI_Test(&requests[i], is_done, &status);
        if (code || !*is_done || i > 0 || o->kind != OPERATION_EXCHANGE ||
            !side_has_piece(o, &o->out, piece))
            continue;
        code = MPI_Get_count(&status, o->type, &received);
        if (!code && received != side_span(o, &o->out, piece))
            code = TRANSFER_COUNTS_DIFFER;
    }
    return code;
}

int transfer_test(const struct peers *peers, const operation *o, int64_t piece, bool *is_done)
{
    struct transfer *transfer = &o->transfers[piece];
    int has_ended = true, code = MPI_SUCCESS;
    if (transfer->first_stage > 0) {
        code = test_requests(o, piece, transfer->first_stage, &has_ended);
        if (!code && has_ended)
            code = trades_terms(peers, o) ? sum_trade(peers, o) : send_sums(peers, o, piece);
    }
    if (!code && has_ended)
        code = transfer->requests ? test_requests(o, piece, transfer->count, &has_ended)
                                  : MPI_Test(&transfer->own, &has_ended, MPI_STATUS_IGNORE);
    *is_done = !code && has_ended;
    if (*is_done) {
        free(transfer->requests);
        free(transfer->parts);
    }
    return code;
}

void transfer_abandon(const operation *o, int64_t piece)
{
    struct transfer *transfer = &o->transfers[piece];
    for (int i = 0; i < transfer->count; i++) {
        if (transfer->requests[i] != MPI_REQUEST_NULL &&
            MPI_Cancel(&transfer->requests[i]) == MPI_SUCCESS)
            MPI_Request_free(&transfer->requests[i]);
    }
    free(transfer->requests);
}
