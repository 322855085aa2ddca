// The checks of problem/check.c, by a team (team.cuh). Every decision is taken on the device. The
// substitutions bound it.
//
// S::apply_inverse(team, transposed, conjugated, first, second, load, store) solves with the
// factors. Element i of the right-hand side is load(i), and the answer goes to store(i, value). It
// works in the two vectors, of which the second may be the one that is loaded or stored, and ends
// with a barrier. S::apply_inverse_to_columns(team, transposed, conjugated, columns, count, spare,
// load, solve_lower, finish) is for several: element (i, j) is load(i, j), and `columns` get
// finish(value). solve_lower(triangle, diagonal, columns) works in place, and ends with a barrier.
#pragma once

#include "backend/cuda/blas/trsm_team.cuh"
#include "backend/cuda/check/residual_team.cuh"
#include "backend/cuda/check/residual_tiles.cuh"

template <class T, class S>
class Examiner
{
    static constexpr bool SINGLE = IS_SINGLE<T>;

    const batch &options;
    const card &gpu;
    const Team team;
    const S &s;
    const int n;
    const bool transposed, conjugated, balances_columns;
    T *const probe, *const answer, *const other;
    conditioning matrix;
    double half_weight;
    double error_of_factors; // a backward error that stays, however x is refined

    DEVICE double weight_of_column(int j) const
    {
        return balances_columns ? s.column_weight[j] : 1;
    }

    // Takes a row from the checks' units to those of a solve with the factors.
    DEVICE double weight_of_row(int i) const
    {
        return s.row_scale[i] / s.row_unit[i] * half_weight;
    }

    // to = inverse(diag(row_unit) A) from, which may be the same.
    DEVICE void apply_inverse(const T *from, T *to) const
    {
        s.apply_inverse(
            team, transposed, conjugated, s.spare, to,
            [&](int i) { return scaled(from[i], weight_of_row(i)); },
            [&](int i, T value) { to[i] = scaled(value, 1 / half_weight); });
    }

    // The fewest into which a precise residual can be split, or else 0 for sums in twice the
    // precision.
    DEVICE int pieces_of_residuals() const
    {
        const auto suffice = [&](int pieces) {
            return rule_missed(&matrix, split_residual_error<T>(n, pieces)) <=
                   rule_goal(SINGLE) / 2;
        };
        if (SINGLE || options.refine || !takes_team_products(blockDim.x, n, s.nrhs))
            return 0;
        return suffice(2) ? 2 : suffice(3) ? 3 : 0;
    }

    template <bool TWOFOLD>
    DEVICE void subtract_by_warps(const Columns<T> &columns) const
    {
        if (has_many_columns(team, n, columns.count))
            subtract_by_tiles<T, TWOFOLD>(team, s.a, conjugated, n, s.row_unit, columns);
        else
            subtract_products<T, TWOFOLD>(team, s.a, conjugated, n, s.row_unit, columns);
    }

    DEVICE void subtract(const Columns<T> &columns, bool precisely) const
    {
        const int pieces = precisely ? pieces_of_residuals() : 0;
        if (pieces == 2)
            subtract_by_team_product<SINGLE ? 1 : 2>(team, s, conjugated, columns);
        else if (pieces == 3)
            subtract_by_team_product<SINGLE ? 1 : 3>(team, s, conjugated, columns);
        else if (precisely && !SINGLE)
            subtract_by_warps<!SINGLE>(columns);
        else if (takes_team_products(blockDim.x, n, s.nrhs))
            subtract_by_team_product<1>(team, s, conjugated, columns);
        else
            subtract_by_warps<false>(columns);
    }

    DEVICE double weighted_norm(const T *vector) const
    {
        return block_reduce(n, Worse{},
                            [&](int j) { return modulus(vector[j]) * weight_of_column(j); });
    }

