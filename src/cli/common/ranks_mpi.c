#include "cli/common/ranks.h"

#include <mpi.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/integer.h"

/* MPI counts in an int. */
enum { LARGEST_COUNT = 1 << 27, PULSE_VALUES = sizeof(struct pulse) / sizeof(int64_t) };

static struct {
    bool joined;
    int rank, size;
    MPI_Comm node;
    bool pulsing;
    MPI_Request request;
    struct pulse pulse;
} world = {.size = 1};

static void (*before_abort)(void);

const char *ranks_library(void)
{
    static char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length = 0;
    MPI_Get_library_version(version, &length);
    version[strcspn(version, ",\n")] = '\0';
    return version;
}

/* Open MPI speaks Slurm's older protocols only through components that few builds have. */
static bool has_component(const char *parameter)
{
    int provided = 0;
    int index = 0;
    if (MPI_T_init_thread(MPI_THREAD_SINGLE, &provided) != MPI_SUCCESS)
        return false;
    bool found = MPI_T_cvar_get_index(parameter, &index) == MPI_SUCCESS;
    MPI_T_finalize();
    return found;
}

/* Open MPI aborts in a Slurm step that it cannot talk to. Other libraries start each task as a
 * world of one, which shows afterwards. */
static bool init_would_abort(const struct launch *launch)
{
    if (!launch->in_slurm_step || launch->has_pmix || !strstr(ranks_library(), "Open MPI"))
        return false;
    return !has_component(launch->has_pmi ? "pmix_s2_priority" : "pmix_s1_priority");
}

static bool fail_apart(const struct launch *launch, struct failure *failure)
{
    return fail(failure, EXIT_USAGE,
                "the tasks of this launch cannot reach each other through %s, so each would do all "
                "the work and write the same X; start them with %ssrun --mpi=pmix, or add --mpi "
                "off if each task has files of its own",
                ranks_library(), launch->in_slurm_step ? "" : "that library's mpirun or ");
}

// NOLINTNEXTLINE(readability-non-const-parameter): the signature is MPI's
static void end_on_error(MPI_Comm *communicator, int *code, ...)
{
    char cause[MPI_MAX_ERROR_STRING];
    int length = 0;
    MPI_Error_string(*code, cause, &length);
    if (before_abort)
        before_abort();
    message_print("rank %d: MPI failed: %s", world.rank, cause);
    MPI_Abort(*communicator, EXIT_MACHINE);
}

static void survey_node(struct launch *launch)
{
    MPI_Comm node = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_rank(node, &launch->local_task);
    MPI_Comm_size(node, &launch->local_tasks);

    cpu_set_t mine;
    if (sched_getaffinity(0, sizeof mine, &mine) != 0)
        CPU_ZERO(&mine);
    int users[CPU_SETSIZE];
    for (int core = 0; core < CPU_SETSIZE; core++)
        users[core] = CPU_ISSET(core, &mine) ? 1 : 0;
    MPI_Allreduce(MPI_IN_PLACE, users, CPU_SETSIZE, MPI_INT, MPI_SUM, node);
    for (int core = 0; core < CPU_SETSIZE; core++)
        if (CPU_ISSET(core, &mine) && users[core] > launch->core_sharers)
            launch->core_sharers = users[core];
    world.node = node;
}

/* With the two that MPS gives, a panel and the update beside it may get the same one. More of them
 * allow fewer clients. */
static void ask_for_hardware_queues(const struct launch *launch)
{
    enum { MOST_CLIENTS = 8 };
    if (launch->local_tasks <= MOST_CLIENTS)
        (void)setenv("CUDA_DEVICE_MAX_CONNECTIONS", "8", false);
}

bool ranks_join(struct launch *launch, bool has_streams, struct failure *failure)
{
    if (init_would_abort(launch))
        return fail_apart(launch, failure);
    int provided = 0;
    if (MPI_Init_thread(NULL, NULL, has_streams ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED,
                        &provided) != MPI_SUCCESS)
        return fail(failure, EXIT_MACHINE, "MPI did not start");
    world.joined = true;
    MPI_Comm_rank(MPI_COMM_WORLD, &world.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world.size);

    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    MPI_Comm_create_errhandler(end_on_error, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Errhandler_free(&handler);

    if (world.size == 1 && launch->tasks > 1)
        return fail_apart(launch, failure);
    survey_node(launch);
    if (has_streams)
        ask_for_hardware_queues(launch);
    return true;
}

void ranks_leave(void)
{
    if (!world.joined)
        return;
    /* A launcher may kill the rest as soon as one rank exits with a status other than 0. */
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    world.joined = false;
}

bool ranks_have_joined(void)
{
    return world.joined;
}

void ranks_abort(const struct failure *failure)
{
    if (before_abort)
        before_abort();
    int status = failure_print(failure);
    MPI_Abort(MPI_COMM_WORLD, status);
    _exit(status);
}

void ranks_before_abort(void (*clean_up)(void))
{
    before_abort = clean_up;
}

int ranks_self(void)
{
    return world.rank;
}

int ranks_count(void)
{
    return world.size;
}

bool ranks_agree(struct failure *failure)
{
    if (world.size == 1)
        return failure->status == 0;
    int first = failure->status != 0 ? world.rank : world.size;
    MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    if (first == world.size)
        return true;
    if (first == world.rank && first != 0) {
        char host[256] = "";
        gethostname(host, sizeof host - 1);
        failure_prefix(failure, "rank %d on %s", first, host);
    }
    MPI_Bcast(failure, sizeof *failure, MPI_BYTE, first, MPI_COMM_WORLD);
    return false;
}

bool ranks_same(uint64_t value)
{
    uint64_t bits[] = {value, ~value};
    if (world.size > 1)
        MPI_Allreduce(MPI_IN_PLACE, bits, 2, MPI_UINT64_T, MPI_BOR, MPI_COMM_WORLD);
    return (bits[0] & bits[1]) == 0;
}

void ranks_sum(int64_t *values, int64_t count)
{
    for (int64_t done = 0; done < count && world.size > 1; done += LARGEST_COUNT)
        MPI_Allreduce(MPI_IN_PLACE, values + done, (int)smaller(count - done, LARGEST_COUNT),
                      MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
}

int64_t ranks_node_sum(int64_t value)
{
    if (world.size > 1)
        MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT64_T, MPI_SUM, world.node);
    return value;
}

bool ranks_pulse(const struct pulse *mine, struct pulse *sum)
{
    if (world.size == 1) {
        *sum = *mine;
        return true;
    }
    if (!world.pulsing) {
        world.pulse = *mine;
        MPI_Iallreduce(MPI_IN_PLACE, &world.pulse, PULSE_VALUES, MPI_INT64_T, MPI_SUM,
                       MPI_COMM_WORLD, &world.request);
    }
    int complete = 0;
    MPI_Test(&world.request, &complete, MPI_STATUS_IGNORE);
    world.pulsing = !complete;
    if (complete)
        *sum = world.pulse;
    return complete;
}

void ranks_send_to_first(const void *bytes, size_t size)
{
    for (size_t done = 0; done < size; done += LARGEST_COUNT)
        MPI_Send((const char *)bytes + done, (int)smaller((int64_t)(size - done), LARGEST_COUNT),
                 MPI_BYTE, 0, 0, MPI_COMM_WORLD);
}

void ranks_receive(int rank, void *bytes, size_t size)
{
    for (size_t done = 0; done < size; done += LARGEST_COUNT)
        MPI_Recv((char *)bytes + done, (int)smaller((int64_t)(size - done), LARGEST_COUNT),
                 MPI_BYTE, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}
