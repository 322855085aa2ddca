// LU of a small system on G lanes, each with R rows in registers. Several rows to a lane put more
// systems in a warp, which then share each shuffle.
//
// Each step leaves its column in shared memory and moves the others one register down. So steps
// share their code, which would otherwise outgrow the instruction cache. Whenever G rows have been
// chosen, the waiting ones are dealt out again, and each lane has one row less.
#pragma once

#include "backend/cuda/lu/eliminate.cuh"

// For systems of LEAST to COLUMNS rows. STEPS steps share a loop.
template <int LEAST, int COLUMNS, int LANES, int STEPS>
struct Shape {
    static constexpr int LEAST_N = LEAST, N = COLUMNS, G = LANES, R = (N + G - 1) / G,
                         STAGE = STEPS;
    static_assert(LEAST > (R - 1) * G && N % STAGE == 0 && G % STAGE == 0);
};

// What a warp's systems keep in shared memory. A row stays at the place where it started.
template <class T, class S, int SIDES>
struct RowStore {
    T at[S::N + SIDES][S::R * WARP];
    // For each system: the place of the row at each position, and with whose that step swapped.
    uint8_t places[WARP / S::G][S::R * S::G], swaps[WARP / S::G][S::R * S::G];
};

// The first of the SIDES is b, and the others are probes. With FACTORS there is no b, L is kept,
// and ties go as in LAPACK.
template <class T, class S, int SIDES, bool FACTORS>
class RowElimination
{
    static constexpr int N = S::N, G = S::G, R = S::R;
    // A row's key in the search for a pivot has a top bit if it is waiting, then the high bits of
    // its size, and in the last few its rank among equals.
    static constexpr unsigned RANK = (R == 3 ? 4 : R) * G - 1, TOP = 1u << 31;

    RowStore<T, S, SIDES> &store;
    const int n, lane, group;
    int k = 0;
    int places[R];
    // 0 unless the row is waiting. Then the complement of its slot and lane or, with FACTORS, of
    // its position.
    unsigned masks[R];

    struct Choice {
        bool is_row[R];
        unsigned key;
        int from;
        T pivot, inverse;

        // Of the chosen row, among the first LIVE. Right in the lane that holds it.
        template <int LIVE, int WIDTH>
        DEVICE T own(const T (&lines)[R][WIDTH], int j) const
        {
            T value = lines[0][j];
#pragma unroll
            for (int r = 1; r < LIVE; r++)
                value = pick(is_row[r], lines[r][j], value);
            return value;
        }
    } choice; // for the next step

    // With any sign.
    template <class U>
    static DEVICE unsigned size_word(U value)
    {
        if constexpr (IS_COMPLEX<U>)
            return size_word(pivot_size(value));
        else
            return IS_SINGLE<U> ? __float_as_uint(value) : __double2hiint(value);
    }

    DEVICE unsigned largest_key(unsigned key) const
    {
#if __CUDA_ARCH__ >= 800
        // Sooner done than four shuffles.
        if constexpr (2 * G == WARP) {
            const unsigned first = warp_largest(group ? 0 : key),
                           second = warp_largest(group ? key : 0);
            key = group ? second : first;
        } else
#endif
            key = Group<G>::largest(key);
        return key;
    }

    template <int LIVE>
    DEVICE void choose_by_keys(const unsigned (&keys)[LIVE])
    {
        unsigned best = 0;
#pragma unroll
        for (unsigned key : keys)
            best = max(best, key);
        choice.key = largest_key(best);
#pragma unroll
        for (int r = 0; r < LIVE; r++)
            choice.is_row[r] = keys[r] == choice.key;
        choice.from = FACTORS ? Group<G>::lane_where(best == choice.key) : ~choice.key;
        choice.pivot = shuffle<G>(choice.template own<LIVE>(rows, 0), choice.from);
        choice.inverse = unguarded_reciprocal(choice.pivot);
    }

    DEVICE bool beats_pivot(int r) const
    {
        return (masks[r] != 0) & (pivot_size(rows[r][0]) > pivot_size(choice.pivot));
    }

    template <int LIVE>
    DEVICE bool is_beaten() const
    {
        bool is_here = false;
#pragma unroll
        for (int r = 0; r < LIVE; r++)
            is_here |= beats_pivot(r);
        return __builtin_expect(__any_sync(ALL_LANES, is_here), 0);
    }

    // The keys nearly always find the largest. Rows that turn out larger still are raised above
    // the others, and the search goes round again. `meanwhile` fills the first round's waits.
    template <int LIVE, class Work>
    DEVICE void find_pivot(Work meanwhile)
    {
        unsigned keys[LIVE];
#pragma unroll
        for (int r = 0; r < LIVE; r++)
            keys[r] = (size_word(rows[r][0]) | TOP | RANK) & masks[r];
        choose_by_keys(keys);
        meanwhile();
#pragma unroll 1
        while (is_beaten<LIVE>()) {
#pragma unroll
            for (int r = 0; r < LIVE; r++)
                keys[r] = beats_pivot(r) ? (choice.key | RANK) + 1 + (masks[r] & RANK) : keys[r];
            choose_by_keys(keys);
        }
    }

