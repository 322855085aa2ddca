// LU with partial pivoting of one system on a group of G lanes, a row in each lane's registers.
//
// Registers need constant indices, so the code is unrolled for G rows. A smaller system takes the
// last n lanes and registers, and skipping the first G - n steps then leaves exactly its own work.
// Rows never move: each lane notes the position at which its row was chosen.
#pragma once

#include "backend/cuda/lu/batch.cuh"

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

// Scales the rows of the groups that need it, with what they carry past column G. `bits` are the
// row's high bits. Returns the scale.
template <int G, class T, int COLUMNS>
DEVICE Real<T> scale_rows(const Group<G> &group, T (&row)[COLUMNS], unsigned bits)
{
    using R = Real<T>;
    const bool is_odd = rule_row_needs_scale(IS_SINGLE<T>, from_high_bits<R>(bits),
                                             from_high_bits<R>(group.largest(bits)));
    const unsigned odd_lanes = __ballot_sync(ALL_LANES, is_odd && group.has_row());
    if (__builtin_expect(!odd_lanes, 1))
        return 1;
    R largest = 0;
    R smallest = INFINITY;
#pragma unroll
    for (int j = 0; j < G; j++) {
        R size = larger_part(row[j]);
        largest = size > largest ? size : largest;
        smallest = size > 0 && size < smallest ? size : smallest;
    }
    const int own_floor = rule_row_floor(IS_SINGLE<T>, largest, smallest);
    const int highest_floor = group.largest(own_floor);
    const R scale =
        group.own(odd_lanes) ? rule_row_scale(IS_SINGLE<T>, largest, own_floor, highest_floor) : 1;
#pragma unroll
    for (int j = 0; j < COLUMNS; j++)
        row[j] = row[j] * scale;
    return scale;
}

// The warp lane of the largest waiting element; among equals, the first by position. The high word
// nearly always decides, so the rest is compared only when some group of the warp has a tie.
template <int G, class R>
DEVICE int find_pivot(R size, bool waiting, int position)
{
    unsigned high = waiting ? high_bits(size) + 1 : 0;
    bool leads = high == Group<G>::largest(high);
    unsigned leaders = __ballot_sync(ALL_LANES, leads);
    if (__builtin_expect(__popc(leaders) != WARP / G, 0)) {
        if constexpr (!IS_SINGLE<R>) {
            unsigned low = leads ? __double2loint(size) : 0;
            leads &= low == Group<G>::largest(low);
        }
        unsigned earliness = leads ? G - position : 0;
        leaders = __ballot_sync(ALL_LANES, earliness == Group<G>::largest(earliness));
    }
    return WARP - 1 - __clz(Group<G>::own(leaders));
}

template <class T>
struct Elimination {
    int position;  // of this lane's row in the factors
    int swapped;   // the position that step `lane` swapped with; only when KEEP
    T inverse;     // of the diagonal element in this lane's row
    bool singular; // the same in all lanes
};

// Leaves U in the rows and, with KEEP, L too; ties then go as in LAPACK. Columns past G are
// right-hand sides and get the forward substitution.
template <int G, bool KEEP, class T, int COLUMNS>
DEVICE Elimination<T> eliminate(const Group<G> &group, T (&row)[COLUMNS])
{
    Elimination<T> result = {group.lane, group.lane, T{}, false};
    bool waiting = group.has_row();
#pragma unroll
    for (int k = 0; k < G; k++) {
        if (k < group.skip)
            continue;
        int from = G == 1       ? int(threadIdx.x % WARP)
                   : k == G - 1 ? Group<G>::lane_where(waiting)
                                : find_pivot<G>(pivot_size(row[k]), waiting, result.position);
        bool chosen = from == threadIdx.x % WARP;
        T pivot = shuffle<G>(row[k], from);
        T inverse = reciprocal(pivot);
        result.singular |= is_zero(pivot);
        if constexpr (KEEP) {
            int vacated = shuffle<G>(result.position, from);
            result.swapped = group.lane == k ? vacated : result.swapped;
            result.position = result.position == k ? vacated : result.position;
        }
        if (chosen) {
            waiting = false;
            result.position = k;
            result.inverse = inverse;
        }
        T multiplier = waiting && !is_zero(pivot) ? divide(row[k], pivot, inverse) : T{};
        if (KEEP && waiting)
            row[k] = multiplier;
#pragma unroll
        for (int j = k + 1; j < COLUMNS; j++) {
            row[j] = subtract_product(row[j], multiplier, shuffle<G>(row[j], from));
        }
    }
    return result;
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
