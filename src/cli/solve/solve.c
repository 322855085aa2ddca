#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/common/output_lock.h"
#include "cli/common/progress.h"
#include "cli/common/ranks.h"
#include "cli/common/signals.h"
#include "cli/solve/distribute/distribute.h"
#include "cli/solve/node_memory.h"
#include "cli/solve/report/report_file.h"
#include "cli/solve/stream.h"
#include "cli/solve/sweep/parts.h"
#include "common/clock.h"
#include "common/hash.h"

struct solve {
    struct request request;
    struct launch launch;
    struct run run;
    struct report_file report;
    struct work_record *records; /* by rank; complete on rank 0 */
    struct tally received;
    double start;
    bool is_open;   /* on all ranks, which then conclude together */
    bool has_begun; /* to solve */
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
    const char *paths[] = {request->a,      request->b,       request->x,       request->list,
                           request->report, request->results, request->journal, request->logdets};
    char folder[PATH_MAX] = "";
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++)
        if (paths[i] && paths[i][0] != '/' && !getcwd(folder, sizeof folder))
            folder[0] = '\0';

    const char *difference = "were given different arguments";
    if (ranks_same(arguments)) {
        if (ranks_same(hash_text(HASH_START, folder)))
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
        solve->report.farm = solve->run.farm = &solve->launch;
    if (solve->run.farm || solve->launch.task == 0)
        report_file_retire(&solve->report, failure);
    if ((mode == MPI_MODE_ON || (mode == MPI_MODE_AUTO && !is_alone)) &&
        !ranks_join(&solve->launch, solve->request.distribute, failure))
        return false;
    const int64_t *grid = solve->request.grid;
    if (grid[0] && grid[0] * grid[1] != ranks_count())
        fail(failure, EXIT_USAGE,
             "--grid %" PRId64 "x%" PRId64 " needs %" PRId64 " ranks, but the run has %d", grid[0],
             grid[1], grid[0] * grid[1], ranks_count());
    return ranks_agree(failure) && check_same_arguments(argc, argv, &solve->request, failure);
}

static bool open_outputs(struct solve *solve, struct failure *failure)
{
    struct run *run = &solve->run;
    solve->records = calloc((size_t)ranks_count(), sizeof *solve->records);
    if (!solve->records)
        fail_memory(failure);
    else if (ranks_self() != 0 || report_file_take(&solve->report, failure))
        run_open(run, failure);
    if (run->farm && failure->status == 0)
        output_lock_take(LOCK_OF_RESULTS, solve->request.results, run->farm, failure);
    return ranks_agree(failure);
}

static bool prepare(struct solve *solve, struct failure *failure)
{
    struct request *request = &solve->request;
    struct run *run = &solve->run;
    worker_init(&run->worker, &solve->launch, request->backend, request->engine, request->flags);
    run->worker.options.factor_type = request->factor_type;
    run->worker.options.method = request->goal.method;
    run->worker.options.triangle = request->goal.triangle;
    if (ranks_self() == 0 && !request->quiet)
        progress_show();
    solve->is_open = plan_open(request, &run->plan, failure) && open_outputs(solve, failure);
    if (!solve->is_open)
        return false;
    /* From here on a signal is a failure, which is reported and then takes effect. A launcher kills
     * the other ranks when one dies, in mid-kernel or not, so they wait until all have stopped. */
    signals_defer();
    if (ranks_count() > 1)
        signals_hold();
    solve->has_begun = parts_select(request, &run->plan, &run->journal, failure) &&
                       run_resume(run, failure) && plan_share(&run->plan, failure) &&
                       node_memory_check_plan(request, &run->plan, failure);
    run->worker.record.seconds[STAGE_PLAN] = clock_seconds() - solve->start;
    return solve->has_begun;
}

/* A process that runs alone has nobody to distribute to. */
static bool solve_all(struct solve *solve, struct failure *failure)
{
    return solve->request.distribute && ranks_have_joined()
               ? distribute_solve(&solve->run, &solve->request, failure)
               : stream_plan(&solve->run, failure);
}

/* Brings everything to rank 0, and turns the sizes of the entries into their starts. Returns how
 * many entries are done. */
