// Everything for one system of n <= 32: factor or take factors, solve any number of right-hand
// sides, measure the backward error, refine, and find the condition number.
//
// A thread holds a row while factoring, an element while solving one right-hand side, a column
// while solving many, and a row of the inverse for the condition number, which is therefore exact.
// A group of 1 to 32 lanes holds a system, with A and its factors in shared memory. Shuffles and
// shared-memory loads bound it.
//
// A method M has IS_HERMITIAN, and these functions of a WarpSystem: load_matrix; factor, given each
// lane's row of A and its high bits; take_factors; and give_factors, given what A says of the
// status.
#pragma once

#include <algorithm>

#include "backend/cuda/check/columns.cuh"
#include "backend/cuda/check/logdet.cuh"
#include "backend/cuda/check/residual.cuh"
#include "backend/cuda/check/tally.cuh"
#include "backend/cuda/runtime/group.cuh"

// Indexed [column][row]. The padding spreads a row over the banks and keeps columns aligned.
template <class T, int G>
using WarpTile = T[G][G < 8 ? G : G + 16 / sizeof(T)];

template <class T, int G>
struct alignas(16) Shared {
    WarpTile<T, G> a, lu; // the rows of A are in their units
    T inverse[G], aim[G];
    double row_weight[G];
    int source[G];
};

template <class T, int G>
constexpr int BLOCK_THREADS = G <= 8    ? 128
                              : G == 16 ? 64
                                        : 32;

// Here a fifth block gains more than its few spilt registers cost. 0 leaves it open.
template <class T, int G>
constexpr int RESIDENT_BLOCKS = G == 4 && sizeof(T) <= 8 ? 5 : 0;

// From so many right-hand sides on, each lane solves one.
template <int G>
constexpr int ABREAST_LEAST = G < 8 ? 2 : G / 4;

template <class T, int G>
struct WarpSystem {
    const Batch<T> &batch;
    const Group<G> group;
    Shared<T, G> &shared;

    int position; // where this lane's row stands in the factors
    int source;   // the row that stands at this lane's position
    int swapped;  // the position that step `lane` swapped with
    Real<T> scale = 1;
    float asymmetry = 0;
    bool matrix_finite = true;

    // Lanes run along whichever direction is contiguous in memory.
    template <class Visit>
    DEVICE void for_each_element(const Members<T> &view, WarpTile<T, G> &tile, Visit visit) const
    {
        bool by_rows = view.first.row_step != 1;
        View<T> lines = view.of(group.system).transposed_if(by_rows);
        T *element = &lines(group.row(), -group.skip);
        T *cell = by_rows ? &tile[group.lane][0] : &tile[0][group.lane];
        int cell_step = by_rows ? 1 : sizeof tile[0] / sizeof(T);
#pragma unroll
        for (int k = 0; k < G; k++, element += lines.column_step, cell += cell_step)
            visit(*cell, element, k >= group.skip && group.has_row());
    }

    DEVICE void load(const Members<T> &view, WarpTile<T, G> &tile) const
    {
        // All loads are issued before the first store waits for one.
        T line[G];
        int k = 0;
        for_each_element(view, tile, [&](T &, const T *element, bool inside) {
            line[k++] = inside ? *element : T{};
        });
        k = 0;
        for_each_element(view, tile, [&](T &cell, const T *, bool) {
            cell = batch.conjugated ? conjugate(line[k]) : line[k];
            k++;
        });
        __syncwarp();
    }
};

// Without ABREAST it takes them one at a time.
template <class T, int G, class M, bool ABREAST>
class Solver : WarpSystem<T, G>
{
    using Base = WarpSystem<T, G>;
    using Base::batch, Base::group, Base::shared, Base::position, Base::source, Base::scale,
        Base::asymmetry, Base::matrix_finite;
    using R = Real<T>;
    static constexpr bool SINGLE = IS_SINGLE<T>;

    R unit = 1;
    float error_of_logdet = 0;
    double row_size = 0, column_weight = 1, half_weight = 1;
    conditioning matrix = {0, 1, false};

