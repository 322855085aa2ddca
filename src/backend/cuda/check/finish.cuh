// What comes after the solve, in three kernels: measure; refine; and write X, the result and the
// kept factors. A team holds a system (team.cuh).
//
// A method gives a subclass S of System<T>, which adds apply_inverse, as in examine.cuh, and
// write_factors(team).
#pragma once

#include "backend/cuda/check/examine.cuh"

template <class T>
DEVICE gpusolve_status overflow_status(const System<T> &s)
{
    auto largest = [&](bool of_inverses) {
        return block_reduce(s.n, Worse{}, [&](int i) {
            double size = larger_part(s.factors(i, i));
            return !is_finite(s.factors(i, i)) ? 0 : of_inverses ? 1 / size : size;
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
    bool zero_pivot = block_reduce(s.n, Worse{}, [&](int i) { return is_zero(s.factors(i, i)); });
    bool overflow = block_reduce(s.n, Worse{}, [&](int i) { return !is_finite(s.factors(i, i)); });
    zero_pivot |= !w.batch.factored && w.vendor_info && w.vendor_info[team.system()] > 0;
    zero_pivot |= s.record->matrix_status == GPUSOLVE_SINGULAR;
    overflow |= s.record->has_overflowed;
    int status = zero_pivot ? GPUSOLVE_SINGULAR : overflow ? overflow_status(s) : GPUSOLVE_OK;
    return gpusolve_status(max(status, max(s.record->matrix_status, s.record->other_status)));
}

// Counted from 1.
template <class T>
DEVICE int first_zero(const System<T> &s)
{
    const int from_end = int(
        block_reduce(s.n, Worse{}, [&](int i) { return is_zero(s.factors(i, i)) ? s.n - i : 0; }));
    return from_end ? s.n - from_end + 1 : 0;
}

template <class T>
DEVICE verdict checked_verdict(const System<T> &s)
{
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
        atomicOr(&w.control->wants_refinement, 1u);
}

template <class T, class S>
__global__ void __launch_bounds__(TEAM_MAX_THREADS, TEAM_BLOCKS_PER_MULTIPROCESSOR)
    measure(const __grid_constant__ work w, const Team team)
{
    const S s(w, team.system());
    Examiner<T, S> examiner(w.batch, team, s);
    const gpusolve_status status = find_status(w, team, s);
    if (team.thread() == 0)
        s.record->status = status;
    if (status != GPUSOLVE_OK)
        return;
    examiner.examine_matrix();
    note_refinement(w, team, s, examiner.template measure_columns<false>(), IS_SINGLE<T>);
}

template <class T, class S>
__global__ void __launch_bounds__(TEAM_MAX_THREADS, TEAM_BLOCKS_PER_MULTIPROCESSOR)
    refine(const __grid_constant__ work w, const Team team, const bool to_the_end)
{
    if (!w.records[team.system()].is_refining)
        return;
    const S s(w, team.system());
    const Examiner<T, S> examiner(w.batch, team, s);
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

template <class T, class S>
__global__ void __launch_bounds__(TEAM_MAX_THREADS, TEAM_BLOCKS_PER_MULTIPROCESSOR)
    conclude(const __grid_constant__ work w, const Team team)
{
    const S s(w, team.system());
    const auto status = w.batch.check ? gpusolve_status(s.record->status) : find_status(w, team, s);
    const verdict outcome = status != GPUSOLVE_OK ? rule_unmeasured_at(status, first_zero(s), s.n)
                            : w.batch.check       ? checked_verdict(s)
                                                  : rule_unmeasured(GPUSOLVE_UNCHECKED);
    // The factors may be unscaled in place.
    team.sync();
    team.map(
        s.n, s.nrhs, [&](int i, int j) { return s.y(i, j); },
        [&](int i, int j, T element) {
            s.x(i, j) = outcome.result.status < GPUSOLVE_SINGULAR ? element : not_a_number<T>();
        });
    if (w.batch.keeps_factors)
        s.write_factors(team);
    if (team.thread() == 0)
        s.report(outcome);
}