static int64_t gather(struct solve *solve, struct failure *failure)
{
    struct run *run = &solve->run;
    diagnostics_gather(&run->plan.diagnostics, failure);
    solve->records[0] = worker_record(&run->worker);
    if (ranks_self() != 0) {
        ranks_send_to_first(solve->records, sizeof *solve->records);
        ranks_send_to_first(&run->tally, sizeof run->tally);
    }
    for (int rank = 1; ranks_self() == 0 && rank < ranks_count(); rank++) {
        ranks_receive(rank, &solve->records[rank], sizeof *solve->records);
        ranks_receive(rank, &solve->received, sizeof solve->received);
        tally_merge(&run->tally, &solve->received);
    }
    ranks_sum(run->entry_systems, run->plan.count);
    int64_t start = 0, done = 0;
    for (int64_t i = 0; i <= run->plan.count; i++) {
        int64_t mark = run->entry_systems[i];
        run->entry_systems[i] = start;
        start += mark > 0 ? mark - 1 : 0;
        done += mark > 0;
    }
    return done;
}

/* A failure that ended the run is the one to tell, whatever fails after it. */
static void write_results(struct run *run, struct failure *failure)
{
    struct failure own = {0};
    signals_hold();
    results_gather(run->results, run->entry_systems, &own);
    signals_release();
    if (own.status != 0)
        fail(failure, own.status, "%s", own.message);
    output_lock_release(LOCK_OF_RESULTS, failure->status == 0);
}

/* Reports whatever was done. Returns the exit status, which is the same on every rank. */
static int conclude(struct solve *solve, struct failure *failure)
{
    struct run *run = &solve->run;
    struct outcome outcome = {.request = &solve->request,
                              .plan = &run->plan,
                              .entry_starts = run->entry_systems,
                              .tally = &run->tally,
                              .records = solve->records,
                              .worker = &run->worker,
                              .resumed = run->resumed,
                              .can_resume = run->journal.folder != NULL};
    if (solve->is_open) {
        outcome.ranks = ranks_count();
        outcome.solved = gather(solve, failure) - run->resumed;
    }
    if (solve->has_begun)
        write_results(run, failure);
    progress_hide();
    int64_t status = 0;
    if (ranks_self() == 0) {
        outcome.seconds = clock_seconds() - solve->start;
        outcome.failure = failure->status != 0 ? failure : NULL;
        report_file_write(&solve->report, &outcome, failure);
        outcome.failure = failure->status != 0 ? failure : NULL;
        if (!outcome.failure && diagnostics_bad_lines(&run->plan.diagnostics) == 0)
            journal_prune(&run->journal);
        outcome_print(&outcome);
        status = outcome_exit_status(&outcome);
    }
    ranks_sum(&status, 1);
    return (int)status;
}

static int run_task(enum task task, int argc, char **argv)
{
    /* Not on the stack, which cannot grow once a limit on the address space is reached. */
    static struct solve solve;
    solve.start = clock_seconds();
    solve.launch = launch_detect(has_terminal());
    struct failure failure = {0};
    if (request_parse(task, argc, argv, &solve.request, &failure) && solve.request.help) {
        request_print_help(task);
        return finish_stdout(EXIT_SOLVED);
    }
    solve.run.request = solve.report.request = &solve.request;
    tally_init(&solve.run.tally);
    if (assemble(&solve, argc, argv, &failure) && prepare(&solve, &failure))
        solve_all(&solve, &failure);
    if (!solve.run.is_stuck)
        worker_stop(&solve.run.worker);
    int status = conclude(&solve, &failure);

    output_lock_release(LOCK_OF_RESULTS, false);
    bool holds_signals = solve.is_open && ranks_count() > 1;
    ranks_leave();
    if (holds_signals)
        signals_release();
    signals_allow();
    if (solve.run.is_stuck) {
        io_output_abandon_all();
        _exit(status);
    }
    run_close(&solve.run);
    free(solve.records);
    return status;
}

int solve_main(int argc, char **argv)
{
    return run_task(TASK_SOLVE, argc, argv);
}

int inv_main(int argc, char **argv)
{
    return run_task(TASK_INV, argc, argv);
}

int logdet_main(int argc, char **argv)
{
    return run_task(TASK_LOGDET, argc, argv);
}
