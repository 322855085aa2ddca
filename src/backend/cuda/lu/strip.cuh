// LU with partial pivoting of a tile, by one block, a strip of 8 columns at a time.
//
// A thread holds two rows of the strip in registers. Rows stay where they are, and note their
// positions. For each column, every warp posts its best row and the warps meet once; that chain of
// latencies bounds it. The other columns then take the strip's swaps as one move, and its update.
#pragma once

#include "backend/cuda/blas/update.cuh"
#include "backend/cuda/lu/system.cuh"

// A claim to be the pivot. The larger wins and, among equals, the earlier row, as in LAPACK.
struct Claim {
    unsigned high, low; // of the size; high is 0 for no claim
    int position;

    DEVICE bool beats(const Claim &other) const
    {
        return high != other.high ? high > other.high
               : low != other.low ? low > other.low
                                  : unsigned(position) < unsigned(other.position);
    }
};

template <class T>
DEVICE Claim claim_of(T value, int position, bool is_waiting)
{
    const Real<T> size = pivot_size(value);
    unsigned low = 0;
    if constexpr (!IS_SINGLE<T>)
        low = __double2loint(size);
    return {is_waiting ? high_bits(size) + 1 : 0, is_waiting ? low : 0, position};
}

DEVICE int winning_lane(const Claim &claim)
{
    bool leads = claim.high == warp_largest(claim.high);
    leads &= claim.low == warp_largest(leads ? claim.low : 0);
    const unsigned earliness = leads ? ~unsigned(claim.position) : 0;
    return WARP - 1 -
           __clz(__ballot_sync(ALL_LANES, earliness == warp_largest(earliness) && leads));
}

// The whole block's barrier, which warps may reach from different places in the code. A barrier for
// the busy warps alone would do too, but racecheck then reports races across later barriers.
DEVICE void meet_block()
{
    asm volatile("bar.sync 0;" ::: "memory");
}

// For a warp that holds no rows of a strip.
DEVICE void sit_out(int steps)
{
#pragma unroll 1
    for (int k = 0; k < steps; k++)
        meet_block();
}

// A warp's best row.
template <class T>
struct Post {
    Run<T> row;
    T inverse;
    int position;
    int origin; // the row itself, where rows do not move
};

template <class T, int WARPS>
struct StripScratch {
    // Columns alternate between two sets, so that one meeting a column is enough.
    Post<T> posts[2][WARPS];
    unsigned keys[2][WARPS];
    Claim claims[WARPS];
    alignas(16) row_move moves[STRIP];
};

// Sizes whose high words differ are ordered by those alone, and that is nearly always so. All else
// is left to these two: equal high words, and a pivot whose inverse needs care.
template <class T>
struct Choice {
    T inverse;
    int position; // of the warp's best row
};

template <class T>
__device__ __noinline__ Choice<T> choose_row_exactly(T first, T second, int first_position,
                                                     int second_position, int k)
{
    const Claim one = claim_of(first, first_position, first_position >= k);
    const Claim other = claim_of(second, second_position, second_position >= k);
    const bool takes_other = other.beats(one);
    const Claim best = takes_other ? other : one;
    const T value = takes_other ? second : first;
    const int lane = winning_lane(best);
    // Below a zero pivot all is zero, and stays so.
    return {is_zero(value) ? T{} : reciprocal(value), shuffle(best.position, lane)};
}

template <class T>
__device__ __noinline__ int choose_warp_exactly(const Post<T> *posts, int warps, int k)
{
    const Post<T> &post = posts[min(lane_of_warp(), warps - 1)];
    // Where no row is waiting, a lane that only repeats the last post can win.
    const bool is_waiting = lane_of_warp() < warps && post.position >= k;
    return min(winning_lane(claim_of(post.row.at[k], post.position, is_waiting)), warps - 1);
}

template <class T>
DEVICE bool is_ordinary(unsigned high)
{
    constexpr unsigned margin = IS_SINGLE<T> ? 4u << 23 : 4u << 20,
                       infinite = IS_SINGLE<T> ? 0x7f800000u : 0x7ff00000u;
    return high - margin < infinite - 2 * margin;
}

// threadIdx.x by way of a shuffle. The compiler then keeps it in a register; otherwise it reads the
// slow special register again at every use along the chain.
DEVICE unsigned steady_thread()
{
    return shuffle(threadIdx.x, threadIdx.x % WARP);
}

