// The copies of a Hermitian A that a staged solve may need. Of one triangle it makes the whole for
// the checks. For the vendor it copies a triangle in, and measures the asymmetry of a whole A. A
// warp takes a square below the diagonal with its mirror image, and memory bandwidth bounds it.
#include "backend/cuda/check/tally.cuh"
#include "backend/cuda/cholesky/kernels.h"
#include "backend/cuda/cholesky/system.cuh"

namespace
{

constexpr int THREADS = 256, SIDE = 32, BLOCK_ROWS = THREADS / WARP * STRIP;

template <class T>
__global__ void __launch_bounds__(THREADS)
    scan(const __grid_constant__ work w, const unsigned down, const unsigned across)
{
    const unsigned system = blockIdx.x / across / down;
    if (is_settled_already(w, system))
        return;
    const CholeskySystem<T> s(w, system);
    const batch &options = w.batch;
    const bool reads_a = options.has_a && (!options.factored || !s.hermitian.is_whole);
    const int i = blockIdx.x / across % down * BLOCK_ROWS + threadIdx.x / 4;
    const int row = min(i, s.n - 1);
    const Real<T> weight =
        reads_a && s.hermitian.is_whole ? weight_of_diagonal(s.hermitian(row, row)) : 0;
    float asymmetry = 0;
    bool is_finite_here = true;
#pragma unroll 1
    for (int left = blockIdx.x % across * SIDE; left <= i && i < s.n; left += across * SIDE) {
        T lower[SIDE / 4] = {}, upper[SIDE / 4];
        auto column = [&](int k) { return left + 4 * k + int(threadIdx.x % 4); };
#pragma unroll
        for (int k = 0; k < SIDE / 4; k++) {
            const int j = min(column(k), i);
            if (reads_a)
                lower[k] = s.hermitian(i, j);
            upper[k] =
                reads_a && s.hermitian.is_whole ? s.hermitian.lower(j, i) : conjugate(lower[k]);
        }
#pragma unroll
        for (int k = 0; k < SIDE / 4; k++) {
            const int j = column(k);
            if (j > i)
                break;
            is_finite_here &= is_finite(lower[k]);
            if (!(lower[k] == conjugate(upper[k])))
                asymmetry =
                    larger_size(asymmetry, asymmetry_of(lower[k], upper[k], weight,
                                                        weight_of_diagonal(s.hermitian(j, j))));
            if (w.storage.has_whole_a) {
                s.a(j, i) = upper[k];
                s.a(i, j) = lower[k];
            }
            if (w.storage.is_copied) {
                const T value = options.factored ? s.kept_l(i, j) : lower[k];
                s.factors(i, j) = i == j ? from_real<T>(real_part(value)) : value;
            }
        }
    }
    // The prepare stage finds a non-finite A too if it checks, and only then is there an asymmetry.
    if (!is_finite_here && !options.check)
        s.record->matrix_status = GPUSOLVE_NON_FINITE;
    if (s.hermitian.is_whole)
        s.note_asymmetry(asymmetry);
}

} // namespace

cudaError_t launch_hermitian_scan(const struct work *work)
{
    if (!work->storage.has_whole_a && !work->storage.is_copied)
        return cudaSuccess;
    constexpr int COLUMNS_PER_BLOCK = 8 * SIDE;
    const unsigned down = unsigned(blocks_for(work->batch.n, BLOCK_ROWS)),
                   across = unsigned(blocks_for(work->batch.n, COLUMNS_PER_BLOCK));
    return for_type(work->launcher.type, [&](auto number) {
        return launch_kernel(scan<decltype(number)>, work->launcher,
                             grid_of(work->batch.count * down * across, THREADS), *work, down,
                             across);
    });
}
