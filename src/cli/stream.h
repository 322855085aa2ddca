/* Takes solved pieces from the pipeline to X and the tally, and keeps the ranks in touch. */
#ifndef GPUSOLVE_CLI_STREAM_H
#define GPUSOLVE_CLI_STREAM_H

#include "cli/plan.h"
#include "cli/tally.h"
#include "cli/worker.h"

struct run {
    struct plan plan;
    struct worker worker;
    const struct launch *farm; /* set if other tasks run that this one does not talk to */
    struct tally tally;
    int64_t *entry_systems; /* by entry, for the X files that this rank wrote; 0 for the rest */
    bool is_stuck;          /* see pipeline_stop */
};

/* Collective, and all ranks succeed or fail together. Solves everything in the plan. */
bool stream_plan(struct run *run, struct failure *failure);

#endif
