#ifndef GPUSOLVE_BACKEND_CPU_BLOCKS_H
#define GPUSOLVE_BACKEND_CPU_BLOCKS_H

#include "backend/blocks.h"

extern const struct block_calls cpu_block_calls;

#endif
