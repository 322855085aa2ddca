// Everything for n <= 32 in one kernel: factor or take factors, solve any number of right-hand
// sides, measure the backward error, refine, and find the condition number.
//
// A thread holds a row while factoring, an element while solving, and a column of the inverse for
// the condition number, which is therefore exact. A group of 1 to 32 lanes holds a system, with A
// and its factors in shared memory. Shuffles and shared-memory loads bound it.
#include "backend/cuda/kernels/eliminate.cuh"
#include "backend/cuda/kernels/launch.h"

namespace
{

// Indexed [column][row]. The padding spreads a row over the banks and keeps columns aligned.
template <class T, int G>
using Tile = T[G][G < 8 ? G : G + 16 / sizeof(T)];

template <class T, int G>
struct alignas(16) Shared {
    Tile<T, G> a, lu;
    T inverse[G];
    double column_weight[G];
    int source[G];
};

template <class T, int G>
constexpr int BLOCK_THREADS = G <= 8    ? 128
                              : G == 16 ? 64
                                        : 32;

template <class T, int G>
class Solver
{
    using R = Real<T>;
    static constexpr bool SINGLE = IS_SINGLE<T>;

    const Batch<T> &batch;
    const Group<G> group;
    Shared<T, G> &shared;

    int position; // where this lane's row stands in the factors
    int source;   // the row that stands at this lane's position
    R scale = 1;
    double unit = 1, norm_a = 0;
    bool matrix_finite = true, singular = false;

    // Lanes run along whichever direction is contiguous in memory.
    template <class Visit>
    DEVICE void for_each_element(const View<T> &matrix, Tile<T, G> &tile, Visit visit) const
    {
        bool by_rows = matrix.row_step != 1;
        View<T> lines = matrix.of(group.system).transposed_if(by_rows);
        T *element = &lines(group.row(), -group.skip);
        T *cell = by_rows ? &tile[group.lane][0] : &tile[0][group.lane];
        int cell_step = by_rows ? 1 : sizeof tile[0] / sizeof(T);
#pragma unroll
        for (int k = 0; k < G; k++, element += lines.column_step, cell += cell_step)
            visit(*cell, element, k >= group.skip && group.has_row());
    }

    DEVICE void load(const View<T> &matrix, Tile<T, G> &tile) const
    {
        // All loads are issued before the first store waits for one.
        T line[G];
        int k = 0;
        for_each_element(matrix, tile, [&](T &, const T *element, bool inside) {
            line[k++] = inside ? *element : T{};
        });
        k = 0;
        for_each_element(matrix, tile, [&](T &cell, const T *, bool) {
            cell = batch.conjugated ? conjugate(line[k]) : line[k];
            k++;
        });
        __syncwarp();
    }

    DEVICE void measure_row_norms()
    {
        double row_sum = 0, column_sum = 0;
#pragma unroll 4
        for (int k = group.skip; k < G; k++) {
            row_sum += modulus(shared.a[k][group.lane] * R(unit));
            column_sum += modulus(shared.a[group.lane][k] * R(unit));
        }
        norm_a = group.worst(row_sum);
        shared.column_weight[group.lane] = group.worst(column_sum);
    }

    DEVICE void take_matrix(T (&row)[G])
    {
        load(batch.a, shared.a);
#pragma unroll
        for (int j = 0; j < G; j++)
            row[j] = shared.a[j][group.lane];
        unsigned bits = row_high_bits<G>(row);
        R largest = from_high_bits<R>(group.largest(bits));
        matrix_finite = isfinite(largest);
        if (batch.check) {
            unit = rule_unit(SINGLE, largest);
            measure_row_norms();
        }

        bool extreme = group.any(group.has_row() && !batch.lu.data &&
                                 rule_row_is_extreme(SINGLE, from_high_bits<R>(bits)));
        __syncwarp();
        if (extreme || batch.equilibrate) {
            scale = scale_row<G>(row);
#pragma unroll
            for (int j = 0; j < G; j++)
                shared.a[j][group.lane] = row[j];
        }
        __syncwarp();
        if (batch.equilibrate) {
            double column_sum = 0;
            for (int k = group.skip; k < G; k++)
                column_sum += modulus(shared.a[group.lane][k]);
            shared.column_weight[group.lane] = column_sum;
        }
    }

