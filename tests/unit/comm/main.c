/* mpirun test_comm host|stand-in|one-queue|memory|spin|auto|funneled[/TRANSPORT] [PATTERN [SHORT]].
 * SHORT is the pattern unless the run is a full one. Rank 0 prints TAP. */
#include "stand_in.h"

#include <fnmatch.h>
#include <stdio.h>

const struct stream_kind *kind;
gpusolve_wait_mode wait_mode;
gpusolve_transport transport;
int rank, ranks;
bool full_run, is_on_gpu;

void fail_at(const char *file, int line, const char *text)
{
    printf("not ok - rank %d of %d, %s:%d: %s; last message: %s\n", rank, ranks, file, line, text,
           gpusolve_last_message());
    fflush(stdout);
    MPI_Abort(MPI_COMM_WORLD, 1);
    abort();
}

UNWATCHED uint64_t random_next(uint64_t *state)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return *state >> 33;
}

struct rig rig_open(double timeout)
{
    struct rig rig = {.info.size = sizeof rig.info};
    kind->open(&rig.context, &rig.stream);
    gpusolve_comm_options options = {.size = sizeof options,
                                     .stream = rig.stream,
                                     .wait_mode = wait_mode,
                                     .timeout = timeout    ? timeout
                                                : full_run ? 120
                                                           : 30,
                                     .pool_bytes = 8 << 20,
                                     .transport = transport};
    check_succeeds(gpusolve_comm_create(rig.context, &rig.comm, MPI_COMM_WORLD, &options));
    check_succeeds(gpusolve_comm_get_info(rig.comm, &rig.info));
    check(rig.info.rank == rank && rig.info.ranks == ranks);
    check((!wait_mode || rig.info.wait_mode == wait_mode) &&
          (!transport || rig.info.transport == transport));
    return rig;
}

void rig_close(struct rig *rig)
{
    gpusolve_comm_destroy(rig->comm);
    kind->close(rig->context, rig->stream);
}

void rig_copy(const struct rig *rig, void *to, const void *from, size_t bytes)
{
    (void)gpusolve_comm_synchronize(rig->comm);
    kind->copy(rig->stream, to, from, bytes);
    (void)gpusolve_comm_synchronize(rig->comm);
}

static void open_host(gpusolve_context **context, void **stream)
{
    gpusolve_context_options options = {
        .size = sizeof options, .backend = GPUSOLVE_BACKEND_CPU, .threads = 1};
    check_succeeds(gpusolve_create(context, &options));
    *stream = NULL;
}

static void close_host(gpusolve_context *context, void *stream)
{
    (void)stream;
    gpusolve_destroy(context);
}

static void *allocate_host(size_t bytes, bool is_on_device)
{
    (void)is_on_device;
    void *memory = malloc(bytes + 1);
    check(memory);
    return memory;
}

static void release_host(void *memory, bool is_on_device)
{
    (void)is_on_device;
    free(memory);
}

static void copy_host(void *stream, void *to, const void *from, size_t bytes)
{
    (void)stream;
    memcpy(to, from, bytes);
}

const struct stream_kind host_streams = {.open = open_host,
                                         .close = close_host,
                                         .allocate = allocate_host,
                                         .release = release_host,
                                         .copy = copy_host};

static bool mpi_without_threads_is_refused(void)
{
    gpusolve_context *context = NULL;
    gpusolve_comm *comm = NULL;
    void *stream = NULL;
    open_host(&context, &stream);
    check_refused(gpusolve_comm_create(context, &comm, MPI_COMM_WORLD, NULL),
                  GPUSOLVE_ERROR_UNSUPPORTED, "MPI_THREAD_MULTIPLE");
    check(!comm);
    gpusolve_destroy(context);
    return true;
}

