// The attempt for the smallest systems. A thread holds one, factors it as L D L^H, and forms its
// whole inverse for the screen. A warp first copies its 32 matrices to shared memory together, so
// that it reads whole lines. Memory bandwidth bounds it.
#include "backend/cuda/check/columns.cuh"
#include "backend/cuda/cholesky/kernels.h"
#include "backend/cuda/cholesky/sizes.h"
#include "backend/cuda/cholesky/triangle.cuh"

namespace
{

// The matrix by columns, padded with zeros. The extra element spreads the threads over the banks.
template <class T, int N>
using Stage = T[N * N + 1];

// Of one triangle, the mirror image is filled in but not conjugated.
template <class T, int N>
DEVICE void fetch(const Batch<T> &batch, const T *own, Stage<T, N> *stages)
{
    constexpr int SIZE = N * N, ABREAST = SIZE < WARP ? WARP / SIZE : 1,
                  EACH = SIZE * ABREAST / WARP;
    const View<T> steps = lower_triangle(batch.a.first, batch.a_triangle).view;
    int64_t offsets[EACH];
    int places[EACH];
    bool is_inside[EACH];
#pragma unroll
    for (int k = 0; k < EACH; k++) {
        const int element = (k * WARP + threadIdx.x) % SIZE, along = element % N,
                  line = element / N;
        const int i = steps.row_step == 1 ? along : line, j = along + line - i;
        const bool is_mirrored = batch.a_triangle != GPUSOLVE_WHOLE && j > i;
        offsets[k] =
            (is_mirrored ? j : i) * steps.row_step + (is_mirrored ? i : j) * steps.column_step;
        places[k] = i + j * N;
        is_inside[k] = i < batch.n && j < batch.n;
    }
#pragma unroll 8
    for (int first = 0; first < WARP; first += ABREAST) {
        const int system = first + threadIdx.x / SIZE;
        const T *const matrix = reinterpret_cast<const T *>(shuffle(uint64_t(own), system));
#pragma unroll
        for (int k = 0; k < EACH; k++) {
            if (is_inside[k])
                copy_word<true>(&stages[system][places[k]], matrix + offsets[k]);
            else
                stages[system][places[k]] = T{};
        }
    }
}

template <class T, int N>
struct Staged {
    const T *data;
    bool is_whole, is_upper;

    DEVICE T operator()(int i, int j) const
    {
        const T value = data[i + j * N];
        if (!IS_COMPLEX<T> || is_whole)
            return value;
        return i == j ? from_real<T>(real_part(value)) : conjugate_if(is_upper != (j > i), value);
    }
};

template <class T, int N>
struct Factor {
    using R = Real<T>;
    T l[N][N];
    R inverses[N]; // of D; 0 past n

    // Returns whether every pivot is positive.
    DEVICE bool eliminate(const Staged<T, N> &a, int n)
    {
        bool is_definite = true;
#pragma unroll
        for (int i = 0; i < N; i++) {
            T scaled[N]; // row i of L D
#pragma unroll
            for (int j = 0; j <= i; j++) {
                scaled[j] = a(i, j);
#pragma unroll
                for (int k = 0; k < j; k++)
                    scaled[j] = subtract_product(scaled[j], scaled[k], conjugate(l[j][k]));
                if (j < i)
                    l[i][j] = scaled[j] * inverses[j];
            }
            inverses[i] = i < n ? quick_reciprocal(real_part(scaled[i])) : 0;
            is_definite &= i >= n || inverses[i] > 0;
        }
        return is_definite;
    }

    // The entries above `first` are zero, and are not wanted of the answer.
    DEVICE void solve(T (&x)[N], int first = 0) const
    {
#pragma unroll
        for (int i = first + 1; i < N; i++) {
#pragma unroll
            for (int k = first; k < i; k++)
                x[i] = subtract_product(x[i], l[i][k], x[k]);
        }
#pragma unroll
        for (int i = N - 1; i >= first; i--) {
            x[i] = x[i] * inverses[i];
#pragma unroll
            for (int k = N - 1; k > i; k--)
                x[i] = subtract_product(x[i], conjugate(l[k][i]), x[k]);
        }
    }

    // Of the balanced matrix.
    DEVICE float condition(const R (&sizes)[N]) const
    {
        R sums[N] = {};
#pragma unroll
        for (int j = 0; j < N; j++) {
            T column[N] = {};
            column[j] = from_real<T>(1);
            solve(column, j);
#pragma unroll
            for (int i = j; i < N; i++) {
                sums[i] += pivot_size(column[i]) * sizes[j];
                if (i > j)
                    sums[j] += pivot_size(column[i]) * sizes[i];
            }
        }
        unsigned bits = 0;
#pragma unroll
        for (R sum : sums)
            bits = max(bits, high_bits(sum));
        return float(from_high_bits<R>(bits));
    }

