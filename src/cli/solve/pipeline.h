/* Reads and solves the pieces of some problems, in bounded memory, ahead of the caller.
 *
 * Reader threads open the problems in turn and fill buffers, one thread owns the context and
 * solves, small pieces of a list in groups, and the caller takes the solved pieces in order.
 * A line of a list that cannot be read, or does not fit in memory, fails alone. */
#ifndef GPUSOLVE_CLI_SOLVE_PIPELINE_H
#define GPUSOLVE_CLI_SOLVE_PIPELINE_H

#include "cli/common/worker.h"
#include "cli/solve/problem.h"

struct piece {
    struct problem *problem;
    int64_t first, count;      /* systems */
    void *a, *b, *x, *logdets; /* NULL if the goal has none, and `a` if it is shared */
    gpusolve_result *results;
    double *errors;
    int32_t *pivots; /* for Cholesky: the library's info */
    bool is_last;    /* that this process has of the problem */
    bool has_failed; /* it holds nothing, because of the problem's fault */
};

/* Points to the answers of a piece, which lie together from `memory`, X first. */
void piece_place_answers(struct piece *piece, const struct shapes *shapes, char *memory);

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

/* Makes a line fail, unless it has already. Its pieces still come, up to a last one. */
void pipeline_fail_line(struct pipeline *pipeline, struct problem *problem,
                        const struct failure *fault);

/* Shows how far a lone system has come. */
void pipeline_show_system(struct pipeline *pipeline);

/* Drops unfinished work; takes NULL. False if a thread is stuck in a long read or solve: the worker
 * and the problems are then still in use, and the process should end without cleaning up.
 * If it `waits`, it takes as long as the threads do. */
bool pipeline_stop(struct pipeline *pipeline, bool waits);

#endif
