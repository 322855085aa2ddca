// Waiting for another block of the same launch, which drew an earlier ticket.
#pragma once

#include "backend/cuda/runtime/scalar.cuh"

// Returns the count. A barrier must come between two calls.
DEVICE int await_panels(const int32_t *done, int wanted)
{
    // Over a minute, in which the slowest panel would be done many times over.
    constexpr unsigned MOST_LOOKS = 1u << 28;
    __shared__ int seen;
    if (threadIdx.x == 0) {
        int count;
        for (unsigned looks = 0; (count = *const_cast<const volatile int32_t *>(done)) < wanted;) {
            if (++looks == MOST_LOOKS)
                __trap();
        }
        __threadfence();
        seen = count;
    }
    __syncthreads();
    return seen;
}
