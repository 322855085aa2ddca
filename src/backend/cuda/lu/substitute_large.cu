// A triangular solve of one large system for a few right-hand sides, in one launch.
//
// A block takes 64 rows of one column by ticket. It subtracts each earlier block's answer as soon
// as that is there, having fetched the factors for it beforehand, and then one warp solves its own
// triangle. The chain from block to block bounds it.
#include "backend/cuda/lu/large_kernels.h"
#include "backend/cuda/runtime/await.cuh"
#include "backend/cuda/runtime/view.cuh"

namespace
{

constexpr int THREADS = 256, STAGE = 16;

template <class T>
constexpr int ROWS = sizeof(T) > 8 ? WARP : 2 * WARP;

// Read from its far corner, an upper triangle is a lower one.
template <class T>
struct LowerSystem {
    Factors<T> matrix;
    View<T> y;
    int n;
    bool transposed, lower;
    const operand *given;
    unsigned *counters;

    __host__ DEVICE void take_factors(View<T> factors)
    {
        const View<T> m = factors.transposed_if(transposed);
        matrix.view = lower ? m
                            : View<T>{m.data + (n - 1) * (m.row_step + m.column_step), -m.row_step,
                                      -m.column_step};
    }
};

template <class T>
DEVICE void solve_corner(const T (&corner)[ROWS<T>][ROWS<T>], T (&values)[ROWS<T> / WARP],
                         const T (&inverses)[ROWS<T> / WARP])
{
    const int lane = threadIdx.x;
#pragma unroll
    for (int part = 0; part < ROWS<T> / WARP; part++) {
#pragma unroll 8
        for (int k = 0; k < WARP; k++) {
            const T solved = shuffle(values[part] * inverses[part], k);
#pragma unroll
            for (int later = part; later < ROWS<T> / WARP; later++)
                values[later] = subtract_product(
                    values[later], corner[part * WARP + k][later * WARP + lane], solved);
        }
    }
}

template <class T>
__global__ void __launch_bounds__(THREADS)
    substitute_large(LowerSystem<T> s, const int columns, const watch watched)
{
    if (is_stopped(watched.stop))
        return;
    constexpr int SIZE = ROWS<T>, SHARES = THREADS / SIZE, RUN = SIZE / SHARES, PARTS = SIZE / WARP;
    __shared__ T corner[SIZE][SIZE]; // by columns, without the diagonal
    __shared__ T sums[SHARES][SIZE];
    __shared__ unsigned ticket;
    if (threadIdx.x == 0)
        ticket = atomicAdd(s.counters, 1u);
    if (s.given)
        s.take_factors(Members<T>(*s.given).of(0));
    __syncthreads();
    const int block = ticket / columns, column = ticket % columns, top = block * SIZE;
    // Neighbouring lanes read neighbouring elements in either layout.
    const bool is_across = abs(s.matrix.view.column_step) == 1;
    const int own = is_across ? threadIdx.x / SHARES : threadIdx.x % SIZE,
              row = min(top + own, s.n - 1);
    const int share = is_across ? threadIdx.x % SHARES : threadIdx.x / SIZE;
    auto place = [&](int k) { return k * SHARES + share; };
    // Rows past the end hold zeros, so that they add nothing to the others.
    const bool has_row = top + own < s.n;
    int32_t *const done = reinterpret_cast<int32_t *>(s.counters + 1 + column);

    T factors[RUN], inverses[PARTS];
#pragma unroll
    for (int k = 0; k < RUN; k++)
        factors[k] = has_row && top + place(k) < row ? s.matrix(row, top + place(k)) : T{};
#pragma unroll
    for (int k = 0; k < RUN; k++)
        corner[place(k)][own] = factors[k];
#pragma unroll
    for (int part = 0; part < PARTS; part++) {
        const int i = min(top + part * WARP + int(threadIdx.x % WARP), s.n - 1);
        inverses[part] = s.lower == s.transposed ? reciprocal(s.matrix(i, i)) : from_real<T>(1);
    }
    T sum = share == 0 ? s.y(row, column) : T{}, recent = {};
#pragma unroll 1
    for (int earlier = 0, ready = 0; earlier < block; earlier++) {
        const int left = earlier * SIZE;
#pragma unroll
        for (int k = 0; k < RUN; k++)
            factors[k] = s.matrix(row, left + place(k));
        if (earlier >= ready) {
            ready = await_panels(done, earlier + 1);
            __syncthreads();
        }
        // Summed in stages, since one long sum would have several times the rounding error.
        T products = {};
#pragma unroll
        for (int k = 0; k < RUN; k++)
            products = subtract_product(products, factors[k], s.y(left + place(k), column));
        recent = recent + products;
        if (earlier % STAGE == STAGE - 1) {
            sum = sum + recent;
            recent = T{};
        }
    }
    sums[share][own] = has_row ? sum + recent : T{};
    __syncthreads();
    if (threadIdx.x >= WARP)
        return;

    T values[PARTS] = {};
#pragma unroll
    for (int part = 0; part < PARTS; part++) {
#pragma unroll
        for (int other = 0; other < SHARES; other++)
            values[part] = values[part] + sums[other][part * WARP + threadIdx.x];
    }
    solve_corner(corner, values, inverses);
#pragma unroll
    for (int part = 0; part < PARTS; part++) {
        const int i = top + part * WARP + threadIdx.x;
        if (i < s.n)
            s.y(i, column) = values[part] * inverses[part];
    }
    __syncwarp();
    if (threadIdx.x == 0) {
        __threadfence();
        atomicExch(done, block + 1);
    }
}

} // namespace

cudaError_t launch_substitute_large(const struct launcher *launcher, struct matrix triangle,
                                    const struct operand *given, struct matrix y, int64_t n,
                                    int64_t nrhs, gpusolve_transpose transpose, bool lower,
                                    unsigned *counters)
{
    const cudaError_t status =
        cudaMemsetAsync(counters, 0, (nrhs + 1) * sizeof *counters, launcher->stream);
    return status ? status : for_type(launcher->type, [&](auto number) {
        using T = decltype(number);
        View<T> answers = make_view<T>(y);
        if (!lower)
            answers = {answers.data + n - 1, -1, answers.column_step};
        LowerSystem<T> system = {{{}, transpose == GPUSOLVE_CONJUGATE_TRANSPOSE},
                                 answers,
                                 int(n),
                                 transpose != GPUSOLVE_NO_TRANSPOSE,
                                 lower,
                                 given,
                                 counters};
        system.take_factors(make_view<T>(triangle));
        return launch_kernel(substitute_large<T>, *launcher,
                             grid_of(blocks_for(n, ROWS<T>) * nrhs, THREADS), system, int(nrhs),
                             launcher->watch);
    });
}
