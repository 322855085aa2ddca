/* The MPI transport, as the stream sees it: it copies pieces to the pool and signals, and later
 * signals and copies pieces back.
 *
 * The first half never waits for a peer, and the second is enqueued only by the wait. So the work
 * is free of deadlock even if it all runs in the order of the calls, as it does when streams share
 * a hardware queue. To keep that so, an operation that finds no room in the pool goes by way of
 * pageable memory; it does not wait for room. */
#include <stdlib.h>

#include "comm/comm.h"
#include "common/integer.h"
#include "problem/message.h"

/* Slots that a blocking operation goes round in. More would only fall out of the cache. */
enum { WIDEST_WINDOW = 6 };
/* Host memory this small may be on the stack, where an abandoned piece must not write. */
enum { SMALL_BYTES = 4096 };

static size_t slot_bytes(const struct side *side)
{
    return side->is_on_device ? side->piece_bytes : 0;
}

/* The first gap in the pool of at least `wanted` bytes, or else the largest. */
static size_t find_gap(const gpusolve_comm *comm, size_t from, size_t wanted, size_t *start)
{
    size_t largest = 0;
    for (const operation *next = comm->outstanding; largest < wanted;
         next = next->next_outstanding) {
        size_t end = next ? next->pool_start : (size_t)comm->info.pool_bytes;
        if (end > from && end - from > largest) {
            largest = end - from;
            *start = from;
        }
        if (!next)
            break;
        from = next->pool_end > from ? next->pool_end : from;
    }
    return largest;
}

static bool fits_in_payload(const gpusolve_comm *comm, const struct side *side, int64_t extent)
{
    return side->blocks * side->count * extent <= (int64_t)sizeof comm->signal->payload;
}

/* True if it must go by way of stores. A blocking operation may use slots again, unless it both
 * sends and receives: its peer may answer only after it has received everything. */
static bool place_in_pool(const gpusolve_comm *comm, operation *o, bool is_blocking)
{
    size_t each = slot_bytes(&o->in) + slot_bytes(&o->out), start = 0;
    if (each > 0 && fits_in_payload(comm, &o->in, o->extent) &&
        fits_in_payload(comm, &o->out, o->extent)) {
        o->window = 1;
        o->in.slots = o->out.slots = comm->signal->payload;
        return true;
    }
    bool may_reuse =
        is_blocking && !(o->kind == OPERATION_EXCHANGE && o->in.blocks && o->out.blocks);
    o->window = may_reuse && each > 0 ? smaller(o->pieces, WIDEST_WINDOW) : o->pieces;
    size_t wanted = (size_t)o->window * each;
    size_t room = find_gap(comm, is_blocking ? 0 : POOL_RESERVED, wanted, &start);
    bool spills = room < wanted && !may_reuse;
    if (room < wanted)
        o->window = spills ? 1 : (int64_t)(room / each);
    start = spills ? 0 : start;
    o->pool_start = start;
    o->pool_end = spills ? 0 : start + (size_t)o->window * each;
    o->in.slots = comm->pool + start;
    o->out.slots = o->in.slots + (size_t)o->window * slot_bytes(&o->in);
    return spills;
}

/* MPI takes host memory as it is, unless a piece is small, scattered or also the result. */
static bool give_store(const operation *o, struct side *side, bool spills)
{
    bool is_scattered = side->blocks > 1 && o->pieces > 1;
    bool needs_one = side->is_on_device ? spills
                                        : is_scattered || side->piece_bytes <= SMALL_BYTES ||
                                              (side == &o->in && operation_overlaps(o));
    if (!needs_one || side->piece_bytes == 0)
        return true;
    side->store = malloc((size_t)o->pieces * side->piece_bytes);
    return side->store != NULL;
}

static gpusolve_error locate(const gpusolve_comm *comm, struct side *side)
{
    return comm->calls && side->piece_bytes > 0
               ? comm->calls->is_on_device(comm->streams, side->data, &side->is_on_device)
               : GPUSOLVE_SUCCESS;
}

static gpusolve_error prepare(const gpusolve_comm *comm, operation *o, bool is_blocking,
                              bool *spills)
{
    operation_cut(o, comm->peers.ranks);
    gpusolve_error error = locate(comm, &o->in);
    if (!error)
        error = locate(comm, &o->out);
    if (error)
        return error;
    *spills = place_in_pool(comm, o, is_blocking);
    o->transfers = malloc((size_t)o->pieces * sizeof *o->transfers);
    if (!o->transfers || !give_store(o, &o->in, *spills) || !give_store(o, &o->out, *spills))
        return message_set(GPUSOLVE_ERROR_MEMORY, "no host memory for %s", o->name);
    return progress_adopt(comm->progress, o);
}

