// Left-looking Cholesky and its solves, for systems of any size and in any number.
//
// A block holds one square tile of L in registers, a warp 16 of its rows. It subtracts the product
// of each earlier pair of tiles as soon as those are done, and then solves with the tile on the
// diagonal, or is that one and factors itself. The columns of B are further rows of the matrix. The
// tensor cores bound a batch, and the chain along the diagonal a lone system.
//
// Blocks draw tickets until none is left and wait only for earlier ones, as in lu/tiled.cu. Each
// row of tiles counts those that it has done.
#include <algorithm>

#include "backend/cuda/cholesky/kernels.h"
#include "backend/cuda/cholesky/sizes.h"
#include "backend/cuda/cholesky/squares.cuh"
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

    // A column of L has one tile less than the one before.
    __host__ DEVICE unsigned tiles() const
    {
        return steps * unsigned(rows) - (factor_rows ? steps * (steps - 1u) / 2 : 0);
    }
};

template <class T>
struct Shape {
    static constexpr int SIDE = CHOLESKY_TILE(IS_COMPLEX<T>), THREADS = 2 * SIDE;
    static constexpr int BLOCKS = IS_COMPLEX<T> ? 4 : 3; // on a multiprocessor
    static constexpr int DEPTH = SIDE / 2, LD = SIDE + 16 / sizeof(T);
};

template <class T>
struct alignas(16) Memory {
    double inverses[Shape<T>::SIDE];
    Real<T> weights[2 * Shape<T>::SIDE]; // of the rows, and of the columns
    // Two turns of two operands. A triangle takes the place of the first turn.
    T ring[2][2][Shape<T>::DEPTH * Shape<T>::LD];

    // The oldest cards have no room for a second turn, and could not copy to it meanwhile.
    static constexpr __host__ __device__ int turns(int architecture)
    {
        return architecture >= 80 ? 2 : 1;
    }

    static constexpr int bytes(int architecture)
    {
        return int(sizeof(Memory) - (2 - turns(architecture)) * sizeof(ring[0]));
    }
};

template <class T, bool FORWARD>
class TileTask
{
    static constexpr int SIDE = Shape<T>::SIDE, SQUARES = SIDE / STRIP, DEPTH = Shape<T>::DEPTH;
#ifdef __CUDA_ARCH__
    static constexpr int TURNS = Memory<T>::turns(__CUDA_ARCH__ / 10);
#else
    static constexpr int TURNS = 2;
#endif
    static_assert(Memory<T>::bytes(75) <= LEAST_SHARED_ROOM);
    using Piece = Fragment<T>;

    Memory<T> &memory = *dynamic_shared<Memory<T>>();
    const int top = uniform_warp() * 2 * STRIP; // of this warp's rows
    Piece sums[SQUARES][2];

    // Lanes past the last row or column repeat that, and so do those above the diagonal. So no load
    // waits for a branch.
    DEVICE int row_of(int h) const
    {
        return min(top + h * STRIP + Piece::row(), rows - 1);
    }

    DEVICE int last_column(int h) const
    {
        return is_diagonal ? row_of(h) : width_at(column_of(step)) - 1;
    }

