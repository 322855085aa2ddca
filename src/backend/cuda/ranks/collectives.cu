// The kernels of the transports from GPU to GPU.
//
// Only a trade waits for peers, and it is one block, so that a rank that waits leaves the GPU to
// those that it waits for. A thread writes 4 bytes and a stamp to a peer's inbox in one store,
// which needs no fence. One trip bounds it. A combination is as wide as the GPU, and bandwidth
// bounds it.
#include <algorithm>

#include "backend/cuda/ranks/combine.cuh"
#include "backend/cuda/ranks/kernels.h"
#include "backend/cuda/ranks/spin.cuh"

namespace
{

constexpr int TRADE_THREADS = 512, THREADS = 256, MOST_BLOCKS = 1024;
constexpr uint64_t MILLISECOND = 1'000'000;
constexpr uint32_t NO_FAULT = ~0u;

DEVICE bool is_beside_request(const guard &g)
{
    return g.is_captured && g.counts->requests != 0;
}

// One thread of a launch may ask, since the reads are served one by one, a microsecond each.
DEVICE bool host_has_failed(const guard &g)
{
    return static_cast<const volatile host_watch *>(g.watch)->has_failed;
}

// The stream goes on when the host has heard, so that it stops what comes after.
__device__ __noinline__ void report(host_watch *to, uint32_t label, uint32_t fault, uint32_t peer)
{
    volatile host_watch *watch = to;
    if (watch->has_failed || watch->fault)
        return;
    watch->label = label;
    watch->peer = peer;
    fence_with_system();
    watch->fault = fault;
    for (const uint64_t since = nanoseconds();
         !watch->has_failed && nanoseconds() - since < 1000 * MILLISECOND;)
        ;
}

// Returns 0 if the word does not come. The host's clock measures the time-out, and is read only
// once a millisecond.
__device__ __noinline__ uint64_t await_word(const volatile uint64_t *word,
                                            const volatile host_watch *watch,
                                            const volatile uint32_t *fault)
{
    uint64_t looked = nanoseconds(), ticked = 0, first = 0, last = 0;
    for (;;) {
        if (const uint64_t value = *word)
            return value;
        const uint64_t now = nanoseconds();
        if (now - looked < MILLISECOND)
            continue;
        looked = now;
        const uint64_t clock = watch->clock, timeout = watch->timeout;
        first = ticked ? first : clock;
        ticked = ticked && clock == last ? ticked : now;
        last = clock;
        const bool is_deserted = now - ticked > PATIENCE && (now - ticked) / MILLISECOND > timeout;
        if (clock - first > timeout || is_deserted || watch->has_failed || *fault != NO_FAULT)
            return *word;
    }
}

DEVICE uint32_t load_word(const char *block, uint32_t word, uint32_t bytes)
{
    const char *from = block + 4 * word;
    if (uintptr_t(from) % 4 == 0 && 4 * word + 4 <= bytes)
        return *reinterpret_cast<const uint32_t *>(from);
    uint32_t value = 0;
#pragma unroll 1
    for (uint32_t i = 0; i < 4 && 4 * word + i < bytes; i++)
        value |= uint32_t(uint8_t(from[i])) << 8 * i;
    return value;
}

__host__ DEVICE uint32_t in_packs(uint32_t bytes)
{
    return (bytes + PACK_BYTES - 1) / PACK_BYTES * PACK_BYTES;
}

// Trades take the halves of an inbox in turn. A rank that has heard from all knows that they have
// emptied the other half. A barrier also orders the memory of the kernels around it.
__global__ void __launch_bounds__(TRADE_THREADS) trade(const __grid_constant__ trade_step step)
{
    extern __shared__ uint4 landing[];
    __shared__ uint32_t fault;
    const guard &g = step.guard;
    const uint32_t words = max((step.bytes + 3) / 4, 1u), items = words * step.ranks;
    const uint32_t pitch = in_packs(step.bytes), stride = INBOX_WORDS(step.ranks);
    const uint32_t trades = g.counts->trades, half = trades % 2 * step.ranks;
    const bool is_misplaced = is_beside_request(g);
    const bool is_silent =
        is_misplaced | g.counts->has_failed |
        (g.asks_host && __syncthreads_or(threadIdx.x == 0 && host_has_failed(g)));
    auto landed = [&](uint32_t rank) { return reinterpret_cast<char *>(landing) + rank * pitch; };
    if (threadIdx.x == 0)
        fault = NO_FAULT;
    if (step.bytes == 0)
        fence_with_system();

#pragma unroll 1
    for (uint32_t item = threadIdx.x; item < items; item += blockDim.x) {
        const uint32_t peer = item / words, word = item % words;
        const bool gives = step.gives >> peer & 1;
        const uint32_t value =
            gives ? load_word(step.in + peer * step.in_pitch, word, step.bytes) : 0;
        volatile uint64_t *inbox = step.inboxes[peer] + (half + step.rank) * stride;
        if (peer == step.rank && gives)
            reinterpret_cast<uint32_t *>(landed(peer))[word] = value;
        else if (peer != step.rank && (gives || word == 0) && !is_silent)
            inbox[word] = uint64_t(step.stamp) << 32 | value;
    }
    const bool skips = __syncthreads_or(is_silent);

#pragma unroll 1
    for (uint32_t item = threadIdx.x; item < items && !skips; item += blockDim.x) {
        const uint32_t peer = item / words, word = item % words;
        const bool takes = step.takes >> peer & 1;
        if (peer == step.rank || (!takes && word > 0))
            continue;
        volatile uint64_t *place = step.inboxes[step.rank] + (half + peer) * stride + word;
        uint64_t value = *place;
        value = value ? value : await_word(place, g.watch, &fault);
        if (value >> 32 != step.stamp) {
            atomicMin(&fault, value ? peer : MOST_IPC_RANKS + peer);
            break;
        }
        *place = 0;
        if (takes)
            reinterpret_cast<uint32_t *>(landed(peer))[word] = uint32_t(value);
    }
    if (step.bytes == 0)
        fence_with_system();
    __syncthreads();

    const bool fails = skips || fault != NO_FAULT;
    if (threadIdx.x == 0) {
        g.counts->trades = trades + 1;
        if (fails)
            g.counts->has_failed = 1;
        if (is_misplaced)
            report(g.watch, g.label, FAULT_GRAPH, 0);
        else if (fault != NO_FAULT)
            report(g.watch, g.label, fault < MOST_IPC_RANKS ? FAULT_MISMATCH : FAULT_STALL,
                   fault % MOST_IPC_RANKS);
    }
    const Crew crew = {threadIdx.x, blockDim.x};
    const int sources = __popc(step.takes), first = __ffs(step.takes) - 1;
    if (step.reduction.merge && sources > 0 && !fails)
        return reduce_bytes<false>(crew, step.reduction, step.out, landed, sources, step.bytes);
#pragma unroll 1
    for (int k = 0; k < (step.reduction.merge ? min(sources, 1) : sources); k++) {
        if (fails)
            set_every_bit(crew, step.out + k * step.out_pitch, step.bytes);
        else
            copy_bytes(crew, step.out + k * step.out_pitch, landed(first + k), step.bytes);
    }
}

// The blocks take the lines in turn, so that all links are busy.
__global__ void __launch_bounds__(THREADS)
    combine(const __grid_constant__ combine_step step, const int lines)
{
    const bool fails = step.guard.counts->has_failed || is_beside_request(step.guard);
    const int line = blockIdx.x % lines;
    const Crew crew = {blockIdx.x / lines * THREADS + threadIdx.x, gridDim.x / lines * THREADS};
    const size_t start = line * step.pitch;
    if (start >= step.end || (fails && !step.is_output))
        return;
    const size_t bytes = min(step.bytes, step.end - start);
    if (fails)
        set_every_bit(crew, step.to + start, bytes);
    else if (step.reduction.merge)
        reduce_bytes<true>(
            crew, step.reduction, step.to, [&](int k) { return step.from[k]; }, step.sources,
            bytes);
    else
        copy_bytes(crew, step.to + start, step.from[line], bytes);
}

__global__ void __launch_bounds__(THREADS) mark(const __grid_constant__ mark_step step)
{
    const guard &g = step.guard;
    volatile host_watch *watch = g.watch;
    bool fails = false;
    if (threadIdx.x == 0 && step.requests != 0) {
        g.counts->requests += step.requests;
    } else if (threadIdx.x == 0) {
        if (is_beside_request(g))
            report(g.watch, g.label, FAULT_GRAPH, 0);
        watch->label = g.label;
        watch->marks = ++g.counts->marks;
        fails = host_has_failed(g);
        g.counts->has_failed |= fails;
    }
    if (__syncthreads_or(fails))
        set_every_bit({threadIdx.x, blockDim.x}, step.out, step.bytes);
}

launch urgent(int64_t blocks, int threads)
{
    launch shape = grid_of(blocks, threads);
    shape.is_urgent = true;
    return shape;
}

} // namespace

