// What comes before the factorisation: find bad input, choose the row scales, measure the norms
// and, for solvers that want it, copy A and B in. A team holds a system (team.cuh); it
// reads A one to four times, so memory bandwidth bounds it.
#include "backend/cuda/check/tally.cuh"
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

// The sum of moduli along a row, in its unit if there are any, each over its column's divisor.
template <class T>
struct RowSum {
    double value;
    const double *units, *divisors;
    Real<T> unit;

    DEVICE bool begin(int i, int64_t)
    {
        unit = units ? Real<T>(units[i]) : 1;
        return true;
    }

    DEVICE void add(T element, int j)
    {
        value += divisors ? modulus(element * unit) / divisors[j] : modulus(element * unit);
    }

    DEVICE void merge(double other)
    {
        value += other;
    }
};

// The same down a column, where units and divisors are both the rows'.
template <class T>
struct ColumnSum : RowSum<T> {
    DEVICE void add(T element, int i)
    {
        this->value += modulus(element * Real<T>(this->units[i])) / this->divisors[i];
    }
};

template <class T, class Sum>
DEVICE void sum_lines(const Team &team, const View<T> &matrix, int n, const Sum &zero, double *sums)
{
    team.fold_rows(matrix, n, 1, zero,
                   [&](int i, int64_t, const Sum &sum) { sums[i] = sum.value; });
    team.sync();
}

// As in problem/check.c.
template <class T>
DEVICE void try_columns_first(const Team &team, const System<T> &s, bool scales_rows)
{
    const int n = s.n;
    double *const sizes = s.balanced_size, *const weights = sizes + n;
    const double largest = block_reduce(n, Worse{}, [&](int i) { return 1 / s.row_unit[i]; });
    team.for_each(n, [&](int i) { sizes[i] = s.row_unit[i] * largest; });
    team.sync();
    sum_lines(team, s.a.transposed_if(true), n, ColumnSum<T>{{0, s.row_unit, sizes}}, weights);
    sum_lines(team, s.a, n, RowSum<T>{0, s.row_unit, weights}, sizes);
    const double gain = block_reduce(n, Plus{}, [&](int i) {
        return log2(s.row_size[i] / sizes[i]) + log2(s.column_weight[i] / weights[i]);
    });
    const double greatest = block_reduce(n, Worse{}, [&](int j) { return weights[j]; });
    const double spread = block_reduce(n, Worse{}, [&](int j) { return greatest / weights[j]; });
    team.sync();
    team.for_each(n, [&](int i) {
        if (!rule_columns_go_first(IS_SINGLE<T>, gain, 1 / spread)) {
            sizes[i] = s.row_size[i];
            return;
        }
        s.column_weight[i] = weights[i] / greatest;
        sizes[i] *= greatest;
        if (scales_rows)
            s.row_scale[i] = rule_balanced_row_scale(IS_SINGLE<T>, s.row_unit[i], sizes[i]);
    });
    team.sync();
}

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

// Whether no row sum is out of range or, for a matrix that `must_be_even`, far below the largest.
template <class T>
DEVICE bool sums_are_ordinary(const Team &team, const System<T> &s, bool must_be_even,
                              double &largest)
{
    constexpr bool SINGLE = IS_SINGLE<T>;
    team.sync();
    largest = block_reduce(s.n, Worse{}, [&](int i) { return s.row_size[i]; });
    const bool is_odd = block_reduce(s.n, Worse{}, [&](int i) {
        const double sum = s.row_size[i];
        return rule_row_needs_scale(SINGLE, sum, must_be_even ? largest : sum) ||
               rule_row_is_extreme(SINGLE, sum / (2 * s.n));
    });
    team.sync();
    return !is_odd;
}

