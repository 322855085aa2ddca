/* --results: a row for each system, in bounded memory.
 *
 * The rows of a batch go straight to the file. The lines of a list finish on any rank and in any
 * order, so each rank spools its rows, and rank 0 puts them in order at the end. */
#ifndef GPUSOLVE_CLI_SOLVE_REPORT_RESULTS_H
#define GPUSOLVE_CLI_SOLVE_REPORT_RESULTS_H

#include "cli/solve/report/tally.h"
#include "cli/solve/request.h"

struct results;

/* `list` is empty without --list, and must outlive the results. Every call takes NULL, for a run
 * that wants none. */
struct results *results_open(const struct request *request, const struct io_list *list,
                             struct failure *failure);

/* An entry's blocks come in order, and `systems` is how many it has in all. */
bool results_add(struct results *results, const struct result_block *block, int64_t systems,
                 struct failure *failure);
/* Only the rows of entries that are committed get into the file. */
bool results_commit(struct results *results, int64_t entry, struct failure *failure);

/* Collective. Writes the file of a list. Entry i has systems starts[i] to starts[i + 1]. */
void results_gather(struct results *results, const int64_t *starts, struct failure *failure);

void results_close(struct results *results);

#endif
