/* The host does what the kernels of the transports do. Shared memory is a file without a name. */
#include "stand_in.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "problem/message.h"

#define LOAD(word) __atomic_load_n(&(word), __ATOMIC_ACQUIRE)
#define STORE(word, value) __atomic_store_n(&(word), value, __ATOMIC_RELEASE)

enum defect stand_in_ipc_defect;

/* On the page before the memory. */
enum { HEAD_BYTES = 4096 };
struct head {
    size_t bytes;
    int file;
};

static struct head *head_of(void *memory)
{
    return (struct head *)((char *)memory - HEAD_BYTES);
}

static void *map(int file)
{
    char *start =
        mmap(NULL, (size_t)lseek(file, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    check(start != MAP_FAILED);
    return start + HEAD_BYTES;
}

static gpusolve_error open_direct(void *streams, size_t bytes, void **memory, void **stream)
{
    int file = memfd_create("pool", MFD_CLOEXEC);
    check(file >= 0 && ftruncate(file, (off_t)(HEAD_BYTES + bytes)) == 0);
    *memory = map(file);
    *head_of(*memory) = (struct head){HEAD_BYTES + bytes, file};
    *stream = stand_in_third_queue(streams);
    return GPUSOLVE_SUCCESS;
}

static void detach(void *streams, void *memory)
{
    (void)streams;
    check(munmap(head_of(memory), head_of(memory)->bytes) == 0);
}

static void close_direct(void *streams, void *memory, void *stream)
{
    (void)stream;
    if (!memory)
        return;
    close(head_of(memory)->file);
    detach(streams, memory);
}

static gpusolve_error share(void *streams, void *memory, struct memory_handle *handle)
{
    (void)streams;
    snprintf(handle->bytes, sizeof handle->bytes, "/proc/%d/fd/%d", getpid(),
             head_of(memory)->file);
    return GPUSOLVE_SUCCESS;
}

static gpusolve_error attach(void *streams, const struct memory_handle *handle, void **memory)
{
    (void)streams;
    if (stand_in_ipc_defect == HIDES_PEERS)
        return message_set(GPUSOLVE_ERROR_DEVICE, "the peer is hidden");
    int file = open(handle->bytes, O_RDWR);
    check(file >= 0);
    *memory = map(file);
    close(file);
    return GPUSOLVE_SUCCESS;
}

MPI_Datatype stand_in_type(enum number number, size_t *bytes)
{
    const MPI_Datatype types[] = {MPI_INT8_T,  MPI_UINT8_T,   MPI_INT32_T,   MPI_UINT32_T,
                                  MPI_INT64_T, MPI_UINT64_T,  MPI_FLOAT,     MPI_DOUBLE,
                                  MPI_2INT,    MPI_FLOAT_INT, MPI_DOUBLE_INT};
    *bytes = (size_t[]){1, 1, 4, 4, 8, 8, 4, 8, 8, 8, 16}[number];
    return types[number];
}

MPI_Op stand_in_op(struct reduction reduction)
{
    const MPI_Op ops[] = {MPI_OP_NULL, MPI_SUM,  MPI_PROD, MPI_MAX,
                          MPI_MIN,     MPI_BAND, MPI_BOR,  MPI_BXOR};
    if (reduction.number >= NUMBER_I32_INDEX)
        return reduction.merge == MERGE_MAX ? MPI_MAXLOC : MPI_MINLOC;
    return ops[reduction.merge];
}

static void give_out(const struct combine_step *step, bool fails)
{
    size_t element = 0;
    MPI_Datatype type = stand_in_type(step->reduction.number, &element);
    for (int k = 0; k < step->sources; k++) {
        size_t start = step->reduction.merge ? 0 : (size_t)k * step->pitch;
        size_t room = start < step->end ? step->end - start : 0;
        size_t bytes = step->bytes < room ? step->bytes : room;
        if (fails)
            memset(step->to + start, 0xff, bytes);
        else if (k > 0 && step->reduction.merge)
            MPI_Reduce_local(step->from[k], step->to, (int)(bytes / element), type,
                             stand_in_op(step->reduction));
        else if (bytes > 0)
            memcpy(step->to + start, step->from[k], bytes);
    }
}

static bool is_beside_request(const struct guard *g)
{
    return g->is_captured && g->counts->requests != 0;
}

static bool has_failed(const struct guard *g)
{
    return g->counts->has_failed || (g->asks_host && LOAD(g->watch->has_failed));
}

static void report(const struct guard *g, enum kernel_fault fault, int peer)
{
    STORE(g->watch->label, g->label);
    STORE(g->watch->peer, (uint32_t)peer);
    STORE(g->watch->fault, fault);
    while (!LOAD(g->watch->has_failed))
        usleep(1000);
}

/* A peer's block follows the stamp, which is written last. */
static uint64_t *inbox(const struct trade_step *step, int owner, int sender)
{
    size_t half = step->guard.counts->trades % 2;
    return step->inboxes[owner] +
           (half * (size_t)step->ranks + (size_t)sender) * (size_t)INBOX_WORDS(step->ranks);
}

static bool hears_from(const struct trade_step *step, int peer)
{
    struct host_watch *watch = step->guard.watch;
    uint64_t *stamp = inbox(step, step->rank, peer), first = LOAD(watch->clock);
    while (!LOAD(*stamp) && !LOAD(watch->has_failed) &&
           LOAD(watch->clock) - first <= LOAD(watch->timeout))
        sched_yield();
    uint64_t found = __atomic_exchange_n(stamp, 0, __ATOMIC_ACQUIRE);
    if (found != step->stamp)
        report(&step->guard, found ? FAULT_MISMATCH : FAULT_STALL, peer);
    return found == step->stamp;
}

static void take_trade(void *opaque)
{
    const struct trade_step *step = opaque;
    const struct guard *g = &step->guard;
    bool fails = has_failed(g) || is_beside_request(g);
    if (is_beside_request(g))
        report(g, FAULT_GRAPH, 0);
    struct combine_step out = {.reduction = step->reduction,
                               .to = step->out,
                               .pitch = step->out_pitch,
                               .bytes = step->bytes,
                               .end = SIZE_MAX};
    check(step->bytes <= 4 * (size_t)INBOX_WORDS(step->ranks));
    for (int peer = 0; !fails && peer < step->ranks; peer++) {
        uint64_t *theirs = inbox(step, peer, step->rank);
        if (step->gives >> peer & 1)
            memcpy(theirs + 1, step->in + (size_t)peer * step->in_pitch, step->bytes);
        STORE(*theirs, step->stamp);
    }
    for (int peer = 0; peer < step->ranks; peer++) {
        fails = fails || !hears_from(step, peer);
        if (step->takes >> peer & 1)
            out.from[out.sources++] = (char *)(inbox(step, step->rank, peer) + 1);
    }
    give_out(&out, fails);
    g->counts->trades++;
    g->counts->has_failed = fails;
}

static void take_combination(void *opaque)
{
    const struct combine_step *step = opaque;
    bool fails = step->guard.counts->has_failed || is_beside_request(&step->guard);
    if (step->is_output && stand_in_ipc_defect == READS_STALE_MEMORY)
        return;
    if (!fails || step->is_output)
        give_out(step, fails);
}

static void take_mark(void *opaque)
{
    const struct mark_step *step = opaque;
    const struct guard *g = &step->guard;
    if (step->requests) {
        g->counts->requests += (uint32_t)step->requests;
        return;
    }
    if (is_beside_request(g))
        report(g, FAULT_GRAPH, 0);
    STORE(g->watch->label, g->label);
    STORE(g->watch->marks, ++g->counts->marks);
    g->counts->has_failed |= LOAD(g->watch->has_failed);
    if (step->bytes > 0 && g->counts->has_failed)
        memset(step->out, 0xff, step->bytes);
}

static void take_copy(void *lines)
{
    line_copy_on_host(lines);
}

#define ENQUEUER(name, type, call)                                                                 \
    static gpusolve_error name(void *streams, void *stream, const type *step)                      \
    {                                                                                              \
        (void)streams;                                                                             \
        stand_in_call(stream, call, step, sizeof *step);                                           \
        return GPUSOLVE_SUCCESS;                                                                   \
    }
ENQUEUER(trade, struct trade_step, take_trade)
ENQUEUER(combine, struct combine_step, take_combination)
ENQUEUER(mark, struct mark_step, take_mark)
ENQUEUER(copy, struct line_copy, take_copy)

struct host_call {
    void (*function)(void *);
    void *argument;
};

static void take_call(void *opaque)
{
    const struct host_call *call = opaque;
    call->function(call->argument);
}

static gpusolve_error call(void *streams, void *stream, void (*function)(void *), void *argument)
{
    (void)streams;
    stand_in_call(stream, take_call, &(struct host_call){function, argument},
                  sizeof(struct host_call));
    return GPUSOLVE_SUCCESS;
}

static void forget(void *streams, void *event)
{
    (void)streams;
    free(event);
}

static gpusolve_error visit(void *streams, gpusolve_error (*function)(void *, int), void *argument)
{
    (void)streams;
    return function(argument, 0);
}

const struct direct_calls stand_in_direct = {.open = open_direct,
                                             .close = close_direct,
                                             .share = share,
                                             .attach = attach,
                                             .detach = detach,
                                             .trade = trade,
                                             .combine = combine,
                                             .mark = mark,
                                             .copy = copy,
                                             .call = call,
                                             .record = stand_in_record,
                                             .await = stand_in_await,
                                             .forget = forget,
                                             .synchronize = stand_in_synchronize,
                                             .visit = visit};
