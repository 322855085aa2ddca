// What comes after the solve, in three kernels: measure the backward error; refine; estimate the
// condition number and write X, the result and the kept factors. A team holds a system (team.cuh).
// Every decision is taken on the device. The substitutions bound it (substitute.cuh).
#include "backend/cuda/kernels/substitute.cuh"

namespace
{

constexpr int RESIDUAL_COLUMNS = 4;
constexpr int ESTIMATE_ROUNDS = 4;

// Minus a row of the scaled A times a few answers.
template <class T>
struct RowProducts {
    using W = Wide<T>;
    struct Value {
        W column[RESIDUAL_COLUMNS];
    } value;
    View<T> answers;
    const double *row_scale;
    int columns;
    bool conjugated;

    DEVICE void add(T element, int i, int j, int64_t pass)
    {
        W scaled = convert<W>(conjugated ? conjugate(element) : element) * row_scale[i];
#pragma unroll
        for (int c = 0; c < RESIDUAL_COLUMNS; c++) {
            int64_t column = pass * RESIDUAL_COLUMNS + c;
            if (column < columns)
                value.column[c] =
                    subtract_product(value.column[c], scaled, convert<W>(answers(j, column)));
        }
    }

    DEVICE void merge(const Value &other)
    {
#pragma unroll
        for (int c = 0; c < RESIDUAL_COLUMNS; c++)
            value.column[c] = value.column[c] + other.column[c];
    }
};

template <class T>
class Finisher
{
    using R = Real<T>;
    static constexpr bool SINGLE = IS_SINGLE<T>;

    const work &w;
    const job &options;
    const Team team;
    const System<T> s;
    const int n;
    const bool transposed, conjugated;
    T *const trial;
    const Substitution<T> factors;
    const double unit;
    double norm_a = 0;

    // The scaled residuals of `count` answers to the columns of B from `first`.
    DEVICE void form_residual(T *answers, int first, int count) const
    {
        RowProducts<T> zero = {
            {}, {answers, 1, s.y.column_step, 0}, s.row_scale, count, conjugated};
        int64_t passes = (int64_t(count) + RESIDUAL_COLUMNS - 1) / RESIDUAL_COLUMNS;
        team.fold_rows(s.a, n, passes, zero, [&](int i, int64_t pass, const auto &sums) {
#pragma unroll
            for (int c = 0; c < RESIDUAL_COLUMNS; c++) {
                int64_t j = first + pass * RESIDUAL_COLUMNS + c;
                if (j - first < count)
                    s.residual(i, j) =
                        convert<T>(convert<Wide<T>>(s.b(i, j)) * s.row_scale[i] + sums.column[c]);
            }
        });
        team.sync();
    }

    // By one warp. NaN if the answer is not finite.
    DEVICE double backward_error(const T *answer, int64_t column) const
    {
        double norm_residual = 0, norm_x = 0, norm_b = 0;
        bool finite = true;
#pragma unroll 4
        for (int i = threadIdx.x % WARP; i < n; i += WARP) {
            finite &= is_finite(answer[i]);
            if (!options.check)
                continue;
            norm_residual =
                rule_worse(norm_residual, modulus(s.residual(i, column)) * (unit / s.row_scale[i]));
            norm_x = fmax(norm_x, modulus(answer[i]));
            norm_b = fmax(norm_b, modulus(s.b(i, column)));
        }
        double error =
            rule_backward_error(reduce_lanes(norm_residual, Worse{}), norm_a,
                                reduce_lanes(norm_x, Worse{}), reduce_lanes(norm_b, Worse{}), unit);
        return __all_sync(ALL_LANES, finite) ? error : NAN;
    }

    DEVICE double worst_error() const
    {
        return block_reduce(s.nrhs, Worse{}, [&](int column) { return s.columns[column].error; });
    }

    DEVICE void measure_columns() const
    {
        if (options.check)
            form_residual(s.y.data, 0, s.nrhs);
        const double bound = rule_error_bound(SINGLE, n);
        for (int64_t column = team.warp(); column < s.nrhs; column += team.warps()) {
            const double error = backward_error(&s.y(0, column), column);
            if (threadIdx.x % WARP == 0)
                s.columns[column] = {error, 0,
                                     rule_refinement_starts(options.refine, error, bound)};
        }
        team.sync();
    }

    DEVICE void refine_once(int column, column_state &state) const
    {
        factors.solve(
            transposed, conjugated, [&](int i) { return s.residual(i, column); },
            [&](int i, T correction) { trial[i] = s.y(i, column) + correction; });
        form_residual(trial, column, 1);
        const double before = state.error, after = backward_error(trial, column);
        state.is_refining = false;
        if (!rule_refinement_is_kept(SINGLE, before, after))
            return;
        team.for_each(n, [&](int i) { s.y(i, column) = trial[i]; });
        state.error = after;
        state.is_refining = rule_refinement_goes_on(SINGLE, ++state.steps, before, after);
    }

