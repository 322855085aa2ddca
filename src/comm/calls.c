/* The public operations. Each says what this rank gives and gets, which is then checked. */
#include <inttypes.h>

#include "comm/comm.h"
#include "comm/reduction.h"
#include "problem/message.h"

enum { NO_ROOT = -1, LARGEST_EXTENT = 64 };

struct call {
    gpusolve_comm *comm;
    operation o;
    gpusolve_error error;
};

static gpusolve_error measure_type(operation *o)
{
    int integers = 0, addresses = 0, types = 0, combiner = MPI_UNDEFINED;
    MPI_Aint lower = 0, extent = 0;
    if (o->type != MPI_DATATYPE_NULL)
        MPI_Type_get_envelope(o->type, &integers, &addresses, &types, &combiner);
    if (combiner == MPI_COMBINER_NAMED)
        MPI_Type_get_extent(o->type, &lower, &extent);
    o->extent = extent;
    return extent > 0 && extent <= LARGEST_EXTENT
               ? GPUSOLVE_SUCCESS
               : message_set(GPUSOLVE_ERROR_ARGUMENT, "%s takes only MPI's predefined types",
                             o->name);
}

static struct call begin(gpusolve_comm *comm, const char *name, enum operation_kind kind,
                         MPI_Datatype type, gpusolve_request **request)
{
    struct call call = {
        comm,
        {.name = name, .kind = kind, .type = type, .op = MPI_OP_NULL, .root = NO_ROOT},
        GPUSOLVE_SUCCESS};
    if (request)
        *request = NULL;
    call.error = comm ? measure_type(&call.o)
                      : message_set(GPUSOLVE_ERROR_ARGUMENT, "%s: the communicator is NULL", name);
    return call;
}

static int ranks_of(const struct call *call)
{
    return call->comm ? call->comm->peers.ranks : 1;
}

static void check_rank(struct call *call, const char *role, int rank)
{
    if (!call->error && (rank < 0 || rank >= ranks_of(call)))
        call->error =
            message_set(GPUSOLVE_ERROR_ARGUMENT, "%s: the %s is %d, but the ranks are 0 to %d",
                        call->o.name, role, rank, ranks_of(call) - 1);
}

/* Returns whether this rank is the root. */
static bool set_root(struct call *call, int root)
{
    check_rank(call, "root", root);
    call->o.root = root;
    return !call->error && root == call->comm->peers.rank;
}

/* A bad pair would otherwise end the program from the progress thread. */
static void set_op(struct call *call, MPI_Op op)
{
    gpusolve_comm *comm = call->comm;
    call->o.op = op;
    call->o.reduction = reduction_of(call->o.type, op, call->o.extent);
    if (call->error || (op == comm->tried_op && call->o.type == comm->tried_type))
        return;
    _Alignas(16) char in[LARGEST_EXTENT] = {0}, out[LARGEST_EXTENT];
    if (op == MPI_OP_NULL || op == MPI_REPLACE || op == MPI_NO_OP ||
        MPI_Allreduce(in, out, 1, call->o.type, op, comm->alone) != MPI_SUCCESS) {
        call->error = message_set(GPUSOLVE_ERROR_ARGUMENT,
                                  "%s: MPI has no such reduction for this type", call->o.name);
        return;
    }
    comm->tried_op = op;
    comm->tried_type = call->o.type;
}

static void set_side(struct call *call, struct side *side, const void *data, int64_t count,
                     int blocks)
{
    const char *name = call->o.name, *role = side == &call->o.in ? "send" : "receive";
    if (call->error)
        return;
    if (count < 0 || count > INT64_MAX / LARGEST_EXTENT / ranks_of(call))
        call->error = message_set(GPUSOLVE_ERROR_ARGUMENT,
                                  "%s: the count %" PRId64 " is negative or larger than any memory",
                                  name, count);
    else if (data == MPI_IN_PLACE)
        call->error = message_set(GPUSOLVE_ERROR_ARGUMENT,
                                  "%s: the %s buffer cannot be MPI_IN_PLACE here", name, role);
    else if (!data && count > 0)
        call->error = message_set(GPUSOLVE_ERROR_ARGUMENT, "%s: the %s buffer is NULL", name, role);
    *side = (struct side){.data = (char *)data, .count = count, .blocks = blocks};
}

