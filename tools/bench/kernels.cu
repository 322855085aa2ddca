// A thread holds one number, or one row of one right-hand side. None of this is tuned.
#include "bench/kernels.h"

#include <algorithm>
#include <cfloat>

#include "backend/cuda/runtime/scalar.cuh"

namespace
{

constexpr int THREADS = 256;
constexpr int64_t MOST_BLOCKS = INT32_MAX;

DEVICE int64_t thread_index()
{
    return int64_t(blockIdx.x) * THREADS + threadIdx.x;
}

template <class... Parameters, class... Arguments>
cudaError_t launch(void (*kernel)(Parameters...), cudaStream_t stream, int64_t threads,
                   Arguments... arguments)
{
    const int64_t blocks = std::min((threads + THREADS - 1) / THREADS, MOST_BLOCKS);
    kernel<<<unsigned(blocks), THREADS, 0, stream>>>(arguments...);
    return cudaGetLastError();
}

// SplitMix64 at a position of the seed's sequence.
DEVICE uint64_t random_bits(uint64_t seed, int64_t position)
{
    uint64_t bits = (seed << 40 ^ uint64_t(position)) * 0x9e3779b97f4a7c15u;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9u;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebu;
    return bits ^ bits >> 31;
}

template <class R>
__global__ void fill_uniform(void *data, int64_t count, uint64_t seed)
{
    if (thread_index() < count)
        static_cast<R *>(data)[thread_index()] =
            R(int64_t(random_bits(seed, thread_index())) * 0x1p-63);
}

// The batch is cut into `chosen` runs, and one member of each is drawn.
__global__ void repeat_rows(double *a, int64_t parts, bool is_row_major, int64_t n, int64_t count,
                            int64_t chosen)
{
    const int64_t i = thread_index(), part = i % parts, column = i / parts % n, run = i / parts / n;
    if (run >= chosen)
        return;
    const int64_t first = run * count / chosen, length = (run + 1) * count / chosen - first;
    const int64_t system = first + random_bits(1, run) % length;
    const int64_t row = random_bits(2, run) % n,
                  other = (row + 1 + random_bits(3, run) % (n - 1)) % n;
    const int64_t step = (is_row_major ? n : 1) * parts;
    double *entries = a + (system * n * n + column * (is_row_major ? 1 : n)) * parts + part;
    // The condition is then about 10^9: x needs refining, and A is far from singular.
    const double distance = 0x1p-28 * sqrt(double(n));
    entries[row * step] = fma(distance, entries[row * step], entries[other * step]);
}

// From 0 up to 1.
DEVICE double random_share(uint64_t seed, int64_t position)
{
    return double(random_bits(seed, position) >> 11) * 0x1p-53;
}

// In no order, for smooth ones would make the matrix nearly banded.
__global__ void choose_eigenvalues(double *values, int64_t n, double condition, bool is_definite,
                                   uint64_t seed)
{
    const int64_t k = thread_index();
    if (k >= n)
        return;
    const double size = pow(condition, k == 0 ? 0 : k == n / 2 ? -1 : -random_share(seed, k));
    values[k] = is_definite || random_share(seed, n + k) < 0.5 ? size : -size;
}

// With the cosine transform's basis for eigenvectors, entry (i, j) is
// sums[|i - j|] + sums[i + j + 1]. So no matrix product is needed.
__global__ void sum_cosines(double *sums, const double *values, int64_t n)
{
    const int64_t m = thread_index();
    if (m >= 2 * n)
        return;
    double sum = values[0] / 2, lost = 0;
    for (int64_t k = 1, turn = m; k < n; k++, turn += turn + m < 2 * n ? m : m - 2 * n) {
        const double term = values[k] * cospi(double(turn) / double(n)) - lost, next = sum + term;
        lost = (next - sum) - term;
        sum = next;
    }
    sums[m] = sum / double(n);
}

// A complex matrix has a random phase for each row, and its conjugate for that column.
__global__ void fill_from_sums(double *a, int64_t parts, int64_t n, const double *sums,
                               uint64_t seed)
{
    const int64_t k = thread_index(), i = k % n, j = k / n;
    if (j >= n)
        return;
    const double entry = sums[i > j ? i - j : j - i] + sums[i + j + 1];
    const double phase = 2 * (random_share(seed, 2 * n + i) - random_share(seed, 2 * n + j));
    a[k * parts] = parts == 1 ? entry : entry * cospi(phase);
    if (parts == 2)
        a[k * parts + 1] = entry * sinpi(phase);
}

__global__ void fill_pointers(void **pointers, int64_t count, void *data, int64_t stride)
{
    if (thread_index() < count)
        pointers[thread_index()] = static_cast<char *>(data) + thread_index() * stride;
}

__global__ void scale_and_shift(double *to, const double *from, int64_t count, double scale,
                                double shift)
{
    const int64_t i = thread_index();
    if (i < count)
        to[i] = from ? fma(scale, from[i], shift) : shift;
}

template <class T>
DEVICE member member_at(const answers &all, int64_t system)
{
    if (all.members)
        return all.members[system];
    const member &first = all.first;
    const int64_t rows_before = system * first.n;
    return {first.n, static_cast<const T *>(first.a) + rows_before * first.n,
            static_cast<const T *>(first.b) + rows_before * all.nrhs,
            static_cast<const T *>(first.x) + rows_before * all.nrhs, first.bound};
}

template <class R>
__global__ void fill_identities(void *data, int64_t parts, int64_t n, int64_t count)
{
    const int64_t i = thread_index(), entry = i / parts % (n * n);
    if (i < count * n * n * parts)
        static_cast<R *>(data)[i] = i % parts == 0 && entry % (n + 1) == 0;
}

template <class T>
__global__ void make_hermitian(const answers all, bool is_definite)
{
    const int64_t most = all.first.n, entries = all.count * most * most;
    for (int64_t k = thread_index(); k < entries; k += int64_t(gridDim.x) * THREADS) {
        const member system = member_at<T>(all, k / most / most);
        const int64_t n = system.n, i = k % most, j = k / most % most;
        T *a = static_cast<T *>(const_cast<void *>(system.a));
        if (j < n && i < j)
            a[j * n + i] = conjugate(a[i * n + j]);
        // The rest of the matrix has a norm of up to 1.7 sqrt(n).
        else if (j < n && i == j && is_definite)
            a[j * n + i] = from_real<T>(2 * sqrt(double(n)) + 2);
    }
}

template <class T>
__global__ void compare_logdets(const answers all, const void *logdets, const void *factors,
                                const int32_t *pivots, const gpusolve_result *results,
                                error_totals *totals)
{
    using W = Wide<T>;
    const int64_t n = all.first.n, system = thread_index();
    if (system >= all.count)
        return;
    W sign = from_real<W>(1);
    double logarithm = 0;
    for (int64_t i = 0; i < n; i++) {
        const W pivot = convert<W>(static_cast<const T *>(factors)[(system * n + i) * n + i]);
        const bool is_swapped = pivots && pivots[system * n + i] != i + 1;
        sign = sign * (pivot * ((is_swapped ? -1 : 1) / modulus(pivot)));
        logarithm += (pivots ? 1 : 2) * log(modulus(pivot));
    }
    const T *given = static_cast<const T *>(logdets) + 2 * system;
    const double epsilon = IS_SINGLE<T> ? FLT_EPSILON : DBL_EPSILON;
    const double of_pivots = 64 * epsilon / results[system].rcond + 16 * n * epsilon;
    const double of_sum = (4 * epsilon + sqrt(double(n)) * DBL_EPSILON) * fabs(logarithm);
    const bool agrees =
        modulus(convert<W>(given[0]) + sign * -1.0) <= of_pivots &&
        modulus(convert<W>(given[1]) + from_real<W>(-logarithm)) <= of_pivots + of_sum;
    // Two factorisations of a nearly singular matrix need share no digit.
    if (!agrees && !(of_pivots >= 1))
        totals->inaccurate = 1;
}

template <class T>
DEVICE double row_error(const answers &all, const member &system, int64_t row, int64_t column)
{
    using W = Wide<T>;
    const int64_t n = system.n;
    const int64_t a_step = all.is_row_major ? 1 : n, x_step = all.is_row_major ? all.nrhs : 1;
    const int64_t column_start = all.is_row_major ? column : column * n;
    const T *a = static_cast<const T *>(system.a) + (all.is_row_major ? row * n : row);
    const T *x = static_cast<const T *>(system.x) + column_start;
    const T b = static_cast<const T *>(system.b)[column_start + row * x_step];
    W residual = convert<W>(b);
    double row_norm = 0, x_norm = 0;
#pragma unroll 8
    for (int64_t j = 0; j < n; j++) {
        residual = subtract_product(residual, convert<W>(a[j * a_step]), convert<W>(x[j * x_step]));
        row_norm += modulus(a[j * a_step]);
        x_norm = fmax(x_norm, modulus(x[j * x_step]));
    }
    if (!is_finite(residual))
        return INFINITY;
    return is_zero(residual) ? 0 : modulus(residual) / (row_norm * x_norm + modulus(b));
}

template <class T>
__global__ void measure_error(const answers all, error_totals *totals)
{
    const int64_t n = all.first.n, rows = all.count * all.nrhs * n;
    for (int64_t i = thread_index(); i < rows; i += int64_t(gridDim.x) * THREADS) {
        const int64_t row = i % n, column = i / n % all.nrhs, index = i / n / all.nrhs;
        const member system = member_at<T>(all, index);
        if (all.statuses && all.statuses[index * all.status_step] == all.singular) {
            if (row == 0 && column == 0)
                atomicAdd(&totals->singular, 1);
        } else if (row < system.n) {
            const double error = row_error<T>(all, system, row, column);
            // Doubles that are not negative order as their bits do.
            if (error > totals->worst)
                atomicMax(reinterpret_cast<long long *>(&totals->worst),
                          __double_as_longlong(error));
            if (error > system.bound)
                totals->inaccurate = 1;
        }
    }
}

} // namespace

