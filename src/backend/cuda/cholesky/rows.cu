// The attempt for n <= 16, or 32 in single precision, and at most one right-hand side. A system has
// G lanes, each with R rows of the lower triangle in registers. It is factored as L D L^H, which
// keeps square roots off the chain. Each step leaves its column in shared memory, whence all lanes
// read it at once. The probes are further columns. Shared memory's bandwidth bounds it.
#include <algorithm>

#include "backend/cuda/check/tally.cuh"
#include "backend/cuda/cholesky/kernels.h"
#include "backend/cuda/cholesky/sizes.h"
#include "backend/cuda/cholesky/triangle.cuh"
#include "backend/cuda/runtime/group.cuh"

namespace
{

constexpr int THREADS = 2 * WARP;

// Neighbouring columns, and neighbouring systems, start an odd number of 16-byte words apart.
template <class T, int N>
struct alignas(16) Store {
    static constexpr int WORD = 16 / sizeof(T), LD = (N / WORD | 1) * WORD;
    T columns[N][LD], vector[LD];
};

template <class T, int G, int R>
class Attempt
{
    using Size = Real<T>;
    static constexpr int N = G * R, SIDES = 1 + ROW_PROBES<T>;

    const Batch<T> &batch;
    Store<T, N> &store;
    const int n, lane;
    int64_t system;
    // The lanes run down the contiguous way of a whole A, so it may be seen as its conjugate too.
    bool is_whole, is_turned, conjugated;
    T rows[R][N], sides[R][SIDES];
    Size sizes[R], diagonal[R], inverses[R];
    float asymmetry = 0;

    DEVICE int number_of(int r) const
    {
        return r * G + lane;
    }

    DEVICE int row_of(int r) const
    {
        return min(number_of(r), n - 1);
    }

    DEVICE View<T> matrix() const
    {
        return batch.a.of(system).transposed_if(is_turned);
    }

    DEVICE T side_of(int r) const
    {
        return batch.nrhs > 0 && number_of(r) < n
                   ? conjugate_if(conjugated, batch.sides(system)(number_of(r), 0))
                   : T{};
    }

    // Each row up to `end` of its own. With a step of 32 bits, each address takes one instruction.
    template <class End>
    DEVICE void load(End end)
    {
        const View<T> a = matrix();
        const unsigned step = unsigned(a.column_step * sizeof(T));
#pragma unroll
        for (int r = 0; r < R; r++) {
            const char *const first = reinterpret_cast<const char *>(&a(row_of(r), 0));
            __builtin_assume(__isGlobal(first));
#pragma unroll
            for (int j = 0; j < N; j++)
                rows[r][j] =
                    j < end(r) ? *reinterpret_cast<const T *>(first + uint64_t(step) * j) : T{};
        }
    }

    // Rows past n repeat the last, and get a weight and an inverse of zero.
    DEVICE void load_whole()
    {
        __builtin_assume(2 * n > N);
        load([&](int) { return n; });
    }

    // Each row gets its mirror image by way of the store.
    DEVICE void weigh()
    {
#pragma unroll
        for (int r = 0; r < R; r++) {
#pragma unroll
            for (int j = 0; j < (r + 1) * G; j++) {
                if (IS_COMPLEX<T> && !is_whole && j == number_of(r))
                    rows[r][j] = from_real<T>(real_part(rows[r][j]));
                store.columns[j][number_of(r)] = rows[r][j];
            }
            diagonal[r] = fabs(real_part(store.columns[number_of(r)][number_of(r)]));
            store.vector[number_of(r)] =
                from_real<T>(number_of(r) < n ? rough_inverse_root(diagonal[r]) : 0);
        }
        __syncwarp();
#pragma unroll
        for (int r = 0; r < R; r++) {
            unsigned bits = 0;
            sizes[r] = is_whole ? 0 : -diagonal[r];
#pragma unroll
            for (int j = 0; j < N; j++)
                sizes[r] += rough_modulus(rows[r][j]);
            const T *const mirror = store.columns[number_of(r)];
#pragma unroll
            for (int j = r * G; is_whole && j < N; j++)
                bits = max(bits, high_bits((rows[r][j] - conjugate(mirror[j])) *
                                           real_part(store.vector[j])));
#pragma unroll 4
            for (int j = r * G; !is_whole && j < N; j++)
                sizes[r] += rough_modulus(mirror[j]);
            if (bits && number_of(r) < n)
                asymmetry = larger_size(
                    asymmetry, float(from_high_bits<Size>(bits) * rough_inverse_root(diagonal[r])));
        }
        asymmetry = __uint_as_float(Group<G>::largest(high_bits(asymmetry)));
        __syncwarp();
    }

    DEVICE T share(T value, int side, int from) const
    {
        return side == 0 ? shuffle<G>(value, from) : shuffle_roughly<G>(value, from);
    }