    DEVICE bool transposed() const
    {
        return !M::IS_HERMITIAN && batch.transposed;
    }

    DEVICE bool lower_has_diagonal() const
    {
        return M::IS_HERMITIAN || batch.transposed;
    }

    // The factors may then be another matrix's.
    DEVICE bool is_given() const
    {
        return batch.factored || (M::IS_HERMITIAN && asymmetry > rule_error_bound(SINGLE, batch.n));
    }

    DEVICE bool balances_columns() const
    {
        return transposed();
    }

    DEVICE void weigh(const T (&row)[G], R largest)
    {
        unit = rule_unit(SINGLE, largest);
#pragma unroll
        for (int j = 0; j < G; j++)
            row_size += modulus(shared.a[j][group.lane] = row[j] * unit);
        __syncwarp();
        if (batch.factored || M::IS_HERMITIAN)
            half_weight = rule_half_weight(1 / group.worst(group.has_row() ? unit : 0),
                                           group.worst(group.has_row() ? 1.0 / unit : 0));
        if (!balances_columns())
            return;
        column_weight = 0;
        const double reciprocal_size = 1 / row_size;
        for (int k = group.skip; k < G; k++)
            column_weight += modulus(shared.a[group.lane][k]) * shuffle<G>(reciprocal_size, k);
        matrix.spread = fmax(1.0, group.worst(group.has_row() ? 1 / column_weight : 0));
    }

    DEVICE void take_matrix(T (&row)[G])
    {
        M::load_matrix(*this);
#pragma unroll
        for (int j = 0; j < G; j++)
            row[j] = shared.a[j][group.lane];
        const unsigned bits = row_high_bits<G>(row);
        matrix_finite = !group.any(!isfinite(from_high_bits<R>(bits)));
        if (batch.check)
            weigh(row, from_high_bits<R>(bits));
        if (!batch.factored)
            M::factor(*this, row, bits);
    }

    // Lane i gives element i of the right-hand side and gets element i of the answer. The tile
    // holds op(LU), so after a transposition the diagonal belongs to the lower triangle.
    DEVICE T substitute(T value) const
    {
        const int lane = group.lane;
        const T diagonal = shared.lu[lane][lane], inverse = shared.inverse[lane];
        if (!transposed())
            value = shuffle<G>(value, source);
#pragma unroll 4
        for (int k = group.skip; k < G; k++) {
            if (lower_has_diagonal() && lane == k)
                value = divide(value, diagonal, inverse);
            T updated = subtract_product(value, shared.lu[k][lane], shuffle<G>(value, k));
            value = lane > k ? updated : value;
        }
#pragma unroll 4
        for (int k = G - 1; k >= group.skip; k--) {
            T quotient = divide(value, diagonal, inverse);
            value = !transposed() && lane == k ? quotient : value;
            T updated = subtract_product(value, shared.lu[k][lane], shuffle<G>(value, k));
            value = lane < k ? updated : value;
        }
        if (transposed())
            value = shuffle<G>(value, position);
        return group.has_row() ? value : T{};
    }

    // Takes this row from the checks' units to those of a solve with the factors.
    DEVICE double weight_of_row() const
    {
        return double(scale) / unit * half_weight;
    }

    DEVICE T apply_inverse(T value) const
    {
        return scaled(substitute(scaled(value, weight_of_row())), 1 / half_weight);
    }

    template <bool TWOFOLD>
    DEVICE T subtract_products(T b, T x) const
    {
        using W = Wide<T>;
        ProductSum<T, TWOFOLD> sum = {};
#pragma unroll 4
        for (int k = group.skip; k < G; k++)
            sum.subtract(convert<W>(shared.a[k][group.lane]), convert<W>(shuffle<G>(x, k)));
        return sum.plus(b);
    }

    DEVICE T residual_of(T b, T x, bool precisely) const
    {
        return precisely && !SINGLE ? subtract_products<true>(b, x)
                                    : subtract_products<false>(b, x);
    }

    DEVICE norms norms_of(T x) const
    {
        const double size = modulus(x), plain = group.worst(size);
        return {plain, balances_columns() ? group.worst(size * column_weight) : plain};
    }

