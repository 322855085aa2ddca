// Left-looking Cholesky and its solves, for systems of any size and in any number.
//
// A block holds one square tile of L in registers, a warp 16 of its rows. It subtracts the product
// of each earlier pair of tiles as soon as those are done, and then solves with the tile on the
// diagonal, or is that one and factors itself. The columns of B are further rows of the matrix. The
// tensor cores bound a batch, and the chain along the diagonal a lone system.
//
// Blocks draw tickets in order and wait only for earlier tickets, as in lu/tiled.cu. Each row of
// tiles counts those that it has done.
#include <algorithm>

#include "backend/cuda/cholesky/kernels.h"
#include "backend/cuda/cholesky/sizes.h"
#include "backend/cuda/cholesky/system.cuh"
#include "backend/cuda/runtime/await.cuh"
#include "common/type.h"

namespace
{

// The tiles of one launch, for the largest system.
struct Span {
    int first, steps;      // columns of tiles
    int factor_rows, rows; // from row `first` of L on, and with those of B
    unsigned wave = 0;     // systems that go through their tiles together
};

// Starts to copy a lower triangle to the squares that square(i, j) gives, padded with zeros.
template <class T, class Squares>
DEVICE void fetch_lower(Squares square, View<T> from, int n)
{
    const int squares = padded(n) / STRIP, row = Fragment<T>::row();
#pragma unroll 1
    for (int i = warp_of_block(), j = 0;; i += warps_of_block()) {
        for (; i >= squares && j < squares; j++)
            i -= squares - j - 1;
        if (j == squares)
            return;
#pragma unroll
        for (int s = 0; s < 2; s++) {
            const int column = Fragment<T>::column(s), top = i * STRIP, left = j * STRIP;
            T &cell = square(i, j)(row, column);
            if (top + row < n && left + column <= top + row)
                copy_word<true>(&cell, &from(top + row, left + column));
            else
                cell = T{};
        }
    }
}

template <class T, bool FORWARD>
class TileTask
{
    static constexpr int SIDE = CHOLESKY_TILE(IS_COMPLEX<T>), SQUARES = SIDE / STRIP;
    using Rows = Fragment<T>[SQUARES][2];

    const Tile<T> tile = {dynamic_shared<T>(), int(tiling_shared_ld(SIDE, sizeof(T)))};
    double *const inverses = reinterpret_cast<double *>(&tile(0, SIDE));
    const int top = uniform_warp() * 2 * STRIP; // of this warp's rows
    Rows sums;

    DEVICE Tile<T> square(int i, int j) const
    {
        return tile.at(i * STRIP, j * STRIP);
    }

    // Lanes past the last row, or past column last(row), repeat that. So no load waits for a
    // branch.
    template <class Last>
    DEVICE void load(Rows &to, View<T> from, Last last) const
    {
#pragma unroll
        for (int h = 0; h < 2; h++) {
            const int i = min(top + h * STRIP + Fragment<T>::row(), rows - 1);
#pragma unroll
            for (int k = 0; k < SQUARES; k++)
                to[k][h] = Fragment<T>::of(
                    [&](int, int j) { return from(i, min(k * STRIP + j, last(i))); });
        }
    }

    // Its products must not meet what an earlier tile has left.
    DEVICE void clear_unless(bool is_whole) const
    {
        if (is_whole)
            return;
        for_each_element(SIDE, SIDE, [&](int i, int j) { tile(i, j) = T{}; });
        __syncthreads();
    }

    static DEVICE void await(const int32_t *counter, int wanted, int &known)
    {
        if (known >= wanted)
            return;
        known = await_panels(counter, wanted);
        __syncthreads();
    }

    DEVICE int column_of(int step) const
    {
        return (FORWARD ? step : panels - 1 - step) * SIDE;
    }

    DEVICE int width_at(int column) const
    {
        return min(SIDE, n - column);
    }