static void set_peer(struct call *call, struct side *side, const void *data, int64_t count,
                     int peer, int tag)
{
    if (peer == MPI_PROC_NULL)
        return;
    check_rank(call, side == &call->o.in ? "destination" : "source", peer);
    if (!call->error && (tag < 0 || tag > call->comm->largest_tag))
        call->error = message_set(GPUSOLVE_ERROR_ARGUMENT, "%s: the tag is %d, outside 0 to %d",
                                  call->o.name, tag, call->comm->largest_tag);
    set_side(call, side, data, count, 1);
    side->peer = peer;
    side->tag = tag;
}

/* In place, this rank's input is its own block of the output, or all of that. */
static void set_input(struct call *call, const void *send, int64_t count, int blocks)
{
    const struct side *out = &call->o.out;
    if (!call->error && send == MPI_IN_PLACE && out->blocks > 0)
        send = out->blocks > blocks && count > 0
                   ? out->data + call->comm->peers.rank * count * call->o.extent
                   : out->data;
    set_side(call, &call->o.in, send, count, blocks);
}

static gpusolve_error start(struct call *call, gpusolve_request **request)
{
    return call->error ? call->error : transport_start(call->comm, &call->o, request);
}

gpusolve_error gpusolve_send(gpusolve_comm *comm, const void *send, int64_t count,
                             MPI_Datatype type, int to, int tag, gpusolve_request **request)
{
    struct call call = begin(comm, __func__, OPERATION_EXCHANGE, type, request);
    set_peer(&call, &call.o.in, send, count, to, tag);
    return start(&call, request);
}

gpusolve_error gpusolve_recv(gpusolve_comm *comm, void *receive, int64_t count, MPI_Datatype type,
                             int from, int tag, gpusolve_request **request)
{
    struct call call = begin(comm, __func__, OPERATION_EXCHANGE, type, request);
    set_peer(&call, &call.o.out, receive, count, from, tag);
    return start(&call, request);
}

gpusolve_error gpusolve_sendrecv(gpusolve_comm *comm, const void *send, int64_t send_count, int to,
                                 int send_tag, void *receive, int64_t receive_count, int from,
                                 int receive_tag, MPI_Datatype type, gpusolve_request **request)
{
    struct call call = begin(comm, __func__, OPERATION_EXCHANGE, type, request);
    set_peer(&call, &call.o.out, receive, receive_count, from, receive_tag);
    set_peer(&call, &call.o.in, send == MPI_IN_PLACE ? receive : send, send_count, to, send_tag);
    return start(&call, request);
}

gpusolve_error gpusolve_barrier(gpusolve_comm *comm, gpusolve_request **request)
{
    struct call call = begin(comm, __func__, OPERATION_BARRIER, MPI_BYTE, request);
    return start(&call, request);
}

gpusolve_error comm_bcast(gpusolve_comm *comm, enum placement placement, void *buffer,
                          int64_t count, MPI_Datatype type, int root, gpusolve_request **request)
{
    struct call call = begin(comm, "gpusolve_bcast", OPERATION_BCAST, type, request);
    call.o.placement = placement;
    set_side(&call, set_root(&call, root) ? &call.o.in : &call.o.out, buffer, count, 1);
    return start(&call, request);
}

gpusolve_error gpusolve_bcast(gpusolve_comm *comm, void *buffer, int64_t count, MPI_Datatype type,
                              int root, gpusolve_request **request)
{
    return comm_bcast(comm, PLACED_ANYWHERE, buffer, count, type, root, request);
}

