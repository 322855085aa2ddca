/* Bad calls, stalled peers, and the progress thread's manners. */
#include "rig.h"

#include <glob.h>
#include <math.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "comm/comm.h"

static void check_bad_options(gpusolve_context *context)
{
    const gpusolve_error bad = GPUSOLVE_ERROR_ARGUMENT;
    gpusolve_comm *comm = NULL;
    gpusolve_comm_options options = {.size = sizeof options, .pool_bytes = 100};
    check_refused(gpusolve_comm_create(context, &comm, MPI_COMM_NULL, NULL), bad, "is null");
    check_refused(gpusolve_comm_create(NULL, &comm, MPI_COMM_WORLD, NULL), bad, "the context");
    check_refused(gpusolve_comm_create(context, &comm, MPI_COMM_WORLD, &options), bad,
                  "the pool has 100 bytes");
    options = (gpusolve_comm_options){.size = sizeof options, .timeout = rank == 0 ? -1 : 1};
    check_refused(gpusolve_comm_create(context, &comm, MPI_COMM_WORLD, &options),
                  rank == 0 ? bad : GPUSOLVE_ERROR_COMM,
                  rank == 0 ? "the timeout is -1 s" : "rank 0 could not");
    setenv("GPUSOLVE_COMM_TIMEOUT", "soon", 1);
    check_refused(gpusolve_comm_create(context, &comm, MPI_COMM_WORLD, NULL), bad, "not 'soon'");
    unsetenv("GPUSOLVE_COMM_TIMEOUT");
    setenv("GPUSOLVE_COMM_TRANSPORT", "ucx", 1);
    check_refused(gpusolve_comm_create(context, &comm, MPI_COMM_WORLD, NULL), bad,
                  "auto, ipc, nccl or mpi, not 'ucx'");
    unsetenv("GPUSOLVE_COMM_TRANSPORT");
    options = (gpusolve_comm_options){.size = sizeof options, .transport = 9};
    check_refused(gpusolve_comm_create(context, &comm, MPI_COMM_WORLD, &options), bad,
                  "unknown transport 9");
    check(!comm);
}

bool bad_calls_are_named(void)
{
    const gpusolve_error bad = GPUSOLVE_ERROR_ARGUMENT;
    struct rig rig = rig_open(0);
    gpusolve_comm *comm = rig.comm;
    double x[2] = {0};
    MPI_Datatype derived = MPI_DATATYPE_NULL;
    MPI_Type_contiguous(2, MPI_DOUBLE, &derived);
    check_refused(gpusolve_bcast(comm, x, 1, derived, 0, NULL), bad, "predefined types");
    MPI_Type_free(&derived);
    check_refused(gpusolve_bcast(comm, x, 1, MPI_DOUBLE, ranks, NULL), bad,
                  "gpusolve_bcast: the root is");
    check_refused(gpusolve_bcast(comm, x, -1, MPI_DOUBLE, 0, NULL), bad, "the count -1");
    check_refused(gpusolve_bcast(comm, NULL, 1, MPI_DOUBLE, 0, NULL), bad, "buffer is NULL");
    check_refused(gpusolve_barrier(NULL, NULL), bad, "the communicator is NULL");
    check_refused(gpusolve_recv(comm, x, 1, MPI_DOUBLE, MPI_ANY_SOURCE, 0, NULL), bad,
                  "the source is");
    check_refused(gpusolve_recv(comm, x, 1, MPI_DOUBLE, 0, MPI_ANY_TAG, NULL), bad, "the tag is");
    check_refused(gpusolve_allreduce(comm, x, x + 1, 1, MPI_DOUBLE, MPI_MAXLOC, NULL), bad,
                  "no such reduction");
    check_refused(gpusolve_allgather(comm, x, MPI_IN_PLACE, 1, MPI_DOUBLE, NULL), bad,
                  "cannot be MPI_IN_PLACE");

    gpusolve_request *request = NULL, *foreign = (gpusolve_request *)x;
    check_refused(gpusolve_wait(comm, &foreign), bad, "has been waited for");
    check_succeeds(gpusolve_barrier(comm, &request));
    if (kind->begin_capture) {
        kind->begin_capture(rig.stream);
        check_refused(gpusolve_wait(comm, &request), bad, "outside a capture");
        kind->destroy_graph(kind->end_capture(rig.stream));
    }
    check_succeeds(gpusolve_wait(comm, &request));
    check_succeeds(gpusolve_comm_synchronize(comm));
    if (kind != &stand_in_streams)
        check_bad_options(rig.context);
    rig_close(&rig);
    return true;
}