    DEVICE void eliminate()
    {
#pragma unroll
        for (int k = 0; k < N; k++) {
            if (k % 4 == 0 && 2 * k > N && k >= n)
                break;
            const int first = k / G;
#pragma unroll
            for (int r = first; r < R; r++)
                store.columns[k][number_of(r)] = rows[r][k];
            __syncwarp();
            const Size inverse =
                2 * k <= N || k < n ? quick_reciprocal(real_part(store.columns[k][k])) : 0;
            inverses[first] = lane == k % G ? inverse : inverses[first];
            T multipliers[R];
#pragma unroll
            for (int r = first; r < R; r++)
                multipliers[r] = rows[r][k] * (r > first || lane > k % G ? inverse : 0);
#pragma unroll
            for (int j = k + 1; j < N; j++) {
                const T across = conjugate(store.columns[k][j]);
#pragma unroll
                for (int r = j / G; r < R; r++)
                    rows[r][j] = subtract_product(rows[r][j], multipliers[r], across);
            }
#pragma unroll
            for (int c = 0; c < SIDES && k < N - 1; c++) {
                const T value = share(sides[first][c], c, k % G);
#pragma unroll
                for (int r = first; r < R; r++)
                    sides[r][c] = subtract_product(sides[r][c], multipliers[r], value);
            }
        }
    }

    DEVICE void substitute()
    {
#pragma unroll
        for (int last = R - 1; last >= 0; last--) {
#pragma unroll 4
            for (int from = G - 1; from >= 0; from--) {
                T column[R];
#pragma unroll
                for (int r = 0; r <= last; r++)
                    column[r] = r < last || lane < from
                                    ? conjugate(store.columns[number_of(r)][last * G + from])
                                    : T{};
#pragma unroll
                for (int c = 0; c < SIDES; c++) {
                    const T value = share(sides[last][c] * inverses[last], c, from);
#pragma unroll
                    for (int r = 0; r <= last; r++)
                        sides[r][c] = subtract_product(sides[r][c], column[r], value);
                }
            }
#pragma unroll
            for (T &entry : sides[last])
                entry = entry * inverses[last];
        }
    }

    // `is_loaded` tells that the rows hold A again, as the residual must see it.
    DEVICE void weigh_residual(bool is_loaded, Size norm_x, Tally<T> &tally) const
    {
        using W = Wide<T>;
        W given[R], residuals[R];
#pragma unroll
        for (int r = 0; r < R; r++) {
            store.vector[number_of(r)] = sides[r][0];
            residuals[r] = given[r] = convert<W>(side_of(r));
        }
        __syncwarp();
        auto subtract = [&](int j, auto element) {
#pragma unroll
            for (int r = 0; r < R; r++)
                residuals[r] = subtract_product(residuals[r], convert<W>(element(r)),
                                                convert<W>(store.vector[j]));
        };
        if (is_loaded) {
#pragma unroll
            for (int j = 0; j < N; j++)
                subtract(j, [&](int r) { return rows[r][j]; });
        } else {
            const Hermitian<T> a(batch.a.of(system), batch.a_triangle);
#pragma unroll 4
            for (int j = 0; j < n; j++)
                subtract(j, [&](int r) { return conjugate_if(conjugated, a(row_of(r), j)); });
        }
#pragma unroll
        for (int r = 0; r < R; r++) {
            if (number_of(r) < n)
                tally.add_residual(residuals[r], given[r], sizes[r], norm_x);
        }
    }

    DEVICE evidence gather(SizeRange<T> range, Size norm_x, bool is_loaded) const
    {
        Tally<T> tally;
        Size trace = 0;
#pragma unroll
        for (int r = 0; r < R; r++)
            trace += number_of(r) < n ? diagonal[r] : 0;
        trace = reduce_lanes<G>(trace, [](Size one, Size other) { return one + other; });
#pragma unroll
        for (int r = 0; r < R; r++) {
            if (number_of(r) >= n)
                continue;
            unsigned response = 0;
#pragma unroll
            for (int c = 1; c < SIDES; c++)
                response = max(response, high_bits(sides[r][c]));
            tally.add_response(from_high_bits<Size>(response));
            tally.add_response(inverses[r] * range.least_size());
            tally.defect += square_of_growth(diagonal[r], trace, sizes[r]);
        }
        if (batch.check && batch.nrhs > 0)
            weigh_residual(is_loaded, norm_x, tally);
        tally.template merge_lanes<G>();
        evidence seen = tally.total();
        seen.defect *= defect_of_factor<T>(n, asymmetry) * seen.response;
        return seen;
    }

    DEVICE void keep() const
    {
        const Factors<T> kept = lower_triangle(batch.factors.of(system), batch.factor_triangle);
#pragma unroll 1
        for (int j = 0; j < n; j++) {
            const Size pivot = real_part(store.columns[j][j]), inverse = rsqrt(pivot);
#pragma unroll
            for (int r = 0; r < R; r++) {
                const int i = number_of(r);
                if (i >= j && i < n)
                    kept.view(i, j) = i == j ? from_real<T>(pivot * inverse)
                                             : conjugate_if(conjugated != kept.conjugated,
                                                            store.columns[j][i] * inverse);
            }
        }
    }

