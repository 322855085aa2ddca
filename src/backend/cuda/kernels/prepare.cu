// What comes before the vendor's factorisation: find bad input, choose the row scales, measure the
// norms, and leave A and B scaled and column-major. A team holds a system (team.cuh); it reads A
// once to scan it, twice for the norms and once to copy it, so memory bandwidth bounds it.
#include "backend/cuda/kernels/team.cuh"

namespace
{

template <class T>
struct RowRange {
    struct Value {
        double largest; // NaN if an element is not finite
        double smallest;
        bool varies;
    } value;
    T corner;

    DEVICE void add(T element, int, int, int64_t)
    {
        double size = is_finite(element) ? larger_part(element) : NAN;
        merge({size, size > 0 ? size : INFINITY, !(element == corner)});
    }

    DEVICE void merge(Value other)
    {
        value.largest = rule_worse(value.largest, other.largest);
        value.smallest = other.smallest < value.smallest ? other.smallest : value.smallest;
        value.varies |= other.varies;
    }
};

// The sum of moduli along a row, after scaling by `unit` or, if there are any, by `scales`.
template <class T>
struct RowSum {
    double value;
    double unit;
    const double *scales;

    DEVICE void add(T element, int, int j, int64_t)
    {
        value += modulus(element * Real<T>(scales ? scales[j] : unit));
    }

