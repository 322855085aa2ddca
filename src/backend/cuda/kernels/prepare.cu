// What comes before the factorisation: find bad input, choose the row scales, measure the norms
// and, for the vendor, leave A and B scaled and column-major. A team holds a system (team.cuh); it
// reads A one to four times, so memory bandwidth bounds it.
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

// The sums of moduli along each row, with a warp's lanes along whichever way is contiguous. They
// may overflow.
template <class T>
DEVICE void sum_rows(const Team &team, const View<T> matrix, int n, double *sums)
{
    constexpr int RUN = 8;
    if (matrix.row_step == 1) {
        team.fold_rows(matrix, n, 1, RowSum<T>{0, 1, nullptr},
                       [&](int i, int64_t, double sum) { sums[i] = sum; });
        return;
    }
#pragma unroll 1
    for (int top = team.warp() * RUN; top < n; top += team.warps() * RUN) {
        double own[RUN] = {};
#pragma unroll 2
        for (int j = threadIdx.x % WARP; j < n; j += WARP) {
            const T *element = matrix.data + top * matrix.row_step + j;
#pragma unroll
            for (int i = 0; i < RUN; i++, element += matrix.row_step)
                own[i] += modulus(top + i < n ? *element : T{});
        }
        // Each exchange halves the rows that a lane sums, until four lanes share one.
#pragma unroll
        for (int half = RUN / 2; half > 0; half /= 2) {
            const bool keeps_upper = threadIdx.x & 4 * half;
#pragma unroll
            for (int i = 0; i < half; i++)
                own[i] = (keeps_upper ? own[half + i] : own[i]) +
                         __shfl_xor_sync(ALL_LANES, keeps_upper ? own[i] : own[half + i], 4 * half);
        }
        const double sum = reduce_lanes<4>(own[0], [](double a, double b) { return a + b; });
        const int row = top + threadIdx.x % WARP / 4;
        if (threadIdx.x % 4 == 0 && row < n)
            sums[row] = sum;
    }
}

// Nearly every matrix is finite and far from the ends of the range, which its row sums prove at a
// fraction of a scan's cost. Returns its unit, with the norms measured, or 0 for any other matrix.
template <class T>
DEVICE double scan_ordinary(const Team &team, const job &options, const System<T> &s)
{
    constexpr bool SINGLE = IS_SINGLE<T>;
    sum_rows(team, s.a, s.n, s.row_size);
    if (options.check)
        sum_rows(team, s.a.transposed_if(true), s.n, s.column_weight);
    team.sync();
    const double largest = block_reduce(s.n, Worse{}, [&](int i) {
        const double sum = s.row_size[i];
        return rule_row_is_extreme(SINGLE, sum) || rule_row_is_extreme(SINGLE, sum / (2 * s.n))
                   ? NAN
                   : sum;
    });
    team.sync();
    if (isnan(largest))
        return 0;
    const double unit = rule_unit(SINGLE, largest);
    if (options.check)
        team.for_each(s.n, [&](int i) {
            s.row_size[i] *= unit;
            s.column_weight[i] *= unit;
        });
    return unit;
}

struct Scan {
    gpusolve_status status = GPUSOLVE_OK;
    double unit = 1;
    bool own_scales = false; // each row has one; otherwise they share `scale`
    double scale = 1;
};

// A matrix of equal entries is called singular here, because the vendors multiply by rounded
// reciprocals and can miss its zero pivot.
template <class T>
DEVICE Scan scan_matrix(const Team &team, const job &options, const System<T> &s)
{
    constexpr bool SINGLE = IS_SINGLE<T>;
    const int n = s.n;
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
    scan.own_scales = options.equilibrate || (extreme && !options.lu.data);
    // Kept factors must have A's own pivots, which one scale for all rows leaves alone. Without
    // it cuBLAS's complex division overflows.
    if (extreme && options.lu.data && !options.factored) {
        double most = block_reduce(n, Worse{}, [&](int i) { return s.row_scale[i]; });
        double least = 1 / block_reduce(n, Worse{}, [&](int i) { return 1 / s.row_scale[i]; });
        scan.scale = fmax(least, fmin(most, 1.0));
        team.sync();
    }
    return scan;
}

template <class T>
DEVICE void measure_norms(const Team &team, const job &options, const System<T> &s, double unit)
{
    team.fold_rows(s.a, s.n, 1, RowSum<T>{0, unit, nullptr},
                   [&](int i, int64_t, double sum) { s.row_size[i] = sum; });
    team.fold_rows(s.a.transposed_if(true), s.n, 1,
                   RowSum<T>{0, unit, options.equilibrate ? s.row_scale : nullptr},
                   [&](int j, int64_t, double sum) { s.column_weight[j] = sum; });
}

