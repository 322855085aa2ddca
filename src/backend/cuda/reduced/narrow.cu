// The scaled single-precision copy of A. A block takes a tile through shared memory, so that it
// reads and writes whole lines in any layouts. Memory bandwidth bounds it.
#include "backend/cuda/check/tally.cuh"
#include "backend/cuda/reduced/system.cuh"

namespace
{

constexpr int THREADS = 256;

template <class T>
constexpr int SIDE = IS_COMPLEX<T> ? WARP : 2 * WARP;

// Calls each(turn, i, j) for this thread's elements of a tile, with the lanes along a contiguous
// line.
template <class T, class Visit>
DEVICE void for_elements(int64_t row_step, Visit each)
{
    constexpr int LINES = THREADS / SIDE<T>;
#pragma unroll
    for (int turn = 0; turn < SIDE<T> / LINES; turn++) {
        const int along = threadIdx.x % SIDE<T>, line = threadIdx.x / SIDE<T> + turn * LINES;
        each(turn, row_step == 1 ? along : line, row_step == 1 ? line : along);
    }
}

// Past the edge it repeats the last row and column.
template <class T, class Visit>
DEVICE void read(View<T> tile, int rows, int columns, Visit each)
{
    T loaded[SIDE<T> * SIDE<T> / THREADS];
    __builtin_assume(__isGlobal(tile.data));
    for_elements<T>(tile.row_step, [&](int turn, int i, int j) {
        loaded[turn] = tile(min(i, rows - 1), min(j, columns - 1));
    });
    for_elements<T>(tile.row_step, [&](int turn, int i, int j) { each(i, j, loaded[turn]); });
}

template <class T>
__global__ void __launch_bounds__(THREADS, 3)
    narrow(const __grid_constant__ work w, const __grid_constant__ refining r,
           const unsigned across)
{
    __shared__ T tile[SIDE<T>][SIDE<T> + 1];
    __shared__ double scales[2][SIDE<T>], weights[2][SIDE<T>]; // of the rows, and of the columns
    const unsigned system = blockIdx.x / across / across;
    const int top = blockIdx.x % across * SIDE<T>, left = blockIdx.x / across % across * SIDE<T>;
    const bool is_hermitian = w.batch.is_hermitian;
    if (is_hermitian && left > top)
        return;
    const System<T> s(w, system);
    const Refined<T> own(r, system);
    const int rows = s.n - top, columns = s.n - left;
    const bool is_compared = is_hermitian && w.arrays.a.triangle == GPUSOLVE_WHOLE;
    if (threadIdx.x < 2 * SIDE<T>) {
        const int side = threadIdx.x / SIDE<T>, k = threadIdx.x % SIDE<T>;
        const int line = min((side ? left : top) + k, s.n - 1);
        scales[side][k] = side && !is_hermitian ? 1 : own.scales[line];
        weights[side][k] = is_compared ? weight_of_diagonal(s.a(line, line)) : 0;
    }
    read(s.a.at(top, left), rows, columns, [&](int i, int j, T element) { tile[i][j] = element; });
    __syncthreads();
    const View<Narrow<T>> to = own.narrow.at(top, left);
    for_elements<T>(to.row_step, [&](int, int i, int j) {
        if (i < rows && j < columns)
            to(i, j) = convert<Narrow<T>>(tile[i][j] * scales[0][i] * scales[1][j]);
    });
    if (!is_compared)
        return;
    bool is_unsymmetric = false;
    read(s.a.at(left, top).transposed_if(true), rows, columns, [&](int i, int j, T mirror) {
        is_unsymmetric |= asymmetry_of(tile[i][j], mirror, weights[0][i], weights[1][j]) >
                          rule_asymmetry_limit(false);
    });
    if (is_unsymmetric) {
        own.progress->is_done = true;
        atomicCAS(&s.record->matrix_status, GPUSOLVE_OK, GPUSOLVE_NOT_POSITIVE_DEFINITE);
    }
}

} // namespace

cudaError_t launch_narrow(const struct work *work, const struct refining *refining)
{
    return for_wide_type(work->launcher.type, [&](auto number) {
        using T = decltype(number);
        const unsigned across = unsigned(blocks_for(work->batch.n, SIDE<T>));
        return launch_kernel(narrow<T>, work->launcher,
                             grid_of(work->batch.count * across * across, THREADS), *work,
                             *refining, across);
    });
}
