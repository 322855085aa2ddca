/* Making and ending a communicator. */
#include "comm/comm.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "api/abi.h"
#include "comm/binding.h"
#include "comm/choice.h"
#include "comm/direct.h"
#include "common/hash.h"
#include "problem/message.h"

enum { DEFAULT_TIMEOUT = 600, DEFAULT_POOL = 128 << 20, SIGNAL_BYTES = 256 };
/* More that spin on one GPU could leave no room for the cluster of a rank that they wait for. */
enum { MOST_SPINNING_RANKS = 4 };

static gpusolve_error check_mpi_is_ready(MPI_Comm ranks)
{
    int has_started = 0, has_ended = 0, level = MPI_THREAD_SINGLE, is_inter = 0;
    MPI_Initialized(&has_started);
    MPI_Finalized(&has_ended);
    if (!has_started || has_ended)
        return message_set(GPUSOLVE_ERROR_ARGUMENT,
                           "MPI is not running; call MPI_Init_thread first");
    MPI_Query_thread(&level);
    if (level < MPI_THREAD_MULTIPLE)
        return message_set(GPUSOLVE_ERROR_UNSUPPORTED,
                           "the progress thread calls MPI beside the program's own threads, so MPI "
                           "must be started by MPI_Init_thread with MPI_THREAD_MULTIPLE");
    if (ranks != MPI_COMM_NULL)
        MPI_Comm_test_inter(ranks, &is_inter);
    return ranks == MPI_COMM_NULL || is_inter
               ? message_set(GPUSOLVE_ERROR_ARGUMENT,
                             "the MPI communicator is null, or joins two groups")
               : GPUSOLVE_SUCCESS;
}

static gpusolve_error take_environment(gpusolve_comm_options *options)
{
    const char *wait = getenv("GPUSOLVE_COMM_WAIT"), *timeout = getenv("GPUSOLVE_COMM_TIMEOUT");
    if (options->wait_mode == GPUSOLVE_WAIT_AUTO && wait && *wait) {
        if (strcmp(wait, "memory") != 0 && strcmp(wait, "spin") != 0)
            return message_set(GPUSOLVE_ERROR_ARGUMENT,
                               "GPUSOLVE_COMM_WAIT must be memory or spin, not '%.40s'", wait);
        options->wait_mode = strcmp(wait, "spin") == 0 ? GPUSOLVE_WAIT_SPIN : GPUSOLVE_WAIT_MEMORY;
    }
    if (options->timeout == 0 && timeout && *timeout) {
        char *end = NULL;
        options->timeout = strtod(timeout, &end);
        if (*end || !(options->timeout > 0 && isfinite(options->timeout)))
            return message_set(GPUSOLVE_ERROR_ARGUMENT,
                               "GPUSOLVE_COMM_TIMEOUT must be seconds above 0, not '%.40s'",
                               timeout);
    }
    return GPUSOLVE_SUCCESS;
}

const char *gpusolve_transport_name(gpusolve_transport transport)
{
    static const char *const names[] = {"auto", "mpi", "ipc", "nccl"};
    return (unsigned)transport <= GPUSOLVE_TRANSPORT_NCCL ? names[transport] : NULL;
}

static gpusolve_error take_transport(gpusolve_transport *transport)
{
    const char *name = getenv("GPUSOLVE_COMM_TRANSPORT");
    if (!gpusolve_transport_name(*transport))
        return message_set(GPUSOLVE_ERROR_ARGUMENT, "unknown transport %d", (int)*transport);
    if (*transport != GPUSOLVE_TRANSPORT_AUTO || !name || !*name)
        return GPUSOLVE_SUCCESS;
    for (gpusolve_transport each = 0; gpusolve_transport_name(each); each++) {
        if (strcmp(name, gpusolve_transport_name(each)) == 0) {
            *transport = each;
            return GPUSOLVE_SUCCESS;
        }
    }
    return message_set(GPUSOLVE_ERROR_ARGUMENT,
                       "GPUSOLVE_COMM_TRANSPORT must be auto, ipc, nccl or mpi, not '%.40s'", name);
}

