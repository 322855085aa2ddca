#include "comm/direct.h"

#include <stdlib.h>

#include "common/integer.h"
#include "common/layout.h"

enum { WATCH_BYTES = 256, BOUNCE_BYTES = 2 << 20 };

struct host_copy {
    void *to;
    const void *from;
    size_t bytes;
    bool is_captured;
    struct host_copy *next;
};

static size_t lay_out(struct direct *direct, void *base)
{
    struct layout layout = {base, 0};
    direct->pool = layout_take(&layout, direct->transport->pool_bytes(direct));
    direct->counts = layout_take(&layout, sizeof *direct->counts);
    direct->staged_in = layout_take(&layout, direct->piece_bytes);
    direct->staged_out = layout_take(&layout, direct->piece_bytes);
    return layout.size;
}

static gpusolve_error allocate(struct direct *direct)
{
    void *pinned = NULL;
    gpusolve_error error =
        gpusolve_host_alloc(direct->comm->context, WATCH_BYTES + BOUNCE_BYTES, &pinned);
    if (error)
        return error;
    direct->watch = memset(pinned, 0, WATCH_BYTES);
    direct->bounce = (char *)pinned + WATCH_BYTES;
    error = direct->calls->open(direct->comm->streams, lay_out(direct, NULL), &direct->memory,
                                &direct->side_stream);
    lay_out(direct, direct->memory);
    return error;
}

gpusolve_error direct_open(gpusolve_comm *comm, const struct transport *transport,
                           size_t piece_bytes, gpusolve_wait_mode waits, struct direct **opened)
{
    struct direct *direct = *opened = malloc(sizeof *direct);
    if (!direct)
        return comm_agree(comm, message_set(GPUSOLVE_ERROR_MEMORY, "no memory for a transport"));
    *direct = (struct direct){.comm = comm,
                              .transport = transport,
                              .calls = comm->calls->direct,
                              .ranks = MPI_COMM_NULL,
                              .piece_bytes = piece_bytes,
                              .waits = waits};
    gpusolve_error error = comm_agree(comm, allocate(direct));
    if (!error && MPI_Comm_dup(comm->peers.collectives, &direct->ranks) != MPI_SUCCESS)
        error = message_set(GPUSOLVE_ERROR_COMM, "MPI could not duplicate the communicator");
    if (!error)
        error = transport->open(direct);
    return error ? error : comm_agree(comm, watchdog_start(direct));
}

void direct_close(struct direct *direct)
{
    if (!direct)
        return;
    gpusolve_comm *comm = direct->comm;
    watchdog_stop(direct);
    progress_set_alarm(comm->progress, NULL);
    bool is_free = direct->ranks == MPI_COMM_NULL || direct->transport->close(direct);
    direct->calls->close(comm->streams, is_free ? direct->memory : NULL, direct->side_stream);
    if (is_free && direct->ranks != MPI_COMM_NULL)
        MPI_Comm_free(&direct->ranks);
    if (is_free && direct->watch)
        gpusolve_host_free(comm->context, direct->watch);
    for (struct host_copy *copy; (copy = direct->captured_copies); free(copy))
        direct->captured_copies = copy->next;
    free(direct);
}

static void copy_on_host(void *opaque)
{
    struct host_copy *copy = opaque;
    memcpy(copy->to, copy->from, copy->bytes);
    if (!copy->is_captured)
        free(copy);
}

static gpusolve_error enqueue_host_copy(struct direct *direct, const struct piece *piece, void *to,
                                        const void *from, size_t bytes)
{
    bool is_captured = piece->o->is_captured;
    struct host_copy *copy = malloc(sizeof *copy);
    if (!copy)
        return message_set(GPUSOLVE_ERROR_MEMORY, "no host memory for %s", piece->o->name);
    *copy = (struct host_copy){to, from, bytes, is_captured, direct->captured_copies};
    gpusolve_error error =
        direct->calls->call(direct->comm->streams, piece->stream, copy_on_host, copy);
    if (error)
        free(copy);
    else if (is_captured)
        direct->captured_copies = copy;
    return error;
}