    // Calls each(sum, element, i, j) for this lane's elements of a tile.
    template <class Visit>
    DEVICE void read(View<T> from, Visit each)
    {
#pragma unroll
        for (int h = 0; h < 2; h++) {
            const T *const line = &from(row_of(h), 0);
            __builtin_assume(__isGlobal(line));
            auto column = [&](int k) {
                return min(k / 2 * STRIP + Piece::column(k % 2), last_column(h));
            };
            T loaded[2 * SQUARES];
#pragma unroll
            for (int k = 0; k < 2 * SQUARES; k++)
                loaded[k] = line[unsigned(column(k)) * from.column_step];
#pragma unroll
            for (int k = 0; k < 2 * SQUARES; k++)
                each(sums[k / 2][h].at[k % 2], loaded[k], row_of(h), column(k));
        }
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

    DEVICE Tile<T> operand(int half, int which) const
    {
        return {memory.ring[half % TURNS][which], Shape<T>::LD};
    }

    // Halves of tiles are counted along the row.
    DEVICE void start_half(int half)
    {
        constexpr int THREADS = Shape<T>::THREADS;
        const int left = column_of(step), k = column_of(half / 2) + half % 2 * DEPTH;
        await(factors_done, half / 2 + 1, factors_known);
        tile_fetch_piece<SIDE, DEPTH, THREADS>(operand(half, 0), m.view.at(left, k), n - left,
                                               n - k);
        await(own_done, base + half / 2 + 1, own_known);
        tile_fetch_piece<SIDE, DEPTH, THREADS>(operand(half, 1), own.at(0, k), rows, n - k, true);
    }

    DEVICE void subtract_half_tile(int half)
    {
#pragma unroll
        for (int k = 0; k < DEPTH; k += STRIP) {
            const Piece solved[] = {Piece::of(operand(half, 1).at(top, k)),
                                    Piece::of(operand(half, 1).at(top + STRIP, k))};
#pragma unroll
            for (int turn = 0; turn < 2 * SQUARES; turn++)
                subtract_half(
                    sums[turn % SQUARES], solved,
                    Piece::of(operand(half, 0).at(turn % SQUARES * STRIP, k), m.conjugated),
                    turn / SQUARES);
        }
    }

    // Each half is on its way while the one before is multiplied, and last the tile on the
    // diagonal.
    DEVICE void subtract_earlier(int first, const Squares<T> &square)
    {
#pragma unroll 1
        for (int half = 2 * first; half <= 2 * step; half++) {
            const bool multiplies = half > 2 * first && top < rows;
            tile_await();
            if (TURNS == 1) {
                if (multiplies)
                    subtract_half_tile(half - 1);
                __syncthreads();
            }
            if (half < 2 * step) {
                start_half(half);
            } else if (!FORWARD || !is_diagonal) {
                const int left = column_of(step);
                await(factors_done, step + 1, factors_known);
                square.fetch(m.view.at(left, left).transposed_if(!FORWARD), width_at(left));
            }
            if (TURNS > 1 && multiplies)
                subtract_half_tile(half - 1);
        }
        tile_await();
    }

    DEVICE void solve(const Squares<T> &square, int columns)
    {
        if (threadIdx.x < padded(columns)) {
            const double root = real_part(square.element(threadIdx.x, threadIdx.x));
            memory.inverses[threadIdx.x] = root == 0 ? 0 : 1 / root;
        }
        __syncthreads();
        if (top >= rows)
            return;
        solve_in_registers<FORWARD>(
            sums, padded(columns) / STRIP,
            [&](int i, int j) {
                return FORWARD ? square.get(square(i, j), m.conjugated)
                               : square.get_transposed(square(j, i), m.conjugated);
            },
            memory.inverses);
    }

    DEVICE void factor(const Squares<T> &square)
    {
        auto for_squares = [&](auto each) {
#pragma unroll
            for (int k = 0; k < 2 * SQUARES; k++) {
                if (k / 2 <= top / STRIP + k % 2)
                    each(sums[k / 2][k % 2], square(top / STRIP + k % 2, k / 2));
            }
        };
        for_squares([&](const Piece &sum, T *place) { square.put(place, sum); });
        __syncthreads();
        factor_triangle(square, padded(rows) / STRIP, memory.inverses);
        for_squares([&](Piece &sum, const T *place) { sum = square.get(place); });
    }

  public:
    int n, panels, step, rows;
    bool is_diagonal;
    View<T> own;  // the rows of L, or the columns of the answer as rows
    Factors<T> m; // the triangle that they are solved with
    int32_t *own_done, *factors_done;
    int base = 0; // where the count of `own_done` stood before this launch
    int own_known = 0, factors_known = 0;

    // `given` starts at the tile.
    DEVICE void begin(Factors<T> given)
    {
        read(given.view, [&](Wide<T> &sum, T element, int, int) {
            sum = convert<Wide<T>>(conjugate_if(given.conjugated, element));
        });
    }

    // These two are of the tile of A that has just been taken.
    DEVICE bool is_all_finite() const
    {
        unsigned bits = 0;
#pragma unroll
        for (int k = 0; k < 4 * SQUARES; k++) {
            const int h = k / 2 % 2, j = k / 4 * STRIP + Piece::column(k % 2);
            const Wide<T> sum = sums[k / 4][h].at[k % 2];
            bits = max(bits,
                       is_diagonal && j >= row_of(h) ? high_bits(real_part(sum)) : high_bits(sum));
        }
        return isfinite(from_high_bits<double>(bits));
    }

    DEVICE float weigh_asymmetry(View<T> a, int first_row)
    {
        const int left = column_of(step);
        const int line =
            min(threadIdx.x < SIDE ? first_row + threadIdx.x : left + threadIdx.x - SIDE, n - 1u);
        memory.weights[threadIdx.x] = weight_of_diagonal(a(line, line));
        __syncthreads();
        unsigned bits = 0;
        read(a.at(left, first_row).transposed_if(true), [&](Wide<T> &sum, T mirror, int i, int j) {
            bits = max(bits, high_bits((convert<T>(sum) - conjugate(mirror)) * memory.weights[i] *
                                       memory.weights[SIDE + j]));
        });
        return float(norm_of_bits<Real<T>>(bits));
    }

    DEVICE void store(View<T> to, bool conjugated) const
    {
#pragma unroll
        for (int h = 0; h < 2; h++) {
            const int i = top + h * STRIP + Piece::row();
            const int room = i < rows ? last_column(h) - Piece::column(0) : -1;
            T *target = &to(i, Piece::column(0));
#pragma unroll
            for (int k = 0; k < SQUARES; k++, target += STRIP * to.column_step) {
                __builtin_assume(__isGlobal(target));
#pragma unroll
                for (int s = 0; s < 2; s++) {
                    if (k * STRIP + s <= room)
                        target[s * to.column_step] =
                            conjugate_if(conjugated, convert<T>(sums[k][h].at[s]));
                }
            }
        }
    }

    // With `is_updated`, the tile's place holds what is to be added. `mirror` may be null, or gets
    // the conjugate.
    DEVICE void finish(int first, bool is_updated, View<T> mirror)
    {
        const int left = column_of(step);
        if (FORWARD && is_updated)
            read(own.at(0, left),
                 [](Wide<T> &sum, T update, int, int) { sum = sum + convert<Wide<T>>(update); });
        const Squares<T> square(memory.ring[0][0]);
        subtract_earlier(first, square);
        if (FORWARD && is_diagonal)
            factor(square);
        else
            solve(square, width_at(left));
        store(own.at(0, left), false);
        __syncthreads();
        if (threadIdx.x == 0) {
            __threadfence();
            atomicExch(own_done, base + step + 1);
        }
        if (FORWARD && mirror.data)
            store(mirror, true);
    }
};

// `place` counts down the column of tiles, from the span's first row.
template <class T, bool FORWARD>
DEVICE void take_tile(const work &w, const Span &span, unsigned system, int step, int place)
{
    constexpr int SIDE = Shape<T>::SIDE;
    const bool is_b = !FORWARD || place >= span.factor_rows;
    const int row = is_b ? place - span.factor_rows : span.first + place;
    const CholeskySystem<T> s(w, system);
    TileTask<T, FORWARD> task;
    task.n = s.n;
    task.panels = (s.n + SIDE - 1) / SIDE;
    task.step = step;
    task.rows = min(SIDE, (is_b ? s.carried : s.n) - row * SIDE);
    if (step >= task.panels || task.rows <= 0)
        return;
    task.is_diagonal = !is_b && row == step;
    task.own = (is_b ? s.y.transposed_if(true) : s.factors).at(row * SIDE, 0);
    task.m = {s.l.view.transposed_if(!FORWARD), s.l.conjugated != !(is_b && FORWARD)};
    task.own_done = s.counters + (is_b ? task.panels : 0) + row;
    task.factors_done = s.counters + step;
    task.base = is_b ? (2 * w.batch.is_correction + !FORWARD) * task.panels : 0;
    task.factors_known = span.factor_rows ? 0 : task.panels;

    const int left = (FORWARD ? step : task.panels - 1 - step) * SIDE;
    // In a conditional expression, nvcc 13.0 does not clear a field that the braces leave out.
    task.begin(!FORWARD ? Factors<T>{task.own.at(0, left), false}
               : is_b   ? Factors<T>{s.sides.transposed_if(true).at(row * SIDE, left), false}
                        : s.hermitian.lower.at(row * SIDE, left));
    // With checks, the prepare stage finds what is not finite.
    if (!is_b && !w.batch.check && !task.is_all_finite())
        s.record->matrix_status = GPUSOLVE_NON_FINITE;
    if (!is_b && s.hermitian.is_whole)
        s.note_asymmetry(task.weigh_asymmetry(s.hermitian.lower.view, row * SIDE));
    View<T> mirror = s.factors.transposed_if(true).at(row * SIDE, left);
    mirror.data = !is_b && place >= span.steps ? mirror.data : nullptr;
    // A column of the identity stays zero above its one.
    const bool is_identity = FORWARD && is_b && w.batch.inverts && !w.batch.is_correction &&
                             row * SIDE + task.rows <= s.nrhs;
    if (is_identity && step < row)
        return task.store(task.own.at(0, left), false);
    task.finish(is_identity ? row
                : is_b      ? 0
                            : span.first,
                !is_b && span.first > 0 && w.storage.home != HOME_IN_PLACE, mirror);
}

template <class T, bool FORWARD>
__global__ void __launch_bounds__(Shape<T>::THREADS, Shape<T>::BLOCKS)
    tiled(const __grid_constant__ work w, const Span span)
{
    __shared__ unsigned ticket;
    const unsigned count = is_stopped(w.launcher.watch.stop) ? 0
                           : work_lists_pending(&w)          ? w.control->listed
                                                             : unsigned(w.batch.count);
    const unsigned tiles = span.tiles();
#pragma unroll 1
    while (count > 0) {
        __syncthreads();
        if (threadIdx.x == 0)
            ticket = atomicAdd(&w.control->next_ticket, 1u);
        __syncthreads();
        if (ticket / tiles >= count)
            return;
        const unsigned wave_start = ticket / tiles / span.wave * span.wave;
        const unsigned wave_size = min(span.wave, count - wave_start);
        const unsigned in_wave = ticket - wave_start * tiles,
                       turn = wave_start + in_wave % wave_size;
        const unsigned system = work_lists_pending(&w) ? w.records[turn].listed : turn;
        int step = 0, place = in_wave / wave_size;
        while (place >= span.rows) {
            step++;
            place -= span.rows - (span.factor_rows ? step : 0);
        }
        if (!is_settled_already(w, system))
            take_tile<T, FORWARD>(w, span, system, span.first + step, place);
    }
}

template <bool FORWARD>
cudaError_t launch_span(const work &w, Span span)
{
    const cudaError_t status =
        cudaMemsetAsync(&w.control->next_ticket, 0, sizeof(unsigned), w.launcher.stream);
    return status ? status : for_type(w.launcher.type, [&](auto number) {
        using T = decltype(number);
        span.wave = unsigned(CHOLESKY_WAVE_SYSTEMS * w.card.multiprocessors);
        // The chain of a lone system is shorter with fewer products beside it.
        const int blocks = Shape<T>::BLOCKS - (w.batch.count == 1 && span.factor_rows > 0);
        launch shape = grid_of(
            std::min<int64_t>(w.batch.count * span.tiles(), blocks * w.card.multiprocessors),
            Shape<T>::THREADS);
        shape.shared_bytes = Memory<T>::bytes(w.card.architecture);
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
    const int sides = tiles_of(*work, work_carried(work));
    return launch_span<true>(
        *work, {tiles_of(*work, first), tiles_of(*work, end - first), rows, rows + sides});
}

cudaError_t launch_cholesky_solve(const struct work *work, bool is_forward)
{
    const Span span = {0, tiles_of(*work, work->batch.n), 0, tiles_of(*work, work_carried(work))};
    return is_forward ? launch_span<true>(*work, span) : launch_span<false>(*work, span);
}
