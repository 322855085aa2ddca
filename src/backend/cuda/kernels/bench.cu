// Test data and an independent error measure for the benchmarks. A thread holds one number or one
// right-hand side; none of this is timed.
#include "backend/cuda/kernels/bench.h"

#include "backend/cuda/kernels/batch.cuh"

namespace
{

constexpr int THREADS = 256;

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

template <class T>
__global__ void measure_error(const Batch<T> batch, double *worst, unsigned *singular)
{
    using W = Wide<T>;
    const int64_t system = thread_index() / batch.nrhs, column = thread_index() % batch.nrhs;
    if (system >= batch.count)
        return;
    if (batch.results[system].status == GPUSOLVE_SINGULAR) {
        atomicAdd(singular, column == 0);
        return;
    }
    const View<T> a = batch.a.of(system), b = batch.b.of(system), x = batch.x.of(system);
    double residual = 0, norm_a = 0, norm_x = 0, norm_b = 0;
    for (int i = 0; i < batch.n; i++) {
        W difference = convert<W>(b(i, column));
        double row_sum = 0;
        for (int j = 0; j < batch.n; j++) {
            difference =
                subtract_product(difference, convert<W>(a(i, j)), convert<W>(x(j, column)));
            row_sum += modulus(a(i, j));
        }
        residual = is_finite(difference) ? fmax(residual, modulus(difference)) : INFINITY;
        norm_a = fmax(norm_a, row_sum);
        norm_x = fmax(norm_x, modulus(x(i, column)));
        norm_b = fmax(norm_b, modulus(b(i, column)));
    }
    double error =
        isinf(residual) || residual == 0 ? residual : residual / (norm_a * norm_x + norm_b);
    // Doubles that are not negative order as their bits do.
    if (error > *worst)
        atomicMax(reinterpret_cast<long long *>(worst), __double_as_longlong(error));
}

} // namespace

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

cudaError_t launch_measure_error(const struct job *job, double *worst, unsigned *singular)
{
    return for_type(job->type, [&](auto number) {
        using T = decltype(number);
        return launch_kernel(measure_error<T>, *job,
                             grid_of(blocks_for(job->count * job->nrhs, THREADS), THREADS),
                             Batch<T>(*job), worst, singular);
    });
}
