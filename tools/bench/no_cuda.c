/* A build without CUDA sees no GPU, so it never starts a suite. */
#include "bench/suite.h"

#include <stdlib.h>

void bench_run(gpusolve_context *context, struct bench_output *output)
{
    (void)context, (void)output;
    abort();
}