// The rows that one thread holds.
template <class T, int ROWS = STRIP_ROWS_PER_THREAD>
struct HeldRows {
    T at[ROWS][STRIP];
    int positions[ROWS]; // negative for no row
    int origin;          // of the first; each next one is a warp further down
    unsigned thread;
};

template <int K, class T>
DEVICE unsigned key_of(const T (&row)[STRIP], int position)
{
    const unsigned high = IS_COMPLEX<T> ? high_bits(pivot_size(row[K])) : high_bits(row[K]);
    return position >= K ? high : 0;
}

// The best of up to 16 posts, given each one's key with its index in the last four bits.
template <int K, class T>
DEVICE const Post<T> &choose_by_key(const Post<T> *posts, int count, unsigned key)
{
    const unsigned best = warp_largest(key);
    int winner = best & 15;
    if (__builtin_expect(__popc(__ballot_sync(ALL_LANES, (key ^ best) < 16)) != 1, 0))
        winner = choose_warp_exactly(posts, count, K);
    return posts[winner];
}

template <int K, class T>
DEVICE const Post<T> &choose_among(const Post<T> *posts, int count, int lane)
{
    const Post<T> &post = posts[min(lane, count - 1)];
    const unsigned key = (key_of<K>(post.row.at, post.position) & ~15u) | lane;
    return choose_by_key<K>(posts, count, lane < count ? key : 0);
}

// Rows beyond two first compete within their thread.
template <int K, class T, int ROWS>
DEVICE Choice<T> choose_held_exactly(const HeldRows<T, ROWS> &held)
{
    T values[] = {held.at[0][K], held.at[1][K]};
    int positions[] = {held.positions[0], held.positions[1]};
#pragma unroll
    for (int r = 2; r < ROWS; r++) {
        const bool is_better = claim_of(held.at[r][K], held.positions[r], held.positions[r] >= K)
                                   .beats(claim_of(values[1], positions[1], positions[1] >= K));
        values[1] = pick(is_better, held.at[r][K], values[1]);
        positions[1] = is_better ? held.positions[r] : positions[1];
    }
    return choose_row_exactly(values[0], values[1], positions[0], positions[1], K);
}

// The block's best row for step K of a strip. It has no branch that is taken often.
template <int K, bool ONE_WARP, bool NOTES_ORIGIN, class T, int ROWS, int WARPS>
DEVICE const Post<T> &choose_in_block(const HeldRows<T, ROWS> &held, int warps,
                                      StripScratch<T, WARPS> &scratch)
{
    const int warp = held.thread / WARP, lane = held.thread % WARP;
    static_assert(ROWS >= 2 && WARPS <= 16);
    Post<T> *const posts = scratch.posts[K % 2];
    unsigned keys[ROWS];
#pragma unroll
    for (int r = 0; r < ROWS; r++)
        keys[r] = key_of<K>(held.at[r], held.positions[r]);
    unsigned own_key = keys[0];
    T own_best = held.at[0][K];
#pragma unroll
    for (int r = 1; r < ROWS; r++) {
        own_best = pick(keys[r] > own_key, held.at[r][K], own_best);
        own_key = max(own_key, keys[r]);
    }
    const unsigned highest = warp_largest(own_key);
    // Every lane divides while the vote is on.
    T inverse = quick_reciprocal(own_best);
    bool leads[ROWS];
    int leaders = 0;
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
        leads[r] = keys[r] == highest;
        leaders += __popc(__ballot_sync(ALL_LANES, leads[r]));
    }
    if (__builtin_expect(leaders != 1 || !is_ordinary<T>(highest), 0)) {
        const Choice<T> choice = choose_held_exactly<K>(held);
        inverse = choice.inverse;
#pragma unroll
        for (int r = 0; r < ROWS; r++)
            leads[r] = held.positions[r] == choice.position;
    }
    Post<T> &own = posts[ONE_WARP ? 0 : warp];
    bool has_leader = leads[ROWS - 1];
    int position = held.positions[ROWS - 1], origin = (ROWS - 1) * WARP;
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
#pragma unroll
        for (int j = K; j < STRIP; j++) {
            if (leads[r])
                own.row.at[j] = held.at[r][j];
        }
    }