    DEVICE double defect_of(T residual) const
    {
        return group.worst(group.has_row() ? modulus(residual) / row_size : 0);
    }

    // Lane j forms row j of the inverse of the factors. Returns its norm, balanced.
    DEVICE double invert(T (&row)[G]) const
    {
        shared.row_weight[transposed() ? group.lane : position] = weight_of_row() * row_size;
        __syncwarp();
        const double weight = transposed() ? shuffle<G>(column_weight, source) : column_weight;
        const T start = from_real<T>(weight / half_weight);
#pragma unroll
        for (int k = 0; k < G; k++) {
            row[k] = k == group.lane ? start : T{};
            if (k < group.skip)
                continue;
#pragma unroll
            for (int i = 0; i < k; i++)
                row[k] = subtract_product(row[k], shared.lu[k][i], row[i]);
            if (!transposed())
                row[k] = row[k] * shared.inverse[k];
        }
        double sum = 0;
#pragma unroll
        for (int k = G - 1; k >= 0; k--) {
            if (k < group.skip)
                break;
#pragma unroll
            for (int i = G - 1; i > k; i--)
                row[k] = subtract_product(row[k], shared.lu[k][i], row[i]);
            if (lower_has_diagonal())
                row[k] = row[k] * shared.inverse[k];
            sum += shared.row_weight[k] * modulus(row[k]);
        }
        return group.has_row() ? sum : 0;
    }

    // The condition is that of the factors. It is A's too if they solve the probe, or refinement
    // does. The groups of a warp go round together for as long as one of them has to.
    DEVICE void try_probe(T probe, bool going)
    {
        T answer = apply_inverse(probe);
        double last = INFINITY;
#pragma unroll 1
        for (int steps = 0; __any_sync(ALL_LANES, going); steps++) {
            const T residual = residual_of(probe, answer, steps > 0);
            if (steps == 0) {
                const double defect = defect_of(residual);
                if (!M::IS_HERMITIAN && batch.gives_logdets)
                    error_of_logdet = rule_error_of_logdet(SINGLE, batch.n, going ? defect : 0,
                                                           norms_of(answer).weighted);
                matrix.is_trusted |= going && rule_probe_passes_at_once(SINGLE, is_given(),
                                                                        matrix.condition, defect);
                going &= !matrix.is_trusted && isfinite(defect);
                continue;
            }
            const T step = apply_inverse(residual);
            answer = answer + step;
            const double change = norms_of(step).weighted, size = norms_of(answer).weighted;
            going &= change < last / 2;
            if (going && change / size <= rule_probe_limit(SINGLE, is_given())) {
                matrix.condition = fmax(matrix.condition, size);
                matrix.is_trusted = true;
            }
            going &= !matrix.is_trusted && steps < RULE_MAX_REFINEMENTS;
            last = change;
        }
    }

    DEVICE void examine_matrix(T (&row)[G])
    {
        const double norm = invert(row);
        matrix.condition = group.worst(norm);
        const bool is_probed = batch_has_residuals(&batch, batch.nrhs);
        const bool is_regular = !rule_is_singular(SINGLE, batch.n, matrix.condition, is_probed);
        const bool wants_probe =
            is_regular && is_probed &&
            (batch.factored || M::IS_HERMITIAN || batch.gives_logdets ||
             !rule_probe_is_needless(SINGLE, IS_COMPLEX<T>, batch.n, matrix.condition));
        matrix.is_trusted = is_regular && !wants_probe;
        if (!__any_sync(ALL_LANES, wants_probe))
            return;
        const int worst_lane = group.lane_where(norm == matrix.condition || !is_regular);
        if (worst_lane == threadIdx.x % WARP) {
#pragma unroll
            for (int k = 0; k < G; k++)
                shared.aim[k] = row[k];
        }
        __syncwarp();
        const T aim = shared.aim[transposed() ? group.lane : position];
        try_probe(group.has_row() ? aimed_probe(aim, group.row(), 1, row_size) : T{}, wants_probe);
    }

