// Row swaps and the solve with a panel's real L, with the tile in registers.
//
// A warp holds 32 rows of the block's 32 columns. It subtracts each earlier warp's answer on the
// tensor cores, then solves its own triangle, a column in each lane, and leaves. That chain from
// warp to warp bounds it.
#include "backend/cuda/blas/fragment.cuh"
#include "backend/cuda/lu/large_kernels.h"

namespace
{

constexpr int SIDE = WIDEST_TILE, LD = SIDE + 4;
template <class T>
using Square = T[SIDE][LD]; // by columns
// As multiply_add has them: by 16 rows, by 8 columns, and by the lane's two columns.
using Sums = double2[SIDE / 16][SIDE / 8][2];

template <class T>
DEVICE void fetch_square(Square<T> &to, const matrix &factors, int top, int left)
{
    constexpr int PACKED = 16 / sizeof(T), PACKS = SIDE / PACKED;
    const int lane = threadIdx.x % WARP;
    const T *from = &make_view<T>(factors)(top, left);
    if ((uintptr_t(from) | factors.ld * sizeof(T)) % 16 == 0) {
        const int i = lane % PACKS * PACKED;
#pragma unroll 4
        for (int j = lane / PACKS; j < SIDE; j += PACKED)
            __pipeline_memcpy_async(&to[j][i], &from[j * factors.ld + i], 16);
    } else {
#pragma unroll 4
        for (int j = 0; j < SIDE; j++)
            __pipeline_memcpy_async(&to[j][lane], &from[j * factors.ld + lane], sizeof(T));
    }
}

DEVICE void await_squares()
{
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncwarp();
}

template <class T>
DEVICE void take_sources(Sums &sums, View<T> tile, const int32_t *sources, int columns)
{
    const int g = threadIdx.x % WARP / 4, t = threadIdx.x % 4;
#pragma unroll
    for (int down = 0; down < SIDE / 16; down++) {
        const int even = sources[16 * down + 2 * g], odd = sources[16 * down + 2 * g + 1];
#pragma unroll
        for (int j = 0; j < SIDE / 4; j++) {
            const int column = min(j / 2 * 8 + 2 * t + j % 2, columns - 1);
            sums[down][j / 2][j % 2] = {tile(even, column), tile(odd, column)};
        }
    }
}

// Those of the warp's rows that leave the block row. Lanes run along memory.
template <class T>
DEVICE void send_displaced(View<T> tile, const block_row &row, int top, int columns)
{
    constexpr int RUN = 8;
    const int lane = threadIdx.x % WARP, own_target = row.targets[top + lane];
    const bool is_across = row.matrix.is_row_major;
#pragma unroll 1
    for (int first = 0; first < (is_across ? SIDE : columns); first += RUN) {
        T leaving[RUN];
#pragma unroll
        for (int k = 0; k < RUN; k++)
            leaving[k] = tile(top + (is_across ? first + k : lane),
                              min(is_across ? lane : first + k, columns - 1));
#pragma unroll
        for (int k = 0; k < RUN; k++) {
            const int target = shuffle(own_target, is_across ? first + k : lane);
            const int j = is_across ? lane : first + k;
            if (target >= row.size && j < columns)
                tile(target, j) = leaving[k];
        }
    }
}

// `answers` are negated.
template <class T>
DEVICE void subtract(Sums &sums, const Square<T> &factors, const Square<double> &answers)
{
    const int g = threadIdx.x % WARP / 4, t = threadIdx.x % 4;
#pragma unroll
    for (int k = 0; k < SIDE; k += 4) {
#pragma unroll
        for (int turn = 0; turn < SIDE / 16 * SIDE / 8; turn++) {
            const int down = turn / (SIDE / 8), across = turn % (SIDE / 8);
            const Pair<T> pair =
                reinterpret_cast<const Pair<T> &>(factors[k + t][16 * down + 2 * g]);
            multiply_add(sums[down][across], {pair.at[0], pair.at[1]},
                         answers[8 * across + g][k + t]);
        }
    }
}

// Leaves the lane's column of the answer in `x`, and all of them negated in `answers`.
template <class T>
DEVICE void solve(T (&x)[SIDE], const Sums &sums, const Square<T> &triangle,
                  Square<double> &answers)
{
    const int lane = threadIdx.x % WARP, g = lane / 4, t = lane % 4;
    auto pair = [&](int column, int row) -> double2 & {
        return reinterpret_cast<double2 &>(answers[column][row]);
    };
#pragma unroll
    for (int turn = 0; turn < SIDE / 16 * SIDE / 4; turn++) {
        const int down = turn / (SIDE / 4), j = turn % (SIDE / 4);
        pair(j / 2 * 8 + 2 * t + j % 2, 16 * down + 2 * g) = sums[down][j / 2][j % 2];
    }
    await_squares();
#pragma unroll
    for (int i = 0; i < SIDE; i += 2) {
        const double2 two = pair(lane, i);
        x[i] = T(two.x);
        x[i + 1] = T(two.y);
    }
#pragma unroll
    for (int k = 0; k < SIDE; k++) {
#pragma unroll
        for (int i = (k + 1) / 2 * 2; i < SIDE; i += 2) {
            const Pair<T> factors = reinterpret_cast<const Pair<T> &>(triangle[k][i]);
            if (i > k)
                x[i] = fma(-factors.at[0], x[k], x[i]);
            x[i + 1] = fma(-factors.at[1], x[k], x[i + 1]);
        }
        if (k % 2)
            pair(lane, k - 1) = {-x[k - 1], -x[k]};
    }
}

template <class T>
__global__ void __launch_bounds__(WIDEST_PANEL, 1)
    solve_block_row_in_registers(const __grid_constant__ block_row row, const watch watched)
{
    if (is_stopped(watched.stop))
        return;
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP, top = warp * SIDE;
    const int64_t left = int64_t(blockIdx.x) * SIDE;
    const int columns = int(min(int64_t(SIDE), row.columns - left));
    View<T> tile = make_view<T>(row.matrix);
    tile.data = &tile(0, left);
    Square<double> *const answers = dynamic_shared<Square<double>>();
    Square<T> *const squares = reinterpret_cast<Square<T> *>(answers + 2);
    Square<T> &triangle = squares[warp % 2], &factors = squares[1 + warp];

    fetch_square(warp == 0 ? triangle : factors, row.triangle, top, 0);
    Sums sums;
    take_sources(sums, tile, row.sources + top, columns);
    __syncthreads();
    send_displaced(tile, row, top, columns);
#pragma unroll 1
    for (int step = 0; step < warp; step++) {
        if (step == warp - 1)
            fetch_square(triangle, row.triangle, top, top);
        await_squares();
        __syncthreads();
        subtract(sums, factors, answers[step % 2]);
        __syncwarp();
        if (step + 1 < warp)
            fetch_square(factors, row.triangle, top, (step + 1) * SIDE);
    }
    T x[SIDE];
    solve(x, sums, triangle, answers[warp % 2]);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < SIDE; i++) {
        if (lane < columns)
            tile(top + i, lane) = x[i];
    }
}

} // namespace

cudaError_t launch_block_row_in_registers(const struct launcher *launcher,
                                          const struct block_row *row)
{
    launch shape = grid_of(blocks_for(row->columns, SIDE), row->tiling.threads);
    shape.shared_bytes = row->tiling.shared_bytes;
    return launch_kernel(launcher->type == GPUSOLVE_F64 ? solve_block_row_in_registers<double>
                                                        : solve_block_row_in_registers<float>,
                         *launcher, shape, *row, launcher->watch);
}
