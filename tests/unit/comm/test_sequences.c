/* Seeded sequences of every operation, against plain MPI. The stream fills each buffer just before
 * its operation, and saves and spoils it just after the wait, so anything out of order shows. */
#include "rig.h"

#include <sched.h>
#include <stdio.h>

#include "comm/comm.h"

enum what {
    SEND,
    SENDRECV,
    BARRIER,
    BCAST,
    REDUCE,
    ALLREDUCE,
    GATHER,
    SCATTER,
    ALLGATHER,
    REDUCE_SCATTER,
    ALLTOALL,
    WHATS
};
enum element { BYTES, INTEGERS, DOUBLES, PAIRS, ELEMENTS };
enum { STEPS = WHATS + 1 };

struct pair {
    double value;
    int index, padding;
};

static const size_t extents[ELEMENTS] = {1, sizeof(int), sizeof(double), sizeof(struct pair)};

/* The buffers of a step lie side by side, with a gap that must stay as it is. */
struct step {
    enum what what;
    enum element element;
    int count, root, other, tag;
    bool is_in_place;
    /* These differ from rank to rank. */
    bool is_on_device;
    int wait_after; /* a step; -1 for the blocking form */
    size_t bytes;
    char *work, *before, *after; /* the last two on the device */
    char *expected;
    gpusolve_request *request;
};

struct sequence {
    const struct rig *rig;
    struct step steps[STEPS];
};

struct arguments {
    void *send, *receive;
    MPI_Datatype type;
    MPI_Op op;
};

static size_t half_of(const struct step *s)
{
    return ((size_t)s->count * (size_t)ranks + 1) * extents[s->element];
}

static struct arguments arguments_of(const struct step *s, char *memory)
{
    const MPI_Datatype types[ELEMENTS] = {MPI_UNSIGNED_CHAR, MPI_INT, MPI_DOUBLE, MPI_DOUBLE_INT};
    const MPI_Op ops[ELEMENTS] = {MPI_BXOR, MPI_MIN, MPI_SUM, MPI_MAXLOC};
    struct arguments a = {memory, memory + half_of(s), types[s->element], ops[s->element]};
    bool is_rooted = s->what == REDUCE || s->what == GATHER || s->what == SCATTER;
    if (s->is_in_place && s->what != SEND && (!is_rooted || rank == s->root))
        *(s->what == SCATTER ? &a.receive : &a.send) = MPI_IN_PLACE;
    return a;
}

static int destination(const struct step *s)
{
    return s->what == SENDRECV                   ? (rank + s->other) % ranks
           : rank == s->root && rank != s->other ? s->other
                                                 : MPI_PROC_NULL;
}

static int source(const struct step *s)
{
    return s->what == SENDRECV                   ? (rank + ranks - s->other) % ranks
           : rank == s->other && rank != s->root ? s->root
                                                 : MPI_PROC_NULL;
}

static void call_plain_mpi(const struct step *s)
{
    struct arguments a = arguments_of(s, s->expected);
    MPI_Comm all = MPI_COMM_WORLD;
    int n = s->count;
    if (s->what <= SENDRECV && a.send == MPI_IN_PLACE)
        MPI_Sendrecv_replace(a.receive, n, a.type, destination(s), 0, source(s), 0, all,
                             MPI_STATUS_IGNORE);
    else if (s->what <= SENDRECV)
        MPI_Sendrecv(a.send, n, a.type, destination(s), 0, a.receive, n, a.type, source(s), 0, all,
                     MPI_STATUS_IGNORE);
    else if (s->what == BCAST)
        MPI_Bcast(a.receive, n, a.type, s->root, all);
    else if (s->what == REDUCE)
        MPI_Reduce(a.send, a.receive, n, a.type, a.op, s->root, all);
    else if (s->what == ALLREDUCE)
        MPI_Allreduce(a.send, a.receive, n, a.type, a.op, all);
    else if (s->what == GATHER)
        MPI_Gather(a.send, n, a.type, a.receive, n, a.type, s->root, all);
    else if (s->what == SCATTER)
        MPI_Scatter(a.send, n, a.type, a.receive, n, a.type, s->root, all);
    else if (s->what == ALLGATHER)
        MPI_Allgather(a.send, n, a.type, a.receive, n, a.type, all);
    else if (s->what == REDUCE_SCATTER)
        MPI_Reduce_scatter_block(a.send, a.receive, n, a.type, a.op, all);
    else if (s->what == ALLTOALL)
        MPI_Alltoall(a.send, n, a.type, a.receive, n, a.type, all);
}

