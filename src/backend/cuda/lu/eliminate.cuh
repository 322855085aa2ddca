// LU with partial pivoting of one system on a group of G lanes, a row in each lane's registers.
//
// Registers need constant indices, so the code is unrolled for G rows. A smaller system takes the
// last n lanes and registers, and skipping the first G - n steps then leaves exactly its own work.
// Rows never move: each lane notes the position at which its row was chosen.
#pragma once

#include "backend/cuda/lu/kernels.h"
#include "backend/cuda/runtime/group.cuh"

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
