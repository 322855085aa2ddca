// Test data and an independent error measure for the benchmarks. A thread holds one number, and a
// thread or some blocks one right-hand side; none of this is timed.
#include "bench/kernels.h"

#include "backend/cuda/kernels/batch.cuh"

namespace
{

constexpr int THREADS = 256;
// A thread has a whole right-hand side only where they are this small and this many.
constexpr int ALONE_MAX_N = 32, ALONE_MIN_COLUMNS = 4096;

DEVICE int64_t thread_index()
{
    return int64_t(blockIdx.x) * THREADS + threadIdx.x;
}

template <class R>
__global__ void fill_uniform(R *data, int64_t count, uint64_t seed)
{
    // SplitMix64 at position thread_index() of the seed's sequence.
    uint64_t bits = (seed << 40 ^ uint64_t(thread_index())) * 0x9e3779b97f4a7c15u;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9u;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebu;
    if (thread_index() < count)
        data[thread_index()] = R(int64_t(bits ^ bits >> 31) * 0x1p-63);
}

__global__ void fill_pointers(void **pointers, char *data, int64_t stride, int64_t count)
{
    if (thread_index() < count)
        pointers[thread_index()] = data + thread_index() * stride;
}

// Doubles that are not negative order as their bits do.
DEVICE void raise_to(double *most, double value)
{
    if (value > *most)
        atomicMax(reinterpret_cast<long long *>(most), __double_as_longlong(value));
}

DEVICE double largest_in_block(double value)
{
    __shared__ double most;
    __syncthreads();
    if (threadIdx.x == 0)
        most = 0;
    __syncthreads();
    atomicMax(reinterpret_cast<long long *>(&most), __double_as_longlong(value));
    __syncthreads();
    return most;
}

template <class T>
DEVICE View<T> packed(const void *data, int64_t n, int64_t columns, bool row_major)
{
    return make_view<T>({const_cast<void *>(data), row_major ? columns : n, 0}, row_major);
}

DEVICE double backward_error(const error_norms &norms)
{
    const bool is_plain = isinf(norms.residual) || norms.residual == 0;
    return is_plain ? norms.residual : norms.residual / (norms.a * norms.x + norms.b);
}

// `teams` of TEAM threads, one or a block, share the rows of one right-hand side. Several teams
// gather their norms in `shared`, for settle_error.
template <class T, int TEAM>
__global__ void measure_error(const Batch<T> batch, const gpusolve_system *members, bool row_major,
                              int teams, error_norms *shared, error_totals *totals)
{
    using W = Wide<T>;
    const int64_t task = thread_index() / TEAM / teams;
    const int64_t system = task / batch.nrhs, column = task % batch.nrhs;
    const int rank = int(thread_index() % (TEAM * teams));
    if (system >= batch.count)
        return;
    if (batch.results && batch.results[system].status == GPUSOLVE_SINGULAR) {
        atomicAdd(&totals->singular, column == 0 && rank == 0);
        return;
    }
    const gpusolve_system *member = members ? members + system : nullptr;
    const int n = member ? int(member->n) : batch.n;
    const View<T> a = member ? packed<T>(member->a, n, n, row_major) : batch.a.of(system);
    const View<T> b = member ? packed<T>(member->b, n, batch.nrhs, row_major) : batch.b.of(system);
    const View<T> x = member ? packed<T>(member->x, n, batch.nrhs, row_major) : batch.x.of(system);
    double residual = 0, norm_a = 0, norm_x = 0, norm_b = 0;
    for (int i = rank; i < n; i += TEAM * teams) {
        W difference = convert<W>(b(i, column));
        double row_sum = 0;
#pragma unroll 8
        for (int j = 0; j < n; j++) {
            difference =
                subtract_product(difference, convert<W>(a(i, j)), convert<W>(x(j, column)));
            row_sum += modulus(a(i, j));
        }
        residual = is_finite(difference) ? fmax(residual, modulus(difference)) : INFINITY;
        norm_a = fmax(norm_a, row_sum);
        norm_x = fmax(norm_x, modulus(x(i, column)));
        norm_b = fmax(norm_b, modulus(b(i, column)));
    }
    if constexpr (TEAM > 1) {
        residual = largest_in_block(residual);
        norm_a = largest_in_block(norm_a);
        norm_x = largest_in_block(norm_x);
        norm_b = largest_in_block(norm_b);
    }
    if (rank % TEAM != 0)
        return;
    if (teams == 1) {
        const double error = backward_error({residual, norm_a, norm_x, norm_b});
        raise_to(&totals->worst, error);
        if (member && error > rule_error_bound(IS_SINGLE<T>, n))
            atomicAdd(&totals->inaccurate, 1);
        return;
    }
    raise_to(&shared[task].residual, residual);
    raise_to(&shared[task].a, norm_a);
    raise_to(&shared[task].x, norm_x);
    raise_to(&shared[task].b, norm_b);
}

__global__ void settle_error(const error_norms *norms, int64_t columns, error_totals *totals)
{
    if (thread_index() < columns)
        raise_to(&totals->worst, backward_error(norms[thread_index()]));
}

__global__ void scale_and_shift(double *to, const double *from, const int64_t count,
                                const double scale, const double shift)
{
    const int64_t i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < count)
        to[i] = from ? fma(scale, from[i], shift) : shift;
}

} // namespace

cudaError_t launch_scale_and_shift(const struct job *job, double *to, const double *from,
                                   int64_t count, double scale, double shift)
{
    return launch_kernel(scale_and_shift, *job, grid_of(blocks_for(count, 256), 256), to, from,
                         count, scale, shift);
}

cudaError_t launch_fill_uniform(const struct job *job, void *data, int64_t elements, uint64_t seed)
{
    return for_type(job->type, [&](auto number) {
        using R = Real<decltype(number)>;
        int64_t count = elements * int64_t(sizeof number / sizeof(R));
        return launch_kernel(fill_uniform<R>, *job, grid_of(blocks_for(count, THREADS), THREADS),
                             static_cast<R *>(data), count, seed);
    });
}

cudaError_t launch_fill_pointers(const struct job *job, void **pointers, void *data, int64_t stride)
{
    return launch_kernel(fill_pointers, *job, grid_of(blocks_for(job->count, THREADS), THREADS),
                         pointers, static_cast<char *>(data), stride, job->count);
}

cudaError_t launch_measure_error(const struct job *job, const gpusolve_system *members,
                                 struct error_norms *norms, struct error_totals *totals)
{
    const int64_t columns = job->count * job->nrhs;
    const bool is_alone = job->n <= ALONE_MAX_N && columns >= ALONE_MIN_COLUMNS;
    const int teams = norms ? int(blocks_for(job->n, THREADS)) : 1;
    cudaError_t status = teams > 1 ? cudaMemsetAsync(norms, 0, columns * sizeof *norms,
                                                     static_cast<cudaStream_t>(job->stream))
                                   : cudaSuccess;
    if (status)
        return status;
    status = for_type(job->type, [&](auto number) {
        using T = decltype(number);
        return launch_kernel(
            is_alone ? measure_error<T, 1> : measure_error<T, THREADS>, *job,
            grid_of(is_alone ? blocks_for(columns, THREADS) : columns * teams, THREADS),
            Batch<T>(*job), members, job->row_major, teams, norms, totals);
    });
    if (status || teams == 1)
        return status;
    return launch_kernel(settle_error, *job, grid_of(blocks_for(columns, THREADS), THREADS),
                         static_cast<const error_norms *>(norms), columns, totals);
}