    // Returns the 1-norm of row j of the balanced matrix's inverse, and gives the probe the signs
    // that bring it out.
    DEVICE double aim_probe(int j, int round) const
    {
        const T start = from_real<T>(weight_of_column(j) / half_weight);
        s.apply_inverse(
            team, !transposed, conjugated, s.spare, other,
            [&](int i) { return i == j ? start : T{}; },
            [&](int i, T value) {
                other[i] = value = scaled(value, weight_of_row(i));
                probe[i] = aimed_probe(value, i, round, s.balanced_size[i]);
            });
        return block_reduce(n, Plus{},
                            [&](int i) { return modulus(other[i]) * s.balanced_size[i]; });
    }

    // Hager's method, for the infinity norm. It leaves the last probe and its answer.
    DEVICE double estimate_condition() const
    {
        // The thread that writes an entry is the one that loads it for the solve.
        team.for_each(n, [&](int i) { probe[i] = aimed_probe(T{}, i, 0, s.balanced_size[i]); });
        double estimate = 0;
#pragma unroll 1
        for (int round = 0, last = -1;; round++) {
            apply_inverse(probe, answer);
            const double largest = weighted_norm(answer);
            const int best =
                n - int(block_reduce(n, Worse{}, [&](int j) {
                    return modulus(answer[j]) * weight_of_column(j) == largest ? n - j : 0;
                }));
            if (round == RULE_ESTIMATE_ROUNDS || best == last || best == n || !isfinite(largest) ||
                (round > 0 && !(largest > estimate)))
                return rule_worse(estimate, largest);
            estimate = rule_worse(estimate, aim_probe(best, round + 1));
            last = best;
        }
    }

    template <bool PRECISELY>
    DEVICE void form_probe_residual() const
    {
        team.sync();
        team.for_each(n, [&](int i) { other[i] = probe[i]; });
        team.sync();
        subtract_by_warps<PRECISELY && !SINGLE>({other, answer, nullptr, n, 1, false});
    }

    // The estimate is that of the factors. It is A's too if they solve the probe, or refinement
    // does.
    DEVICE bool probe_is_solved()
    {
        const bool is_given = options.factored || s.record->asymmetry > rule_error_bound(SINGLE, n);
        form_probe_residual<false>();
        const double defect =
            block_reduce(n, Worse{}, [&](int i) { return modulus(other[i]) / s.balanced_size[i]; });
        if (!isfinite(defect))
            return false;
        if (batch_doubts_logdet(&options))
            error_of_factors = rule_error_of_logdet(SINGLE, n, defect, weighted_norm(answer));
        if (rule_probe_passes_at_once(SINGLE, is_given, matrix.condition, defect))
            return true;
        double last = INFINITY;
#pragma unroll 1
        for (int steps = 0; steps < RULE_MAX_REFINEMENTS; steps++) {
            form_probe_residual<true>();
            apply_inverse(other, other);
            const double step = weighted_norm(other);
            if (!(step < last / 2))
                return false;
            team.for_each(n, [&](int i) { answer[i] = answer[i] + other[i]; });
            team.sync();
            const double size = weighted_norm(answer);
            if (step / size <= rule_probe_limit(SINGLE, is_given)) {
                matrix.condition = fmax(matrix.condition, size);
                return true;
            }
            last = step;
        }
        return false;
    }

    // This and the three that follow are by one warp.
    DEVICE norms norms_of(const T *vector) const
    {
        norms x = {0, 0};
#pragma unroll 4
        for (int i = threadIdx.x % WARP; i < n; i += WARP) {
            const double size = modulus(vector[i]);
            x = {rule_worse(x.plain, size), rule_worse(x.weighted, size * weight_of_column(i))};
        }
        return {reduce_lanes(x.plain, Worse{}), reduce_lanes(x.weighted, Worse{})};
    }

    DEVICE void begin_residual(int64_t column, column_state &state) const
    {
        const norms x = norms_of(&s.y(0, column));
        const double factor = rule_magnification(SINGLE, x.plain);
#pragma unroll 4
        for (int i = threadIdx.x % WARP; i < n; i += WARP)
            s.residual(i, column) = magnified(s.b(i, column), s.row_unit[i], factor);
        if (threadIdx.x % WARP == 0) {
            state.magnification = factor;
            state.x = {x.plain * factor, x.weighted * factor};
        }
    }

