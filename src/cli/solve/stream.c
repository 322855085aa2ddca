#include "cli/solve/stream.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/common/memory.h"
#include "cli/common/output_lock.h"
#include "cli/common/progress.h"
#include "cli/common/ranks.h"
#include "cli/common/signals.h"
#include "cli/solve/open_collective.h"
#include "cli/solve/pipeline.h"
#include "common/clock.h"

/* Seconds between looks at the other ranks: while at work, and while waiting for them. MPI's own
 * waits would spin on cores that the solving ranks need. */
static const double PATIENCE = 0.02, SHORTEST_NAP = 20e-6, LONGEST_NAP = 2e-3;

enum output { OUTPUT_X, OUTPUT_LOGDETS, OUTPUTS };

struct stream {
    struct run *run;
    struct failure *failure;
    struct failure fault; /* of the present line of a list, which spoils no other */
    struct pipeline *pipeline;
    struct io_writer *writers[OUTPUTS];
    int64_t written; /* systems in the open outputs */
    bool is_split;   /* all ranks work on one problem, and so stop together at its fault */
};

static bool healthy(const struct stream *stream)
{
    return stream->failure->status == 0;
}

static void close_x(struct stream *stream, bool committed)
{
    for (int i = 0; i < OUTPUTS; i++) {
        io_writer_close(stream->writers[i]);
        stream->writers[i] = NULL;
    }
    stream->written = 0;
    output_lock_release(LOCK_OF_X, committed);
    output_lock_release(LOCK_OF_LOGDETS, committed);
}

/* Where a failure of this problem's files goes. */
static struct failure *blame(struct stream *stream, const struct problem *problem)
{
    return problem->line > 0 ? &stream->fault : stream->failure;
}

static bool append(struct stream *stream, enum output output, const struct piece *piece,
                   struct io_error *error)
{
    const struct shapes *shapes = &piece->problem->shapes;
    bool is_x = output == OUTPUT_X;
    struct io_shape shape = is_x ? shapes->x : shapes_of_logdets(shapes);
    struct io_writer **writer = &stream->writers[output];
    if (!*writer)
        *writer = io_writer_open(is_x ? piece->problem->x_path : stream->run->request->logdets,
                                 &shape, error);
    return *writer && io_writer_write(*writer, shapes->is_batch ? piece->count : shape.size[0],
                                      is_x && piece->x ? piece->x : piece->logdets, error);
}

/* Opens the outputs for the first systems and commits them after the last. */
static bool write_x(struct stream *stream, const struct piece *piece)
{
    const struct problem *problem = piece->problem;
    if (stream->written == 0 && !problem->x_path && isatty(STDOUT_FILENO))
        progress_hide();
    if (stream->run->plan.systems == 1)
        progress_set("writing", 0, 0, NULL);
    stream->written += piece->count;
    bool is_last = stream->written == problem->shapes.count;
    if (is_last && !problem_check_unchanged(problem, blame(stream, problem)))
        return false;
    struct io_error error = {0};
    bool has_logdets = problem->goal.adds_logdets;
    bool ok = (!has_logdets || append(stream, OUTPUT_LOGDETS, piece, &error)) &&
              append(stream, OUTPUT_X, piece, &error);
    /* X comes last, so that it is as it was after any failure. */
    if (ok && is_last)
        ok = (!has_logdets || io_writer_commit(stream->writers[OUTPUT_LOGDETS], &error)) &&
             io_writer_commit(stream->writers[OUTPUT_X], &error);
    if (ok)
        return true;
    /* A full disk would fail every later line too. */
    return fail_io(error.fault == IO_FAULT_INPUT ? blame(stream, problem) : stream->failure,
                   &error);
}

static void take_piece(struct stream *stream, const struct piece *piece)
{
    const struct problem *problem = piece->problem;
    if (!healthy(stream) || stream->fault.status != 0)
        return;
    double start = clock_seconds();
    struct result_block block = problem_block(problem, piece->first, piece->count, piece->results,
                                              piece->errors, piece->pivots);
    if (run_add(stream->run, problem, &block, stream->failure) && write_x(stream, piece) &&
        stream->written == problem->shapes.count) {
        close_x(stream, true);
        run_commit(stream->run, problem, stream->failure);
    }
    stream->run->systems_seen += piece->count;
    worker_add_time(&stream->run->worker, STAGE_WRITE, clock_seconds() - start);
}

/* The next piece, if it is solved soon. One of a line that has failed also sets the fault. */
static const struct piece *await_piece(struct stream *stream)
{
    const struct piece *piece = pipeline_wait(stream->pipeline, PATIENCE, stream->failure);
    if (piece && piece->has_failed)
        fail(&stream->fault, piece->problem->fault_status, "%s", piece->problem->fault);
    return piece;
}

static bool pulse(struct stream *stream, bool busy, struct pulse *sum)
{
    const struct run *run = stream->run;
    bool failed =
        !signals_check(stream->failure) || (stream->is_split && stream->fault.status != 0);
    struct pulse mine = {.failed = failed, .busy = busy, .systems = run->systems_seen};
    if (!ranks_pulse(&mine, sum))
        return false;
    if (run->plan.systems == 1 && sum->systems == 0 && stream->pipeline)
        pipeline_show_system(stream->pipeline);
    else
        progress_set("solving", sum->systems, run->plan.systems, "systems");
    return true;
}

static struct pulse await_pulse(struct stream *stream, bool busy)
{
    struct pulse sum;
    double start = clock_seconds();
    while (!pulse(stream, busy, &sum))
        clock_sleep(fmin(SHORTEST_NAP + (clock_seconds() - start) / 8, LONGEST_NAP));
    return sum;
}

