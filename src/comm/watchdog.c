/* The ipc kernels time their own waits by this thread's clock, and name the rank. NCCL's cannot, so
 * the thread times them between two marks, and asks the other ranks' threads who is behind. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "comm/direct.h"
#include "comm/waiting.h"
#include "common/clock.h"

enum { KIND_BITS = 4, TAG_QUESTION = 1, TAG_ANSWER = 2 };

static const double TICK = 0.025, ROLL_CALL_SECONDS = 1;

struct watchdog {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t woken;
    bool is_stopping;
    _Atomic double timeout;
    uint32_t answer; /* MPI may read it at any time */
};

#define READ(word) __atomic_load_n(&(word), __ATOMIC_ACQUIRE)

uint32_t watchdog_label(const operation *o)
{
    return (uint32_t)(o->root + 1) << KIND_BITS | o->kind;
}

static void fail(struct direct *direct, const char *cause)
{
    static const char *const names[1 << KIND_BITS] = {
        [OPERATION_BARRIER] = "barrier",     [OPERATION_BCAST] = "bcast",
        [OPERATION_REDUCE] = "reduce",       [OPERATION_ALLREDUCE] = "allreduce",
        [OPERATION_GATHER] = "gather",       [OPERATION_SCATTER] = "scatter",
        [OPERATION_ALLGATHER] = "allgather", [OPERATION_REDUCE_SCATTER] = "reduce_scatter",
        [OPERATION_ALLTOALL] = "alltoall",   [OPERATION_EXCHANGE] = "sendrecv"};
    const gpusolve_comm *comm = direct->comm;
    uint32_t label = READ(direct->watch->label);
    const char *name = names[label % (1 << KIND_BITS)];
    char root[32] = "";
    if (label >> KIND_BITS)
        (void)snprintf(root, sizeof root, " with root %u", (label >> KIND_BITS) - 1);
    if (direct->is_proved) {
        progress_fail(
            comm->progress,
            "on rank %d of %d, gpusolve_%s%s %s; the communicator cannot be used any more",
            comm->peers.rank, comm->peers.ranks, name, root, cause);
        return;
    }
    pthread_mutex_lock(&direct->watchdog->lock);
    if (!direct_has_failed(direct))
        (void)snprintf(direct->failure, sizeof direct->failure, "a trial %s %s", name, cause);
    direct_set_failed(direct);
    pthread_mutex_unlock(&direct->watchdog->lock);
}

static void fail_for_stall(struct direct *direct, int peer)
{
    char who[32] = "a peer or the network", cause[160];
    if (peer >= 0)
        (void)snprintf(who, sizeof who, "rank %d", peer);
    (void)snprintf(cause, sizeof cause,
                   "made no progress for %g s, so %s has stalled, failed or not called it",
                   (double)direct->watchdog->timeout, who);
    fail(direct, cause);
}

void watchdog_notice(struct direct *direct)
{
    uint32_t fault = READ(direct->watch->fault);
    if (fault == FAULT_NONE || direct_has_failed(direct))
        return;
    int peer = (int)READ(direct->watch->peer);
    char mismatch[128];
    (void)snprintf(mismatch, sizeof mismatch,
                   "failed: rank %d made another call, or gave another count, type or root", peer);
    if (fault == FAULT_STALL)
        fail_for_stall(direct, peer);
    else
        fail(direct, fault == FAULT_MISMATCH ? mismatch
                                             : "is in a graph that was launched before every "
                                               "request had been waited for");
}

static void post(struct direct *direct, int count, int to, int tag)
{
    MPI_Request request;
    if (MPI_Isend(&direct->watchdog->answer, count, MPI_UINT32_T, to, tag, direct->ranks,
                  &request) == MPI_SUCCESS)
        MPI_Request_free(&request);
}

/* Returns the sender, or -1 if nothing has come. */
static int collect(const struct direct *direct, int tag, uint32_t *marks)
{
    MPI_Status status;
    int has_come = false;
    MPI_Iprobe(MPI_ANY_SOURCE, tag, direct->ranks, &has_come, &status);
    if (has_come)
        MPI_Recv(marks, 1, MPI_UINT32_T, status.MPI_SOURCE, tag, direct->ranks, MPI_STATUS_IGNORE);
    return has_come ? status.MPI_SOURCE : -1;
}

