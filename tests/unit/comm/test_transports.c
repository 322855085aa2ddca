/* What is particular to the transports from GPU to GPU, and how one is chosen. */
#include "stand_in.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "comm/direct.h"

enum family { WHOLE, REAL, PAIR };

struct number_type {
    MPI_Datatype type;
    enum family family;
    size_t value_bytes, extent;
};

/* Small numbers, whose sums and products are exact in any order. Zero padding stays zero. */
UNWATCHED static void fill_terms(const struct number_type *t, char *terms, size_t count,
                                 uint64_t seed)
{
    memset(terms, 0, count * t->extent);
    for (char *term = terms; term < terms + count * t->extent; term += t->extent) {
        int64_t value = (int64_t)(random_next(&seed) % 3) + 1;
        value *= t->value_bytes > 1 && random_next(&seed) % 2 ? -1 : 1;
        if (t->family == WHOLE || t->type == MPI_2INT)
            memcpy(term, &value, t->value_bytes);
        for (size_t at = 0;
             t->family != WHOLE && t->type != MPI_2INT && at < (t->family == PAIR ? 1 : t->extent);
             at += t->value_bytes)
            memcpy(term + at,
                   t->value_bytes == 4 ? (void *)&(float){(float)value} : &(double){(double)value},
                   t->value_bytes);
        if (t->family == PAIR)
            memcpy(term + t->value_bytes, &(int){(int)(random_next(&seed) % 100)}, sizeof(int));
    }
}

static void check_reduction(const struct rig *rig, const struct number_type *t, MPI_Op op,
                            size_t count, char *on_device)
{
    size_t bytes = count * t->extent;
    char *wanted = host_streams.allocate(2 * bytes, false), *got = wanted + bytes;
    fill_terms(t, wanted, count, count + (uint64_t)rank);
    rig_copy(rig, on_device, wanted, bytes);
    check_succeeds(
        gpusolve_allreduce(rig->comm, MPI_IN_PLACE, on_device, (int64_t)count, t->type, op, NULL));
    rig_copy(rig, got, on_device, bytes);
    MPI_Allreduce(MPI_IN_PLACE, wanted, (int)count, t->type, op, MPI_COMM_WORLD);
    for (size_t at = 12; t->type == MPI_DOUBLE_INT && at < bytes; at += t->extent)
        memcpy(got + at, wanted + at, 4);
    if (memcmp(got, wanted, bytes) != 0)
        printf("# family %d, bytes %zu of %zu, count %zu\n", t->family, t->value_bytes, t->extent,
               count);
    check(memcmp(got, wanted, bytes) == 0);
    free(wanted);
}

/* In one kernel and through the pool, and there from an address that suits no pack. */
bool every_reduction_matches_plain_mpi(void)
{
    enum { MANY = 40001 };
    const struct number_type types[] = {{MPI_INT8_T, WHOLE, 1, 1},
                                        {MPI_UNSIGNED_CHAR, WHOLE, 1, 1},
                                        {MPI_SHORT, WHOLE, 2, 2},
                                        {MPI_INT, WHOLE, 4, 4},
                                        {MPI_UINT32_T, WHOLE, 4, 4},
                                        {MPI_LONG, WHOLE, 8, 8},
                                        {MPI_UINT64_T, WHOLE, 8, 8},
                                        {MPI_FLOAT, REAL, 4, 4},
                                        {MPI_DOUBLE, REAL, 8, 8},
                                        {MPI_C_FLOAT_COMPLEX, REAL, 4, 8},
                                        {MPI_C_DOUBLE_COMPLEX, REAL, 8, 16},
                                        {MPI_2INT, PAIR, 4, 8},
                                        {MPI_FLOAT_INT, PAIR, 4, 8},
                                        {MPI_DOUBLE_INT, PAIR, 8, 16}};
    const MPI_Op ops[] = {MPI_MAXLOC, MPI_MINLOC, MPI_SUM, MPI_PROD, MPI_MAX,
                          MPI_MIN,    MPI_BAND,   MPI_BOR, MPI_BXOR, MPI_LAND};
    if (transport < GPUSOLVE_TRANSPORT_IPC)
        return false;
    struct rig rig = rig_open(0);
    char *on_device = kind->allocate((MANY + 1) * 16, true);
    for (const struct number_type *t = types; t < types + COUNT_OF(types); t++) {
        size_t end = t->family == WHOLE           ? COUNT_OF(ops)
                     : t->family == PAIR          ? 2
                     : t->extent > t->value_bytes ? 3
                                                  : 6;
        for (size_t op = t->family == PAIR ? 0 : 2; op < end; op++) {
            check_reduction(&rig, t, ops[op], 7, on_device + t->value_bytes);
            check_reduction(&rig, t, ops[op], MANY, on_device + op % 2 * t->value_bytes);
        }
    }
    kind->release(on_device, true);
    rig_close(&rig);
    return true;
}

