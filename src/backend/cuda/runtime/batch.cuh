// The arguments of the kernels that take a strided batch with no workspace.
#pragma once

#include "backend/cuda/runtime/view.cuh"
#include "backend/cuda/runtime/work.h"

// B, or the identity in its place.
template <class T>
struct Sides {
    View<T> view;
    bool is_identity;

    DEVICE T operator()(int i, int64_t j) const
    {
        return is_identity ? pick(i == j, from_real<T>(1), T{}) : view(i, j);
    }
};

template <class T>
struct Batch : batch {
    Members<T> a; // op(A), but for the conjugation
    Members<T> b, x, factors;
    int32_t *pivots;
    int64_t pivot_stride;
    outputs verdicts;
    pending_list *pending;
    bool transposed, conjugated, has_pointers;
    uint8_t a_triangle, factor_triangle;

    explicit Batch(const work &w)
        : batch(w.batch), a(w.arrays.a, transpose != GPUSOLVE_NO_TRANSPOSE), b(w.arrays.b),
          x(w.arrays.x), factors(w.arrays.factors, transpose != GPUSOLVE_NO_TRANSPOSE),
          pivots(static_cast<int32_t *>(w.arrays.pivots.data)),
          pivot_stride(w.arrays.pivots.stride), verdicts(w.arrays.outputs), pending(w.pending),
          transposed(transpose != GPUSOLVE_NO_TRANSPOSE),
          conjugated(transpose == GPUSOLVE_CONJUGATE_TRANSPOSE),
          has_pointers(a.is_indirect || b.is_indirect || x.is_indirect || factors.is_indirect),
          a_triangle(w.arrays.a.triangle), factor_triangle(w.arrays.factors.triangle)
    {
    }

    DEVICE Sides<T> sides(int64_t system) const
    {
        return {b.of(system), inverts};
    }

    // Those of a block that starts later, which then waits for memory once and not twice. One warp
    // does it for its block, a sector of pointers in each lane.
    template <int G>
    DEVICE void prefetch_pointers() const
    {
        const unsigned ahead = 4 * threadIdx.x;
        if (ahead >= max(blockDim.x / G, 1u))
            return;
        const int64_t later =
            min((int64_t(blockIdx.x) * blockDim.x + WARP_PREFETCH_THREADS) / G + ahead, count - 1);
        a.prefetch_pointer(later);
        b.prefetch_pointer(later);
        x.prefetch_pointer(later);
        factors.prefetch_pointer(later);
    }
};
