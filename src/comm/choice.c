#include "comm/choice.h"

#include <stdio.h>
#include <stdlib.h>

#include "comm/direct.h"
#include "comm/nccl_library.h"
#include "common/integer.h"

/* A piece is this share of the pinned pool's size. */
enum { PIECES_PER_POOL = 4, LARGEST_DIRECT_PIECE = 256 << 20, TRIAL_BYTES = 1 << 20 };

/* NCCL connects the ranks in its first calls. */
static const double TRIAL_SECONDS[] = {
    [GPUSOLVE_TRANSPORT_IPC] = 10, [GPUSOLVE_TRANSPORT_NCCL] = 120};

/* Each is the largest of the ranks' values. */
struct facts {
    int64_t wanted, negated_wanted, negated_piece_bytes;
    int64_t lacks_gpu, shares_gpu, takes_turns, has_one_queue, waits_in_memory, may_wait_in_memory;
};

static struct facts gather_facts(gpusolve_comm *comm, gpusolve_transport wanted,
                                 struct node_place place)
{
    const char *queues = getenv("CUDA_DEVICE_MAX_CONNECTIONS");
    struct facts facts = {.wanted = wanted,
                          .negated_wanted = -(int64_t)wanted,
                          .negated_piece_bytes = -smaller(comm->info.pool_bytes / PIECES_PER_POOL,
                                                          LARGEST_DIRECT_PIECE),
                          .lacks_gpu = !comm->calls,
                          .shares_gpu = comm->calls && place.ranks_for_nccl > 1,
                          .takes_turns = place.ranks_on_gpu > 1 && !place.has_mps,
                          .has_one_queue = queues && strtol(queues, NULL, 10) == 1,
                          .waits_in_memory = comm->info.wait_mode == GPUSOLVE_WAIT_MEMORY,
                          .may_wait_in_memory = comm->info.wait_mode != GPUSOLVE_WAIT_SPIN};
    MPI_Allreduce(MPI_IN_PLACE, &facts, sizeof facts / sizeof(int64_t), MPI_INT64_T, MPI_MAX,
                  comm->peers.collectives);
    comm->info.nodes = place.rank == 0;
    MPI_Allreduce(MPI_IN_PLACE, &comm->info.nodes, 1, MPI_INT32_T, MPI_SUM,
                  comm->peers.collectives);
    comm->shares_gpus = facts.shares_gpu;
    return facts;
}

static uint32_t trial_term(int rank, int64_t index)
{
    return (uint32_t)(rank + 1) * ((uint32_t)index + 1);
}

static uint32_t trial_result(const struct peers *peers, const operation *o, int64_t index)
{
    int64_t count = o->in.count, own = peers->rank * count;
    int block = (int)(index / count);
    uint32_t all = (uint32_t)((int64_t)peers->ranks * (peers->ranks + 1) / 2);
    return o->kind == OPERATION_ALLREDUCE        ? all * trial_term(0, index)
           : o->kind == OPERATION_REDUCE_SCATTER ? all * trial_term(0, own + index)
           : o->kind == OPERATION_ALLGATHER      ? trial_term(block, index % count)
                                                 : trial_term(block, own + index % count);
}

