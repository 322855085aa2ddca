// The screen's residuals for many columns of one large system, by the card's fastest product.
//
// That cannot follow a graph's pointers, and wants A by columns. So A is copied, a slice at a time,
// to where the steps will be. The product bounds it.
#include "backend/cuda/blas/gemm.h"
#include "backend/cuda/runtime/team.cuh"

namespace
{

template <class T>
__global__ void __launch_bounds__(TEAM_MAX_THREADS)
    copy_slice(const __grid_constant__ work w, const int left, const int columns)
{
    const System<T> s(w, 0);
    if (s.record->is_settled)
        return;
    Team{int(gridDim.x), false}.map(
        s.n, columns, [&](int i, int j) { return s.a(i, left + j); },
        [&](int i, int j, T element) { s.step(i, j) = element; });
}

} // namespace

cudaError_t launch_residuals_by_product(const struct work *work)
{
    constexpr int ALIGNED_ROWS = 16, COPIERS_PER_MULTIPROCESSOR = 8;
    const size_t element = type_size(work->launcher.type);
    const int n = work->batch.n, carried = work_carried(work);
    const parts p = parts_of(&work->batch, &work->storage, element, n, work->batch.nrhs);
    const int width = carried / ALIGNED_ROWS * ALIGNED_ROWS;
    const auto part = [&](size_t offset) { return matrix{work->memory + offset, p.ld, false}; };
    const launch shape =
        grid_of(COPIERS_PER_MULTIPROCESSOR * work->card.multiprocessors, TEAM_MAX_THREADS);
    // Until now the right-hand sides and the probes have waited there.
    cudaError_t status =
        cudaMemcpyAsync(part(p.residual).data, part(p.step).data, p.ld * carried * element,
                        cudaMemcpyDeviceToDevice, work->launcher.stream);
    for (int left = 0; !status && left < n; left += width) {
        const int depth = std::min(width, n - left);
        const gemm product = gemm_of(part(p.residual), part(p.step),
                                     matrix_at(part(p.y), element, left, 0), n, carried, depth);
        status = for_type(work->launcher.type, [&](auto number) {
            return launch_kernel(copy_slice<decltype(number)>, work->launcher, shape, *work, left,
                                 depth);
        });
        if (!status)
            status = launch_gemm(&work->launcher, &work->card, &product);
    }
    return status;
}