/* A field of the progress thread's status. */
static long progress_thread_has(const char *field)
{
    glob_t found;
    long value = -1;
    check(glob("/proc/self/task/*/status", 0, NULL, &found) == 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char text[4096] = "", *end = NULL;
        FILE *file = fopen(found.gl_pathv[i], "r");
        if (file && fread(text, 1, sizeof text - 1, file) > 0 && strstr(text, "gpusolve-comm") &&
            strstr(text, field)) {
            value = strtol(strstr(text, field) + strlen(field), &end, 10);
            value = *end == '\n' ? value : -1;
        }
        if (file)
            fclose(file);
    }
    globfree(&found);
    return value;
}

bool the_progress_thread_is_bound_and_sleeps(void)
{
    const char *wakings = "\nvoluntary_ctxt_switches:";
    struct rig rig = rig_open(0);
    gpusolve_comm_info info = {.size = sizeof info};
    cpu_set_t given;
    check_succeeds(gpusolve_barrier(rig.comm, NULL));
    check_succeeds(gpusolve_comm_synchronize(rig.comm));
    check_succeeds(gpusolve_comm_get_info(rig.comm, &info));
    check(sched_getaffinity(0, sizeof given, &given) == 0);
    check(info.progress_cpu >= 0 && CPU_ISSET(info.progress_cpu, &given));
    check(progress_thread_has("Cpus_allowed_list:") == info.progress_cpu);
    long before = -1, after = 0;
    for (int look = 0; look < 100 && (before != after || after <= 0); look++) {
        before = progress_thread_has(wakings);
        usleep(50000);
        after = progress_thread_has(wakings);
    }
    check(before == after && after > 0);
    rig_close(&rig);
    return true;
}

/* Longer by a whole piece, which a cut in equal pieces would not notice. */
bool counts_that_differ_are_an_error(void)
{
    const int64_t piece = 1 << 20;
    if (ranks < 2)
        return false;
    for (int longer = 0; longer < 2; longer++) {
        struct rig rig = rig_open(rank == 0 ? 0.5 : 0);
        int64_t count = rank == longer ? 2 * piece : piece;
        char *bytes = kind->allocate((size_t)count, true);
        if (rank == 0)
            (void)gpusolve_send(rig.comm, bytes, count, MPI_CHAR, 1, 9, NULL);
        if (rank == 1) {
            (void)gpusolve_recv(rig.comm, bytes, count, MPI_CHAR, 0, 9, NULL);
            check_refused(
                gpusolve_comm_synchronize(rig.comm), GPUSOLVE_ERROR_COMM,
                "gpusolve_recv from rank 0 with tag 9 failed: the ranks gave different counts");
        }
        (void)gpusolve_comm_synchronize(rig.comm);
        MPI_Barrier(MPI_COMM_WORLD);
        rig_close(&rig);
        kind->release(bytes, true);
    }
    return true;
}

static void check_all_nan(const struct rig *rig, const double *on_device, size_t count)
{
    double *got = host_streams.allocate(count * sizeof *got, false);
    rig_copy(rig, got, on_device, count * sizeof *got);
    for (size_t i = 0; i < count; i++)
        check(isnan(got[i]));
    free(got);
}

