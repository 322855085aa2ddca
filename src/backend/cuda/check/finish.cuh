// What comes after the solve and the screen. One kernel examines the systems that are listed, and
// writes their X and results. Another does that for unchecked ones, and writes the kept factors. A
// team holds a system (team.cuh).
//
// A method gives a subclass S of System<T>. It adds apply_inverse, as in examine.cuh; settle(work,
// team), which goes before that; and write_factors(team).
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
    zero_pivot |= !w.batch.factored && w.vendor_info && w.vendor_info[s.record - w.records] > 0;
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
DEVICE void deliver(const Team &team, const System<T> &s, const verdict &outcome)
{
    team.map(
        s.n, s.nrhs, [&](int i, int j) { return s.y(i, j); },
        [&](int i, int j, T element) {
            s.x(i, j) = outcome.result.status < GPUSOLVE_SINGULAR ? element : not_a_number<T>();
        });
    if (team.thread() == 0)
        s.report(outcome);
}

template <class T, class S>
DEVICE verdict examine_system(const work &w, const Team &team, const S &s)
{
    const gpusolve_status status = find_status(w, team, s);
    if (status != GPUSOLVE_OK)
        return rule_unmeasured_at(status, first_zero(s), s.n);
    s.settle(w, team);
    Examiner<T, S> examiner(w.batch, team, s);
    examiner.examine_matrix();
    bool goes_on = examiner.template measure_columns<false>();
    // Only a precise residual is solved for a correction.
#pragma unroll 1
    for (bool is_precise = IS_SINGLE<T>; goes_on; is_precise = true) {
        if (is_precise)
            examiner.correct_columns();
        goes_on = examiner.template measure_columns<true>();
    }
    return examiner.verdict_on_columns();
}

// It acts only if so many systems are listed.
struct Listed {
    unsigned least, most;
};

template <class T, class S>
__global__ void __launch_bounds__(TEAM_MAX_THREADS, TEAM_BLOCKS_PER_MULTIPROCESSOR)
    examine(const __grid_constant__ work w, const Team team, const Listed wanted)
{
    const unsigned listed = w.control->listed;
    if (listed < wanted.least || listed > wanted.most)
        return;
#pragma unroll 1
    for (unsigned place = team.system(); place < listed; place += gridDim.x / team.size) {
        const S s(w, w.records[place].listed);
        deliver(team, s, examine_system<T>(w, team, s));
    }
}

// The host cannot know how many are listed. A few are soonest done by wide teams, and many by
// narrow ones, so both are launched and one finds nothing to do.
template <class T, class S>
cudaError_t launch_examination(const work &w)
{
    const int64_t count = w.batch.count;
    const TeamShape wide = team_shape(w, 1), narrow = team_shape(w, count);
    const bool has_both = (w.storage.probes || w.batch.follows_attempt) &&
                          (wide.threads != narrow.threads || wide.team.size != narrow.team.size);
    const unsigned few = has_both ? unsigned(teams_resident(w, wide)) : 0;
    const cudaError_t status =
        has_both ? launch_teams(examine<T, S>, w, wide, int64_t(few), Listed{1, few}) : cudaSuccess;
    const int64_t teams = std::min(count, EXAMINATION_WAVES * teams_resident(w, narrow));
    return status || count <= few
               ? status
               : launch_teams(examine<T, S>, w, narrow, teams, Listed{few + 1, ~0u});
}

template <class T, class S>
__global__ void __launch_bounds__(TEAM_MAX_THREADS, TEAM_BLOCKS_PER_MULTIPROCESSOR)
    conclude(const __grid_constant__ work w, const Team team)
{
    if (is_settled_already(w, team.system()))
        return;
    const S s(w, team.system());
    if (!w.batch.check) {
        const gpusolve_status status = find_status(w, team, s);
        deliver(team, s,
                status != GPUSOLVE_OK ? rule_unmeasured_at(status, first_zero(s), s.n)
                                      : rule_unmeasured(GPUSOLVE_UNCHECKED));
    }
    if (!w.batch.keeps_factors)
        return;
    // The factors may be unscaled in place.
    team.sync();
    s.write_factors(team);
}
