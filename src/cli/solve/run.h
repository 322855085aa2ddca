/* One run of the command on this rank, and its account of what is done. The rank that writes an X
 * accounts for its systems, one X at a time. */
#ifndef GPUSOLVE_CLI_SOLVE_RUN_H
#define GPUSOLVE_CLI_SOLVE_RUN_H

#include "cli/common/worker.h"
#include "cli/solve/plan.h"
#include "cli/solve/report/results.h"
#include "cli/solve/sweep/journal.h"

struct run {
    const struct request *request;
    struct plan plan;
    struct worker worker;
    const struct launch *farm; /* set if other tasks run that this one does not talk to */
    bool is_stuck;             /* see pipeline_stop */

    struct journal journal;
    struct results *results;
    struct tally tally, open_line; /* a line joins the tally once its X is in place */
    int64_t *entry_systems;        /* by entry: 1 + its systems, once this rank has committed it */
    int64_t systems_seen;          /* for the progress display */
    int64_t resumed;               /* lines; rank 0's */
};

/* Call it once the plan is open. */
bool run_open(struct run *run, struct failure *failure);
void run_close(struct run *run);

/* An entry's blocks come in order, and the commit follows that of its X. */
bool run_add(struct run *run, const struct problem *problem, const struct result_block *block,
             struct failure *failure);
bool run_commit(struct run *run, const struct problem *problem, struct failure *failure);

/* Collective. Takes the lines that the journal shows as done from the plan, into the account. */
bool run_resume(struct run *run, struct failure *failure);

#endif
