// The attempt for small systems: either one right-hand side, or the factors alone.
//
// Each of G lanes holds R rows in registers, with b and the probes as further columns. Several rows
// to a lane put more systems in a warp, which then share each shuffle. As in eliminate.cuh, rows
// never move, and a system of under N rows skips the first steps. Issuing instructions bounds it.
#include <algorithm>
#include <utility>

#include "backend/cuda/check/tally.cuh"
#include "backend/cuda/lu/attempts/lanes.cuh"
#include "backend/cuda/lu/batch.cuh"

namespace
{

// For systems of LEAST to COLUMNS rows.
template <int LEAST, int COLUMNS, int LANES, int ROWS>
struct Shape {
    static constexpr int N = COLUMNS, MOST_SKIP = COLUMNS - LEAST, G = LANES, R = ROWS;
};

// Single precision has less room for a margin.
template <class T>
constexpr int PROBES = sizeof(T) == 4   ? 5
                       : sizeof(T) == 8 ? SCREEN_FEW_PROBES
                                        : 2;

template <class T, class S>
constexpr int resident_blocks()
{
    constexpr int held = S::R * (S::N + 1 + PROBES<T>)*sizeof(T) / 4;
    return std::clamp(65536 / WARP_THREADS / (held + ROWS_SPARE_REGISTERS + 4 * S::R), 2, 6);
}

// The high word of a pivot's size, with any sign.
template <class T>
DEVICE unsigned size_word(T value)
{
    if constexpr (IS_COMPLEX<T>)
        return size_word(pivot_size(value));
    else
        return IS_SINGLE<T> ? __float_as_uint(value) : __double2hiint(value);
}

template <class T, class S, bool FACTORS>
class Attempt
{
    using Size = Real<T>;
    static constexpr int N = S::N, G = S::G, R = S::R, P = PROBES<T>;
    // A row's key in the search for a pivot is the high bits of its size, and then its tag.
    static constexpr int TAG_BITS = Lanes<G>::BITS + bits_to_count(R);
    static constexpr unsigned TAG = (1u << TAG_BITS) - 1, WAITING = 0x7fffffffu & ~TAG,
                              ABSENT = TAG + 1;

    const Batch<T> &batch;
    const Lanes<G> lanes;
    const int skip;

    T rows[R][N], b[R], probes[R][P];
    Size sizes[R];
    SizeRange<T> range;
    // WAITING, which masks a key, and then the step at which the row was chosen.
    unsigned states[R];
    // They fall with the row's number or, where LAPACK's order of ties matters, with its position.
    unsigned tags[R];
    int swaps[R];              // of the steps that have this lane's numbers
    unsigned inverse_bits = 0; // the high bits of the largest among the pivots' inverses
    // In a column of zeros, the key of a row that is not waiting can win.
    unsigned least_key = ~0u;

    DEVICE int number_of(int r) const
    {
        return r * G + lanes.lane;
    }

    DEVICE bool has_row(int r) const
    {
        return (r + 1) * G <= N - S::MOST_SKIP || number_of(r) < batch.n;
    }

    DEVICE int row_of(int r) const
    {
        return has_row(r) ? number_of(r) : 0;
    }

    DEVICE bool has_column(int j) const
    {
        return j >= S::MOST_SKIP || j >= skip;
    }

    // With a step of 32 bits, each address takes one instruction.
    struct Line {
        char *first;
        unsigned step;

        DEVICE T &operator[](int j) const
        {
            return *reinterpret_cast<T *>(first + uint64_t(step) * j);
        }
    };

    static DEVICE bool has_short_steps(const Members<T> &operand)
    {
        return operand.first.column_step * sizeof(T) <= UINT32_MAX;
    }

    // The row is opaque, or the first loads of A would be kept for the residual.
    DEVICE Line line_of(const Members<T> &operand, int row) const
    {
        const View<T> matrix = operand.of(lanes.system);
        const unsigned step = unsigned(matrix.column_step * sizeof(T));
        return {reinterpret_cast<char *>(&matrix(opaque(row), 0)) - uint64_t(step) * skip, step};
    }

    DEVICE T element_of(const Line &line, int j) const
    {
        return has_column(j) ? line[j] : T{};
    }

    DEVICE T load_b(int r) const
    {
        return FACTORS ? T{} : batch.b.of(lanes.system)(opaque(row_of(r)), 0);
    }

    DEVICE Size scale_of(int r) const
    {
        return range.is_uneven() ? rule_unit(IS_SINGLE<T>, sizes[r]) : 1;
    }

