// Cholesky, for the solver of check/warp.cuh. Its tile holds L, and the conjugate transpose above.
#include "backend/cuda/check/warp.cuh"

#include "backend/cuda/cholesky/kernels.h"
#include "backend/cuda/cholesky/triangle.cuh"

namespace
{

struct WarpCholesky {
    static constexpr bool IS_HERMITIAN = true;

    template <class T, int G>
    static DEVICE void load(const WarpSystem<T, G> &s, const Members<T> &operand, uint8_t triangle,
                            WarpTile<T, G> &tile)
    {
        const Group<G> &group = s.group;
        const Hermitian<T> matrix(operand.of(group.system), triangle);
#pragma unroll 8
        for (int j = 0; j < G; j++)
            tile[j][group.lane] =
                group.has_row() && j >= group.skip ? matrix(group.row(), j - group.skip) : T{};
        __syncwarp();
    }

    template <class T, int G>
    static DEVICE void load_matrix(WarpSystem<T, G> &s)
    {
        load(s, s.batch.a, s.batch.a_triangle, s.shared.a);
        if (s.batch.factored || s.batch.a_triangle != GPUSOLVE_WHOLE)
            return;
        const int lane = s.group.lane;
        const Real<T> weight = weight_of_diagonal(s.shared.a[lane][lane]);
        float own = 0;
#pragma unroll 2
        for (int j = s.group.skip; j < G; j++)
            own = fmaxf(own, asymmetry_of(s.shared.a[j][lane], s.shared.a[lane][j], weight,
                                          shuffle<G>(weight, j)));
        s.asymmetry = __uint_as_float(Group<G>::largest(high_bits(own)));
        __syncwarp();
    }

    template <class T, int G>
    static DEVICE void settle(WarpSystem<T, G> &s)
    {
        s.position = s.swapped = s.group.lane;
        s.shared.inverse[s.position] =
            from_real<T>(1 / real_part(s.shared.lu[s.position][s.position]));
    }

    // A pivot that is not positive leaves a column of zeros.
    template <class T, int G>
    static DEVICE void factor(WarpSystem<T, G> &s, T (&row)[G], unsigned)
    {
        const int lane = s.group.lane;
        WarpTile<T, G> &l = s.shared.lu;
#pragma unroll
        for (int j = 0; j < G; j++)
            l[j][lane] = row[j];
        __syncwarp();
#pragma unroll 1
        for (int k = s.group.skip; k < G; k++) {
            T sum = l[k][max(lane, k)];
#pragma unroll 4
            for (int j = s.group.skip; j < k; j++)
                sum = subtract_product(sum, l[j][max(lane, k)], l[k][j]);
            const Real<T> pivot = shuffle<G>(real_part(sum), k), root = pivot > 0 ? sqrt(pivot) : 0;
            const T entry = lane == k ? from_real<T>(root) : pivot > 0 ? sum * (1 / root) : T{};
            __syncwarp();
            if (lane >= k) {
                l[lane][k] = conjugate(entry);
                l[k][lane] = entry;
            }
            __syncwarp();
        }
        settle(s);
    }

    template <class T, int G>
    static DEVICE void take_factors(WarpSystem<T, G> &s)
    {
        load(s, s.batch.factors, s.batch.factor_triangle, s.shared.lu);
        settle(s);
    }

    template <class T, int G>
    static DEVICE void give_factors(const WarpSystem<T, G> &s, gpusolve_status of_a)
    {
        const Group<G> &group = s.group;
        const Factors<T> kept =
            lower_triangle(s.batch.factors.of(group.system), s.batch.factor_triangle);
#pragma unroll 1
        for (int j = group.skip; group.present && j <= group.lane; j++)
            kept.view(group.row(), j - group.skip) =
                of_a != GPUSOLVE_OK
                    ? not_a_number<T>()
                    : conjugate_if(kept.conjugated && j < group.lane, s.shared.lu[j][group.lane]);
    }
};

// Below the sizes that go in slabs, each lane may solve a column of its own.
template <class T, int G>
__global__ void __launch_bounds__(BLOCK_THREADS<T, G>, PENDING_RESIDENT_BLOCKS<T, G>)
    cholesky_in_warp(const Batch<T> batch)
{
    __shared__ Shared<T, G> shared[BLOCK_THREADS<T, G> / G];
    solve_pending<T, G, WarpCholesky, (G < SLAB_MIN_N)>(batch, shared[threadIdx.x / G]);
}

} // namespace

cudaError_t launch_cholesky_in_warp(const struct work *work)
{
    return for_type_and_group(*work, [&](auto number, auto group) {
        using T = decltype(number);
        constexpr int G = decltype(group)::value;
        return launch_kernel(cholesky_in_warp<T, G>, work->launcher, pending_grid<T, G>(*work),
                             Batch<T>(*work));
    });
}