/* After a failure the marks run on, so the answer stays what it was. */
static void answer_questions(struct direct *direct)
{
    uint32_t unused, marks = READ(direct->watch->marks);
    if (!direct_has_failed(direct))
        direct->watchdog->answer = marks;
    for (int asker; (asker = collect(direct, TAG_QUESTION, &unused)) >= 0;)
        post(direct, 1, asker, TAG_ANSWER);
}

/* The first rank that is silent, or has not begun what this one waits in; -1 if there is none. */
static int call_the_roll(struct direct *direct, uint32_t own)
{
    int ranks = direct->comm->peers.ranks, answers = 0, first = 0;
    bool *is_there = calloc((size_t)ranks, sizeof *is_there);
    if (!is_there)
        return -1;
    for (int rank = 0; rank < ranks; rank++)
        post(direct, 0, rank, TAG_QUESTION);
    for (double end = clock_seconds() + ROLL_CALL_SECONDS; answers < ranks && clock_seconds() < end;
         clock_sleep(TICK / 8)) {
        uint32_t marks = 0;
        answer_questions(direct);
        for (int rank; (rank = collect(direct, TAG_ANSWER, &marks)) >= 0; answers++)
            is_there[rank] = marks - own <= INT32_MAX;
    }
    while (first < ranks && is_there[first])
        first++;
    free(is_there);
    return first < ranks ? first : -1;
}

struct sighting {
    uint32_t marks;
    double since;
};

static void watch_library(struct direct *direct, struct sighting *seen, double attended)
{
    uint32_t marks = READ(direct->watch->marks);
    answer_questions(direct);
    if (marks != seen->marks)
        *seen = (struct sighting){marks, attended};
    if (marks % 2 == 1 && !direct_has_failed(direct)) {
        const char *error = direct->transport->find_error(direct);
        if (error)
            fail(direct, error);
        else if (attended - seen->since > direct->watchdog->timeout)
            fail_for_stall(direct, call_the_roll(direct, marks));
    }
    if (direct_has_failed(direct))
        direct->transport->abort(direct);
}

static bool naps(struct watchdog *watchdog)
{
    struct timespec deadline = deadline_in(TICK);
    pthread_mutex_lock(&watchdog->lock);
    if (!watchdog->is_stopping)
        (void)pthread_cond_timedwait(&watchdog->woken, &watchdog->lock, &deadline);
    bool goes_on = !watchdog->is_stopping;
    pthread_mutex_unlock(&watchdog->lock);
    return goes_on;
}

static void *run_thread(void *opaque)
{
    struct direct *direct = opaque;
    struct sighting seen = {0};
    (void)prctl(PR_SET_NAME, "gpusolve-watch");
    for (double attended = 0, last = clock_seconds(); naps(direct->watchdog);) {
        double now = clock_seconds();
        attended += fmin(now - last, LONGEST_LOOK);
        last = now;
        __atomic_store_n(&direct->watch->clock, (uint64_t)(1e3 * attended), __ATOMIC_RELAXED);
        watchdog_notice(direct);
        if (direct->transport->abort)
            watch_library(direct, &seen, attended);
    }
    return NULL;
}

/* A kernel may start to wait just before a tick. */
void watchdog_set_timeout(struct direct *direct, double seconds)
{
    direct->watchdog->timeout = seconds;
    __atomic_store_n(&direct->watch->timeout, (uint64_t)fmin(1e3 * (seconds + TICK), 0x1p62),
                     __ATOMIC_RELAXED);
}

gpusolve_error watchdog_start(struct direct *direct)
{
    struct watchdog *watchdog = direct->watchdog = calloc(1, sizeof *watchdog);
    if (!watchdog)
        return message_set(GPUSOLVE_ERROR_MEMORY, "no memory for a transport");
    pthread_mutex_init(&watchdog->lock, NULL);
    pthread_cond_init(&watchdog->woken, NULL);
    gpusolve_error error = thread_start(&watchdog->thread, run_thread, direct);
    if (error) {
        free(watchdog);
        direct->watchdog = NULL;
    }
    return error;
}

void watchdog_stop(struct direct *direct)
{
    struct watchdog *watchdog = direct->watchdog;
    if (!watchdog)
        return;
    pthread_mutex_lock(&watchdog->lock);
    watchdog->is_stopping = true;
    pthread_cond_signal(&watchdog->woken);
    pthread_mutex_unlock(&watchdog->lock);
    pthread_join(watchdog->thread, NULL);
    pthread_mutex_destroy(&watchdog->lock);
    pthread_cond_destroy(&watchdog->woken);
    free(watchdog);
    direct->watchdog = NULL;
}
