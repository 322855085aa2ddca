// The residuals of a step of refinement, and what they show. Reading A once bounds it.
#include <algorithm>

#include "backend/cuda/blas/warp_product.cuh"
#include "backend/cuda/check/tally.cuh"
#include "backend/cuda/reduced/system.cuh"

namespace
{

constexpr int PRODUCT_WARPS = 8, PRODUCT_ROWS = 32;

DEVICE bool takes_part(const refining_record &record, bool is_rounded)
{
    return is_rounded ? record.has_passed : !record.is_done;
}

// The warps of a block share the depth of 32 rows and 8 columns.
template <class T>
__global__ void __launch_bounds__(PRODUCT_WARPS *WARP, 2)
    refined_residuals(const __grid_constant__ work w, const __grid_constant__ refining r,
                      const bool is_rounded)
{
    using W = Wide<T>;
    using Product = WarpProduct<T, PRODUCT_ROWS / 16, 1>;
    // One long sum of terms with one sign would round by more than the backward error may be.
    constexpr int STEPS = sizeof(T) > 8 ? 2 : 4, STAGE = 4096;
    const unsigned slabs = r.columns / STRIP, down = (w.batch.n - 1) / PRODUCT_ROWS + 1;
    const unsigned system = blockIdx.x / slabs / down;
    if (!takes_part(r.records[system], is_rounded))
        return;
    const System<T> s(w, system);
    const Refined<T> own(r, system);
    const int top = blockIdx.x / slabs % down * PRODUCT_ROWS, left = blockIdx.x % slabs * STRIP;
    Product product;
#pragma unroll 1
    for (int first = 0; first < s.n; first += STAGE) {
        Product recent;
        recent.template add<STEPS>(s.a.at(top, first), own.answers.at(first, left), s.n - top,
                                   STRIP, min(STAGE, s.n - first), 4 * STEPS * (threadIdx.x / WARP),
                                   4 * STEPS * PRODUCT_WARPS, {}, [&](W x, int) {
                                       return IS_SINGLE<T> && is_rounded ? convert<W>(convert<T>(x))
                                                                         : x;
                                   });
        product.merge(recent);
    }
    if (!product.template merge_block<PRODUCT_WARPS>())
        return;
    product.visit([&](int i, int j, W sum) {
        if (top + i < s.n && left + j < s.carried)
            own.residuals(top + i, left + j) = convert<W>(s.sides(top + i, left + j)) - sum;
    });
}

constexpr int WEIGHING_WARPS = 32;

// It may be a millionth too small.
template <class W>
DEVICE double norm_of(const W *column, int n)
{
    __shared__ unsigned largest;
    if (threadIdx.x == 0)
        largest = 0;
    __syncthreads();
    unsigned bits = 0;
#pragma unroll 4
    for (int i = threadIdx.x; i < n; i += blockDim.x)
        bits = max(bits, high_bits(modulus(column[i])));
    bits = warp_largest(bits);
    if (threadIdx.x % WARP == 0)
        atomicMax(&largest, bits);
    __syncthreads();
    return norm_of_bits<double>(largest);
}

// A probe's residuals are not relative to its answer, so it comes with a norm of 1.
template <class T>
DEVICE evidence weigh_residuals(const System<T> &s, const Refined<T> &own, int column, double norm)
{
    Tally<T> tally;
#pragma unroll 4
    for (int i = threadIdx.x; i < s.n; i += blockDim.x) {
        const Wide<T> side = convert<Wide<T>>(s.sides(i, column));
        const double size = s.row_size[i] * rule_unit(false, s.row_unit[i]);
        const double factor =
            reduced_is_in_range(size, norm == 0 ? 1 : norm) ? rough_reciprocal(size * norm) : NAN;
        tally.add_relative(own.residuals(i, column), side, factor, norm == 0 && is_zero(side));
    }
    tally.template merge_block<WEIGHING_WARPS>();
    return tally.total();
}

// A block takes a column, and the last of a system's blocks to finish judges it.
template <class T>
__global__ void __launch_bounds__(WEIGHING_WARPS *WARP)
    judge(const __grid_constant__ work w, const __grid_constant__ refining r, const bool is_rounded)
{
    const unsigned carried = work_carried(&w), system = blockIdx.x / carried;
    const int column = blockIdx.x % carried;
    refining_record &record = r.records[system];
    if (!takes_part(record, is_rounded))
        return;
    const System<T> s(w, system);
    const Refined<T> own(r, system);
    const bool is_probe = column >= s.nrhs;
    const double norm = norm_of(&own.answers(0, column), s.n);
    const evidence found = weigh_residuals(s, own, column, is_probe ? 1 : norm);
    if (threadIdx.x >= WARP)
        return;
    keep_larger(record.gathered.response, is_probe ? float(norm) : 0);
    keep_larger(is_probe ? record.gathered.defect : record.gathered.residual, found.residual);
    // An answer beyond the range of X would lose its digits there.
    const bool is_lost = is_rounded && norm != 0 && !screen_is_in_range(true, norm);
    keep_larger(record.gathered.backward_error, is_probe  ? 0
                                                : is_lost ? NAN
                                                          : found.backward_error);
    __threadfence();
    if (threadIdx.x > 0 || atomicInc(&record.columns_weighed, carried - 1) < carried - 1)
        return;
    __threadfence();
    auto take = [](float &gathered) { return atomicExch(&gathered, 0.0f); };
    const evidence seen = {take(record.gathered.response), take(record.gathered.defect),
                           take(record.gathered.backward_error), take(record.gathered.residual), 0};
    if (is_rounded) {
        record.seen.backward_error = seen.backward_error;
        record.has_passed = seen.backward_error <= 2 * FLT_EPSILON;
        return;
    }
    const reduced_outcome outcome =
        IS_SINGLE<T> ? reduced_judge_single(s.n, SCREEN_PROBES, seen, &record.progress)
                     : reduced_judge(s.n, SCREEN_PROBES, seen, &record.progress);
    record.seen = seen;
    record.has_passed = outcome == REDUCED_PASSED;
    record.is_done = outcome != REDUCED_GOES_ON;
}

} // namespace

cudaError_t launch_judgement(const struct work *work, const struct refining *refining,
                             bool is_rounded)
{
    const int64_t count = work->batch.count, n = work->batch.n;
    const launch pieces = grid_of(count * blocks_for(n, PRODUCT_ROWS) * (refining->columns / STRIP),
                                  PRODUCT_WARPS * WARP);
    const launch columns =
        grid_of(count * work_carried(work),
                WARP * int(std::min<int64_t>(blocks_for(n, 4 * WARP), WEIGHING_WARPS)));
    return for_type(work->launcher.type, [&](auto number) {
        using T = decltype(number);
        const cudaError_t status = launch_kernel(refined_residuals<T>, work->launcher, pieces,
                                                 *work, *refining, is_rounded);
        return status
                   ? status
                   : launch_kernel(judge<T>, work->launcher, columns, *work, *refining, is_rounded);
    });
}
