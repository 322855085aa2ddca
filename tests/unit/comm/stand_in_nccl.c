/* A stand-in for NCCL, on MPI. Like NCCL's kernels, its calls hold their queue until every peer has
 * come or an abort has, and its buffers may overlap only where NCCL's may. */
#include "stand_in.h"

#include <sched.h>
#include <stdatomic.h>

#include "comm/nccl_library.h"

enum { SYSTEM_ERROR = 2, MOST_MESSAGES = 16 };

bool stand_in_nccl_cannot_start;

/* They are never freed, since a queue may still hold calls after an abort. */
static struct ranks {
    MPI_Comm all;
    atomic_bool is_aborted;
} communicators[256];

enum what { SEND, RECEIVE, GROUP_END, BROADCAST, REDUCE, ALL_REDUCE, REDUCE_SCATTER, ALL_GATHER };

struct call {
    enum what what;
    const char *in;
    char *out;
    size_t count;
    int type, op, peer;
    struct ranks *ranks;
};

/* MPI works on copies, which are given up with it after an abort. */
static _Thread_local struct message {
    MPI_Request request;
    char *in, *result, *out;
    size_t out_bytes;
} messages[MOST_MESSAGES];
static _Thread_local int message_count;
static struct {
    struct ranks *ranks;
    void *stream;
} group;
static _Atomic(void *) given_up[1024];
static atomic_int given_up_count;

static void finish_messages(const struct ranks *all)
{
    for (struct message *m = messages; m < messages + message_count; m++) {
        int is_done = false;
        while (!is_done && !all->is_aborted) {
            MPI_Test(&m->request, &is_done, MPI_STATUS_IGNORE);
            sched_yield();
        }
        if (is_done && m->out_bytes > 0)
            memcpy(m->out, m->result, m->out_bytes);
        if (is_done)
            free(m->in);
        else
            given_up[given_up_count++] = m->in;
    }
    message_count = 0;
}

static void start(const struct call *c, struct message *m)
{
    size_t bytes = 0;
    enum number number = (enum number)(c->type - (c->type >= NCCL_F32));
    MPI_Datatype type = stand_in_type(number, &bytes);
    MPI_Op op = stand_in_op((struct reduction){number, (uint8_t)(MERGE_SUM + c->op)});
    MPI_Comm all = c->ranks->all;
    int count = (int)c->count;
    bytes *= c->count;
    size_t in = !c->in ? 0 : bytes * (size_t)(c->what == REDUCE_SCATTER ? ranks : 1);
    size_t out = !c->out ? 0 : bytes * (size_t)(c->what == ALL_GATHER ? ranks : 1);
    bool overlap = in && out && c->in < c->out + out && c->out < c->in + in;
    size_t own = (size_t)rank * bytes;
    check(!overlap || c->in + (in > out ? own : 0) == c->out + (out > in ? own : 0));
    *m = (struct message){.in = host_streams.allocate(in + out, false), .out = c->out};
    m->result = m->in + in;
    m->out_bytes = c->what == REDUCE && rank != c->peer ? 0 : out;
    if (in)
        memcpy(m->in, c->in, in);
    if (c->what == SEND)
        MPI_Isend(m->in, count, type, c->peer, 0, all, &m->request);
    else if (c->what == RECEIVE)
        MPI_Irecv(m->result, count, type, c->peer, 0, all, &m->request);
    else if (c->what == BROADCAST)
        MPI_Ibcast(memcpy(m->result, m->in, in), count, type, c->peer, all, &m->request);
    else if (c->what == REDUCE)
        MPI_Ireduce(m->in, m->result, count, type, op, c->peer, all, &m->request);
    else if (c->what == ALL_REDUCE)
        MPI_Iallreduce(m->in, m->result, count, type, op, all, &m->request);
    else if (c->what == REDUCE_SCATTER)
        MPI_Ireduce_scatter_block(m->in, m->result, count, type, op, all, &m->request);
    else
        MPI_Iallgather(m->in, count, type, m->result, count, type, all, &m->request);
}

static void take_call(void *opaque)
{
    const struct call *c = opaque;
    check(message_count < MOST_MESSAGES);
    if (c->what != GROUP_END && !c->ranks->is_aborted)
        start(c, &messages[message_count++]);
    if (c->what >= GROUP_END)
        finish_messages(c->ranks);
}

static int enqueue(void *stream, struct call call)
{
    group.ranks = call.ranks;
    group.stream = stream;
    stand_in_call(stream, take_call, &call, sizeof call);
    return 0;
}

static int get_unique_id(struct nccl_id *id)
{
    *id = (struct nccl_id){"from rank 0"};
    return 0;
}

static int init_rank(void **opened, int count, struct nccl_id id, int own)
{
    static size_t made;
    check(count == ranks && own == rank && strcmp(id.bytes, "from rank 0") == 0);
    check(made < COUNT_OF(communicators));
    struct ranks *all = *opened = &communicators[made++];
    MPI_Comm_dup(MPI_COMM_WORLD, &all->all);
    return stand_in_nccl_cannot_start ? SYSTEM_ERROR : 0;
}

static int end(void *all)
{
    check(!atomic_exchange(&((struct ranks *)all)->is_aborted, true));
    return 0;
}

static int get_async_error(void *all, int *error)
{
    check(!((struct ranks *)all)->is_aborted);
    return *error = 0;
}

static const char *get_error_string(int error)
{
    return error == SYSTEM_ERROR ? "unhandled system error" : "no error";
}

static int group_start(void)
{
    group.stream = NULL;
    return 0;
}

static int group_end(void)
{
    return group.stream ? enqueue(group.stream, (struct call){GROUP_END, .ranks = group.ranks}) : 0;
}

static int send_to(const void *in, size_t count, int type, int to, void *all, void *stream)
{
    return enqueue(stream, (struct call){SEND, in, NULL, count, type, 0, to, all});
}

static int receive(void *out, size_t count, int type, int from, void *all, void *stream)
{
    return enqueue(stream, (struct call){RECEIVE, NULL, out, count, type, 0, from, all});
}

static int broadcast(const void *in, void *out, size_t count, int type, int root, void *all,
                     void *stream)
{
    return enqueue(stream, (struct call){BROADCAST, in, out, count, type, 0, root, all});
}

static int reduce(const void *in, void *out, size_t count, int type, int op, int root, void *all,
                  void *stream)
{
    return enqueue(stream, (struct call){REDUCE, in, out, count, type, op, root, all});
}

static int all_reduce(const void *in, void *out, size_t count, int type, int op, void *all,
                      void *stream)
{
    return enqueue(stream, (struct call){ALL_REDUCE, in, out, count, type, op, 0, all});
}

static int reduce_scatter(const void *in, void *out, size_t count, int type, int op, void *all,
                          void *stream)
{
    return enqueue(stream, (struct call){REDUCE_SCATTER, in, out, count, type, op, 0, all});
}

static int all_gather(const void *in, void *out, size_t count, int type, void *all, void *stream)
{
    return enqueue(stream, (struct call){ALL_GATHER, in, out, count, type, 0, 0, all});
}

void stand_in_load_nccl(void)
{
    nccl = (struct nccl){get_unique_id,   init_rank,        end,         end,
                         get_async_error, get_error_string, group_start, group_end,
                         send_to,         receive,          broadcast,   reduce,
                         all_reduce,      reduce_scatter,   all_gather};
    nccl_library.is_tried = true;
    nccl_library.path = "a stand-in";
}
