/* Collectives by NCCL. Each piece stands between two marks, by which the watchdog times it. */
#include <stdio.h>
#include <stdlib.h>

#include "comm/direct.h"
#include "comm/nccl_library.h"
#include "comm/waiting.h"

/* NCCL keeps buffers for each pair of ranks that has exchanged a message. */
enum { MOST_PAIRED_RANKS = 32 };

static const double START_SECONDS = 120;

/* NCCL's start and end wait for other ranks without a bound, so a thread of ours makes those calls.
 * If it does not return, this stays for it. */
struct session {
    const struct direct_calls *calls;
    void *streams;
    struct nccl_id id;
    int rank, count;
    void *ranks;
    gpusolve_error error;
    char text[MESSAGE_BYTES];

    pthread_t thread;
    bool has_thread, aborts;
    atomic_bool is_ending;
    pthread_mutex_t in_use;
};

static gpusolve_error init_rank(void *opaque, int device)
{
    struct session *session = opaque;
    (void)device;
    return nccl_check(nccl.init_rank(&session->ranks, session->count, session->id, session->rank));
}

static void *begin_session(void *opaque)
{
    struct session *session = opaque;
    session->error = session->calls->visit(session->streams, init_rank, session);
    (void)snprintf(session->text, sizeof session->text, "%s", gpusolve_last_message());
    return NULL;
}

static gpusolve_error open_nccl(struct direct *direct)
{
    const gpusolve_comm *comm = direct->comm;
    struct session *session = direct->state = calloc(1, sizeof *session);
    if (!session)
        return comm_agree(comm, message_set(GPUSOLVE_ERROR_MEMORY, "no memory for a transport"));
    *session = (struct session){.calls = direct->calls,
                                .streams = comm->streams,
                                .rank = comm->peers.rank,
                                .count = comm->peers.ranks,
                                .in_use = PTHREAD_MUTEX_INITIALIZER};
    gpusolve_error error = comm_agree(comm, library_load(&nccl_library));
    if (!error)
        error = comm_agree(comm, nccl_check(session->rank ? 0 : nccl.get_unique_id(&session->id)));
    if (error)
        return error;
    MPI_Bcast(&session->id, sizeof session->id, MPI_BYTE, 0, direct->ranks);
    error = thread_start(&session->thread, begin_session, session);
    if (!error && !thread_join(session->thread, START_SECONDS)) {
        pthread_detach(session->thread);
        direct->state = NULL;
        error = message_set(GPUSOLVE_ERROR_COMM, "NCCL did not start in %g s", START_SECONDS);
    } else if (!error && session->error) {
        session->ranks = NULL;
        error = message_set(session->error, "%s", session->text);
    }
    return comm_agree(comm, error);
}

static void *end_session(void *opaque)
{
    struct session *session = opaque;
    /* A call that has not returned by then waits for a peer, and only the abort ends it. */
    struct timespec deadline = deadline_in(1);
    if (pthread_mutex_timedlock(&session->in_use, &deadline) == 0)
        pthread_mutex_unlock(&session->in_use);
    (void)(session->aborts ? nccl.abort : nccl.destroy)(session->ranks);
    return NULL;
}

static void start_ending(struct direct *direct)
{
    struct session *session = direct->state;
    if (!session->ranks || atomic_exchange(&session->is_ending, true))
        return;
    session->aborts = direct_has_failed(direct);
    session->has_thread = !thread_start(&session->thread, end_session, session);
}

/* NCCL also waits for the end of every graph that holds an operation, which may come later. */
static bool close_nccl(struct direct *direct)
{
    struct session *session = direct->state;
    if (!session)
        return true;
    start_ending(direct);
    bool is_bound_to_end = !direct->has_captured && !session->aborts;
    if (session->has_thread &&
        !thread_join(session->thread, is_bound_to_end ? START_SECONDS : PARTING_SECONDS))
        pthread_detach(session->thread);
    else
        free(session);
    return true;
}

static const char *find_error(struct direct *direct)
{
    struct session *session = direct->state;
    int error = 0;
    if (nccl.get_async_error(session->ranks, &error) != 0 || !error || error == NCCL_IN_PROGRESS)
        return NULL;
    (void)snprintf(session->text, sizeof session->text, "failed in NCCL: %s",
                   nccl.get_error_string(error));
    return session->text;
}

static bool goes_in_pairs(const operation *o)
{
    return o->kind == OPERATION_GATHER || o->kind == OPERATION_SCATTER ||
           o->kind == OPERATION_ALLTOALL;
}

static bool supports(const struct direct *direct, const operation *o)
{
    return o->reduction.merge <= MERGE_MIN && o->reduction.number <= NUMBER_F64 &&
           (!goes_in_pairs(o) || direct->comm->peers.ranks <= MOST_PAIRED_RANKS);
}

/* For the word of a barrier. */
static size_t pool_bytes(const struct direct *direct)
{
    (void)direct;
    return sizeof(uint32_t);
}

