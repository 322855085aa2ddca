// A triangular solve for one vector by blocks that are all resident, with no barrier between them.
//
// A block takes 32 rows, and its warps share out the earlier runs of the answer, each as soon as it
// is there. Then one warp solves the block's triangle and hands its run on. The answer is its own
// signal: until an element is written, it holds a NaN that is never published.
#pragma once

#include "backend/cuda/blas/diagonal.cuh"
#include "backend/cuda/runtime/team.cuh"

template <class T>
struct Relayed {
    using Word = std::conditional_t<IS_SINGLE<T>, uint32_t, uint64_t>;
    static constexpr int WORDS = sizeof(T) / sizeof(Word);
    static constexpr Word PENDING = ~Word{};
    Word words[WORDS];

    static DEVICE void mark_pending(T *place)
    {
#pragma unroll
        for (int i = 0; i < WORDS; i++)
            reinterpret_cast<Word *>(place)[i] = PENDING;
    }

    static DEVICE void publish(T *place, T value)
    {
        Relayed bits;
        memcpy(bits.words, &value, sizeof value);
#pragma unroll
        for (int i = 0; i < WORDS; i++)
            reinterpret_cast<volatile Word *>(place)[i] = min(bits.words[i], PENDING - 1);
    }

    static DEVICE Relayed look(const T *place)
    {
        Relayed bits;
#pragma unroll
        for (int i = 0; i < WORDS; i++)
            bits.words[i] = reinterpret_cast<const volatile Word *>(place)[i];
        return bits;
    }

    DEVICE bool is_pending() const
    {
        bool is_any = false;
#pragma unroll
        for (Word word : words)
            is_any |= word == PENDING;
        return is_any;
    }

    // By a whole warp. Those far down the chain have time, and leave the line to the others.
    DEVICE T await(const T *place, int rows_ahead)
    {
        constexpr unsigned MOST_LOOKS = 1u << 26, NEAR_ROWS = 16 * WARP, LONGEST_NAP = 2000;
        for (unsigned looks = 0; __any_sync(ALL_LANES, is_pending()); looks++) {
            if (looks == MOST_LOOKS)
                __trap();
            if (rows_ahead > NEAR_ROWS)
                __nanosleep(min(unsigned(rows_ahead), LONGEST_NAP));
            *this = look(place);
        }
        T value;
        memcpy(&value, words, sizeof value);
        return value;
    }
};

// As solve_lower. `to` must be pending, and `from` is left so.
template <class T>
__device__ __noinline__ void relay_lower(const Team team, const T *data, int64_t row_step,
                                         int64_t column_step, bool conjugated, Diagonal kind, int n,
                                         T *from, T *to, int direction)
{
    constexpr int RUN = sizeof(T) > 8 ? 8 : 16, WARPS = TEAM_MAX_THREADS / WARP;
    __builtin_assume(__isGlobal(data));
    const View<const T> matrix = {data, row_step, column_step};
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    T(*const corner)[WARP] = dynamic_shared<T[WARP]>(), (*const sums)[WARP] = corner + WARP;
    auto plain = [&](T value) { return conjugated ? conjugate(value) : value; };

#pragma unroll 1
    for (int top = team.block() * WARP; top < n; top += team.blocks() * WARP) {
        const int row = min(top + lane, n - 1);
#pragma unroll
        for (int k = warp; k < WARP; k += WARPS) {
            const T factor = matrix(row, min(top + k, row));
            corner[k][lane] = top + k < row ? factor : T{};
        }
        const T inverse = reciprocal(diagonal_element(kind, matrix(row, row)));
        T value = warp == 0 ? plain(from[row * direction]) : T{};
#pragma unroll 1
        for (int left = warp * RUN; left < top; left += WARPS * RUN) {
            const T *element = &matrix(row, left), *earlier = &to[(left + lane % RUN) * direction];
            Relayed<T> seen = Relayed<T>::look(earlier);
            T factors[RUN];
#pragma unroll
            for (int k = 0; k < RUN; k++, element += column_step)
                factors[k] = *element;
            const T solved = plain(seen.await(earlier, top - left));
#pragma unroll
            for (int k = 0; k < RUN; k++)
                value = subtract_product(value, factors[k], shuffle(solved, k));
        }
        sums[warp][lane] = value;
        __syncthreads();
        if (warp == 0) {
#pragma unroll
            for (int other = 1; other < WARPS; other++)
                value = value + sums[other][lane];
#pragma unroll
            for (int k = 0; k < WARP - 1; k++)
                value = subtract_product(value, corner[k][lane], shuffle(value * inverse, k));
            if (top + lane < n) {
                Relayed<T>::publish(&to[row * direction], plain(value * inverse));
                Relayed<T>::mark_pending(&from[row * direction]);
            }
        }
        __syncthreads();
    }
    team.sync();
}
