// The small kernels that set a piece of work up. A thread holds one item.
#include <cstring>

#include "backend/cuda/runtime/view.cuh"
#include "backend/cuda/runtime/work.h"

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
    // Not as one assignment of the block, for which nvcc 13.0 copies past the end of the arrays.
    if (item() == 0)
        w.control->arrays = w.arrays;
    if (item() == 1)
        w.control->next_ticket = w.control->listed = 0;
    if (item() >= w.batch.count)
        return;
    stage_record record = {};
    record.is_settled =
        w.batch.follows_attempt && w.arrays.outputs.results[item()].status != STATUS_PENDING;
    w.records[item()] = record;
}

struct MemberList {
    member at[MEMBERS_PER_LAUNCH];
};
static_assert(sizeof(MemberList) + 16 <= (CUDART_VERSION >= 13000 ? 32764 : 4096),
              "the members must fit in a kernel's arguments");

__global__ void store_members(member *table, const int count,
                              const __grid_constant__ MemberList given)
{
    if (item() < count)
        table[item()] = given.at[item()];
}

__global__ void report_empty(const work w)
{
    if (item() >= w.batch.count)
        return;
    rule_report_empty(w.launcher.type, w.members ? w.members[item()].outputs : w.arrays.outputs,
                      w.members ? 0 : item());
}

} // namespace

cudaError_t launch_begin(const struct work *work)
{
    launch shape = one_thread_for_each(work->batch.count);
    return launch_kernel(begin, work->launcher, work->members ? shape : binding(shape), *work);
}

cudaError_t launch_members(const struct launcher *launcher, struct member *table,
                           const struct member *members, int count)
{
    MemberList given = {};
    memcpy(given.at, members, count * sizeof *members);
    return launch_kernel(store_members, *launcher, binding(one_thread_for_each(count)), table,
                         count, given);
}

cudaError_t launch_empty(const struct work *work)
{
    launch shape = one_thread_for_each(work->batch.count);
    return launch_kernel(report_empty, work->launcher, work->members ? shape : binding(shape),
                         *work);
}

cudaError_t launch_probe(int *architecture)
{
    cudaFuncAttributes attributes = {};
    const cudaError_t status = cudaFuncGetAttributes(&attributes, begin);
    *architecture = attributes.ptxVersion;
    return status;
}
