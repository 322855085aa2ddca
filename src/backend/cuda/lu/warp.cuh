// LU, for the solver of check/warp.cuh.
#pragma once

#include "backend/cuda/check/warp.cuh"
#include "backend/cuda/lu/eliminate.cuh"
#include "backend/cuda/lu/system.cuh"

struct WarpLu {
    static constexpr bool IS_HERMITIAN = false;

    template <class T, int G>
    static DEVICE void load_matrix(WarpSystem<T, G> &s)
    {
        s.load(s.batch.a, s.shared.a);
    }

    template <class T, int G>
    static DEVICE void factor(WarpSystem<T, G> &s, T (&row)[G], unsigned bits)
    {
        s.scale = scale_rows(s.group, row, bits);
        const Elimination<T> factors = eliminate<G, true>(s.group, row);
        s.position = factors.position;
        s.swapped = factors.swapped;
        s.shared.inverse[s.position] = factors.inverse;
#pragma unroll
        for (int j = 0; j < G; j++)
            s.shared.lu[j][s.position] = row[j];
    }

    template <class T, int G>
    static DEVICE void take_factors(WarpSystem<T, G> &s)
    {
        const Group<G> &group = s.group;
        s.load(s.batch.factors, s.shared.lu);
        s.shared.inverse[group.lane] = reciprocal(s.shared.lu[group.lane][group.lane]);
        int pivot = s.batch.pivots[group.system * s.batch.pivot_stride + group.row()];
        bool in_range = pivot >= 1 && pivot <= s.batch.n;
        s.matrix_finite &= !group.any(!in_range);
        s.swapped = in_range ? pivot - 1 + group.skip : group.lane;
        s.position = group.lane;
        for (int k = group.skip; k < G; k++)
            s.position = follow_swap(s.position, k, shuffle<G>(s.swapped, k));
    }

    template <class T, int G>
    static DEVICE void give_factors(const WarpSystem<T, G> &s, gpusolve_status of_a)
    {
        const Group<G> &group = s.group;
        const bool is_finite_input = of_a != GPUSOLVE_NON_FINITE;
        __syncwarp();
        if (__any_sync(ALL_LANES, s.scale != 1)) {
            const Real<T> placed = shuffle<G>(s.scale, s.source);
#pragma unroll 1
            for (int j = group.skip; j < G; j++)
                s.shared.lu[j][group.lane] = times_power(
                    s.shared.lu[j][group.lane],
                    rule_unscaling_exponent(group.lane > j, placed, shuffle<G>(placed, j)));
            __syncwarp();
        }
        if (!group.present)
            return;
        s.for_each_element(s.batch.factors, s.shared.lu, [&](T &cell, T *element, bool inside) {
            if (inside)
                *element = is_finite_input ? cell : not_a_number<T>();
        });
        if (group.has_row())
            s.batch.pivots[group.system * s.batch.pivot_stride + group.row()] =
                (is_finite_input ? s.swapped : group.lane) - group.skip + 1;
    }
};