static bool finish(struct stream *stream)
{
    close_x(stream, false);
    bool agreed = ranks_agree(stream->failure);
    stream->run->is_stuck = !pipeline_stop(stream->pipeline, agreed);
    return agreed;
}

/* A piece's answers lie together in its buffer, and travel as one. */
static int64_t answer_bytes(const struct shapes *shapes)
{
    struct piece_layout layout = shapes_piece_layout(shapes);
    return layout.size - layout.x;
}

static void receive_piece(struct stream *stream, struct problem *problem, int rank, int64_t index,
                          char *received)
{
    const struct shapes *shapes = &problem->shapes;
    ranks_receive(rank, received, (size_t)answer_bytes(shapes));
    struct piece piece = {.problem = problem,
                          .first = index * shapes->piece_systems,
                          .count = shapes_systems_in_piece(shapes, index)};
    piece_place_answers(&piece, shapes, received);
    take_piece(stream, &piece);
}

/* Rank r has piece first + r, if there is one. False if any rank has failed. */
static bool run_round(struct stream *stream, struct problem *problem, int64_t first, char *received)
{
    const struct shapes *shapes = &problem->shapes;
    bool has_piece = first + ranks_self() < shapes->pieces;
    const struct piece *piece = NULL;
    struct pulse sum;
    do {
        if (has_piece && !piece && healthy(stream) && stream->pipeline)
            piece = await_piece(stream);
        sum = await_pulse(stream, has_piece && !piece);
    } while (!sum.failed && sum.busy);
    if (sum.failed)
        return false;

    if (piece) {
        if (ranks_self() == 0)
            take_piece(stream, piece);
        else
            ranks_send_to_first(piece->x ? piece->x : piece->logdets, (size_t)answer_bytes(shapes));
        pipeline_release(stream->pipeline);
    }
    /* The others are sending, so rank 0 receives even after a failure. The next round tells. */
    for (int rank = 1; ranks_self() == 0 && rank < ranks_count() && first + rank < shapes->pieces;
         rank++)
        receive_piece(stream, problem, rank, first + rank, received);
    return true;
}

static void run_rounds(struct stream *stream, struct problem *problem)
{
    const struct shapes *shapes = &problem->shapes;
    char *received = NULL;
    if (ranks_self() == 0)
        received = memory_allocate(answer_bytes(shapes), "gathering X", blame(stream, problem));
    if (ranks_self() < shapes->pieces && blame(stream, problem)->status == 0)
        stream->pipeline = pipeline_start(&stream->run->worker, problem, 1, ranks_self(),
                                          ranks_count(), stream->failure);
    for (int64_t first = 0; first < shapes->pieces; first += ranks_count())
        if (!run_round(stream, problem, first, received))
            break;
    free(received);
}

static bool stream_split(struct run *run, struct problem *problem, struct failure *failure)
{
    struct stream stream = {.run = run, .failure = failure, .is_split = true};
    if (problem_open_collective(problem, blame(&stream, problem))) {
        run_rounds(&stream, problem);
        if (!finish(&stream))
            return false;
        ranks_agree(&stream.fault);
    } else if (!healthy(&stream)) {
        return false;
    }
    problem_close(problem);
    if (stream.fault.status != 0 && ranks_self() == 0)
        plan_drop_line(&run->plan, problem->entry, stream.fault.status, stream.fault.message,
                       failure);
    return ranks_agree(failure);
}

/* Writes one X. False if any rank has failed, and this one has heard or is that rank. */
static bool stream_problem(struct stream *stream, struct problem *problem, struct pulse *sum)
{
    stream->fault.status = 0;
    const struct launch *farm = stream->run->farm;
    if (farm && output_lock_take(LOCK_OF_X, problem->x_path, farm, blame(stream, problem)))
        output_lock_take(LOCK_OF_LOGDETS, stream->run->request->logdets, farm,
                         blame(stream, problem));
    bool is_over = false;
    while (!is_over && healthy(stream) && !sum->failed) {
        const struct piece *piece = await_piece(stream);
        if (piece) {
            take_piece(stream, piece);
            is_over = piece->is_last;
            if (stream->fault.status != 0)
                pipeline_fail_line(stream->pipeline, problem, &stream->fault);
            pipeline_release(stream->pipeline);
        }
        pulse(stream, true, sum);
    }
    if (is_over)
        problem_close(problem);
    if (stream->fault.status != 0) {
        close_x(stream, false);
        plan_drop_line(&stream->run->plan, problem->entry, stream->fault.status,
                       stream->fault.message, stream->failure);
    }
    return healthy(stream) && !sum->failed;
}

static bool stream_own(struct run *run, struct problem *problems, int64_t count,
                       struct failure *failure)
{
    struct stream stream = {.run = run, .failure = failure};
    struct pulse sum = {.busy = 1};
    if (count > 0)
        stream.pipeline = pipeline_start(&run->worker, problems, count, 0, 1, failure);
    for (int64_t i = 0; i < count && stream.pipeline; i++)
        if (!stream_problem(&stream, &problems[i], &sum))
            break;
    while (!sum.failed && sum.busy)
        sum = await_pulse(&stream, false);
    return finish(&stream);
}

bool stream_plan(struct run *run, struct failure *failure)
{
    struct plan *plan = &run->plan;
    for (int64_t i = 0; i < plan->split_count; i++)
        if (!stream_split(run, &plan->problems[i], failure))
            return false;
    return stream_own(run, plan->problems + plan->split_count, plan->own_count, failure);
}
