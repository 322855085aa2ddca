/* A problem with its task and method, in any form that gpusolve_run takes. */
#ifndef TESTS_LIBRARY_TASKS_JOB_H
#define TESTS_LIBRARY_TASKS_JOB_H

#include "problem.h"

enum { JOB_A, JOB_B, JOB_X, JOB_FACTORS, JOB_MATRICES };

/* Only a device target captures; the others make a call instead. */
enum way { BY_CALL, BY_GRAPH, BY_PLAN, BY_PLAN_WITH_NEW_ARRAYS, BY_CAPTURE, WAYS };

/* What is expected of a system, and what it got beside its result. */
struct member {
    gpusolve_status status;
    int32_t info;
    bool is_doubtful; /* it may end ill_conditioned, and LAPACK's digits are no measure */
    bool is_scaled;   /* LU's multipliers may be large */
    bool has_bad_b;   /* its status says nothing of A */

    int32_t got_info, got_factors;
    number sign, log;
};

/* p.a is the whole matrix that the call stands for, and p.b the identity for an inverse. What the
 * library must not read is NaN in the arrays that it gets. */
struct job {
    struct problem p;
    gpusolve_task task;
    gpusolve_method method;
    gpusolve_triangle triangle;
    gpusolve_factor_type factor_type;
    gpusolve_layout layouts[JOB_MATRICES];
    gpusolve_lookup lookups[JOB_MATRICES];
    enum way way;
    bool wants_logdets, has_no_b;

    struct member *members;
    uint64_t digest; /* of every byte that the last run left */
};

/* Random sizes and forms. Nothing is shared or in place, and there are no flags. */
struct job job_shape(gpusolve_method method, gpusolve_task task, gpusolve_type type, int64_t n);
/* Its systems are well conditioned, and for Cholesky definite. */
struct job job_make(struct job shape);
void job_free(struct job *job);
/* Makes all systems share the first one's A, with any given factors, or its B. */
void job_share(struct job *job, int matrix);

/* Fails the test if the call changes a byte that it must not. */
void job_run(struct job *job);
/* Gives a solve from factors the library's own. */
void job_factor(struct job *job);
/* Jobs of one system each, as one call of mixed sizes in the forms of the first. */
void job_run_mixed(struct job *jobs, int64_t count);

static inline bool job_has_factor_at(const struct job *job, int64_t i, int64_t j)
{
    return job->method == GPUSOLVE_LU || (job->triangle == GPUSOLVE_UPPER ? i <= j : i >= j);
}

#endif
