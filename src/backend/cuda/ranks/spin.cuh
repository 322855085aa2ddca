// What kernels need that wait for the host or for another rank.
#pragma once

#include "backend/cuda/runtime/view.cuh"

// In nanoseconds, with a host that shows no sign of life.
constexpr uint64_t PATIENCE = 60'000'000'000;

DEVICE uint64_t nanoseconds()
{
    uint64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

// A release before a flag is written, or an acquire after one has been read.
DEVICE void fence_with_system()
{
    asm volatile("fence.acq_rel.sys;" ::: "memory");
}
