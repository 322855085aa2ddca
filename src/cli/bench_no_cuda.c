/* The suites in a build without CUDA. */
#include "cli/bench_suite.h"

bool bench_batch(gpusolve_context *context, const struct bench_settings *settings, int64_t n,
                 struct bench_row *row, struct failure *failure)
{
    (void)context;
    (void)settings;
    (void)n;
    (void)row;
    return fail(failure, EXIT_MACHINE, "the batch suite needs a build with CUDA");
}
