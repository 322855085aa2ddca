// The attempt with given factors and one right-hand side. It reads the factors and A once each, and
// memory bandwidth bounds it.
//
// A system gets a few lanes, a warp or a block, and keeps its columns in shared memory. The first G
// threads solve a triangle of G rows by shuffles, and then each thread updates a row below it.
//
// The probes are needed before A has been read. So they suppose that its rows are even, and where
// the pivots or A tell otherwise, they are solved for after a first reading. A system that
// just misses the screen gets more probes, since its examination would take as long as the batch.
#include <algorithm>

#include "backend/cuda/check/tally.cuh"
#include "backend/cuda/lu/attempts/sizes.h"
#include "backend/cuda/lu/eliminate.cuh"
#include "backend/cuda/lu/system.cuh"

namespace
{

// Beyond these binary logarithms of the ratios of pivots and of rows, rows count as uneven.
constexpr int EVEN_PIVOTS = 10, EVEN_ROWS = 3;

template <class T, int G, int C>
class Attempt
{
    using R = Real<T>;
    using W = Wide<T>;
    static constexpr int RUN = G < 16 ? G : sizeof(T) > 8 ? 8 : 16;

    // A row of x and the probes.
    struct alignas(C > 1 ? 16 : sizeof(T)) Entry {
        T at[C];
    };

    const Batch<T> &batch;
    const int n, threads, thread;
    int64_t system;
    bool stores;
    Entry *entries, *answers; // the second is another only where the solve ends with the swaps
    R *weights;               // of the probes' rows
    uint32_t *seeds;
    int *pivots, *positions;

    DEVICE void sync() const
    {
        if (threads > WARP)
            __syncthreads();
        else
            __syncwarp();
    }

    DEVICE unsigned largest(unsigned value) const
    {
        __shared__ unsigned of_warps[RESOLVE_MAX_THREADS / WARP];
        value = Group<G>::largest(value);
        if (threads <= WARP)
            return value;
        if (thread % WARP == 0)
            of_warps[thread / WARP] = value;
        __syncthreads();
        value = warp_largest(of_warps[min(thread % WARP, threads / WARP - 1)]);
        __syncthreads();
        return value;
    }

    DEVICE SizeRange<T> merged(SizeRange<T> range) const
    {
        return {~largest(~range.least), largest(range.most)};
    }

    static DEVICE int spread(SizeRange<T> range)
    {
        return rule_exponent(range.greatest_size()) - rule_exponent(range.least_size());
    }

    template <class Visit>
    DEVICE void for_rows(Visit visit) const
    {
#pragma unroll 1
        for (int i = thread; i < n; i += threads)
            visit(i);
    }

    // With a conjugated right-hand side and answer, the matrices need not be.
    DEVICE T plain(T value) const
    {
        return batch.conjugated ? conjugate(value) : value;
    }

    DEVICE Entry sides_of(int i) const
    {
        Entry sides = {{plain(batch.b.of(system)(i, 0))}};
        uint32_t seed = seeds[i];
#pragma unroll
        for (int c = 1; c < C; c++)
            sides.at[c] = next_probe_entry<T>(seed, weights[i]);
        return sides;
    }

    // A small system would otherwise wait for memory at each stage.
    DEVICE void prefetch_lines(int i) const
    {
        auto fetch = [&](View<T> matrix) {
            const T *const line = matrix.data + i * max(matrix.row_step, matrix.column_step);
#pragma unroll
            for (int k = 0; k < G; k += 64 / sizeof(T))
                prefetch_to_l2(line + min(k, n - 1));
        };
        fetch(batch.factors.of(system));
        if (batch.has_a)
            fetch(batch.a.of(system));
    }

