/* The kinds of system in a job. Each function also sets what is expected of its system. */
#ifndef TESTS_LIBRARY_TASKS_MEMBERS_H
#define TESTS_LIBRARY_TASKS_MEMBERS_H

#include "job.h"

/* From the random A: a condition of about 10. LU has to swap rows. */
void make_tame(struct job *job, int64_t system);
/* Two rows nearly agree, so that no screen passes it. */
void make_doubtful(struct job *job, int64_t system);
/* Pivot k, from 0, is the first that is negative for Cholesky, or zero for LU. */
void make_failing(struct job *job, int64_t system, int64_t k);
/* NaN or infinity somewhere in what the library reads of A. */
void make_non_finite(struct job *job, int64_t system);
void make_b_non_finite(struct job *job, int64_t system);
/* Turns the second system and every other one after it into those kinds, in turn. */
void spoil_some(struct job *job);

/* Sets entry (i, j) and its mirror image. */
void set_pair(struct job *job, int64_t system, int64_t i, int64_t j, number value);
/* B is left alone in an inverse. */
void scale_system(struct job *job, int64_t system, long double of_a, long double of_b);
/* By powers of two up to 2^range and down to its reciprocal: the rows for LU, and the columns too
 * for Cholesky. */
void make_uneven(struct job *job, int64_t system, int range);
/* A factor that takes entries near the end of the type's range. */
long double extreme_of(gpusolve_type type);

#endif
