// The attempt for a triangle that fits in shared memory. It is factored there or fetched, and
// check/slabs.cuh does the rest. It reads A and a given factor from memory once.
#include "backend/cuda/check/logdet.cuh"
#include "backend/cuda/check/slabs.cuh"
#include "backend/cuda/cholesky/kernels.h"
#include "backend/cuda/cholesky/sizes.h"
#include "backend/cuda/cholesky/triangle.cuh"

namespace
{

// From the upper triangle it holds the conjugate of L. A whole A is read from whichever triangle
// has contiguous columns.
template <class T>
struct ChipFactor {
    Hermitian<T> a;
    T *data;
    int n, ld, squares;
    double *inverses;
    bool conjugated;

    DEVICE explicit ChipFactor(const Batch<T> &batch)
        : a(batch.a.of(blockIdx.x), batch.a_triangle), data(dynamic_shared<T>()), n(batch.n),
          ld(int(tiling_shared_ld(n, sizeof(T)))), squares(padded(n) / STRIP),
          inverses(reinterpret_cast<double *>(data + cholesky_strip_offset(ld, squares))),
          conjugated(batch.factor_triangle == GPUSOLVE_UPPER ||
                     (!batch.factored && a.is_whole && a.lower.view.row_step != 1))
    {
    }

    DEVICE Tile<T> operator()(int i, int j) const
    {
        return {data + cholesky_strip_offset(ld, j) + (i - j) * STRIP, ld - j * STRIP};
    }

    DEVICE T element(int i, int j) const
    {
        return (*this)(0, unsigned(j) / STRIP)(i, unsigned(j) % STRIP);
    }

    DEVICE bool is_whole() const
    {
        return a.is_whole;
    }

    DEVICE Factors<T> whole() const
    {
        return a.lower;
    }

    DEVICE Real<T> scale(int) const
    {
        return 1;
    }

    DEVICE int side_place(int i) const
    {
        return i;
    }

    DEVICE int answer_place(int i) const
    {
        return i;
    }

    DEVICE void solve(Tile<T> slab) const
    {
        solve_slab<true>(slab, squares, *this, conjugated, inverses);
        solve_slab<false>(
            slab, squares, [&](int i, int j) { return Transposed<T>{(*this)(j, i)}; }, !conjugated,
            inverses);
    }

    // Calls each(i, strip) for this thread's row, whose strips it may share with a few others.
    template <class Visit>
    DEVICE void for_strips(Visit each) const
    {
        const int shares = blockDim.x / padded(n), share = threadIdx.x / padded(n);
#pragma unroll 1
        for (int strip = share; share < shares && strip < squares; strip += shares)
            each(threadIdx.x % padded(n), strip);
    }

    // The strip's elements in row i, from `first` up to `end`, and zeros.
    DEVICE Run<T> read(View<T> matrix, int i, int strip, int first, int end) const
    {
        Run<T> run;
        const T *element = &matrix(i, strip * STRIP);
        __builtin_assume(__isGlobal(element));
#pragma unroll
        for (int k = 0; k < STRIP; k++, element += matrix.column_step)
            run.at[k] =
                i < n && strip * STRIP + k >= first && strip * STRIP + k < end ? *element : T{};
        return run;
    }

    DEVICE void take_triangle(View<T> lower) const
    {
        for_strips([&](int i, int strip) {
            if (i < strip * STRIP)
                return;
            const Run<T> run = read(lower, i, strip, 0, i + 1);
#pragma unroll
            for (int k = 0; k < STRIP; k++)
                (*this)(0, strip)(i, k) = run.at[k];
        });
        __syncthreads();
    }

    // Compares the rest of a whole A with the triangle on chip.
    DEVICE void weigh_asymmetry(View<T> matrix, Findings &found) const
    {
        float asymmetry = 0;
        for_strips([&](int i, int strip) {
            if (i >= (strip + 1) * STRIP || i >= n)
                return;
            const Run<T> run = read(matrix, i, strip, i, n);
            const Run<T> mirror = Run<T>::from((*this)(strip, i / STRIP)(0, i % STRIP));
            bool differs = false;
#pragma unroll
            for (int k = 0; k < STRIP; k++)
                differs |= strip * STRIP + k >= i && !(run.at[k] == conjugate(mirror.at[k]));
#pragma unroll 1
            for (int j = max(strip * STRIP, i); differs && j < min((strip + 1) * STRIP, n); j++)
                asymmetry = larger_size(asymmetry, asymmetry_of(matrix(i, j), element(j, i),
                                                                weight_of_diagonal(element(i, i)),
                                                                weight_of_diagonal(element(j, j))));
        });
        found.keep_larger(found.asymmetry, asymmetry);
    }

