/* Turns a caller's arguments into a job, or into a message that names the bad one. */
#ifndef GPUSOLVE_API_ARGUMENTS_H
#define GPUSOLVE_API_ARGUMENTS_H

#include "problem/problem.h"

/* Starts a job from what all calls share. */
gpusolve_error arguments_begin(struct job *job, gpusolve_type type, int64_t count,
                               gpusolve_result *results, const gpusolve_options *options);

/* Checks the shape and the arrays of a job that has been filled in. */
gpusolve_error arguments_check(const struct job *job);

#endif