static gpusolve_error call_ours(gpusolve_comm *comm, struct step *s)
{
    struct arguments a = arguments_of(s, s->work);
    gpusolve_request **request = s->wait_after < 0 ? NULL : &s->request;
    int n = s->count;
    switch (s->what) {
    case SEND:
        return rank == s->root
                   ? gpusolve_send(comm, a.send, n, a.type, destination(s), s->tag, request)
                   : gpusolve_recv(comm, a.receive, n, a.type, source(s), s->tag, request);
    case SENDRECV:
        return gpusolve_sendrecv(comm, a.send, n, destination(s), s->tag, a.receive, n, source(s),
                                 s->tag, a.type, request);
    case BCAST:
        return gpusolve_bcast(comm, a.receive, n, a.type, s->root, request);
    case REDUCE:
        return gpusolve_reduce(comm, a.send, a.receive, n, a.type, a.op, s->root, request);
    case ALLREDUCE:
        return gpusolve_allreduce(comm, a.send, a.receive, n, a.type, a.op, request);
    case GATHER:
        return gpusolve_gather(comm, a.send, a.receive, n, a.type, s->root, request);
    case SCATTER:
        return gpusolve_scatter(comm, a.send, a.receive, n, a.type, s->root, request);
    case ALLGATHER:
        return gpusolve_allgather(comm, a.send, a.receive, n, a.type, request);
    case REDUCE_SCATTER:
        return gpusolve_reduce_scatter(comm, a.send, a.receive, n, a.type, a.op, request);
    case ALLTOALL:
        return gpusolve_alltoall(comm, a.send, a.receive, n, a.type, request);
    default:
        return gpusolve_barrier(comm, request);
    }
}

/* Every operation once, and one more, in a random order. */
static struct sequence sequence_make(const struct rig *rig, uint64_t seed, int largest_size)
{
    /* Empty, about the signal's payload, by a kernel, exactly a piece, in pieces, and past the
     * pool. */
    static const int sizes[] = {0, 8, 1000, 40000, 1 << 20, 1300000, 7000000};
    struct sequence sequence = {.rig = rig};
    uint64_t own = seed * 1000 + (uint64_t)rank;
    for (int i = 0; i < STEPS; i++) {
        int place = (int)(random_next(&seed) % (uint64_t)(i + 1));
        sequence.steps[i].what = sequence.steps[place].what;
        sequence.steps[place].what =
            i < WHATS ? (enum what)i : (enum what)(random_next(&seed) % WHATS);
    }
    for (int i = 0; i < STEPS; i++) {
        struct step *s = &sequence.steps[i];
        s->element = random_next(&seed) % ELEMENTS;
        int bytes = sizes[random_next(&seed) % (uint64_t)(largest_size + 1)];
        s->count = bytes / (int)extents[s->element] / (s->what >= GATHER ? ranks : 1);
        s->count += bytes % 1024 ? (int)(random_next(&seed) % 5) : 0;
        s->root = (int)(random_next(&seed) % (uint64_t)ranks);
        s->other = (int)(random_next(&seed) % (uint64_t)ranks);
        s->tag = (int)(random_next(&seed) % 2);
        s->is_in_place = random_next(&seed) % 2;
        s->is_on_device = random_next(&own) % 4;
        s->wait_after =
            random_next(&own) % 2 ? -1 : i + (int)(random_next(&own) % (uint64_t)(STEPS - i));
        s->bytes = 2 * half_of(s);
        s->work = kind->allocate(s->bytes, s->is_on_device);
        s->before = kind->allocate(s->bytes, true);
        s->after = kind->allocate(s->bytes, true);
        s->expected = host_streams.allocate(s->bytes, false);
    }
    return sequence;
}