cudaError_t launch_fill_uniform(cudaStream_t stream, void *data, bool is_single, int64_t count,
                                uint64_t seed)
{
    return launch(is_single ? fill_uniform<float> : fill_uniform<double>, stream, count, data,
                  count, seed);
}

cudaError_t launch_repeat_rows(cudaStream_t stream, double *a, int64_t parts, bool is_row_major,
                               int64_t n, int64_t count, int64_t chosen)
{
    return launch(repeat_rows, stream, chosen * n * parts, a, parts, is_row_major, n, count,
                  chosen);
}

cudaError_t launch_fill_conditioned(cudaStream_t stream, double *a, int64_t parts, int64_t n,
                                    double condition, bool is_definite, uint64_t seed,
                                    double *scratch)
{
    double *values = scratch, *sums = scratch + n;
    cudaError_t status =
        launch(choose_eigenvalues, stream, n, values, n, condition, is_definite, seed);
    if (!status)
        status = launch(sum_cosines, stream, 2 * n, sums, values, n);
    return status ? status : launch(fill_from_sums, stream, n * n, a, parts, n, sums, seed);
}

cudaError_t launch_scale_and_shift(cudaStream_t stream, double *to, const double *from,
                                   int64_t count, double scale, double shift)
{
    return launch(scale_and_shift, stream, count, to, from, count, scale, shift);
}

