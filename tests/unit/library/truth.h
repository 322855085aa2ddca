/* The error of an answer, from a solution with over 30 digits that shares no code with the library.
 */
#ifndef TESTS_LIBRARY_TRUTH_H
#define TESTS_LIBRARY_TRUTH_H

#include "problem.h"

/* Relative, in the infinity norm, and the worst column's. Infinite where A is singular even in
 * extended precision. */
double true_error(const struct problem *p, int64_t system);

#endif