    DEVICE void load()
    {
#pragma unroll
        for (int r = 0; r < R; r++) {
            const Line line = line_of(batch.a, row_of(r));
#pragma unroll
            for (int j = 0; j < N; j++)
                rows[r][j] = element_of(line, j);
            b[r] = load_b(r);
        }
#pragma unroll
        for (int r = 0; r < R; r++) {
            sizes[r] = 0;
#pragma unroll
            for (int j = 0; j < N; j++)
                sizes[r] += rough_modulus(rows[r][j]);
            range.add(sizes[r]);
            uint32_t seed = screen_seed(number_of(r), sizes[r]);
#pragma unroll
            for (T &entry : probes[r])
                entry = next_probe_entry<T>(seed, sizes[r]);
            states[r] = has_row(r) ? WAITING : ABSENT;
            tags[r] = TAG & ~(FACTORS ? number_of(r) + skip : r << Lanes<G>::BITS | lanes.lane);
        }
        range = {~lanes.largest(~range.least), lanes.largest(range.most)};
        if (!__any_sync(ALL_LANES, range.is_uneven()))
            return;
#pragma unroll
        for (int r = 0; r < R; r++) {
            const Size scale = scale_of(r);
#pragma unroll
            for (T &element : rows[r])
                element = element * scale;
#pragma unroll
            for (T &entry : probes[r])
                entry = entry * scale;
            b[r] = b[r] * scale;
        }
    }

    // One row of each system.
    struct Choice {
        bool is_row[R];
        int from;

        // Right in the lane that holds the row.
        template <class Element>
        DEVICE auto own(Element of_row) const
        {
            auto value = of_row(0);
#pragma unroll
            for (int r = 1; r < R; r++)
                value = pick(is_row[r], of_row(r), value);
            return value;
        }

        template <class Element>
        DEVICE auto shared(Element of_row) const
        {
            return Lanes<G>::fetch(own(of_row), from);
        }

        DEVICE bool is_here() const
        {
            bool found = false;
#pragma unroll
            for (bool is_this : is_row)
                found |= is_this;
            return found;
        }
    };

    DEVICE bool is_waiting(int r) const
    {
        return states[r] == WAITING;
    }

    // The keys nearly always find the largest. Rows that turn out larger still are raised above
    // the others, and the search goes round again.
    DEVICE T find_pivot(int k, Choice &choice, unsigned &best) const
    {
        unsigned keys[R];
#pragma unroll
        for (int r = 0; r < R; r++)
            keys[r] = (size_word(rows[r][k]) & states[r]) | tags[r];
#pragma unroll 1
        for (;;) {
            best = keys[0];
#pragma unroll
            for (int r = 1; r < R; r++)
                best = max(best, keys[r]);
            best = lanes.largest(best);
#pragma unroll
            for (int r = 0; r < R; r++)
                choice.is_row[r] = keys[r] == best;
            choice.from = FACTORS ? lanes.source_where(choice.is_here()) : lanes.source(~best);
            const T pivot = choice.shared([&](int r) { return rows[r][k]; });
            auto is_larger = [&](int r) {
                return is_waiting(r) & (pivot_size(rows[r][k]) > pivot_size(pivot));
            };
            bool is_beaten = false;
#pragma unroll
            for (int r = 0; r < R; r++)
                is_beaten |= is_larger(r);
            if (__builtin_expect(!__any_sync(ALL_LANES, is_beaten), 1))
                return pivot;
#pragma unroll
            for (int r = 0; r < R; r++)
                keys[r] = is_larger(r) ? (best | TAG) + 1 + tags[r] : keys[r];
        }
    }

    template <int k>
    DEVICE void eliminate()
    {
        Choice choice;
        unsigned best;
        const T pivot = find_pivot(k, choice, best), inverse = unguarded_reciprocal(pivot);
        inverse_bits = max(inverse_bits, high_bits(inverse));
        least_key = min(least_key, best);
        if (FACTORS && lanes.lane == k % G)
            swaps[k / G] = TAG & ~best;
        T multipliers[R];
#pragma unroll
        for (int r = 0; r < R; r++) {
            states[r] = choice.is_row[r] ? k : states[r];
            multipliers[r] = pick(is_waiting(r), divide(rows[r][k], pivot, inverse), T{});
            if constexpr (FACTORS) {
                tags[r] = tags[r] == (TAG & ~k) ? best & TAG : tags[r];
                rows[r][k] = pick(is_waiting(r), multipliers[r], rows[r][k]);
            }
        }
        auto update = [&](auto element, T in_pivot_row) {
#pragma unroll
            for (int r = 0; r < R; r++)
                element(r) = subtract_product(element(r), multipliers[r], in_pivot_row);
        };
#pragma unroll
        for (int j = k + 1; j < N + (!FACTORS && k < N - 1); j++) {
            auto element = [&](int r) -> T & { return j < N ? rows[r][j % N] : b[r]; };
            update(element, choice.shared(element));
        }
#pragma unroll
        for (int p = 0; p < (k < N - 1 ? P : 0); p++) {
            auto element = [&](int r) -> T & { return probes[r][p]; };
            update(element, lanes.fetch_roughly(choice.own(element), choice.from));
        }
    }