    // Returns the range of the pivots' sizes. It ends in a NaN if a swap is out of range.
    DEVICE SizeRange<T> take_pivots() const
    {
        const View<T> lu = batch.factors.of(system);
        SizeRange<T> range;
        for_rows([&](int i) {
            prefetch(&batch.b.of(system)(i, 0));
            if (n <= WARP_MAX_N)
                prefetch_lines(i);
            const int pivot = batch.pivots[system * batch.pivot_stride + i] - 1;
            const R size = pivot_size(lu(i, i));
            const bool is_valid = pivot >= 0 && pivot < n;
            pivots[i] = is_valid ? pivot : i;
            range.add(is_valid ? size : NAN);
            seeds[i] = screen_seed(i, size);
            weights[i] = 1;
        });
        sync();
        for_rows([&](int i) {
            int position = i;
#pragma unroll 8
            for (int k = 0; k < n; k++)
                position = follow_swap(position, k, pivots[k]);
            positions[i] = position;
        });
        return merged(range);
    }

    template <bool DIVIDES>
    DEVICE void solve_corner(const View<T> corner, int size, Entry *column, int direction) const
    {
        const int row = min(thread, size - 1);
        const T diagonal = DIVIDES ? corner(row, row) : T{},
                inverse = unguarded_reciprocal(diagonal);
        Entry own = column[row * direction];
        auto solved = [&](int c) {
            return !DIVIDES ? own.at[c]
                   : c == 0 ? divide(own.at[c], diagonal, inverse)
                            : own.at[c] * inverse;
        };
#pragma unroll 1
        for (int left = 0; left < size - 1; left += RUN) {
            T factors[RUN];
            const T *element = &corner(row, left);
#pragma unroll
            for (int k = 0; k < RUN; k++, element += corner.column_step)
                factors[k] = left + k < row ? *element : T{};
#pragma unroll
            for (int k = 0; k < RUN; k++) {
                if (k > 0 && left + k >= size - 1)
                    break;
#pragma unroll
                for (int c = 0; c < C; c++)
                    own.at[c] =
                        subtract_product(own.at[c], factors[k], shuffle<G>(solved(c), left + k));
            }
        }
#pragma unroll
        for (int c = 0; c < C; c++)
            own.at[c] = solved(c);
        __syncwarp();
        if (thread < size)
            column[row * direction] = own;
    }

    DEVICE void solve_lower(const View<T> matrix, bool divides, Entry *column, int direction) const
    {
        const bool solves_corners = threads <= WARP || uniform_warp() == 0;
#pragma unroll 1
        for (int top = 0; top < n; top += G) {
            Entry *const solved = column + top * direction;
            if (solves_corners && divides)
                solve_corner<true>(matrix.at(top, top), min(G, n - top), solved, direction);
            else if (solves_corners)
                solve_corner<false>(matrix.at(top, top), min(G, n - top), solved, direction);
            sync();
#pragma unroll 1
            for (int i = top + G + thread; G == WARP && i < n; i += threads) {
                const T *element = &matrix(i, top);
                Entry own = column[i * direction];
#pragma unroll 1
                for (int left = 0; left < G; left += RUN) {
                    T factors[RUN];
#pragma unroll
                    for (int k = 0; k < RUN; k++, element += matrix.column_step)
                        factors[k] = *element;
#pragma unroll
                    for (int k = 0; k < RUN; k++) {
                        const Entry above = solved[(left + k) * direction];
#pragma unroll
                        for (int c = 0; c < C; c++)
                            own.at[c] = subtract_product(own.at[c], factors[k], above.at[c]);
                    }
                }
                column[i * direction] = own;
            }
            sync();
        }
    }

    DEVICE void solve() const
    {
        const View<T> lu = batch.factors.of(system);
        for_rows([&](int i) { entries[batch.transposed ? i : positions[i]] = sides_of(i); });
        sync();
        // Read from its far corner, the upper triangle is a lower one.
#pragma unroll 1
        for (int direction = 1; direction >= -1; direction -= 2) {
            const int first = direction > 0 ? 0 : n - 1;
            solve_lower({&lu(first, first), direction * lu.row_step, direction * lu.column_step},
                        (direction > 0) == batch.transposed, entries + first, direction);
        }
        if (batch.transposed)
            for_rows([&](int i) { answers[i] = entries[positions[i]]; });
        sync();
    }

