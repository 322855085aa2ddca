#include "cli/solve/pipeline.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "cli/common/memory.h"
#include "cli/common/progress.h"
#include "cli/common/threads.h"
#include "cli/solve/group.h"
#include "common/clock.h"
#include "common/host.h"
#include "common/integer.h"

/* Pinning takes longer than one pageable copy, so it pays only for buffers that are used again. */
enum { MOST_READERS = 8, SPARE_SLOTS = 4, MOST_SLOTS = MOST_READERS + SPARE_SLOTS };
/* Grouped pieces are small, and one group is read while another is solved and a third written. */
enum { RING_SLOTS = 3 * GROUP_PIECES };
#define BUFFER_BUDGET (768 * MEBIBYTE)
#define LARGEST_PINNED (256 * MEBIBYTE)

/* Seconds to wait for threads after a failure. Leaving in mid-kernel can wedge an MPS server. */
static const double GRACE = 0.5, GPU_GRACE = 60;

struct buffer {
    char *memory;
    int64_t size;
    bool pinned;
};

struct slot {
    struct piece piece;
    struct buffer buffer;
    int64_t turn; /* pieces of the same problem that this process reads before it */
    bool is_read, is_grouped, ends_group;
};

struct pipeline {
    struct worker *worker;
    struct problem *problems;
    int64_t problem_count;
    int first_piece, stride;
    int most_ungrouped;   /* pieces in flight when one that is not grouped is let in */
    int64_t memory_share; /* of what was available at the start */
    pthread_t threads[MOST_READERS + 1];
    int thread_count;
    _Atomic int64_t rows_read;

    /* The mutex guards the rest. A slot's contents belong to the stage that it has reached. */
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    struct slot slots[RING_SLOTS];
    int64_t issued, solved, released; /* piece i is in slot i mod RING_SLOTS */
    int64_t group_start, group_bytes; /* of the group that still takes pieces */
    int64_t next_problem, next_turn;
    int64_t bytes_held;
    struct buffer spares[MOST_SLOTS]; /* pinned, and free for another piece */
    int spare_count;
    int threads_running, threads_reading;
    double reading_since;
    bool issuing, has_work, context_ready, solving, stopping;
    struct failure failure;
};

static void lock(struct pipeline *pipeline)
{
    pthread_mutex_lock(&pipeline->mutex);
}

static void unlock(struct pipeline *pipeline)
{
    pthread_mutex_unlock(&pipeline->mutex);
}

static void announce(struct pipeline *pipeline)
{
    pthread_cond_broadcast(&pipeline->changed);
}

/* False once the pipeline is stopping. */
static bool await_change(struct pipeline *pipeline)
{
    if (!pipeline->stopping)
        pthread_cond_wait(&pipeline->changed, &pipeline->mutex);
    return !pipeline->stopping;
}

static struct slot *slot_of(struct pipeline *pipeline, int64_t piece)
{
    return &pipeline->slots[piece % RING_SLOTS];
}

/* The time for the report is that in which any thread reads. */
static void begin_reading(struct pipeline *pipeline)
{
    if (pipeline->threads_reading++ == 0)
        pipeline->reading_since = clock_seconds();
    unlock(pipeline);
}

static void end_reading(struct pipeline *pipeline)
{
    lock(pipeline);
    if (--pipeline->threads_reading == 0)
        worker_add_time(pipeline->worker, STAGE_READ, clock_seconds() - pipeline->reading_since);
}

static void end_thread(struct pipeline *pipeline, const struct failure *failure)
{
    if (failure->status != 0 && !pipeline->stopping) {
        pipeline->failure = *failure;
        pipeline->stopping = true;
    }
    pipeline->threads_running--;
    announce(pipeline);
    unlock(pipeline);
}

/* Moves a line's failure to the line. Any other stays, and ends the pipeline. */
static void confine(struct pipeline *pipeline, struct problem *problem, struct failure *failure)
{
    if (failure->status == 0 || problem->line == 0)
        return;
    if (!problem->fault_status) {
        problem->fault = strdup(failure->message);
        if (!problem->fault)
            return;
        problem->fault_status = failure->status;
    }
    failure->status = 0;
    announce(pipeline);
}