    // As a loop it is too long for the compiler to unroll.
    template <int... STEPS>
    DEVICE void eliminate(std::integer_sequence<int, STEPS...>)
    {
        ((has_column(STEPS) ? eliminate<STEPS>() : void()), ...);
    }

    DEVICE Choice chosen_at(int k) const
    {
        Choice choice;
#pragma unroll
        for (int r = 0; r < R; r++)
            choice.is_row[r] = states[r] == k;
        choice.from = lanes.source_where(choice.is_here());
        return choice;
    }

    // Every lane gets x(k), and adds the probes' entries to the high bits of the response. Rows
    // that are solved already get updates too, which nothing reads.
    DEVICE T substitute(int k, unsigned &response_bits)
    {
        const Choice choice = chosen_at(k);
        const T pivot = choice.own([&](int r) { return rows[r][k]; });
        const T inverse = unguarded_reciprocal(pivot);
#pragma unroll
        for (int p = 0; p < P; p++) {
            const T own = choice.own([&](int r) { return probes[r][p]; });
            const T solved = lanes.fetch_roughly(own * inverse, choice.from);
            response_bits = max(response_bits, high_bits(solved));
#pragma unroll
            for (int r = 0; r < R; r++)
                probes[r][p] = subtract_product(probes[r][p], rows[r][k], solved);
        }
        const T own = choice.own([&](int r) { return b[r]; });
        const T solved = FACTORS ? T{} : lanes.fetch(divide(own, pivot, inverse), choice.from);
#pragma unroll
        for (int r = 0; r < R; r++)
            b[r] = subtract_product(b[r], rows[r][k], solved);
        return solved;
    }

    // Left of the diagonal, a row holds what it had when each column was eliminated.
    DEVICE float growth() const
    {
        float largest = 0;
#pragma unroll
        for (int r = 0; r < R; r++) {
            Size sum = 0;
#pragma unroll
            for (const T &element : rows[r])
                sum += pivot_size(element);
            largest = larger_size(largest, sum * rough_reciprocal(sizes[r] * scale_of(r)));
        }
        return lanes.largest(largest);
    }

    // A is still in the cache.
    DEVICE void weigh_residual(const T (&x)[R], Size norm_x, Tally<T> &tally) const
    {
        using W = Wide<T>;
        Line lines[R];
        W given[R], residuals[R];
#pragma unroll
        for (int r = 0; r < R; r++) {
            lines[r] = line_of(batch.a, row_of(r));
            residuals[r] = given[r] = convert<W>(load_b(r));
        }
#pragma unroll
        for (int j = 0; j < N; j++) {
            const W factor = convert<W>(lanes.fetch(x[j / G], lanes.source(j % G)));
#pragma unroll
            for (int r = 0; r < R; r++)
                residuals[r] =
                    subtract_product(residuals[r], convert<W>(element_of(lines[r], j)), factor);
        }
#pragma unroll
        for (int r = 0; r < R; r++) {
            if (has_row(r))
                tally.add_residual(residuals[r], given[r], sizes[r], norm_x);
        }
        tally.backward_error = lanes.largest(tally.backward_error);
        tally.residual = lanes.sum_at_least(tally.residual);
    }

    DEVICE void unscale_factors()
    {
        Size scales[R], inverses[R];
#pragma unroll
        for (int r = 0; r < R; r++) {
            scales[r] = scale_of(r);
            inverses[r] = rule_power(IS_SINGLE<T>, -rule_exponent(scales[r]));
        }
#pragma unroll
        for (int k = 0; k < N; k++) {
            const Size scale = chosen_at(k).shared([&](int r) { return scales[r]; });
#pragma unroll
            for (int r = 0; r < R; r++)
                rows[r][k] = rows[r][k] * (inverses[r] * (states[r] > k ? scale : 1));
        }
    }

    DEVICE void store_factors() const
    {
#pragma unroll
        for (int r = 0; r < R; r++) {
            const Line line = line_of(batch.lu, states[r] - skip);
#pragma unroll
            for (int j = 0; j < N; j++) {
                if (has_row(r) && has_column(j))
                    line[j] = rows[r][j];
            }
            const int step = number_of(r) - skip;
            if (step >= 0 && step < batch.n)
                batch.pivots[lanes.system * batch.pivot_stride + step] = swaps[r] - skip + 1;
        }
    }