    DEVICE R weigh_answers(unsigned &response) const
    {
        unsigned norm = 0;
        response = 0;
        for_rows([&](int i) {
            const Entry own = answers[i];
            norm = max(norm, high_bits(rough_modulus(own.at[0])));
#pragma unroll
            for (int c = 1; c < C; c++)
                response = max(response, high_bits(own.at[c]));
        });
        response = largest(response);
        return norm_of_bits<R>(largest(norm));
    }

    // Returns the range of the rows' sizes, and leaves those as the weights.
    DEVICE SizeRange<T> weigh_residuals(R norm_x, Tally<T> &tally) const
    {
        const View<T> a = batch.a.of(system);
        SizeRange<T> range;
        for_rows([&](int i) {
            Entry left_over = sides_of(i);
            const W given = convert<W>(left_over.at[0]);
            W residual = given;
            R size = 0;
            const T *element = &a(i, 0);
#pragma unroll 1
            for (int left = 0; left < n; left += RUN) {
                T row[RUN];
#pragma unroll
                for (int k = 0; k < RUN; k++, element += a.column_step)
                    row[k] = left + k < n ? *element : T{};
#pragma unroll
                for (int k = 0; k < RUN; k++) {
                    if (k % 4 == 0 && left + k >= n)
                        break;
                    size += rough_modulus(row[k]);
                    const Entry answer = answers[min(left + k, n - 1)];
                    residual =
                        subtract_product(residual, convert<W>(row[k]), convert<W>(answer.at[0]));
#pragma unroll
                    for (int c = 1; c < C; c++)
                        left_over.at[c] = subtract_product(left_over.at[c], row[k], answer.at[c]);
                }
            }
            float defect = 0;
#pragma unroll
            for (int c = 1; c < C; c++)
                defect = larger_size(
                    defect, size_times(convert<W>(left_over.at[c]), rough_reciprocal(weights[i])));
            tally.add_defect(defect);
            tally.add_residual(residual, given, size, norm_x);
            range.add(size);
            weights[i] = size;
        });
        return merged(range);
    }

    DEVICE evidence merged(Tally<T> tally) const
    {
        if (threads > WARP)
            tally.template merge_block<RESOLVE_MAX_THREADS / WARP>();
        else
            tally.template merge_lanes<G>();
        return tally.total();
    }

    // Each round has other probes, and the same x.
    static DEVICE evidence with_earlier(evidence seen, const evidence &earlier)
    {
        seen.response = larger_size(seen.response, earlier.response);
        seen.defect = larger_size(seen.defect, earlier.defect);
        return seen;
    }

    // Whether only the margin of so few probes is in the way.
    DEVICE bool wants_more(int probes, bool is_sound, const evidence &seen) const
    {
        constexpr int MOST = RESOLVE_PROBE_ROUNDS * (C - 1);
        return probes < MOST && !Screening<T>(batch, n, probes, is_sound, seen).passes &&
               Screening<T>(batch, n, MOST, is_sound, seen).passes;
    }

  public:
    DEVICE Attempt(const Batch<T> &work, int team, int bytes)
        : batch(work), n(work.n), threads(G < WARP ? G : team), thread(threadIdx.x % threads),
          system(int64_t(blockIdx.x) * (blockDim.x / threads) + threadIdx.x / threads),
          stores(system < work.count)
    {
        system = min(system, work.count - 1);
        entries = reinterpret_cast<Entry *>(dynamic_shared<char>() + threadIdx.x / threads * bytes);
        answers = entries + (work.transposed ? n : 0);
        weights = reinterpret_cast<R *>(answers + n);
        seeds = reinterpret_cast<uint32_t *>(weights + n);
        pivots = reinterpret_cast<int *>(seeds + n);
        positions = pivots + n;
    }