/* CUDA's own copies of pageable memory are not in stream order. */
static gpusolve_error bounce(struct direct *direct, const struct piece *piece, char *to,
                             const char *from, size_t bytes, bool is_input)
{
    struct line_copy pinned = {.to = is_input ? to : direct->bounce,
                               .from = is_input ? direct->bounce : from,
                               .bytes = bytes,
                               .lines = 1};
    gpusolve_error error =
        is_input ? enqueue_host_copy(direct, piece, direct->bounce, from, bytes) : GPUSOLVE_SUCCESS;
    if (!error)
        error = direct->calls->copy(direct->comm->streams, piece->stream, &pinned);
    return error || is_input ? error : enqueue_host_copy(direct, piece, to, direct->bounce, bytes);
}

/* Between the caller's blocks, from this offset in each, and the side's place on the device. */
static gpusolve_error stage(struct direct *direct, const struct piece *piece,
                            const struct side *side, size_t offset)
{
    bool is_input = side == &piece->o->in;
    size_t pitch = (size_t)(side->count * piece->o->extent), bytes = piece->bytes;
    size_t lines = (size_t)side->blocks;
    if (pitch == bytes) {
        bytes *= lines;
        lines = 1;
    }
    char *own = side->data + offset;
    struct line_copy copy =
        is_input ? (struct line_copy){direct->staged_in, own, bytes, pitch, bytes, lines}
                 : (struct line_copy){own, direct->staged_out, pitch, bytes, bytes, lines};
    if (side->is_on_device)
        return direct->calls->copy(direct->comm->streams, piece->stream, &copy);
    gpusolve_error error = GPUSOLVE_SUCCESS;
    for (size_t line = 0; line < lines; line++)
        for (size_t done = 0; !error && done < bytes; done += BOUNCE_BYTES)
            error = bounce(direct, piece, (char *)copy.to + line * copy.to_pitch + done,
                           (const char *)copy.from + line * copy.from_pitch + done,
                           (size_t)smaller((int64_t)(bytes - done), BOUNCE_BYTES), is_input);
    return error;
}

static bool is_staged(const struct direct *direct, const operation *o, const struct side *side,
                      bool is_cut)
{
    if (side->blocks == 0 || !side->is_on_device)
        return side->blocks > 0;
    bool is_overwritten = side == &o->in && o->kind != OPERATION_SCATTER && operation_overlaps(o);
    return direct->transport->wants_packed && side->blocks > 1 && (is_cut || is_overwritten);
}

static struct guard guard_of(const struct direct *direct, const operation *o)
{
    return (struct guard){.counts = direct->counts,
                          .watch = direct->watch,
                          .label = watchdog_label(o),
                          .is_captured = o->is_captured,
                          .asks_host = o->is_captured ||
                                       !progress_is_idle(direct->comm->progress) ||
                                       direct_has_failed(direct)};
}

gpusolve_error direct_enqueue(struct direct *direct, const operation *o, void *stream)
{
    size_t whole = (size_t)(operation_count(o) * o->extent), offset = 0;
    int64_t across = o->extent * (o->kind >= OPERATION_GATHER ? direct->comm->peers.ranks : 1);
    int64_t step = (int64_t)direct->piece_bytes / across;
    size_t most = (size_t)((step > PACK_BYTES ? step - step % PACK_BYTES : step) * o->extent);
    bool stages_in = is_staged(direct, o, &o->in, whole > most);
    bool stages_out = is_staged(direct, o, &o->out, whole > most);
    struct piece piece = {.o = o, .stream = stream, .guard = guard_of(direct, o)};
    gpusolve_error error = GPUSOLVE_SUCCESS;
    do {
        piece.bytes = whole - offset < most ? whole - offset : most;
        piece.in = stages_in ? direct->staged_in : o->in.blocks ? o->in.data + offset : NULL;
        piece.out = stages_out ? direct->staged_out : o->out.blocks ? o->out.data + offset : NULL;
        piece.in_pitch = stages_in ? piece.bytes : whole;
        piece.out_pitch = stages_out ? piece.bytes : whole;
        if (stages_in)
            error = stage(direct, &piece, &o->in, offset);
        if (!error)
            error = direct->transport->move(direct, &piece);
        if (!error && stages_out)
            error = stage(direct, &piece, &o->out, offset);
        offset += piece.bytes;
    } while (!error && offset < whole);
    return error;
}