/* From host memory, and beside the caller's stream, which may be busy. */
static gpusolve_error try_operation(struct direct *direct, enum operation_kind kind, int64_t count,
                                    uint32_t *in, uint32_t *out)
{
    const struct peers *peers = &direct->comm->peers;
    bool reduces = kind == OPERATION_ALLREDUCE || kind == OPERATION_REDUCE_SCATTER;
    bool splits = kind == OPERATION_REDUCE_SCATTER || kind == OPERATION_ALLTOALL;
    operation o = {
        .name = "a trial",
        .kind = kind,
        .in = {.data = (char *)in, .count = count, .blocks = splits ? peers->ranks : 1},
        .out = {.data = (char *)out, .count = count, .blocks = reduces ? 1 : peers->ranks},
        .extent = sizeof *in,
        .root = -1,
        .reduction = {NUMBER_U32, reduces ? MERGE_SUM : MERGE_NONE}};
    if (direct->waits != GPUSOLVE_WAIT_MEMORY && !direct->transport->supports(direct, &o))
        return GPUSOLVE_SUCCESS;
    for (int64_t i = 0; i < count * o.in.blocks; i++)
        in[i] = trial_term(peers->rank, i);
    memset(out, 0, (size_t)(count * o.out.blocks) * sizeof *out);
    gpusolve_error error = direct_enqueue(direct, &o, direct->side_stream);
    if (error)
        direct_set_failed(direct);
    gpusolve_error waited = direct->calls->synchronize(direct->comm->streams, direct->side_stream);
    watchdog_notice(direct);
    if (error || waited)
        return error ? error : waited;
    if (direct_has_failed(direct))
        return message_set(GPUSOLVE_ERROR_COMM, "%s", direct->failure);
    for (int64_t i = 0; i < count * o.out.blocks; i++) {
        if (out[i] != trial_result(peers, &o, i))
            return message_set(GPUSOLVE_ERROR_COMM, "a trial exchange gave wrong numbers");
    }
    return GPUSOLVE_SUCCESS;
}

/* A small one and a large one, twice each, since memory that is read again may be stale. */
static gpusolve_error prove(struct direct *direct)
{
    const gpusolve_comm *comm = direct->comm;
    int64_t share = TRIAL_BYTES / (int64_t)sizeof(uint32_t) / comm->peers.ranks;
    const struct {
        enum operation_kind kind;
        int64_t count;
    } trials[] = {{OPERATION_ALLREDUCE, 1},      {OPERATION_ALLGATHER, 2},
                  {OPERATION_REDUCE_SCATTER, 3}, {OPERATION_ALLREDUCE, share * comm->peers.ranks},
                  {OPERATION_ALLGATHER, share},  {OPERATION_ALLTOALL, share}};
    uint32_t *in = malloc(TRIAL_BYTES), *out = malloc(TRIAL_BYTES);
    bool has_memory = in && out;
    gpusolve_error error = comm_agree(
        comm, has_memory ? GPUSOLVE_SUCCESS
                         : message_set(GPUSOLVE_ERROR_MEMORY, "no memory for a trial exchange"));
    watchdog_set_timeout(direct, TRIAL_SECONDS[direct->transport->name]);
    for (size_t i = 0; has_memory && !error && i < sizeof trials / sizeof *trials; i++)
        error = comm_agree(comm, try_operation(direct, trials[i].kind, trials[i].count, in, out));
    free(in);
    free(out);
    return error;
}

/* Why no kernel should wait for a peer, or NULL. In a single queue, a request's kernel would hold
 * up the messages behind it, which the peer may be waiting for. And one that spins through its time
 * slice would keep the peer off the GPU. */
static const char *against_spinning(const struct facts *facts)
{
    if (facts->waits_in_memory)
        return "the wait mode is memory, by choice or because many ranks share a GPU";
    if (facts->wanted)
        return NULL;
    if (facts->has_one_queue)
        return "CUDA_DEVICE_MAX_CONNECTIONS is 1";
    return facts->takes_turns && facts->may_wait_in_memory ? "ranks share a GPU without MPS" : NULL;
}