cudaError_t launch_fill_pointers(cudaStream_t stream, void **pointers, int64_t count, void *data,
                                 int64_t stride)
{
    return launch(fill_pointers, stream, count, pointers, count, data, stride);
}

cudaError_t launch_fill_identities(cudaStream_t stream, void *data, bool is_single, int64_t parts,
                                   int64_t n, int64_t count)
{
    return launch(is_single ? fill_identities<float> : fill_identities<double>, stream,
                  count * n * n * parts, data, parts, n, count);
}

#define KERNEL_FOR(all, kernel)                                                                    \
    ((all)->is_complex  ? (all)->is_single ? kernel<Complex<float>> : kernel<Complex<double>>      \
      : (all)->is_single ? kernel<float>                                                           \
                        : kernel<double>)

cudaError_t launch_make_hermitian(cudaStream_t stream, const answers *all, bool is_definite)
{
    return launch(KERNEL_FOR(all, make_hermitian), stream, all->count * all->first.n * all->first.n,
                  *all, is_definite);
}

cudaError_t launch_measure_error(cudaStream_t stream, const answers *all, error_totals *totals)
{
    return launch(KERNEL_FOR(all, measure_error), stream, all->count * all->nrhs * all->first.n,
                  *all, totals);
}

cudaError_t launch_compare_logdets(cudaStream_t stream, const answers *all, const void *logdets,
                                   const void *factors, const int32_t *pivots,
                                   const gpusolve_result *results, error_totals *totals)
{
    return launch(KERNEL_FOR(all, compare_logdets), stream, all->count, *all, logdets, factors,
                  pivots, results, totals);
}