    DEVICE void run()
    {
        const SizeRange<T> diagonal = take_pivots();
        bool is_uneven = C > 1 && spread(diagonal) > EVEN_PIVOTS, is_sound = false;
        SizeRange<T> rows = {high_bits(R(1)), high_bits(R(1))};
        evidence seen = {};
        int probes = 0;
        // Systems that share a warp go round together.
#pragma unroll 1
        for (bool is_first = true;; is_first = false) {
            R norm_x = 0;
            unsigned response = 0;
            if (!is_first || __any_sync(ALL_LANES, !is_uneven)) {
                solve();
                norm_x = weigh_answers(response);
            }
            Tally<T> tally;
            if (batch.has_a)
                rows = weigh_residuals(norm_x, tally);
            is_uneven |= C > 1 && spread(rows) > EVEN_ROWS;
            if (is_first && __any_sync(ALL_LANES, is_uneven)) {
                if (!is_uneven)
                    for_rows([&](int i) { weights[i] = 1; });
                sync();
                continue;
            }
            // Even weights stand for the greatest size, which overstates the response a little.
            tally.add_response(from_high_bits<R>(response) *
                               double(is_uneven ? 1 : rows.greatest_size()));
            tally.add_response(rows.least_size() * rough_reciprocal(diagonal.least_size()));
            seen = with_earlier(merged(tally), seen);
            probes += C - 1;
            is_sound = rows.is_safe() &&
                       screen_is_in_range(IS_SINGLE<T>, diagonal.greatest_size()) &&
                       isfinite(norm_x);
            if (G < WARP || C == 1 || !__any_sync(ALL_LANES, wants_more(probes, is_sound, seen)))
                break;
            is_uneven = true;
            for_rows([&](int i) { seeds[i] = screen_seed(i, seeds[i]); });
            sync();
        }

        const Screening<T> screening(batch, n, probes, is_sound, seen);
        if (stores && screening.passes)
            for_rows([&](int i) { batch.x.of(system)(i, 0) = plain(answers[i].at[0]); });
        if (stores && thread == 0)
            screening.report(batch.verdicts, system, batch.pending);
    }
};

template <class T, int G, int C>
__global__ void __launch_bounds__(G < WARP ? 2 * WARP : RESOLVE_MAX_THREADS, G < WARP ? 12 : 1)
    attempt_from_factors(const Batch<T> batch, const int team, const int bytes)
{
    Attempt<T, G, C>(batch, team, bytes).run();
}

template <class T, int G, int C>
cudaError_t launch_teams_of(const work &w)
{
    int team = G;
    while (G == WARP && 2 * team <= std::min<int>(w.batch.n, RESOLVE_MAX_THREADS) &&
           w.batch.count * team < RESOLVE_THREADS_WANTED * w.card.multiprocessors)
        team *= 2;
    const int bytes = int(lu_resolve_bytes(sizeof(T), w.batch.n, w.batch.check,
                                           w.batch.transpose != GPUSOLVE_NO_TRANSPOSE));
    const int teams = team > WARP || 2 * bytes > card_shared_room(&w.card) ? 1 : 2 * WARP / team;
    launch shape = binding(grid_of(blocks_for(w.batch.count, teams), teams * team));
    shape.shared_bytes = teams * bytes;
    return launch_kernel(attempt_from_factors<T, G, C>, w.launcher, shape, Batch<T>(w), team,
                         bytes);
}

template <class T, int C, int G = 4>
cudaError_t launch_for_size(const work &w)
{
    if constexpr (G < WARP) {
        if (w.batch.n > G)
            return launch_for_size<T, C, 2 * G>(w);
    }
    return launch_teams_of<T, G, C>(w);
}

} // namespace

cudaError_t launch_attempt_from_factors(const struct work *work)
{
    return for_type(work->launcher.type, [&](auto number) {
        using T = decltype(number);
        constexpr int SHORT = 1 + LU_RESOLVE_PROBES(sizeof(T), false),
                      TALL = 1 + LU_RESOLVE_PROBES(sizeof(T), true);
        return !work->batch.check            ? launch_for_size<T, 1>(*work)
               : work->batch.n <= WARP_MAX_N ? launch_for_size<T, SHORT>(*work)
                                             : launch_teams_of<T, WARP, TALL>(*work);
    });
}
