/* Which of Cholesky's solvers takes which systems. */
#ifndef GPUSOLVE_BACKEND_CUDA_CHOLESKY_SELECT_H
#define GPUSOLVE_BACKEND_CUDA_CHOLESKY_SELECT_H

#include "backend/cuda/runtime/route.h"

enum cholesky_size_class {
    CHOLESKY_WARP,
    CHOLESKY_TILED,
    CHOLESKY_LARGE, /* one at a time, with a large product between its panels */
    CHOLESKY_VENDOR_MANY,
    CHOLESKY_VENDOR_LONE
};

enum cholesky_attempt {
    CHOLESKY_NO_ATTEMPT,
    CHOLESKY_IN_THREAD,
    CHOLESKY_IN_ROWS,
    CHOLESKY_IN_SQUARES,
    CHOLESKY_IN_BLOCK
};

extern const struct selector cholesky_selector;

#endif
