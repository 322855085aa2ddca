// The checks, for a Cholesky factor.
#include "backend/cuda/blas/trsv_block.cuh"
#include "backend/cuda/check/finish.cuh"
#include "backend/cuda/cholesky/kernels.h"
#include "backend/cuda/cholesky/system.cuh"

namespace
{

// The transpose of the product of the factors is its conjugate.
template <class T>
struct CheckedCholesky : CholeskySystem<T> {
    using CholeskySystem<T>::CholeskySystem;

    DEVICE void settle(const work &, const Team &) const
    {
    }

    template <class Load, class Store>
    DEVICE void apply_inverse(Team team, bool transposed, bool conjugated, T *first, T *second,
                              Load load, Store store) const
    {
        const int n = this->n;
        const View<T> m = this->l.view;
        const bool flips = (transposed != conjugated) != this->l.conjugated;
        team.for_each(n, [&](int i) {
            first[i] = load(i);
            if (team.size > 1)
                Relayed<T>::mark_pending(&second[i]);
        });
        team.sync();
        solve_lower_by(team, m.data, m.row_step, m.column_step, flips, DIAGONAL_REAL, n, first,
                       second, 1);
        // Read from its far corner, the transpose is a lower triangle too.
        solve_lower_by(team, &m(n - 1, n - 1), -m.column_step, -m.row_step, !flips, DIAGONAL_REAL,
                       n, second + n - 1, first + n - 1, -1);
        team.for_each(n, [&](int i) { store(i, first[i]); });
        team.sync();
    }

    template <class Load, class Solve, class Finish>
    DEVICE void apply_inverse_to_columns(Team team, bool, bool, View<T> columns, int count, T *,
                                         Load load, Solve solve_lower, Finish finish) const
    {
        const int n = this->n;
        const View<T> m = this->l.view;
        team.map(n, count, load, [&](int i, int j, T value) { columns(i, j) = value; });
        team.sync();
        solve_lower(this->l, DIAGONAL_REAL, columns);
        solve_lower({{&m(n - 1, n - 1), -m.column_step, -m.row_step}, !this->l.conjugated},
                    DIAGONAL_REAL, {&columns(n - 1, 0), -1, columns.column_step});
        team.map(
            n, count, [&](int i, int j) { return columns(i, j); },
            [&](int i, int j, T value) { columns(i, j) = finish(value); });
    }

    DEVICE bool is_swapped(int) const
    {
        return false;
    }

    DEVICE void write_factors(const work &w, const Team &team) const
    {
        const CholeskySystem<T> &s = *this;
        if (w.storage.home == HOME_IN_PLACE)
            return;
        const bool has_failed = diagnose(w, s).status != GPUSOLVE_OK;
        team.map(
            s.n, s.n, [&](int i, int j) { return j <= i ? s.factors(i, j) : T{}; },
            [&](int i, int j, T element) {
                if (j <= i)
                    s.kept_l.view(i, j) = has_failed ? not_a_number<T>()
                                          : i == j   ? from_real<T>(real_part(element))
                                                     : conjugate_if(s.kept_l.conjugated, element);
            });
    }
};

} // namespace

cudaError_t launch_cholesky_examine(const struct work *work)
{
    return for_type(work->launcher.type, [&](auto number) {
        using T = decltype(number);
        return launch_examination<T, CheckedCholesky<T>>(*work);
    });
}

cudaError_t launch_cholesky_conclude(const struct work *work)
{
    return for_type(work->launcher.type, [&](auto number) {
        using T = decltype(number);
        return launch_teams(conclude<T, CheckedCholesky<T>>, *work);
    });
}