#pragma unroll
    for (int r = ROWS - 2; r >= 0; r--) {
        has_leader = leads[r] || has_leader;
        position = leads[r] ? held.positions[r] : position;
        origin = leads[r] ? r * WARP : origin;
    }
    if (has_leader) {
        own.inverse = inverse;
        own.position = position;
        if (NOTES_ORIGIN)
            own.origin = held.origin + origin;
        if (!ONE_WARP)
            scratch.keys[K % 2][warp] = (highest & ~15u) | warp;
    }
    if constexpr (ONE_WARP) {
        __syncwarp();
        return own;
    } else {
        meet_block();
        return choose_by_key<K>(posts, warps, lane < warps ? scratch.keys[K % 2][lane] : 0);
    }
}

// Returns the position that step K swaps with.
template <int K, class T, int ROWS>
DEVICE int follow_pivot(HeldRows<T, ROWS> &held, const Post<T> &post)
{
    T pivot_row[STRIP];
#pragma unroll
    for (int j = K; j < STRIP; j++)
        pivot_row[j] = post.row.at[j];
    const T inverse = post.inverse;
    const int vacated = post.position;
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
        const T quotient = divide(held.at[r][K], pivot_row[K], inverse);
        held.positions[r] = follow_swap(held.positions[r], K, vacated);
        const bool is_waiting = held.positions[r] > K && !(IS_COMPLEX<T> && is_zero(inverse));
        const T multiplier = is_waiting ? quotient : T{};
        held.at[r][K] = is_waiting ? quotient : held.at[r][K];
#pragma unroll
        for (int j = K + 1; j < STRIP; j++)
            held.at[r][j] = subtract_product(held.at[r][j], multiplier, pivot_row[j]);
    }
    return vacated;
}

// Thread k gets the position that step k swaps with.
template <bool ONE_WARP, int K = 0, class T, int WARPS>
DEVICE void eliminate_columns(HeldRows<T> &held, int width, int warps,
                              StripScratch<T, WARPS> &scratch, int &swapped)
{
    const int vacated =
        follow_pivot<K>(held, choose_in_block<K, ONE_WARP, false>(held, warps, scratch));
    swapped = held.thread == K ? vacated : swapped;
    if constexpr (K + 1 < STRIP) {
        // Only the last strip is narrow, and that has few rows.
        if (!ONE_WARP || K + 1 < width)
            eliminate_columns<ONE_WARP, K + 1>(held, width, warps, scratch, swapped);
    }
}

// Each factors `width` columns of `rows` rows. pivots[k] is the row that step k swaps with, plus
// `base`.
template <class T, int WARPS>
DEVICE void factor_strip_in_registers(Tile<T> strip, int rows, int width, int *pivots, int base,
                                      StripScratch<T, WARPS> &scratch)
{
    constexpr int ROWS = STRIP_ROWS_PER_THREAD;
    const int warps = unsigned(rows + ROWS * WARP - 1) / (ROWS * WARP);
    if (warp_of_block() >= warps)
        return sit_out(warps > 1 ? STRIP : 0);
    const int first_row = warp_of_block() * ROWS * WARP + lane_of_warp();
    HeldRows<T> held;
    held.thread = steady_thread();
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
        const int row = first_row + r * WARP;
        held.positions[r] = row < rows ? row : -1;
#pragma unroll
        for (int j = 0; j < STRIP; j++)
            held.at[r][j] = strip(min(row, rows - 1), min(j, width - 1));
    }
    int swapped = 0;
    if (warps == 1)
        eliminate_columns<true>(held, width, warps, scratch, swapped);
    else
        eliminate_columns<false>(held, width, warps, scratch, swapped);

    if (threadIdx.x < width)
        pivots[threadIdx.x] = base + swapped;
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
        const int row = first_row + r * WARP;
#pragma unroll
        for (int j = 0; j < STRIP; j++) {
            if (row < rows && j < width)
                strip(held.positions[r], j) = held.at[r][j];
        }
        // A row of padding stays where it is.
        const int position = row < rows ? held.positions[r] : row;
        if (position < STRIP)
            scratch.moves[position].source = row;
        if (row < STRIP)
            scratch.moves[row].target = position;
    }
}

// The move that `count` swaps make of one of the rows that they fill.
DEVICE row_move move_of_swaps(int row, const int *pivots, int base, int count)
{
    row_move move = {row, row};
    for (int k = 0; k < count; k++) {
        move.target = follow_swap(move.target, k, pivots[k] - base);
        move.source = follow_swap(move.source, count - 1 - k, pivots[count - 1 - k] - base);
    }
    return move;
}

