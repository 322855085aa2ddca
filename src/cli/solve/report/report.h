/* The outcome of a run: JSON for programs, and a few lines on stderr for people. */
#ifndef GPUSOLVE_CLI_SOLVE_REPORT_REPORT_H
#define GPUSOLVE_CLI_SOLVE_REPORT_REPORT_H

#include <stdio.h>

#include "cli/common/worker.h"
#include "cli/solve/plan.h"
#include "cli/solve/report/tally.h"

#define REPORT_START "{\n  \"version\": "

struct outcome {
    const struct request *request;
    const struct plan *plan;     /* with the diagnostics of all ranks */
    const int64_t *entry_starts; /* for each entry, the systems in those before it */
    const struct tally *tally;
    const struct work_record *records; /* one a rank */
    const struct worker *worker;       /* this rank's, stopped unless the run has failed */
    int ranks;
    int64_t solved, resumed; /* lines */
    bool can_resume;
    double seconds;
    const struct failure *failure; /* that ended the run, or NULL; with status 0 it has not ended */
};

int outcome_exit_status(const struct outcome *outcome);

/* The ranks that had work, as one: the first one's device, and the slowest in each stage. */
struct work_record outcome_work(const struct outcome *outcome);

/* "f64" or the like, "mixed", or NULL if there is no system. */
const char *outcome_type(const struct outcome *outcome);

void outcome_write_json(const struct outcome *outcome, FILE *out);

/* The warnings, and then the summary or the failure. */
void outcome_print(const struct outcome *outcome);

#endif
