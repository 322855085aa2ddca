// The tiles that one block of a large product takes: a run along a row of C.
#pragma once

#include <algorithm>

#include "backend/cuda/runtime/scalar.cuh"
#include "backend/cuda/runtime/tuning.h"

struct TileRun {
    int top, start, end; // its first row, and its columns

    // In tiles, where the card holds so many blocks.
    static int length(int64_t tiles, int64_t resident)
    {
        return int(std::clamp<int64_t>(tiles / (resident * GEMM_LEAST_WAVES), 1, GEMM_LONGEST_RUN));
    }

    // Blocks that run together go across a band of rows, whose part of A then stays in the cache.
    static DEVICE TileRun of(int rows, int columns, int height, int width, int length,
                             unsigned item = blockIdx.x, unsigned items = gridDim.x)
    {
        const unsigned down = (rows + height - 1) / height, runs = items / down;
        const unsigned first = item / (GEMM_BAND_TILES * runs) * GEMM_BAND_TILES;
        const unsigned band = min(GEMM_BAND_TILES, down - first), place = item - first * runs;
        const int start = place / band * length * width;
        return {int(first + place % band) * height, start,
                start + min(length * width, columns - start)};
    }
};
