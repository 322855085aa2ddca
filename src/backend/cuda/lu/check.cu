// The checks, for LU's factors.
#include "backend/cuda/blas/trsv_block.cuh"
#include "backend/cuda/check/finish.cuh"
#include "backend/cuda/lu/kernels.h"
#include "backend/cuda/lu/pivots.cuh"

namespace
{

DEVICE Diagonal diagonal_if(bool is_of_u)
{
    return is_of_u ? DIAGONAL_ANY : DIAGONAL_ONES;
}

template <class T>
struct CheckedLu : LuSystem<T> {
    using LuSystem<T>::LuSystem;

    // What the solve could do without.
    DEVICE void settle(const work &w, const Team &team) const
    {
        const LuSystem<T> &s = *this;
        if (w.tiling.kind != TILING_WHOLE && !w.storage.is_copied && !w.batch.factored &&
            !w.batch.keeps_factors)
            swap_left_of_panels(team, s, w.tiling.width);
        if (!solve_needs_positions(w))
            team.for_each(s.n, [&](int row) { s.positions[row] = s.find_position(row); });
        team.sync();
    }

    template <class Load, class Store>
    DEVICE void apply_inverse(Team team, bool transposed, bool conjugated, T *first, T *second,
                              Load load, Store store) const
    {
        const int n = this->n;
        const int32_t *const positions = this->positions;
        const View<T> m = this->factors.transposed_if(transposed);
        team.for_each(n, [&](int i) {
            first[transposed ? i : positions[i]] = load(i);
            if (team.size > 1)
                Relayed<T>::mark_pending(&second[i]);
        });
        team.sync();
        solve_lower_by(team, m.data, m.row_step, m.column_step, conjugated, diagonal_if(transposed),
                       n, first, second, 1);
        // Read from its far corner, the upper triangle is a lower one.
        solve_lower_by(team, &m(n - 1, n - 1), -m.row_step, -m.column_step, conjugated,
                       diagonal_if(!transposed), n, second + n - 1, first + n - 1, -1);
        team.for_each(n, [&](int i) { store(i, first[transposed ? positions[i] : i]); });
        team.sync();
    }

    template <class Load, class Solve, class Finish>
    DEVICE void apply_inverse_to_columns(Team team, bool transposed, bool conjugated,
                                         View<T> columns, int count, T *spare, Load load,
                                         Solve solve_lower, Finish finish) const
    {
        const int n = this->n;
        const int32_t *const positions = this->positions;
        const View<T> m = this->factors.transposed_if(transposed);
        team.map(n, count, load,
                 [&](int i, int j, T value) { columns(transposed ? i : positions[i], j) = value; });
        team.sync();
        solve_lower({m, conjugated}, diagonal_if(transposed), columns);
        solve_lower({{&m(n - 1, n - 1), -m.row_step, -m.column_step}, conjugated},
                    diagonal_if(!transposed), {&columns(n - 1, 0), -1, columns.column_step});
        if (!transposed)
            return team.map(
                n, count, [&](int i, int j) { return columns(i, j); },
                [&](int i, int j, T value) { columns(i, j) = finish(value); });
        const Team block = {1, false};
        const int workers = min(team.size, TEAM_SPARE_COLUMNS);
        spare += int64_t(team.block()) * n;
#pragma unroll 1
        for (int64_t j = team.block(); team.block() < workers && j < count; j += workers) {
            block.for_each(n, [&](int i) { spare[i] = columns(positions[i], j); });
            block.sync();
            block.for_each(n, [&](int i) { columns(i, j) = finish(spare[i]); });
        }
    }

    DEVICE bool is_swapped(int i) const
    {
        return this->pivots[i] != i + 1;
    }

    DEVICE void write_factors(const work &, const Team &team) const
    {
        const LuSystem<T> &s = *this;
        const int n = s.n, input = s.record->matrix_status;
        const bool is_scaled = s.record->is_scaled && input != GPUSOLVE_NON_FINITE;
        double *const scales = s.column_weight; // in the order of the factors
        if (is_scaled) {
            team.for_each(n, [&](int row) { scales[s.find_position(row)] = s.row_scale[row]; });
            team.sync();
        }
        if (s.kept.data != s.factors.data || input != GPUSOLVE_OK || is_scaled)
            team.map(
                n, n, [&](int i, int j) { return s.factors(i, j); },
                [&](int i, int j, T element) {
                    if (is_scaled)
                        element = times_power(element,
                                              rule_unscaling_exponent(i > j, scales[i], scales[j]));
                    bool exact_zero = input == GPUSOLVE_SINGULAR && i == n - 1 && j == n - 1;
                    s.kept(i, j) = input == GPUSOLVE_NON_FINITE ? not_a_number<T>()
                                   : exact_zero                 ? T{}
                                                                : element;
                });
        team.for_each(n, [&](int i) { s.kept_pivots[i] = s.pivots[i]; });
    }
};

} // namespace

cudaError_t launch_lu_examine(const struct work *work)
{
    return for_type(work->launcher.type, [&](auto number) {
        using T = decltype(number);
        return launch_examination<T, CheckedLu<T>>(*work);
    });
}

cudaError_t launch_lu_conclude(const struct work *work)
{
    return for_type(work->launcher.type, [&](auto number) {
        using T = decltype(number);
        return launch_teams(conclude<T, CheckedLu<T>>, *work);
    });
}
