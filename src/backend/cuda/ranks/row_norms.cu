// Passes over one rank's share of a matrix. Memory bandwidth bounds them.
#include <cstring>

#include "backend/cuda/check/residual.cuh"
#include "backend/cuda/ranks/kernels.h"

namespace
{

constexpr int THREADS = 256, WARPS = THREADS / WARP;

struct Share {
    matrix a;
    int rows, columns;
};

// A warp takes a row.
template <class T>
__global__ void __launch_bounds__(THREADS)
    survey_rows(const Share share, const T first, const double *row_unit, const double *divisors,
                row_survey *rows)
{
    const int i = blockIdx.x * WARPS + threadIdx.x / WARP;
    if (i >= share.rows)
        return;
    row_survey own = {0, -INFINITY, 0, 0};
#pragma unroll 4
    for (int j = threadIdx.x % WARP; j < share.columns; j += WARP) {
        const T element = make_view<T>(share.a)(i, j);
        const double size = is_finite(element) ? larger_part(element) : INFINITY;
        own.largest = fmax(own.largest, size);
        own.negated_smallest = fmax(own.negated_smallest, size > 0 ? -size : -INFINITY);
        own.varies = element == first ? own.varies : 1;
        own.size += modulus(element * Real<T>(row_unit[i])) / (divisors ? divisors[j] : 1);
    }
    own = {reduce_lanes(own.largest, Worse{}), reduce_lanes(own.negated_smallest, Worse{}),
           reduce_lanes(own.varies, Worse{}), reduce_lanes(own.size, Plus{})};
    if (threadIdx.x % WARP == 0)
        rows[i] = own;
}

// A block takes 32 columns, and its warps share the rows.
template <class T>
__global__ void __launch_bounds__(THREADS)
    sum_columns(const Share share, const double *row_unit, const double *row_divisors, double *sums)
{
    __shared__ double partial[THREADS];
    const int j = blockIdx.x * WARP + threadIdx.x % WARP;
    double sum = 0;
#pragma unroll 8
    for (int i = threadIdx.x / WARP; i < share.rows; i += WARPS)
        sum += modulus(make_view<T>(share.a)(i, min(j, share.columns - 1)) * Real<T>(row_unit[i])) /
               row_divisors[i];
    partial[threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.x >= WARP || j >= share.columns)
        return;
    for (int other = threadIdx.x + WARP; other < THREADS; other += WARP)
        sum += partial[other];
    sums[j] = sum;
}

// A block takes 8 rows, so that it reads whole sectors of either layout.
template <class T>
__global__ void __launch_bounds__(THREADS)
    copy_scaled(const Share share, const matrix from, const double *scales)
{
    const int i = blockIdx.x * WARPS + threadIdx.x % WARPS;
    if (i >= share.rows)
        return;
    const Real<T> scale = scales ? scales[i] : 1;
#pragma unroll 4
    for (int j = threadIdx.x / WARPS; j < share.columns; j += WARP)
        make_view<T>(share.a)(i, j) = make_view<T>(from)(i, j) * scale;
}

// A thread takes a row and an answer.
template <class T>
__global__ void __launch_bounds__(THREADS) subtract_precisely(const precise_product p)
{
    const int64_t item = int64_t(blockIdx.x) * THREADS + threadIdx.x, i = item % p.rows;
    if (item >= p.rows * p.count)
        return;
    ProductSum<T, true> &total = reinterpret_cast<ProductSum<T, true> *>(p.sums)[item], sum = total;
#pragma unroll 4
    for (int j = 0; j < p.depth; j++)
        sum.subtract(convert<Wide<T>>(make_view<T>(p.a)(i, j)) * p.row_unit[i],
                     convert<Wide<T>>(make_view<T>(p.answers)(j, item / p.rows)));
    total = sum;
}

__global__ void vet_moves(int32_t *sources, int32_t *targets, const int rows)
{
    if (unsigned(sources[threadIdx.x]) >= rows || unsigned(targets[threadIdx.x]) >= rows)
        sources[threadIdx.x] = targets[threadIdx.x] = threadIdx.x;
}

cudaError_t launch_copy(const launcher &source, matrix to, matrix from, int64_t n, int64_t columns,
                        const double *scales)
{
    return for_type(source.type, [&](auto number) {
        return launch_kernel(copy_scaled<decltype(number)>, source,
                             grid_of(blocks_for(n, WARPS), THREADS),
                             Share{to, int(n), int(columns)}, from, scales);
    });
}

} // namespace

cudaError_t launch_turn(const struct launcher *launcher, struct matrix to, struct matrix from,
                        int64_t n, int64_t columns)
{
    return launch_copy(*launcher, to, from, n, columns, nullptr);
}

cudaError_t launch_scale_rows(const struct launcher *launcher, struct matrix a, int64_t n,
                              int64_t columns, const double *scales)
{
    return launch_copy(*launcher, a, a, n, columns, scales);
}

cudaError_t launch_survey_rows(const struct launcher *launcher, struct matrix a, int64_t n,
                               int64_t columns, const void *first_on_host, const double *row_unit,
                               const double *column_divisors, struct row_survey *rows)
{
    return for_type(launcher->type, [&](auto first) {
        memcpy(&first, first_on_host, sizeof first);
        return launch_kernel(survey_rows<decltype(first)>, *launcher,
                             grid_of(blocks_for(n, WARPS), THREADS), Share{a, int(n), int(columns)},
                             first, row_unit, column_divisors, rows);
    });
}

cudaError_t launch_sum_columns(const struct launcher *launcher, struct matrix a, int64_t n,
                               int64_t columns, const double *row_unit, const double *row_divisors,
                               double *sums)
{
    return for_type(launcher->type, [&](auto number) {
        return launch_kernel(sum_columns<decltype(number)>, *launcher,
                             grid_of(blocks_for(columns, WARP), THREADS),
                             Share{a, int(n), int(columns)}, row_unit, row_divisors, sums);
    });
}

cudaError_t launch_subtract_precisely(const struct launcher *launcher,
                                      const struct precise_product *product)
{
    return for_type(launcher->type, [&](auto number) {
        return launch_kernel(subtract_precisely<decltype(number)>, *launcher,
                             grid_of(blocks_for(product->rows * product->count, THREADS), THREADS),
                             *product);
    });
}

cudaError_t launch_vet_moves(const struct launcher *launcher, int32_t *sources, int32_t *targets,
                             int size, int rows)
{
    launch shape = grid_of(1, size);
    shape.is_urgent = true;
    return launch_kernel(vet_moves, *launcher, shape, sources, targets, rows);
}
