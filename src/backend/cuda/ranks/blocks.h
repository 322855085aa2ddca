#ifndef GPUSOLVE_BACKEND_CUDA_RANKS_BLOCKS_H
#define GPUSOLVE_BACKEND_CUDA_RANKS_BLOCKS_H

#include "backend/blocks.h"

extern const struct block_calls cuda_block_calls;

#endif
