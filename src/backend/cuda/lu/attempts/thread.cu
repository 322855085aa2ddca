// The attempt for n <= 4. A thread holds a system, and forms its whole inverse for the screen.
// Memory bandwidth bounds it.
#include "backend/cuda/check/columns.cuh"
#include "backend/cuda/lu/kernels.h"

namespace
{

template <class T, int N>
DEVICE void load_matrix(T (&to)[N][N], const View<T> &from)
{
    using Whole = Packed<T, N * N>;
    const bool is_packed = Whole::fits(from.data) && from.row_step + from.column_step == N + 1;
    Whole whole;
    if (is_packed)
        whole = *reinterpret_cast<const Whole *>(from.data);
    if (is_packed && from.row_step == 1) {
#pragma unroll
        for (int k = 0; k < N * N; k++)
            to[k % N][k / N] = whole.at[k];
    } else if (is_packed) {
#pragma unroll
        for (int k = 0; k < N * N; k++)
            to[k / N][k % N] = whole.at[k];
    } else {
#pragma unroll
        for (int k = 0; k < N * N; k++)
            to[k % N][k / N] = from(k % N, k / N);
    }
}

// With all that follows it through the swaps.
template <class T, int N>
struct Row {
    T at[N], b;
    float scaled_size;
    int exponent; // of its scale
};

template <class T, int N>
struct Factors {
    Row<T, N> rows[N];
    T inverses[N];
    int pivots[N];

    DEVICE void eliminate()
    {
#pragma unroll
        for (int k = 0; k < N; k++) {
            Real<T> largest = pivot_size(rows[k].at[k]);
            pivots[k] = k;
#pragma unroll
            for (int i = k + 1; i < N; i++) {
                const bool is_larger = pivot_size(rows[i].at[k]) > largest;
                pivots[k] = is_larger ? i : pivots[k];
                largest = is_larger ? pivot_size(rows[i].at[k]) : largest;
            }
#pragma unroll
            for (int i = k + 1; i < N; i++)
                swap_if(pivots[k] == i, rows[k], rows[i]);
            inverses[k] = unguarded_reciprocal(rows[k].at[k]);
#pragma unroll
            for (int i = k + 1; i < N; i++) {
                const T multiplier = rows[i].at[k] =
                    divide(rows[i].at[k], rows[k].at[k], inverses[k]);
#pragma unroll
                for (int j = k + 1; j < N; j++)
                    rows[i].at[j] = subtract_product(rows[i].at[j], multiplier, rows[k].at[j]);
                rows[i].b = subtract_product(rows[i].b, multiplier, rows[k].b);
            }
        }
    }

    // For a right-hand side that did not go through the elimination.
    DEVICE void take_side(Packed<T, N> b)
    {
#pragma unroll
        for (int k = 0; k < N; k++) {
#pragma unroll
            for (int i = k + 1; i < N; i++)
                swap_if(pivots[k] == i, b.at[k], b.at[i]);
        }
#pragma unroll
        for (int i = 0; i < N; i++) {
            rows[i].b = b.at[i] * Real<T>(rule_power(IS_SINGLE<T>, rows[i].exponent));
#pragma unroll
            for (int k = 0; k < i; k++)
                rows[i].b = subtract_product(rows[i].b, rows[i].at[k], rows[k].b);
        }
    }

    DEVICE void substitute(T (&x)[N]) const
    {
#pragma unroll
        for (int i = N - 1; i >= 0; i--) {
            T sum = rows[i].b;
#pragma unroll
            for (int k = N - 1; k > i; k--)
                sum = subtract_product(sum, rows[i].at[k], x[k]);
            x[i] = divide(sum, rows[i].at[i], inverses[i]);
        }
    }

    // Of the balanced matrix. The sizes of the rows are over `unit`.
    DEVICE float condition(Real<T> unit) const
    {
        Real<T> sums[N] = {};
#pragma unroll
        for (int j = 0; j < N; j++) {
            T column[N] = {};
            column[j] = from_real<T>(1) * (rows[j].scaled_size * unit);
#pragma unroll
            for (int i = j + 1; i < N; i++) {
#pragma unroll
                for (int k = j; k < i; k++)
                    column[i] = subtract_product(column[i], rows[i].at[k], column[k]);
            }
#pragma unroll
            for (int i = N - 1; i >= 0; i--) {
#pragma unroll
                for (int k = N - 1; k > i; k--)
                    column[i] = subtract_product(column[i], rows[i].at[k], column[k]);
                column[i] = column[i] * inverses[i];
                sums[i] += rough_modulus(column[i]);
            }
        }
        float largest = 0;
#pragma unroll
        for (int i = 0; i < N; i++)
            largest = larger_size(largest, float(sums[i]));
        return largest;
    }

    DEVICE void keep(const View<T> &to, int32_t *kept_pivots) const
    {
#pragma unroll
        for (int k = 0; k < N * N; k++) {
            const int i = k % N, j = k / N;
            const int exponent = (i > j ? rows[j].exponent : 0) - rows[i].exponent;
            to(i, j) = rows[i].at[j] * Real<T>(rule_power(IS_SINGLE<T>, exponent));
        }
#pragma unroll
        for (int k = 0; k < N; k++)
            kept_pivots[k] = pivots[k] + 1;
    }