static int exchange_in_pairs(const struct session *session, const struct piece *piece)
{
    const operation *o = piece->o;
    int result = nccl.group_start();
    if (result)
        return result;
    for (int peer = 0; !result && peer < session->count; peer++) {
        bool is_root = peer == o->root;
        const char *in = piece->in && (o->kind != OPERATION_GATHER || is_root)
                             ? piece->in + (o->in.blocks > 1 ? (size_t)peer * piece->in_pitch : 0)
                             : NULL;
        char *out = piece->out && (o->kind != OPERATION_SCATTER || is_root)
                        ? piece->out + (o->out.blocks > 1 ? (size_t)peer * piece->out_pitch : 0)
                        : NULL;
        if (peer == session->rank && (!in || !out || in == out))
            continue;
        if (in)
            result = nccl.send(in, piece->bytes, NCCL_U8, peer, session->ranks, piece->stream);
        if (out && !result)
            result = nccl.recv(out, piece->bytes, NCCL_U8, peer, session->ranks, piece->stream);
    }
    int ended = nccl.group_end();
    return result ? result : ended;
}

static int call_nccl(const struct direct *direct, const struct piece *piece)
{
    static const struct {
        enum nccl_type type;
        size_t bytes;
    } numbers[] = {
        [NUMBER_I8] = {NCCL_I8, 1},   [NUMBER_U8] = {NCCL_U8, 1},   [NUMBER_I32] = {NCCL_I32, 4},
        [NUMBER_U32] = {NCCL_U32, 4}, [NUMBER_I64] = {NCCL_I64, 8}, [NUMBER_U64] = {NCCL_U64, 8},
        [NUMBER_F32] = {NCCL_F32, 4}, [NUMBER_F64] = {NCCL_F64, 8}};
    static const enum nccl_op ops[] = {[MERGE_SUM] = NCCL_SUM,
                                       [MERGE_PRODUCT] = NCCL_PRODUCT,
                                       [MERGE_MAX] = NCCL_MAX,
                                       [MERGE_MIN] = NCCL_MIN};
    const struct session *session = direct->state;
    const operation *o = piece->o;
    int type = numbers[o->reduction.number].type, op = ops[o->reduction.merge];
    size_t count = piece->bytes / numbers[o->reduction.number].bytes;
    void *ranks = session->ranks, *stream = piece->stream;
    void *own = piece->out ? piece->out : (void *)piece->in;
    switch (o->kind) {
    case OPERATION_BARRIER:
        return nccl.all_reduce(direct->pool, direct->pool, 1, NCCL_U32, NCCL_SUM, ranks, stream);
    case OPERATION_BCAST:
        return nccl.broadcast(own, own, piece->bytes, NCCL_U8, o->root, ranks, stream);
    case OPERATION_REDUCE:
        return nccl.reduce(piece->in, piece->out ? piece->out : direct->staged_out, count, type, op,
                           o->root, ranks, stream);
    case OPERATION_ALLREDUCE:
        return nccl.all_reduce(piece->in, piece->out, count, type, op, ranks, stream);
    case OPERATION_REDUCE_SCATTER:
        return nccl.reduce_scatter(piece->in, piece->out, count, type, op, ranks, stream);
    case OPERATION_ALLGATHER:
        return nccl.all_gather(piece->in, piece->out, piece->bytes, NCCL_U8, ranks, stream);
    default:
        return exchange_in_pairs(session, piece);
    }
}

struct visit {
    const struct direct *direct;
    const struct piece *piece;
};

static gpusolve_error enqueue(void *opaque, int device)
{
    const struct visit *visit = opaque;
    struct session *session = visit->direct->state;
    (void)device;
    pthread_mutex_lock(&session->in_use);
    int result = session->is_ending ? 0 : call_nccl(visit->direct, visit->piece);
    pthread_mutex_unlock(&session->in_use);
    /* An abort has a cause of its own, and the mark that follows sets the output. */
    return nccl_check(session->is_ending ? 0 : result);
}

static gpusolve_error move(struct direct *direct, const struct piece *piece)
{
    void *streams = direct->comm->streams;
    struct mark_step step = {.guard = piece->guard};
    gpusolve_error error = direct->calls->mark(streams, piece->stream, &step);
    if (!error)
        error = direct->calls->visit(streams, enqueue, &(struct visit){direct, piece});
    step.out = piece->out;
    step.bytes = (size_t)piece->o->out.blocks * piece->bytes;
    return error ? error : direct->calls->mark(streams, piece->stream, &step);
}

const struct transport transport_nccl = {.start = direct_start,
                                         .wait = direct_wait,
                                         .name = GPUSOLVE_TRANSPORT_NCCL,
                                         .wants_packed = true,
                                         .supports = supports,
                                         .pool_bytes = pool_bytes,
                                         .open = open_nccl,
                                         .close = close_nccl,
                                         .move = move,
                                         .find_error = find_error,
                                         .abort = start_ending};
