#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/claim.h"
#include "cli/commands.h"
#include "cli/distribute.h"
#include "cli/ending.h"
#include "cli/progress.h"
#include "cli/report.h"
#include "cli/stream.h"
#include "cli/team.h"
#include "common/clock.h"
#include "common/hash.h"

struct solve {
    struct request request;
    struct launch launch;
    struct run run;
    struct io_output *report;    /* rank 0's */
    struct work_record *records; /* rank 0's */
    struct tally received;
    double start;
    bool holds_ending;
};

static bool has_terminal(void)
{
    int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC);
    if (terminal >= 0)
        close(terminal);
    return terminal >= 0;
}

static bool check_same_arguments(int argc, char **argv, const struct request *request,
                                 struct failure *failure)
{
    uint64_t arguments = HASH_START;
    for (int i = 0; i < argc; i++)
        arguments = hash_text(arguments, argv[i]);
    const char *paths[] = {request->a, request->b, request->x, request->list, request->report};
    char folder[PATH_MAX] = "";
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++)
        if (paths[i] && paths[i][0] != '/' && !getcwd(folder, sizeof folder))
            folder[0] = '\0';

    const char *difference = "were given different arguments";
    if (team_same(arguments)) {
        if (team_same(hash_text(HASH_START, folder)))
            return true;
        difference = "run in different working folders";
    }
    return fail(failure, EXIT_USAGE,
                "the ranks %s, but under MPI they share one job; add --mpi off if each task has "
                "files of its own",
                difference);
}

/* A usage error is in `failure` already. It waits until the ranks can report it as one. */
static bool assemble(struct solve *solve, int argc, char **argv, struct failure *failure)
{
    enum mpi_mode mode = solve->request.mpi;
    bool is_alone = solve->launch.tasks == 1;
    if (mode == MPI_MODE_OFF && !is_alone)
        solve->run.farm = &solve->launch;
    if ((mode == MPI_MODE_ON || (mode == MPI_MODE_AUTO && !is_alone)) &&
        !team_join(&solve->launch, solve->request.distribute, failure))
        return false;
    return team_agree(failure) && check_same_arguments(argc, argv, &solve->request, failure);
}

static bool open_report(struct solve *solve, struct failure *failure)
{
    const char *path = solve->request.report;
    solve->records = calloc((size_t)team_size(), sizeof *solve->records);
    if (!solve->records)
        return fail_memory(failure);
    if (!path)
        return true;
    struct io_error error;
    solve->report = io_output_open(path, &error);
    if (!solve->report)
        return fail_io(failure, &error);
    return !solve->run.farm || claim_take(CLAIM_REPORT, path, solve->run.farm, failure);
}

static bool prepare(struct solve *solve, struct failure *failure)
{
    const struct request *request = &solve->request;
    struct run *run = &solve->run;
    worker_init(&run->worker, &solve->launch, request->backend, request->engine, request->flags);
    tally_init(&run->tally);
    if (team_rank() == 0 && !request->quiet)
        progress_start();
    if (!plan_make(request, &run->plan, failure))
        return false;
    run->entry_systems = calloc((size_t)run->plan.count, sizeof *run->entry_systems);
    if (!run->entry_systems)
        fail_memory(failure);
    else if (team_rank() == 0)
        open_report(solve, failure);
    run->worker.record.seconds[STAGE_PLAN] = clock_seconds() - solve->start;
    /* A launcher kills the other ranks when one dies, in mid-kernel or not. So from here on a
     * signal is a failure, which they all hear of, and takes effect once all have stopped. */
    solve->holds_ending = team_size() > 1;
    if (solve->holds_ending)
        ending_hold();
    return team_agree(failure);
}

/* A process that runs alone has nobody to distribute to. */
static bool solve_all(struct solve *solve, struct failure *failure)
{
    return solve->request.distribute && team_has_joined()
               ? distribute_solve(&solve->run, &solve->request, failure)
               : stream_plan(&solve->run, failure);
}

/* Brings everything to rank 0, and turns the sizes of the entries into their starts. */
static void gather(struct solve *solve)
{
    struct run *run = &solve->run;
    team_sum(run->entry_systems, run->plan.count);
    if (team_rank() != 0) {
        team_send_to_first(&run->worker.record, sizeof run->worker.record);
        team_send_to_first(&run->tally, sizeof run->tally);
        return;
    }
    solve->records[0] = run->worker.record;
    for (int rank = 1; rank < team_size(); rank++) {
        team_receive(rank, &solve->records[rank], sizeof *solve->records);
        team_receive(rank, &solve->received, sizeof solve->received);
        tally_merge(&run->tally, &solve->received);
    }
    int64_t start = 0;
    for (int64_t i = 0; i < run->plan.count; i++) {
        int64_t systems = run->entry_systems[i];
        run->entry_systems[i] = start;
        start += systems;
    }
}

static void write_report(struct io_output *output, const struct outcome *outcome,
                         struct failure *failure)
{
    char *text = NULL;
    size_t size = 0;
    FILE *memory = open_memstream(&text, &size);
    if (memory)
        outcome_write_json(outcome, memory);
    struct io_error error;
    if (!memory || fclose(memory) != 0)
        fail_memory(failure);
    else if (!io_output_write(output, text, size, &error) || !io_output_commit(output, &error))
        fail_io(failure, &error);
    free(text);
}

/* Returns the exit status, which is the same on every rank. */
static int conclude(struct solve *solve, struct failure *failure)
{
    worker_stop(&solve->run.worker);
    gather(solve);
    progress_stop();
    int64_t status = EXIT_SOLVED;
    if (team_rank() == 0) {
        struct outcome outcome = {
            .request = &solve->request,
            .list = &solve->run.plan.list,
            .entry_starts = solve->run.entry_systems,
            .tally = &solve->run.tally,
            .records = solve->records,
            .ranks = team_size(),
            .seconds = clock_seconds() - solve->start,
        };
        if (solve->report)
            write_report(solve->report, &outcome, failure);
        if (failure->status == 0)
            outcome_print(&outcome);
        status = outcome_exit_status(&outcome);
    }
    team_sum(&status, 1);
    team_agree(failure);
    return (int)status;
}

int solve_main(int argc, char **argv)
{
    struct solve solve = {.start = clock_seconds(), .launch = launch_detect(has_terminal())};
    struct failure failure = {0};
    if (request_parse(argc, argv, &solve.request, &failure) && solve.request.help) {
        fputs(request_help, stdout);
        return finish_stdout(EXIT_SOLVED);
    }
    int status = EXIT_SOLVED;
    if (assemble(&solve, argc, argv, &failure) && prepare(&solve, &failure) &&
        solve_all(&solve, &failure))
        status = conclude(&solve, &failure);

    progress_stop();
    io_output_close(solve.report);
    claim_release(CLAIM_REPORT, failure.status == 0);
    if (failure.status != 0)
        status = team_rank() == 0 ? failure_print(&failure) : failure.status;
    team_leave();
    if (solve.holds_ending)
        ending_release();
    if (solve.run.is_stuck)
        _exit(status);
    worker_stop(&solve.run.worker);
    plan_free(&solve.run.plan);
    free(solve.run.entry_systems);
    free(solve.records);
    return status;
}
