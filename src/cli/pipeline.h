/* Reads and solves the pieces of some problems, in bounded memory, ahead of the caller.
 *
 * Reader threads open the problems in turn and fill buffers, one thread owns the context and
 * solves, small pieces of a list in groups, and the caller takes the solved pieces in order. */
#ifndef GPUSOLVE_CLI_PIPELINE_H
#define GPUSOLVE_CLI_PIPELINE_H

#include "cli/problem.h"
#include "cli/worker.h"

struct piece {
    struct problem *problem;
    int64_t first, count; /* systems */
    void *a, *b, *x;
    gpusolve_result *results;
    double *errors;
};

struct pipeline;

/* Of each problem it does pieces `first`, first + stride, ..., of which there must be one. The
 * problems and the worker must last until pipeline_stop. NULL on failure. */
struct pipeline *pipeline_start(struct worker *worker, struct problem *problems, int64_t count,
                                int first, int stride, struct failure *failure);

/* The oldest piece that was not released, or NULL if it is not solved within `seconds` or something
 * has failed. */
const struct piece *pipeline_wait(struct pipeline *pipeline, double seconds,
                                  struct failure *failure);
void pipeline_release(struct pipeline *pipeline);

/* Shows how far a lone system has come. */
void pipeline_show_system(struct pipeline *pipeline);

/* Drops unfinished work; takes NULL. False if a thread is stuck in a long read or solve: the worker
 * and the problems are then still in use, and the process should end without cleaning up. */
bool pipeline_stop(struct pipeline *pipeline);

#endif