static void sequence_free(struct sequence *sequence)
{
    for (struct step *s = sequence->steps; s < sequence->steps + STEPS; s++) {
        kind->release(s->work, s->is_on_device);
        kind->release(s->before, true);
        kind->release(s->after, true);
        free(s->expected);
    }
}

/* Whole numbers, whose sums do not depend on the order. */
UNWATCHED static void sequence_fill(struct sequence *sequence, uint64_t seed)
{
    seed = seed * 1000 + (uint64_t)rank;
    for (struct step *s = sequence->steps; s < sequence->steps + STEPS; s++) {
        for (size_t i = 0, count = s->bytes / extents[s->element]; i < count; i++) {
            int value = (int)random_next(&seed);
            if (s->element == BYTES)
                s->expected[i] = (char)value;
            else if (s->element == INTEGERS)
                ((int *)s->expected)[i] = value;
            else if (s->element == DOUBLES)
                ((double *)s->expected)[i] = value;
            else
                ((struct pair *)s->expected)[i] = (struct pair){value % 3, value, 0};
        }
        rig_copy(sequence->rig, s->before, s->expected, s->bytes);
        call_plain_mpi(s);
    }
}

static void sequence_enqueue(struct sequence *sequence)
{
    const struct rig *rig = sequence->rig;
    for (int i = 0; i < STEPS; i++) {
        struct step *s = &sequence->steps[i];
        kind->copy(rig->stream, s->work, s->before, s->bytes);
        check_succeeds(call_ours(rig->comm, s));
        for (int j = i; j >= 0; j--) {
            s = &sequence->steps[j];
            if (s->wait_after != i && (s->wait_after >= 0 || j != i))
                continue;
            check_succeeds(gpusolve_wait(rig->comm, &s->request));
            kind->copy(rig->stream, s->after, s->work, s->bytes);
            kind->copy(rig->stream, s->work, s->before + extents[s->element],
                       s->bytes - extents[s->element]);
        }
    }
}

static void sequence_check(const struct sequence *sequence)
{
    check_succeeds(gpusolve_comm_synchronize(sequence->rig->comm));
    for (const struct step *s = sequence->steps; s < sequence->steps + STEPS; s++) {
        size_t extent = extents[s->element];
        char *got = host_streams.allocate(s->bytes, false);
        rig_copy(sequence->rig, got, s->after, s->bytes);
        for (size_t i = 0; s->element == PAIRS && i < s->bytes / extent; i++)
            ((struct pair *)got)[i].padding = ((struct pair *)s->expected)[i].padding = 0;
        /* In place, MPI may leave anything past a rank's own block. */
        bool has_rest = s->what == REDUCE_SCATTER && s->is_in_place;
        bool is_same = memcmp(got, s->expected,
                              has_rest ? half_of(s) + (size_t)s->count * extent : s->bytes) == 0;
        if (!is_same)
            printf("# operation %d, type %d, count %d, in place %d, on device %d, wait %d\n",
                   s->what, s->element, s->count, s->is_in_place, s->is_on_device, s->wait_after);
        check(is_same);
        free(got);
    }
}

static void check_sequences(const struct rig *rig, uint64_t first_seed, uint64_t last_seed)
{
    for (uint64_t seed = first_seed; seed <= last_seed; seed++) {
        struct sequence sequence =
            sequence_make(rig, seed * 10 + (uint64_t)ranks, seed % 5 ? 3 : 6);
        sequence_fill(&sequence, seed);
        sequence_enqueue(&sequence);
        sequence_check(&sequence);
        sequence_free(&sequence);
    }
}

/* ThreadSanitizer makes a sequence many times as slow. */
#ifdef __SANITIZE_THREAD__
enum { SHORT_SEEDS = 2 };
#else
enum { SHORT_SEEDS = 10 };
#endif

bool random_sequences_match_plain_mpi(void)
{
    struct rig rig = rig_open(0);
    check_sequences(&rig, 1, full_run ? 100 : SHORT_SEEDS);
    rig_close(&rig);
    return true;
}