struct launch trade_launch(const struct trade_step *step)
{
    const int64_t items = int64_t(step->ranks) * ((step->bytes + 3) / 4);
    launch shape =
        grid_of(1, int(std::clamp<int64_t>(blocks_for(items, WARP) * WARP, WARP, TRADE_THREADS)));
    shape.shared_bytes = int(step->ranks * in_packs(step->bytes));
    shape.kernel = reinterpret_cast<const void *>(trade);
    return shape;
}

cudaError_t launch_combine(const struct launcher *launcher, const struct combine_step *step)
{
    const int lines = step->reduction.merge ? 1 : step->sources;
    const int64_t wanted = blocks_for(int64_t(step->bytes), 4 * THREADS * PACK_BYTES);
    return launch_kernel(
        combine, *launcher,
        urgent(std::clamp<int64_t>(wanted, 1, MOST_BLOCKS / lines) * lines, THREADS), *step, lines);
}

cudaError_t launch_mark(const struct launcher *launcher, const struct mark_step *step)
{
    return launch_kernel(mark, *launcher, urgent(1, step->bytes > 0 ? THREADS : 1), *step);
}

cudaError_t load_direct_kernels(void)
{
    cudaFuncAttributes facts = {};
    cudaError_t status = cudaFuncGetAttributes(&facts, trade);
    if (!status)
        status = cudaFuncGetAttributes(&facts, combine);
    return status ? status : cudaFuncGetAttributes(&facts, mark);
}
