/* --part: splits the lines of a list among runs that do not talk to each other.
 *
 * Costs change when a bad input is mended, and with them the whole split. So the first part to
 * start stores its split in the journal, and the others follow that, whenever they run. */
#ifndef GPUSOLVE_CLI_SOLVE_SWEEP_PARTS_H
#define GPUSOLVE_CLI_SOLVE_SWEEP_PARTS_H

#include "cli/solve/plan.h"
#include "cli/solve/sweep/journal.h"

/* Collective. Leaves the lines of the request's part wanted. Where the request has no number of
 * parts, it gets that of the stored split. */
bool parts_select(struct request *request, struct plan *plan, const struct journal *journal,
                  struct failure *failure);

#endif