// See work_may_guess_rows. Returns whether a few elements of each row look even.
template <class T>
DEVICE bool guess_rows(const Team &team, const System<T> &s)
{
    constexpr int SAMPLE = 8;
    team.for_each(s.n, [&](int i) {
        double sum = modulus(s.a(i, i));
#pragma unroll
        for (int j = 0; j < SAMPLE; j++)
            sum += modulus(s.a(i, min(j, s.n - 1)));
        s.row_size[i] = sum;
    });
    double largest;
    if (!sums_are_ordinary(team, s, true, largest))
        return false;
    team.for_each(s.n, [&](int i) {
        s.row_scale[i] = s.row_unit[i] = 1;
        s.row_size[i] = from_high_bits<double>(high_bits(largest));
    });
    if (team.thread() == 0)
        s.record->probe_weight = high_bits(largest);
    return true;
}

// Most matrices are finite, even and far from the ends of the range, which their row sums show at a
// fraction of a scan's cost. Returns whether this is one, and then has measured its rows.
template <class T>
DEVICE bool scan_ordinary(const Team &team, const batch &options, const System<T> &s)
{
    constexpr bool SINGLE = IS_SINGLE<T>;
    sum_rows(team, s.a, s.n, s.row_size);
    double largest;
    if (!sums_are_ordinary(team, s, batch_scales_rows(&options), largest))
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
DEVICE Scan scan_matrix(const Team &team, const batch &options, const System<T> &s)
{
    constexpr bool SINGLE = IS_SINGLE<T>;
    const int n = s.n;
    double *const floors = s.column_weight;
    team.fold_rows(s.a, n, 1, RowRange<T>{{0, INFINITY, false}, s.a(0, 0)},
                   [&](int i, int64_t, const auto &row) {
                       s.row_size[i] = row.value.largest;
                       floors[i] = rule_row_floor(SINGLE, row.value.largest, row.value.smallest);
                       if (row.value.varies)
                           s.record->varies = true;
                   });
    team.sync();
    const double largest = block_reduce(n, Worse{}, [&](int i) { return s.row_size[i]; });
    const bool constant = n > 1 && !s.record->varies && !options.is_hermitian;
    const bool is_uneven = block_reduce(
        n, Worse{}, [&](int i) { return rule_row_needs_scale(SINGLE, s.row_size[i], largest); });
    const int highest_floor = int(block_reduce(n, Worse{}, [&](int i) { return floors[i]; }));
    Scan scan;
    scan.status = isnan(largest) ? GPUSOLVE_NON_FINITE : constant ? GPUSOLVE_SINGULAR : GPUSOLVE_OK;
    scan.is_scaled =
        (is_uneven || options.equilibrate) && batch_scales_rows(&options) && !options.keeps_rows;
    team.for_each(n, [&](int i) {
        s.row_unit[i] = rule_unit(SINGLE, s.row_size[i]);
        s.row_scale[i] = scan.is_scaled
                             ? rule_row_scale(SINGLE, s.row_size[i], int(floors[i]), highest_floor)
                             : 1;
    });
    if (options.check || options.equilibrate) {
        team.sync();
        team.fold_rows(s.a, n, 1, RowSum<T>{0, s.row_unit},
                       [&](int i, int64_t, const auto &sum) { s.row_size[i] = sum.value; });
    }
    return scan;
}

template <class T>
DEVICE void make_probes(const Team &team, const System<T> &s, bool is_copied)
{
    team.for_each(s.n, [&](int i) {
        const double size = s.row_size[i] / s.row_unit[i];
        uint32_t seed = seed_of_row(i, size, s.a(i, 0));
#pragma unroll 1
        for (int j = s.nrhs; j < s.carried; j++) {
            const T entry = s.sides(i, j) = next_probe_entry<T>(seed, size);
            if (is_copied)
                s.y(i, j) = entry * Real<T>(s.row_scale[i]);
        }
    });
    // A may be scaled in place next.
    team.sync();
}

template <class T>
DEVICE Scan measure_matrix(const work &w, const Team &team, const System<T> &s)
{
    const batch &options = w.batch;
    Scan scan;
    if (w.storage.is_for_vendor || options.equilibrate || !scan_ordinary(team, options, s))
        scan = scan_matrix(team, options, s);
    team.sync();
    if (options.equilibrate || (options.check && options.transpose != GPUSOLVE_NO_TRANSPOSE))
        sum_lines(team, s.a.transposed_if(true), s.n, ColumnSum<T>{{0, s.row_unit, s.row_size}},
                  s.column_weight);
    if (options.equilibrate)
        try_columns_first(team, s, batch_scales_rows(&options));
    return scan;
}

// With `is_late` it is launch_late_scan's.
template <class T>
__global__ void __launch_bounds__(TEAM_MAX_THREADS)
    prepare(const work w, const Team team, const bool is_late)
{
    if (is_settled_already(w, team.system()))
        return;
    const batch &options = w.batch;
    const System<T> s(w, team.system());
    const int n = s.n;

    if (is_late && (s.record->is_settled || !s.record->probe_weight))
        return;
    if (options.inverts)
        team.for_each(2 * n, [&](int i) { s.b(i - n, 0) = from_real<T>(i == n); });
    if (w.storage.has_counters && !is_late)
        team.for_each(parts_counter_count(n, s.carried), [&](int i) { s.counters[i] = 0; });

    Scan scan;
    const bool is_unread = !options.check && !batch_scales_rows(&options);
    if (is_unread)
        team.for_each(n, [&](int i) { s.row_scale[i] = 1; });
    if (is_unread || (!is_late && work_may_guess_rows(&w) && s.nrhs > 0 && guess_rows(team, s)))
        team.sync();
    else
        scan = measure_matrix(w, team, s);
    if (team.thread() == 0)
        s.record->matrix_status =
            rule_graver(gpusolve_status(s.record->matrix_status), scan.status);
    if (is_late)
        return;
    const bool finite = scan.status != GPUSOLVE_NON_FINITE;
    if (w.storage.probes)
        make_probes(team, s, w.storage.is_copied);

    // The vendors get an identity in place of a matrix whose NaNs could derail their pivoting. The
    // native kernels read A for themselves, and a Hermitian method copies its own triangle.
    const View<T> from = options.factored ? s.kept : s.a;
    const bool replaced = !finite && !options.factored;
    // Lanes run along the copy's lines.
    const bool turned = w.storage.is_row_major;
    const View<T> source = from.transposed_if(turned), copy = s.factors.transposed_if(turned);
    if (w.storage.is_copied && !options.is_hermitian &&
        (from.data != s.factors.data || scan.is_scaled || replaced))
        team.map(
            n, n, [&](int i, int j) { return source(i, j); },
            [&](int i, int j, T element) {
                copy(i, j) = replaced ? from_real<T>(i == j)
                                      : element * Real<T>(s.row_scale[turned ? j : i]);
            });
    team.map(
        n, s.nrhs, [&](int i, int j) { return s.b(i, j); },
        [&](int i, int j, T element) {
            if (w.storage.is_copied)
                s.y(i, j) = element * Real<T>(s.row_scale[i]);
            if (w.storage.probes)
                s.sides(i, j) = element;
            if (!is_finite(element))
                s.record->other_status = GPUSOLVE_NON_FINITE;
        });

    if (team.thread() == 0) {
        s.record->is_scaled = scan.is_scaled;
        if ((options.check && !w.storage.probes) || work_lists_pending(&w))
            list_for_examination(w, team.system());
        if (w.factor_pointers) {
            w.factor_pointers[team.system()] = s.factors.data;
            w.y_pointers[team.system()] = s.y.data;
        }
    }
}

} // namespace

cudaError_t launch_prepare(const struct work *work)
{
    TeamShape teams = team_shape(*work, work->batch.count);
    if (work->batch.follows_attempt)
        teams.threads = team_shape(*work, blocks_for(work->batch.count, PENDING_SHARE)).threads;
    return for_type(work->launcher.type, [&](auto number) {
        return launch_teams(prepare<decltype(number)>, *work, teams, work->batch.count, false);
    });
}

cudaError_t launch_late_scan(const struct work *work)
{
    return for_type(work->launcher.type, [&](auto number) {
        return launch_teams(prepare<decltype(number)>, *work, true);
    });
}
