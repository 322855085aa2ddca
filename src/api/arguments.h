/* From the arguments of a public call to a checked problem. */
#ifndef GPUSOLVE_API_ARGUMENTS_H
#define GPUSOLVE_API_ARGUMENTS_H

#include "problem/private.h"
#include "problem/problem.h"

gpusolve_error arguments_missing(const char *what);

/* Reads options that may be NULL, or from an older or newer program. */
gpusolve_error arguments_read_options(gpusolve_options *options, const gpusolve_options *given)
    PRIVATE_API(arguments_read_options);

/* Both structs are whole, and this release's. */
gpusolve_error arguments_take(struct problem *problem, const gpusolve_problem *given,
                              const gpusolve_options *options);

/* One system of this size, with its options and the place of its result, but with no matrices. */
gpusolve_error arguments_take_sizes(struct problem *problem, gpusolve_type type, int64_t n,
                                    int64_t nrhs, gpusolve_result *result,
                                    const gpusolve_options *options)
    PRIVATE_API(arguments_take_sizes);

#endif