static gpusolve_error locate(const gpusolve_comm *comm, operation *o)
{
    gpusolve_error error = GPUSOLVE_SUCCESS;
    if (o->in.blocks)
        error = comm->calls->is_on_device(comm->streams, o->in.data, &o->in.is_on_device);
    o->out.is_on_device = o->in.is_on_device;
    if (!error && o->out.blocks && o->out.data != o->in.data)
        error = comm->calls->is_on_device(comm->streams, o->out.data, &o->out.is_on_device);
    return error;
}

/* So that a graph can tell that it runs beside a request. */
static gpusolve_error count_request(struct direct *direct, const operation *o, int change)
{
    struct mark_step step = {.guard = guard_of(direct, o), .requests = change};
    return direct->has_captured && !o->is_captured
               ? direct->calls->mark(direct->comm->streams, direct->comm->stream, &step)
               : GPUSOLVE_SUCCESS;
}

static gpusolve_error start_aside(struct direct *direct, operation *o)
{
    const gpusolve_comm *comm = direct->comm;
    void *ready = NULL;
    gpusolve_error error = count_request(direct, o, 1);
    if (!error)
        error = direct->calls->record(comm->streams, comm->stream, &ready);
    if (!error)
        error = direct->calls->await(comm->streams, direct->side_stream, ready);
    direct->calls->forget(comm->streams, ready);
    if (!error)
        error = direct_enqueue(direct, o, direct->side_stream);
    if (!error)
        error = direct->calls->record(comm->streams, direct->side_stream, &o->event);
    if (!error)
        direct->last_request = o->event;
    return error;
}

/* Any collective may wait for all ranks to start it, and by then they have started those before. */
static gpusolve_error start_in_line(struct direct *direct, const operation *o)
{
    const gpusolve_comm *comm = direct->comm;
    gpusolve_error error = direct->last_request ? direct->calls->await(comm->streams, comm->stream,
                                                                       direct->last_request)
                                                : GPUSOLVE_SUCCESS;
    direct->last_request = NULL;
    return error ? error : direct_enqueue(direct, o, comm->stream);
}

/* Half an operation on the stream leaves this rank out of step with the others. */
static gpusolve_error conclude(const gpusolve_comm *comm, const operation *o, gpusolve_error error)
{
    if (error)
        progress_fail(comm->progress, "on rank %d, %s could not be enqueued: %s", comm->peers.rank,
                      o->name, gpusolve_last_message());
    return error ? error : gpusolve_comm_status(comm);
}

gpusolve_error direct_start(gpusolve_comm *comm, const operation *described,
                            gpusolve_request **request)
{
    operation o = *described;
    gpusolve_error error = locate(comm, &o);
    if (error)
        return error;
    comm->direct->has_captured |= o.is_captured;
    if (!request)
        return conclude(comm, &o, start_in_line(comm->direct, &o));
    operation *kept = malloc(sizeof *kept);
    if (!kept)
        return message_set(GPUSOLVE_ERROR_MEMORY, "no host memory for %s", o.name);
    *kept = o;
    kept->owners = 1;
    error = start_aside(comm->direct, kept);
    if (!error) {
        *request = kept;
        return GPUSOLVE_SUCCESS;
    }
    free(kept);
    return conclude(comm, &o, error);
}

gpusolve_error direct_wait(gpusolve_comm *comm, operation *request)
{
    struct direct *direct = comm->direct;
    gpusolve_error error = direct->calls->await(comm->streams, comm->stream, request->event);
    if (direct->last_request == request->event)
        direct->last_request = NULL;
    direct->calls->forget(comm->streams, request->event);
    return conclude(comm, request, error ? error : count_request(direct, request, -1));
}
