// The attempt of block.cu for an FP64 system so large that it would have a multiprocessor to
// itself, where nothing hides the waits of its pivot searches. Three share one here, since shared
// memory holds only half of each.
//
// The left half is factored there. The right half goes to registers, a warp taking 16 columns with
// their rows in the new order, and is solved and updated on the tensor cores. Its lower part then
// takes the place of L's and is factored in turn, while the upper part waits in the registers.
#include "backend/cuda/blas/fragment.cuh"
#include "backend/cuda/lu/attempts/block.cuh"

namespace
{

using T = double;
constexpr int HALF = HALVES_MAX_N / 2, SQUARES = HALF / STRIP, THREADS = HALVES_MAX_N;
constexpr int SIDES = 1 + LU_BLOCK_PROBES(false), LD = HALVES_MAX_N + 2;

struct Memory {
    T left[LD * (HALF + SIDES)];
    RowNote<T> notes[HALVES_MAX_N];
    union {
        struct {
            int pivots[HALVES_MAX_N], sources[HALVES_MAX_N];
        };
        T inverses[HALVES_MAX_N];
    };
};

using Quarter = Fragment<T>[SQUARES][2];

DEVICE Chip<T> chip_at(Tile<T> corner, Tile<T> sides, T *inverses, int n)
{
    Chip<T> chip(n, SIDES);
    chip.a = corner;
    chip.b = sides;
    chip.inverses = inverses;
    return chip;
}

// A thread takes a row. Its right half is read only for its size, and stays in the cache.
DEVICE void take_left_half(const System<T> &s, Tile<T> left, Memory &memory, unsigned (&range)[2])
{
    const int n = s.n, i = min(int(threadIdx.x), n - 1);
    tile_fetch<true>(left, s.a, n, HALF);
    tile_fetch<true>(left.at(0, HALF), s.b, n, 1);
    tile_pad(left.at(0, HALF + 1), n, SIDES - 1);
    if (threadIdx.x < 2)
        range[threadIdx.x] = threadIdx.x ? 0 : ~0u;
    T size = 0;
#pragma unroll 32
    for (int j = HALF; j < HALVES_MAX_N; j++)
        size += j < n ? fabs(s.a(i, j)) : 0;
    tile_await();
    const Chip<T> chip = chip_at(left, left.at(0, HALF), nullptr, n);
    weigh_and_scale(chip, HALF, size, RowNotes<T>{memory.notes, 1}, range);
}

// The rows that stand from `top` on, of this warp's columns of the right half.
DEVICE void gather(Quarter &to, const System<T> &s, const Memory &memory, int top, bool is_scaled)
{
    const int first = HALF + uniform_warp() * 2 * STRIP + Fragment<T>::row();
#pragma unroll
    for (int k = 0; k < 2 * SQUARES; k++) {
        const int position = top + k / 2 * STRIP + Fragment<T>::column(k % 2);
        const int row = memory.sources[min(position, s.n - 1)];
#pragma unroll
        for (int h = 0; h < 2; h++) {
            const int column = first + h * STRIP;
            to[k / 2][h].at[k % 2] = position < s.n && column < s.n ? s.a(row, column) : 0;
        }
    }
#pragma unroll
    for (int k = 0; is_scaled && k < 2 * SQUARES; k++) {
        const int position = top + k / 2 * STRIP + Fragment<T>::column(k % 2);
        const T scale = rule_unit(false, memory.notes[memory.sources[min(position, s.n - 1)]].size);
        to[k / 2][0].at[k % 2] *= scale;
        to[k / 2][1].at[k % 2] *= scale;
    }
}

DEVICE void store(const Quarter &from, Tile<T> to)
{
#pragma unroll
    for (int k = 0; k < 2 * SQUARES; k++)
        from[k / 2][k % 2].store(
            Transposed<T>{to.at(k / 2 * STRIP, (2 * uniform_warp() + k % 2) * STRIP)});
    __syncthreads();
}

// Leaves the right half's upper part in `upper`, and its lower part in the place of L's.
DEVICE void eliminate_right_half(const System<T> &s, Tile<T> left, Memory &memory, bool is_scaled,
                                 Quarter &upper)
{
    int position = threadIdx.x;
#pragma unroll 8
    for (int k = 0; k < HALF; k++)
        position = follow_swap(position, k, memory.pivots[k]);
    memory.sources[position] = threadIdx.x;
    __syncthreads();
    auto square = [&](int i, int j) { return Fragment<T>::of(left.at(i * STRIP, j * STRIP)); };
    Quarter lower;
    gather(upper, s, memory, 0, is_scaled);
    gather(lower, s, memory, HALF, is_scaled);
    solve_in_registers<true>(upper, SQUARES, square, static_cast<const T *>(nullptr));
#pragma unroll
    for (int turn = 0; turn < SQUARES * SQUARES; turn++) {
        const int i = turn % SQUARES, k = turn / SQUARES;
        subtract_product(lower[i], upper[k], square(SQUARES + i, k));
    }
    __syncthreads();
    store(lower, left.at(HALF, 0));
}

__global__ void __launch_bounds__(THREADS, 3) attempt_in_halves(const __grid_constant__ work w)
{
    __shared__ StripScratch<T, THREADS / 2 / WARP> scratch;
    __shared__ unsigned range[2];
    __builtin_assume(!w.members && !w.control && !w.batch.inverts && !w.storage.has_whole_a);
    Memory &memory = *dynamic_shared<Memory>();
    const Tile<T> left = {memory.left, LD}, corner = left.at(HALF, 0), sides = left.at(0, HALF);
    const int n = w.batch.n;
    take_left_half(System<T>(w, blockIdx.x), left, memory, range);
    Quarter upper = {};
    // One loop, or the code would outgrow the instruction cache.
#pragma unroll 1
    for (unsigned top = 0; top <= HALF; top = opaque(top + HALF)) {
        const int rows = n - top;
        factor_tile<false>(left.at(top, 0), {rows, HALF + SIDES, min(rows, HALF), top == 0},
                           memory.pivots, scratch);
        if (top == 0)
            eliminate_right_half(System<T>(w, opaque(blockIdx.x)), left, memory,
                                 SizeRange<T>{range[0], range[1]}.is_uneven(), upper);
    }

#pragma unroll 1
    for (int top = HALF; top >= 0; top -= HALF) {
        const Chip<T> part = chip_at(left.at(top, 0), sides.at(top, 0), memory.inverses + top,
                                     top ? n - HALF : HALF);
        invert_pivots(part);
        substitute_many(part);
        if (top == 0)
            break;
        store(upper, corner);
#pragma unroll 1
        for (int k = 0; k < n - HALF; k += STRIP) {
            update<STRIP>(sides, corner.at(0, k), sides.at(HALF + k, 0), HALF, SIDES, STRIP);
            __syncwarp();
        }
        __syncthreads();
    }
    screen_and_deliver<THREADS>(w, chip_at(left, sides, memory.inverses, n),
                                RowNotes<T>{memory.notes, 1}, range);
}

} // namespace

cudaError_t launch_attempt_in_halves(const struct work *work)
{
    launch shape = binding(grid_of(work->batch.count, THREADS));
    shape.shared_bytes = sizeof(Memory);
    return launch_kernel(attempt_in_halves, work->launcher, shape, *work);
}
