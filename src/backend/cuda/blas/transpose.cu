// Transposes a square matrix in place. A block exchanges a square of 32 with its mirror image.
#include "backend/cuda/blas/gemm.h"
#include "backend/cuda/runtime/view.cuh"

namespace
{

constexpr int THREADS = 256, LINES = THREADS / WARP;

template <class T>
__global__ void __launch_bounds__(THREADS)
    transpose(const View<T> matrix, const int n, const int32_t *stop)
{
    if (is_stopped(stop))
        return;
    __shared__ T squares[2][WARP][WARP + 1];
    // The lower triangle's row r and its row across - 1 - r together have across + 1 squares.
    const int across = (n + WARP - 1) / WARP;
    const int pair = blockIdx.x / (across + 1), place = blockIdx.x % (across + 1);
    const bool is_second = place > pair;
    if (is_second && 2 * pair == across - 1)
        return;
    const int corner[] = {WARP * (is_second ? across - 1 - pair : pair),
                          WARP * (is_second ? place - pair - 1 : place)};
    const int i = threadIdx.x % WARP, sides = corner[0] == corner[1] ? 1 : 2;
    auto for_each = [&](auto visit) {
#pragma unroll
        for (int side = 0; side < 2; side++) {
#pragma unroll
            for (int turn = 0; turn < WARP / LINES; turn++) {
                const int j = threadIdx.x / WARP + turn * LINES;
                if (side < sides && corner[side] + i < n && corner[1 - side] + j < n)
                    visit(side, j, matrix(corner[side] + i, corner[1 - side] + j));
            }
        }
    };
    for_each([&](int side, int j, T &element) { squares[side][j][i] = element; });
    __syncthreads();
    for_each([&](int side, int j, T &element) { element = squares[sides - 1 - side][i][j]; });
}

} // namespace

cudaError_t launch_transpose(const struct launcher *launcher, struct matrix square, int64_t n)
{
    const int64_t across = blocks_for(n, WARP);
    return for_type(launcher->type, [&](auto number) {
        using T = decltype(number);
        return launch_kernel(transpose<T>, *launcher,
                             grid_of(blocks_for(across, 2) * (across + 1), THREADS),
                             make_view<T>({square.data, square.ld, false}), int(n),
                             static_cast<const int32_t *>(launcher->watch.stop));
    });
}
