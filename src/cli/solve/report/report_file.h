/* The file of --report, in which an earlier run's report never passes for this one's. */
#ifndef GPUSOLVE_CLI_SOLVE_REPORT_REPORT_FILE_H
#define GPUSOLVE_CLI_SOLVE_REPORT_REPORT_FILE_H

#include "cli/solve/report/report.h"

struct report_file {
    const struct request *request;
    const struct launch *farm;
    bool is_ours; /* it holds nothing that must be kept */
};

/* If the file holds a report, replaces that with one that says that nothing is done. This needs no
 * knowledge of the inputs, so it can come before anything that may fail. */
void report_file_retire(struct report_file *file, struct failure *failure);

/* The same for any file, once it is known to be no input. Fails if it cannot be written. */
bool report_file_take(struct report_file *file, struct failure *failure);

/* Does nothing unless one of those has made the file ours. */
void report_file_write(struct report_file *file, const struct outcome *outcome,
                       struct failure *failure);

#endif