// For a strip that is taller than the registers hold.
template <class T, int WARPS>
DEVICE void factor_strip_in_place(Tile<T> strip, int rows, int width, int *pivots, int base,
                                  StripScratch<T, WARPS> &scratch)
{
    const int lane = lane_of_warp();
    Claim best = {};
    auto consider = [&](T value, int row) {
        const Claim claim = claim_of(value, row, true);
        best = claim.beats(best) ? claim : best;
    };
    for (int row = threadIdx.x; row < rows; row += blockDim.x)
        consider(strip(row, 0), row);
#pragma unroll 1
    for (int k = 0; k < width; k++) {
        if (lane == winning_lane(best))
            scratch.claims[warp_of_block()] = best;
        __syncthreads();
        best = lane < warps_of_block() ? scratch.claims[lane] : Claim{};
        const int vacated = shuffle(best.position, winning_lane(best));
        Run<T> &pivot_row = scratch.posts[0][0].row;
        if (threadIdx.x < width) {
            const T chosen = strip(vacated, threadIdx.x);
            strip(vacated, threadIdx.x) = strip(k, threadIdx.x);
            strip(k, threadIdx.x) = pivot_row.at[threadIdx.x] = chosen;
        }
        if (threadIdx.x == 0)
            pivots[k] = base + vacated;
        __syncthreads();
        const T pivot = pivot_row.at[k], inverse = reciprocal(pivot);
        best = {};
        for (int row = k + 1 + threadIdx.x; row < rows; row += blockDim.x) {
            T held[STRIP];
#pragma unroll
            for (int j = 0; j < STRIP; j++)
                held[j] = k + j < width ? strip(row, k + j) : T{};
            const T multiplier = is_zero(pivot) ? T{} : divide(held[0], pivot, inverse);
            strip(row, k) = multiplier;
#pragma unroll
            for (int j = 1; j < STRIP; j++) {
                if (k + j < width)
                    strip(row, k + j) = held[j] =
                        subtract_product(held[j], multiplier, pivot_row.at[k + j]);
            }
            consider(held[1], row);
        }
    }
    if (threadIdx.x < STRIP)
        scratch.moves[threadIdx.x] = move_of_swaps(threadIdx.x, pivots, base, width);
}

// A thread makes the strip's move in one column and, right of the strip, solves for its part of U.
template <class T>
DEVICE void follow_strip(T *column, const row_move *moves, Tile<T> strip, int width, bool solves)
{
    Run<T> arriving;
    const Run<T> leaving = Run<T>::from(*column);
    row_move own[STRIP];
#pragma unroll
    for (int k = 0; k < STRIP; k++) {
        own[k] = moves[k];
        arriving.at[k] = column[own[k].source];
    }
    // Those that stay in the strip are overwritten below.
#pragma unroll
    for (int k = 0; k < STRIP; k++)
        column[own[k].target] = leaving.at[k];
    if (solves)
        solve_run<true, false>(arriving, strip, width);
    Run<T>::from(*column) = arriving;
}

struct TileShape {
    int rows, columns;
    int pivot_columns; // the others only follow, as right-hand sides do
    bool keeps_l;      // whether swaps go to the left of a strip too
};

// pivots[k] is the row of the tile that step k swaps with.
template <bool MAY_BE_TALL, class T, int WARPS>
DEVICE void factor_tile(Tile<T> tile, const TileShape shape, int *pivots,
                        StripScratch<T, WARPS> &scratch)
{
#pragma unroll 1
    for (int top = 0; top < shape.pivot_columns; top += STRIP) {
        const int width = min(STRIP, shape.pivot_columns - top), rows = shape.rows - top;
        const int right = top + width;
        const Tile<T> strip = tile.at(top, top);
        if (MAY_BE_TALL && rows > STRIP_ROWS_PER_THREAD * blockDim.x)
            factor_strip_in_place(strip, rows, width, pivots + top, top, scratch);
        else
            factor_strip_in_registers(strip, rows, width, pivots + top, top, scratch);
        __syncthreads();
        const int to_the_right = shape.columns - right;
#pragma unroll 1
        for (int j = threadIdx.x; j < to_the_right + (shape.keeps_l ? top : 0); j += blockDim.x) {
            const int column = j < to_the_right ? right + j : j - to_the_right;
            follow_strip(&tile(top, column), scratch.moves, strip, width, j < to_the_right);
        }
        __syncthreads();
        update<STRIP>(tile.at(top + STRIP, right), strip.at(STRIP, 0), tile.at(top, right),
                      rows - STRIP, to_the_right, width);
        __syncthreads();
    }
}
