/* What libgpusolve_lapack needs beyond the public calls. */
#ifndef GPUSOLVE_API_AS_LAPACK_H
#define GPUSOLVE_API_AS_LAPACK_H

#include <gpusolve.h>

#include "problem/private.h"

/* gpusolve_run for one system in host memory, unchecked, with kept or given factors. The rows are
 * not scaled, so the pivots are LAPACK's. The result is written first, and the arrays only if it
 * is better than singular. */
gpusolve_error run_as_lapack(gpusolve_context *context, const gpusolve_problem *problem,
                             const gpusolve_options *options) PRIVATE_API(run_as_lapack);

#endif
