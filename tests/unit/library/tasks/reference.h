/* Judges a job's outputs, with LAPACK in double precision as the reference. */
#ifndef TESTS_LIBRARY_TASKS_REFERENCE_H
#define TESTS_LIBRARY_TASKS_REFERENCE_H

#include "job.h"

/* Gives the job LAPACK's factors of each A. */
void factor_by_lapack(struct job *job);
/* Of potrf on the lower triangle. */
int lapack_cholesky_info(const struct job *job, int64_t system);

/* All that the call gave for the system is as its `struct member` expects. */
void expect_member(const struct job *job, int64_t system);
void expect_job(const struct job *job);
/* If the system is ok, its x is within its error estimate. */
void expect_promise(const struct job *job, int64_t system);
/* Which factors x came from. From single precision, it is ok and as stable as from double. */
void expect_single(const struct job *job, int64_t system);
void expect_same(const struct job *job, int64_t system);
void expect_cholesky_factor(const struct job *job, int64_t system);
void expect_logdet(const struct job *job, int64_t system);

/* Runs the job, expects all that its members do, and frees it. */
void job_finish(struct job *job);
/* The same for a new job of this shape. */
void job_try(struct job shape);

#endif
