#include "comm/progress.h"

#include <math.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "comm/backoff.h"
#include "comm/waiting.h"
#include "common/clock.h"
#include "problem/message.h"

enum { AMOUNT_BITS = 2, MOST_OPERATIONS = 1 << (32 - 2 * AMOUNT_BITS) };

/* Calls this many seconds apart are a run, and the next is likely to come as soon. */
static const double RUN_OF_CALLS = 150e-6;

struct entry {
    operation *operation;
    uint32_t next_free;
};

struct progress {
    struct peers peers;
    struct host_signal *signal;
    double timeout;
    pthread_t thread;

    pthread_mutex_t lock;
    pthread_cond_t called, answered;
    struct entry *table; /* by id; 0 is no operation's */
    uint32_t table_size, first_free;
    atomic_long adopted, captured;
    atomic_bool is_stopping, is_signalled_by_host, has_failed;
    char failure[MESSAGE_BYTES];
    uint32_t *alarm;
    double last_help;              /* the caller's own */
    _Atomic double relieved_until; /* the caller is expected to do the work till then */

    /* For whoever holds this: the thread, or a caller that helps. */
    pthread_mutex_t serving;
    operation *active;
    long under_way; /* begun and not retired, outside graphs */
    bool has_abandoned;
    double last_news;
    struct {
        operation *operation; /* NULL if no signal is being answered */
        int64_t takes_left, done;
        double last_look, stalled;
    } command;
};

void progress_fail(struct progress *progress, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    pthread_mutex_lock(&progress->lock);
    if (!progress->has_failed)
        (void)vsnprintf(progress->failure, sizeof progress->failure, format, arguments);
    progress->has_failed = true;
    if (progress->alarm)
        __atomic_store_n(progress->alarm, 1, __ATOMIC_RELEASE);
    pthread_mutex_unlock(&progress->lock);
    va_end(arguments);
}

void progress_set_alarm(struct progress *progress, uint32_t *alarm)
{
    pthread_mutex_lock(&progress->lock);
    progress->alarm = alarm;
    pthread_mutex_unlock(&progress->lock);
}

bool progress_is_idle(const struct progress *progress)
{
    return progress->adopted == 0;
}

gpusolve_error progress_status(struct progress *progress)
{
    return progress->has_failed ? message_set(GPUSOLVE_ERROR_COMM, "%s", progress->failure)
                                : GPUSOLVE_SUCCESS;
}

static void fail_operation(struct progress *progress, const operation *o, const char *cause)
{
    char to[64] = "", from[64] = "";
    if (o->kind == OPERATION_EXCHANGE && o->in.blocks)
        (void)snprintf(to, sizeof to, " to rank %d with tag %d", o->in.peer, o->in.tag);
    if (o->kind == OPERATION_EXCHANGE && o->out.blocks)
        (void)snprintf(from, sizeof from, " from rank %d with tag %d", o->out.peer, o->out.tag);
    if (o->root >= 0)
        (void)snprintf(from, sizeof from, " with root %d", o->root);
    progress_fail(progress, "on rank %d of %d, %s%s%s %s; the communicator cannot be used any more",
                  progress->peers.rank, progress->peers.ranks, o->name, to, from, cause);
}

static void check_mpi(struct progress *progress, const operation *o, int code)
{
    char text[MPI_MAX_ERROR_STRING] = "", cause[sizeof text + 32];
    int length = 0, class = code;
    if (code == MPI_SUCCESS)
        return;
    MPI_Error_class(code, &class);
    MPI_Error_string(code, text, &length);
    (void)snprintf(cause, sizeof cause, "failed: %s",
                   class == TRANSFER_COUNTS_DIFFER ? "the ranks gave different counts" : text);
    fail_operation(progress, o, cause);
}

static void beat(struct progress *progress)
{
    __atomic_store_n(&progress->signal->heartbeat, progress->signal->heartbeat + 1,
                     __ATOMIC_RELAXED);
}