bool a_rank_with_one_processor_helps_its_thread(void)
{
    cpu_set_t given, one;
    if (kind == &host_streams)
        return false;
    check(sched_getaffinity(0, sizeof given, &given) == 0);
    CPU_ZERO(&one);
    for (int cpu = 0, seen = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &given) && seen++ == rank % CPU_COUNT(&given))
            CPU_SET(cpu, &one);
    }
    check(sched_setaffinity(0, sizeof one, &one) == 0);
    struct rig rig = rig_open(0);
    check(rig.comm->helps);
    check_sequences(&rig, 101, full_run ? 120 : 105);
    rig_close(&rig);
    check(sched_setaffinity(0, sizeof given, &given) == 0);
    return true;
}

bool two_communicators_run_side_by_side(void)
{
    struct rig rigs[] = {rig_open(0), rig_open(0)};
    struct sequence sequences[2];
    for (int i = 0; i < 2; i++) {
        sequences[i] = sequence_make(&rigs[i], 77, 3);
        sequence_fill(&sequences[i], (uint64_t)i);
    }
    for (int i = 0; i < 2; i++)
        sequence_enqueue(&sequences[i]);
    for (int i = 0; i < 2; i++) {
        sequence_check(&sequences[i]);
        sequence_free(&sequences[i]);
        rig_close(&rigs[i]);
    }
    return true;
}

/* Rank 0 carries a total through every replay, to which the others add. */
static void replay(const struct rig *rig, int largest_size, int64_t replays)
{
    struct sequence sequence = sequence_make(rig, 5, largest_size);
    int64_t numbers[] = {0, rank}, *on_device = kind->allocate(sizeof numbers, true);
    rig_copy(rig, on_device, numbers, sizeof numbers);
    kind->begin_capture(rig->stream);
    sequence_enqueue(&sequence);
    check_succeeds(gpusolve_allreduce(rig->comm, rank ? on_device + 1 : MPI_IN_PLACE, on_device, 1,
                                      MPI_INT64_T, MPI_SUM, NULL));
    void *graph = kind->end_capture(rig->stream);
    for (int64_t done = 0, run = 1; done < replays;
         done += run, run = 2 * run < replays - done ? 2 * run : replays - done) {
        sequence_fill(&sequence, (uint64_t)done);
        for (int64_t i = 0; i < run; i++)
            kind->launch(rig->stream, graph);
        sequence_check(&sequence);
        check_succeeds(gpusolve_barrier(rig->comm, NULL));
    }
    rig_copy(rig, numbers, on_device, sizeof numbers);
    check(numbers[0] == replays * ranks * (ranks - 1) / 2);
    kind->destroy_graph(graph);
    kind->release(on_device, true);
    sequence_free(&sequence);
}

bool a_captured_sequence_is_replayed(void)
{
    const char *replays = getenv("GPUSOLVE_TEST_REPLAYS");
    if (!kind->begin_capture)
        return false;
    struct rig rig = rig_open(0);
    replay(&rig, 2, replays ? strtol(replays, NULL, 10) : full_run ? 10000 : 20);
    replay(&rig, 6, 3);
    rig_close(&rig);
    return true;
}

bool counts_past_31_bits_arrive(void)
{
    const int64_t count = (INT64_C(1) << 31) + 12345, marks[] = {0, INT32_MAX, count - 1};
    if (!full_run || ranks != 2)
        return false;
    struct rig rig = rig_open(0);
    char *bytes = kind->allocate((size_t)count, true);
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < COUNT_OF(marks); i++)
            rig_copy(&rig, bytes + marks[i], &(char){(char)(10 * rank + (int)i + round)}, 1);
        check_succeeds(round == 0  ? gpusolve_bcast(rig.comm, bytes, count, MPI_CHAR, 1, NULL)
                       : rank == 1 ? gpusolve_send(rig.comm, bytes, count, MPI_CHAR, 0, 3, NULL)
                                   : gpusolve_recv(rig.comm, bytes, count, MPI_CHAR, 1, 3, NULL));
        for (size_t i = 0; i < COUNT_OF(marks); i++) {
            char got = 0;
            rig_copy(&rig, &got, bytes + marks[i], 1);
            check(got == 10 + (int)i + round);
        }
    }
    check_succeeds(gpusolve_comm_status(rig.comm));
    kind->release(bytes, true);
    rig_close(&rig);
    return true;
}
