/* This process's part of the machine, its library context, and what it has done with them. */
#ifndef GPUSOLVE_CLI_COMMON_WORKER_H
#define GPUSOLVE_CLI_COMMON_WORKER_H

#include "cli/common/failure.h"
#include "common/launch.h"

enum stage { STAGE_PLAN, STAGE_START, STAGE_READ, STAGE_SOLVE, STAGE_WRITE, STAGES };

/* It holds no pointers, so ranks send it as bytes. */
struct work_record {
    char host[256];
    gpusolve_info info;     /* all zero for a rank that had no work */
    int64_t systems, calls; /* given to the library */
    int64_t factorisations;
    int64_t single_systems; /* whose x came from single-precision factors */
    double seconds[STAGES];
    struct { /* all zero unless the ranks have shared one system */
        int32_t grid[2];
        char solver[16], transport[8], fallback[256];
    } distributed;
};

struct worker {
    gpusolve_backend backend;
    gpusolve_options options;
    int cores, local_task, local_tasks;
    gpusolve_context *context; /* NULL until worker_start */
    gpusolve_error error;      /* of the last call */
    struct work_record record;
    int64_t native_seen, vendor_seen; /* of the context's counts, which the record has taken in */
};

void worker_init(struct worker *worker, const struct launch *launch, gpusolve_backend backend,
                 gpusolve_engine engine, uint64_t flags);

/* Makes the context, unless it is there already. */
bool worker_start(struct worker *worker, struct failure *failure);

/* Sets the problem's size and layouts, which are row-major. */
bool worker_run(struct worker *worker, gpusolve_problem problem, struct failure *failure);

/* Counts all the calls since `before` as having solved just so many systems. */
void worker_recount(struct worker *worker, const struct work_record *before, int64_t systems);

/* Any thread may call these. A run that is stopped reports while a call may be under way. */
void worker_add_time(struct worker *worker, enum stage stage, double seconds);
struct work_record worker_record(const struct worker *worker);

/* Completes the record and destroys the context. Safe to repeat. */
void worker_stop(struct worker *worker);

#endif
