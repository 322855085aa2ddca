/* Which of LU's solvers takes which systems. */
#ifndef GPUSOLVE_BACKEND_CUDA_LU_SELECT_H
#define GPUSOLVE_BACKEND_CUDA_LU_SELECT_H

#include "backend/cuda/runtime/route.h"

enum lu_size_class {
    LU_WARP_PLAIN,   /* a warp or less for each system, with one right-hand side and no option */
    LU_WARP_PENDING, /* after an attempt */
    LU_WARP_AT_ONCE, /* LU_IN_ROWS and LU_WARP_PENDING in one launch */
    LU_WARP,
    LU_BLOCK_PLAIN, /* a block for each system, where nothing follows the solve */
    LU_BLOCK,
    LU_TILED, /* a block for each tile of columns */
    LU_LARGE, /* one at a time, each with the whole card */
    LU_CUBLAS,
    LU_CUSOLVER
};

enum lu_attempt {
    LU_NO_ATTEMPT,
    LU_IN_THREAD,
    LU_IN_ROWS,
    LU_IN_BLOCK,
    LU_IN_HALVES,
    LU_IN_SLABS,
    LU_FROM_FACTORS
};

/* Its words for each row: a pivot, a position and, in the blocked kernels, a row_move. */
enum { LU_ROW_WORDS = 2, LU_BLOCKED_ROW_WORDS = 4 };

extern const struct selector lu_selector;

/* For the blocked kernels, and systems of at most the problem's sizes. */
struct tiling lu_tiling(const struct card *card, const struct problem *problem);

#endif
