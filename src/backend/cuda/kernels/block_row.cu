// Row swaps and triangular solves beside a panel of one large system.
//
// A block holds the panel's rows of up to 32 columns in shared memory. All the panel's swaps are
// one move, so each element travels once. Scattered reads bound a wide matrix, and the steps down
// the triangle a narrow one.
#include "backend/cuda/kernels/launch_large.h"
#include "backend/cuda/kernels/sweep.cuh"

namespace
{

template <class T>
DEVICE void swap_in(Tile<T> tile, View<T> matrix, const block_row &row, int columns)
{
    constexpr int RUN = 8;
    const int runs = (columns + RUN - 1) / RUN;
#pragma unroll 1
    for (int item = threadIdx.x; item < row.size * runs; item += blockDim.x) {
        const int i = item % row.size, left = item / row.size * RUN, source = row.sources[i];
#pragma unroll
        for (int j = left; j < left + RUN; j++) {
            if (j < columns)
                copy_word<true>(&tile(i, j), &matrix(source, j));
        }
    }
    tile_await();
#pragma unroll 1
    for (int item = threadIdx.x; item < row.size * runs; item += blockDim.x) {
        const int i = item % row.size, left = item / row.size * RUN, target = row.targets[i];
        if (target < row.size)
            continue;
        T leaving[RUN];
#pragma unroll
        for (int j = 0; j < RUN; j++)
            leaving[j] = matrix(i, min(left + j, columns - 1));
#pragma unroll
        for (int j = 0; j < RUN; j++) {
            if (left + j < columns)
                matrix(target, left + j) = leaving[j];
        }
    }
}

template <class T>
DEVICE void solve_tile(const block_row &row, int64_t left)
{
    const int width = row.geometry.width, size = row.size, steps = (size + width - 1) / width;
    const int columns = int(min(int64_t(width), row.columns - left));
    const View<T> matrix = from_column(make_view<T>(row.matrix, false), left);
    const Tile<T> triangle = {dynamic_shared<T>(), geometry_square_ld(width)},
                  solved = triangle.at(0, width);
    T *const inverses = &solved(0, width);
    const Tile<T> tile = {inverses + width, int(geometry_shared_ld(size, sizeof(T)))};
    if (row.sources)
        swap_in(tile, matrix, row, columns);
    else
        tile_fetch<true>(tile, matrix, size, columns);
    tile_await();

    const bool transposed = row.transpose != GPUSOLVE_NO_TRANSPOSE;
    const bool is_aligned = !transposed && size % STRIP == 0 &&
                            (uintptr_t(row.triangle.data) | row.triangle.ld * sizeof(T)) % 16 == 0;
    const Sweep<T> sweep = {
        tile,
        triangle,
        solved,
        inverses,
        {make_view<T>(row.triangle, transposed), row.transpose == GPUSOLVE_CONJUGATE_TRANSPOSE},
        nullptr,
        is_aligned,
        size,
        columns,
        width,
        row.architecture};
    auto panel_of = [&](int step) { return row.lower ? step : steps - 1 - step; };
#pragma unroll 1
    for (int step = 0; row.triangle.data && step < steps; step++) {
        const row_move move = sweep.fetch(panel_of(step), row.lower);
        if (step > 0)
            sweep.update_rest(panel_of(step - 1), row.lower);
        sweep.solve(panel_of(step), row.lower, row.lower == transposed, move);
    }
    __syncthreads();
    copy_lines(matrix.data, 1, matrix.column_step, tile.data, tile.ld, size, columns,
               [](T *to, const T *from) { *to = *from; });
}

template <class T>
__global__ void __launch_bounds__(TILED_MAX_THREADS, 1)
    solve_block_row(const __grid_constant__ block_row row)
{
#pragma unroll 1
    for (unsigned tile = blockIdx.x; int64_t(tile) * row.geometry.width < row.columns;
         tile += gridDim.x) {
        solve_tile<T>(row, int64_t(tile) * row.geometry.width);
        __syncthreads();
    }
}

constexpr int REORDER_THREADS = 256;

// A block takes one column through shared memory.
template <class T>
__global__ void __launch_bounds__(REORDER_THREADS)
    reorder(const View<T> from, const View<T> to, const int32_t *positions, const int rows)
{
    T *const ordered = dynamic_shared<T>();
#pragma unroll 4
    for (int i = threadIdx.x; i < rows; i += REORDER_THREADS)
        ordered[positions[i]] = from(i, blockIdx.x);
    __syncthreads();
    for (int i = threadIdx.x; i < rows; i += REORDER_THREADS)
        to(i, blockIdx.x) = ordered[i];
}

} // namespace

cudaError_t launch_block_row(const struct job *job, const struct block_row *row)
{
    launch shape = grid_of(blocks_for(row->columns, row->geometry.width), row->geometry.threads);
    shape.shared_bytes = row->geometry.shared_bytes;
    shape.is_urgent = row->most_blocks > 0;
    if (shape.is_urgent && shape.blocks > row->most_blocks)
        shape.blocks = row->most_blocks;
    return for_type(job->type, [&](auto number) {
        return launch_kernel(solve_block_row<decltype(number)>, *job, shape, *row);
    });
}

cudaError_t launch_reorder(const struct job *job, const struct panel *panel, struct operand from,
                           struct operand to, int64_t columns)
{
    if (columns == 0)
        return cudaSuccess;
    return for_type(job->type, [&](auto number) {
        using T = decltype(number);
        launch shape = grid_of(columns, REORDER_THREADS);
        shape.shared_bytes = panel->rows * int(sizeof(T));
        return launch_kernel(reorder<T>, *job, shape, make_view<T>(from, false),
                             make_view<T>(to, false), panel_positions(panel), panel->rows);
    });
}
