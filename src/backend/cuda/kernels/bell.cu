// One step of stream-ordered MPI in one block: copy to the host, ring, spin, and copy back. The
// link's latency bounds it.
#include "backend/cuda/kernels/batch.cuh"
#include "backend/cuda/kernels/launch_comm.h"

namespace
{

constexpr int MOST_THREADS = 1024;

// Past the caches, since the host may have written it while this kernel ran. Several loads are
// under way at once, for each takes a trip over the link.
template <class Word>
DEVICE void copy_words(const line_copy &copy)
{
    constexpr int RUN = 4;
    const unsigned words = copy.bytes / sizeof(Word), all = words * unsigned(copy.lines);
    auto offset = [&](unsigned i, size_t pitch) {
        return i / words * pitch + i % words * sizeof(Word);
    };
#pragma unroll 1
    for (unsigned first = threadIdx.x; first < all; first += RUN * blockDim.x) {
        Word held[RUN];
#pragma unroll
        for (unsigned k = 0, i = first; k < RUN; k++, i += blockDim.x) {
            if (i < all)
                held[k] = __ldcv(reinterpret_cast<const Word *>(
                    static_cast<const char *>(copy.from) + offset(i, copy.from_pitch)));
        }
#pragma unroll
        for (unsigned k = 0, i = first; k < RUN; k++, i += blockDim.x) {
            if (i < all)
                *reinterpret_cast<Word *>(static_cast<char *>(copy.to) + offset(i, copy.to_pitch)) =
                    held[k];
        }
    }
}

DEVICE void copy_lines(const line_copy &copy)
{
    const uintptr_t bits =
        uintptr_t(copy.to) | uintptr_t(copy.from) | copy.to_pitch | copy.from_pitch | copy.bytes;
    if (bits % sizeof(uint4) == 0)
        copy_words<uint4>(copy);
    else if (bits % sizeof(unsigned) == 0)
        copy_words<unsigned>(copy);
    else
        copy_words<unsigned char>(copy);
}

DEVICE uint64_t nanoseconds()
{
    uint64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

// The host ends a stalled wait itself. This bound is for a host that has stopped attending.
DEVICE void await_answer(const volatile bell *door)
{
    constexpr uint64_t PATIENCE = 60'000'000'000;
    uint64_t since = nanoseconds();
    for (uint32_t heartbeat = 0; door->token != 0;) {
        if (nanoseconds() - since < PATIENCE)
            continue;
        if (door->heartbeat == heartbeat)
            __trap();
        heartbeat = door->heartbeat;
        since = nanoseconds();
    }
}

__global__ void __launch_bounds__(MOST_THREADS)
    take_step(const __grid_constant__ stream_step step, bell *door, const bool spins)
{
    copy_lines(step.before);
    __syncthreads();
    if (threadIdx.x == 0 && step.token != 0) {
        if (step.before.lines > 0)
            __threadfence_system();
        const_cast<volatile bell *>(door)->token = step.token;
        if (spins)
            await_answer(door);
    }
    __syncthreads();
    copy_lines(step.after);
}

} // namespace

cudaError_t launch_step(const struct job *job, const struct stream_step *step, struct bell *bell,
                        bool spins)
{
    const size_t bytes =
        step->before.bytes * step->before.lines + step->after.bytes * step->after.lines;
    launch shape = grid_of(1, bytes == 0      ? 1
                              : bytes <= 512  ? WARP
                              : bytes <= 8192 ? 256
                                              : MOST_THREADS);
    shape.is_urgent = true;
    return launch_kernel(take_step, *job, shape, *step, bell, spins);
}
