// The threads that work on one system of a staged solve: one block where there are many systems,
// and a whole cooperative grid where there is one. The same code serves both.
//
// Sums over a matrix are shared among the team. Sums over a vector are repeated by every block,
// in the same order, so that all blocks take the same decisions without an exchange.
#pragma once

#include <cooperative_groups.h>

#include "backend/cuda/kernels/batch.cuh"
#include "backend/cuda/kernels/launch.h"
#include "backend/cuda/tuning.h"

constexpr int TEAM_MAX_THREADS = 256;

struct Team {
    bool whole_grid;

    DEVICE int64_t system() const
    {
        return whole_grid ? 0 : blockIdx.x;
    }

    DEVICE int blocks() const
    {
        return whole_grid ? gridDim.x : 1;
    }

    DEVICE int block() const
    {
        return whole_grid ? blockIdx.x : 0;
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
        else
            __syncthreads();
    }

    template <class Visit>
    DEVICE void for_each(int count, Visit visit) const
    {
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

    // Folds every row of an n x n matrix, `passes` times over: sum.add(element, i, j, pass) for
    // each element, then store(i, pass, sum). A block takes 32 rows and its warps share the
    // columns.
    template <class T, class Sum, class Store>
    DEVICE void fold_rows(const View<T> &matrix, int n, int64_t passes, const Sum &zero,
                          Store store) const
    {
        constexpr int RUN = 8;
        __shared__ decltype(zero.value) partial[TEAM_MAX_THREADS];
        const int64_t row_tiles = (n + WARP - 1) / WARP;
        for (int64_t tile = block(); tile < row_tiles * passes; tile += blocks()) {
            const int i = tile % row_tiles * WARP + threadIdx.x % WARP;
            const int64_t pass = tile / row_tiles;
            Sum sum = zero;
            for (int left = threadIdx.x / WARP * RUN; i < n && left < n;
                 left += blockDim.x / WARP * RUN) {
                T values[RUN];
#pragma unroll
                for (int j = 0; j < RUN; j++)
                    values[j] = matrix(i, min(left + j, n - 1));
#pragma unroll
                for (int j = 0; j < RUN; j++) {
                    if (left + j < n)
                        sum.add(values[j], i, left + j, pass);
                }
            }
            partial[threadIdx.x] = sum.value;
            __syncthreads();
            if (threadIdx.x < WARP && i < n) {
                for (int other = threadIdx.x + WARP; other < blockDim.x; other += WARP)
                    sum.merge(partial[other]);
                store(i, pass, sum.value);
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
    for (int64_t i = threadIdx.x; i < count; i += blockDim.x)
        value = merge(value, term(i));
    value = reduce_lanes(value, merge);
    if (threadIdx.x % WARP == 0)
        partial[threadIdx.x / WARP] = value;
    __syncthreads();
    value = 0;
    for (int warp = 0; warp < blockDim.x / WARP; warp++)
        value = merge(value, partial[warp]);
    __syncthreads();
    return value;
}

// One system's part of `struct stages`.
template <class T>
struct Stage {
    View<T> a, b, lu, y;
    double *row_scale, *row_size, *column_weight;
    int32_t *positions;
    stage_record *record;

    DEVICE Stage(const Batch<T> &batch, const stages &all, int64_t system)
        : a(batch.a.of(system)), b(batch.b.of(system)),
          lu(View<T>{static_cast<T *>(all.lu.data), 1, all.lu.ld, all.lu.stride}.of(system)),
          y(View<T>{static_cast<T *>(all.y), 1, batch.n, int64_t(batch.n) * batch.nrhs}.of(system)),
          row_scale(all.row_scale + system * batch.n), row_size(all.row_size + system * batch.n),
          column_weight(all.column_weight + system * batch.n),
          positions(all.positions + system * batch.n), record(all.records + system)
    {
    }
};

// A lone system gets as much of the card as its size can use; otherwise each gets a block.
template <class T>
cudaError_t launch_teams(void (*kernel)(Batch<T>, stages, Team), const job &work, stages all)
{
    const int64_t elements = work.n * (work.n + work.nrhs);
    const int threads = elements <= 1024 ? WARP : elements <= 8192 ? 128 : TEAM_MAX_THREADS;
    int64_t blocks = elements / TEAM_ELEMENTS_PER_BLOCK;
    Batch<T> batch(work);
    if (work.count > 1 || blocks < 2)
        return launch_kernel(kernel, work.count, threads, work.stream, batch, all, Team{false});

    int resident = 0;
    cudaError_t error =
        cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, kernel, threads, 0);
    if (error != cudaSuccess)
        return error;
    resident =
        resident < TEAM_BLOCKS_PER_MULTIPROCESSOR ? resident : TEAM_BLOCKS_PER_MULTIPROCESSOR;
    resident *= all.multiprocessors;
    Team team{true};
    void *arguments[] = {&batch, &all, &team};
    return cudaLaunchCooperativeKernel(kernel, dim3(blocks < resident ? blocks : resident),
                                       dim3(threads), arguments, 0,
                                       static_cast<cudaStream_t>(work.stream));
}