    DEVICE void factor(T (&row)[G])
    {
        const Elimination<T> factors = eliminate<G, true>(group, row);
        position = factors.position;
        shared.inverse[position] = factors.inverse;
#pragma unroll
        for (int j = 0; j < G; j++)
            shared.lu[j][position] = row[j];
        __syncwarp();
        if (!batch.keep || !group.present)
            return;
        for_each_element(batch.lu, shared.lu, [&](T &cell, T *element, bool inside) {
            if (inside)
                *element = matrix_finite ? cell : not_a_number<T>();
        });
        if (group.has_row())
            batch.pivots[group.system * batch.n + group.row()] =
                (matrix_finite ? factors.swapped : group.lane) - group.skip + 1;
    }

    DEVICE void take_factors()
    {
        load(batch.lu.transposed_if(batch.transposed), shared.lu);
        shared.inverse[group.lane] = reciprocal(shared.lu[group.lane][group.lane]);
        int pivot = batch.pivots[group.system * batch.n + group.row()];
        bool in_range = pivot >= 1 && pivot <= batch.n;
        matrix_finite &= !group.any(!in_range);
        int swapped = in_range ? pivot - 1 + group.skip : group.lane;
        position = group.lane;
        for (int k = group.skip; k < G; k++)
            position = follow_swap(position, k, shuffle<G>(swapped, k));
    }

    // Lane i gives element i of the right-hand side and gets element i of the answer. The tile
    // holds op(LU), so after a transposition the diagonal belongs to the lower triangle.
    DEVICE T substitute(T value) const
    {
        const int lane = group.lane;
        const T diagonal = shared.lu[lane][lane], inverse = shared.inverse[lane];
        if (!batch.transposed)
            value = shuffle<G>(value, source);
#pragma unroll 4
        for (int k = group.skip; k < G; k++) {
            if (batch.transposed && lane == k)
                value = divide(value, diagonal, inverse);
            T updated = subtract_product(value, shared.lu[k][lane], shuffle<G>(value, k));
            value = lane > k ? updated : value;
        }
#pragma unroll 4
        for (int k = G - 1; k >= group.skip; k--) {
            T quotient = divide(value, diagonal, inverse);
            value = !batch.transposed && lane == k ? quotient : value;
            T updated = subtract_product(value, shared.lu[k][lane], shuffle<G>(value, k));
            value = lane < k ? updated : value;
        }
        if (batch.transposed)
            value = shuffle<G>(value, position);
        return group.has_row() ? value : T{};
    }

    // Also gives the scaled residual.
    DEVICE double backward_error(T b, double norm_b, T x, T &residual) const
    {
        using W = Wide<T>;
        W sum = convert<W>(b) * double(scale);
#pragma unroll 4
        for (int k = group.skip; k < G; k++)
            sum = subtract_product(sum, convert<W>(shared.a[k][group.lane]),
                                   convert<W>(shuffle<G>(x, k)));
        residual = convert<T>(sum);
        double size = modulus(sum) * (scale == 1 ? unit : unit / scale);
        return rule_backward_error(group.worst(group.has_row() ? size : 0), norm_a,
                                   group.worst(modulus(x)), norm_b, unit);
    }

    // The groups of a warp go round together for as long as one of them refines.
    DEVICE T solve_checked(T b, bool solvable, double &worst_error, int &most_steps) const
    {
        const double bound = rule_error_bound(SINGLE, batch.n);
        const double norm_b = group.worst(modulus(b));
        T x{}, residual = b * scale;
        double error = INFINITY;
        bool going = true;
        for (int steps = 0; __any_sync(ALL_LANES, going); steps++) {
            T trial = x + substitute(residual);
            double trial_error = backward_error(b, norm_b, trial, residual);
            bool kept =
                going && (steps == 0 || rule_refinement_is_kept(SINGLE, error, trial_error));
            going = steps == 0
                        ? solvable && rule_refinement_starts(batch.refine, trial_error, bound)
                        : kept && rule_refinement_goes_on(SINGLE, steps, error, trial_error);
            if (kept) {
                x = trial;
                error = trial_error;
                most_steps = max(most_steps, steps);
            }
        }
        worst_error = fmax(worst_error, error);
        return x;
    }