static gpusolve_error read_options(gpusolve_comm_options *options,
                                   const gpusolve_comm_options *given)
{
    gpusolve_error error = abi_read(options, sizeof *options, given, "gpusolve_comm_options");
    if (!error)
        error = take_environment(options);
    if (!error)
        error = take_transport(&options->transport);
    if (error)
        return error;
    options->timeout = options->timeout != 0 ? options->timeout : DEFAULT_TIMEOUT;
    options->pool_bytes = options->pool_bytes ? options->pool_bytes : DEFAULT_POOL;
    if ((unsigned)options->wait_mode > GPUSOLVE_WAIT_SPIN)
        return message_set(GPUSOLVE_ERROR_ARGUMENT, "unknown wait mode %d",
                           (int)options->wait_mode);
    if (!(options->timeout > 0 && isfinite(options->timeout)))
        return message_set(GPUSOLVE_ERROR_ARGUMENT,
                           "the timeout is %g s; it must be finite and above 0", options->timeout);
    if (options->pool_bytes < POOL_LEAST)
        return message_set(GPUSOLVE_ERROR_ARGUMENT, "the pool has %" PRId64 " bytes, and needs %d",
                           options->pool_bytes, POOL_LEAST);
    return GPUSOLVE_SUCCESS;
}

/* Errors in these go to the handler of the caller's communicator; later ones come back to us. */
static bool duplicate(MPI_Comm given, MPI_Comm *copy)
{
    return MPI_Comm_dup(given, copy) == MPI_SUCCESS &&
           MPI_Comm_set_errhandler(*copy, MPI_ERRORS_RETURN) == MPI_SUCCESS;
}

static int count_alike(MPI_Comm node, uint64_t hash)
{
    MPI_Comm alike = MPI_COMM_NULL;
    int count = 1;
    if (MPI_Comm_split(node, (int)(hash % INT32_MAX), 0, &alike) == MPI_SUCCESS) {
        MPI_Comm_size(alike, &count);
        MPI_Comm_free(&alike);
    }
    return count;
}

static struct node_place find_place_on_node(const gpusolve_comm *comm)
{
    MPI_Comm node = MPI_COMM_NULL;
    struct node_place place = {0, 1, 1, 1, false};
    gpusolve_info info = {.size = sizeof info};
    (void)gpusolve_get_info(comm->context, &info);
    const char *host = getenv("NCCL_HOSTID");
    uint64_t gpu = hash_text(HASH_START, info.uuid);
    if (MPI_Comm_split_type(comm->peers.collectives, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL,
                            &node) != MPI_SUCCESS)
        return place;
    MPI_Comm_rank(node, &place.rank);
    MPI_Comm_size(node, &place.ranks);
    place.ranks_on_gpu = count_alike(node, gpu);
    place.ranks_for_nccl = count_alike(node, hash_text(gpu, host ? host : ""));
    place.has_mps = info.mps;
    MPI_Comm_free(&node);
    return place;
}

/* Ranks that were given the same cores take different ones, and so do a rank's communicators. */
static void place_thread(gpusolve_comm *comm, struct node_place place)
{
    static atomic_uint made;
    comm->info.progress_cpu = binding_choose(progress_thread(comm->progress),
                                             place.rank + place.ranks * (int)(made++ % 1024));
    comm->helps = comm->calls && binding_has_one_processor();
}