    DEVICE void judge(int64_t column, column_state &state) const
    {
        const double factor = state.magnification, norm_x = state.x.plain;
        double worst = 0;
#pragma unroll 4
        for (int i = threadIdx.x % WARP; i < n; i += WARP)
            worst = fmax(worst, row_backward_error(s.residual(i, column), s.b(i, column),
                                                   s.row_unit[i], s.row_size[i], factor, norm_x));
        worst = reduce_lanes(worst, Worse{});
        if (threadIdx.x % WARP == 0)
            rule_judge(SINGLE, n, options.refine, &matrix, worst, false, &state.progress);
    }

    DEVICE void take_step(int64_t column, column_state &state) const
    {
        const int pieces = pieces_of_residuals();
        const double hidden = pieces ? split_residual_error<T>(n, pieces) * state.x.plain : 0;
        double defect = 0;
#pragma unroll 4
        for (int i = threadIdx.x % WARP; i < n; i += WARP)
            defect = rule_worse(defect, (modulus(s.residual(i, column)) + hidden * s.row_size[i]) /
                                            s.balanced_size[i]);
        defect = reduce_lanes(defect, Worse{});
        const norms size = norms_of(&s.step(0, column));
        const bool is_taken =
            threadIdx.x % WARP == 0 &&
            rule_takes_step(SINGLE, &matrix, size, defect, state.x, &state.progress);
        if (!__any_sync(ALL_LANES, is_taken))
            return;
        const double factor = 1 / state.magnification;
#pragma unroll 4
        for (int i = threadIdx.x % WARP; i < n; i += WARP)
            s.y(i, column) = s.y(i, column) + scaled(s.step(i, column), factor);
    }

    template <class Visit>
    DEVICE void for_columns_that_go_on(Visit visit) const
    {
#pragma unroll 1
        for (int64_t column = team.warp(); column < s.nrhs; column += team.warps()) {
            if (s.columns[column].progress.goes_on)
                visit(column, s.columns[column]);
        }
        team.sync();
    }

    template <class Solve>
    DEVICE void solve_for_steps(Team solvers, int64_t left, int count, T *spare,
                                Solve solve_lower) const
    {
        s.apply_inverse_to_columns(
            solvers, transposed, conjugated, s.step.at(0, left), count, spare,
            [&](int i, int j) { return scaled(s.residual(i, left + j), weight_of_row(i)); },
            solve_lower, [&](T value) { return scaled(value, 1 / half_weight); });
    }

    DEVICE void solve_by_team_products() const
    {
        const auto goes_on = [states = s.columns](int64_t j) { return states[j].progress.goes_on; };
        solve_for_steps(team, 0, s.nrhs, s.spare,
                        [&](Factors<T> triangle, Diagonal kind, View<T> x) {
                            solve_lower_by_team(team, triangle, kind, n, x, s.nrhs, goes_on);
                        });
    }

    // Each block takes a few columns at a time.
    DEVICE void solve_by_blocks() const
    {
        const int workers = min(team.size, TEAM_SPARE_COLUMNS), worker = team.block();
        const int width = min(TRSM_COLUMNS<T>, (s.nrhs - 1) / workers + 1);
#pragma unroll 1
        for (int64_t left = worker * width; worker < workers && left < s.nrhs;
             left += workers * width) {
            const int count = min(int64_t(width), s.nrhs - left);
            if (!__syncthreads_or(threadIdx.x < count &&
                                  s.columns[left + threadIdx.x].progress.goes_on))
                continue;
            solve_for_steps({1, false}, left, count, s.spare + int64_t(worker) * n,
                            [&](Factors<T> triangle, Diagonal kind, View<T> x) {
                                solve_lower_for_columns(triangle.view, triangle.conjugated, kind, n,
                                                        x, count);
                            });
        }
    }

