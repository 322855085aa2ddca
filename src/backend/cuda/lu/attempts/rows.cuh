// The attempt for small systems: either one right-hand side, or the factors alone. The probes are
// further columns of the elimination. Issuing instructions bounds it.
#pragma once

#include "backend/cuda/check/tally.cuh"
#include "backend/cuda/lu/attempts/row_elimination.cuh"

template <class T, class S>
using AttemptStore = RowStore<T, S, 1 + ROW_PROBES<T>>;

// Reading A again before the substitution hides the wait, and takes more registers. In these cases
// more resident warps gain more.
template <class T, class S>
constexpr bool READS_LATE = IS_COMPLEX<T> || S::N == 18;

template <class T, class S, bool FACTORS>
class RowAttempt
{
    using Size = Real<T>;
    static constexpr int N = S::N, G = S::G, R = S::R, SIDES = 1 + ROW_PROBES<T>;

    const Batch<T> &batch;
    AttemptStore<T, S> &store;
    const int n, lane, group;
    int64_t system;
    unsigned size_bits[R];
    SizeRange<T> range;
    bool is_scaled;

    // Of a row, a position or an entry of x.
    DEVICE int number_of(int r) const
    {
        return r * G + lane;
    }

    DEVICE bool has_row(int r) const
    {
        return (r + 1) * G <= S::LEAST_N || number_of(r) < n;
    }

    DEVICE int row_of(int r) const
    {
        return has_row(r) ? number_of(r) : 0;
    }

    DEVICE static bool has_short_steps(const Members<T> &operand)
    {
        return operand.first.column_step * sizeof(T) <= UINT32_MAX;
    }

    // With a step of 32 bits, each address takes one instruction.
    DEVICE void load(T (&rows)[R][N], T (&b)[R]) const
    {
        const View<T> a = batch.a.of(system), given = FACTORS ? View<T>{} : batch.b.of(system);
        const unsigned step = unsigned(a.column_step * sizeof(T));
#pragma unroll
        for (int r = 0; r < R; r++) {
            const char *const first = reinterpret_cast<const char *>(&a(row_of(r), 0));
#pragma unroll
            for (int j = 0; j < N; j++)
                rows[r][j] = j < S::LEAST_N || j < n
                                 ? *reinterpret_cast<const T *>(first + uint64_t(step) * j)
                                 : T{};
            b[r] = FACTORS ? T{} : given(row_of(r), 0);
        }
    }

    DEVICE Size scale_of(int r) const
    {
        return is_scaled ? rule_unit(IS_SINGLE<T>, from_high_bits<Size>(size_bits[r])) : 1;
    }

    DEVICE Size least_scaled() const
    {
        return is_scaled ? 1 : range.least_size();
    }

    DEVICE static SizeRange<T> merged(SizeRange<T> own)
    {
        return {~Group<G>::largest(~own.least), Group<G>::largest(own.most)};
    }

    DEVICE static SizeRange<T> range_of_largest(const T (&rows)[R][N])
    {
        SizeRange<T> own;
#pragma unroll
        for (const auto &row : rows)
            own.add(from_high_bits<Size>(row_high_bits<N>(row)));
        return merged(own);
    }

    DEVICE void factor()
    {
        RowElimination<T, S, SIDES, FACTORS> elimination(store, n);
        T b[R];
        load(elimination.rows, b);
#pragma unroll
        for (int r = 0; r < R; r++) {
            Size size = 0;
#pragma unroll
            for (const T &element : elimination.rows[r])
                size += rough_modulus(element);
            range.add(size);
            size_bits[r] = high_bits(size);
            uint32_t seed = seed_of_row(number_of(r), size, elimination.rows[r][0]);
            elimination.sides[r][0] = b[r];
#pragma unroll
            for (int j = 1; j < SIDES; j++)
                elimination.sides[r][j] = next_probe_entry<T>(seed, size);
        }
        range = merged(range);
        is_scaled = range.is_uneven();
        if (__any_sync(ALL_LANES, is_scaled)) {
            // Kept pivots are LAPACK's wherever the rows' largest entries are even.
            if (FACTORS)
                is_scaled &= range_of_largest(elimination.rows).is_uneven();
#pragma unroll
            for (int r = 0; r < R; r++) {
                const Size scale = scale_of(r);
#pragma unroll
                for (T &element : elimination.rows[r])
                    element = element * scale;
#pragma unroll
                for (T &element : elimination.sides[r])
                    element = element * scale;
                // In the place of b.
                if (FACTORS)
                    store.at[N][r * WARP + threadIdx.x % WARP] = from_real<T>(scale);
            }
        }
        elimination.run();
    }

