/* Tells whether a call's arrays are in host or in device memory. */
#ifndef GPUSOLVE_BACKEND_CUDA_STAGING_PLACEMENT_H
#define GPUSOLVE_BACKEND_CUDA_STAGING_PLACEMENT_H

#include "problem/problem.h"

enum placement { PLACEMENT_UNKNOWN, PLACEMENT_HOST, PLACEMENT_DEVICE };

/* Adds a problem's arrays to *placement, and refuses one that disagrees with it. */
gpusolve_error placement_of_arrays(int device, const struct problem *problem,
                                   enum placement *placement);

/* Settles a placement that is still unknown, and checks that the results suit it. For the device,
 * problem->results becomes the address that kernels use. */
gpusolve_error placement_of_results(int device, struct problem *problem, enum placement *placement);

#endif