  public:
    DEVICE Examiner(const work &w, Team threads, const S &system)
        : options(w.batch), gpu(w.card), team(threads), s(system), n(s.n),
          transposed(options.transpose != GPUSOLVE_NO_TRANSPOSE),
          conjugated(options.transpose == GPUSOLVE_CONJUGATE_TRANSPOSE),
          balances_columns(transposed || options.equilibrate), probe(s.vectors), answer(probe + n),
          other(answer + n)
    {
    }

    DEVICE void examine_matrix()
    {
        auto size = [&](int i) { return s.row_scale[i] / s.row_unit[i]; };
        half_weight =
            rule_half_weight(1 / block_reduce(n, Worse{}, [&](int i) { return 1 / size(i); }),
                             block_reduce(n, Worse{}, size));
        matrix = {0, 1, false};
        if (balances_columns)
            matrix.spread =
                fmax(1.0, block_reduce(n, Worse{}, [&](int j) { return 1 / s.column_weight[j]; }));
        matrix.condition = estimate_condition();
        error_of_factors =
            rule_error_of_asymmetry(batch_gives_only_x(&options, s.nrhs), s.record->asymmetry);
        const bool is_probed = batch_has_residuals(&options, s.nrhs);
        matrix.is_trusted = !rule_is_singular(SINGLE, n, matrix.condition, is_probed) &&
                            (!is_probed || probe_is_solved());
        team.for_each(s.nrhs, [&](int j) { s.columns[j].progress = rule_begin_refinement(); });
        team.sync();
    }

    DEVICE verdict verdict_on_columns() const
    {
        auto worst_of = [&](auto field) {
            return block_reduce(s.nrhs, Worse{},
                                [&](int j) { return s.columns[j].progress.*field; });
        };
        refinement worst = {};
        worst.backward_error = fmax(worst_of(&refinement::backward_error), error_of_factors);
        worst.error = worst_of(&refinement::error);
        worst.steps = int(worst_of(&refinement::steps));
        return rule_measured(SINGLE, n, &matrix, &worst);
    }

    // Whether a column goes on however small its residual is.
    DEVICE bool must_refine() const
    {
        refinement at_best = rule_begin_refinement();
        rule_judge(SINGLE, n, options.refine, &matrix, 0, false, &at_best);
        return at_best.goes_on;
    }

    // Returns whether some column still goes on.
    DEVICE bool measure_columns(bool precisely) const
    {
        for_columns_that_go_on([&](int64_t j, column_state &state) { begin_residual(j, state); });
        subtract({s.residual.data, s.y.data, s.columns, s.y.column_step, s.nrhs, true}, precisely);
        for_columns_that_go_on([&](int64_t j, column_state &state) { judge(j, state); });
        return block_reduce(s.nrhs, Worse{}, [&](int j) { return s.columns[j].progress.goes_on; }) >
               0;
    }

    // Returns whether the next residuals should be precise.
    DEVICE bool correct_columns() const
    {
        // A few columns take the team in turn.
        const bool is_shared = s.nrhs < min(TEAM_FEW_COLUMNS, 2 * team.size);
#pragma unroll 1
        for (int j = 0; is_shared && j < s.nrhs; j++) {
            if (s.columns[j].progress.goes_on)
                apply_inverse(&s.residual(0, j), &s.step(0, j));
        }
        // The team's products are in double precision.
        if (takes_team_products(blockDim.x, n, s.nrhs) && (!SINGLE || gpu.has_fast_doubles))
            solve_by_team_products();
        else if (!is_shared)
            solve_by_blocks();
        team.sync();
        subtract({s.residual.data, s.step.data, s.columns, s.y.column_step, s.nrhs, false}, false);
        for_columns_that_go_on([&](int64_t j, column_state &state) { take_step(j, state); });
        return block_reduce(s.nrhs, Worse{}, [&](int j) {
                   const refinement &column = s.columns[j].progress;
                   return column.goes_on && rule_wants_precision(SINGLE, options.refine, &column);
               }) > 0;
    }
};