/* One piece is always let in, and a second one beyond the budget if the library's working copy
 * would fit beside the two. */
static bool has_room(const struct pipeline *pipeline, int64_t bytes, bool is_grouped)
{
    int most = is_grouped ? RING_SLOTS : pipeline->most_ungrouped;
    int64_t pieces = pipeline->issued - pipeline->released;
    int64_t budget = pieces == 1 ? pipeline->memory_share / 3
                                 : smaller(BUFFER_BUDGET, pipeline->memory_share / 4);
    return pieces == 0 || (pieces < most && pipeline->bytes_held + bytes <= budget);
}

/* Groups follow from the order and sizes of the pieces, never from how fast they are read, so that
 * each run makes the same calls and gets the same bits. */
static void end_group(struct pipeline *pipeline)
{
    if (pipeline->group_start == pipeline->issued)
        return;
    slot_of(pipeline, pipeline->issued - 1)->ends_group = true;
    pipeline->group_start = pipeline->issued;
    pipeline->group_bytes = 0;
    announce(pipeline);
}

static struct slot *issue_from(struct pipeline *pipeline, struct problem *problem, bool is_open)
{
    const struct shapes *shapes = &problem->shapes;
    bool is_grouped = pipeline->problem_count > 1 && (!is_open || group_takes(problem));
    /* An empty piece ends a line that has failed, unless the groups would depend on when it did. */
    bool is_empty = !is_open || (problem->fault_status && !is_grouped);
    int64_t bytes = is_empty ? 0 : shapes_piece_layout(shapes).size;
    int64_t charge = is_open && pipeline->next_turn == 0 ? problem_held_bytes(problem) : 0;
    if (!is_grouped)
        end_group(pipeline);
    while (!has_room(pipeline, bytes + charge, is_grouped)) {
        /* Where memory is short, the open group itself may be what is in the way. */
        if (pipeline->released == pipeline->group_start)
            end_group(pipeline);
        if (!await_change(pipeline))
            return NULL;
    }

    int64_t piece = pipeline->first_piece + pipeline->next_turn * pipeline->stride;
    bool has_several = pipeline->first_piece + pipeline->stride < shapes->pieces;
    struct slot *slot = slot_of(pipeline, pipeline->issued++);
    *slot = (struct slot){
        .piece = {.problem = problem,
                  .first = piece * shapes->piece_systems,
                  .count = shapes_systems_in_piece(shapes, piece),
                  .is_last = is_empty || piece + pipeline->stride >= shapes->pieces},
        .buffer = {.size = bytes,
                   .pinned = has_several && !is_grouped && !is_empty && bytes <= LARGEST_PINNED},
        .turn = pipeline->next_turn++,
        .is_grouped = is_grouped,
    };
    pipeline->bytes_held += bytes + charge;
    problem->bytes_charged += charge;
    pipeline->has_work = pipeline->has_work || (!is_empty && shapes->count > 0);
    if (slot->piece.is_last) {
        pipeline->next_problem++;
        pipeline->next_turn = 0;
    }
    pipeline->group_bytes += bytes;
    if (!is_grouped || pipeline->next_problem == pipeline->problem_count ||
        pipeline->group_bytes >= GROUP_BYTES ||
        pipeline->issued - pipeline->group_start == GROUP_PIECES)
        end_group(pipeline);
    return slot;
}

/* The slot for the next piece; NULL when there is no more to do. */
static struct slot *issue(struct pipeline *pipeline, struct failure *failure)
{
    while (pipeline->issuing && await_change(pipeline))
        continue;
    if (pipeline->stopping || pipeline->next_problem == pipeline->problem_count)
        return NULL;
    pipeline->issuing = true;
    struct problem *problem = &pipeline->problems[pipeline->next_problem];
    bool is_open = true;
    if (pipeline->next_turn == 0) {
        /* Even opening a pipe may wait. */
        if (!problem->is_regular)
            end_group(pipeline);
        begin_reading(pipeline);
        is_open = problem_open(problem, failure);
        if (!is_open)
            problem_close(problem);
        end_reading(pipeline);
        confine(pipeline, problem, failure);
    }
    struct slot *slot = failure->status == 0 ? issue_from(pipeline, problem, is_open) : NULL;
    pipeline->issuing = false;
    announce(pipeline);
    return slot;
}

