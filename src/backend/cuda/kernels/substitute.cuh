// Solves for one vector from the factors, inside a kernel, so that refinement and the condition
// estimate can decide on the device how many solves they need.
//
// It goes 32 rows a step. Every block solves the step's triangle for itself, then each thread
// updates one remaining row. The team meets once a step, and that latency bounds it.
#pragma once

#include "backend/cuda/kernels/team.cuh"

template <class T>
struct Substitution {
    Team team;
    View<T> lu;
    const int32_t *positions; // where each row of A stands in the factors
    T *first, *second;        // n elements each
    int n;

    // Takes the right-hand side from `from`, which it destroys, and leaves the answer in `to`.
    DEVICE void triangle(bool transposed, bool conjugated, bool lower, T *from, T *to) const
    {
        __shared__ T tile[WARP][WARP + 1];
        __shared__ T solved[WARP];
        const View<T> matrix = lu.transposed_if(transposed);
        const bool has_diagonal = lower == transposed;
        const int lane = threadIdx.x % WARP, steps = (n + WARP - 1) / WARP;
        auto element = [&](int i, int j) {
            return conjugated ? conjugate(matrix(i, j)) : matrix(i, j);
        };

        for (int step = 0; step < steps; step++) {
            const int top = (lower ? step : steps - 1 - step) * WARP, size = min(WARP, n - top);
            const int row = min(lane, size - 1);
            T value = threadIdx.x < WARP ? from[top + row] : T{};
#pragma unroll 4
            for (int k = threadIdx.x / WARP; k < size; k += blockDim.x / WARP)
                tile[k][lane] = element(top + row, top + k);
            __syncthreads();
            if (threadIdx.x < WARP) {
                const T diagonal = tile[row][lane], inverse = reciprocal(diagonal);
#pragma unroll 4
                for (int done = 0; done < size; done++) {
                    const int k = lower ? done : size - 1 - done;
                    value = has_diagonal && lane == k ? divide(value, diagonal, inverse) : value;
                    T updated = subtract_product(value, tile[k][lane], shuffle(value, k));
                    value = (lower ? lane > k : lane < k) ? updated : value;
                }
                solved[lane] = lane < size ? value : T{};
                if (team.block() == 0 && lane < size)
                    to[top + lane] = value;
            }
            __syncthreads();
            const int rest = lower ? top + size : 0;
            team.for_each(lower ? n - rest : top, [&](int i) {
                T sum = from[rest + i];
#pragma unroll 16
                for (int k = 0; k < WARP; k++)
                    sum =
                        subtract_product(sum, element(rest + i, top + min(k, size - 1)), solved[k]);
                from[rest + i] = sum;
            });
            team.sync();
        }
    }

    __device__ __noinline__ void both_triangles(bool transposed, bool conjugated) const
    {
#pragma unroll 1
        for (int half = 0; half < 2; half++)
            triangle(transposed, conjugated, half == 0, half ? second : first,
                     half ? first : second);
    }

    // Element i of the right-hand side is load(i), and the answer goes to store(i, value).
    template <class Load, class Store>
    DEVICE void solve(bool transposed, bool conjugated, Load load, Store store) const
    {
        team.for_each(n, [&](int i) { first[transposed ? i : positions[i]] = load(i); });
        team.sync();
        both_triangles(transposed, conjugated);
        team.for_each(n, [&](int i) { store(i, first[transposed ? positions[i] : i]); });
        team.sync();
    }
};
