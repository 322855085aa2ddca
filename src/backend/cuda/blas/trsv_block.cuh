// Solves for one vector with a triangle, inside a kernel, so that refinement and the condition
// estimate can decide on the device how many solves they need.
//
// One block goes 32 rows a step. Every warp solves the step's triangle for itself, a row in each
// lane, and then each thread updates one remaining row. A larger team runs a relay (trsv_grid.cuh).
#pragma once

#include "backend/cuda/blas/trsv_grid.cuh"

// The n x n lower triangle of `matrix`. It takes the right-hand side from `from`, which it
// destroys, and leaves the answer in `to`; both are walked in steps of `direction`.
template <class T>
__device__ __noinline__ void solve_lower(const T *matrix, int64_t row_step, int64_t column_step,
                                         bool conjugated, Diagonal kind, int n, T *from, T *to,
                                         int direction)
{
    constexpr int RUN = sizeof(T) > 8 ? 8 : 16;
    __builtin_assume(__isGlobal(matrix));
    __shared__ T all_solved[TEAM_MAX_THREADS];
    const int lane = threadIdx.x % WARP, first_thread = threadIdx.x - lane;
    T *const solved = &all_solved[first_thread];
    // With a conjugated right-hand side and answer, the matrix need not be.
    auto plain = [&](T value) { return conjugated ? conjugate(value) : value; };

#pragma unroll 1
    for (int top = 0; top < n; top += WARP) {
        const int rest = top + WARP, row = min(top + lane, n - 1);
        if (first_thread == 0 || rest + first_thread < n) {
            const T *element = matrix + row * row_step + top * column_step;
            const T diagonal = diagonal_element(kind, element[(row - top) * column_step]);
            T value = plain(from[row * direction]);
            const T inverse = reciprocal(diagonal);
#pragma unroll 1
            for (int left = 0; left < min(WARP, n - top); left += RUN) {
                T factors[RUN];
#pragma unroll
                for (int k = 0; k < RUN; k++, element += column_step)
                    factors[k] = top + left + k < row ? *element : T{};
#pragma unroll
                for (int k = 0; k < RUN; k++)
                    value = subtract_product(value, factors[k], shuffle(value * inverse, left + k));
            }
            solved[lane] = value * inverse;
            if (first_thread == 0 && top + lane < n)
                to[row * direction] = plain(solved[lane]);
            __syncwarp();
        }
#pragma unroll 1
        for (int i = rest + first_thread + lane; i < n; i += blockDim.x) {
            const T *element = matrix + i * row_step + top * column_step;
            T sum = plain(from[i * direction]);
#pragma unroll
            for (int left = 0; left < WARP; left += RUN) {
                T factors[RUN];
#pragma unroll
                for (int k = 0; k < RUN; k++, element += column_step)
                    factors[k] = *element;
#pragma unroll
                for (int k = 0; k < RUN; k++)
                    sum = subtract_product(sum, factors[k], solved[left + k]);
            }
            from[i * direction] = plain(sum);
        }
        __syncthreads();
    }
}

// By any team. For one of several blocks, `to` must be pending, and `from` is left so.
template <class T>
DEVICE void solve_lower_by(Team team, const T *corner, int64_t row_step, int64_t column_step,
                           bool conjugated, Diagonal kind, int n, T *from, T *to, int direction)
{
    if (team.size > 1)
        relay_lower<T>(team, corner, row_step, column_step, conjugated, kind, n, from, to,
                       direction);
    else
        solve_lower<T>(corner, row_step, column_step, conjugated, kind, n, from, to, direction);
}