static bool allocate(struct worker *worker, struct buffer *buffer, const char *path,
                     struct failure *failure)
{
    if (!buffer->pinned) {
        buffer->memory = memory_allocate(buffer->size, path, failure);
        return buffer->memory != NULL;
    }
    if (!memory_check(buffer->size, path, failure))
        return false;
    void *memory = NULL;
    gpusolve_error error = gpusolve_host_alloc(worker->context, (size_t)buffer->size, &memory);
    buffer->memory = error ? NULL : memory;
    return !error || fail_library(failure, error);
}

static void free_buffer(struct worker *worker, struct buffer *buffer)
{
    if (buffer->pinned && buffer->memory)
        gpusolve_host_free(worker->context, buffer->memory);
    else
        free(buffer->memory);
    buffer->memory = NULL;
}

static bool provide_buffer(struct pipeline *pipeline, struct slot *slot, struct failure *failure)
{
    struct buffer *buffer = &slot->buffer;
    while (buffer->pinned && !pipeline->context_ready)
        if (!await_change(pipeline))
            return false;
    struct buffer spare = {0};
    if (buffer->pinned && pipeline->spare_count > 0)
        spare = pipeline->spares[--pipeline->spare_count];
    if (spare.size == buffer->size) {
        *buffer = spare;
        return true;
    }
    unlock(pipeline);
    free_buffer(pipeline->worker, &spare);
    bool allocated =
        allocate(pipeline->worker, buffer, slot->piece.problem->paths[OPERAND_A], failure);
    lock(pipeline);
    return allocated;
}

static int reader_count(const struct worker *worker)
{
    return (int)smaller(MOST_READERS, larger(2, worker->cores));
}

static void read_lone_matrix(struct pipeline *pipeline, const struct piece *piece,
                             struct failure *failure)
{
    struct problem *problem = piece->problem;
    void *a = piece->a;
    if (problem->shapes.shares_a)
        a = problem->shared.a = memory_allocate(shapes_shared_bytes(&problem->shapes),
                                                problem->paths[OPERAND_A], failure);
    if (a)
        problem_read_matrix(problem, reader_count(pipeline->worker), a, &pipeline->rows_read,
                            failure);
}

static bool fill_operand(struct pipeline *pipeline, struct slot *slot, enum operand operand,
                         struct failure *failure)
{
    struct piece *piece = &slot->piece;
    struct problem *problem = piece->problem;
    const struct shapes *shapes = &problem->shapes;
    struct io_reader *reader = problem->readers[operand];
    while (reader && !io_reader_is_random_access(reader) &&
           problem->pieces_read[operand] != slot->turn && !problem->fault_status)
        if (!await_change(pipeline))
            return false;
    if (problem->fault_status)
        return false;

    begin_reading(pipeline);
    if (!reader)
        problem_sum_rows(problem, piece->count, piece->a, piece->b);
    else if (operand == OPERAND_B || (shapes->is_batch && !shapes->shares_a))
        problem_read(problem, operand, piece->first, piece->count,
                     operand == OPERAND_A ? piece->a : piece->b, failure);
    else if (slot->turn == 0)
        read_lone_matrix(pipeline, piece, failure);
    end_reading(pipeline);

    problem->pieces_read[operand] += failure->status == 0;
    announce(pipeline);
    return failure->status == 0;
}

void piece_place_answers(struct piece *piece, const struct shapes *shapes, char *memory)
{
    const struct goal *goal = &shapes->goal;
    struct piece_layout layout = shapes_piece_layout(shapes);
    piece->x = goal->task == TASK_LOGDET ? NULL : memory;
    piece->logdets = layout.logdets < layout.results ? memory + (layout.logdets - layout.x) : NULL;
    piece->results = (void *)(memory + (layout.results - layout.x));
    piece->errors = (void *)(memory + (layout.errors - layout.x));
    piece->pivots =
        goal->method == GPUSOLVE_CHOLESKY ? (void *)(memory + (layout.pivots - layout.x)) : NULL;
}