    DEVICE void keep(Factors<T> to, int n) const
    {
#pragma unroll
        for (int j = 0; j < N && j < n; j++) {
            const R root = rsqrt(inverses[j]);
            to.view(j, j) = from_real<T>(root);
#pragma unroll
            for (int i = j + 1; i < N && i < n; i++)
                to.view(i, j) = conjugate_if(to.conjugated, l[i][j] * root);
        }
    }

    // The pivots are in the screen's range, so a product of two is in that of a double.
    DEVICE double logarithm(int n) const
    {
        double sum = 0;
#pragma unroll
        for (int i = 0; i < N && i < n; i += 2)
            sum -= log(double(inverses[i]) * (i + 1 < n ? inverses[i + 1] : 1));
        return sum;
    }
};

template <class T, int N>
__global__ void __launch_bounds__(WARP, 12) attempt_in_thread(const Batch<T> batch)
{
    using R = Real<T>;
    __shared__ Stage<T, N> stages[WARP];
    const int64_t own = int64_t(blockIdx.x) * WARP + threadIdx.x,
                  system = min(own, batch.count - 1);
    const int n = batch.n;
    fetch<T, N>(batch, batch.a.of(system).data, stages);
    if (batch.nrhs > 0 && !batch.inverts)
        prefetch(batch.b.of(system).data);
    tile_await();
    if (own >= batch.count)
        return;
    const Staged<T, N> a = {stages[threadIdx.x], batch.a_triangle == GPUSOLVE_WHOLE,
                            batch.a_triangle == GPUSOLVE_UPPER};

    R sizes[N] = {}, weights[N], trace = 0;
    SizeRange<T> range;
    unsigned asymmetry_bits = 0;
#pragma unroll
    for (int i = 0; i < N; i++) {
        trace += fabs(real_part(a(i, i)));
        weights[i] = rough_inverse_root(fabs(real_part(a(i, i))));
#pragma unroll
        for (int j = 0; j <= i; j++) {
            sizes[i] += rough_modulus(a(i, j));
            if (j < i)
                sizes[j] += rough_modulus(a(j, i));
            if (j < i || IS_COMPLEX<T>)
                asymmetry_bits = max(asymmetry_bits, high_bits((a(i, j) - conjugate(a(j, i))) *
                                                               weights[i] * weights[j]));
        }
    }
    float growth = 0;
#pragma unroll
    for (int i = 0; i < N && i < n; i++) {
        range.add(sizes[i]);
        growth += square_of_growth(real_part(a(i, i)), trace, sizes[i]);
    }
    const float asymmetry = float(norm_of_bits<R>(asymmetry_bits));
    Factor<T, N> factor;
    bool is_sound = factor.eliminate(a, n) && range.is_safe() &&
                    is_symmetric_enough<T>(batch, n, batch.nrhs, asymmetry);
    Tally<T> tally;
    tally.response = factor.condition(sizes);
    tally.defect = growth;

    Packed<T, N> b, x;
#pragma unroll 1
    for (int j = 0; j < batch.nrhs; j++) {
        x = b = side_of_thread<N>(batch, system, n, j);
        factor.solve(x.at);
        is_sound &= weigh_residual(a, n, sizes, b.at, x.at, tally);
    }
    evidence seen = tally.total();
    seen.defect *= defect_of_factor<T>(n, asymmetry) * seen.response;
    const Screening<T> screening(batch, n, SCREEN_WHOLE_INVERSE,
                                 is_sound && isfinite(seen.response), seen);
    screening.report(batch.verdicts, system, batch.pending);
    if (!screening.passes)
        return;
        // All but the last are solved again, since X may be B and a system that does not pass needs
        // that.
#pragma unroll 1
    for (int j = batch.nrhs - 1; j >= 0; j--) {
        if (j < batch.nrhs - 1) {
            x = side_of_thread<N>(batch, system, n, j);
            factor.solve(x.at);
        }
        move_vector<true>(x, batch.x.of(system).at(0, j), n);
    }
    if (batch.keeps_factors)
        factor.keep(lower_triangle(batch.factors.of(system), batch.factor_triangle), n);
    if (batch.gives_logdets)
        rule_report_logdet(TYPE_OF<T>, {1, 0, factor.logarithm(n)}, batch.verdicts, system);
}

} // namespace

cudaError_t launch_cholesky_in_thread(const struct work *work)
{
    return for_type(work->launcher.type, [&](auto number) {
        using T = decltype(number);
        constexpr int MOST = CHOLESKY_THREAD_MAX_N(sizeof(T));
        return launch_kernel(
            work->batch.n <= 4 ? attempt_in_thread<T, 4> : attempt_in_thread<T, MOST>,
            work->launcher, binding(grid_of(blocks_for(work->batch.count, WARP), WARP)),
            Batch<T>(*work));
    });
}
