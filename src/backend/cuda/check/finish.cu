// What comes after the solve, in three kernels: measure; refine; and write X, the result and the
// kept factors. A team holds a system (team.cuh).
#include "backend/cuda/check/examine.cuh"

namespace
{

template <class T>
DEVICE gpusolve_status overflow_status(const System<T> &s)
{
    auto largest = [&](bool of_inverses) {
        return block_reduce(s.n, Worse{}, [&](int i) {
            double size = larger_part(s.lu(i, i));
            return !is_finite(s.lu(i, i)) ? 0 : of_inverses ? 1 / size : size;
        });
    };
    return rule_overflow(IS_SINGLE<T>, 1 / largest(true), largest(false));
}

// OK where there is a finite answer.
template <class T>
DEVICE gpusolve_status find_status(const work &w, const Team &team, const System<T> &s)
{
    team.map(
        s.n, s.nrhs, [&](int i, int j) { return s.y(i, j); },
        [&](int, int, T element) {
            if (!is_finite(element))
                s.record->has_overflowed = true;
        });
    team.sync();
    bool zero_pivot = block_reduce(s.n, Worse{}, [&](int i) { return is_zero(s.lu(i, i)); });
    bool overflow = block_reduce(s.n, Worse{}, [&](int i) { return !is_finite(s.lu(i, i)); });
    zero_pivot |= !w.job.factored && w.zero_pivot && w.zero_pivot[team.system()] > 0;
    zero_pivot |= s.record->matrix_status == GPUSOLVE_SINGULAR;
    overflow |= s.record->has_overflowed;
    int status = zero_pivot ? GPUSOLVE_SINGULAR : overflow ? overflow_status(s) : GPUSOLVE_OK;
    return gpusolve_status(max(status, max(s.record->matrix_status, s.record->other_status)));
}

template <class T>
DEVICE void write_factors(const Team &team, const System<T> &s)
{
    const int n = s.n, input = s.record->matrix_status;
    const bool is_scaled = s.record->is_scaled && input != GPUSOLVE_NON_FINITE;
    double *const scales = s.column_weight; // in the order of the factors
    if (is_scaled) {
        team.for_each(n, [&](int row) { scales[s.find_position(row)] = s.row_scale[row]; });
        team.sync();
    }
    if (s.kept.data != s.lu.data || input != GPUSOLVE_OK || is_scaled)
        team.map(
            n, n, [&](int i, int j) { return s.lu(i, j); },
            [&](int i, int j, T element) {
                if (is_scaled)
                    element =
                        times_power(element, rule_unscaling_exponent(i > j, scales[i], scales[j]));
                bool exact_zero = input == GPUSOLVE_SINGULAR && i == n - 1 && j == n - 1;
                s.kept(i, j) = input == GPUSOLVE_NON_FINITE ? not_a_number<T>()
                               : exact_zero                 ? T{}
                                                            : element;
            });
    team.for_each(n, [&](int i) { s.kept_pivots[i] = s.pivots[i]; });
}

template <class T>
DEVICE verdict checked_verdict(const System<T> &s)
{
    if (s.record->status != GPUSOLVE_OK)
        return rule_unmeasured(gpusolve_status(s.record->status));
    auto worst_of = [&](auto field) {
        return block_reduce(s.nrhs, Worse{}, [&](int j) { return s.columns[j].progress.*field; });
    };
    refinement worst = {};
    worst.backward_error = worst_of(&refinement::backward_error);
    worst.error = worst_of(&refinement::error);
    worst.steps = int(worst_of(&refinement::steps));
    return rule_measured(IS_SINGLE<T>, s.n, &s.record->matrix, &worst);
}

template <class T>
DEVICE void note_refinement(const work &w, const Team &team, const System<T> &s, bool is_wanted,
                            bool is_precise)
{
    if (team.thread() != 0)
        return;
    s.record->is_refining = is_wanted;
    s.record->has_precise_residuals = is_precise;
    if (is_wanted)
        atomicOr(&w.board->wants_refinement, 1u);
}

template <class T>
__global__ void __launch_bounds__(TEAM_MAX_THREADS, TEAM_BLOCKS_PER_MULTIPROCESSOR)
    measure(const __grid_constant__ work w, const Team team)
{
    const System<T> s(w, team.system());
    Examiner<T> examiner(w.job, team, s);
    const gpusolve_status status = find_status(w, team, s);
    if (team.thread() == 0)
        s.record->status = status;
    if (status != GPUSOLVE_OK)
        return;
    examiner.examine_matrix();
    note_refinement(w, team, s, examiner.template measure_columns<false>(), IS_SINGLE<T>);
}

template <class T>
__global__ void __launch_bounds__(TEAM_MAX_THREADS, TEAM_BLOCKS_PER_MULTIPROCESSOR)
    refine(const __grid_constant__ work w, const Team team, const bool to_the_end)
{
    if (!w.records[team.system()].is_refining)
        return;
    const System<T> s(w, team.system());
    const Examiner<T> examiner(w.job, team, s);
    // Only a precise residual is solved for a correction.
    bool goes_on, is_precise = s.record->has_precise_residuals;
    do {
        if (is_precise)
            examiner.correct_columns();
        goes_on = examiner.template measure_columns<true>();
        is_precise = true;
    } while (goes_on && to_the_end);
    note_refinement(w, team, s, goes_on, true);
}

template <class T>
__global__ void __launch_bounds__(TEAM_MAX_THREADS, TEAM_BLOCKS_PER_MULTIPROCESSOR)
    conclude(const __grid_constant__ work w, const Team team)
{
    const System<T> s(w, team.system());
    const gpusolve_status status = w.job.check ? GPUSOLVE_OK : find_status(w, team, s);
    const verdict outcome =
        w.job.check ? checked_verdict(s)
                    : rule_unmeasured(status == GPUSOLVE_OK ? GPUSOLVE_UNCHECKED : status);
    // The factors may be unscaled in place.
    team.sync();
    team.map(
        s.n, s.nrhs, [&](int i, int j) { return s.y(i, j); },
        [&](int i, int j, T element) {
            s.x(i, j) = outcome.result.status < GPUSOLVE_SINGULAR ? element : not_a_number<T>();
        });
    if (w.job.lu.data && !w.job.factored)
        write_factors(team, s);
    if (team.thread() == 0)
        rule_report(outcome, s.result, s.error);
}

} // namespace

cudaError_t launch_measure(const struct work *work)
{
    return for_type(work->job.type,
                    [&](auto number) { return launch_teams(measure<decltype(number)>, *work); });
}

cudaError_t launch_refine(const struct work *work, bool to_the_end)
{
    return for_type(work->job.type, [&](auto number) {
        return launch_teams(refine<decltype(number)>, *work, to_the_end);
    });
}

cudaError_t launch_conclude(const struct work *work)
{
    return for_type(work->job.type,
                    [&](auto number) { return launch_teams(conclude<decltype(number)>, *work); });
}