/* Tests each operation's oldest pieces, or after a failure gives them all up. */
static void advance(struct progress *progress)
{
    for (operation **link = &progress->active, *o; (o = *link);) {
        for (bool is_done = true; is_done && o->done < o->started; o->done += is_done) {
            if (progress->has_failed) {
                transfer_abandon(o, o->done);
                /* It is never freed, since MPI may write to its store. */
                o->owners++;
                progress->has_abandoned = true;
                continue;
            }
            check_mpi(progress, o, transfer_test(&progress->peers, o, o->done, &is_done));
            progress->last_news = is_done ? clock_seconds() : progress->last_news;
        }
        if (o->done == o->started)
            *link = o->next_active;
        else
            link = &o->next_active;
    }
}

static void give(struct progress *progress, operation *o)
{
    const struct side *in = &o->in;
    int64_t piece = o->started++;
    if (progress->has_failed) {
        while (progress->active)
            advance(progress);
        o->done = o->started;
        /* A late peer may yet fetch an abandoned piece from this slot. */
        if (in->is_on_device)
            memset(side_slot(o, in, piece), 0xff,
                   (size_t)(in->blocks * side_span(o, in, piece) * o->extent));
        return;
    }
    if (in->store) {
        struct line_copy packing = side_copy(o, in, piece, side_for_mpi(o, in, piece));
        if (in->is_on_device)
            memcpy(packing.to, side_slot(o, in, piece), packing.bytes * packing.lines);
        else
            line_copy_on_host(&packing);
    }
    if (o->done == piece) {
        o->next_active = progress->active;
        progress->active = o;
    }
    check_mpi(progress, o, transfer_start(&progress->peers, o, piece));
}

static void take(struct progress *progress, operation *o)
{
    const struct side *out = &o->out;
    int64_t piece = o->taken++;
    if (o->pieces > 1)
        beat(progress);
    if (side_span(o, out, piece) == 0)
        return;
    char *packed = side_for_mpi(o, out, piece);
    struct line_copy unpacking = side_copy(o, out, piece, packed);
    if (progress->has_failed)
        memset(packed, 0xff, unpacking.bytes * unpacking.lines);
    if (out->store && out->is_on_device)
        memcpy(side_slot(o, out, piece), packed, unpacking.bytes * unpacking.lines);
    else if (out->store)
        line_copy_on_host(&unpacking);
}

static void retire(struct progress *progress, operation *o)
{
    o->started = o->done = o->taken = 0;
    if (o->is_captured)
        return;
    progress->under_way--;
    pthread_mutex_lock(&progress->lock);
    progress->table[o->id] = (struct entry){NULL, progress->first_free};
    progress->first_free = o->id;
    progress->adopted--;
    pthread_mutex_unlock(&progress->lock);
    operation_release(o);
}

static int64_t pieces_in(uint32_t bits, int64_t left)
{
    enum amount amount = bits % (1 << AMOUNT_BITS);
    return amount == AMOUNT_ALL || left == 0 ? left : amount == AMOUNT_ONE;
}

static uint32_t pending_token(const struct progress *progress)
{
    return __atomic_load_n(&progress->signal->token, __ATOMIC_ACQUIRE);
}

static void accept_command(struct progress *progress, uint32_t token)
{
    pthread_mutex_lock(&progress->lock);
    operation *o = progress->table[token >> 2 * AMOUNT_BITS].operation;
    pthread_mutex_unlock(&progress->lock);
    progress->under_way += !o->is_captured && o->started == 0;
    /* The two may have the same slots. */
    if (o->is_captured && progress->under_way > 0)
        fail_operation(progress, o,
                       "is in a graph that was launched before every request had been waited for");
    for (int64_t i = pieces_in(token >> AMOUNT_BITS, o->pieces - o->started); i > 0; i--)
        give(progress, o);
    progress->command.operation = o;
    progress->command.takes_left = pieces_in(token, o->started - o->taken);
    progress->command.done = o->done;
    progress->command.stalled = 0;
    progress->command.last_look = progress->last_news = clock_seconds();
}