    DEVICE T check_and_refine(T b, T x, bool going, refinement &worst) const
    {
        refinement column = rule_begin_refinement();
#pragma unroll 1
        for (bool precisely = SINGLE || batch.refine;; precisely = true) {
            norms size = norms_of(x);
            const double factor = rule_magnification(SINGLE, size.plain);
            size = {size.plain * factor, size.weighted * factor};
            const T residual =
                residual_of(magnified(b, unit, factor), scaled(x, factor), precisely);
            const double error =
                group.worst(group.has_row() ? row_backward_error(residual, b, unit, row_size,
                                                                 factor, size.plain)
                                            : 0);
            if (going)
                rule_judge(SINGLE, batch.n, batch.refine, &matrix, error, precisely, &column);
            going &= column.goes_on;
            if (!__any_sync(ALL_LANES, going))
                break;
            // Only a precise residual is solved for a correction.
            if (!precisely)
                continue;
            const T step = apply_inverse(residual);
            const norms change = norms_of(step);
            const double defect = defect_of(subtract_products<false>(residual, step));
            if (going && rule_takes_step(SINGLE, &matrix, change, defect, size, &column))
                x = x + scaled(step, 1 / factor);
        }
        rule_keep_worst(&worst, &column);
        return x;
    }

    // A column that one lane holds, in the order of the factors.
    DEVICE void substitute_alone(T (&x)[G]) const
    {
#pragma unroll
        for (int k = 0; k < G; k++) {
            if (k < group.skip)
                continue;
            if (M::IS_HERMITIAN)
                x[k] = x[k] * real_part(shared.inverse[k]);
#pragma unroll
            for (int i = k + 1; i < G; i++)
                x[i] = subtract_product(x[i], shared.lu[k][i], x[k]);
        }
#pragma unroll
        for (int k = G - 1; k >= 0; k--) {
            if (k < group.skip)
                break;
            x[k] = divide(x[k], shared.lu[k][k], shared.inverse[k]);
#pragma unroll
            for (int i = 0; i < k; i++)
                x[i] = subtract_product(x[i], shared.lu[k][i], x[k]);
        }
    }

    // Whether such a column needs no refinement. The norm of x must be in the screen's range.
    DEVICE bool judge_alone(const T (&x)[G], const Sides<T> &b, int64_t j, refinement &column) const
    {
        using W = Wide<T>;
        unsigned bits = 0;
#pragma unroll
        for (int k = 0; k < G; k++)
            bits = max(bits, k < group.skip ? 0 : high_bits(rough_modulus(x[k])));
        const R norm_x = norm_of_bits<R>(bits);
        Tally<T> tally;
#pragma unroll 1
        for (int i = group.skip; i < G; i++) {
            const W given = convert<W>(b(i - group.skip, j));
            const double row_unit = shuffle<G>(unit, i);
            W residual = given * row_unit;
#pragma unroll
            for (int k = 0; k < G; k++) {
                if (2 * k >= G || k >= group.skip)
                    residual =
                        subtract_product(residual, convert<W>(shared.a[k][i]), convert<W>(x[k]));
            }
            tally.add_residual(residual, given, shuffle<G>(row_size, i), norm_x, row_unit);
        }
        rule_judge(SINGLE, batch.n, false, &matrix, tally.backward_error, SINGLE, &column);
        return !column.goes_on && isfinite(tally.backward_error);
    }

    // No other lane writes these lines, so it pays to write them in few wide words.
    DEVICE void store_alone(const T (&x)[G], const View<T> &to) const
    {
        constexpr int WIDTH = G * sizeof(T) < 16 ? 1 : 16 / sizeof(T);
        using Word = Packed<T, WIDTH>;
        const bool is_packed = to.row_step == 1 && Word::fits(to.data) && group.skip % WIDTH == 0;
#pragma unroll
        for (int k = 0; k < G; k += WIDTH) {
            Word word;
#pragma unroll
            for (int i = 0; i < WIDTH; i++) {
                word.at[i] = x[k + i];
                if (!is_packed && k + i >= group.skip)
                    to(k + i, 0) = x[k + i];
            }
            if (is_packed && k >= group.skip)
                reinterpret_cast<Word &>(to.data[k]) = word;
        }
    }