static void run(const char *name, bool (*test)(void), const char *pattern)
{
    static int number;
    if (fnmatch(pattern, name, FNM_EXTMATCH) != 0)
        return;
    double start = MPI_Wtime();
    bool has_run = kind && test();
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        printf("ok %d - %s%s\n", ++number, name,
               has_run ? ""
               : kind  ? " # SKIP does not apply"
                       : " # SKIP needs a GPU");
    if (rank == 0 && MPI_Wtime() - start > 1)
        printf("# %.1f s\n", MPI_Wtime() - start);
    fflush(stdout);
}

#define RUN(test) run(#test, test, argc > 3 && !full_run ? argv[3] : argc > 2 ? argv[2] : "*")

int main(int argc, char **argv)
{
    char target[16] = "host", wanted[16] = "auto";
    (void)sscanf(argc > 1 ? argv[1] : "", "%15[^/]/%15s", target, wanted);
    while (strcmp(gpusolve_transport_name(transport), wanted) != 0)
        transport++;
    bool is_funneled = strcmp(target, "funneled") == 0;
    int provided = 0;
    MPI_Init_thread(NULL, NULL, is_funneled ? MPI_THREAD_FUNNELED : MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    full_run = getenv("GPUSOLVE_TEST_FULL");
    stand_in_has_one_queue = strcmp(target, "one-queue") == 0;
    wait_mode = strcmp(target, "memory") == 0 ? GPUSOLVE_WAIT_MEMORY
                : strcmp(target, "spin") == 0 ? GPUSOLVE_WAIT_SPIN
                                              : GPUSOLVE_WAIT_AUTO;
    is_on_gpu = wait_mode || strcmp(target, "auto") == 0;
    if (!is_on_gpu)
        kind = stand_in_has_one_queue || strcmp(target, "stand-in") == 0 ? &stand_in_streams
                                                                         : &host_streams;
    if (kind == &stand_in_streams)
        stand_in_load_nccl();
#ifdef TEST_CUDA
    if (is_on_gpu && gpusolve_device_count() > 0)
        kind = &cuda_streams;
#endif
    if (is_funneled) {
        RUN(mpi_without_threads_is_refused);
    } else {
        RUN(random_sequences_match_plain_mpi);
        RUN(two_communicators_run_side_by_side);
        RUN(a_captured_sequence_is_replayed);
        RUN(counts_past_31_bits_arrive);
        RUN(a_rank_with_one_processor_helps_its_thread);
        RUN(every_reduction_matches_plain_mpi);
        RUN(all_ranks_get_the_same_bits);
        RUN(panels_are_broadcast_back_to_back);
        RUN(repeated_collectives_wait_for_no_peer);
        RUN(a_request_lets_messages_pass);
        RUN(ranks_fall_back_together);
        RUN(a_transport_that_cannot_serve_is_refused);
        RUN(bad_calls_are_named);
        RUN(the_progress_thread_is_bound_and_sleeps);
        RUN(distributed_systems_are_solved);
        RUN(the_vendor_solves_on_every_grid);
        RUN(the_engine_and_the_grid_are_chosen);
        RUN(one_rank_stops_the_vendor_for_all);
        RUN(the_vendor_reports_progress);
        RUN(an_error_of_the_vendor_leaves_the_communicator_usable);
        RUN(ranks_that_wait_leave_room_for_a_large_solve);
        RUN(distributed_statuses_are_those_of_one_rank);
        RUN(one_rank_stops_a_solve_for_all);
        RUN(a_bad_distributed_call_fails_on_every_rank);
        RUN(counts_that_differ_are_an_error);
        RUN(a_panel_that_never_comes_is_marked);
        RUN(collectives_that_differ_are_an_error);
        RUN(a_failed_message_stops_the_collectives_behind_it);
        RUN(a_stalled_peer_is_an_error_that_sticks);
        RUN(a_late_peer_never_gets_a_later_message);
        RUN(a_graph_beside_a_request_is_an_error);
        RUN(time_spent_suspended_is_no_stall);
        RUN(a_late_panel_spares_the_memory_of_a_failed_solve);
    }
    MPI_Finalize();
    return 0;
}