    // Lane j forms column j of the inverse of the factors.
    DEVICE double condition_number(T (&column)[G]) const
    {
        const R start = batch.lu.data ? rule_half_weight(1, unit) : 1;
#pragma unroll
        for (int i = 0; i < G; i++)
            column[i] = from_real<T>(i == group.lane ? start : 0);
#pragma unroll
        for (int k = 0; k < G; k++) {
            if (k < group.skip)
                continue;
            if (batch.transposed)
                column[k] = column[k] * shared.inverse[k];
#pragma unroll
            for (int i = k + 1; i < G; i++)
                column[i] = subtract_product(column[i], shared.lu[k][i], column[k]);
        }
        double sum = 0;
#pragma unroll
        for (int k = G - 1; k >= 0; k--) {
            if (k < group.skip)
                break;
            if (!batch.transposed)
                column[k] = column[k] * shared.inverse[k];
            sum += shared.column_weight[k] * modulus(column[k]);
#pragma unroll
            for (int i = 0; i < k; i++)
                column[i] = subtract_product(column[i], shared.lu[k][i], column[k]);
        }
        double row_weight =
            batch.equilibrate || batch.lu.data ? start : shuffle<G>(scale, source) / unit;
        return group.worst(group.has_row() ? sum * row_weight : 0);
    }

  public:
    DEVICE Solver(const Batch<T> &work, Shared<T, G> &memory)
        : batch(work), group(work.n, work.count), shared(memory)
    {
    }

    DEVICE void run()
    {
        T registers[G];
        if (batch.a.data)
            take_matrix(registers);
        if (batch.factored)
            take_factors();
        else
            factor(registers);
        shared.source[position] = group.lane;
        __syncwarp();
        source = shared.source[group.lane];

        const T diagonal = shared.lu[group.lane][group.lane];
        singular = group.any(group.has_row() && is_zero(diagonal));
        const bool stores = group.present && group.has_row();
        const View<T> bs = batch.b.of(group.system), xs = batch.x.of(group.system);
        bool finite = matrix_finite, overflowed = group.has_row() && !is_finite(diagonal);
        double error = 0;
        int steps = 0;
        for (int column = 0; column < batch.nrhs; column++) {
            T b = group.has_row() ? bs(group.row(), column) : T{};
            T x = batch.check ? solve_checked(b, matrix_finite && !singular, error, steps)
                              : substitute(b * scale);
            finite &= is_finite(b);
            overflowed |= !is_finite(x);
            if (stores)
                xs(group.row(), column) = x;
        }

        gpusolve_result result = rule_unmeasured(GPUSOLVE_UNCHECKED);
        if (batch.check)
            result = rule_measured(SINGLE, batch.n, error, condition_number(registers), steps);
        finite = !group.any(!finite);
        overflowed = group.any(overflowed);
        gpusolve_status cause = GPUSOLVE_SINGULAR;
        if (__any_sync(ALL_LANES, overflowed))
            cause = group.overflow_status(SINGLE, larger_part(diagonal));
        if (!finite || singular || overflowed) {
            result = rule_unmeasured(!finite    ? GPUSOLVE_NON_FINITE
                                     : singular ? GPUSOLVE_SINGULAR
                                                : cause);
            for (int column = 0; stores && column < batch.nrhs; column++)
                xs(group.row(), column) = not_a_number<T>();
        }
        if (group.present && group.lane == 0)
            batch.results[group.system] = result;
    }
};

template <class T, int G>
__global__ void __launch_bounds__(BLOCK_THREADS<T, G>) fused_full(const Batch<T> batch)
{
    __shared__ Shared<T, G> shared[BLOCK_THREADS<T, G> / G];
    Solver<T, G>(batch, shared[threadIdx.x / G]).run();
}

} // namespace

cudaError_t launch_fused_full(const struct job *job)
{
    return for_type(job->type, [&](auto number) {
        using T = decltype(number);
        return for_group(job->n, [&](auto group) {
            constexpr int G = decltype(group)::value;
            constexpr int threads = BLOCK_THREADS<T, G>;
            return launch_kernel(fused_full<T, G>, *job,
                                 binding(grid_of(blocks_for(job->count, threads / G), threads)),
                                 Batch<T>(*job));
        });
    });
}