    template <int WIDTH, int LIVE>
    DEVICE void take_step()
    {
        const Choice taken = choice;
        if (FACTORS && lane == 0)
            store.swaps[group][k] = RANK & ~taken.key;
        T multipliers[LIVE];
#pragma unroll
        for (int r = 0; r < LIVE; r++) {
            if (taken.is_row[r]) {
                store.places[group][k] = places[r];
                masks[r] = 0;
            }
            multipliers[r] =
                divide(pick(masks[r] != 0, rows[r][0], T{}), taken.pivot, taken.inverse);
            store.at[k][places[r]] = pick(FACTORS && masks[r] != 0, multipliers[r], rows[r][0]);
            if (FACTORS)
                masks[r] = masks[r] == ~unsigned(k) ? taken.key | ~RANK : masks[r];
        }
        k++;
        auto update_column = [&](int j) {
            const T in_pivot_row = shuffle<G>(taken.template own<LIVE>(rows, j), taken.from);
#pragma unroll
            for (int r = 0; r < LIVE; r++)
                rows[r][j - 1] = subtract_product(rows[r][j], multipliers[r], in_pivot_row);
        };
        if constexpr (WIDTH > 1)
            update_column(1);
        auto update_the_rest = [&] {
#pragma unroll
            for (int j = 2; j < WIDTH; j++)
                update_column(j);
#pragma unroll
            for (int j = FACTORS; j < SIDES; j++) {
                const T own = taken.template own<LIVE>(sides, j);
                const T in_pivot_row =
                    j == 0 ? shuffle<G>(own, taken.from) : shuffle_roughly<G>(own, taken.from);
#pragma unroll
                for (int r = 0; r < LIVE; r++)
                    sides[r][j] = subtract_product(sides[r][j], multipliers[r], in_pivot_row);
            }
        };
        // Before a deal the search is in vain, but only a step with code of its own can leave it
        // out.
        if constexpr (S::STAGE == 1 && (WIDTH - 1) % G == 0)
            update_the_rest();
        else
            find_pivot<LIVE>(update_the_rest);
    }

    // Calls move(in registers, in the store) for all that is left of a row.
    template <int WIDTH, class Move>
    DEVICE void for_rest_of_row(int r, Move move)
    {
#pragma unroll
        for (int j = 0; j < WIDTH; j++)
            move(rows[r][j], store.at[k + j][places[r]]);
#pragma unroll
        for (int j = FACTORS; j < SIDES; j++)
            move(sides[r][j], store.at[N + j][places[r]]);
    }

    // The WIDTH rows that are waiting keep their order.
    template <int WIDTH>
    DEVICE void deal_again()
    {
        constexpr int LIVE = WIDTH / G;
        const unsigned earlier_lanes = (1u << threadIdx.x % WARP) - 1;
        int next = k;
#pragma unroll
        for (int r = 0; r <= LIVE; r++) {
            for_rest_of_row<WIDTH>(r, [](const T &held, T &stored) { stored = held; });
            const unsigned waiting = Group<G>::own(__ballot_sync(ALL_LANES, masks[r]));
            const int position = FACTORS ? ~masks[r] : next + __popc(waiting & earlier_lanes);
            next += __popc(waiting);
            if (LIVE > 0 && masks[r])
                store.places[group][position] = places[r];
        }
        __syncwarp();
#pragma unroll
        for (int r = 0; r + 1 <= LIVE; r++) {
            places[r] = store.places[group][k + r * G + lane];
            for_rest_of_row<WIDTH>(r, [](T &held, const T &stored) { held = stored; });
            masks[r] = ~((FACTORS ? k : 0) + r * G + lane);
        }
        __syncwarp();
        if constexpr (LIVE > 0)
            find_pivot<LIVE>([] {});
    }

    template <int WIDTH>
    DEVICE void eliminate_from()
    {
        constexpr int NEXT = WIDTH - S::STAGE;
        if (WIDTH <= S::LEAST_N || n > NEXT) {
#pragma unroll 1
            do
                take_step<WIDTH, (WIDTH + G - 1) / G>();
            while (S::STAGE > 1 && n - k > NEXT);
        }
        if constexpr (NEXT % G == 0)
            deal_again<NEXT>();
        if constexpr (NEXT > 0)
            eliminate_from<NEXT>();
    }

  public:
    T rows[R][N], sides[R][SIDES];

    DEVICE RowElimination(RowStore<T, S, SIDES> &memory, int size)
        : store(memory), n(size), lane(threadIdx.x % G), group(threadIdx.x % WARP / G)
    {
    }

    // Leaves all in the store.
    DEVICE void run()
    {
#pragma unroll
        for (int r = 0; r < R; r++) {
            places[r] = r * WARP + threadIdx.x % WARP;
            masks[r] = r * G + lane < n ? ~(r * G + lane) : 0;
        }
        find_pivot<R>([] {});
        eliminate_from<N>();
    }
};
