// The G neighbouring lanes that hold one system. G need not divide a warp: the lanes that are left
// over repeat others, and store nothing.
#pragma once

#include "backend/cuda/runtime/scalar.cuh"

constexpr int bits_to_count(int count)
{
    return count <= 1 ? 0 : 1 + bits_to_count((count + 1) / 2);
}

template <int G>
struct Lanes {
    static constexpr int GROUPS = WARP / G, BITS = bits_to_count(G);
    static constexpr bool DIVIDES = WARP % G == 0;

    int lane, first; // within the group, and the group's within the warp
    int64_t system;
    bool stores;

    DEVICE explicit Lanes(int64_t count)
    {
        const int in_warp = threadIdx.x % WARP, group = min(in_warp / G, GROUPS - 1);
        lane = in_warp % G;
        first = group * G;
        system = (int64_t(blockIdx.x) * (blockDim.x / WARP) + threadIdx.x / WARP) * GROUPS + group;
        stores = system < count && in_warp < GROUPS * G;
        system = min(system, count - 1);
    }

    // What `fetch` takes, for the lane in the last BITS bits of a number.
    DEVICE int source(unsigned number) const
    {
        return DIVIDES ? number : first + number % (1 << BITS);
    }

    DEVICE int source_where(bool condition) const
    {
        return WARP - 1 -
               __clz(__ballot_sync(ALL_LANES, condition) & ALL_LANES >> (WARP - G) << first);
    }

    template <class T>
    static DEVICE T fetch(T value, int from)
    {
        return shuffle<(DIVIDES ? G : WARP)>(value, from);
    }

    // Of a double only the high word travels, which has six digits.
    template <class T>
    static DEVICE T fetch_roughly(T value, int from)
    {
        if constexpr (IS_SINGLE<T>)
            return fetch(value, from);
        else if constexpr (IS_COMPLEX<T>)
            return {fetch_roughly(value.re, from), fetch_roughly(value.im, from)};
        else
            return __hiloint2double(fetch(__double2hiint(value), from), 0);
    }

    DEVICE unsigned largest(unsigned value) const
    {
        if constexpr (G == WARP)
            return warp_largest(value);
        else
            return reduce(value, [](unsigned one, unsigned other) { return max(one, other); });
    }

    DEVICE float largest(float size) const
    {
        return __uint_as_float(largest(high_bits(size)));
    }

    // Unless G divides a warp, some lanes count twice.
    DEVICE float sum_at_least(float value) const
    {
        value = reduce(value, [](float one, float other) { return one + other; });
        return DIVIDES ? value : fetch(value, first);
    }

  private:
    template <class V, class Merge>
    DEVICE V reduce(V value, Merge merge) const
    {
        if constexpr (DIVIDES) {
            return reduce_lanes<G>(value, merge);
        } else {
#pragma unroll
            for (int distance = 1; distance < G; distance *= 2)
                value = merge(value, fetch(value, first + (lane + distance) % G));
            return value;
        }
    }
};
