/* What a run will solve and which rank does what, settled before anything is solved. The calls that
 * can fail are collective, and all ranks succeed or fail together. */
#ifndef GPUSOLVE_CLI_SOLVE_PLAN_H
#define GPUSOLVE_CLI_SOLVE_PLAN_H

#include "cli/solve/problem.h"
#include "cli/solve/report/diagnostics.h"
#include "cli/solve/request.h"

/* What an entry's headers promise. One rank fills it in and the others leave it zero, so a sum
 * hands it to all. */
struct estimate {
    int64_t cost; /* 0 until it is probed */
    int64_t systems, pieces, piece_bytes, matrix_bytes, is_regular, is_bad;
};

struct plan {
    const char *list_path;
    struct io_list list;
    int64_t count;                  /* entries: the lines of the list, or 1 */
    int64_t lines;                  /* of those, how many are this run's */
    bool *is_wanted;                /* by entry: in this run's part, and not done before */
    struct estimate *estimates;     /* by entry */
    struct diagnostics findings;    /* of this rank's probes, in any part */
    struct diagnostics diagnostics; /* this rank's, for the report */

    /* By entry until plan_share. Then split_count that all ranks share, and own_count of this
     * rank's. */
    struct problem *problems;
    int64_t split_count, own_count;
    int64_t systems; /* in all ranks' problems */
};

/* Reads the list, and refuses outputs that would replace an input or each other. */
bool plan_open(const struct request *request, struct plan *plan, struct failure *failure);

/* Checks the headers and the output path of each wanted entry, once. A bad line is no failure. */
bool plan_probe(struct plan *plan, struct failure *failure);

/* Probes, names the bad lines, and shares the other wanted entries among the ranks. */
bool plan_share(struct plan *plan, struct failure *failure);

/* On one rank. Prints why a line is not solved, and keeps that for the report. */
bool plan_drop_line(struct plan *plan, int64_t entry, int status, const char *cause,
                    struct failure *failure);

void plan_free(struct plan *plan);

#endif
