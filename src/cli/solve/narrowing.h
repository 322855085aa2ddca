/* Reads double precision as single, and refuses to lose a whole row of A or column of B. Such a row
 * or column is "faint" afterwards: all of it is zero or subnormal, and so has few digits or none.
 */
#ifndef GPUSOLVE_CLI_SOLVE_NARROWING_H
#define GPUSOLVE_CLI_SOLVE_NARROWING_H

#include "cli/solve/problem.h"

bool narrowing_is_needed(const struct problem *problem, enum operand operand);

/* Whether `count` numbers, `step` apart, are all zero or subnormal. */
bool narrowing_is_faint(const float *values, int64_t count, int64_t step);

/* As io_reader_read. The slices must hold whole rows of A, or whole columns of B. */
bool narrowing_read(const struct problem *problem, enum operand operand, int64_t first,
                    int64_t slices, void *data, struct failure *failure);

#endif
