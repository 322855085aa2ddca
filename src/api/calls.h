/* Each form of a public call, as a whole problem with its options. */
#ifndef GPUSOLVE_API_CALLS_H
#define GPUSOLVE_API_CALLS_H

#include <stdbool.h>

#include <gpusolve.h>

/* After an error, nothing else in it counts. */
struct call {
    gpusolve_error error;
    gpusolve_problem problem;
    gpusolve_options options;
    bool as_lapack;
};

struct call call_of_problem(const gpusolve_problem *problem, const gpusolve_options *options);
struct call call_of_batch(gpusolve_task task, gpusolve_transpose transpose,
                          const gpusolve_batch *batch, gpusolve_result *results,
                          const gpusolve_options *options);
struct call call_of_mixed(gpusolve_type type, int64_t count, const gpusolve_system *systems,
                          gpusolve_result *results, const gpusolve_options *options);

#endif