  private:
    template <class U>
    static DEVICE void swap_if(bool swaps, U &one, U &other)
    {
        const U held = one;
        one = pick(swaps, other, held);
        other = pick(swaps, held, other);
    }

    static DEVICE void swap_if(bool swaps, Row<T, N> &one, Row<T, N> &other)
    {
#pragma unroll
        for (int j = 0; j < N; j++)
            swap_if(swaps, one.at[j], other.at[j]);
        swap_if(swaps, one.b, other.b);
        swap_if(swaps, one.scaled_size, other.scaled_size);
        swap_if(swaps, one.exponent, other.exponent);
    }
};

// Without MANY there is at most one right-hand side, which goes through the elimination.
template <class T, int N, bool MANY>
__global__ void __launch_bounds__(WARP_THREADS, sizeof(T) * N > 32 ? 2 : 4)
    attempt_in_thread(const Batch<T> batch)
{
    using R = Real<T>;
    const int64_t system = int64_t(blockIdx.x) * WARP_THREADS + threadIdx.x;
    if (system >= batch.count)
        return;
    if (batch.has_pointers)
        batch.template prefetch_pointers<1>();
    T a[N][N];
    Packed<T, N> b = {}, x;
    if (!MANY && batch.nrhs > 0)
        move_vector<false>(b, batch.b.of(system));
    load_matrix(a, batch.a.of(system));

    R sizes[N] = {};
    SizeRange<T> range;
#pragma unroll
    for (int i = 0; i < N; i++) {
#pragma unroll
        for (int j = 0; j < N; j++)
            sizes[i] += rough_modulus(a[i][j]);
        range.add(sizes[i]);
    }
    Factors<T, N> factors;
    const int least = rule_exponent(range.least_scaled());
    const R unit = rule_power(IS_SINGLE<T>, least), to_units = rule_power(IS_SINGLE<T>, -least);
#pragma unroll
    for (int i = 0; i < N; i++) {
        Row<T, N> &row = factors.rows[i];
        row.exponent = range.is_uneven() ? -rule_exponent(sizes[i]) : 0;
        const R scale = rule_power(IS_SINGLE<T>, row.exponent);
#pragma unroll
        for (int j = 0; j < N; j++)
            row.at[j] = a[i][j] * scale;
        row.b = b.at[i] * scale;
        row.scaled_size = sizes[i] * scale * to_units;
    }
    factors.eliminate();

    Tally<T> tally;
    tally.add_response(factors.condition(unit));
    // Even the worst growth is small, so it is not measured.
    tally.add_defect(min(batch.nrhs, 1) * (8 << N) * float(rule_epsilon(IS_SINGLE<T>)) *
                     tally.response);
    auto solve_column = [&](int j) {
        if (MANY) {
            b = side_of_thread<N>(batch, system, N, j);
            factors.take_side(b);
        }
        factors.substitute(x.at);
    };
    bool is_finite_x = true;
#pragma unroll 1
    for (int j = 0; j < (MANY ? batch.nrhs : 1); j++) {
        solve_column(j);
        is_finite_x &=
            weigh_residual([&](int i, int k) { return a[i][k]; }, N, sizes, b.at, x.at, tally);
    }

    const Screening<T> screening(batch, N, SCREEN_WHOLE_INVERSE,
                                 range.is_safe() && isfinite(tally.response) && is_finite_x,
                                 tally.total());
    screening.report(batch.verdicts, system, batch.pending);
    if (!MANY && screening.passes && batch.nrhs > 0)
        move_vector<true>(x, batch.x.of(system));
        // They are solved again, since X may be B and a system that does not pass still needs that.
#pragma unroll 1
    for (int j = 0; MANY && screening.passes && j < batch.nrhs; j++) {
        solve_column(j);
        move_vector<true>(x, batch.x.of(system).at(0, j));
    }
    if (screening.passes && batch.keeps_factors)
        factors.keep(batch.factors.of(system), batch.pivots + system * batch.pivot_stride);
}

template <class T, int N = 1>
cudaError_t launch_for_size(const work &w)
{
    if constexpr (N < THREAD_MAX_N) {
        if (w.batch.n > N)
            return launch_for_size<T, N + 1>(w);
    }
    const bool has_many = w.batch.nrhs > 1 || w.batch.inverts;
    return launch_kernel(
        has_many ? attempt_in_thread<T, N, true> : attempt_in_thread<T, N, false>, w.launcher,
        binding(grid_of(blocks_for(w.batch.count, WARP_THREADS), WARP_THREADS)), Batch<T>(w));
}

} // namespace

cudaError_t launch_attempt_in_thread(const struct work *work)
{
    return for_type(work->launcher.type,
                    [&](auto number) { return launch_for_size<decltype(number)>(*work); });
}
