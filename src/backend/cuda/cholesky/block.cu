// The attempt for a triangle that fits in shared memory. It is factored there or fetched, and
// check/slabs.cuh does the rest. It reads A and a given factor from memory once.
#include "backend/cuda/check/logdet.cuh"
#include "backend/cuda/check/slabs.cuh"
#include "backend/cuda/cholesky/kernels.h"
#include "backend/cuda/cholesky/sizes.h"
#include "backend/cuda/cholesky/triangle.cuh"

namespace
{

// From an upper triangle it holds the conjugate of L.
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
          conjugated(batch.factor_triangle == GPUSOLVE_UPPER)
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

    // The lower triangle of A is on chip, so only the upper one of a whole A is left to read.
    DEVICE void weigh(const Slabs<T> &slabs, Findings &found) const
    {
#pragma unroll 1
        for (int i = threadIdx.x; i < n; i += blockDim.x)
            inverses[i] = weight_of_diagonal(element(i, i));
        __syncthreads();
        float asymmetry = 0;
        slabs.weigh_rows([&](int i, int j) {
            const T held = element(max(i, j), min(i, j));
            if (!a.is_whole || j < i)
                return i == j ? from_real<T>(real_part(held)) : held;
            const T given = a.lower(i, j);
            asymmetry =
                larger_size(asymmetry, asymmetry_of<T>(given, held, inverses[i], inverses[j]));
            return given;
        });
        found.keep_larger(found.asymmetry, asymmetry);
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

    DEVICE void keep(View<T> to) const
    {
#pragma unroll 1
        for (int j = warp_of_block(); j < n; j += warps_of_block()) {
#pragma unroll 1
            for (int i = j + lane_of_warp(); i < n; i += WARP)
                to(i, j) = element(i, j);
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

template <class T>
__global__ void __launch_bounds__(SLAB_MAX_THREADS, IS_COMPLEX<T> ? 2 : 4)
    attempt_in_block(const Batch<T> batch, const int held)
{
    __shared__ Findings found;
    const ChipFactor<T> chip(batch);
    const Slabs<T> slabs(batch, held, chip.inverses + padded(batch.n), found);
    auto kept = [&] {
        return lower_triangle(batch.factors.of(blockIdx.x), batch.factor_triangle).view;
    };
    fetch_lower(chip, batch.factored ? kept() : chip.a.lower.view, batch.n);
    __syncthreads();
    if (batch.factored && batch.has_a)
        slabs.weigh_rows(chip.a);
    tile_await();
    if (!batch.factored) {
        chip.weigh(slabs, found);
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