/* A step is held back, since the next may share its signal. */
struct writer {
    const gpusolve_comm *comm;
    operation *o;
    struct stream_step step;
    struct command command;
    gpusolve_error error;
};

static void flush(struct writer *w)
{
    const gpusolve_comm *comm = w->comm;
    w->step.token = progress_token(w->o, w->command);
    if (!w->error && (w->command.gives || w->command.takes)) {
        if (comm->calls)
            w->error = comm->calls->enqueue(comm->streams, &w->step);
        else
            progress_signal(comm->progress, w->step.token);
    }
    w->step = (struct stream_step){.is_aside = w->step.is_aside};
    w->command = (struct command){AMOUNT_NONE, AMOUNT_NONE};
}

static void give(struct writer *w, int64_t end)
{
    operation *o = w->o;
    while (o->given < end) {
        bool is_rest = !o->in.is_on_device && end == o->pieces;
        flush(w);
        if (o->in.is_on_device)
            w->step.before = side_copy(o, &o->in, o->given, side_slot(o, &o->in, o->given));
        w->command.gives = is_rest ? AMOUNT_ALL : AMOUNT_ONE;
        o->given = is_rest ? end : o->given + 1;
    }
}

static void take_all(struct writer *w)
{
    operation *o = w->o;
    for (int64_t piece = 0; piece < o->pieces; piece++) {
        bool is_rest = !o->out.is_on_device && o->given == o->pieces;
        if (w->command.takes)
            flush(w);
        w->command.takes = is_rest ? AMOUNT_ALL : AMOUNT_ONE;
        if (is_rest)
            break;
        if (o->out.is_on_device)
            w->step.after = side_copy(o, &o->out, piece, side_slot(o, &o->out, piece));
        give(w, smaller(o->given + 1, o->pieces));
    }
    flush(w);
}

static void order_streams(struct writer *w, bool second_waits)
{
    if (!w->error && w->comm->calls && w->step.is_aside)
        w->error = w->comm->calls->order(w->comm->streams, second_waits);
}

/* Half an operation on the stream leaves this rank out of step with the others. */
static gpusolve_error conclude(const struct writer *w)
{
    if (w->error)
        progress_fail(w->comm->progress, "on rank %d, %s could not be enqueued: %s",
                      w->comm->peers.rank, w->o->name, gpusolve_last_message());
    return w->error ? w->error : progress_status(w->comm->progress);
}

static gpusolve_error enqueue_start(gpusolve_comm *comm, const operation *described,
                                    gpusolve_request **request)
{
    operation *o = malloc(sizeof *o);
    if (!o)
        return message_set(GPUSOLVE_ERROR_MEMORY, "no host memory for %s", described->name);
    *o = *described;
    o->owners = 1;
    /* A call that returns an error leaves no request to wait for. */
    bool is_blocking = !request || progress_status(comm->progress), spills = false;
    gpusolve_error error = prepare(comm, o, is_blocking, &spills);
    if (error) {
        operation_release(o);
        return error;
    }
    /* While requests are outstanding, the second stream keeps all signals in one order. */
    struct writer w = {comm, o, .step.is_aside = !is_blocking || comm->outstanding};
    order_streams(&w, true);
    give(&w, spills ? o->pieces : o->window);
    if (is_blocking) {
        take_all(&w);
        order_streams(&w, false);
    }
    flush(&w);
    if (!is_blocking && !w.error) {
        *request = o;
        return GPUSOLVE_SUCCESS;
    }
    /* The operation before this one is likely to signal about now. */
    if (comm->helps && !o->is_captured)
        progress_help(comm->progress,
                      (struct help){.spared = 1, .longest = 1e-3, .patience = 300e-6});
    error = conclude(&w);
    operation_release(o);
    return error;
}

static gpusolve_error enqueue_wait(gpusolve_comm *comm, operation *request)
{
    struct writer w = {comm, request, .step.is_aside = true};
    take_all(&w);
    order_streams(&w, false);
    return conclude(&w);
}

const struct transport transport_mpi = {.start = enqueue_start, .wait = enqueue_wait};