template <class T>
__global__ void __launch_bounds__(TEAM_MAX_THREADS) prepare(const work w, const Team team)
{
    const job &options = w.job;
    const System<T> s(w, team.system());
    const int n = s.n;

    const double ordinary_unit =
        options.a.data && (w.is_native || w.is_large) && !options.equilibrate
            ? scan_ordinary(team, options, s)
            : 0;
    const Scan scan = ordinary_unit    ? Scan{GPUSOLVE_OK, ordinary_unit}
                      : options.a.data ? scan_matrix(team, options, s)
                                       : Scan{};
    if (!scan.own_scales)
        team.for_each(n, [&](int i) { s.row_scale[i] = scan.scale; });
    team.sync();
    const bool finite = scan.status != GPUSOLVE_NON_FINITE;
    const bool is_scaled = scan.own_scales || scan.scale != 1;
    if (options.check && finite && !ordinary_unit) {
        measure_norms(team, options, s, scan.unit);
        team.sync(); // A may be scaled in place next
    }

    // The vendors get an identity in place of a matrix whose NaNs could derail their pivoting. The
    // native kernels read A for themselves.
    const View<T> from = options.factored ? s.kept : s.a;
    const bool replaced = !finite && !options.factored;
    // Lanes run along the copy's lines.
    const bool turned = w.factors_are_row_major;
    const View<T> source = from.transposed_if(turned), copy = s.lu.transposed_if(turned);
    if (!w.is_native && (from.data != s.lu.data || is_scaled || replaced))
        team.map(
            n, n, [&](int i, int j) { return source(i, j); },
            [&](int i, int j, T element) {
                copy(i, j) = replaced ? from_real<T>(i == j)
                                      : element * Real<T>(s.row_scale[turned ? j : i]);
            });
    team.map(
        n, s.nrhs, [&](int i, int j) { return s.b(i, j); },
        [&](int i, int j, T element) {
            if (!w.is_native)
                s.y(i, j) = element * Real<T>(s.row_scale[i]);
            if (!is_finite(element))
                s.record->other_status = GPUSOLVE_NON_FINITE;
        });

    if (team.thread() == 0) {
        s.record->matrix_status = scan.status;
        s.record->is_scaled = is_scaled;
        s.record->unit = scan.unit;
        if (w.lu_pointers) {
            w.lu_pointers[team.system()] = s.lu.data;
            w.y_pointers[team.system()] = s.y.data;
        }
    }
}

// The tiled kernel swaps no rows to the left of a panel. Here a warp takes a few columns, and makes
// the swaps of each later panel in one move.
template <class T>
DEVICE void swap_left_of_panels(const Team &team, const System<T> &s, int width)
{
    constexpr int RUN = 4;
    const int lane = threadIdx.x % WARP;
    for (int left = team.warp() * RUN; left < s.n; left += team.warps() * RUN) {
        for (int top = (left / width + 1) * width; top < s.n; top += width) {
            const int row = top + lane;
            const bool has_row = lane < width && row < s.n;
            const row_move move = has_row ? s.moves[row] : row_move{row, row};
            const bool is_moved = move.source != row,
                       is_displaced = has_row && move.target >= top + width;
            T arriving[RUN], leaving[RUN];
#pragma unroll
            for (int j = 0; j < RUN; j++) {
                arriving[j] = is_moved ? s.lu(move.source, left + j) : T{};
                leaving[j] = is_displaced ? s.lu(row, left + j) : T{};
            }
            __syncwarp();
#pragma unroll
            for (int j = 0; j < RUN; j++) {
                if (is_moved)
                    s.lu(row, left + j) = arriving[j];
                if (is_displaced)
                    s.lu(move.target, left + j) = leaving[j];
            }
            __syncwarp();
        }
    }
}

template <class T>
__global__ void __launch_bounds__(TEAM_MAX_THREADS) settle_pivots(const work w, const Team team)
{
    const System<T> s(w, team.system());
    const int n = s.n;
    int32_t *batched = w.batched_pivots ? w.batched_pivots + team.system() * n : nullptr;
    if (w.job.factored || !w.is_native) {
        team.for_each(n, [&](int i) {
            int64_t pivot = w.job.factored ? s.kept_pivots[i]
                            : batched      ? batched[i]
                                           : w.wide_pivots[i];
            if (pivot < 1 || pivot > n) {
                pivot = i + 1;
                s.record->other_status = GPUSOLVE_NON_FINITE;
            }
            s.pivots[i] = int32_t(pivot);
            if (batched)
                batched[i] = int32_t(pivot);
            if (w.wide_pivots)
                w.wide_pivots[i] = pivot;
        });
        team.sync();
    } else if (w.geometry.method != METHOD_ON_CHIP) {
        swap_left_of_panels(team, s, w.geometry.width);
    }
    if (w.job.check || (w.job.factored && (w.is_native || w.is_large)))
        team.for_each(n, [&](int row) {
            int position = row;
#pragma unroll 8
            for (int k = 0; k < n; k++)
                position = follow_swap(position, k, s.pivots[k] - 1);
            s.positions[row] = position;
        });
}

template <class T>
__global__ void __launch_bounds__(TEAM_MAX_THREADS) permute(const work w, const Team team)
{
    const System<T> s(w, team.system());
    if (w.job.transpose == GPUSOLVE_NO_TRANSPOSE) {
        team.map(
            s.n, s.nrhs, [&](int i, int j) { return s.b(i, j); },
            [&](int i, int j, T element) { s.y(s.positions[i], j) = element; });
        return;
    }
    team.map(
        s.n, s.nrhs, [&](int i, int j) { return s.y(s.positions[i], j); },
        [&](int i, int j, T element) { s.residual(i, j) = element; });
    team.sync();
    team.map(
        s.n, s.nrhs, [&](int i, int j) { return s.residual(i, j); },
        [&](int i, int j, T element) { s.y(i, j) = element; });
}

} // namespace

cudaError_t launch_permute(const struct work *work)
{
    return for_type(work->job.type,
                    [&](auto number) { return launch_teams(permute<decltype(number)>, *work); });
}

cudaError_t launch_prepare(const struct work *work)
{
    return for_type(work->job.type,
                    [&](auto number) { return launch_teams(prepare<decltype(number)>, *work); });
}

cudaError_t launch_pivots(const struct work *work)
{
    return for_type(work->job.type, [&](auto number) {
        return launch_teams(settle_pivots<decltype(number)>, *work);
    });
}

bool launch_spans_grid(const struct work *work)
{
    return spans_grid(*work);
}
