/* The suites in a build without CUDA. */
#include "bench/suite.h"

#include "backend/message.h"

gpusolve_error bench_run(gpusolve_context *context, struct bench_output *output)
{
    (void)context;
    return message_set(GPUSOLVE_ERROR_NO_BACKEND, "the %s suite needs a build with CUDA",
                       output->suite);
}
