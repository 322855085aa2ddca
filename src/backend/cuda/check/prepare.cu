// What comes before the factorisation: find bad input, choose the row scales, measure the norms
// and, for the vendor, leave A and B scaled and column-major. A team holds a system (team.cuh); it
// reads A one to four times, so memory bandwidth bounds it.
#include "backend/cuda/runtime/team.cuh"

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

    DEVICE bool begin(int, int64_t)
    {
        return true;
    }

    DEVICE void add(T element, int)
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

// The sum of moduli along a row, in its unit if there are any.
template <class T>
struct RowSum {
    double value;
    const double *units;
    Real<T> unit;

    DEVICE bool begin(int i, int64_t)
    {
        unit = units ? Real<T>(units[i]) : 1;
        return true;
    }

    DEVICE void add(T element, int)
    {
        value += modulus(element * unit);
    }

    DEVICE void merge(double other)
    {
        value += other;
    }
};

// The same along a column, with each modulus over the 1-norm of its row.
template <class T>
struct ColumnSum : RowSum<T> {
    const double *sizes;

    DEVICE void add(T element, int i)
    {
        this->value += modulus(element * Real<T>(this->units[i])) / sizes[i];
    }
};

// The sums of moduli along each row, with a warp's lanes along whichever way is contiguous. They
// may overflow.
template <class T>
DEVICE void sum_rows(const Team &team, const View<T> matrix, int n, double *sums)
{
    constexpr int RUN = 8;
    if (matrix.row_step == 1) {
        team.fold_rows(matrix, n, 1, RowSum<T>{},
                       [&](int i, int64_t, const auto &sum) { sums[i] = sum.value; });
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
        const double sum = reduce_lanes<4>(own[0], Plus{});
        const int row = top + threadIdx.x % WARP / 4;
        if (threadIdx.x % 4 == 0 && row < n)
            sums[row] = sum;
    }
}

// Most matrices are finite, even and far from the ends of the range, which their row sums show at a
// fraction of a scan's cost. Returns whether this is one, and then has measured its rows.
template <class T>
DEVICE bool scan_ordinary(const Team &team, const job &options, const System<T> &s)
{
    constexpr bool SINGLE = IS_SINGLE<T>;
    sum_rows(team, s.a, s.n, s.row_size);
    team.sync();
    const double largest = block_reduce(s.n, Worse{}, [&](int i) { return s.row_size[i]; });
    const bool is_odd = block_reduce(s.n, Worse{}, [&](int i) {
        const double sum = s.row_size[i];
        return rule_row_needs_scale(SINGLE, sum, options.factored ? sum : largest) ||
               rule_row_is_extreme(SINGLE, sum / (2 * s.n));
    });
    team.sync();
    if (is_odd)
        return false;
    team.for_each(s.n, [&](int i) {
        s.row_scale[i] = 1;
        s.row_size[i] *= s.row_unit[i] = rule_unit(SINGLE, s.row_size[i]);
    });
    return true;
}

struct Scan {
    gpusolve_status status = GPUSOLVE_OK;
    bool is_scaled = false;
};

// A matrix of equal entries is called singular here, because the vendors multiply by rounded
// reciprocals and can miss its zero pivot.
template <class T>
DEVICE Scan scan_matrix(const Team &team, const job &options, const System<T> &s)
{
    constexpr bool SINGLE = IS_SINGLE<T>;
    const int n = s.n;
    int32_t *varies = s.positions, *floors = s.pivots;
    team.fold_rows(s.a, n, 1, RowRange<T>{{0, INFINITY, false}, s.a(0, 0)},
                   [&](int i, int64_t, const auto &row) {
                       s.row_size[i] = row.value.largest;
                       floors[i] = rule_row_floor(SINGLE, row.value.largest, row.value.smallest);
                       varies[i] = row.value.varies;
                   });
    team.sync();
    const double largest = block_reduce(n, Worse{}, [&](int i) { return s.row_size[i]; });
    const bool constant = n > 1 && !block_reduce(n, Worse{}, [&](int i) { return varies[i]; });
    const bool is_uneven = block_reduce(
        n, Worse{}, [&](int i) { return rule_row_needs_scale(SINGLE, s.row_size[i], largest); });
    const int highest_floor = int(block_reduce(n, Worse{}, [&](int i) { return floors[i]; }));
    Scan scan;
    scan.status = isnan(largest) ? GPUSOLVE_NON_FINITE : constant ? GPUSOLVE_SINGULAR : GPUSOLVE_OK;
    scan.is_scaled = (is_uneven || options.equilibrate) && !options.factored;
    team.for_each(n, [&](int i) {
        s.row_unit[i] = rule_unit(SINGLE, s.row_size[i]);
        s.row_scale[i] =
            scan.is_scaled ? rule_row_scale(SINGLE, s.row_size[i], floors[i], highest_floor) : 1;
    });
    if (options.check) {
        team.sync();
        team.fold_rows(s.a, n, 1, RowSum<T>{0, s.row_unit},
                       [&](int i, int64_t, const auto &sum) { s.row_size[i] = sum.value; });
    }
    return scan;
}

template <class T>
__global__ void __launch_bounds__(TEAM_MAX_THREADS) prepare(const work w, const Team team)
{
    const job &options = w.job;
    const System<T> s(w, team.system());
    const int n = s.n;

    Scan scan;
    if (!options.a.data)
        team.for_each(n, [&](int i) { s.row_scale[i] = 1; });
    else if (!(w.is_native || w.is_large) || options.equilibrate ||
             !scan_ordinary(team, options, s))
        scan = scan_matrix(team, options, s);
    team.sync();
    const bool finite = scan.status != GPUSOLVE_NON_FINITE;
    if (options.check && (options.equilibrate || options.transpose != GPUSOLVE_NO_TRANSPOSE)) {
        team.fold_rows(s.a.transposed_if(true), n, 1, ColumnSum<T>{{0, s.row_unit}, s.row_size},
                       [&](int j, int64_t, const auto &sum) { s.column_weight[j] = sum.value; });
        team.sync(); // A may be scaled in place next
    }

    // The vendors get an identity in place of a matrix whose NaNs could derail their pivoting. The
    // native kernels read A for themselves.
    const View<T> from = options.factored ? s.kept : s.a;
    const bool replaced = !finite && !options.factored;
    // Lanes run along the copy's lines.
    const bool turned = w.factors_are_row_major;
    const View<T> source = from.transposed_if(turned), copy = s.lu.transposed_if(turned);
    if (!w.is_native && (from.data != s.lu.data || scan.is_scaled || replaced))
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
        s.record->is_scaled = scan.is_scaled;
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
        team.for_each(n, [&](int row) { s.positions[row] = s.find_position(row); });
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
