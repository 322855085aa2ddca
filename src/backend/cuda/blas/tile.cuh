// A column-major piece of a matrix that one block works on, and the ways in and out of it. Its rows
// are padded with zeros to whole strips, and each strip of a column is aligned to 16 bytes.
#pragma once

#include <cuda_pipeline.h>

#include "backend/cuda/runtime/tiling.h"
#include "backend/cuda/runtime/view.cuh"

template <class T>
struct Tile {
    T *data;
    int ld;

    DEVICE T &operator()(int i, int j) const
    {
        return data[i + j * ld];
    }

    DEVICE Tile at(int i, int j) const
    {
        return {&(*this)(i, j), ld};
    }
};

DEVICE int padded(int rows)
{
    return (rows + STRIP - 1) & -STRIP;
}

// Opaque, or every phase's addresses would be worked out ahead of the loop and fill the registers.
DEVICE int lane_of_warp()
{
    return opaque(threadIdx.x) % WARP;
}

DEVICE int warp_of_block()
{
    return opaque(threadIdx.x) / WARP;
}

DEVICE int warps_of_block()
{
    return blockDim.x / WARP;
}

// STRIP elements of a column, moved in 16-byte words.
template <class T>
struct alignas(16) Run {
    T at[STRIP];

    static DEVICE Run &from(T &first)
    {
        return reinterpret_cast<Run &>(first);
    }
};

// Calls visit(i, j) over a matrix, for what is small or rare.
template <class Visit>
DEVICE void for_each_element(int rows, int columns, Visit visit)
{
#pragma unroll 1
    for (int i = threadIdx.x; i < rows; i += blockDim.x) {
#pragma unroll 1
        for (int j = 0; j < columns; j++)
            visit(i, j);
    }
}

template <class T>
DEVICE void tile_pad(Tile<T> tile, int rows, int columns)
{
    const int i = rows + threadIdx.x % STRIP;
#pragma unroll 1
    for (int j = threadIdx.x / STRIP; i < padded(rows) && j < columns; j += blockDim.x / STRIP)
        tile(i, j) = T{};
}

template <bool SHARED, class Word>
DEVICE void copy_word(Word *to, const Word *from)
{
    if constexpr (SHARED)
        __pipeline_memcpy_async(to, from, sizeof(Word));
    else
        *to = *from;
}

// Starts to copy `count` of PACKED elements to shared memory, and makes the others zero.
template <int PACKED, class T>
DEVICE void fetch_pack(T *to, const T *from, int count)
{
#if __CUDA_ARCH__ >= 800
    const unsigned address = unsigned(__cvta_generic_to_shared(to));
    const int bytes = count * sizeof(T);
    if constexpr (PACKED * sizeof(T) == 16)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(from),
                     "r"(bytes)
                     : "memory");
    else
        asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(address), "l"(from),
                     "n"(sizeof(T)), "r"(bytes)
                     : "memory");
#else
#pragma unroll
    for (int i = 0; i < PACKED; i++)
        to[i] = i < count ? from[i] : T{};
#endif
}

// Copies `lines` lines of `length` words. Up to 2^most_shift lanes run along a line of the source.
template <class Word, class Copy>
DEVICE void copy_lines(Word *to, int64_t to_along, int64_t to_between, const Word *from,
                       int64_t from_between, int length, int lines, Copy copy, int most_shift = 5)
{
    // Short lines share a warp.
    const int shift = min(most_shift, length <= 1 ? 0 : length <= 8 ? 3 : length <= 16 ? 4 : 5);
    const int first = threadIdx.x >> shift, step = blockDim.x >> shift;
#pragma unroll 1
    for (int along = threadIdx.x & ((1 << shift) - 1); along < length; along += 1 << shift) {
        Word *target = to + along * to_along + first * to_between;
        const Word *source = from + along + first * from_between;
#pragma unroll 4
        for (int line = first; line < lines; line += step) {
            copy(target, source);
            target += step * to_between;
            source += step * from_between;
        }
    }
}

// Starts to copy a matrix of either layout; tile_await ends that.
template <bool SHARED, class T>
DEVICE void tile_fetch(Tile<T> tile, const View<T> from, int rows, int columns)
{
    constexpr int PACKED = 16 / sizeof(T);
    const bool across = from.row_step != 1;
    // A transposing copy to global memory shares its lanes between both directions.
    auto copy = [](auto *to, const auto *source) { copy_word<SHARED>(to, source); };
    if (PACKED > 1 && !across &&
        (uintptr_t(from.data) / sizeof(T) | from.column_step | rows) % PACKED == 0)
        copy_lines(reinterpret_cast<uint4 *>(tile.data), 1, tile.ld / PACKED,
                   reinterpret_cast<const uint4 *>(from.data), from.column_step / PACKED,
                   rows / PACKED, columns, copy);
    else
        copy_lines(tile.data, across ? tile.ld : 1, across ? 1 : tile.ld, from.data,
                   across ? from.row_step : from.column_step, across ? columns : rows,
                   across ? rows : columns, copy, across && !SHARED ? 2 : 5);
    tile_pad(tile, rows, columns);
}

