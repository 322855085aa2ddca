// The attempt for a triangle that fits in shared memory. It is factored there or fetched, and
// check/slabs.cuh does the rest. It reads A and a given factor from memory once.
#include "backend/cuda/check/logdet.cuh"
#include "backend/cuda/check/slabs.cuh"
#include "backend/cuda/cholesky/kernels.h"
#include "backend/cuda/cholesky/squares.cuh"
#include "backend/cuda/cholesky/triangle.cuh"

namespace
{

// So many squares are loaded at once.
template <class T>
constexpr int RUN = IS_COMPLEX<T> ? 4 : 8;

// From the upper triangle it holds the conjugate of L. A whole A is read from whichever triangle
// has contiguous columns.
template <class T>
struct ChipFactor {
    using Piece = Fragment<T>;
    Hermitian<T> a;
    Squares<T> square;
    int n, squares;
    double *inverses;
    bool conjugated;

    DEVICE explicit ChipFactor(const Batch<T> &batch)
        : a(batch.a.of(blockIdx.x), batch.a_triangle), square(dynamic_shared<T>()), n(batch.n),
          squares(padded(n) / STRIP), inverses(reinterpret_cast<double *>(square(squares, 0))),
          conjugated(batch.factor_triangle == GPUSOLVE_UPPER ||
                     (!batch.factored && a.is_whole && a.lower.view.row_step != 1))
    {
    }

    DEVICE T &element(int i, int j) const
    {
        return square.element(i, j);
    }

    DEVICE bool is_whole() const
    {
        return a.is_whole;
    }

    DEVICE Factors<T> matrix() const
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

    DEVICE void solve(T *own) const
    {
        solve_slab<true, RUN<T> / 2>(
            own, squares, [&](int i, int j) { return square.along(i, j, conjugated); }, inverses);
        solve_slab<false, RUN<T> / 2>(
            own, squares, [&](int i, int j) { return square.along_transpose(i, j, !conjugated); },
            inverses);
    }

    DEVICE void drop_imaginary_diagonal() const
    {
#pragma unroll 1
        for (int i = threadIdx.x; i < n; i += blockDim.x)
            element(i, i) = from_real<T>(real_part(element(i, i)));
        __syncthreads();
    }

    // Of row i from its square on the diagonal on, by its mirror image on chip. A whole `matrix` is
    // compared with that.
    DEVICE double weigh_right_part(View<T> matrix, int i, float &asymmetry) const
    {
        const int top = i & -STRIP;
        const unsigned length = a.is_whole && i < n ? n - i : 0;
        const T *given = &matrix(i, top + Piece::column(0));
        auto next = square.along_transpose(top / STRIP, top / STRIP, true);
        double size = 0;
#pragma unroll 1
        for (int left = top; left < n; left += RUN<T> * STRIP) {
            auto column = [&](int k, int s) { return left + k * STRIP + Piece::column(s); };
            auto is_compared = [&](int k, int s) { return unsigned(column(k, s) - i) < length; };
            T loaded[RUN<T>][2];
#pragma unroll
            for (int k = 0; k < RUN<T>; k++, given += STRIP * matrix.column_step) {
                __builtin_assume(__isGlobal(given));
#pragma unroll
                for (int s = 0; s < 2; s++)
                    loaded[k][s] = is_compared(k, s) ? given[s * matrix.column_step] : T{};
            }
#pragma unroll
            for (int k = 0; k < RUN<T> && left + k * STRIP < n; k++) {
                const Piece mirror = next();
#pragma unroll
                for (int s = 0; s < 2; s++) {
                    const Wide<T> gap = convert<Wide<T>>(loaded[k][s]) - mirror.at[s];
                    size += rough_modulus(mirror.at[s]);
                    if (is_compared(k, s) && !is_zero(gap))
                        asymmetry = larger_size(asymmetry, float(larger_part(gap) * weight_of(i) *
                                                                 weight_of(column(k, s))));
                }
            }
        }
        return size;
    }

    DEVICE double weight_of(int i) const
    {
        return rough_inverse_root(fabs(double(real_part(element(i, i)))));
    }

    // From the triangle on chip, since A passes only if it is Hermitian. It ends with a barrier.
    DEVICE void weigh_rows(View<T> matrix, const Slabs<T, RUN<T>> &slabs, Findings &found) const
    {
        float asymmetry = 0;
#pragma unroll 1
        for (int own = uniform_warp(); own < squares; own += warps_of_block()) {
            const int i = own * STRIP + Piece::row();
            double size = weigh_right_part(matrix, i, asymmetry);
            auto next = square.along(own, 0, false);
#pragma unroll 2
            for (int k = 0; k <= own; k++) {
                const Piece left = k < own ? next() : strict_triangle<true>(next());
                size += rough_modulus(left.at[0]) + rough_modulus(left.at[1]);
            }
            slabs.note_rows(i, Real<T>(size), element(i, 0));
        }
        keep_larger(found.asymmetry, asymmetry);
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
    for (int line = threadIdx.x; line < n; line += blockDim.x) {
#pragma unroll 1
        for (int along = 0; along < n; along += STEP)
            prefetch_to_l2(matrix.data + line * ld + along);
    }
}

template <class T>
__global__ void __launch_bounds__(SLAB_MAX_THREADS, BLOCKS_PER_MULTIPROCESSOR)
    attempt_in_block(const Batch<T> batch, const int held)
{
    __shared__ Findings found;
    const ChipFactor<T> chip(batch);
    const Slabs<T, RUN<T>> slabs(batch, held, chip.inverses + padded(batch.n), found);
    auto kept = [&] { return lower_triangle(batch.factors.of(blockIdx.x), batch.factor_triangle); };
    const View<T> lower = batch.factored
                              ? kept().view
                              : chip.a.lower.view.transposed_if(chip.a.is_whole && chip.conjugated);
    chip.square.fetch(lower, batch.n);
    if (batch.has_a && chip.a.is_whole)
        prefetch_matrix(chip.a.lower.view, batch.n);
    tile_await();
    if (batch.factored && batch.has_a)
        slabs.weigh_rows(chip.a);
    if (!batch.factored) {
        if (IS_COMPLEX<T> && !chip.a.is_whole)
            chip.drop_imaginary_diagonal();
        chip.weigh_rows(lower, slabs, found);
        factor_triangle(chip.square, chip.squares, chip.inverses);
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
