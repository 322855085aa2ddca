/* The screen of screen.h, for check.c. The probes are further columns of x, so that they share each
 * pass over the factors and over A with the right-hand sides. */
#ifndef GPUSOLVE_PROBLEM_SCREENING_H
#define GPUSOLVE_PROBLEM_SCREENING_H

#include "problem/check.h"
#include "problem/screen.h"

/* Puts the probes after the columns of x, ready for a solve. Returns how many: none, if this system
 * cannot be screened. */
int screening_begin(const struct check *check);

enum screening { SCREENING_PASSED, SCREENING_DOUBTFUL, SCREENING_OWNER_FAILED };

/* After that solve. It takes `group` columns of X at a time, and sets the verdict of a pass. */
enum screening screening_judge(const struct check *check, int64_t group, double least_pivot,
                               struct verdict *verdict);

/* The rest is for an owner that refines x and the probes itself, and sees to their range. */

/* Puts these columns of B in the residuals' place. The probes go with the last, which they follow
 * in x. Returns how many did. */
int screening_put_right_sides(const struct check *check, int64_t first, int64_t count);
/* Leaves the residuals of all of them there. The pivots play no part. */
struct evidence screening_measure(const struct check *check);
double screening_norm_of_answer(const struct check *check, int64_t column);

#endif