/* Of sums that round. */
bool all_ranks_get_the_same_bits(void)
{
    enum { MOST = 300001 };
    static double sums[MOST], firsts[MOST];
    struct rig rig = rig_open(0);
    double *x = kind->allocate(sizeof sums, true);
    for (int count = 1; count <= MOST; count = count < 1000 ? count + 999 : count + MOST - 1000) {
        for (int i = 0; i < count; i++)
            sums[i] = 1.0 / (i + 3 * rank + 3);
        rig_copy(&rig, x, sums, (size_t)count * sizeof *x);
        check_succeeds(
            gpusolve_allreduce(rig.comm, MPI_IN_PLACE, x, count, MPI_DOUBLE, MPI_SUM, NULL));
        rig_copy(&rig, sums, x, (size_t)count * sizeof *x);
        memcpy(firsts, sums, (size_t)count * sizeof *x);
        MPI_Bcast(firsts, count, MPI_DOUBLE, 0, MPI_COMM_WORLD);
        for (int i = 0; i < count; i++)
            check(sums[i] == firsts[i] && sums[i] >= 1.0 / (i + 3));
    }
    kind->release(x, true);
    rig_close(&rig);
    return true;
}

static void fill(uint32_t *words, size_t count, uint64_t seed)
{
    for (size_t i = 0; i < count; i++)
        words[i] = (uint32_t)random_next(&seed);
}

/* Back to back and from changing roots, with one rank late, so that a slot used too soon shows. */
static void check_broadcasts(const struct rig *rig)
{
    static const size_t counts[] = {1, 300000, 2000001, 7, 262144, 262145};
    uint32_t *buffers[COUNT_OF(counts)];
    uint32_t *wanted = host_streams.allocate(counts[2] * 4, false);
    uint32_t *got = host_streams.allocate(counts[2] * 4, false);
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        buffers[i] = kind->allocate(counts[i] * 4, true);
        fill(wanted, counts[i], 100 * i + (uint64_t)rank);
        rig_copy(rig, buffers[i], wanted, counts[i] * 4);
    }
    if (rank == ranks - 1)
        usleep(20000);
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        check_succeeds(comm_bcast(rig->comm, PLACED_RESIDENT, buffers[i], (int64_t)counts[i] * 4,
                                  MPI_BYTE, (int)i / 2 % ranks, NULL));
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        rig_copy(rig, got, buffers[i], counts[i] * 4);
        fill(wanted, counts[i], 100 * i + i / 2 % (size_t)ranks);
        check(memcmp(got, wanted, counts[i] * 4) == 0);
        kind->release(buffers[i], true);
    }
    free(wanted);
    free(got);
}

bool panels_are_broadcast_back_to_back(void)
{
    if (ranks < 2 || kind == &host_streams)
        return false;
    struct rig rig = rig_open(0);
    check_broadcasts(&rig);
    rig_close(&rig);
    return true;
}

/* More of them come and go than are remembered for replay, and rank 0 enqueues them all before the
 * others start. */