    // From the triangle on chip, since A passes only if it is Hermitian. It ends with a barrier.
    DEVICE void weigh_rows(const Slabs<T> &slabs) const
    {
#pragma unroll 1
        for (int i = threadIdx.x; i < n; i += blockDim.x) {
            const int own = i / STRIP;
            Real<T> size = 0;
#pragma unroll 1
            for (int strip = 0; strip < squares; strip++) {
                const T *element = strip < own ? &(*this)(own, strip)(i % STRIP, 0)
                                               : &(*this)(strip, own)(0, i % STRIP);
                const int step = strip < own ? ld - strip * STRIP : 1;
#pragma unroll
                for (int k = 0; k < STRIP; k++)
                    size += strip * STRIP + k == i ? fabs(real_part(element[k * step]))
                                                   : rough_modulus(element[k * step]);
            }
#pragma unroll 1
            for (int j = own * STRIP; j < i; j++)
                size += rough_modulus(element(i, j));
            slabs.note_row(i, size, element(i, 0));
        }
        __syncthreads();
    }

    DEVICE void settle(bool is_given, Findings &found) const
    {
#pragma unroll 1
        for (int i = threadIdx.x; i < padded(n); i += blockDim.x) {
            if (is_given)
                inverses[i] = i < n ? 1 / double(real_part(element(i, i))) : 0;
            if (i < n)
                found.add_inverse(Real<T>(inverses[i] * inverses[i]));
        }
        __syncthreads();
    }

    DEVICE void keep(Factors<T> to) const
    {
#pragma unroll 1
        for (int j = warp_of_block(); j < n; j += warps_of_block()) {
#pragma unroll 1
            for (int i = j + lane_of_warp(); i < n; i += WARP)
                to.view(i, j) = conjugate_if(to.conjugated != conjugated && i > j, element(i, j));
        }
    }

    // By one warp.
    DEVICE void write_logdet(void *logdets) const
    {
        double sum = 0;
#pragma unroll 1
        for (int i = threadIdx.x; i < n; i += WARP)
            sum -= 2 * log(inverses[i]);
        sum = reduce_lanes(sum, Plus{});
        if (threadIdx.x == 0)
            report_logdet<T>({0, sum}, GPUSOLVE_OK, logdets, blockIdx.x);
    }
};

// Its pieces are then read one after another without a wait for memory each.
template <class T>
DEVICE void prefetch_matrix(View<T> matrix, int n)
{
    constexpr int STEP = 64 / sizeof(T);
    const int64_t ld = max(matrix.row_step, matrix.column_step);
#pragma unroll 1
    for (int line = threadIdx.x / STRIP; line < n; line += blockDim.x / STRIP) {
#pragma unroll 1
        for (int along = threadIdx.x % STRIP * STEP; along < n; along += STRIP * STEP)
            prefetch_to_l2(matrix.data + line * ld + along);
    }
}

template <class T>
__global__ void __launch_bounds__(SLAB_MAX_THREADS, IS_COMPLEX<T> ? 2 : 4)
    attempt_in_block(const Batch<T> batch, const int held)
{
    __shared__ Findings found;
    const ChipFactor<T> chip(batch);
    const Slabs<T> slabs(batch, held, chip.inverses + padded(batch.n), found);
    auto kept = [&] { return lower_triangle(batch.factors.of(blockIdx.x), batch.factor_triangle); };
    const View<T> lower = batch.factored
                              ? kept().view
                              : chip.a.lower.view.transposed_if(chip.a.is_whole && chip.conjugated);
    if (batch.has_a && chip.a.is_whole)
        prefetch_matrix(chip.a.lower.view, batch.n);
    chip.take_triangle(lower);
    if (batch.factored && batch.has_a)
        slabs.weigh_rows(chip.a);
    if (!batch.factored) {
        if (chip.a.is_whole)
            chip.weigh_asymmetry(lower, found);
        chip.weigh_rows(slabs);
        factor_triangle<T>(chip, chip.squares, chip.inverses);
    }
    chip.settle(batch.factored, found);
    if (!slabs.run(chip, slabs.sizes().least_size()))
        return;
    if (batch.keeps_factors)
        chip.keep(kept());
    if (batch.gives_logdets && threadIdx.x < WARP)
        chip.write_logdet(batch.verdicts.logdets);
}

} // namespace

cudaError_t launch_cholesky_in_block(const struct work *work)
{
    return for_type(work->launcher.type, [&](auto number) {
        return launch_slabs(attempt_in_block<decltype(number)>, *work);
    });
}
