/* What a run will solve and which rank does what, settled before anything is solved. */
#ifndef GPUSOLVE_CLI_PLAN_H
#define GPUSOLVE_CLI_PLAN_H

#include "cli/problem.h"
#include "cli/request.h"

struct plan {
    struct io_list list;
    int64_t count;            /* entries: the lines of the list, or 1 */
    struct problem *problems; /* split_count that all ranks share, then own_count of this rank's */
    int64_t split_count, own_count;
    int64_t systems; /* as the headers promise */
};

/* Collective, and all ranks succeed or fail together. It checks every header and output path. */
bool plan_make(const struct request *request, struct plan *plan, struct failure *failure);
void plan_free(struct plan *plan);

#endif