/* Without kernels that wait, ipc still carries the panels of the distributed solve. */
static gpusolve_error check_fit(const gpusolve_comm *comm, const struct facts *facts,
                                gpusolve_transport name)
{
    const gpusolve_error unfit = GPUSOLVE_ERROR_UNSUPPORTED;
    if (facts->lacks_gpu)
        return message_set(unfit, "a rank has no GPU");
    if (name == GPUSOLVE_TRANSPORT_NCCL && facts->shares_gpu)
        return message_set(unfit, "ranks share a GPU");
    if (against_spinning(facts) && (facts->wanted || name == GPUSOLVE_TRANSPORT_NCCL))
        return message_set(unfit, "it waits in kernels, and %s", against_spinning(facts));
    if (name == GPUSOLVE_TRANSPORT_NCCL)
        return GPUSOLVE_SUCCESS;
    if (comm->info.nodes > 1)
        return message_set(unfit, "the ranks are on %d nodes", comm->info.nodes);
    return comm->peers.ranks > MOST_IPC_RANKS
               ? message_set(unfit, "there are more than %d ranks", MOST_IPC_RANKS)
               : GPUSOLVE_SUCCESS;
}

static gpusolve_wait_mode choose_waits(const struct facts *facts)
{
    return against_spinning(facts)     ? GPUSOLVE_WAIT_MEMORY
           : facts->may_wait_in_memory ? GPUSOLVE_WAIT_AUTO
                                       : GPUSOLVE_WAIT_SPIN;
}

static void note_fallback(gpusolve_comm *comm, const char *cause)
{
    char *text = comm->info.fallback;
    size_t used = strlen(text);
    (void)snprintf(text + used, sizeof comm->info.fallback - used, "%s%s", used ? "; " : "", cause);
}

static gpusolve_error adopt(gpusolve_comm *comm, const struct facts *facts,
                            const struct transport *transport)
{
    struct direct *direct = NULL;
    gpusolve_error error = check_fit(comm, facts, transport->name);
    if (!error)
        error = direct_open(comm, transport, (size_t)-facts->negated_piece_bytes,
                            choose_waits(facts), &direct);
    if (!error)
        error = prove(direct);
    if (error) {
        char cause[MESSAGE_BYTES];
        (void)snprintf(cause, sizeof cause, "%s", gpusolve_last_message());
        if (direct && transport == &transport_nccl && nccl_library.path)
            memcpy(comm->nccl_failure, cause, sizeof cause);
        if (direct && direct->watch)
            direct_set_failed(direct);
        direct_close(direct);
        return message_set(error, "the %s transport cannot be used: %s",
                           gpusolve_transport_name(transport->name), cause);
    }
    watchdog_set_timeout(direct, comm->info.timeout);
    progress_set_alarm(comm->progress, &direct->watch->has_failed);
    direct->is_proved = true;
    comm->direct = direct;
    if (direct->waits != GPUSOLVE_WAIT_MEMORY)
        comm->info.transport = transport->name;
    return GPUSOLVE_SUCCESS;
}

gpusolve_error choose_transport(gpusolve_comm *comm, gpusolve_transport wanted,
                                struct node_place place)
{
    struct facts facts = gather_facts(comm, wanted, place);
    comm->info.transport = GPUSOLVE_TRANSPORT_MPI;
    if (facts.wanted != -facts.negated_wanted)
        return message_set(GPUSOLVE_ERROR_ARGUMENT, "the ranks ask for different transports");
    if (wanted == GPUSOLVE_TRANSPORT_MPI ||
        (!wanted && (facts.lacks_gpu || comm->peers.ranks == 1)))
        return GPUSOLVE_SUCCESS;
    if (wanted)
        return adopt(comm, &facts,
                     wanted == GPUSOLVE_TRANSPORT_IPC ? &transport_ipc : &transport_nccl);
    if (comm->info.nodes == 1 && adopt(comm, &facts, &transport_ipc))
        note_fallback(comm, gpusolve_last_message());
    if (!comm->direct && adopt(comm, &facts, &transport_nccl))
        note_fallback(comm, gpusolve_last_message());
    if (comm->direct && against_spinning(&facts))
        (void)snprintf(comm->info.fallback, sizeof comm->info.fallback,
                       "the ipc transport cannot be used: it waits in kernels, and %s",
                       against_spinning(&facts));
    return GPUSOLVE_SUCCESS;
}
