/* The outcome of a run: JSON for programs, and a few lines on stderr for people. */
#ifndef GPUSOLVE_CLI_REPORT_H
#define GPUSOLVE_CLI_REPORT_H

#include <stdio.h>

#include "cli/request.h"
#include "cli/tally.h"
#include "cli/worker.h"

struct outcome {
    const struct request *request;
    const struct io_list *list;
    const int64_t *entry_starts; /* for each entry, the systems in those before it */
    const struct tally *tally;
    const struct work_record *records; /* one a rank */
    int ranks;
    double seconds;
};

int outcome_exit_status(const struct outcome *outcome);
void outcome_write_json(const struct outcome *outcome, FILE *out);
void outcome_print(const struct outcome *outcome);

#endif
