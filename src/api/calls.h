/* From the arguments of a public call to a checked job. */
#ifndef GPUSOLVE_API_CALLS_H
#define GPUSOLVE_API_CALLS_H

#include "problem/problem.h"

gpusolve_error call_missing(const char *what);

gpusolve_error call_take_batch(struct job *job, const gpusolve_batch *given, gpusolve_task task,
                               gpusolve_transpose transpose, gpusolve_result *results,
                               const gpusolve_options *options);

gpusolve_error call_take_mixed(struct job *common, gpusolve_type type, int64_t count,
                               const gpusolve_system *systems, gpusolve_result *results,
                               const gpusolve_options *options);

#endif
