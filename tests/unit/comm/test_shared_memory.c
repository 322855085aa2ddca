/* The memory that the ranks of a node share. */
#include "rig.h"

#include <stdio.h>
#include <unistd.h>

#include "comm/comm.h"

static int count_own_segments(void)
{
    FILE *file = fopen("/proc/self/maps", "r");
    char line[512];
    int count = 0;
    check(file);
    while (fgets(line, sizeof line, file))
        count += strstr(line, "/SYSV00000000 (deleted)") != NULL;
    fclose(file);
    return count;
}

static void fill(uint32_t *words, size_t count, uint64_t seed)
{
    for (size_t i = 0; i < count; i++)
        words[i] = (uint32_t)random_next(&seed);
}

/* Back to back and from changing roots, with one rank late, so that a slot used too soon shows. */
static void check_broadcasts(const struct rig *rig)
{
    static const size_t counts[] = {1, 300000, 9000001, 7, 262144, 262145};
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
        check_succeeds(comm_bcast_resident(rig->comm, buffers[i], (int64_t)counts[i] * 4,
                                           (int)i / 2 % ranks, NULL));
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        rig_copy(rig, got, buffers[i], counts[i] * 4);
        fill(wanted, counts[i], 100 * i + i / 2 % (size_t)ranks);
        check(memcmp(got, wanted, counts[i] * 4) == 0);
        kind->release(buffers[i], true);
    }
    free(wanted);
    free(got);
}

/* A user's ranks may differ in their kind of memory, and a request needs a transport that waits. */
static void check_others_go_by_mpi(const struct rig *rig)
{
    unsigned turn = rig->comm->shared.turn;
    int *word = kind->allocate(sizeof *word, true), got = -1;
    gpusolve_request *request = NULL;
    for (int root = 0; root < 2; root++) {
        rig_copy(rig, word, &rank, sizeof rank);
        check_succeeds(root ? comm_bcast_resident(rig->comm, word, sizeof *word, root, &request)
                            : gpusolve_bcast(rig->comm, word, 1, MPI_INT, root, NULL));
        check_succeeds(gpusolve_wait(rig->comm, &request));
        rig_copy(rig, &got, word, sizeof got);
        check(got == root && rig->comm->shared.turn == turn);
    }
    kind->release(word, true);
}

bool ranks_of_a_node_broadcast_through_shared_memory(void)
{
    if (ranks < 2 || kind == &host_streams)
        return false;
    int segments = count_own_segments();
    for (int refusing = -1; refusing < 2; refusing++) {
        setenv("GPUSOLVE_COMM_SHARED_MEMORY", rank == refusing ? "off" : "on", 1);
        struct rig rig = rig_open(0);
        check_succeeds(transport_open_all(rig.comm));
        check((rig.comm->shared.slots != NULL) == (refusing < 0));
        check(count_own_segments() == segments + (refusing < 0));
        if (refusing < 1)
            check_broadcasts(&rig);
        check((rig.comm->shared.turn > 0) == (refusing < 0));
        check_others_go_by_mpi(&rig);
        rig_close(&rig);
        check(count_own_segments() == segments);
    }
    unsetenv("GPUSOLVE_COMM_SHARED_MEMORY");
    return true;
}