static void read_piece(struct pipeline *pipeline, struct slot *slot, struct failure *failure)
{
    if (!provide_buffer(pipeline, slot, failure))
        return;
    const struct shapes *shapes = &slot->piece.problem->shapes;
    struct piece_layout layout = shapes_piece_layout(shapes);
    slot->piece.a = shapes->shares_a ? NULL : slot->buffer.memory;
    slot->piece.b = shapes->goal.task == TASK_SOLVE ? slot->buffer.memory + layout.b : NULL;
    piece_place_answers(&slot->piece, shapes, slot->buffer.memory + layout.x);
    if (fill_operand(pipeline, slot, OPERAND_A, failure) && slot->piece.b)
        fill_operand(pipeline, slot, OPERAND_B, failure);
}

static bool fill(struct pipeline *pipeline, struct slot *slot, struct failure *failure)
{
    struct problem *problem = slot->piece.problem;
    if (!problem->fault_status)
        read_piece(pipeline, slot, failure);
    confine(pipeline, problem, failure);
    slot->is_read = failure->status == 0 && !pipeline->stopping;
    /* The groups in flight have more files than a process may keep open. */
    if (slot->is_grouped && ++problem->pieces_filled == problem->shapes.pieces)
        problem_close(problem);
    announce(pipeline);
    return slot->is_read;
}

static void *read_pieces(void *argument)
{
    struct pipeline *pipeline = argument;
    struct failure failure = {0};
    lock(pipeline);
    struct slot *slot = issue(pipeline, &failure);
    while (slot && fill(pipeline, slot, &failure))
        slot = issue(pipeline, &failure);
    end_thread(pipeline, &failure);
    return NULL;
}

/* The size of the oldest unsolved group, or 0 until it has ended and all of it is read. */
static int next_group(struct pipeline *pipeline)
{
    for (int i = 0; pipeline->solved + i < pipeline->group_start; i++) {
        const struct slot *slot = slot_of(pipeline, pipeline->solved + i);
        if (!slot->is_read)
            break;
        if (slot->ends_group)
            return i + 1;
    }
    return 0;
}

static void solve_group(struct pipeline *pipeline, int size, struct failure *failure)
{
    const struct piece *pieces[GROUP_PIECES];
    int count = 0;
    for (int i = 0; i < size; i++) {
        struct piece *piece = &slot_of(pipeline, pipeline->solved + i)->piece;
        piece->has_failed = piece->problem->fault_status != 0;
        if (!piece->has_failed && piece->count > 0)
            pieces[count++] = piece;
    }
    pipeline->solving = true;
    unlock(pipeline);
    bool solved = group_solve(pipeline->worker, pieces, count, failure);
    lock(pipeline);
    pipeline->solving = false;
    if (!solved && size == 1 && pipeline->worker->error == GPUSOLVE_ERROR_MEMORY) {
        struct piece *piece = &slot_of(pipeline, pipeline->solved)->piece;
        piece->has_failed = true;
        confine(pipeline, piece->problem, failure);
    }
    pipeline->solved += failure->status == 0 ? size : 0;
    announce(pipeline);
}

static void *solve_pieces(void *argument)
{
    struct pipeline *pipeline = argument;
    struct failure failure = {0};
    lock(pipeline);
    while (failure.status == 0 && !pipeline->stopping) {
        int size = next_group(pipeline);
        /* Bad headers are refused before a GPU is woken. The data is then read while it wakes. */
        if (pipeline->has_work && !pipeline->context_ready) {
            unlock(pipeline);
            bool started = worker_start(pipeline->worker, &failure);
            lock(pipeline);
            pipeline->context_ready = started;
            announce(pipeline);
        } else if (size > 0) {
            solve_group(pipeline, size, &failure);
        } else {
            await_change(pipeline);
        }
    }
    end_thread(pipeline, &failure);
    return NULL;
}

