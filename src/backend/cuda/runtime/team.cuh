// The threads that work on one system of a staged solve: one block where there are many systems,
// a cluster where there are few, and a whole cooperative grid for a large one alone. The same code
// serves all three.
//
// Sums over a matrix are shared among the team. Sums over a vector are repeated by every block,
// in the same order, so that all blocks take the same decisions without an exchange.
#pragma once

#include <algorithm>

#include <cooperative_groups.h>

#include "backend/cuda/runtime/system.cuh"
#include "common/type.h"

constexpr int TEAM_MAX_THREADS = 256;

// Sums of one size share their memory.
template <size_t BYTES>
DEVICE void *partial_sums()
{
    __shared__ __align__(16) unsigned char sums[TEAM_MAX_THREADS * BYTES];
    return sums;
}

struct Team {
    int size; // blocks
    bool whole_grid;

    DEVICE int64_t system() const
    {
        return blockIdx.x / size;
    }

    DEVICE int blocks() const
    {
        return size;
    }

    DEVICE int block() const
    {
        return blockIdx.x % size;
    }

    DEVICE int warps() const
    {
        return blocks() * (blockDim.x / WARP);
    }

    // Neighbouring warps are in different blocks, so that a short loop still uses every block.
    DEVICE int warp() const
    {
        return threadIdx.x / WARP * blocks() + block();
    }

    DEVICE int threads() const
    {
        return warps() * WARP;
    }

    DEVICE int thread() const
    {
        return warp() * WARP + threadIdx.x % WARP;
    }

    DEVICE void sync() const
    {
        if (whole_grid)
            cooperative_groups::this_grid().sync();
#if __CUDA_ARCH__ >= 900
        else if (size > 1)
            cooperative_groups::this_cluster().sync();
#endif
        else
            __syncthreads();
    }

    template <class Visit>
    DEVICE void for_each(int count, Visit visit) const
    {
#pragma unroll 1
        for (int i = thread(); i < count; i += threads())
            visit(i);
    }

    // store(i, j, load(i, j)) over a matrix. A warp takes 32 rows of a few columns, and loads them
    // all before it stores one.
    template <class Load, class Store>
    DEVICE void map(int rows, int columns, Load load, Store store) const
    {
        constexpr int RUN = 8;
        const int64_t row_tiles = (rows + WARP - 1) / WARP;
        const int64_t tiles = row_tiles * ((int64_t(columns) + RUN - 1) / RUN);
        for (int64_t tile = warp(); tile < tiles; tile += warps()) {
            int i = tile % row_tiles * WARP + threadIdx.x % WARP;
            int64_t left = tile / row_tiles * RUN;
            decltype(load(0, 0)) values[RUN];
#pragma unroll
            for (int j = 0; j < RUN; j++) {
                if (i < rows && left + j < columns)
                    values[j] = load(i, left + j);
            }
#pragma unroll
            for (int j = 0; j < RUN; j++) {
                if (i < rows && left + j < columns)
                    store(i, left + j, values[j]);
            }
        }
    }

    // A warp takes a row. The matrix may be on the host, where only whole lines come quickly.
    template <class T, class Sum, class Store, class Value>
    DEVICE void fold_contiguous_rows(const View<T> &matrix, int n, int64_t passes, const Sum &zero,
                                     Store store, Value *partial) const
    {
        constexpr int RUN = 4;
#pragma unroll 1
        for (int64_t item = warp(); item < n * passes; item += warps()) {
            const int i = item % n;
            const int64_t pass = item / n;
            Sum sum = zero;
            if (!sum.begin(i, pass))
                continue;
#pragma unroll 1
            for (int left = threadIdx.x % WARP; left < n; left += RUN * WARP) {
                T values[RUN];
#pragma unroll
                for (int k = 0; k < RUN; k++)
                    values[k] = matrix(i, min(left + k * WARP, n - 1));
#pragma unroll
                for (int k = 0; k < RUN; k++) {
                    if (left + k * WARP < n)
                        sum.add(values[k], left + k * WARP);
                }
            }
            partial[threadIdx.x] = sum.value;
            __syncwarp();
            if (threadIdx.x % WARP == 0) {
#pragma unroll 1
                for (int other = 1; other < WARP; other++)
                    sum.merge(partial[threadIdx.x + other]);
                store(i, pass, sum);
            }
            __syncwarp();
        }
        __syncthreads();
    }

    // Folds every row of an n x n matrix, `passes` times over: sum.begin(i, pass), which may
    // skip the pass, sum.add(element, j) for each element, then store(i, pass, sum). A block takes
    // 32 rows and its warps share the columns.
    template <class T, class Sum, class Store>
    DEVICE void fold_rows(const View<T> &matrix, int n, int64_t passes, const Sum &zero,
                          Store store) const
    {
        constexpr int RUN = 8;
        auto *const partial =
            static_cast<decltype(zero.value) *>(partial_sums<sizeof zero.value>());
        if (whole_grid && matrix.row_step != 1)
            return fold_contiguous_rows(matrix, n, passes, zero, store, partial);
        const int64_t row_tiles = (n + WARP - 1) / WARP;
        for (int64_t tile = block(); tile < row_tiles * passes; tile += blocks()) {
            const int i = tile % row_tiles * WARP + threadIdx.x % WARP;
            const int64_t pass = tile / row_tiles;
            Sum sum = zero;
            if (!sum.begin(min(i, n - 1), pass))
                continue;
            for (int left = threadIdx.x / WARP * RUN; i < n && left < n;
                 left += blockDim.x / WARP * RUN) {
                T values[RUN];
                const T *element = &matrix(i, left);
#pragma unroll
                for (int j = 0; j < RUN; j++, element += matrix.column_step)
                    values[j] = left + j < n ? *element : T{};
#pragma unroll
                for (int j = 0; j < RUN; j++) {
                    if (left + j < n)
                        sum.add(values[j], left + j);
                }
            }
            partial[threadIdx.x] = sum.value;
            __syncthreads();
            if (threadIdx.x < WARP && i < n) {
#pragma unroll 1
                for (int other = threadIdx.x + WARP; other < blockDim.x; other += WARP)
                    sum.merge(partial[other]);
                store(i, pass, sum);
            }
            __syncthreads();
        }
    }
};

