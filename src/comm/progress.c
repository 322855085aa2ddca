#include "comm/progress.h"

#include <math.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "backend/message.h"
#include "comm/backoff.h"
#include "common/clock.h"

enum { AMOUNT_BITS = 2, MOST_OPERATIONS = 1 << (32 - 2 * AMOUNT_BITS) };

/* Calls this many seconds apart are a run, and the next is likely to come as soon. */
static const double RUN_OF_CALLS = 150e-6;
/* More seconds between two looks mean that we were stopped, as in a suspended job, not the peer. */
static const double LONGEST_LOOK = 0.1;

struct entry {
    operation *operation;
    uint32_t next_free;
};

struct engine {
    struct peers peers;
    struct bell *bell;
    double timeout;
    pthread_t thread;

    pthread_mutex_t lock;
    pthread_cond_t called, answered;
    struct entry *table; /* by id; 0 is no operation's */
    uint32_t table_size, first_free;
    atomic_long adopted, captured;
    atomic_bool is_stopping, is_rung_by_host, has_failed;
    char failure[MESSAGE_BYTES];
    double last_help;              /* the caller's own */
    _Atomic double relieved_until; /* the caller is expected to do the work till then */

    /* For whoever holds this: the thread, or a caller that helps. */
    pthread_mutex_t attending;
    operation *active;
    long under_way; /* begun and not retired, outside graphs */
    bool has_abandoned;
    double last_news;
    struct {
        operation *operation; /* NULL if no ring is being answered */
        int64_t takes_left, done;
        double last_look, stalled;
    } ring;
};

void engine_fail(struct engine *engine, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    pthread_mutex_lock(&engine->lock);
    if (!engine->has_failed)
        (void)vsnprintf(engine->failure, sizeof engine->failure, format, arguments);
    engine->has_failed = true;
    pthread_mutex_unlock(&engine->lock);
    va_end(arguments);
}

gpusolve_error engine_status(struct engine *engine)
{
    return engine->has_failed ? message_set(GPUSOLVE_ERROR_COMM, "%s", engine->failure)
                              : GPUSOLVE_SUCCESS;
}

static void fail_operation(struct engine *engine, const operation *o, const char *cause)
{
    char to[64] = "", from[64] = "";
    if (o->kind == OPERATION_EXCHANGE && o->in.blocks)
        (void)snprintf(to, sizeof to, " to rank %d with tag %d", o->in.peer, o->in.tag);
    if (o->kind == OPERATION_EXCHANGE && o->out.blocks)
        (void)snprintf(from, sizeof from, " from rank %d with tag %d", o->out.peer, o->out.tag);
    if (o->root >= 0)
        (void)snprintf(from, sizeof from, " with root %d", o->root);
    engine_fail(engine, "on rank %d of %d, %s%s%s %s; the communicator cannot be used any more",
                engine->peers.rank, engine->peers.ranks, o->name, to, from, cause);
}

static void check_mpi(struct engine *engine, const operation *o, int code)
{
    char text[MPI_MAX_ERROR_STRING] = "", cause[sizeof text + 32];
    int length = 0, class = code;
    if (code == MPI_SUCCESS)
        return;
    MPI_Error_class(code, &class);
    MPI_Error_string(code, text, &length);
    (void)snprintf(cause, sizeof cause, "failed: %s",
                   class == FLIGHT_COUNTS_DIFFER ? "the ranks gave different counts" : text);
    fail_operation(engine, o, cause);
}

static void beat(struct engine *engine)
{
    __atomic_store_n(&engine->bell->heartbeat, engine->bell->heartbeat + 1, __ATOMIC_RELAXED);
}

/* Tests each operation's oldest pieces, or after a failure gives them all up. */
static void advance(struct engine *engine)
{
    for (operation **link = &engine->active, *o; (o = *link);) {
        for (bool is_done = true; is_done && o->done < o->started; o->done += is_done) {
            if (engine->has_failed) {
                flight_abandon(o, o->done);
                /* It is never freed, since MPI may write to its store. */
                o->owners++;
                engine->has_abandoned = true;
                continue;
            }
            check_mpi(engine, o, flight_test(&engine->peers, o, o->done, &is_done));
            engine->last_news = is_done ? clock_seconds() : engine->last_news;
        }
        if (o->done == o->started)
            *link = o->next_active;
        else
            link = &o->next_active;
    }
}

static void give(struct engine *engine, operation *o)
{
    const struct side *in = &o->in;
    int64_t piece = o->started++;
    if (engine->has_failed) {
        while (engine->active)
            advance(engine);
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
        o->next_active = engine->active;
        engine->active = o;
    }
    check_mpi(engine, o, flight_start(&engine->peers, o, piece));
}

static void take(struct engine *engine, operation *o)
{
    const struct side *out = &o->out;
    int64_t piece = o->taken++;
    if (o->pieces > 1)
        beat(engine);
    if (side_span(o, out, piece) == 0)
        return;
    char *packed = side_for_mpi(o, out, piece);
    struct line_copy unpacking = side_copy(o, out, piece, packed);
    if (engine->has_failed)
        memset(packed, 0xff, unpacking.bytes * unpacking.lines);
    if (out->store && out->is_on_device)
        memcpy(side_slot(o, out, piece), packed, unpacking.bytes * unpacking.lines);
    else if (out->store)
        line_copy_on_host(&unpacking);
}