bool repeated_collectives_wait_for_no_peer(void)
{
    if (kind == &host_streams || transport != GPUSOLVE_TRANSPORT_IPC || ranks == 1)
        return false;
    enum { BUFFERS = 20, ROUNDS = 2, REPEATS = 3 };
    struct rig rig = rig_open(20);
    uint32_t values[BUFFERS][BUFFERS], *x = kind->allocate(sizeof values, true);
    for (int i = 0; i < BUFFERS * BUFFERS; i++)
        values[i / BUFFERS][i % BUFFERS] = (uint32_t)i;
    rig_copy(&rig, x, values, sizeof values);
    if (rank > 0)
        MPI_Barrier(MPI_COMM_WORLD);
    for (int turn = 0; turn < ROUNDS * BUFFERS * REPEATS; turn++) {
        int buffer = turn / REPEATS % BUFFERS;
        check_succeeds(gpusolve_allreduce(rig.comm, MPI_IN_PLACE, x + buffer * BUFFERS, buffer + 1,
                                          MPI_UNSIGNED, MPI_SUM, NULL));
    }
    if (rank == 0)
        MPI_Barrier(MPI_COMM_WORLD);
    rig_copy(&rig, values, x, sizeof values);
    check_succeeds(gpusolve_comm_status(rig.comm));
    uint32_t growth = (uint32_t)pow(ranks, ROUNDS * REPEATS);
    for (int i = 0; i < BUFFERS * BUFFERS; i++)
        check(values[i / BUFFERS][i % BUFFERS] ==
              (uint32_t)i * (i % BUFFERS <= i / BUFFERS ? growth : 1));
    kind->release(x, true);
    rig_close(&rig);
    return true;
}

/* Rank 1 joins each collective only after a message that rank 0 sends when it has started both. And
 * rank 0 waits for each only after a message that rank 1 sends when it has ended. */
static void check_messages_pass(const struct rig *rig, int count)
{
    static int values[2 * 50000];
    int *x = kind->allocate(sizeof values, true), *word = kind->allocate(sizeof *word, true);
    gpusolve_request *started[2] = {NULL, NULL};
    for (int i = 0; i < 2 * count; i++)
        values[i] = i + rank;
    rig_copy(rig, x, values, sizeof values);
    for (int i = 0; i < 2; i++) {
        if (rank == 1)
            check_succeeds(gpusolve_recv(rig->comm, word, 1, MPI_INT, 0, i, NULL));
        check_succeeds(gpusolve_allreduce(rig->comm, MPI_IN_PLACE, x + i * count, count, MPI_INT,
                                          MPI_SUM, rank == 0 ? &started[i] : NULL));
        if (rank == 1)
            check_succeeds(gpusolve_send(rig->comm, word, 1, MPI_INT, 0, i, NULL));
    }
    for (int i = 0; rank == 0 && i < 2; i++) {
        check_succeeds(gpusolve_send(rig->comm, word, 1, MPI_INT, 1, i, NULL));
        check_succeeds(gpusolve_recv(rig->comm, word, 1, MPI_INT, 1, i, NULL));
        check_succeeds(gpusolve_wait(rig->comm, &started[i]));
    }
    rig_copy(rig, values, x, sizeof values);
    check_succeeds(gpusolve_comm_status(rig->comm));
    for (int i = 0; i < 2 * count; i++)
        check(values[i] == 2 * i + 1);
    kind->release(x, true);
    kind->release(word, true);
}

/* Each communicator's streams fall on other hardware queues. */
bool a_request_lets_messages_pass(void)
{
    if (ranks != 2 || (stand_in_has_one_queue && transport != GPUSOLVE_TRANSPORT_MPI))
        return false;
    struct rig rigs[3];
    size_t count = is_on_gpu ? COUNT_OF(rigs) : 1;
    for (size_t i = 0; i < count; i++) {
        rigs[i] = rig_open(5);
        if (rank == 0 && is_on_gpu)
            printf("# by %s. %s\n", gpusolve_transport_name(rigs[i].info.transport),
                   rigs[i].info.fallback);
        check_messages_pass(&rigs[i], 1);
        check_messages_pass(&rigs[i], 50000);
    }
    for (size_t i = 0; i < count; i++)
        rig_close(&rigs[i]);
    return true;
}

static struct rig open_with_free_choice(void)
{
    gpusolve_transport usual = transport;
    transport = GPUSOLVE_TRANSPORT_AUTO;
    struct rig rig = rig_open(0);
    transport = usual;
    return rig;
}

static void check_choice(gpusolve_transport expected, const char *cause)
{
    struct rig rig = open_with_free_choice();
    if (rig.info.transport != expected || !strstr(rig.info.fallback, cause))
        printf("# %s: %s\n", gpusolve_transport_name(rig.info.transport), rig.info.fallback);
    check(rig.info.transport == expected && strstr(rig.info.fallback, cause));
    check(*cause || !*rig.info.fallback);
    check_broadcasts(&rig);
    rig_close(&rig);
}