    // Each lane solves one of the columns from `first`. Returns those that are left to do.
    DEVICE unsigned solve_abreast(T (&x)[G], int64_t first, refinement &worst) const
    {
        const bool has_column = first + group.lane < batch.nrhs;
        const int64_t column = has_column ? first + group.lane : first;
        const Sides<T> b = batch.sides(group.system);
#pragma unroll
        for (int k = 0; k < G; k++) {
            const int from = shared.source[k];
            x[k] = b(max(from - group.skip, 0), column) * shuffle<G>(scale, from);
        }
        substitute_alone(x);
        bool is_done = true;
#pragma unroll
        for (int k = 0; k < G; k++)
            is_done &= k < group.skip || is_finite(x[k]);
        refinement state = rule_begin_refinement();
        if (batch.check)
            is_done &= judge_alone(x, b, column, state);
        // B may be X.
        __syncwarp();
        if (is_done && has_column && batch.check)
            rule_keep_worst(&worst, &state);
        if (is_done && has_column && group.present)
            store_alone(x, batch.x.of(group.system).at(-group.skip, column));
        return __ballot_sync(ALL_LANES, has_column && !is_done);
    }

    DEVICE void write_logdet(T diagonal, gpusolve_status of_a) const
    {
        const Logarithm term = group.has_row()
                                   ? logarithm_of(diagonal, scale, this->swapped != group.lane)
                                   : Logarithm{};
        const Logarithm sum = {reduce_lanes<G>(term.half_turns, PlusHalfTurns{}),
                               reduce_lanes<G>(term.of_modulus, Plus{}) *
                                   (M::IS_HERMITIAN ? 2 : 1)};
        if (group.present && group.lane == 0)
            report_logdet<T>(sum, of_a, batch.verdicts.logdets, group.system);
    }

  public:
    DEVICE Solver(const Batch<T> &work, Group<G> lanes, Shared<T, G> &memory)
        : Base{work, lanes, memory}
    {
    }

