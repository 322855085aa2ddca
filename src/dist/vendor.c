/* Factoring by the vendor's solver, which is one long call that knows no time-out and reports
 * nothing. So it gets a thread, and the callers keep in touch while it runs. */
#include "dist/vendor.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "comm/waiting.h"
#include "common/clock.h"

/* Seconds between the callers' meetings, for others to return after one has failed, and to connect.
 */
static const double BEAT = 0.25, GRACE = 2, PREPARING = 300;

/* It stays if a thread or MPI may still use it. */
struct watched {
    struct vendor_job job;
    const struct block_calls *calls;
    void *blocks;
    size_t element;
    gpusolve_error (*step)(struct vendor_job *job);
    gpusolve_error error;
    char message[MESSAGE_BYTES];

    MPI_Comm callers;
    struct { /* each the largest of the ranks' */
        int64_t is_running, failed, stopper, columns, is_overdue;
    } news;
    bool is_lost;

    pthread_mutex_t sampling; /* held while the sampler is to go on */
    _Atomic int64_t columns;
};

/* A rank without a tile is a case that the vendors need not get right. */
int64_t local_padded_order(const struct local_matrix *s)
{
    int64_t least = (larger(s->rows.places, s->columns.places) - 1) * s->block + 1;
    return s->vendor ? larger(s->n, least) : s->n;
}

/* With the identity, whose rows no pivot search prefers. */
static void pad(struct local_matrix *s, const struct vendor_job *job)
{
    int64_t rows = job->rows.own, columns = job->columns.own;
    char *zeros = job->order > s->n ? calloc((size_t)(rows * columns), s->element) : NULL;
    if (job->order > s->n && !zeros)
        s->error = message_set(GPUSOLVE_ERROR_MEMORY, "no host memory for a tile of A");
    if (!zeros)
        return;
    struct matrix identity = {zeros, rows, false};
    for (int64_t i = s->n; i < job->order; i++) {
        if (local_owner(s, i, i) == s->comm->peers.rank)
            element_store(local_element(s, identity, i, i).data, s->problem.type, 0,
                          (struct element){1, 0});
    }
    local_copy_matrix(s, local_at(s, s->lu, s->rows.own, 0), local_at(s, identity, s->rows.own, 0),
                      rows - s->rows.own, columns);
    local_copy_matrix(s, local_at(s, s->lu, 0, s->columns.own),
                      local_at(s, identity, 0, s->columns.own), rows, columns - s->columns.own);
    free(zeros);
}

/* Every step changes the diagonal from its own columns on. So between two looks that enclose a
 * whole step, the first element that changed tells how far the work has come. Rank 0 looks at its
 * own tiles while they are written, and a torn number is just another change. */
static void *follow_diagonal(void *opaque)
{
    struct watched *w = opaque;
    const struct vendor_job *job = &w->job;
    int64_t tiles = job->rows.places;
    while (tiles % job->columns.places != 0)
        tiles += job->rows.places;
    int64_t spacing = tiles * job->block, count = divide_up(job->order, spacing);
    int64_t pitch = spacing / job->rows.places + spacing / job->columns.places * job->a.ld;
    size_t element = w->element, bytes = (size_t)count * element;
    char *now = calloc(3, bytes);
    if (!now || w->calls->adopt_thread(w->blocks)) {
        free(now);
        return NULL;
    }
    char *last = now + bytes, *first = last + bytes;
    struct line_copy look = {now,     job->a.data,  element, (size_t)pitch * element,
                             element, (size_t)count};
    for (int changes = 0;;) {
        struct timespec deadline = deadline_in(BEAT / 2);
        if (pthread_mutex_timedlock(&w->sampling, &deadline) == 0) {
            pthread_mutex_unlock(&w->sampling);
            break;
        }
        if (w->calls->copy(w->blocks, &look))
            break;
        changes += memcmp(now + bytes - element, last + bytes - element, element) != 0;
        memcpy(last, now, bytes);
        if (changes < 2)
            continue;
        size_t same = 0;
        while (same < bytes && now[same] == first[same])
            same++;
        w->columns = larger(w->columns, ((int64_t)(same / element) - 1) * spacing);
        memcpy(first, now, bytes);
        changes = 0;
    }
    free(now);
    return NULL;
}