    DEVICE void store_answer(const T (&own)[R]) const
    {
#pragma unroll
        for (int r = 0; r < R; r++) {
            const int i = number_of(r) - skip;
            if (i >= 0 && i < batch.n)
                batch.x.of(lanes.system)(i, 0) = own[r];
        }
    }

  public:
    DEVICE explicit Attempt(const Batch<T> &work) : batch(work), lanes(work.count), skip(N - work.n)
    {
    }

    DEVICE void run()
    {
        if (batch.has_pointers)
            batch.template prefetch_pointers<G>(lanes.system);
        load();
        eliminate(std::make_integer_sequence<int, N>());
        Tally<T> tally;
        tally.add_response(from_high_bits<Size>(inverse_bits) * range.least_scaled());
        const float grown = FACTORS || !batch.check ? 0 : growth();

        // The lane and the slot that have the number k keep x(k).
        T own[R] = {};
        unsigned response_bits = 0, norm_bits = 0;
#pragma unroll
        for (int k = N - 1; k >= 0; k--) {
            if (!has_column(k) || (FACTORS && !batch.check))
                break;
            own[k / G] = pick(lanes.lane == k % G, substitute(k, response_bits), own[k / G]);
        }
#pragma unroll
        for (int r = 0; r < R; r++)
            norm_bits = max(norm_bits, high_bits(rough_modulus(own[r])));
        const Size norm_x = norm_of_bits<Size>(lanes.largest(norm_bits));
        tally.add_response(from_high_bits<Size>(response_bits));
        // The probes have no residuals. Their rounding errors grow as the rows did.
        tally.add_defect(float(rule_epsilon(IS_SINGLE<T>)) * sqrtf(N) * grown * tally.response);
        if (!FACTORS && batch.check)
            weigh_residual(own, norm_x, tally);

        const bool is_sound = range.is_safe() && least_key >= 2 * ABSENT &&
                              isfinite(tally.response) && isfinite(norm_x) &&
                              has_short_steps(batch.a) && (!FACTORS || has_short_steps(batch.lu));
        const Screening<T> screening(batch, batch.n, P, is_sound, tally.total());
        if (lanes.stores && lanes.lane == 0)
            screening.report(batch.verdicts, lanes.system);
        if (FACTORS && __any_sync(ALL_LANES, range.is_uneven()))
            unscale_factors();
        if (!lanes.stores || !screening.passes)
            return;
        if constexpr (FACTORS)
            store_factors();
        else
            store_answer(own);
    }
};

template <class T, class S, bool FACTORS>
__global__ void __launch_bounds__(WARP_THREADS, resident_blocks<T, S>())
    attempt_in_rows(const Batch<T> batch)
{
    Attempt<T, S, FACTORS>(batch).run();
}

template <class T, class S, class... Larger>
cudaError_t launch_for_size(const work &w)
{
    if constexpr (sizeof...(Larger) > 0) {
        if (w.batch.n > S::N)
            return launch_for_size<T, Larger...>(w);
    }
    auto kernel = attempt_in_rows<T, S, false>;
    if constexpr (S::N <= WARP_MAX_N)
        kernel = w.batch.keeps_factors ? attempt_in_rows<T, S, true> : kernel;
    const int64_t blocks = blocks_for(w.batch.count, WARP_THREADS / WARP * Lanes<S::G>::GROUPS);
    return launch_kernel(kernel, w.launcher, binding(grid_of(blocks, WARP_THREADS)), Batch<T>(w));
}

} // namespace

cudaError_t launch_attempt_in_rows(const struct work *work)
{
    constexpr int LEAST = THREAD_MAX_N + 1;
    return for_type(work->launcher.type, [&](auto number) {
        using T = decltype(number);
        if constexpr (sizeof(T) > 8)
            return launch_for_size<T, Shape<LEAST, 8, 8, 1>, Shape<9, 16, 16, 1>,
                                   Shape<17, 32, 32, 1>>(*work);
        else if constexpr (IS_SINGLE<T>)
            return launch_for_size<T, Shape<LEAST, 8, 4, 2>, Shape<9, 16, 8, 2>,
                                   Shape<17, 32, 16, 2>>(*work);
        else
            return launch_for_size<T, Shape<LEAST, 8, 4, 2>, Shape<9, 12, 4, 3>,
                                   Shape<13, 16, 8, 2>, Shape<17, 20, 10, 2>, Shape<21, 32, 16, 2>,
                                   Shape<33, ROWS_MAX_N, 32, 2>>(*work);
    });
}
