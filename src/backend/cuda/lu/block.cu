// Factor and solve in one pass over memory, for systems that fit in shared memory. A block holds A
// with B beside it as further columns (strip.cuh). The latency of each column's pivot search bounds
// it, and the blocks that share a multiprocessor hide part of that for each other.
#include "backend/cuda/lu/chip.cuh"
#include "backend/cuda/lu/kernels.h"

namespace
{

// Of all rows. The sizes are high bits.
struct RowRange {
    unsigned least, most;
    int highest_floor;
};

template <class T>
DEVICE void scale_rows(const Chip<T> &chip, RowRange &range)
{
    using R = Real<T>;
#pragma unroll 1
    for (int pass = 0; pass < 2; pass++) {
#pragma unroll 1
        for (int i = threadIdx.x; i < chip.n; i += blockDim.x) {
            R largest = 0, smallest = INFINITY;
#pragma unroll 4
            for (int j = 0; j < chip.n; j++) {
                const R size = larger_part(chip.a(i, j));
                largest = size > largest ? size : largest;
                smallest = size > 0 && size < smallest ? size : smallest;
            }
            const int own_floor = rule_row_floor(IS_SINGLE<T>, largest, smallest);
            if (pass == 0) {
                atomicMax(&range.highest_floor, own_floor);
                continue;
            }
            const R scale = rule_row_scale(IS_SINGLE<T>, largest, own_floor, range.highest_floor);
#pragma unroll 4
            for (int j = 0; j < chip.n + chip.nrhs; j++)
                chip.a(i, j) = chip.a(i, j) * scale;
        }
        __syncthreads();
    }
}

// What the prepare stage does, for a solve that has no stages. Returns whether A and B are finite.
template <class T>
DEVICE bool scan_and_scale(const Chip<T> &chip, RowRange &range)
{
    using R = Real<T>;
    bool is_finite_here = true;
#pragma unroll 1
    for (int i = threadIdx.x; i < chip.n; i += blockDim.x) {
        unsigned bits = 0;
#pragma unroll 8
        for (int j = 0; j < chip.n; j++)
            bits = max(bits, high_bits(chip.a(i, j)));
        is_finite_here &= isfinite(from_high_bits<R>(bits));
        atomicMin(&range.least, bits);
        atomicMax(&range.most, bits);
#pragma unroll 1
        for (int j = 0; j < chip.nrhs; j++)
            is_finite_here &= is_finite(chip.b(i, j));
    }
    const bool is_finite_input = __syncthreads_and(is_finite_here);
    const R most = from_high_bits<R>(range.most);
    if (rule_row_needs_scale(IS_SINGLE<T>, from_high_bits<R>(range.least), most) ||
        rule_row_is_extreme(IS_SINGLE<T>, most))
        scale_rows(chip, range);
    return is_finite_input;
}

// One warp takes a lone right-hand side, which spares the block's barriers.
template <class T>
DEVICE void substitute_one(const Chip<T> &chip)
{
    const int lane = lane_of_warp();
#pragma unroll 1
    for (int top = padded(chip.n) - STRIP; top >= 0 && warp_of_block() == 0; top -= STRIP) {
        const int size = min(STRIP, chip.n - top);
        Run<T> solved = Run<T>::from(chip.b(top, 0));
        solve_run<false, true>(solved, chip.a.at(top, top), size, chip.inverses + top);
        // Past `size` the run is padding, so those products are zero.
#pragma unroll 1
        for (int i = lane; i < top; i += WARP) {
            T sum = chip.b(i, 0);
#pragma unroll
            for (int k = 0; k < STRIP; k++)
                sum = subtract_product(sum, chip.a(i, top + min(k, size - 1)), solved.at[k]);
            chip.b(i, 0) = sum;
        }
        __syncwarp();
        if (lane == 0)
            Run<T>::from(chip.b(top, 0)) = solved;
    }
    __syncthreads();
}

// Counted from 1.
template <class T>
DEVICE int first_zero(const Chip<T> &chip)
{
#pragma unroll 1
    for (int i = 0; i < chip.n; i++) {
        if (is_zero(chip.a(i, i)))
            return i + 1;
    }
    return 0;
}

template <class T>
DEVICE gpusolve_status find_status(const Chip<T> &chip)
{
    bool is_suspect = false;
#pragma unroll 1
    for (int i = threadIdx.x; i < chip.n; i += blockDim.x) {
        is_suspect |= is_zero(chip.a(i, i)) || !is_finite(chip.a(i, i));
#pragma unroll 1
        for (int j = 0; j < chip.nrhs; j++)
            is_suspect |= !is_finite(chip.b(i, j));
    }
    if (!__syncthreads_or(is_suspect))
        return GPUSOLVE_UNCHECKED;
    double smallest = INFINITY, largest = 0;
#pragma unroll 1
    for (int i = 0; i < chip.n; i++) {
        if (is_finite(chip.a(i, i))) {
            smallest = fmin(smallest, double(larger_part(chip.a(i, i))));
            largest = fmax(largest, double(larger_part(chip.a(i, i))));
        }
    }
    return rule_overflow(IS_SINGLE<T>, smallest, largest);
}

template <class T>
__global__ void __launch_bounds__(BLOCK_MAX_THREADS, sizeof(T) > 8 ? 1 : BLOCKS_PER_MULTIPROCESSOR)
    solve_in_block(const __grid_constant__ work w)
{
    __shared__ StripScratch<T, BLOCK_MAX_THREADS / 2 / WARP> scratch;
    __shared__ RowRange range;
    const bool is_staged = w.records != nullptr;
    if (w.batch.follows_attempt &&
        (is_staged ? w.records[blockIdx.x].is_settled
                   : w.arrays.outputs.results[blockIdx.x].status != STATUS_PENDING))
        return;
    const System<T> input(w, blockIdx.x);
    const Chip<T> chip(input.n, input.carried);
    const int n = chip.n, nrhs = chip.nrhs;
    tile_fetch<true>(chip.a, input.a, n, n);
    tile_fetch<true>(chip.b, input.sides, n, nrhs);
    if (threadIdx.x == 0)
        range = {~0u, 0, 0};
    tile_await();
    const bool is_finite_input = is_staged || scan_and_scale(chip, range);
    if (is_staged && input.record->is_scaled)
        tile_scale_rows(chip.a, n, n + nrhs, input.row_scale);

    factor_tile<false>(chip.a, {n, n + nrhs, n, is_staged}, chip.pivots, scratch);
    invert_pivots(chip);
    if (nrhs == 1)
        substitute_one(chip);
    else if (nrhs > 1)
        substitute_many(chip);

    // Worked out again, so that its pointers take no registers in between.
    const LuSystem<T> s(w, opaque(blockIdx.x));
    if (is_staged) {
        tile_store(chip.a, s.factors, n, n);
        tile_store(chip.b, s.y, n, nrhs);
#pragma unroll 1
        for (int i = threadIdx.x; i < n; i += blockDim.x)
            s.pivots[i] = chip.pivots[i] + 1;
        return;
    }
    const gpusolve_status status = is_finite_input ? find_status(chip) : GPUSOLVE_NON_FINITE;
    for_each_element(n, nrhs, [&](int i, int j) {
        s.x(i, j) = status == GPUSOLVE_UNCHECKED ? chip.b(i, j) : not_a_number<T>();
    });
    if (threadIdx.x == 0)
        s.report(rule_unmeasured_at(status, status == GPUSOLVE_SINGULAR ? first_zero(chip) : 0, n));
}

} // namespace

cudaError_t launch_block(const struct work *work)
{
    launch shape = grid_of(work->batch.count, work->tiling.threads);
    shape.shared_bytes = work->tiling.shared_bytes;
    shape.binds = !work->control && !work->members;
    return for_type(work->launcher.type, [&](auto number) {
        return launch_kernel(solve_in_block<decltype(number)>, work->launcher, shape, *work);
    });
}