static void retire(struct engine *engine, operation *o)
{
    o->started = o->done = o->taken = 0;
    if (o->is_captured)
        return;
    engine->under_way--;
    pthread_mutex_lock(&engine->lock);
    engine->table[o->id] = (struct entry){NULL, engine->first_free};
    engine->first_free = o->id;
    engine->adopted--;
    pthread_mutex_unlock(&engine->lock);
    operation_release(o);
}

static int64_t pieces_in(uint32_t bits, int64_t left)
{
    enum amount amount = bits % (1 << AMOUNT_BITS);
    return amount == AMOUNT_ALL || left == 0 ? left : amount == AMOUNT_ONE;
}

static uint32_t token_at_bell(const struct engine *engine)
{
    return __atomic_load_n(&engine->bell->token, __ATOMIC_ACQUIRE);
}

static void hear(struct engine *engine, uint32_t token)
{
    pthread_mutex_lock(&engine->lock);
    operation *o = engine->table[token >> 2 * AMOUNT_BITS].operation;
    pthread_mutex_unlock(&engine->lock);
    engine->under_way += !o->is_captured && o->started == 0;
    /* The two may have the same slots. */
    if (o->is_captured && engine->under_way > 0)
        fail_operation(engine, o,
                       "is in a graph that was launched before every request had been waited for");
    for (int64_t i = pieces_in(token >> AMOUNT_BITS, o->pieces - o->started); i > 0; i--)
        give(engine, o);
    engine->ring.operation = o;
    engine->ring.takes_left = pieces_in(token, o->started - o->taken);
    engine->ring.done = o->done;
    engine->ring.stalled = 0;
    engine->ring.last_look = engine->last_news = clock_seconds();
}

static void check_for_stall(struct engine *engine, const operation *o)
{
    double now = clock_seconds();
    engine->ring.stalled += fmin(now - engine->ring.last_look, LONGEST_LOOK);
    if (o->done != engine->ring.done)
        engine->ring.stalled = 0;
    engine->ring.last_look = now;
    engine->ring.done = o->done;
    if (engine->ring.stalled <= engine->timeout)
        return;
    char cause[128];
    (void)snprintf(cause, sizeof cause,
                   "made no progress for %g s, so a peer has stalled, failed or not called it",
                   engine->timeout);
    fail_operation(engine, o, cause);
}

static void answer(struct engine *engine, operation *o)
{
    if (o->taken == o->pieces)
        retire(engine, o);
    engine->ring.operation = NULL;
    __atomic_store_n(&engine->bell->token, 0, __ATOMIC_RELEASE);
    if (engine->is_rung_by_host) {
        pthread_mutex_lock(&engine->lock);
        pthread_cond_signal(&engine->answered);
        pthread_mutex_unlock(&engine->lock);
    }
}

/* Does all that can be done without waiting. */
static void serve(struct engine *engine)
{
    uint32_t token = engine->ring.operation ? 0 : token_at_bell(engine);
    if (token)
        hear(engine, token);
    operation *o = engine->ring.operation;
    if (!o || engine->ring.takes_left > 0)
        advance(engine);
    if (!o)
        return;
    for (; engine->ring.takes_left > 0 && o->taken < o->done; engine->ring.takes_left--)
        take(engine, o);
    if (engine->ring.takes_left > 0)
        check_for_stall(engine, o);
    else
        answer(engine, o);
}

static long unfinished(const struct engine *engine)
{
    return engine->adopted - engine->captured;
}

void engine_help(struct engine *engine, struct help help)
{
    double start = clock_seconds(), now = start;
    if (start - engine->last_help < RUN_OF_CALLS)
        engine->relieved_until = start + RUN_OF_CALLS;
    engine->last_help = start;
    if (unfinished(engine) <= help.spared)
        return;
    if (pthread_mutex_trylock(&engine->attending) != 0) {
        /* We interrupted the thread, which needs this core to finish. */
        sched_yield();
        return;
    }
    do {
        engine->relieved_until = now + RUN_OF_CALLS;
        serve(engine);
        now = clock_seconds();
    } while (unfinished(engine) > help.spared && now - start < help.longest &&
             now - engine->last_news < help.patience);
    if (unfinished(engine) > help.spared)
        beat(engine);
    pthread_mutex_unlock(&engine->attending);
    engine->last_help = now;
}

/* A GPU cannot wake the thread, so it sleeps only while no GPU has a ring to come. */
static bool is_called(const struct engine *engine)
{
    return engine->is_stopping || token_at_bell(engine) ||
           (engine->adopted > 0 && !engine->is_rung_by_host);
}

static void sleep_until_called(struct engine *engine)
{
    pthread_mutex_lock(&engine->lock);
    while (!is_called(engine))
        pthread_cond_wait(&engine->called, &engine->lock);
    pthread_mutex_unlock(&engine->lock);
}

