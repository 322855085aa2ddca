/* Pieces of a list that go to the library in one call, since each alone would leave a GPU idle. */
#ifndef GPUSOLVE_CLI_SOLVE_GROUP_H
#define GPUSOLVE_CLI_SOLVE_GROUP_H

#include "cli/solve/pipeline.h"
#include "common/integer.h"

/* A group ends with the piece that reaches either limit. */
enum { GROUP_PIECES = 256 };
#define GROUP_BYTES (192 * MEBIBYTE)

/* Whether the pieces of this problem may join a group. */
bool group_takes(const struct problem *problem);

bool piece_solve(struct worker *worker, const struct piece *piece, struct failure *failure);

/* One piece goes as a strided batch, and several as a mixed batch for each of their types. */
bool group_solve(struct worker *worker, const struct piece *const *pieces, int count,
                 struct failure *failure);

#endif