    // Each lane takes the positions that have its numbers. Returns the largest sum along a row of
    // U.
    DEVICE Size substitute(T (&x)[R], Tally<T> &tally) const
    {
        T sides[R][SIDES];
        int places[R];
        Size sums[R] = {};
        unsigned response = 0, inverses = 0, growth = 0;
#pragma unroll
        for (int r = 0; r < R; r++) {
            places[r] = store.places[group][row_of(r)];
#pragma unroll
            for (int j = FACTORS; j < SIDES; j++)
                sides[r][j] = store.at[N + j][places[r]];
        }
#pragma unroll
        for (int last = R - 1; last >= 0; last--) {
            const T pivot = store.at[row_of(last)][places[last]],
                    inverse = unguarded_reciprocal(pivot);
            auto solved = [&](int j) {
                return j == 0 ? divide(sides[last][0], pivot, inverse) : sides[last][j] * inverse;
            };
#pragma unroll 2
            for (int from = last == R - 1 ? n - 1 - last * G : G - 1; from >= (last == 0); from--) {
                T column[R];
#pragma unroll
                for (int r = 0; r <= last; r++) {
                    column[r] =
                        r < last || lane < from ? store.at[last * G + from][places[r]] : T{};
                    sums[r] += FACTORS ? 0 : pivot_size(column[r]);
                }
#pragma unroll
                for (int j = FACTORS; j < SIDES; j++) {
                    const T value =
                        j == 0 ? shuffle<G>(solved(j), from) : shuffle_roughly<G>(solved(j), from);
#pragma unroll
                    for (int r = 0; r <= last; r++)
                        sides[r][j] = subtract_product(sides[r][j], column[r], value);
                }
            }
            x[last] = FACTORS || !has_row(last) ? T{} : solved(0);
#pragma unroll
            for (int j = 1; j < SIDES; j++)
                response = max(response, has_row(last) ? high_bits(solved(j)) : 0);
            inverses = max(inverses, high_bits(inverse));
            growth = max(growth, high_bits(sums[last] + pivot_size(pivot)));
        }
        tally.add_response(from_high_bits<Size>(response));
        tally.add_response(from_high_bits<Size>(inverses) * least_scaled());
        return from_high_bits<Size>(growth);
    }

    DEVICE void weigh_residual(const T (&a)[R][N], const T (&b)[R], const T (&x)[R], Size norm_x,
                               Tally<T> &tally) const
    {
        using W = Wide<T>;
        W residuals[R];
#pragma unroll
        for (int r = 0; r < R; r++)
            residuals[r] = convert<W>(b[r]);
#pragma unroll
        for (int j = 0; j < N; j++) {
            const W factor = convert<W>(shuffle<G>(x[j / G], j));
#pragma unroll
            for (int r = 0; r < R; r++)
                residuals[r] = subtract_product(residuals[r], convert<W>(a[r][j]), factor);
        }
#pragma unroll
        for (int r = 0; r < R; r++) {
            if (has_row(r))
                tally.add_residual(residuals[r], convert<W>(b[r]),
                                   from_high_bits<Size>(size_bits[r]), norm_x);
        }
    }

    DEVICE void store_factors() const
    {
        const View<T> lu = batch.factors.of(system);
        auto scale_at = [&](int position) {
            return larger_part(store.at[N][store.places[group][position]]);
        };
#pragma unroll
        for (int r = 0; r < R; r++) {
            const int i = number_of(r), place = store.places[group][row_of(r)];
            if (!has_row(r))
                continue;
            batch.pivots[system * batch.pivot_stride + i] = store.swaps[group][i] + 1;
            if (is_scaled) {
                const Size unit = 1 / scale_at(i);
#pragma unroll 1
                for (int j = 0; j < n; j++)
                    store.at[j][place] = store.at[j][place] * (i > j ? scale_at(j) * unit : unit);
            }
            T *element = &lu(i, 0);
#pragma unroll 4
            for (int j = 0; j < n; j++, element += lu.column_step)
                *element = store.at[j][place];
        }
    }

  public:
    DEVICE RowAttempt(const Batch<T> &work, AttemptStore<T, S> &memory)
        : batch(work), store(memory), n(work.n), lane(threadIdx.x % G),
          group(threadIdx.x % WARP / G)
    {
    }

    DEVICE void run()
    {
        const int64_t own = int64_t(blockIdx.x) * (blockDim.x / G) + threadIdx.x / G;
        system = min(own, batch.count - 1);
        if (G < 16 && batch.has_pointers)
            batch.template prefetch_pointers<G>();
        factor();

        // A is still in the cache.
        T a[R][N], b[R], x[R];
        const bool has_residual = !FACTORS && batch.check;
        if (has_residual && !READS_LATE<T, S>)
            load(a, b);
        Tally<T> tally;
        const float growth = substitute(x, tally) * rough_reciprocal(least_scaled());
        unsigned norm_bits = 0;
#pragma unroll
        for (const T &entry : x)
            norm_bits = max(norm_bits, high_bits(rough_modulus(entry)));
        const Size norm_x = FACTORS ? 0 : norm_of_bits<Size>(Group<G>::largest(norm_bits));
        if (has_residual && READS_LATE<T, S>)
            load(a, b);
        if (has_residual)
            weigh_residual(a, b, x, norm_x, tally);
        // The probes have no residuals. Their rounding errors grow as the rows of U did.
        tally.add_defect(FACTORS ? 0 : growth);
        tally.template merge_lanes<G>();
        evidence seen = tally.total();
        seen.defect *= float(rule_epsilon(IS_SINGLE<T>)) * seen.response;

        const bool is_sound = range.is_safe() && isfinite(seen.response) && isfinite(norm_x) &&
                              has_short_steps(batch.a);
        const Screening<T> screening(batch, n, ROW_PROBES<T>, is_sound, seen);
        if (own >= batch.count)
            return;
        if (lane == 0)
            screening.report(batch.verdicts, system, batch.pending);
        if (FACTORS && screening.passes)
            store_factors();
        const View<T> answer = FACTORS ? View<T>{} : batch.x.of(system);
#pragma unroll
        for (int r = 0; r < R; r++) {
            if (!FACTORS && screening.passes && has_row(r))
                answer(number_of(r), 0) = x[r];
        }
    }
};
