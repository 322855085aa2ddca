// What comes after the solve and the screen. One kernel examines the systems that are listed, and
// writes their X and results. Another does that for unchecked ones, and writes the kept factors and
// the determinants. A team holds a system (team.cuh).
//
// A method gives a subclass S of System<T>. It adds apply_inverse, as in examine.cuh; settle(work,
// team), which goes before that; is_swapped(i), for the sign of pivot i; and write_factors(work,
// team).
#pragma once

#include "backend/cuda/check/examine.cuh"
#include "backend/cuda/check/logdet.cuh"

template <class T>
DEVICE gpusolve_status overflow_status(const batch &options, const System<T> &s)
{
    auto largest = [&](bool of_inverses) {
        return block_reduce(s.n, Worse{}, [&](int i) {
            double size = larger_part(pivot_of(options, s.factors(i, i)));
            return !is_finite(s.factors(i, i)) ? 0 : of_inverses ? 1 / size : size;
        });
    };
    return rule_overflow(IS_SINGLE<T>, 1 / largest(true), largest(false));
}

// What A and the pivots say.
struct Diagnosis {
    gpusolve_status status;
    int first_zero; // counted from 1
};

template <class T>
DEVICE Diagnosis diagnose(const work &w, const System<T> &s)
{
    const gpusolve_status of_a = gpusolve_status(s.record->matrix_status);
    const int from_end = int(block_reduce(s.n, Worse{}, [&](int i) {
        const T diagonal = s.factors(i, i);
        // cuSOLVER can let a NaN pass for a pivot.
        const bool has_failed = !w.batch.is_hermitian ? is_zero(diagonal)
                                : w.batch.factored    ? real_part(diagonal) == 0
                                                      : !(real_part(diagonal) > 0);
        return has_failed ? s.n - i : 0;
    }));
    const int by_vendor =
        !w.batch.factored && w.vendor_info ? w.vendor_info[s.record - w.records] : 0;
    const int found = from_end ? s.n - from_end + 1 : 0;
    const int first = by_vendor > 0 && (!found || by_vendor < found) ? by_vendor : found;
    return {rule_graver(of_a, first ? batch_breakdown(&w.batch) : GPUSOLVE_OK),
            of_a == GPUSOLVE_NOT_POSITIVE_DEFINITE ? 0 : first};
}

// Unchecked where there is a finite answer.
template <class T>
DEVICE verdict judge_unmeasured(const work &w, const Team &team, const System<T> &s)
{
    team.map(
        s.n, s.nrhs, [&](int i, int j) { return s.y(i, j); },
        [&](int, int, T element) {
            if (!is_finite(element))
                s.record->has_overflowed = true;
        });
    team.sync();
    const Diagnosis found = diagnose(w, s);
    const bool overflow = block_reduce(s.n, Worse{}, [&](int i) {
        const T diagonal = s.factors(i, i);
        return !(w.batch.is_hermitian ? isfinite(real_part(diagonal)) : is_finite(diagonal)) ||
               s.record->has_overflowed;
    });
    const gpusolve_status status = found.status != GPUSOLVE_OK ? found.status
                                   : overflow                  ? overflow_status(w.batch, s)
                                                               : GPUSOLVE_UNCHECKED;
    return rule_unmeasured_at(rule_graver(status, gpusolve_status(s.record->other_status)),
                              found.first_zero, s.n);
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
    const verdict unmeasured = judge_unmeasured(w, team, s);
    if (unmeasured.result.status != GPUSOLVE_UNCHECKED)
        return unmeasured;
    s.settle(w, team);
    Examiner<T, S> examiner(w, team, s);
    examiner.examine_matrix();
    // Only a precise residual is solved for a correction. In single precision all are.
#pragma unroll 1
    for (bool precisely = examiner.must_refine(); examiner.measure_columns(precisely);)
        precisely = (!precisely && !IS_SINGLE<T>) || examiner.correct_columns();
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

inline TeamShape examiners_shape(const work &w, int64_t count)
{
    TeamShape shape = team_shape(w, count);
    if (takes_team_products(shape.threads, w.batch.n, w.batch.nrhs))
        shape.shared_bytes = sizeof(ProductRoom);
    return shape;
}

// The host cannot know how many are listed. A few are soonest done by wide teams, and many by
// narrow ones, so both are launched and one finds nothing to do.
template <class T, class S>
cudaError_t launch_examination(const work &w)
{
    const int64_t count = w.batch.count;
    const TeamShape wide = examiners_shape(w, 1), narrow = examiners_shape(w, count);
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

// By one block.
template <class T, class S>
DEVICE void write_logdet(const batch &options, const S &s, gpusolve_status of_a)
{
    double half_turns = 0;
    const double sum = block_reduce(s.n, Plus{}, [&](int i) {
        const Logarithm term = logarithm_of(s.factors(i, i), s.row_scale[i], s.is_swapped(i));
        half_turns = PlusHalfTurns{}(half_turns, term.half_turns);
        return term.of_modulus;
    });
    half_turns = block_reduce(blockDim.x, PlusHalfTurns{}, [&](int) { return half_turns; });
    if (threadIdx.x == 0)
        report_logdet<T>({half_turns, options.is_hermitian ? 2 * sum : sum}, of_a,
                         s.verdicts.logdets, s.place);
}

template <class T, class S>
__global__ void __launch_bounds__(TEAM_MAX_THREADS, TEAM_BLOCKS_PER_MULTIPROCESSOR)
    conclude(const __grid_constant__ work w, const Team team)
{
    if (is_settled_already(w, team.system()))
        return;
    const S s(w, team.system());
    if (!w.batch.check)
        deliver(team, s, judge_unmeasured(w, team, s));
    if (w.batch.gives_logdets && team.block() == 0)
        write_logdet<T>(w.batch, s, diagnose(w, s).status);
    if (!w.batch.keeps_factors)
        return;
    // The factors may be unscaled in place.
    team.sync();
    s.write_factors(w, team);
}
