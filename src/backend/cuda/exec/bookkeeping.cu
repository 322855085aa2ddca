// The small kernels that set a piece of work up and steer its graph. A thread holds one item.
#include <cstring>

#include "backend/cuda/runtime/system.cuh"

namespace
{

constexpr int THREADS = 256;

DEVICE int64_t item()
{
    return int64_t(blockIdx.x) * THREADS + threadIdx.x;
}

launch one_thread_for_each(int64_t items)
{
    return grid_of(blocks_for(items, THREADS), THREADS);
}

__global__ void begin(const work w)
{
    // Not as one assignment of the board, for which nvcc 13.0 copies past the end of the job.
    if (item() == 0)
        w.board->job = w.job;
    if (item() == 1)
        w.board->next_ticket = w.board->wants_refinement = 0;
    if (item() < w.job.count)
        w.records[item()] = {};
}

struct Members {
    member at[MEMBERS_PER_LAUNCH];
};

__global__ void store_members(member *table, const int count, const __grid_constant__ Members given)
{
    if (item() < count)
        table[item()] = given.at[item()];
}

__global__ void report_empty(const work w)
{
    if (item() >= w.job.count)
        return;
    const System<float> s(w, item());
    rule_report(rule_empty_system(), s.result, s.error);
}

__global__ void decide(board *shared, const unsigned long long condition)
{
#if QUEUE_HAS_LOOPS
    cudaGraphSetConditional(condition, shared->wants_refinement);
#endif
    shared->wants_refinement = 0;
}

} // namespace

cudaError_t launch_begin(const struct work *work)
{
    launch shape = one_thread_for_each(work->job.count);
    return launch_kernel(begin, work->job, work->members ? shape : binding(shape), *work);
}

cudaError_t launch_members(const struct job *job, struct member *table,
                           const struct member *members, int count)
{
    Members given = {};
    memcpy(given.at, members, count * sizeof *members);
    return launch_kernel(store_members, *job, binding(one_thread_for_each(count)), table, count,
                         given);
}

cudaError_t launch_empty(const struct work *work)
{
    launch shape = one_thread_for_each(work->job.count);
    return launch_kernel(report_empty, work->job, work->members ? shape : binding(shape), *work);
}

cudaError_t launch_decide(const struct work *work, unsigned long long condition)
{
    return launch_kernel(decide, work->job, grid_of(1, 1), work->board, condition);
}

cudaError_t launch_probe(void)
{
    cudaFuncAttributes attributes;
    // Loading a kernel can wait for the device, and this one is first used by a call that is warm.
    return cudaFuncGetAttributes(&attributes, decide);
}