static gpusolve_error open_streams(gpusolve_comm *comm, const gpusolve_comm_options *options,
                                   struct node_place place)
{
    const struct backend_access backend = context_access(comm->context);
    comm->calls = backend.streams;
    comm->info.pool_bytes = comm->calls ? options->pool_bytes : 0;
    void *memory = NULL;
    gpusolve_error error =
        gpusolve_host_alloc(comm->context, SIGNAL_BYTES + (size_t)comm->info.pool_bytes, &memory);
    if (error)
        return error;
    comm->signal = memset(memory, 0, SIGNAL_BYTES);
    comm->pool = (char *)memory + SIGNAL_BYTES;
    if (!comm->calls)
        return GPUSOLVE_SUCCESS;
    gpusolve_wait_mode mode = options->wait_mode;
    bool is_crowded = mode == GPUSOLVE_WAIT_AUTO && place.ranks_on_gpu > MOST_SPINNING_RANKS;
    struct stream_settings settings = {.stream = options->stream,
                                       .signal = comm->signal,
                                       .may_use_memory_operations = mode != GPUSOLVE_WAIT_SPIN,
                                       .may_spin = mode != GPUSOLVE_WAIT_MEMORY,
                                       .spins_if_faster =
                                           mode == GPUSOLVE_WAIT_AUTO && !is_crowded};
    bool only_spins = false;
    error = comm->calls->open(backend.state, &settings, &comm->streams, &only_spins);
    comm->info.wait_mode = only_spins   ? GPUSOLVE_WAIT_SPIN
                           : is_crowded ? GPUSOLVE_WAIT_MEMORY
                                        : mode;
    return error;
}

static gpusolve_error open_comm(gpusolve_comm *comm, gpusolve_comm_options *options,
                                const gpusolve_comm_options *given, struct node_place place)
{
    struct peers *peers = &comm->peers;
    int *largest_tag = NULL, has_tag = 0;
    MPI_Comm_rank(peers->collectives, &peers->rank);
    MPI_Comm_size(peers->collectives, &peers->ranks);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &largest_tag, &has_tag);
    comm->largest_tag = has_tag ? *largest_tag : INT16_MAX;

    gpusolve_error error = read_options(options, given);
    comm->stream = options->stream;
    comm->info = (gpusolve_comm_info){.size = sizeof comm->info,
                                      .rank = peers->rank,
                                      .ranks = peers->ranks,
                                      .timeout = options->timeout};
    if (!error)
        error = open_streams(comm, options, place);
    if (error)
        return error;
    comm->progress = progress_start(peers, comm->signal, options->timeout);
    if (!comm->progress)
        return GPUSOLVE_ERROR_MEMORY;
    place_thread(comm, place);
    return GPUSOLVE_SUCCESS;
}

/* The number of ranks, if none has an error. */
static int first_to_fail(const struct peers *peers, gpusolve_error error)
{
    int first = error ? peers->rank : peers->ranks;
    MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, peers->collectives);
    return first;
}

/* So that no rank goes on to wait for one that has given up. */
static gpusolve_error agree(const struct peers *peers, gpusolve_error error)
{
    int first = first_to_fail(peers, error);
    return error || first == peers->ranks
               ? error
               : message_set(GPUSOLVE_ERROR_COMM, "rank %d could not make its communicator", first);
}

gpusolve_error comm_agree(const gpusolve_comm *comm, gpusolve_error error)
{
    const struct peers *peers = &comm->peers;
    struct {
        gpusolve_error error;
        char message[MESSAGE_BYTES];
    } told = {error, ""};
    (void)snprintf(told.message, sizeof told.message, "%s", gpusolve_last_message());
    int first = first_to_fail(peers, error);
    if (first == peers->ranks)
        return error;
    MPI_Bcast(&told, sizeof told, MPI_BYTE, first, peers->collectives);
    return message_set(told.error, "%s (on rank %d)", told.message, first);
}

static gpusolve_error open_on_all_ranks(gpusolve_comm *comm, const gpusolve_comm_options *given)
{
    gpusolve_comm_options options;
    struct node_place place = find_place_on_node(comm);
    gpusolve_error error = agree(&comm->peers, open_comm(comm, &options, given, place));
    return error ? error : choose_transport(comm, options.transport, place);
}