static void check_for_stall(struct progress *progress, const operation *o)
{
    double now = clock_seconds();
    progress->command.stalled += fmin(now - progress->command.last_look, LONGEST_LOOK);
    if (o->done != progress->command.done)
        progress->command.stalled = 0;
    progress->command.last_look = now;
    progress->command.done = o->done;
    if (progress->command.stalled <= progress->timeout)
        return;
    char cause[128];
    (void)snprintf(cause, sizeof cause,
                   "made no progress for %g s, so a peer has stalled, failed or not called it",
                   progress->timeout);
    fail_operation(progress, o, cause);
}

static void answer(struct progress *progress, operation *o)
{
    if (o->taken == o->pieces)
        retire(progress, o);
    progress->command.operation = NULL;
    __atomic_store_n(&progress->signal->token, 0, __ATOMIC_RELEASE);
    if (progress->is_signalled_by_host) {
        pthread_mutex_lock(&progress->lock);
        pthread_cond_signal(&progress->answered);
        pthread_mutex_unlock(&progress->lock);
    }
}

/* Does all that can be done without waiting. */
static void serve(struct progress *progress)
{
    uint32_t token = progress->command.operation ? 0 : pending_token(progress);
    if (token)
        accept_command(progress, token);
    operation *o = progress->command.operation;
    if (!o || progress->command.takes_left > 0)
        advance(progress);
    if (!o)
        return;
    for (; progress->command.takes_left > 0 && o->taken < o->done; progress->command.takes_left--)
        take(progress, o);
    if (progress->command.takes_left > 0)
        check_for_stall(progress, o);
    else
        answer(progress, o);
}

static long unfinished(const struct progress *progress)
{
    return progress->adopted - progress->captured;
}

void progress_help(struct progress *progress, struct help help)
{
    double start = clock_seconds(), now = start;
    if (start - progress->last_help < RUN_OF_CALLS)
        progress->relieved_until = start + RUN_OF_CALLS;
    progress->last_help = start;
    if (unfinished(progress) <= help.spared)
        return;
    if (pthread_mutex_trylock(&progress->serving) != 0) {
        /* We interrupted the thread, which needs this core to finish. */
        sched_yield();
        return;
    }
    do {
        progress->relieved_until = now + RUN_OF_CALLS;
        serve(progress);
        now = clock_seconds();
    } while (unfinished(progress) > help.spared && now - start < help.longest &&
             now - progress->last_news < help.patience);
    if (unfinished(progress) > help.spared)
        beat(progress);
    pthread_mutex_unlock(&progress->serving);
    progress->last_help = now;
}

/* A GPU cannot wake the thread, so it sleeps only while no GPU has a signal to come. */
static bool is_called(const struct progress *progress)
{
    return progress->is_stopping || pending_token(progress) ||
           (progress->adopted > 0 && !progress->is_signalled_by_host);
}

static void sleep_until_called(struct progress *progress)
{
    pthread_mutex_lock(&progress->lock);
    while (!is_called(progress))
        pthread_cond_wait(&progress->called, &progress->lock);
    pthread_mutex_unlock(&progress->lock);
}

static enum backoff_mode choose_backoff(const struct progress *progress)
{
    if (progress->command.operation)
        return BACKOFF_AWAITED;
    return progress->is_signalled_by_host ? BACKOFF_BESIDE_CALLER : BACKOFF_EXPECTING;
}

static void *run_thread(void *opaque)
{
    struct progress *progress = opaque;
    double crowded_until = 0;
    (void)prctl(PR_SET_NAME, "gpusolve-comm");
    backoff_prepare_thread();
    for (bool sleeps = false; !progress->is_stopping;) {
        if (clock_seconds() < progress->relieved_until) {
            backoff_rest(&crowded_until, BACKOFF_RELIEVED, 0);
            continue;
        }
        pthread_mutex_lock(&progress->serving);
        serve(progress);
        double now = clock_seconds();
        progress->last_news = sleeps ? now : progress->last_news; /* being called is news */
        double silence = now - progress->last_news;
        enum backoff_mode mode = choose_backoff(progress);
        bool is_eager = backoff_is_eager(mode, silence);
        sleeps = !is_eager && !progress->active && !is_called(progress);
        if (!is_eager)
            beat(progress);
        pthread_mutex_unlock(&progress->serving);
        if (sleeps)
            sleep_until_called(progress);
        else
            backoff_rest(&crowded_until, mode, silence);
    }
    while (progress->active) {
        progress->has_failed = true;
        advance(progress);
    }
    return NULL;
}