    DEVICE void merge(double other)
    {
        value += other;
    }
};

struct Scan {
    gpusolve_status status = GPUSOLVE_OK;
    double unit = 1;
    bool own_scales = false; // each row has one; otherwise they share `scale`
    double scale = 1;
};

// A matrix of equal entries is called singular here, because the vendors multiply by rounded
// reciprocals and can miss its zero pivot.
template <class T>
DEVICE Scan scan_matrix(const Team &team, const Batch<T> &batch, const Stage<T> &s)
{
    constexpr bool SINGLE = IS_SINGLE<T>;
    const int n = batch.n;
    int32_t *varies = s.positions;
    team.fold_rows(s.a, n, 1, RowRange<T>{{0, INFINITY, false}, s.a(0, 0)},
                   [&](int i, int64_t, auto range) {
                       s.row_size[i] = range.largest;
                       s.row_scale[i] = rule_row_scale(SINGLE, range.largest, range.smallest);
                       varies[i] = range.varies;
                   });
    team.sync();
    double largest = block_reduce(n, Worse{}, [&](int i) { return s.row_size[i]; });
    bool constant = n > 1 && !block_reduce(n, Worse{}, [&](int i) { return varies[i]; });
    bool extreme =
        block_reduce(n, Worse{}, [&](int i) { return rule_row_is_extreme(SINGLE, s.row_size[i]); });
    Scan scan;
    scan.status = isnan(largest) ? GPUSOLVE_NON_FINITE : constant ? GPUSOLVE_SINGULAR : GPUSOLVE_OK;
    scan.unit = rule_unit(SINGLE, largest);
    scan.own_scales = batch.equilibrate || (extreme && !batch.lu.data);
    // Kept factors must have A's own pivots, which one scale for all rows leaves alone. Without
    // it cuBLAS's complex division overflows.
    if (extreme && batch.keep) {
        double most = block_reduce(n, Worse{}, [&](int i) { return s.row_scale[i]; });
        double least = 1 / block_reduce(n, Worse{}, [&](int i) { return 1 / s.row_scale[i]; });
        scan.scale = fmax(least, fmin(most, 1.0));
        team.sync();
    }
    return scan;
}

template <class T>
DEVICE void measure_norms(const Team &team, const Batch<T> &batch, const Stage<T> &s, double unit)
{
    team.fold_rows(s.a, batch.n, 1, RowSum<T>{0, unit, nullptr},
                   [&](int i, int64_t, double sum) { s.row_size[i] = sum; });
    team.fold_rows(s.a.transposed_if(true), batch.n, 1,
                   RowSum<T>{0, unit, batch.equilibrate ? s.row_scale : nullptr},
                   [&](int j, int64_t, double sum) { s.column_weight[j] = sum; });
}

template <class T>
__global__ void __launch_bounds__(TEAM_MAX_THREADS)
    prepare(const Batch<T> batch, const stages all, const Team team)
{
    const int64_t system = team.system();
    const Stage<T> s(batch, all, system);
    const int n = batch.n;

    const Scan scan = batch.a.data ? scan_matrix(team, batch, s) : Scan{};
    if (!scan.own_scales)
        team.for_each(n, [&](int i) { s.row_scale[i] = scan.scale; });
    team.sync();
    const bool finite = scan.status != GPUSOLVE_NON_FINITE;
    if (batch.check && finite) {
        measure_norms(team, batch, s, scan.unit);
        team.sync(); // A may be scaled in place next
    }

    // The vendors get an identity in place of a matrix whose NaNs could derail their pivoting.
    const View<T> from = batch.factored ? batch.lu.of(system) : s.a;
    const bool replaced = !finite && !batch.factored;
    if (from.data != s.lu.data || scan.own_scales || scan.scale != 1 || replaced)
        team.map(
            n, n, [&](int i, int j) { return from(i, j); },
            [&](int i, int j, T element) {
                s.lu(i, j) = replaced ? from_real<T>(i == j) : element * Real<T>(s.row_scale[i]);
            });
    team.map(
        n, batch.nrhs, [&](int i, int j) { return s.b(i, j); },
        [&](int i, int j, T element) {
            s.y(i, j) = element * Real<T>(s.row_scale[i]);
            if (!is_finite(element))
                s.record->other_status = GPUSOLVE_NON_FINITE;
        });

    if (team.thread() == 0) {
        s.record->matrix_status = scan.status;
        s.record->unit = scan.unit;
        if (all.lu_pointers) {
            all.lu_pointers[system] = s.lu.data;
            all.y_pointers[system] = s.y.data;
        }
    }
}

constexpr int FLAT_THREADS = 256;

DEVICE int64_t flat_index()
{
    return int64_t(blockIdx.x) * FLAT_THREADS + threadIdx.x;
}

__global__ void settle_pivots(const stages all, const int32_t *given, int64_t n, int64_t count)
{
    const int64_t i = flat_index();
    if (i >= n * count)
        return;
    int64_t pivot = given ? given[i] : all.wide_pivots ? all.wide_pivots[i] : all.pivots[i];
    if (pivot < 1 || pivot > n) {
        pivot = i % n + 1;
        all.records[i / n].other_status = GPUSOLVE_NON_FINITE;
    }
    all.pivots[i] = int32_t(pivot);
    if (all.wide_pivots)
        all.wide_pivots[i] = pivot;
}

__global__ void report_empty(gpusolve_result *results, int64_t count)
{
    if (flat_index() < count)
        results[flat_index()] = rule_empty_system();
}

} // namespace

cudaError_t launch_prepare(const struct job *job, const struct stages *stages)
{
    return for_type(job->type, [&](auto number) {
        return launch_teams(prepare<decltype(number)>, *job, *stages);
    });
}

cudaError_t launch_pivots(const struct job *job, const struct stages *stages)
{
    const int32_t *given = job->factored ? job->pivots : nullptr;
    return launch_kernel(settle_pivots, blocks_for(job->n * job->count, FLAT_THREADS), FLAT_THREADS,
                         job->stream, *stages, given, job->n, job->count);
}

cudaError_t launch_empty(const struct job *job)
{
    return launch_kernel(report_empty, blocks_for(job->count, FLAT_THREADS), FLAT_THREADS,
                         job->stream, job->results, job->count);
}

cudaError_t launch_probe(void)
{
    cudaFuncAttributes attributes;
    return cudaFuncGetAttributes(&attributes, report_empty);
}