    // trial = M load, or with M's adjoint, where M is the inverse of the factors with the weights
    // that make its 1-norm the condition number. A transpose has the condition of its conjugate.
    template <class Load>
    DEVICE void apply_inverse(bool adjoint, double one_norm, Load load) const
    {
        auto weight = [&](bool of_row, int i) {
            if (options.equilibrate)
                return R(of_row ? 1 : s.column_weight[i]);
            if (options.lu.data)
                return R(rule_half_weight(s.row_scale[i], unit) * (of_row ? 1 : one_norm));
            return R(of_row ? s.row_scale[i] / unit : one_norm);
        };
        factors.solve(
            adjoint != transposed, adjoint != transposed,
            [&](int i) { return load(i) * weight(!adjoint, i); },
            [&](int i, T value) { trial[i] = value * weight(adjoint, i); });
    }

    // Hager's estimate of the 1-norm, with Higham's extra vector, as LAPACK makes it.
    DEVICE double estimate_condition() const
    {
        const double one_norm = block_reduce(n, Worse{}, [&](int j) { return s.column_weight[j]; });
        auto size = [&](int i) { return modulus(trial[i]); };
        auto norm_of_product = [&](auto load) {
            apply_inverse(false, one_norm, load);
            return block_reduce(
                n, [](double a, double b) { return a + b; }, size);
        };

        double estimate = norm_of_product([&](int) { return from_real<T>(1.0 / n); });
        int best = -1;
        for (int round = 0; n > 1 && round < ESTIMATE_ROUNDS && isfinite(estimate); round++) {
            apply_inverse(true, one_norm, [&](int i) {
                return size(i) > (SINGLE ? FLT_MIN : DBL_MIN) ? trial[i] * R(1 / size(i))
                                                              : from_real<T>(1);
            });
            const double peak = block_reduce(n, Worse{}, size);
            if (!isfinite(peak))
                return INFINITY;
            if (best >= 0 && size(best) == peak)
                break;
            best = n - int(block_reduce(n, Worse{},
                                        [&](int i) { return size(i) == peak ? n - i : 0; }));
            const double before = estimate;
            estimate =
                rule_worse(before, norm_of_product([&](int i) { return from_real<T>(i == best); }));
            if (!(estimate > before))
                break;
        }
        if (n == 1)
            return estimate;
        double alternating = norm_of_product(
            [&](int i) { return from_real<T>((i % 2 ? -1 : 1) * (1 + double(i) / (n - 1))); });
        return rule_worse(estimate, 2 * alternating / (3.0 * n));
    }

    DEVICE gpusolve_status overflow_status() const
    {
        auto largest = [&](bool of_inverses) {
            return block_reduce(n, Worse{}, [&](int i) {
                double size = larger_part(s.lu(i, i));
                return !is_finite(s.lu(i, i)) ? 0 : of_inverses ? 1 / size : size;
            });
        };
        return rule_overflow(SINGLE, 1 / largest(true), largest(false));
    }

    DEVICE int status_before_solving() const
    {
        bool zero_pivot = block_reduce(n, Worse{}, [&](int i) { return is_zero(s.lu(i, i)); });
        bool overflow = block_reduce(n, Worse{}, [&](int i) { return !is_finite(s.lu(i, i)); });
        zero_pivot |= !options.factored && w.zero_pivot && w.zero_pivot[team.system()] > 0;
        zero_pivot |= s.record->matrix_status == GPUSOLVE_SINGULAR;
        int status = zero_pivot ? GPUSOLVE_SINGULAR : overflow ? overflow_status() : GPUSOLVE_OK;
        return max(status, max(s.record->matrix_status, s.record->other_status));
    }

    DEVICE void write_factors() const
    {
        const View<T> kept = s.kept;
        const int input = s.record->matrix_status;
        const R unscale = 1 / s.row_scale[0];
        if (kept.data != s.lu.data || input != GPUSOLVE_OK || unscale != 1)
            team.map(
                n, n, [&](int i, int j) { return s.lu(i, j); },
                [&](int i, int j, T element) {
                    bool exact_zero = input == GPUSOLVE_SINGULAR && i == n - 1 && j == n - 1;
                    kept(i, j) = input == GPUSOLVE_NON_FINITE ? not_a_number<T>()
                                 : exact_zero                 ? T{}
                                 : i <= j                     ? element * unscale
                                                              : element;
                });
        team.for_each(n, [&](int i) { s.kept_pivots[i] = s.pivots[i]; });
    }

    DEVICE void find_norm()
    {
        norm_a = block_reduce(n, Worse{}, [&](int i) { return s.row_size[i]; });
    }

