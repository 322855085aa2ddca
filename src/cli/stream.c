#include "cli/stream.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/claim.h"
#include "cli/ending.h"
#include "cli/memory.h"
#include "cli/pipeline.h"
#include "cli/progress.h"
#include "cli/team.h"
#include "cli/together.h"
#include "common/clock.h"

/* Seconds between looks at the other ranks: while at work, and while waiting for them. MPI's own
 * waits would spin on cores that the solving ranks need. */
static const double PATIENCE = 0.02, SHORTEST_NAP = 20e-6, LONGEST_NAP = 2e-3;

struct stream {
    struct run *run;
    struct failure *failure;
    struct pipeline *pipeline;
    struct io_writer *writer;
    int64_t written; /* systems in the open X */
};

static bool healthy(const struct stream *stream)
{
    return stream->failure->status == 0;
}

static void close_x(struct stream *stream, bool committed)
{
    io_writer_close(stream->writer);
    stream->writer = NULL;
    stream->written = 0;
    claim_release(CLAIM_X, committed);
}

/* Opens X for the first systems and commits it after the last. True once it is committed. */
static bool append_x(struct stream *stream, const struct problem *problem, int64_t systems,
                     const void *x)
{
    if (!healthy(stream))
        return false;
    const struct geometry *geometry = &problem->geometry;
    double start = clock_seconds();
    struct io_error error;
    if (!stream->writer) {
        if (!problem->x_path && isatty(STDOUT_FILENO))
            progress_stop();
        stream->writer = io_writer_open(problem->x_path, &geometry->x, &error);
    }
    if (stream->run->plan.systems == 1)
        progress_set("writing", 0, 0, NULL);
    stream->written += systems;
    bool is_last = stream->written == geometry->count;
    if (is_last && !problem_check_unchanged(problem, stream->failure))
        return false;
    if (!stream->writer ||
        !io_writer_write(stream->writer, geometry_x_slices(geometry, systems), x, &error) ||
        (is_last && !io_writer_commit(stream->writer, &error)))
        return fail_io(stream->failure, &error);
    if (is_last) {
        stream->run->entry_systems[problem->entry] = geometry->count;
        close_x(stream, true);
    }
    stream->run->worker.record.seconds[STAGE_WRITE] += clock_seconds() - start;
    return is_last;
}

static void count_and_release(struct stream *stream, const struct piece *piece)
{
    struct result_block block =
        problem_block(piece->problem, piece->first, piece->count, piece->results, piece->errors);
    tally_add(&stream->run->tally, &block);
    pipeline_release(stream->pipeline);
}

static bool pulse(struct stream *stream, bool busy, struct pulse *sum)
{
    const struct run *run = stream->run;
    int ending = ending_pending();
    if (ending && team_size() > 1)
        fail_signal(stream->failure, ending);
    struct pulse mine = {.failed = !healthy(stream), .busy = busy, .systems = run->tally.systems};
    if (!team_pulse(&mine, sum))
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
    bool agreed = team_agree(stream->failure);
    stream->run->is_stuck = !pipeline_stop(stream->pipeline);
    return agreed;
}

/* Rank r has piece first + r, if there is one. False if any rank has failed. */
static bool run_round(struct stream *stream, const struct problem *problem, int64_t first,
                      void *received)
{
    const struct geometry *geometry = &problem->geometry;
    bool has_piece = first + team_rank() < geometry->pieces;
    const struct piece *piece = NULL;
    struct pulse sum;
    do {
        if (has_piece && !piece && healthy(stream))
            piece = pipeline_wait(stream->pipeline, PATIENCE, stream->failure);
        sum = await_pulse(stream, has_piece && !piece);
    } while (!sum.failed && sum.busy);
    if (sum.failed)
        return false;

    if (piece) {
        if (team_rank() == 0)
            append_x(stream, problem, piece->count, piece->x);
        else
            team_send_to_first(piece->x, (size_t)geometry_x_bytes(geometry, piece->count));
        count_and_release(stream, piece);
    }
    /* The others are sending, so rank 0 receives even after a failure. The next round tells. */
    for (int rank = 1; team_rank() == 0 && rank < team_size() && first + rank < geometry->pieces;
         rank++) {
        int64_t systems = geometry_systems_in_piece(geometry, first + rank);
        team_receive(rank, received, (size_t)geometry_x_bytes(geometry, systems));
        append_x(stream, problem, systems, received);
    }
    return true;
}

static bool stream_split(struct run *run, struct problem *problem, struct failure *failure)
{
    if (!problem_open_together(problem, failure))
        return false;
    const struct geometry *geometry = &problem->geometry;
    struct stream stream = {.run = run, .failure = failure};
    void *received = NULL;
    if (team_rank() == 0)
        received = memory_allocate(geometry_x_bytes(geometry, geometry->piece_systems),
                                   "gathering X", failure);
    if (team_rank() < geometry->pieces && healthy(&stream))
        stream.pipeline =
            pipeline_start(&run->worker, problem, 1, team_rank(), team_size(), failure);
    for (int64_t first = 0; first < geometry->pieces; first += team_size())
        if (!run_round(&stream, problem, first, received))
            break;
    free(received);
    if (!finish(&stream))
        return false;
    problem_close(problem);
    return true;
}

/* Writes one X. False if any rank has failed, and this one has heard or is that rank. */
static bool stream_problem(struct stream *stream, struct problem *problem, struct pulse *sum)
{
    if (stream->run->farm)
        claim_take(CLAIM_X, problem->x_path, stream->run->farm, stream->failure);
    bool committed = false;
    while (!committed && healthy(stream) && !sum->failed) {
        const struct piece *piece = pipeline_wait(stream->pipeline, PATIENCE, stream->failure);
        if (piece) {
            committed = append_x(stream, problem, piece->count, piece->x);
            count_and_release(stream, piece);
        }
        pulse(stream, true, sum);
    }
    if (committed)
        problem_close(problem);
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
