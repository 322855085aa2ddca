/* What the report says of single entries: why a line was not solved, and the readers' notices. */
#ifndef GPUSOLVE_CLI_SOLVE_REPORT_DIAGNOSTICS_H
#define GPUSOLVE_CLI_SOLVE_REPORT_DIAGNOSTICS_H

#include "cli/common/failure.h"

struct diagnostic {
    int64_t entry;
    int status; /* the exit status that it calls for; 0 for a notice */
    char *text;
};

struct diagnostics {
    struct diagnostic *items;
    int64_t count;
};

/* Copies the first `length` bytes of the text. */
bool diagnostics_add(struct diagnostics *list, int64_t entry, int status, const char *text,
                     size_t length, struct failure *failure);

/* Collective. Rank 0 gets those of all ranks, by entry. */
void diagnostics_gather(struct diagnostics *list, struct failure *failure);

/* How many are not notices. */
int64_t diagnostics_bad_lines(const struct diagnostics *list);

void diagnostics_free(struct diagnostics *list);

#endif