static void *take_step(void *opaque)
{
    struct watched *w = opaque;
    (void)prctl(PR_SET_NAME, "gpusolve-vendor");
    w->error = w->calls->adopt_thread(w->blocks);
    if (!w->error)
        w->error = w->step(&w->job);
    (void)snprintf(w->message, sizeof w->message, "%s", gpusolve_last_message());
    return NULL;
}

/* Plain MPI, since the stream may share a hardware queue with the vendor's. */
static bool meet(const struct local_matrix *s, struct watched *w)
{
    MPI_Request request;
    return MPI_Iallreduce(MPI_IN_PLACE, &w->news, sizeof w->news / sizeof(int64_t), MPI_INT64_T,
                          MPI_MAX, w->callers, &request) == MPI_SUCCESS &&
           request_await(&request, BEAT + s->comm->info.timeout);
}

/* Returns the rank that asked to stop, or -1. Unless `is_lost` is set, all end with one error. */
static int watch(struct local_matrix *s, struct watched *w,
                 gpusolve_error (*step)(struct vendor_job *job), bool is_factoring)
{
    const struct peers *peers = &s->comm->peers;
    const char *title = s->vendor->library->title;
    pthread_t thread;
    char failure[MESSAGE_BYTES];
    w->step = step;
    gpusolve_error error = thread_start(&thread, take_step, w);
    (void)snprintf(failure, sizeof failure, "%s", gpusolve_last_message());
    bool is_running = !error, has_met = true;
    double deadline = is_factoring ? INFINITY : clock_seconds() + PREPARING;
    w->news.stopper = w->news.columns = 0;
    do {
        if (is_running && thread_join(thread, BEAT)) {
            is_running = false;
            error = w->error;
            memcpy(failure, w->message, sizeof failure);
        }
        int64_t columns = smaller(w->news.columns, s->n);
        if (is_factoring && s->progress && s->progress(s->user, columns) && !w->news.stopper)
            w->news.stopper = peers->rank + 1;
        w->news.is_running = is_running;
        w->news.failed = error ? peers->ranks - peers->rank : 0;
        w->news.columns = w->columns;
        w->news.is_overdue = clock_seconds() > deadline;
        has_met = meet(s, w);
        if (has_met && w->news.failed)
            deadline = fmin(deadline, clock_seconds() + GRACE);
    } while (has_met && w->news.is_running && !w->news.is_overdue);

    w->is_lost = !has_met || w->news.is_running;
    if (is_running)
        pthread_detach(thread);
    if (!has_met) {
        s->error = message_set(GPUSOLVE_ERROR_COMM,
                               "on rank %d of %d, %s's factorisation had no sign of life for %g s, "
                               "so a peer has stalled or failed",
                               peers->rank, peers->ranks, title, s->comm->info.timeout);
        return -1;
    }
    if (w->news.failed) {
        int first = peers->ranks - (int)w->news.failed;
        MPI_Bcast(&error, sizeof error, MPI_BYTE, first, w->callers);
        MPI_Bcast(failure, sizeof failure, MPI_CHAR, first, w->callers);
        s->error = message_set(error, "on rank %d, %s", first, failure);
    } else if (w->is_lost) {
        s->error = message_set(GPUSOLVE_ERROR_COMM, "%s did not start in %g s", title, PREPARING);
    }
    s->has_agreed_on_error = s->error && !w->is_lost;
    return (int)w->news.stopper - 1;
}

static void factor(struct local_matrix *s, struct watched *w)
{
    pthread_t sampler;
    pthread_mutex_lock(&w->sampling);
    bool samples = s->comm->peers.rank == 0 && !thread_start(&sampler, follow_diagonal, w);
    int stopper = watch(s, w, s->vendor->factor, true);
    pthread_mutex_unlock(&w->sampling);
    if (samples && !thread_join(sampler, w->is_lost ? GRACE : INFINITY)) {
        pthread_detach(sampler);
        s->has_lost_thread = true;
    }
    if (!s->error && stopper >= 0)
        s->error =
            message_set(GPUSOLVE_ERROR_STOPPED,
                        "rank %d stopped the solve after %" PRId64 " columns", stopper, s->n);
}

/* The first that any rank reports. */
static int32_t failed_pivot(struct local_matrix *s, const struct vendor_job *job)
{
    int32_t first = job->info > 0 && job->info <= s->n ? job->info : INT32_MAX;
    local_reduce(s, &first, 1, MPI_INT32_T, MPI_MIN);
    return first == INT32_MAX ? 0 : first;
}