static void check_refusal(gpusolve_comm_options options, gpusolve_error error, const char *cause)
{
    struct rig rig = {0};
    kind->open(&rig.context, &rig.stream);
    options.size = sizeof options;
    options.stream = rig.stream;
    options.pool_bytes = POOL_LEAST;
    check_refused(gpusolve_comm_create(rig.context, &rig.comm, MPI_COMM_WORLD, &options), error,
                  cause);
    check(!rig.comm);
    rig_close(&rig);
}

static void check_vendor_is_avoided(const char *cause)
{
    struct rig rig = open_with_free_choice();
    rig.comm->info.nodes = 2;
    gpusolve_distributed system = {.size = sizeof system, .n = 3000};
    gpusolve_options options = {.size = sizeof options};
    check_succeeds(gpusolve_distributed_choose(rig.comm, &system, &options));
    check(options.engine == GPUSOLVE_ENGINE_NATIVE && strstr(gpusolve_last_message(), cause));
    options.engine = GPUSOLVE_ENGINE_VENDOR;
    check_refused(gpusolve_distributed_choose(rig.comm, &system, &options),
                  GPUSOLVE_ERROR_UNSUPPORTED, cause);
    rig_close(&rig);
}

/* Only the last rank has the defect. */
bool ranks_fall_back_together(void)
{
    if (kind != &stand_in_streams || transport != GPUSOLVE_TRANSPORT_IPC)
        return false;
    bool is_last = rank == ranks - 1;
    check_choice(GPUSOLVE_TRANSPORT_IPC, "");
    stand_in_ipc_defect = is_last ? READS_STALE_MEMORY : SOUND;
    check_choice(GPUSOLVE_TRANSPORT_NCCL, "a trial exchange gave wrong numbers");
    stand_in_ipc_defect = is_last ? HIDES_PEERS : SOUND;
    check_refusal((gpusolve_comm_options){.transport = GPUSOLVE_TRANSPORT_IPC},
                  GPUSOLVE_ERROR_DEVICE, "the ipc transport cannot be used: the peer is hidden");
    stand_in_nccl_cannot_start = is_last;
    check_choice(GPUSOLVE_TRANSPORT_MPI, "NCCL says: unhandled system error");
    check_vendor_is_avoided("failed between these ranks: NCCL says: unhandled system error");
    stand_in_ipc_defect = SOUND;
    stand_in_nccl_cannot_start = false;

    stand_in_shares_a_gpu = true;
    check_choice(GPUSOLVE_TRANSPORT_MPI, "ranks share a GPU without MPS");
    check_refusal((gpusolve_comm_options){.transport = GPUSOLVE_TRANSPORT_NCCL},
                  GPUSOLVE_ERROR_UNSUPPORTED, "ranks share a GPU");
    stand_in_shares_a_gpu = false;
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", is_last ? "1" : "2", 1);
    check_choice(GPUSOLVE_TRANSPORT_MPI, "CUDA_DEVICE_MAX_CONNECTIONS is 1");
    unsetenv("CUDA_DEVICE_MAX_CONNECTIONS");
    setenv("GPUSOLVE_COMM_TRANSPORT", "nccl", 1);
    check_choice(GPUSOLVE_TRANSPORT_NCCL, "");
    unsetenv("GPUSOLVE_COMM_TRANSPORT");
    return true;
}

bool a_transport_that_cannot_serve_is_refused(void)
{
    const gpusolve_error unfit = GPUSOLVE_ERROR_UNSUPPORTED;
    if (ranks > 1)
        check_refusal((gpusolve_comm_options){.transport = rank ? GPUSOLVE_TRANSPORT_MPI : 0},
                      GPUSOLVE_ERROR_ARGUMENT, "the ranks ask for different transports");
    if (kind == &host_streams)
        check_refusal((gpusolve_comm_options){.transport = GPUSOLVE_TRANSPORT_IPC}, unfit,
                      "a rank has no GPU");
    if (is_on_gpu)
        check_refusal((gpusolve_comm_options){.transport = GPUSOLVE_TRANSPORT_IPC,
                                              .wait_mode = GPUSOLVE_WAIT_MEMORY},
                      unfit, "the wait mode is memory");
    return ranks > 1 || kind != &stand_in_streams;
}
