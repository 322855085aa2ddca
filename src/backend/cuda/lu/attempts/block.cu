// The attempt for a system that fits in shared memory, with one right-hand side. It is the solve of
// ../block.cu with the probes as further columns. Their residuals read A again while the cache
// still has it.
#include "backend/cuda/blas/warp_product.cuh"
#include "backend/cuda/check/tally.cuh"
#include "backend/cuda/lu/attempts/sizes.h"
#include "backend/cuda/lu/chip.cuh"
#include "backend/cuda/lu/kernels.h"

namespace
{

template <class T>
struct RowNote {
    Real<T> size;
    uint32_t seed;
};

// It lies in the gap after a column, since a little more shared memory would cost a resident block.
template <class T>
DEVICE RowNote<T> &note_on_row(const Chip<T> &chip, int i)
{
    return reinterpret_cast<RowNote<T> &>(chip.a(padded(chip.n), i));
}

// Leaves the range of the rows' sizes in `shared_range`.
template <class T>
DEVICE void weigh_and_scale(const Chip<T> &chip, unsigned (&shared_range)[2])
{
#pragma unroll 1
    for (int i = threadIdx.x; i < chip.n; i += blockDim.x) {
        Real<T> size = 0;
#pragma unroll 8
        for (int j = 0; j < chip.n; j++)
            size += rough_modulus(chip.a(i, j));
        atomicMin(&shared_range[0], high_bits(size));
        atomicMax(&shared_range[1], high_bits(size));
        uint32_t seed = seed_of_row(i, size, chip.a(i, 0));
        note_on_row(chip, i) = {size, seed};
#pragma unroll 1
        for (int j = 1; j < chip.nrhs; j++)
            chip.b(i, j) = next_probe_entry<T>(seed, size);
    }
    __syncthreads();
    if (!SizeRange<T>{shared_range[0], shared_range[1]}.is_uneven())
        return;
#pragma unroll 1
    for (int i = threadIdx.x; i < chip.n; i += blockDim.x) {
        const Real<T> scale = rule_unit(IS_SINGLE<T>, note_on_row(chip, i).size);
#pragma unroll 4
        for (int j = 0; j < chip.n + chip.nrhs; j++)
            chip.a(i, j) = chip.a(i, j) * scale;
    }
    __syncthreads();
}

// Each warp finds the norm of x for itself.
template <class T>
DEVICE Real<T> weigh_answers(const Chip<T> &chip, Real<T> least_size, Tally<T> &tally)
{
    unsigned norm = 0, response = 0, inverse = 0;
#pragma unroll 1
    for (int i = lane_of_warp(); i < chip.n; i += WARP) {
        norm = max(norm, high_bits(rough_modulus(chip.b(i, 0))));
        inverse = max(inverse, high_bits(chip.inverses[i]));
#pragma unroll
        for (int j = 1; j <= LU_BLOCK_PROBES(IS_SINGLE<T>); j++)
            response = max(response, high_bits(chip.b(i, j)));
    }
    tally.add_response(from_high_bits<Real<T>>(response));
    tally.add_response(from_high_bits<Real<T>>(inverse) * least_size);
    return norm_of_bits<Real<T>>(warp_largest(norm));
}

template <class T>
DEVICE void weigh_residuals(const Chip<T> &chip, const System<T> &s, Real<T> norm_x,
                            Tally<T> &tally)
{
    using W = Wide<T>;
    using Product = WarpProduct<T, 1, 1>;
    constexpr int STEPS = 8;
    const int n = chip.n;
#pragma unroll 1
    for (int top = warp_of_block() * Product::ROWS; top < n;
         top += warps_of_block() * Product::ROWS) {
        const int upper = top + lane_of_warp() / 4;
        const T given[] = {s.b(min(upper, n - 1), 0), s.b(min(upper + 8, n - 1), 0)};
        Product product;
        product.template add<STEPS>(s.a.at(top, 0), {chip.b.data, 1, chip.b.ld}, n - top, chip.nrhs,
                                    n, 0, 4 * STEPS);
        product.visit([&](int i, int j, W sum) {
            if (top + i >= n || j >= chip.nrhs)
                return;
            auto [size, seed] = note_on_row(chip, top + i);
            T side = pick(i < 8, given[0], given[1]);
#pragma unroll 1
            for (int probe = 0; probe < j; probe++)
                side = next_probe_entry<T>(seed, size);
            const W residual = convert<W>(side) + sum * -1.0;
            if (j == 0)
                tally.add_residual(residual, convert<W>(side), size, norm_x);
            else
                tally.add_defect(size_times(residual, rough_reciprocal(size)));
        });
    }
}

template <class T>
__global__ void __launch_bounds__(BLOCK_MAX_THREADS, sizeof(T) > 8 ? 1 : BLOCKS_PER_MULTIPROCESSOR)
    attempt_in_block(const __grid_constant__ work w)
{
    constexpr int PROBES = LU_BLOCK_PROBES(IS_SINGLE<T>);
    __shared__ StripScratch<T, BLOCK_MAX_THREADS / 2 / WARP> scratch;
    __shared__ unsigned shared_range[2];
    __builtin_assume(!w.members && !w.control);
    const System<T> input(w, blockIdx.x);
    const int n = input.n;
    const Chip<T> chip(n, 1 + PROBES);
    tile_fetch<true>(chip.a, input.a, n, n);
    tile_fetch<true>(chip.b, input.b, n, 1);
    tile_pad(chip.b.at(0, 1), n, PROBES);
    if (threadIdx.x < 2)
        shared_range[threadIdx.x] = threadIdx.x ? 0 : ~0u;
    tile_await();
    weigh_and_scale(chip, shared_range);
    factor_tile<false>(chip.a, {n, n + chip.nrhs, n, false}, chip.pivots, scratch);
    invert_pivots(chip);
    substitute_many(chip);

    // Worked out again, so that its pointers take no registers in between.
    const System<T> s(w, opaque(blockIdx.x));
    const SizeRange<T> range = {shared_range[0], shared_range[1]};
    Tally<T> tally;
    weigh_residuals(chip, s, weigh_answers(chip, range.least_scaled(), tally), tally);
    tally.template merge_block<BLOCK_MAX_THREADS / WARP>();
    const Screening<T> screening(w.batch, n, PROBES, range.is_safe(), tally.total());
    if (screening.passes)
        for_each_element(n, 1, [&](int i, int j) { s.x(i, j) = chip.b(i, j); });
    if (threadIdx.x == 0)
        screening.report(s.verdicts, s.place);
}

} // namespace

cudaError_t launch_attempt_in_block(const struct work *work)
{
    launch shape = binding(grid_of(work->batch.count, work->tiling.threads));
    shape.shared_bytes = work->tiling.shared_bytes;
    return for_type(work->launcher.type, [&](auto number) {
        return launch_kernel(attempt_in_block<decltype(number)>, work->launcher, shape, *work);
    });
}
