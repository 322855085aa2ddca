// Row swaps and triangular solves beside a panel of one large system.
//
// A block holds the panel's rows of up to 32 columns in shared memory. All the panel's swaps are
// one move, so each element travels once. Scattered reads bound a wide matrix, and the steps down
// the triangle a narrow one.
#include "backend/cuda/lu/large_kernels.h"
#include "backend/cuda/lu/sweep.cuh"

namespace
{

// A thread's elements of the tile: a few in one row or, where rows are contiguous, in one column.
// So a warp's lanes always run along memory.
struct Share {
    static constexpr int RUN = 8;
    bool is_row_major;
    int size, width;

    // Calls visit(rows, columns) with the places of each of this thread's runs.
    template <class Visit>
    DEVICE void for_each(Visit visit) const
    {
        const int along = is_row_major ? width : size;
#pragma unroll 1
        for (int item = threadIdx.x; item < size * width / RUN; item += blockDim.x) {
            const int own = item % along, first = item / along * RUN;
            int rows[RUN], columns[RUN];
#pragma unroll
            for (int k = 0; k < RUN; k++) {
                rows[k] = is_row_major ? first + k : own;
                columns[k] = is_row_major ? own : first + k;
            }
            visit(rows, columns);
        }
    }
};

template <class T>
DEVICE void swap_in(Tile<T> tile, View<T> matrix, const block_row &row, int columns)
{
    const Share share = {row.matrix.is_row_major, row.size, row.tiling.width};
    int others[Share::RUN];
    share.for_each([&](const int *i, const int *j) {
#pragma unroll
        for (int k = 0; k < Share::RUN; k++)
            others[k] = row.sources[i[k]];
#pragma unroll
        for (int k = 0; k < Share::RUN; k++) {
            if (j[k] < columns)
                copy_word<true>(&tile(i[k], j[k]), &matrix(others[k], j[k]));
        }
    });
    tile_await();
    share.for_each([&](const int *i, const int *j) {
        T leaving[Share::RUN];
#pragma unroll
        for (int k = 0; k < Share::RUN; k++) {
            others[k] = row.targets[i[k]];
            leaving[k] = matrix(i[k], min(j[k], columns - 1));
        }
#pragma unroll
        for (int k = 0; k < Share::RUN; k++) {
            if (others[k] >= row.size && j[k] < columns)
                matrix(others[k], j[k]) = leaving[k];
        }
    });
}

template <class T>
DEVICE void store_rows(Tile<T> tile, View<T> matrix, const block_row &row, int columns)
{
    const int width = row.tiling.width, j = threadIdx.x % width;
#pragma unroll 4
    for (int i = threadIdx.x / width; i < row.size && j < columns; i += blockDim.x / width)
        matrix(i, j) = tile(i, j);
}

template <class T>
__global__ void __launch_bounds__(TILED_MAX_THREADS, 1)
    solve_block_row(const __grid_constant__ block_row row, const watch watched)
{
    if (is_stopped(watched.stop))
        return;
    const int64_t left = int64_t(blockIdx.x) * row.tiling.width;
    const int width = row.tiling.width, size = row.size, steps = (size + width - 1) / width;
    const int columns = int(min(int64_t(width), row.columns - left));
    const View<T> matrix = make_view<T>(row.matrix).at(0, left);
    const Tile<T> triangle = {dynamic_shared<T>(), tiling_square_ld(width)},
                  solved = triangle.at(0, width);
    T *const inverses = &solved(0, width);
    const Tile<T> tile = {inverses + width, int(tiling_shared_ld(size, sizeof(T)))};
    if (row.sources)
        swap_in(tile, matrix, row, columns);
    else
        tile_fetch<true>(tile, matrix, size, columns);
    tile_await();

    const bool transposed = row.transpose != GPUSOLVE_NO_TRANSPOSE;
    const bool is_aligned = transposed == row.triangle.is_row_major && size % STRIP == 0 &&
                            (uintptr_t(row.triangle.data) | row.triangle.ld * sizeof(T)) % 16 == 0;
    const Sweep<T> sweep = {tile,
                            triangle,
                            solved,
                            inverses,
                            {make_view<T>(row.triangle).transposed_if(transposed),
                             row.transpose == GPUSOLVE_CONJUGATE_TRANSPOSE},
                            nullptr,
                            is_aligned,
                            size,
                            columns,
                            width};
    auto panel_of = [&](int step) { return row.lower ? step : steps - 1 - step; };
#pragma unroll 1
    for (int step = 0; row.triangle.data && step < steps; step++) {
        const row_move move = sweep.fetch(panel_of(step), row.lower);
        if (step > 0)
            sweep.update_rest(panel_of(step - 1), row.lower);
        sweep.solve(panel_of(step), row.lower, row.lower == transposed, move);
    }
    __syncthreads();
    if (row.matrix.is_row_major)
        store_rows(tile, matrix, row, columns);
    else
        copy_lines(matrix.data, 1, matrix.column_step, tile.data, tile.ld, size, columns,
                   [](T *to, const T *from) { *to = *from; });
}

constexpr int REORDER_THREADS = 256;

// A block takes one column through shared memory.
template <class T>
__global__ void __launch_bounds__(REORDER_THREADS)
    reorder(const View<T> from, const View<T> to, const int32_t *positions, const int rows,
            const watch watched)
{
    if (is_stopped(watched.stop))
        return;
    T *const ordered = dynamic_shared<T>();
#pragma unroll 4
    for (int i = threadIdx.x; i < rows; i += REORDER_THREADS)
        ordered[positions[i]] = from(i, blockIdx.x);
    __syncthreads();
    for (int i = threadIdx.x; i < rows; i += REORDER_THREADS)
        to(i, blockIdx.x) = ordered[i];
}

} // namespace

cudaError_t launch_block_row(const struct launcher *launcher, const struct block_row *row)
{
    if (row->tiling.kind == TILING_REGISTERS)
        return launch_block_row_in_registers(launcher, row);
    launch shape = grid_of(blocks_for(row->columns, row->tiling.width), row->tiling.threads);
    shape.shared_bytes = row->tiling.shared_bytes;
    return for_type(launcher->type, [&](auto number) {
        return launch_kernel(solve_block_row<decltype(number)>, *launcher, shape, *row,
                             launcher->watch);
    });
}

cudaError_t launch_reorder(const struct launcher *launcher, const int32_t *positions, int rows,
                           struct matrix from, struct matrix to, int64_t columns)
{
    if (columns == 0)
        return cudaSuccess;
    return for_type(launcher->type, [&](auto number) {
        using T = decltype(number);
        launch shape = grid_of(columns, REORDER_THREADS);
        shape.shared_bytes = rows * int(sizeof(T));
        return launch_kernel(reorder<T>, *launcher, shape, make_view<T>(from), make_view<T>(to),
                             positions, rows, launcher->watch);
    });
}