// Merges term(0) ... term(count - 1), starting from 0. Every thread of the block gets the result.
template <class Merge, class Term>
DEVICE double block_reduce(int count, Merge merge, Term term)
{
    __shared__ double partial[TEAM_MAX_THREADS / WARP];
    double value = 0;
#pragma unroll 1
    for (int64_t i = threadIdx.x; i < count; i += blockDim.x)
        value = merge(value, term(i));
    value = reduce_lanes(value, merge);
    if (threadIdx.x % WARP == 0)
        partial[threadIdx.x / WARP] = value;
    __syncthreads();
    value = 0;
#pragma unroll 1
    for (int warp = 0; warp < blockDim.x / WARP; warp++)
        value = merge(value, partial[warp]);
    __syncthreads();
    return value;
}

inline int64_t elements_of(const work &w)
{
    return w.batch.n * (int64_t(w.batch.n) + w.batch.nrhs);
}

inline int64_t team_blocks_wanted(const work &w)
{
    return elements_of(w) / TEAM_ELEMENTS_PER_BLOCK;
}

inline bool spans_grid(const work &w)
{
    constexpr int64_t most =
        TEAM_CLUSTER_MAX_N * (TEAM_CLUSTER_MAX_N + 64) / TEAM_ELEMENTS_PER_BLOCK;
    return w.batch.count == 1 && team_blocks_wanted(w) > (card_has_clusters(&w.card) ? most : 1);
}

// The groups of a mixed batch run side by side. A short stage of one should not wait for the
// factorisations of the others, or an examination would have nothing left to hide behind.
inline bool is_urgent_stage(const work &w)
{
    return w.members && w.batch.check;
}

struct TeamShape {
    Team team;
    int threads;
    int shared_bytes; // that the kernel wants, if any
};

// Each of so many systems gets as much of the card as its size can use and the others leave.
inline TeamShape team_shape(const work &w, int64_t count)
{
    const int64_t elements = elements_of(w),
                  room = TEAM_BLOCKS_PER_MULTIPROCESSOR * w.card.multiprocessors;
    TeamShape shape = {{1, spans_grid(w)},
                       elements <= 1024   ? WARP
                       : elements <= 8192 ? 128
                                          : TEAM_MAX_THREADS,
                       0};
    // Substitution keeps few warps busy, so many small teams do better than few large ones.
    while (shape.threads > WARP && count * shape.threads >= 2 * room * TEAM_MAX_THREADS)
        shape.threads /= 2;
    while (!shape.team.whole_grid && card_has_clusters(&w.card) &&
           shape.team.size < TEAM_LARGEST_CLUSTER &&
           2 * shape.team.size <= std::min(team_blocks_wanted(w), room / count))
        shape.team.size *= 2;
    return shape;
}

// So many teams of that shape are resident at once.
inline int64_t teams_resident(const work &w, const TeamShape &shape)
{
    return int64_t(TEAM_BLOCKS_PER_MULTIPROCESSOR) * w.card.multiprocessors * TEAM_MAX_THREADS /
           (shape.threads * shape.team.size);
}

template <class... Extra>
cudaError_t launch_teams(void (*kernel)(work, Team, Extra...), const work &w, TeamShape teams,
                         int64_t count, Extra... extra)
{
    Team &team = teams.team;
    // The triangle and the sums of blas/trsv_grid.cuh, for a team of several blocks.
    const int relay_bytes = (WARP * WARP + TEAM_MAX_THREADS) * int(type_size(w.launcher.type));
    const int shared_bytes =
        std::max(teams.shared_bytes, team.whole_grid || team.size > 1 ? relay_bytes : 0);
    // With what the kernel declares, that may be more than a block gets unasked.
    cudaError_t error =
        teams.shared_bytes ? launch_allow_shared_memory((const void *)kernel) : cudaSuccess;
    if (error != cudaSuccess)
        return error;
    if (team.whole_grid) {
        int resident = 0;
        error = cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, kernel, teams.threads,
                                                              shared_bytes);
        if (error != cudaSuccess)
            return error;
        // Under MPS, a kernel of another rank may hold a multiprocessor until this rank sends to
        // it.
        const int64_t usable =
            w.card.multiprocessors - blocks_for(w.card.multiprocessors - 1, TEAM_SPARED_SHARE);
        team.size = int(std::min(team_blocks_wanted(w),
                                 std::min<int>(resident, TEAM_BLOCKS_PER_MULTIPROCESSOR) * usable));
    }
    launch shape = grid_of(count * team.size, teams.threads);
    shape.shared_bytes = shared_bytes;
    shape.is_cooperative = team.whole_grid;
    shape.is_urgent = is_urgent_stage(w);
    shape.cluster = team.whole_grid ? 1 : team.size;
    return launch_kernel(kernel, w.launcher, shape, w, team, extra...);
}

// A team for each system.
template <class... Extra>
cudaError_t launch_teams(void (*kernel)(work, Team, Extra...), const work &w, Extra... extra)
{
    return launch_teams(kernel, w, team_shape(w, w.batch.count), w.batch.count, extra...);
}