// The same for a piece of a fixed size, at a fraction of the instructions. What the matrix lacks of
// it becomes zero, but with `are_rows_spare` perhaps only up to the next multiple of 16 rows.
template <int ROWS, int COLUMNS, int THREADS, class T>
DEVICE void tile_fetch_piece(Tile<T> tile, const View<T> from, int rows, int columns,
                             bool are_rows_spare = false)
{
    constexpr int PACKED = 16 / sizeof(T), PACKS = ROWS / PACKED;
    if (from.row_step == 1 && (uintptr_t(from.data) / sizeof(T) | from.column_step) % PACKED == 0) {
        const int i = threadIdx.x % PACKS * PACKED, first = threadIdx.x / PACKS;
        const int count = max(0, min(rows - i, PACKED));
        const T *source = from.data + i + first * from.column_step;
#pragma unroll
        for (int j = 0; j < COLUMNS; j += THREADS / PACKS) {
            fetch_pack<PACKED>(&tile(i, first + j), source, first + j < columns ? count : 0);
            source += THREADS / PACKS * from.column_step;
        }
        return;
    }
    const bool across = from.row_step != 1;
    const int down = across ? THREADS / COLUMNS : 0, right = across ? 0 : THREADS / ROWS;
    int i = across ? threadIdx.x / COLUMNS : threadIdx.x % ROWS;
    int j = across ? threadIdx.x % COLUMNS : threadIdx.x / ROWS;
    const T *source = &from(i, j);
    const int turns = across && are_rows_spare
                          ? (min(rows, ROWS) + 15) / 16 * 16 * COLUMNS / THREADS
                          : ROWS * COLUMNS / THREADS;
#pragma unroll 4
    for (int turn = 0; turn < turns; turn++, i += down, j += right) {
        fetch_pack<1>(&tile(i, j), source, i < rows && j < columns);
        source += down * from.row_step + right * from.column_step;
    }
}

DEVICE void tile_await()
{
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
}

template <class T>
DEVICE void tile_scale_rows(Tile<T> tile, int rows, int columns, const double *scales)
{
    for_each_element(rows, columns,
                     [&](int i, int j) { tile(i, j) = tile(i, j) * Real<T>(scales[i]); });
    __syncthreads();
}

// To the workspace, which is padded and aligned like a tile.
template <class T>
DEVICE void tile_store(Tile<T> tile, const View<T> to, int rows, int columns)
{
    constexpr int PACKED = 16 / sizeof(T);
    __builtin_assume(__isGlobal(to.data));
    copy_lines(reinterpret_cast<uint4 *>(to.data), 1, to.column_step / PACKED,
               reinterpret_cast<const uint4 *>(tile.data), tile.ld / PACKED, padded(rows) / PACKED,
               columns, [](uint4 *target, const uint4 *source) { *target = *source; });
}

// Solves a triangle of `size` <= STRIP rows for one thread's run. Without DIVIDES its diagonal
// holds ones; otherwise `inverses` are those of the diagonal.
template <bool LOWER, bool DIVIDES, class T>
DEVICE void solve_run(Run<T> &run, Tile<T> triangle, int size, const T *inverses = nullptr)
{
    auto take_step = [&](int k) {
        const Run<T> column = Run<T>::from(triangle(0, k));
        if constexpr (DIVIDES)
            run.at[k] = divide(run.at[k], column.at[k], inverses[k]);
#pragma unroll
        for (int i = 0; i < STRIP; i++) {
            if (LOWER ? i > k : i < k)
                run.at[i] = subtract_product(run.at[i], column.at[i], run.at[k]);
        }
    };
    // Apart, so that the usual case has no branch and its loads go first.
    if (size == STRIP) {
#pragma unroll
        for (int step = 0; step < STRIP; step++)
            take_step(LOWER ? step : STRIP - 1 - step);
        return;
    }
#pragma unroll
    for (int step = 0; step < STRIP - 1; step++) {
        const int k = LOWER ? step : STRIP - 2 - step;
        if (k < size)
            take_step(k);
    }
}

// Solves a triangle of up to 32 rows for the columns of `b`, in place. A thread holds one run of
// one column, and a warp 8 columns. The triangle is padded with zeros, in its columns too.
template <class T>
DEVICE void solve_triangle(Tile<T> b, int columns, Tile<T> triangle, int size, bool lower,
                           bool divides, const T *inverses)
{
    const int top = lane_of_warp() / 8 * STRIP;
#pragma unroll 1
    for (int left = 8 * warp_of_block(); left < columns; left += 8 * warps_of_block()) {
        const int column = left + lane_of_warp() % 8;
        const bool has_run = column < columns && top < size;
        Run<T> run = has_run ? Run<T>::from(b(top, column)) : Run<T>{};
#pragma unroll 1
        for (int done = 0; done < size; done += STRIP) {
            const int first = lower ? done : padded(size) - STRIP - done;
            if (has_run && top == first) {
                const Tile<T> corner = triangle.at(top, top);
                const int rows = min(STRIP, size - top);
                if (lower && divides)
                    solve_run<true, true>(run, corner, rows, inverses + top);
                else if (lower)
                    solve_run<true, false>(run, corner, rows);
                else if (divides)
                    solve_run<false, true>(run, corner, rows, inverses + top);
                else
                    solve_run<false, false>(run, corner, rows);
                Run<T>::from(b(top, column)) = run;
            }
            __syncwarp();
            if (has_run && (lower ? top > first : top < first)) {
#pragma unroll
                for (int k = 0; k < STRIP; k++) {
                    const Run<T> factors = Run<T>::from(triangle(top, first + k));
                    const T solved = b(first + k, column);
#pragma unroll
                    for (int i = 0; i < STRIP; i++)
                        run.at[i] = subtract_product(run.at[i], factors.at[i], solved);
                }
            }
        }
    }
}