struct pipeline *pipeline_start(struct worker *worker, struct problem *problems, int64_t count,
                                int first, int stride, struct failure *failure)
{
    struct pipeline *pipeline = malloc(sizeof *pipeline);
    if (!pipeline) {
        fail_memory(failure);
        return NULL;
    }
    int readers = reader_count(worker);
    *pipeline = (struct pipeline){
        .worker = worker,
        .problems = problems,
        .problem_count = count,
        .first_piece = first,
        .stride = stride,
        .most_ungrouped = readers + SPARE_SLOTS,
        .memory_share = host_memory_available() / worker->local_tasks,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
    };
    condition_init(&pipeline->changed);

    lock(pipeline);
    int error = 0;
    for (int i = 0; i <= readers && error == 0; i++) {
        error = pthread_create(&pipeline->threads[i], NULL, i == 0 ? solve_pieces : read_pieces,
                               pipeline);
        pipeline->thread_count += error == 0;
    }
    pipeline->threads_running = pipeline->thread_count;
    if (pipeline->thread_count < 2) {
        fail(&pipeline->failure, EXIT_MACHINE, "cannot start a thread: %s", strerror(error));
        pipeline->stopping = true;
    }
    unlock(pipeline);
    return pipeline;
}

const struct piece *pipeline_wait(struct pipeline *pipeline, double seconds,
                                  struct failure *failure)
{
    double deadline = clock_seconds() + seconds;
    const struct piece *piece = NULL;
    lock(pipeline);
    while (!pipeline->stopping && pipeline->released == pipeline->solved &&
           condition_wait_until(&pipeline->changed, &pipeline->mutex, deadline))
        continue;
    if (pipeline->released < pipeline->solved)
        piece = &slot_of(pipeline, pipeline->released)->piece;
    else if (pipeline->stopping)
        fail(failure, pipeline->failure.status, "%s", pipeline->failure.message);
    unlock(pipeline);
    return piece;
}

void pipeline_release(struct pipeline *pipeline)
{
    struct slot *slot = slot_of(pipeline, pipeline->released);
    struct buffer *buffer = &slot->buffer;
    if (!buffer->pinned)
        free_buffer(pipeline->worker, buffer);
    lock(pipeline);
    if (buffer->pinned && buffer->memory)
        pipeline->spares[pipeline->spare_count++] = *buffer;
    buffer->memory = NULL;
    pipeline->bytes_held -=
        buffer->size + (slot->piece.is_last ? slot->piece.problem->bytes_charged : 0);
    pipeline->released++;
    announce(pipeline);
    unlock(pipeline);
}

void pipeline_fail_line(struct pipeline *pipeline, struct problem *problem,
                        const struct failure *fault)
{
    struct failure failure = *fault;
    lock(pipeline);
    confine(pipeline, problem, &failure);
    unlock(pipeline);
}

void pipeline_show_system(struct pipeline *pipeline)
{
    lock(pipeline);
    int64_t rows = pipeline->rows_read;
    if (pipeline->issued > 0 && pipeline->slots[0].is_read)
        progress_set("solving", 0, 0, NULL);
    else
        progress_set("reading", rows, rows > 0 ? pipeline->problems->shapes.n : 0, "rows");
    unlock(pipeline);
}

bool pipeline_stop(struct pipeline *pipeline, bool waits)
{
    if (!pipeline)
        return true;
    double start = clock_seconds();
    lock(pipeline);
    pipeline->stopping = true;
    announce(pipeline);
    bool in_time = true;
    while (pipeline->threads_running > 0 && in_time) {
        bool on_gpu = pipeline->solving &&
                      worker_record(pipeline->worker).info.backend == GPUSOLVE_BACKEND_CUDA;
        in_time = condition_wait_until(&pipeline->changed, &pipeline->mutex,
                                       start + (on_gpu ? GPU_GRACE : GRACE));
    }
    /* After a whole run the threads have nothing left to be stuck in, however slow they are. */
    bool is_complete =
        pipeline->next_problem == pipeline->problem_count && pipeline->released == pipeline->issued;
    bool is_stuck = pipeline->threads_running > 0 && !is_complete && !waits;
    unlock(pipeline);
    if (is_stuck)
        return false;

    for (int i = 0; i < pipeline->thread_count; i++)
        pthread_join(pipeline->threads[i], NULL);
    for (int i = 0; i < RING_SLOTS; i++)
        free_buffer(pipeline->worker, &pipeline->slots[i].buffer);
    for (int i = 0; i < pipeline->spare_count; i++)
        free_buffer(pipeline->worker, &pipeline->spares[i]);
    pthread_cond_destroy(&pipeline->changed);
    free(pipeline);
    return true;
}