    DEVICE double sum_logarithms() const
    {
        double sum = 0;
#pragma unroll 1
        for (int i = lane; i < n; i += G)
            sum += log(double(real_part(store.columns[i][i])));
        return reduce_lanes<G>(sum, Plus{});
    }

  public:
    DEVICE Attempt(const Batch<T> &work, Store<T, N> &memory)
        : batch(work), store(memory), n(work.n), lane(threadIdx.x % G)
    {
        is_whole = batch.a_triangle == GPUSOLVE_WHOLE;
        is_turned = is_whole ? batch.a.first.row_step != 1 : batch.a_triangle == GPUSOLVE_UPPER;
        conjugated = IS_COMPLEX<T> && is_turned;
    }

    DEVICE void run()
    {
        const int64_t own = int64_t(blockIdx.x) * (THREADS / G) + threadIdx.x / G;
        system = min(own, batch.count - 1);
        if (G < 16 && batch.has_pointers)
            batch.template prefetch_pointers<G>();
        if (is_whole)
            load_whole();
        else
            load([&](int r) { return number_of(r) < n ? number_of(r) + 1 : 0; });
#pragma unroll
        for (int r = 0; r < R; r++)
            sides[r][0] = side_of(r);
        weigh();
        SizeRange<T> range;
#pragma unroll
        for (int r = 0; r < R; r++) {
            if (number_of(r) < n)
                range.add(sizes[r]);
            inverses[r] = 0;
            uint32_t seed = seed_of_row(number_of(r), sizes[r], rows[r][0]);
#pragma unroll
            for (int c = 1; c < SIDES; c++)
                sides[r][c] = next_probe_entry<T>(seed, sizes[r]);
        }
        range = {~Group<G>::largest(~range.least), Group<G>::largest(range.most)};
        eliminate();

        // A is still in the cache.
        const bool is_loaded =
            is_whole && batch.nrhs > 0 && !(is_turned && __any_sync(ALL_LANES, asymmetry > 0));
        if (is_loaded)
            load_whole();
        else
            load([](int) { return 0; });
        substitute();
        unsigned norm_bits = 0;
#pragma unroll
        for (int r = 0; r < R; r++)
            norm_bits = max(norm_bits, number_of(r) >= n || inverses[r] > 0
                                           ? high_bits(rough_modulus(sides[r][0]))
                                           : high_bits(Size(NAN)));
        const Size norm_x = norm_of_bits<Size>(Group<G>::largest(norm_bits));
        const evidence seen = gather(range, norm_x, is_loaded);
        const bool is_sound = range.is_safe() && isfinite(seen.response) && isfinite(norm_x) &&
                              is_symmetric_enough<T>(batch, n, batch.nrhs, asymmetry) &&
                              matrix().column_step * sizeof(T) <= UINT32_MAX;
        const Screening<T> screening(batch, n, ROW_PROBES<T>, is_sound, seen);
        const double logarithm = batch.gives_logdets ? sum_logarithms() : 0;
        if (own >= batch.count)
            return;
        if (lane == 0)
            screening.report(batch.verdicts, system, batch.pending);
        if (!screening.passes)
            return;
#pragma unroll
        for (int r = 0; r < R; r++) {
            if (batch.nrhs > 0 && number_of(r) < n)
                batch.x.of(system)(number_of(r), 0) = conjugate_if(conjugated, sides[r][0]);
        }
        if (batch.keeps_factors)
            keep();
        if (batch.gives_logdets && lane == 0)
            rule_report_logdet(TYPE_OF<T>, {1, 0, logarithm}, batch.verdicts, system);
    }
};

// A multiprocessor's four schedulers each have a quarter of its registers.
template <class T, int G, int R>
constexpr int RESIDENT_BLOCKS = 4 *
                                std::clamp<int>(512 /
                                                    (R * (G * R + 1 + ROW_PROBES<T>)*sizeof(T) / 4 +
                                                     ROWS_FEWEST_SPARE_REGISTERS),
                                                2, 6) *
                                WARP / THREADS;

template <class T, int G, int R>
__global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS<T, G, R>)
    attempt_in_rows(const Batch<T> batch)
{
    __shared__ Store<T, G * R> stores[THREADS / G];
    Attempt<T, G, R>(batch, stores[threadIdx.x / G]).run();
}

template <class T, int N = 2 * CHOLESKY_THREAD_MAX_N(sizeof(T))>
cudaError_t launch_for_size(const work &w)
{
    if constexpr (N < CHOLESKY_ROWS_MAX_N(IS_SINGLE<T>)) {
        if (w.batch.n > N)
            return launch_for_size<T, 2 * N>(w);
    }
    constexpr int R = sizeof(T) > 8 && N > 8 ? 1 : 2, G = N / R;
    return launch_kernel(attempt_in_rows<T, G, R>, w.launcher,
                         binding(grid_of(blocks_for(w.batch.count, THREADS / G), THREADS)),
                         Batch<T>(w));
}

} // namespace

cudaError_t launch_cholesky_in_rows(const struct work *work)
{
    return for_type(work->launcher.type,
                    [&](auto number) { return launch_for_size<decltype(number)>(*work); });
}