/* The last rank never calls. */
bool a_stalled_peer_is_an_error_that_sticks(void)
{
    enum { COUNT = 200000 };
    static const double zeros[2 * COUNT];
    if (ranks < 2)
        return false;
    struct rig rig = rig_open(0.3);
    char message[160], peer[32] = "a peer";
    if (rig.info.transport != GPUSOLVE_TRANSPORT_MPI)
        snprintf(peer, sizeof peer, "rank %d", ranks - 1);
    snprintf(message, sizeof message,
             "on rank %d of %d, gpusolve_bcast with root %d made no progress for 0.3 s, so %s has "
             "stalled",
             rank, ranks, ranks - 1, peer);
    double *x = kind->allocate(sizeof zeros, true);
    rig_copy(&rig, x, zeros, sizeof zeros);
    if (rank < ranks - 1) {
        gpusolve_request *request = NULL;
        (void)gpusolve_bcast(rig.comm, x, COUNT, MPI_DOUBLE, ranks - 1, NULL);
        (void)gpusolve_allreduce(rig.comm, MPI_IN_PLACE, x + COUNT, COUNT, MPI_DOUBLE, MPI_SUM,
                                 NULL);
        check_refused(gpusolve_comm_synchronize(rig.comm), GPUSOLVE_ERROR_COMM, message);
        check_all_nan(&rig, x, 2 * COUNT);
        rig_copy(&rig, x, zeros, sizeof zeros);
        check_refused(gpusolve_recv(rig.comm, x, 3, MPI_DOUBLE, 0, 0, &request),
                      GPUSOLVE_ERROR_COMM, message);
        check(!request);
        check_all_nan(&rig, x, 3);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    rig_close(&rig);
    kind->release(x, true);
    return true;
}

/* The ranks meet on the host for it, and its kernels must hear of the failure. */
bool a_panel_that_never_comes_is_marked(void)
{
    enum { COUNT = 20000 };
    static const double zeros[COUNT];
    if (ranks != 2 || kind == &host_streams)
        return false;
    struct rig rig = rig_open(0.3);
    double *x = kind->allocate(sizeof zeros, true);
    rig_copy(&rig, x, zeros, sizeof zeros);
    if (rank == 0) {
        (void)comm_bcast(rig.comm, PLACED_RESIDENT, x, COUNT, MPI_DOUBLE, 1, NULL);
        check_refused(gpusolve_comm_synchronize(rig.comm), GPUSOLVE_ERROR_COMM,
                      "gpusolve_bcast with root 1 made no progress");
        check_all_nan(&rig, x, COUNT);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    rig_close(&rig);
    kind->release(x, true);
    return true;
}

/* Rank 1 gives another count. Only ipc can tell. */
bool collectives_that_differ_are_an_error(void)
{
    if (ranks < 2 || transport != GPUSOLVE_TRANSPORT_IPC)
        return false;
    for (size_t count = 3; count < 100000; count *= 10000) {
        struct rig rig = rig_open(0);
        double *x = kind->allocate((count + 1) * sizeof *x, true);
        (void)gpusolve_allreduce(rig.comm, MPI_IN_PLACE, x, (int64_t)count + (rank == 1),
                                 MPI_DOUBLE, MPI_SUM, NULL);
        check_refused(gpusolve_comm_synchronize(rig.comm), GPUSOLVE_ERROR_COMM,
                      rank == 1 ? "rank 0 made another call" : "rank 1 made another call");
        check_all_nan(&rig, x, count);
        rig_close(&rig);
        kind->release(x, true);
    }
    return true;
}

/* They were enqueued before it failed, and their peer is there. */
bool a_failed_message_stops_the_collectives_behind_it(void)
{
    enum { COUNT = 20000 };
    static const double zeros[COUNT + 2];
    if (ranks != 2 || kind == &host_streams)
        return false;
    struct rig rig = rig_open(rank == 0 ? 0.3 : 1);
    double *x = kind->allocate(sizeof zeros, true);
    rig_copy(&rig, x, zeros, sizeof zeros);
    if (rank == 0)
        (void)gpusolve_recv(rig.comm, x, 1, MPI_DOUBLE, 1, 5, NULL);
    (void)gpusolve_bcast(rig.comm, x + 1, 1, MPI_DOUBLE, 1, NULL);
    (void)gpusolve_allreduce(rig.comm, MPI_IN_PLACE, x + 2, COUNT, MPI_DOUBLE, MPI_SUM, NULL);
    gpusolve_error error = gpusolve_comm_synchronize(rig.comm);
    if (rank == 0) {
        check_refused(error, GPUSOLVE_ERROR_COMM, "gpusolve_recv from rank 1 with tag 5 made no");
        check_all_nan(&rig, x, COUNT + 2);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    rig_close(&rig);
    kind->release(x, true);
    return true;
}

/* As by `scontrol suspend`, for longer than the timeout. */
bool time_spent_suspended_is_no_stall(void)
{
    if (ranks != 2 || is_on_gpu)
        return false;
    struct rig rig = rig_open(1.5);
    int first = getpid(), value = rank;
    MPI_Bcast(&first, 1, MPI_INT, 0, MPI_COMM_WORLD);
    if (rank == 1) {
        usleep(100000);
        check(kill(first, SIGSTOP) == 0);
        sleep(2);
        check(kill(first, SIGCONT) == 0);
        usleep(100000);
    }
    check_succeeds(gpusolve_bcast(rig.comm, &value, 1, MPI_INT, 1, NULL));
    check_succeeds(gpusolve_comm_synchronize(rig.comm));
    check(value == 1);
    rig_close(&rig);
    return true;
}

/* Both messages pass through one slot of the pool, where MPI still expects the first. */
bool a_late_peer_never_gets_a_later_message(void)
{
    enum { COUNT = 20000 };
    static double values[2 * COUNT];
    if (ranks != 2 || kind == &host_streams)
        return false;
    struct rig rig = rig_open(0.3);
    double *x = kind->allocate(sizeof values, true);
    for (int i = 0; i < 2 * COUNT; i++)
        values[i] = i < COUNT ? 1 : 2;
    rig_copy(&rig, x, values, sizeof values);
    for (int tag = 0; rank == 0 && tag < 2; tag++)
        (void)gpusolve_send(rig.comm, x + tag * COUNT, COUNT, MPI_DOUBLE, 1, tag, NULL);
    (void)gpusolve_comm_synchronize(rig.comm);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) {
        (void)gpusolve_recv(rig.comm, x, COUNT, MPI_DOUBLE, 0, 0, NULL);
        rig_copy(&rig, values, x, sizeof values);
        for (int i = 0; i < COUNT; i++)
            check(values[i] == 1 || isnan(values[i]));
    }
    MPI_Barrier(MPI_COMM_WORLD);
    rig_close(&rig);
    kind->release(x, true);
    return true;
}

/* The graph was given its place in the pool when the request's was free. */
bool a_graph_beside_a_request_is_an_error(void)
{
    if (!stand_in_has_one_queue)
        return false;
    struct rig rig = rig_open(0);
    double *x = kind->allocate(2 * sizeof *x, true);
    gpusolve_request *request = NULL;
    rig_copy(&rig, x, (double[]){1, 100}, 2 * sizeof *x);
    kind->begin_capture(rig.stream);
    check_succeeds(gpusolve_allreduce(rig.comm, MPI_IN_PLACE, x, 1, MPI_DOUBLE, MPI_SUM, &request));
    check_succeeds(gpusolve_wait(rig.comm, &request));
    void *graph = kind->end_capture(rig.stream);
    check_succeeds(
        gpusolve_allreduce(rig.comm, MPI_IN_PLACE, x + 1, 1, MPI_DOUBLE, MPI_SUM, &request));
    kind->launch(rig.stream, graph);
    (void)gpusolve_wait(rig.comm, &request);
    check_refused(gpusolve_comm_synchronize(rig.comm), GPUSOLVE_ERROR_COMM,
                  "was launched before every request had been waited for");
    MPI_Barrier(MPI_COMM_WORLD);
    kind->destroy_graph(graph);
    rig_close(&rig);
    kind->release(x, true);
    return true;
}