    DEVICE void subtract_earlier(int first)
    {
        const int left = column_of(step), columns = width_at(left);
#pragma unroll 1
        for (int earlier = first; earlier < step; earlier++) {
            const int k = column_of(earlier), depth = width_at(k);
            await(factors_done, earlier + 1, factors_known);
            clear_unless(columns == SIDE && depth == SIDE);
            tile_fetch<true>(tile, m.view.at(left, k), columns, depth);
            await(own_done, base + earlier + 1, own_known);
            Rows solved;
            load(solved, own.at(0, k), [&](int) { return FORWARD ? SIDE : depth - 1; });
            tile_await();
            if (top < rows) {
#pragma unroll
                for (int turn = 0; turn < SQUARES * SQUARES; turn++)
                    subtract_product(
                        sums[turn % SQUARES], solved[turn / SQUARES],
                        Fragment<T>::of(square(turn % SQUARES, turn / SQUARES), m.conjugated));
            }
            __syncthreads();
        }
    }

    DEVICE void solve(int left, int columns)
    {
        await(factors_done, step + 1, factors_known);
        clear_unless(columns == SIDE);
        fetch_lower([&](int i, int j) { return square(i, j); },
                    m.view.at(left, left).transposed_if(!FORWARD), columns);
        tile_await();
        if (threadIdx.x < SIDE) {
            const double root = real_part(tile(threadIdx.x, threadIdx.x));
            inverses[threadIdx.x] = root == 0 ? 0 : 1 / root;
        }
        __syncthreads();
        if (top >= rows)
            return;
        const int squares = padded(columns) / STRIP;
        if constexpr (FORWARD)
            solve_in_registers<true>(
                sums, squares, [&](int i, int j) { return square(i, j); }, m.conjugated, inverses);
        else
            solve_in_registers<false>(
                sums, squares, [&](int i, int j) { return Transposed<T>{square(j, i)}; },
                m.conjugated, inverses);
#pragma unroll
        for (int k = 0; k < 2 * SQUARES; k++) {
            sums[k / 2][k % 2].visit([&](int i, int j, T value) {
                i += top + k % 2 * STRIP;
                j += k / 2 * STRIP;
                if (i < rows && j < columns)
                    own(i, left + j) = value;
            });
        }
    }

    DEVICE void factor(int left)
    {
#pragma unroll
        for (int k = 0; k < 2 * SQUARES; k++)
            sums[k / 2][k % 2].store(square(top / STRIP + k % 2, k / 2));
        __syncthreads();
        factor_triangle<T>([&](int i, int j) { return square(i, j); }, padded(rows) / STRIP,
                           inverses);
        tile_store(tile, own.at(0, left), rows, rows);
    }

  public:
    int n, panels, step, rows;
    View<T> own;  // the rows of L, or the columns of the answer as rows
    Factors<T> m; // the triangle that they are solved with
    int32_t *own_done, *factors_done;
    int base = 0; // where the count of `own_done` stood before this launch
    int own_known = 0, factors_known = 0;

    // `given` starts at the tile. With `is_updated`, its place holds what is to be added to that.
    DEVICE void begin(Factors<T> given, bool is_diagonal, bool is_updated)
    {
        const int left = column_of(step), columns = width_at(left);
        auto last = [&](int i) { return is_diagonal ? i : columns - 1; };
        load(sums, given.view, last);
#pragma unroll
        for (int k = 0; k < 4 * SQUARES; k++) {
            Wide<T> &sum = sums[k / 4][k / 2 % 2].at[k % 2];
            sum = conjugate_if(given.conjugated, sum);
        }
        if (!is_updated)
            return;
        Rows updates;
        load(updates, own.at(0, left), last);
#pragma unroll
        for (int k = 0; k < 4 * SQUARES; k++) {
            Wide<T> &sum = sums[k / 4][k / 2 % 2].at[k % 2];
            sum = sum + updates[k / 4][k / 2 % 2].at[k % 2];
        }
    }

