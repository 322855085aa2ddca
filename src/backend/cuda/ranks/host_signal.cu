// One step of stream-ordered MPI in one block: copy to the host, signal, spin, and copy back. The
// link's latency bounds it.
#include "backend/cuda/ranks/kernels.h"
#include "backend/cuda/ranks/spin.cuh"

namespace
{

constexpr int MOST_THREADS = 1024;
static_assert(offsetof(host_signal, token) == 12);

// CUDA 12.4 brought loads and stores of 16 bytes that the host sees whole.
#define PAYLOAD_GOES_WITH_TOKEN (CUDART_VERSION >= 12040)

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

// The host ends a stalled wait itself. This bound is for a host that has stopped attending.
template <class Look>
DEVICE void await_answer(const volatile host_signal *signal, Look token)
{
    uint64_t since = nanoseconds();
    for (uint32_t heartbeat = 0; token() != 0;) {
        if (nanoseconds() - since < PATIENCE)
            continue;
        if (signal->heartbeat == heartbeat)
            __trap();
        heartbeat = signal->heartbeat;
        since = nanoseconds();
    }
}

// A whole step whose copies are of words, to and from the signal's payload.
DEVICE void pass_payload(const stream_step &step, host_signal *signal)
{
#if PAYLOAD_GOES_WITH_TOKEN
    uint32_t words[3] = {};
#pragma unroll
    for (unsigned i = 0; i < 3; i++) {
        if (4 * i < step.before.bytes * step.before.lines)
            words[i] = static_cast<const uint32_t *>(step.before.from)[i];
    }
    uint64_t low = words[0] | uint64_t(words[1]) << 32, high = words[2] | uint64_t(step.token)
                                                                              << 32;
    asm volatile(
        "{ .reg .b128 both; mov.b128 both, {%1, %2}; st.relaxed.sys.b128 [%0], both; }" ::"l"(
            signal),
        "l"(low), "l"(high)
        : "memory");
    await_answer(signal, [&] {
        asm volatile("{ .reg .b128 both; ld.relaxed.sys.b128 both, [%2]; mov.b128 {%0, %1}, both; }"
                     : "=l"(low), "=l"(high)
                     : "l"(signal)
                     : "memory");
        return high >> 32;
    });
#pragma unroll
    for (unsigned i = 0; i < 3; i++) {
        if (4 * i < step.after.bytes * step.after.lines)
            static_cast<uint32_t *>(step.after.to)[i] = i < 2 ? low >> 32 * i : high;
    }
#endif
}

enum class Wait { NONE, SPIN, PAYLOAD };

__global__ void __launch_bounds__(MOST_THREADS)
    take_step(const __grid_constant__ stream_step step, host_signal *signal, const Wait wait)
{
    if (wait == Wait::PAYLOAD)
        return pass_payload(step, signal);
    copy_lines(step.before);
    __syncthreads();
    if (threadIdx.x == 0 && step.token != 0) {
        volatile uint32_t &token = signal->token;
        if (step.before.lines > 0)
            __threadfence_system();
        token = step.token;
        if (wait == Wait::SPIN)
            await_answer(signal, [&] { return token; });
        // What the host wrote before its answer must not be read from before it.
        if (wait == Wait::SPIN && step.after.lines > 0)
            fence_with_system();
    }
    __syncthreads();
    copy_lines(step.after);
}

// An operation that fits in the payload has one piece, so its lines are packed at both ends.
bool is_payload(const line_copy &copy, const void *end, const host_signal *signal)
{
    return copy.lines == 0 || (end == signal->payload &&
                               (uintptr_t(copy.to) | uintptr_t(copy.from) | copy.bytes) % 4 == 0);
}

} // namespace

cudaError_t launch_step(const struct launcher *launcher, const struct stream_step *step,
                        struct host_signal *signal, bool spins)
{
    const size_t bytes =
        step->before.bytes * step->before.lines + step->after.bytes * step->after.lines;
    const bool has_payload = PAYLOAD_GOES_WITH_TOKEN && spins && bytes > 0 &&
                             is_payload(step->before, step->before.to, signal) &&
                             is_payload(step->after, step->after.from, signal);
    launch shape = grid_of(1, bytes == 0 || has_payload ? 1
                              : bytes <= 512            ? WARP
                              : bytes <= 8192           ? 256
                                                        : MOST_THREADS);
    shape.is_urgent = true;
    return launch_kernel(take_step, *launcher, shape, *step, signal,
                         has_payload ? Wait::PAYLOAD
                         : spins     ? Wait::SPIN
                                     : Wait::NONE);
}
