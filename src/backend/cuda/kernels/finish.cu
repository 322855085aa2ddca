// What comes after the vendor's solve: measure the backward error, refine, estimate the condition
// number, and write X, the result and the kept factors. A team holds a system (team.cuh). Every
// decision is taken here, on the device. The substitutions bound it (substitute.cuh).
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

    const Batch<T> &batch;
    const stages &all;
    const Team team;
    const int64_t system;
    const int n;
    const Stage<T> s;
    const View<T> residual;
    T *const trial;
    double *const errors;
    const int32_t *const pivots;
    const Substitution<T> factors;
    const double unit;
    double norm_a = 0;

    // The scaled residuals of `count` answers to the columns of B from `first`.
    DEVICE void form_residual(T *answers, int first, int count) const
    {
        RowProducts<T> zero = {{}, {answers, 1, n, 0}, s.row_scale, count, batch.conjugated};
        int64_t passes = (int64_t(count) + RESIDUAL_COLUMNS - 1) / RESIDUAL_COLUMNS;
        team.fold_rows(s.a, n, passes, zero, [&](int i, int64_t pass, const auto &sums) {
#pragma unroll
            for (int c = 0; c < RESIDUAL_COLUMNS; c++) {
                int64_t j = first + pass * RESIDUAL_COLUMNS + c;
                if (j - first < count)
                    residual(i, j) =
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
            if (!batch.check)
                continue;
            norm_residual =
                rule_worse(norm_residual, modulus(residual(i, column)) * (unit / s.row_scale[i]));
            norm_x = fmax(norm_x, modulus(answer[i]));
            norm_b = fmax(norm_b, modulus(s.b(i, column)));
        }
        double error =
            rule_backward_error(reduce_lanes(norm_residual, Worse{}), norm_a,
                                reduce_lanes(norm_x, Worse{}), reduce_lanes(norm_b, Worse{}), unit);
        return __all_sync(ALL_LANES, finite) ? error : NAN;
    }

    DEVICE double measure_all_columns() const
    {
        if (batch.check)
            form_residual(s.y.data, 0, batch.nrhs);
        for (int64_t column = team.warp(); column < batch.nrhs; column += team.warps()) {
            double error = backward_error(&s.y(0, column), column);
            if (threadIdx.x % WARP == 0)
                errors[column] = error;
        }
        team.sync();
        return block_reduce(batch.nrhs, Worse{}, [&](int column) { return errors[column]; });
    }

    // Improves one column and its error; returns the steps that were kept.
    DEVICE int refine(int column, double &error) const
    {
        for (int steps = 1;; steps++) {
            factors.solve(
                batch.transposed, batch.conjugated, [&](int i) { return residual(i, column); },
                [&](int i, T correction) { trial[i] = s.y(i, column) + correction; });
            form_residual(trial, column, 1);
            const double before = error, after = backward_error(trial, column);
            if (!rule_refinement_is_kept(SINGLE, before, after))
                return steps - 1;
            team.for_each(n, [&](int i) { s.y(i, column) = trial[i]; });
            error = after;
            if (!rule_refinement_goes_on(SINGLE, steps, before, after))
                return steps;
        }
    }

    // trial = M load, or with M's adjoint, where M is the inverse of the factors with the weights
    // that make its 1-norm the condition number. A transpose has the condition of its conjugate.
    template <class Load>
    DEVICE void apply_inverse(bool adjoint, double one_norm, Load load) const
    {
        auto weight = [&](bool of_row, int i) {
            if (batch.equilibrate)
                return R(of_row ? 1 : s.column_weight[i]);
            if (batch.lu.data)
                return R(rule_half_weight(s.row_scale[i], unit) * (of_row ? 1 : one_norm));
            return R(of_row ? s.row_scale[i] / unit : one_norm);
        };
        const bool transposed = adjoint != batch.transposed;
        factors.solve(
            transposed, transposed, [&](int i) { return load(i) * weight(!adjoint, i); },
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

    DEVICE gpusolve_result check_solution()
    {
        if (batch.check) {
            norm_a = block_reduce(n, Worse{}, [&](int i) { return s.row_size[i]; });
            team.for_each(n, [&](int row) {
                int position = row;
                for (int k = 0; k < n; k++)
                    position = follow_swap(position, k, pivots[k] - 1);
                s.positions[row] = position;
            });
        }
        double worst = measure_all_columns();
        if (isnan(worst) || !batch.check)
            return rule_unmeasured(isnan(worst) ? overflow_status() : GPUSOLVE_UNCHECKED);

        const double bound = rule_error_bound(SINGLE, n);
        int most_steps = 0;
        if (batch.refine || worst > bound) {
            worst = 0;
            for (int column = 0; column < batch.nrhs; column++) {
                double error = errors[column];
                if (rule_refinement_starts(batch.refine, error, bound))
                    most_steps = max(most_steps, refine(column, error));
                worst = fmax(worst, error);
            }
        }
        return rule_measured(SINGLE, n, worst, estimate_condition(), most_steps);
    }

    DEVICE int status_before_solving() const
    {
        bool zero_pivot = block_reduce(n, Worse{}, [&](int i) { return is_zero(s.lu(i, i)); });
        bool overflow = block_reduce(n, Worse{}, [&](int i) { return !is_finite(s.lu(i, i)); });
        zero_pivot |= !batch.factored && all.zero_pivot[system] > 0;
        zero_pivot |= s.record->matrix_status == GPUSOLVE_SINGULAR;
        int status = zero_pivot ? GPUSOLVE_SINGULAR : overflow ? overflow_status() : GPUSOLVE_OK;
        return max(status, max(s.record->matrix_status, s.record->other_status));
    }

    DEVICE void write_factors() const
    {
        const View<T> kept = batch.lu.of(system);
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
        team.for_each(n, [&](int i) { batch.pivots[system * n + i] = pivots[i]; });
    }

  public:
    DEVICE Finisher(const Batch<T> &work, const stages &memory, Team threads)
        : batch(work), all(memory), team(threads), system(team.system()), n(batch.n),
          s(batch, all, system), residual{static_cast<T *>(all.residual) + system * n * batch.nrhs,
                                          1, n, 0},
          trial(static_cast<T *>(all.vectors) + system * 3 * n),
          errors(all.errors + system * batch.nrhs),
          pivots(all.pivots + system * n), factors{team,      s.lu,          s.positions,
                                                   trial + n, trial + 2 * n, n},
          unit(s.record->unit)
    {
    }

    DEVICE void run()
    {
        const int status = status_before_solving();
        const gpusolve_result result =
            status == GPUSOLVE_OK ? check_solution() : rule_unmeasured(gpusolve_status(status));
        // X may be B, and the kept factors may be A.
        team.sync();
        const View<T> x = batch.x.of(system);
        team.map(
            n, batch.nrhs, [&](int i, int j) { return s.y(i, j); },
            [&](int i, int j, T element) {
                x(i, j) = result.status < GPUSOLVE_SINGULAR ? element : not_a_number<T>();
            });
        if (batch.keep)
            write_factors();
        if (team.thread() == 0)
            batch.results[system] = result;
    }
};

template <class T>
__global__ void __launch_bounds__(TEAM_MAX_THREADS, TEAM_BLOCKS_PER_MULTIPROCESSOR)
    finish(const Batch<T> batch, const stages all, const Team team)
{
    Finisher<T>(batch, all, team).run();
}

} // namespace

cudaError_t launch_finish(const struct job *job, const struct stages *stages)
{
    return for_type(job->type, [&](auto number) {
        return launch_teams(finish<decltype(number)>, *job, *stages);
    });
}