    DEVICE void finish(int first, bool is_diagonal)
    {
        const int left = column_of(step);
        subtract_earlier(first);
        if (FORWARD && is_diagonal)
            factor(left);
        else
            solve(left, width_at(left));
        __syncthreads();
        if (threadIdx.x == 0) {
            __threadfence();
            atomicExch(own_done, base + step + 1);
        }
    }
};

template <class T, bool FORWARD>
__global__ void __launch_bounds__(2 * CHOLESKY_TILE(IS_COMPLEX<T>), IS_COMPLEX<T>   ? 4
                                                                    : sizeof(T) > 4 ? 2
                                                                                    : 3)
    tiled(const __grid_constant__ work w, const Span span)
{
    constexpr int SIDE = CHOLESKY_TILE(IS_COMPLEX<T>);
    __shared__ unsigned ticket;
    if (threadIdx.x == 0)
        ticket = atomicAdd(&w.control->next_ticket, 1u);
    __syncthreads();
    const unsigned levels = span.steps * span.rows;
    const unsigned wave_start = ticket / levels / span.wave * span.wave;
    const unsigned wave_size = min(span.wave, unsigned(w.batch.count) - wave_start);
    const unsigned in_wave = ticket - wave_start * levels;
    const unsigned system = wave_start + in_wave % wave_size, level = in_wave / wave_size;
    const int step = span.first + level / span.rows, place = level % span.rows;
    const bool is_b = !FORWARD || place >= span.factor_rows;
    const int row = is_b ? place - span.factor_rows : span.first + place;
    if ((!is_b && row < step) || is_settled_already(w, system))
        return;

    const CholeskySystem<T> s(w, system);
    TileTask<T, FORWARD> task;
    task.n = s.n;
    task.panels = (s.n + SIDE - 1) / SIDE;
    task.step = step;
    task.rows = min(SIDE, (is_b ? s.carried : s.n) - row * SIDE);
    if (step >= task.panels || task.rows <= 0)
        return;
    task.own = (is_b ? s.y.transposed_if(true) : s.factors).at(row * SIDE, 0);
    task.m = {s.l.view.transposed_if(!FORWARD), s.l.conjugated != !(is_b && FORWARD)};
    task.own_done = s.counters + (is_b ? task.panels : 0) + row;
    task.factors_done = s.counters + step;
    task.base = is_b ? (2 * w.batch.is_correction + !FORWARD) * task.panels : 0;
    task.factors_known = span.factor_rows ? 0 : task.panels;

    const int left = (FORWARD ? step : task.panels - 1 - step) * SIDE;
    // In a conditional expression, nvcc 13.0 does not clear a field that the braces leave out.
    const Factors<T> given =
        !FORWARD ? Factors<T>{task.own.at(0, left), false}
        : is_b   ? Factors<T>{s.sides.transposed_if(true).at(row * SIDE, left), false}
                 : s.hermitian.lower.at(row * SIDE, left);
    const bool is_diagonal = !is_b && row == step;
    task.begin(given, is_diagonal, FORWARD && span.first > 0);
    task.finish(span.first, is_diagonal);
}

template <bool FORWARD>
cudaError_t launch_span(const work &w, Span span)
{
    const cudaError_t status =
        cudaMemsetAsync(&w.control->next_ticket, 0, sizeof(unsigned), w.launcher.stream);
    return status ? status : for_type(w.launcher.type, [&](auto number) {
        using T = decltype(number);
        constexpr int SIDE = CHOLESKY_TILE(IS_COMPLEX<T>);
        span.wave = unsigned(
            std::min<int64_t>(w.batch.count, CHOLESKY_WAVE_SYSTEMS * w.card.multiprocessors));
        launch shape = grid_of(w.batch.count * span.steps * span.rows, 2 * SIDE);
        shape.shared_bytes =
            int((tiling_shared_ld(SIDE, sizeof(T)) * sizeof(T) + sizeof(double)) * SIDE);
        return launch_kernel(tiled<T, FORWARD>, w.launcher, shape, w, span);
    });
}

int tiles_of(const work &w, int64_t count)
{
    return int(tiling_tiles(count, CHOLESKY_TILE(type_is_complex(w.launcher.type))));
}

} // namespace

cudaError_t launch_cholesky_columns(const struct work *work, int32_t first, int32_t end)
{
    const int n = work->batch.n, rows = tiles_of(*work, n - first);
    const int sides = end - first == n ? tiles_of(*work, work_carried(work)) : 0;
    return launch_span<true>(
        *work, {tiles_of(*work, first), tiles_of(*work, end - first), rows, rows + sides});
}

cudaError_t launch_cholesky_solve(const struct work *work, bool is_forward)
{
    const Span span = {0, tiles_of(*work, work->batch.n), 0, tiles_of(*work, work_carried(work))};
    return is_forward ? launch_span<true>(*work, span) : launch_span<false>(*work, span);
}