    // OK where there is a finite answer.
    DEVICE int measure_status()
    {
        const int status = status_before_solving();
        if (status != GPUSOLVE_OK)
            return status;
        if (options.check)
            find_norm();
        measure_columns();
        return isnan(worst_error()) ? overflow_status() : GPUSOLVE_OK;
    }

    DEVICE bool any_refining() const
    {
        return block_reduce(s.nrhs, Worse{}, [&](int j) { return s.columns[j].is_refining; }) > 0;
    }

    DEVICE void write(const gpusolve_result &result) const
    {
        // X may be B, and the kept factors may be A.
        team.sync();
        team.map(
            n, s.nrhs, [&](int i, int j) { return s.y(i, j); },
            [&](int i, int j, T element) {
                s.x(i, j) = result.status < GPUSOLVE_SINGULAR ? element : not_a_number<T>();
            });
        if (options.lu.data && !options.factored)
            write_factors();
        if (team.thread() == 0)
            *s.result = result;
    }

  public:
    DEVICE Finisher(const work &all, Team threads)
        : w(all), options(w.job), team(threads), s(w, team.system()), n(s.n),
          transposed(options.transpose != GPUSOLVE_NO_TRANSPOSE),
          conjugated(options.transpose == GPUSOLVE_CONJUGATE_TRANSPOSE),
          trial(s.vectors), factors{team, s.lu, s.positions, trial + n, trial + 2 * n, n},
          unit(s.record->unit)
    {
    }

    DEVICE void measure()
    {
        const int status = measure_status();
        const bool wants_refinement = status == GPUSOLVE_OK && any_refining();
        if (team.thread() == 0) {
            s.record->status = status;
            s.record->is_refining = wants_refinement;
            if (wants_refinement)
                atomicOr(&w.board->wants_refinement, 1u);
        }
    }

    DEVICE void refine(int most_steps)
    {
        find_norm();
        bool wants_more = false;
        for (int column = 0; column < s.nrhs; column++) {
            column_state state = s.columns[column];
            if (!state.is_refining)
                continue;
            for (int step = 0; step < most_steps && state.is_refining; step++)
                refine_once(column, state);
            wants_more |= state.is_refining;
            if (team.thread() == 0)
                s.columns[column] = state;
        }
        if (team.thread() == 0) {
            s.record->is_refining = wants_more;
            if (wants_more)
                atomicOr(&w.board->wants_refinement, 1u);
        }
    }

    DEVICE void conclude_checked()
    {
        gpusolve_result result = rule_unmeasured(gpusolve_status(s.record->status));
        if (result.status == GPUSOLVE_OK) {
            const double steps =
                block_reduce(s.nrhs, Worse{}, [&](int j) { return s.columns[j].steps; });
            const double error = worst_error();
            result = rule_measured(SINGLE, n, error, estimate_condition(), int(steps));
        }
        write(result);
    }

    DEVICE void conclude_unchecked()
    {
        const int status = measure_status();
        write(
            rule_unmeasured(status == GPUSOLVE_OK ? GPUSOLVE_UNCHECKED : gpusolve_status(status)));
    }
};

template <class T>
__global__ void __launch_bounds__(TEAM_MAX_THREADS, TEAM_BLOCKS_PER_MULTIPROCESSOR)
    measure(const __grid_constant__ work w, const Team team)
{
    Finisher<T>(w, team).measure();
}

template <class T>
__global__ void __launch_bounds__(TEAM_MAX_THREADS, TEAM_BLOCKS_PER_MULTIPROCESSOR)
    refine(const __grid_constant__ work w, const Team team, const int most_steps)
{
    if (w.records[team.system()].is_refining)
        Finisher<T>(w, team).refine(most_steps);
}

template <class T>
__global__ void __launch_bounds__(TEAM_MAX_THREADS, TEAM_BLOCKS_PER_MULTIPROCESSOR)
    conclude_checked(const __grid_constant__ work w, const Team team)
{
    Finisher<T>(w, team).conclude_checked();
}

template <class T>
__global__ void __launch_bounds__(TEAM_MAX_THREADS, TEAM_BLOCKS_PER_MULTIPROCESSOR)
    conclude_unchecked(const __grid_constant__ work w, const Team team)
{
    __builtin_assume(!w.job.check);
    Finisher<T>(w, team).conclude_unchecked();
}

} // namespace

cudaError_t launch_measure(const struct work *work)
{
    return for_type(work->job.type,
                    [&](auto number) { return launch_teams(measure<decltype(number)>, *work); });
}

cudaError_t launch_refine(const struct work *work, int most_steps)
{
    return for_type(work->job.type, [&](auto number) {
        return launch_teams(refine<decltype(number)>, *work, most_steps);
    });
}

cudaError_t launch_conclude(const struct work *work)
{
    return for_type(work->job.type, [&](auto number) {
        using T = decltype(number);
        return launch_teams(work->job.check ? conclude_checked<T> : conclude_unchecked<T>, *work);
    });
}