gpusolve_error gpusolve_reduce(gpusolve_comm *comm, const void *send, void *receive, int64_t count,
                               MPI_Datatype type, MPI_Op op, int root, gpusolve_request **request)
{
    struct call call = begin(comm, __func__, OPERATION_REDUCE, type, request);
    set_op(&call, op);
    if (set_root(&call, root))
        set_side(&call, &call.o.out, receive, count, 1);
    set_input(&call, send, count, 1);
    return start(&call, request);
}

gpusolve_error gpusolve_allreduce(gpusolve_comm *comm, const void *send, void *receive,
                                  int64_t count, MPI_Datatype type, MPI_Op op,
                                  gpusolve_request **request)
{
    struct call call = begin(comm, __func__, OPERATION_ALLREDUCE, type, request);
    set_op(&call, op);
    set_side(&call, &call.o.out, receive, count, 1);
    set_input(&call, send, count, 1);
    return start(&call, request);
}

gpusolve_error comm_allreduce_on_host(gpusolve_comm *comm, void *values, int64_t count,
                                      MPI_Datatype type, MPI_Op op)
{
    struct call call = begin(comm, "gpusolve_allreduce", OPERATION_ALLREDUCE, type, NULL);
    call.o.placement = PLACED_ON_HOST;
    set_op(&call, op);
    set_side(&call, &call.o.out, values, count, 1);
    set_input(&call, MPI_IN_PLACE, count, 1);
    return start(&call, NULL);
}

gpusolve_error gpusolve_gather(gpusolve_comm *comm, const void *send, void *receive, int64_t count,
                               MPI_Datatype type, int root, gpusolve_request **request)
{
    struct call call = begin(comm, __func__, OPERATION_GATHER, type, request);
    if (set_root(&call, root))
        set_side(&call, &call.o.out, receive, count, ranks_of(&call));
    set_input(&call, send, count, 1);
    return start(&call, request);
}

gpusolve_error gpusolve_scatter(gpusolve_comm *comm, const void *send, void *receive, int64_t count,
                                MPI_Datatype type, int root, gpusolve_request **request)
{
    struct call call = begin(comm, __func__, OPERATION_SCATTER, type, request);
    bool is_root = set_root(&call, root);
    if (is_root)
        set_side(&call, &call.o.in, send, count, ranks_of(&call));
    /* A root in place leaves its block where it is, and its buffer may be read-only. */
    if (!is_root || receive != MPI_IN_PLACE)
        set_side(&call, &call.o.out, receive, count, 1);
    return start(&call, request);
}

gpusolve_error gpusolve_allgather(gpusolve_comm *comm, const void *send, void *receive,
                                  int64_t count, MPI_Datatype type, gpusolve_request **request)
{
    struct call call = begin(comm, __func__, OPERATION_ALLGATHER, type, request);
    set_side(&call, &call.o.out, receive, count, ranks_of(&call));
    set_input(&call, send, count, 1);
    return start(&call, request);
}

gpusolve_error gpusolve_reduce_scatter(gpusolve_comm *comm, const void *send, void *receive,
                                       int64_t count, MPI_Datatype type, MPI_Op op,
                                       gpusolve_request **request)
{
    struct call call = begin(comm, __func__, OPERATION_REDUCE_SCATTER, type, request);
    set_op(&call, op);
    set_side(&call, &call.o.out, receive, count, 1);
    set_input(&call, send, count, ranks_of(&call));
    return start(&call, request);
}

gpusolve_error gpusolve_alltoall(gpusolve_comm *comm, const void *send, void *receive,
                                 int64_t count, MPI_Datatype type, gpusolve_request **request)
{
    struct call call = begin(comm, __func__, OPERATION_ALLTOALL, type, request);
    set_side(&call, &call.o.out, receive, count, ranks_of(&call));
    set_input(&call, send, count, ranks_of(&call));
    return start(&call, request);
}
