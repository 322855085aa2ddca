// The attempt for several right-hand sides, where the factors fit in shared memory. They are made
// there or fetched, and check/slabs.cuh does the rest. It reads A and given factors from memory
// once.
#include "backend/cuda/check/slabs.cuh"

#include "backend/cuda/lu/kernels.h"
#include "backend/cuda/lu/strip.cuh"

namespace
{

// Those of op(A). The sizes are in lu_slab_bytes.
template <class T>
struct ChipFactors {
    Factors<T> a;
    Tile<T> lu;
    T *inverses;
    Real<T> *scales;
    int *pivots, *positions;
    int n;
    bool transposed, conjugated;

    DEVICE explicit ChipFactors(const Batch<T> &batch)
        : a{batch.a.of(blockIdx.x), batch.conjugated}, lu{dynamic_shared<T>(),
                                                          int(tiling_shared_ld(batch.n,
                                                                               sizeof(T)))},
          inverses(&lu(0, padded(batch.n))),
          scales(reinterpret_cast<Real<T> *>(inverses + padded(batch.n))),
          pivots(reinterpret_cast<int *>(inverses + 2 * padded(batch.n))),
          positions(pivots + padded(batch.n)), n(batch.n), transposed(batch.transposed),
          conjugated(batch.conjugated)
    {
    }

    DEVICE bool is_whole() const
    {
        return true;
    }

    DEVICE Factors<T> matrix() const
    {
        return a;
    }

    DEVICE Real<T> scale(int i) const
    {
        return scales[i];
    }

    DEVICE int side_place(int i) const
    {
        return transposed ? i : positions[i];
    }

    // Only given factors are transposed, so a lane's share of a column fits in its registers.
    DEVICE void undo_swaps(T *column) const
    {
        T moved[SLAB_GIVEN_LU_MAX_N / 4];
        __syncwarp();
#pragma unroll
        for (int k = 0; k < SLAB_GIVEN_LU_MAX_N / 4; k++)
            moved[k] = column[positions[min(4 * k + int(threadIdx.x % 4), n - 1)]];
        __syncwarp();
#pragma unroll
        for (int k = 0, i = threadIdx.x % 4; k < SLAB_GIVEN_LU_MAX_N / 4; k++, i += 4) {
            if (i < n)
                column[i] = moved[k];
        }
        __syncwarp();
    }

    DEVICE void solve(T *own) const
    {
        const T *const first = &lu(Fragment<T>::row(), Fragment<T>::column(0));
        auto line = [&](int i, int j) {
            return [&, next = first + (i + j * lu.ld) * STRIP]() mutable {
                const Fragment<T> square =
                    Fragment<T>::of_elements(next[0], next[lu.ld], conjugated);
                next += STRIP * lu.ld;
                return square;
            };
        };
        const int squares = padded(n) / STRIP;
        solve_slab<true>(own, squares, line, transposed ? inverses : nullptr);
        solve_slab<false>(own, squares, line, transposed ? nullptr : inverses);
        if (transposed)
            undo_swaps(own - Fragment<T>::column(0));
    }

    DEVICE void take_pivots(const Batch<T> &batch, Findings &found) const
    {
#pragma unroll 1
        for (int i = threadIdx.x; i < n; i += blockDim.x) {
            pivots[i] = batch.pivots[blockIdx.x * batch.pivot_stride + i] - 1;
            if (pivots[i] < 0 || pivots[i] >= n) {
                pivots[i] = i;
                found.reject();
            }
        }
    }

    DEVICE void choose_scales(const Slabs<T> &slabs, bool is_scaled) const
    {
#pragma unroll 1
        for (int i = threadIdx.x; i < padded(n); i += blockDim.x) {
            const Real<T> own = scales[i] =
                is_scaled ? rule_unit(IS_SINGLE<T>, slabs.size_of(i)) : 1;
#pragma unroll 4
            for (int j = 0; is_scaled && j < n; j++)
                lu(i, j) = lu(i, j) * own;
        }
        __syncthreads();
    }

    DEVICE void settle(Findings &found) const
    {
#pragma unroll 1
        for (int i = threadIdx.x; i < padded(n); i += blockDim.x) {
            inverses[i] = i < n ? reciprocal(conjugate_if(conjugated, lu(i, i))) : T{};
            if (i < n)
                found.add_inverse(inverses[i]);
            int position = i;
#pragma unroll 8
            for (int k = 0; k < n; k++)
                position = follow_swap(position, k, pivots[k]);
            positions[i] = position;
        }
        __syncthreads();
    }
};

template <class T>
__global__ void __launch_bounds__(SLAB_MAX_THREADS, sizeof(T) > 8 ? 1 : BLOCKS_PER_MULTIPROCESSOR)
    attempt_in_slabs(const Batch<T> batch, const int held)
{
    __shared__ StripScratch<T, SLAB_MAX_THREADS / 2 / WARP> scratch;
    __shared__ Findings found;
    const int n = batch.n;
    const ChipFactors<T> chip(batch);
    const Slabs<T> slabs(batch, held, chip.positions + padded(n), found);
    tile_fetch<true>(chip.lu, (batch.factored ? batch.factors : batch.a).of(blockIdx.x), n, n);
    for_each_element(padded(n), padded(n) - n, [&](int i, int j) { chip.lu(i, n + j) = T{}; });
    __syncthreads();
    if (batch.factored) {
        chip.take_pivots(batch, found);
        if (batch.has_a)
            slabs.weigh_rows(chip.a);
    }
    tile_await();
    if (!batch.factored)
        slabs.weigh_rows(chip.lu);
    const bool is_scaled = !batch.factored && slabs.sizes().is_uneven();
    chip.choose_scales(slabs, is_scaled);
    if (!batch.factored)
        factor_tile<false>(chip.lu, {n, n, n, true}, chip.pivots, scratch);
    chip.settle(found);
    slabs.run(chip, is_scaled ? 1 : slabs.sizes().least_size());
}

} // namespace

cudaError_t launch_attempt_in_slabs(const struct work *work)
{
    return for_type(work->launcher.type, [&](auto number) {
        return launch_slabs(attempt_in_slabs<decltype(number)>, *work);
    });
}
