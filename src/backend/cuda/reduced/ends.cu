// What comes before refinement, and after it.
#include "backend/cuda/blas/trsv_grid.cuh"
#include "backend/cuda/reduced/system.cuh"

namespace
{

constexpr int THREADS = 256;

// A thread takes a row of a system.
struct Row {
    int64_t system;
    int i;

    DEVICE Row(const refining &r, int64_t item) : system(item / r.rows), i(item % r.rows)
    {
    }

    static DEVICE int64_t item()
    {
        return int64_t(blockIdx.x) * THREADS + threadIdx.x;
    }
};

// Even rows share one scale, and so get the pivots that they would in double precision.
template <class T>
DEVICE double scale_of(const batch &options, const System<T> &s, int i)
{
    if (IS_SINGLE<T>)
        return s.row_scale[i];
    return options.is_hermitian ? reduced_symmetric_scale(real_part(s.a(i, i)))
                                : s.row_unit[s.record->is_scaled ? i : 0];
}

template <class T>
__global__ void __launch_bounds__(THREADS)
    begin_refining(const __grid_constant__ work w, const __grid_constant__ refining r)
{
    const auto [system, i] = Row(r, Row::item());
    if (system >= w.batch.count)
        return;
    const System<T> s(w, system);
    const Refined<T> own(r, system);
    if (system == 0 && i == 0)
        *r.ticket = 0;
    if (i == 0) {
        refining_record record = {};
        record.is_done = s.record->is_settled || s.record->matrix_status != GPUSOLVE_OK ||
                         s.record->other_status != GPUSOLVE_OK;
        record.progress = reduced_begin();
        *own.progress = record;
    }
    if (i < s.n) {
        const double scale = own.scales[i] = scale_of(w.batch, s, i);
        const double least = REDUCED_LEAST_PIVOT * s.row_size[i] * (scale / s.row_unit[i]);
        r.least_pivots[system * r.rows + i] =
            float(w.batch.is_hermitian ? sqrt(least * scale) : least);
        own.sources[i] = i;
    }
#pragma unroll 1
    for (int j = 0; j < r.columns; j++) {
        own.answers(i, j) = {};
        own.residuals(i, j) =
            i < s.n && j < s.carried ? convert<Wide<T>>(s.sides(i, j)) : Wide<T>{};
        Relayed<Wide<T>>::mark_pending(&own.relays[0][i + int64_t(j) * r.rows]);
    }
}

__global__ void __launch_bounds__(THREADS)
    find_sources(const __grid_constant__ refining r, const int64_t count, const int n)
{
    const auto [system, i] = Row(r, Row::item());
    if (system >= count || r.records[system].is_done)
        return;
    // Backwards from the last swap that can reach one of this warp's positions.
    const int lane = threadIdx.x % WARP;
    const int32_t *const pivots = r.pivots + system * n;
    auto pivot_at = [&](int k) { return k >= 0 && k < n ? pivots[k] - 1 : k; };
    int row = i;
#pragma unroll 1
    for (int first = i - lane, next = pivot_at(i); first >= 0; first -= WARP) {
        const int own = next;
        next = pivot_at(first - WARP + lane);
#pragma unroll
        for (int k = WARP - 1; k >= 0; k--)
            row = follow_swap(row, first + k, shuffle(own, k));
    }
    r.sources[system * r.rows + i] = row;
}

// Of a system that neither passes nor can be factored again.
template <class T>
DEVICE verdict last_word(const System<T> &s, const refining_record &record)
{
    const gpusolve_status of_input = rule_graver(gpusolve_status(s.record->matrix_status),
                                                 gpusolve_status(s.record->other_status));
    verdict outcome = rule_unmeasured(of_input == GPUSOLVE_OK ? GPUSOLVE_INACCURATE : of_input);
    if (of_input != GPUSOLVE_OK)
        return outcome;
    outcome.result.backward_error = record.seen.backward_error;
    outcome.result.rcond = 1 / rule_worse(1, record.seen.response);
    outcome.error = INFINITY;
    outcome.result.refinements = record.progress.solves - 1;
    if (record.seen.backward_error <= rule_error_bound(false, s.n))
        outcome.result.status = GPUSOLVE_ILL_CONDITIONED;
    return outcome;
}

template <class T>
__global__ void __launch_bounds__(THREADS)
    deliver(const __grid_constant__ work w, const __grid_constant__ refining r)
{
    const auto [system, i] = Row(r, Row::item());
    if (system >= w.batch.count || i >= w.batch.n)
        return;
    const System<T> s(w, system);
    const Refined<T> own(r, system);
    const refining_record &record = *own.progress;
    if (!record.has_passed && !r.is_final) {
        if (i == 0 && IS_SINGLE<T> && !s.record->is_settled)
            list_for_examination(w, system);
        if (i == 0 && !IS_SINGLE<T>)
            s.verdicts.results[s.place].status = STATUS_PENDING;
        return;
    }
    const verdict outcome = record.has_passed ? reduced_verdict(IS_SINGLE<T>, s.n, SCREEN_PROBES,
                                                                record.seen, record.progress)
                                              : last_word(s, record);
#pragma unroll 4
    for (int j = 0; j < s.nrhs; j++)
        s.x(i, j) = outcome.result.status < GPUSOLVE_SINGULAR ? convert<T>(own.answers(i, j))
                                                              : not_a_number<T>();
    if (i == 0 && IS_SINGLE<T>)
        s.report(outcome);
    if (i == 0 && !IS_SINGLE<T>)
        reduced_report(outcome, s.verdicts, s.place);
}

launch thread_for_each_row(const work &w, const refining &r)
{
    return grid_of(blocks_for(w.batch.count * r.rows, THREADS), THREADS);
}

} // namespace

cudaError_t launch_begin_refining(const struct work *work, const struct refining *refining)
{
    return for_type(work->launcher.type, [&](auto number) {
        return launch_kernel(begin_refining<decltype(number)>, work->launcher,
                             thread_for_each_row(*work, *refining), *work, *refining);
    });
}

cudaError_t launch_find_sources(const struct work *work, const struct refining *refining)
{
    return launch_kernel(find_sources, work->launcher, thread_for_each_row(*work, *refining),
                         *refining, work->batch.count, work->batch.n);
}

cudaError_t launch_deliver_refined(const struct work *work, const struct refining *refining)
{
    return for_type(work->launcher.type, [&](auto number) {
        return launch_kernel(deliver<decltype(number)>, work->launcher,
                             thread_for_each_row(*work, *refining), *work, *refining);
    });
}
