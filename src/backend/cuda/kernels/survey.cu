// Passes over one rank's row-major share of a matrix. Memory bandwidth bounds them.
#include <cstring>

#include "backend/cuda/kernels/launch_comm.h"
#include "backend/cuda/kernels/launch_large.h"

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
    survey_rows(const Share share, const T first, const double unit, row_survey *rows)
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
        own.sum += modulus(element * Real<T>(unit));
    }
    own = {reduce_lanes(own.largest, Worse{}), reduce_lanes(own.negated_smallest, Worse{}),
           reduce_lanes(own.varies, Worse{}),
           reduce_lanes(own.sum, [](double a, double b) { return a + b; })};
    if (threadIdx.x % WARP == 0)
        rows[i] = own;
}

// A block takes 32 columns, and its warps share the rows.
template <class T>
__global__ void __launch_bounds__(THREADS)
    sum_columns(const Share share, const double *row_weights, double *sums)
{
    __shared__ double partial[THREADS];
    const int j = blockIdx.x * WARP + threadIdx.x % WARP;
    double sum = 0;
#pragma unroll 8
    for (int i = threadIdx.x / WARP; i < share.rows; i += WARPS)
        sum +=
            modulus(make_view<T>(share.a)(i, min(j, share.columns - 1)) * Real<T>(row_weights[i]));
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

__global__ void vet_moves(int32_t *sources, int32_t *targets, const int rows)
{
    if (unsigned(sources[threadIdx.x]) >= rows || unsigned(targets[threadIdx.x]) >= rows)
        sources[threadIdx.x] = targets[threadIdx.x] = threadIdx.x;
}

cudaError_t launch_copy(const job &source, matrix to, matrix from, int64_t columns,
                        const double *scales)
{
    return for_type(source.type, [&](auto number) {
        return launch_kernel(copy_scaled<decltype(number)>, source,
                             grid_of(blocks_for(source.n, WARPS), THREADS),
                             Share{to, int(source.n), int(columns)}, from, scales);
    });
}

} // namespace

cudaError_t launch_turn(const struct job *job, struct matrix to, struct matrix from,
                        int64_t columns)
{
    return launch_copy(*job, to, from, columns, nullptr);
}

cudaError_t launch_scale_rows(const struct job *job, struct matrix a, int64_t columns,
                              const double *scales)
{
    return launch_copy(*job, a, a, columns, scales);
}

cudaError_t launch_survey_rows(const struct job *job, struct matrix a, int64_t columns,
                               const void *first_on_host, double unit, struct row_survey *rows)
{
    return for_type(job->type, [&](auto first) {
        memcpy(&first, first_on_host, sizeof first);
        return launch_kernel(survey_rows<decltype(first)>, *job,
                             grid_of(blocks_for(job->n, WARPS), THREADS),
                             Share{a, int(job->n), int(columns)}, first, unit, rows);
    });
}

cudaError_t launch_sum_columns(const struct job *job, struct matrix a, int64_t columns,
                               const double *row_weights, double *sums)
{
    return for_type(job->type, [&](auto number) {
        return launch_kernel(sum_columns<decltype(number)>, *job,
                             grid_of(blocks_for(columns, WARP), THREADS),
                             Share{a, int(job->n), int(columns)}, row_weights, sums);
    });
}

cudaError_t launch_vet_moves(const struct job *job, int32_t *sources, int32_t *targets, int size,
                             int rows)
{
    launch shape = grid_of(1, size);
    shape.is_urgent = true;
    return launch_kernel(vet_moves, *job, shape, sources, targets, rows);
}