/* A solver may go on past a pivot that is NaN. */
static struct diagonal judge_cholesky(struct local_matrix *s, int32_t failed)
{
    for (int32_t i = 0; i < (failed ? failed : s->n); i++) {
        double root = element_load(s->spare, s->problem.type, i).re;
        failed = isfinite(root) && root > 0 ? failed : i + 1;
    }
    return failed
               ? (struct diagonal){.status = GPUSOLVE_NOT_POSITIVE_DEFINITE, .failed_pivot = failed}
               : check_diagonal(&s->problem, s->spare, 1, true);
}

static struct diagonal judge_lu(struct local_matrix *s, const struct vendor_job *job,
                                int32_t failed)
{
    struct diagonal diagonal = check_diagonal(&s->problem, s->spare, 1, false);
    if (failed && diagonal.status == GPUSOLVE_OK)
        diagonal = (struct diagonal){.status = GPUSOLVE_SINGULAR, .failed_pivot = failed};
    const struct axis *axis = s->vendor->has_pivots_by_column ? &s->columns : &s->rows;
    int32_t *pivots = memcpy(s->totals, job->pivots, (size_t)axis->own * sizeof *pivots);
    local_spread(s, axis, pivots, sizeof *pivots, 1);
    local_reduce(s, pivots, s->n, MPI_INT32_T, MPI_MAX);
    for (int32_t i = 0; !s->error && diagonal.status == GPUSOLVE_OK && i < s->n; i++) {
        s->has_agreed_on_error = pivots[i] <= i || pivots[i] > s->n;
        if (s->has_agreed_on_error)
            s->error = message_set(GPUSOLVE_ERROR_UNSUPPORTED,
                                   "%s gave %d as pivot %d, so this release of it cannot be used",
                                   s->vendor->library->title, pivots[i], i + 1);
    }
    local_take_pivots(s, pivots);
    return diagonal;
}

static struct watched *describe(struct local_matrix *s)
{
    const gpusolve_comm *comm = s->comm;
    struct vendor_job job = {.type = s->problem.type,
                             .is_cholesky = problem_is_hermitian(&s->problem),
                             .order = local_padded_order(s),
                             .block = s->block,
                             .rows = s->rows,
                             .columns = s->columns,
                             .a = s->lu,
                             .gpu = comm->calls ? comm->calls->direct : NULL,
                             .streams = comm->streams,
                             .session = comm->vendor.state};
    job.rows.own = axis_before(s, &job.rows, job.order);
    job.columns.own = axis_before(s, &job.columns, job.order);
    struct watched *w = calloc(1, sizeof *w + (size_t)(job.order + job.block) * sizeof(int32_t));
    if (!w) {
        s->error = message_set(GPUSOLVE_ERROR_MEMORY, "no host memory for the pivots");
        return NULL;
    }
    *w = (struct watched){.job = job,
                          .calls = s->calls,
                          .blocks = s->blocks,
                          .element = s->element,
                          .sampling = PTHREAD_MUTEX_INITIALIZER};
    w->job.pivots = (int32_t *)(w + 1);
    return w;
}

struct diagonal local_factor_by_vendor(struct local_matrix *s)
{
    struct diagonal diagonal = {.status = GPUSOLVE_NON_FINITE};
    gpusolve_comm *comm = s->comm;
    struct watched *w = describe(s);
    int64_t failed = 0;
    if (w)
        pad(s, &w->job);
    /* It waits for the stream too. */
    local_compare(s, &failed, 0);
    if (s->error || !w) {
        free(w);
        return diagonal;
    }
    MPI_Comm_dup(comm->peers.exchanges, &w->job.ranks);
    MPI_Comm_dup(comm->peers.exchanges, &w->callers);
    if (s->vendor->prepare)
        watch(s, w, s->vendor->prepare, false);
    if (!s->error)
        factor(s, w);
    comm->vendor.state = w->is_lost ? NULL : w->job.session;
    comm->vendor.close = s->vendor->close;
    if (w->is_lost)
        return diagonal; /* NOLINT(clang-analyzer-unix.Malloc) */
    int32_t pivot = failed_pivot(s, &w->job);
    local_collect_diagonal(s, s->lu, s->spare);
    if (!s->error)
        diagonal = w->job.is_cholesky ? judge_cholesky(s, pivot) : judge_lu(s, &w->job, pivot);
    MPI_Comm_free(&w->job.ranks);
    MPI_Comm_free(&w->callers);
    free(w);
    return diagonal;
}