static void progress_free(struct progress *progress)
{
    for (uint32_t id = 1; id < progress->table_size; id++) {
        if (progress->table[id].operation)
            operation_release(progress->table[id].operation);
    }
    pthread_mutex_destroy(&progress->lock);
    pthread_mutex_destroy(&progress->serving);
    pthread_cond_destroy(&progress->called);
    pthread_cond_destroy(&progress->answered);
    free(progress->table);
    free(progress);
}

struct progress *progress_start(const struct peers *peers, struct host_signal *signal,
                                double timeout)
{
    struct progress *progress = malloc(sizeof *progress);
    if (!progress) {
        message_set(GPUSOLVE_ERROR_MEMORY, "no memory for a communicator");
        return NULL;
    }
    *progress = (struct progress){.peers = *peers, .signal = signal, .timeout = timeout};
    pthread_mutex_init(&progress->lock, NULL);
    pthread_mutex_init(&progress->serving, NULL);
    pthread_cond_init(&progress->called, NULL);
    pthread_cond_init(&progress->answered, NULL);
    if (!thread_start(&progress->thread, run_thread, progress))
        return progress;
    progress_free(progress);
    return NULL;
}

bool progress_stop(struct progress *progress)
{
    pthread_mutex_lock(&progress->lock);
    progress->is_stopping = true;
    pthread_cond_signal(&progress->called);
    pthread_mutex_unlock(&progress->lock);
    pthread_join(progress->thread, NULL);
    bool is_clean = !progress->has_abandoned;
    progress_free(progress);
    return is_clean;
}

pthread_t progress_thread(const struct progress *progress)
{
    return progress->thread;
}

static void grow_table(struct progress *progress)
{
    uint32_t size = progress->table_size ? 2 * progress->table_size : 64;
    struct entry *table =
        size <= MOST_OPERATIONS ? realloc(progress->table, size * sizeof *table) : NULL;
    if (!table)
        return;
    for (uint32_t id = size - 1; id >= progress->table_size && id > 0; id--) {
        table[id] = (struct entry){NULL, progress->first_free};
        progress->first_free = id;
    }
    progress->table = table;
    progress->table_size = size;
}

gpusolve_error progress_adopt(struct progress *progress, operation *o)
{
    pthread_mutex_lock(&progress->lock);
    if (!progress->first_free)
        grow_table(progress);
    uint32_t id = o->id = progress->first_free;
    if (id) {
        progress->first_free = progress->table[id].next_free;
        progress->table[id].operation = o;
        o->owners++;
        progress->adopted++;
        progress->captured += o->is_captured;
        pthread_cond_signal(&progress->called);
    }
    pthread_mutex_unlock(&progress->lock);
    return id ? GPUSOLVE_SUCCESS
              : message_set(GPUSOLVE_ERROR_MEMORY, "no memory for one more operation");
}

uint32_t progress_token(const operation *o, struct command command)
{
    return (o->id << AMOUNT_BITS | command.gives) << AMOUNT_BITS | command.takes;
}

void progress_signal(struct progress *progress, uint32_t token)
{
    pthread_mutex_lock(&progress->lock);
    progress->is_signalled_by_host = true;
    __atomic_store_n(&progress->signal->token, token, __ATOMIC_RELEASE);
    pthread_cond_signal(&progress->called);
    while (pending_token(progress))
        pthread_cond_wait(&progress->answered, &progress->lock);
    pthread_mutex_unlock(&progress->lock);
}