static enum pace choose_pace(const struct engine *engine)
{
    if (engine->ring.operation)
        return PACE_AWAITED;
    return engine->is_rung_by_host ? PACE_BESIDE_CALLER : PACE_EXPECTING;
}

static void *attend(void *opaque)
{
    struct engine *engine = opaque;
    struct pacer pacer = {0};
    (void)prctl(PR_SET_NAME, "gpusolve-comm");
    pace_prepare_thread();
    for (bool sleeps = false; !engine->is_stopping;) {
        if (clock_seconds() < engine->relieved_until) {
            pace_rest(&pacer, PACE_RELIEVED, 0);
            continue;
        }
        pthread_mutex_lock(&engine->attending);
        serve(engine);
        double now = clock_seconds();
        engine->last_news = sleeps ? now : engine->last_news; /* being called is news */
        double silence = now - engine->last_news;
        enum pace pace = choose_pace(engine);
        bool is_eager = pace_is_eager(pace, silence);
        sleeps = !is_eager && !engine->active && !is_called(engine);
        if (!is_eager)
            beat(engine);
        pthread_mutex_unlock(&engine->attending);
        if (sleeps)
            sleep_until_called(engine);
        else
            pace_rest(&pacer, pace, silence);
    }
    while (engine->active) {
        engine->has_failed = true;
        advance(engine);
    }
    return NULL;
}

static void engine_free(struct engine *engine)
{
    for (uint32_t id = 1; id < engine->table_size; id++) {
        if (engine->table[id].operation)
            operation_release(engine->table[id].operation);
    }
    pthread_mutex_destroy(&engine->lock);
    pthread_mutex_destroy(&engine->attending);
    pthread_cond_destroy(&engine->called);
    pthread_cond_destroy(&engine->answered);
    free(engine->table);
    free(engine);
}

struct engine *engine_start(const struct peers *peers, struct bell *bell, double timeout)
{
    struct engine *engine = malloc(sizeof *engine);
    if (!engine) {
        message_set(GPUSOLVE_ERROR_MEMORY, "no memory for a communicator");
        return NULL;
    }
    *engine = (struct engine){.peers = *peers, .bell = bell, .timeout = timeout};
    pthread_mutex_init(&engine->lock, NULL);
    pthread_mutex_init(&engine->attending, NULL);
    pthread_cond_init(&engine->called, NULL);
    pthread_cond_init(&engine->answered, NULL);
    /* The program's signal handlers stay on its own threads. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int cause = pthread_create(&engine->thread, NULL, attend, engine);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (cause == 0)
        return engine;
    message_set(GPUSOLVE_ERROR_MEMORY, "cannot start the progress thread: %s", strerror(cause));
    engine_free(engine);
    return NULL;
}

bool engine_stop(struct engine *engine)
{
    pthread_mutex_lock(&engine->lock);
    engine->is_stopping = true;
    pthread_cond_signal(&engine->called);
    pthread_mutex_unlock(&engine->lock);
    pthread_join(engine->thread, NULL);
    bool is_clean = !engine->has_abandoned;
    engine_free(engine);
    return is_clean;
}

pthread_t engine_thread(const struct engine *engine)
{
    return engine->thread;
}

static void grow_table(struct engine *engine)
{
    uint32_t size = engine->table_size ? 2 * engine->table_size : 64;
    struct entry *table =
        size <= MOST_OPERATIONS ? realloc(engine->table, size * sizeof *table) : NULL;
    if (!table)
        return;
    for (uint32_t id = size - 1; id >= engine->table_size && id > 0; id--) {
        table[id] = (struct entry){NULL, engine->first_free};
        engine->first_free = id;
    }
    engine->table = table;
    engine->table_size = size;
}

gpusolve_error engine_adopt(struct engine *engine, operation *o)
{
    pthread_mutex_lock(&engine->lock);
    if (!engine->first_free)
        grow_table(engine);
    uint32_t id = o->id = engine->first_free;
    if (id) {
        engine->first_free = engine->table[id].next_free;
        engine->table[id].operation = o;
        o->owners++;
        engine->adopted++;
        engine->captured += o->is_captured;
        pthread_cond_signal(&engine->called);
    }
    pthread_mutex_unlock(&engine->lock);
    return id ? GPUSOLVE_SUCCESS
              : message_set(GPUSOLVE_ERROR_MEMORY, "no memory for one more operation");
}

uint32_t engine_token(const operation *o, struct ring ring)
{
    return (o->id << AMOUNT_BITS | ring.gives) << AMOUNT_BITS | ring.takes;
}

void engine_ring(struct engine *engine, uint32_t token)
{
    pthread_mutex_lock(&engine->lock);
    engine->is_rung_by_host = true;
    __atomic_store_n(&engine->bell->token, token, __ATOMIC_RELEASE);
    pthread_cond_signal(&engine->called);
    while (token_at_bell(engine))
        pthread_cond_wait(&engine->answered, &engine->lock);
    pthread_mutex_unlock(&engine->lock);
}