gpusolve_error gpusolve_comm_create(gpusolve_context *context, gpusolve_comm **created,
                                    MPI_Comm ranks, const gpusolve_comm_options *options)
{
    if (!created || !context)
        return message_set(GPUSOLVE_ERROR_ARGUMENT, "%s is NULL",
                           context ? "the place for the communicator" : "the context");
    *created = NULL;
    gpusolve_error error = check_mpi_is_ready(ranks);
    if (error)
        return error;
    gpusolve_comm *comm = malloc(sizeof *comm);
    if (!comm)
        return message_set(GPUSOLVE_ERROR_MEMORY, "no memory for a communicator");
    *comm = (gpusolve_comm){.context = context,
                            .peers = {MPI_COMM_NULL, MPI_COMM_NULL, 0, 0, 0},
                            .alone = MPI_COMM_NULL,
                            .tried_type = MPI_DATATYPE_NULL,
                            .tried_op = MPI_OP_NULL};
    if (duplicate(ranks, &comm->peers.exchanges) && duplicate(ranks, &comm->peers.collectives) &&
        duplicate(MPI_COMM_SELF, &comm->alone))
        error = open_on_all_ranks(comm, options);
    else
        error = message_set(GPUSOLVE_ERROR_COMM, "MPI could not duplicate the communicator");
    if (error)
        gpusolve_comm_destroy(comm);
    else
        *created = comm;
    return error;
}

void gpusolve_comm_destroy(gpusolve_comm *comm)
{
    if (!comm)
        return;
    while (comm->outstanding) {
        operation *request = comm->outstanding;
        /* Its capture was never ended by a wait, so no graph has it. */
        if (request->is_captured) {
            comm->outstanding = request->next_outstanding;
            operation_release(request);
        } else if (gpusolve_wait(comm, &request) && request) {
            break;
        }
    }
    if (comm->streams)
        (void)comm->calls->synchronize(comm->streams);
    if (comm->vendor.state)
        comm->vendor.close(comm->vendor.state);
    direct_close(comm->direct);
    bool is_clean = !comm->progress || progress_stop(comm->progress);
    if (comm->streams)
        comm->calls->close(comm->streams);
    /* MPI may still write to the pool for a piece that was abandoned. */
    if (is_clean && comm->signal)
        gpusolve_host_free(comm->context, comm->signal);
    MPI_Comm *duplicates[] = {&comm->alone, &comm->peers.exchanges, &comm->peers.collectives};
    for (int i = 0; i < (is_clean ? 3 : 1); i++) {
        if (*duplicates[i] != MPI_COMM_NULL)
            MPI_Comm_free(duplicates[i]);
    }
    free(comm);
}

gpusolve_error gpusolve_comm_status(const gpusolve_comm *comm)
{
    if (comm && comm->direct)
        watchdog_notice(comm->direct);
    return comm ? progress_status(comm->progress)
                : message_set(GPUSOLVE_ERROR_ARGUMENT, "the communicator is NULL");
}

gpusolve_error gpusolve_comm_synchronize(gpusolve_comm *comm)
{
    if (comm && comm->helps)
        progress_help(comm->progress, (struct help){.longest = INFINITY, .patience = 1e-3});
    gpusolve_error error =
        comm && comm->calls ? comm->calls->synchronize(comm->streams) : GPUSOLVE_SUCCESS;
    return error ? error : gpusolve_comm_status(comm);
}

gpusolve_error comm_await(gpusolve_comm *comm, gpusolve_error error)
{
    gpusolve_error waited = gpusolve_comm_synchronize(comm);
    return error ? error : waited;
}

gpusolve_error gpusolve_comm_get_info(const gpusolve_comm *comm, gpusolve_comm_info *info)
{
    if (!comm || !info)
        return message_set(GPUSOLVE_ERROR_ARGUMENT, "%s is NULL",
                           comm ? "info" : "the communicator");
    return abi_write(info, &comm->info, sizeof comm->info, "gpusolve_comm_info");
}