    DEVICE void run()
    {
        T registers[G];
        if (batch.has_pointers)
            batch.template prefetch_pointers<G>();
        // It is wanted only after the factorisation.
        if (batch.nrhs > 0 && !batch.inverts)
            prefetch_to_l2(&batch.b.of(group.system)(group.row(), 0));
        if (batch.has_a)
            take_matrix(registers);
        if (batch.factored)
            M::take_factors(*this);
        shared.source[position] = group.lane;
        __syncwarp();
        source = shared.source[group.lane];

        const T diagonal = shared.lu[group.lane][group.lane];
        const unsigned zero_pivots =
            group.own(__ballot_sync(ALL_LANES, group.has_row() && is_zero(diagonal)));
        const bool is_unsymmetric = M::IS_HERMITIAN && asymmetry > rule_asymmetry_limit(SINGLE);
        const bool has_failed = zero_pivots != 0 || is_unsymmetric;
        const bool stores = group.present && group.has_row();
        bool finite = matrix_finite, overflowed = group.has_row() && !is_finite(diagonal);
        refinement worst = {};
        if (batch.check)
            examine_matrix(registers);
        unsigned left_over = 0;
#pragma unroll 1
        for (int64_t column = 0; column < batch.nrhs; column++) {
            const int place = column % G;
            const bool goes_abreast = ABREAST && G > 1 && !transposed() && !batch.refine &&
                                      batch.nrhs - (column - place) >= ABREAST_LEAST<G>;
            if (place == 0)
                left_over = goes_abreast ? solve_abreast(registers, column, worst) : ALL_LANES;
            const bool is_wanted = left_over >> (threadIdx.x % WARP / G * G + place) & 1;
            if (!left_over)
                column += G - 1;
            if (!__any_sync(ALL_LANES, is_wanted))
                continue;
            T b =
                group.has_row() && is_wanted ? batch.sides(group.system)(group.row(), column) : T{};
            T x = substitute(b * scale);
            if (batch.check)
                x = check_and_refine(b, x, is_wanted && matrix_finite && !has_failed, worst);
            finite &= is_finite(b);
            overflowed |= !is_finite(x);
            if (is_wanted && stores)
                batch.x.of(group.system)(group.row(), column) = x;
        }
        if (batch.check && batch.nrhs > 1) {
            worst.backward_error = group.worst(worst.backward_error);
            worst.error = group.worst(worst.error);
        }

        worst.backward_error =
            fmax(worst.backward_error,
                 M::IS_HERMITIAN
                     ? rule_error_of_asymmetry(batch_gives_only_x(&batch, batch.nrhs), asymmetry)
                     : error_of_logdet);

        verdict result = batch.check ? rule_measured(SINGLE, batch.n, &matrix, &worst)
                                     : rule_unmeasured(GPUSOLVE_UNCHECKED);
        finite = !group.any(!finite);
        overflowed = group.any(overflowed);
        gpusolve_status cause = GPUSOLVE_SINGULAR;
        if (__any_sync(ALL_LANES, overflowed))
            cause = group.overflow_status(
                SINGLE, larger_part(M::IS_HERMITIAN ? diagonal * diagonal : diagonal));
        const gpusolve_status breakdown =
            M::IS_HERMITIAN ? batch_breakdown(&batch) : GPUSOLVE_SINGULAR;
        if (!finite || has_failed || overflowed) {
            const int first_zero =
                zero_pivots && !is_unsymmetric ? (__ffs(zero_pivots) - 1) % G - group.skip + 1 : 0;
            result = rule_unmeasured_at(!finite      ? GPUSOLVE_NON_FINITE
                                        : has_failed ? breakdown
                                                     : cause,
                                        first_zero, batch.n);
        }
        // Other lanes may have written these.
        __syncwarp();
        for (int column = 0;
             stores && result.result.status >= GPUSOLVE_SINGULAR && column < batch.nrhs; column++)
            batch.x.of(group.system)(group.row(), column) = not_a_number<T>();
        if (group.present && group.lane == 0)
            rule_report(result, batch.verdicts, group.system);
        const gpusolve_status of_a = !matrix_finite ? GPUSOLVE_NON_FINITE
                                     : has_failed   ? breakdown
                                                    : GPUSOLVE_OK;
        if (batch.gives_logdets)
            write_logdet(shared.lu[group.lane][group.lane], of_a);
        if (batch.keeps_factors)
            M::give_factors(*this, of_a);
    }
};

// For the systems that an attempt has left or, if there was none, for all.
template <class T, int G, class M, bool ABREAST>
DEVICE void solve_pending(const Batch<T> &batch, Shared<T, G> &shared)
{
    const unsigned count = batch.pending ? batch.pending->count : unsigned(batch.count);
#pragma unroll 1
    for (unsigned first = (blockIdx.x * blockDim.x + threadIdx.x) / WARP * (WARP / G);
         first < count; first += gridDim.x * blockDim.x / G) {
        const unsigned own = first + threadIdx.x % WARP / G, place = min(own, count - 1);
        const unsigned system = batch.pending ? pending_systems(batch.pending)[place] : place;
        const bool is_present =
            own < count &&
            (!batch.follows_attempt || batch.verdicts.results[system].status == STATUS_PENDING);
        // Opaque, or all that depends on n would be worked out ahead of the loop.
        if (__any_sync(ALL_LANES, is_present))
            Solver<T, G, M, ABREAST>(batch, {int(opaque(batch.n)), system, is_present}, shared)
                .run();
        __syncwarp();
    }
}

template <class T, int G>
constexpr int PENDING_RESIDENT_BLOCKS = G == WARP && sizeof(T) <= 8 ? 12 : RESIDENT_BLOCKS<T, G>;

template <class T, int G>
launch pending_grid(const work &w)
{
    constexpr int threads = BLOCK_THREADS<T, G>;
    const int64_t blocks =
        std::min<int64_t>(blocks_for(w.batch.count, threads / G),
                          PENDING_WARPS * w.card.multiprocessors / (threads / WARP));
    return binding(grid_of(blocks, threads));
}
