// The G lanes of a warp that share a small system. One of fewer rows takes the last n lanes.
#pragma once

#include "backend/cuda/runtime/batch.cuh"

template <int G>
struct Group {
    int lane, skip;
    int64_t system;
    bool present; // false in groups past the end, which repeat the last system and store nothing

    DEVICE Group(int n, int64_t own, bool is_present)
        : lane(threadIdx.x % G), skip(G - n), system(own), present(is_present)
    {
        __builtin_assume(skip >= 0 && 2 * skip < G);
    }

    // The systems go to the groups in order.
    static DEVICE Group in_turn(int n, int64_t count)
    {
        const int64_t own = int64_t(blockIdx.x) * (blockDim.x / G) + threadIdx.x / G;
        return {n, own < count ? own : count - 1, own < count};
    }

    DEVICE bool has_row() const
    {
        return lane >= skip;
    }

    // Spare lanes repeat row 0.
    DEVICE int row() const
    {
        return max(lane - skip, 0);
    }

    // This group's share of a ballot.
    static DEVICE unsigned own(unsigned lanes)
    {
        return lanes & ((ALL_LANES >> (WARP - G)) << (threadIdx.x % WARP / G * G));
    }

    static DEVICE bool any(bool condition)
    {
        return G == 1 ? condition : own(__ballot_sync(ALL_LANES, condition)) != 0;
    }

    static DEVICE int lane_where(bool condition)
    {
        return WARP - 1 - __clz(own(__ballot_sync(ALL_LANES, condition)));
    }

    static DEVICE unsigned largest(unsigned value)
    {
#if __CUDA_ARCH__ >= 800
        if constexpr (G == WARP)
            return __reduce_max_sync(ALL_LANES, value);
#endif
        return reduce_lanes<G>(value, [](unsigned a, unsigned b) { return max(a, b); });
    }

    static DEVICE double worst(double value)
    {
        return reduce_lanes<G>(value, Worse{});
    }

    // Counted from 1, or 0. Each lane tells of the pivot at one position.
    DEVICE int first_zero(bool is_zero, int position) const
    {
        const unsigned from_end = largest(is_zero && has_row() ? G - position : 0);
        return from_end ? G - from_end - skip + 1 : 0;
    }

    // The status of a system with finite input that has overflowed. Each lane gives its pivot.
    DEVICE gpusolve_status overflow_status(bool single, double pivot_size) const
    {
        bool counts = has_row() && isfinite(pivot_size);
        return rule_overflow(single, 1 / worst(counts ? 1 / pivot_size : 0),
                             worst(counts ? pivot_size : 0));
    }
};

// The high bits of the largest among a row's first G elements.
template <int G, class T, int COLUMNS>
DEVICE unsigned row_high_bits(const T (&row)[COLUMNS])
{
    unsigned bits = 0;
#pragma unroll
    for (int j = 0; j < G; j++)
        bits = max(bits, high_bits(row[j]));
    return bits;
}

// Calls `launch` with a value of the number type, and with the smallest group that holds n rows as
// an integral_constant.
template <int G = 1, class Launch>
cudaError_t for_type_and_group(const work &w, Launch launch)
{
    if constexpr (G < WARP_MAX_N) {
        if (w.batch.n > G)
            return for_type_and_group<2 * G>(w, launch);
    }
    return for_type(w.launcher.type,
                    [&](auto number) { return launch(number, std::integral_constant<int, G>{}); });
}
