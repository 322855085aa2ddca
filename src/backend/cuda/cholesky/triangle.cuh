// One triangle of a Hermitian matrix or of its factor, and how close that factor is to it.
#pragma once

#include "backend/cuda/blas/tile.cuh"
#include "backend/cuda/check/tally.cuh"

// Transposed, an upper triangle is the lower one of the conjugate.
template <class T>
DEVICE Factors<T> lower_triangle(View<T> matrix, uint8_t triangle)
{
    return {matrix.transposed_if(triangle == GPUSOLVE_UPPER), triangle == GPUSOLVE_UPPER};
}

// A as the checks take it.
template <class T>
struct Hermitian {
    Factors<T> lower;
    bool is_whole;

    DEVICE Hermitian(View<T> matrix, uint8_t triangle)
        : lower(lower_triangle(matrix, triangle)), is_whole(triangle == GPUSOLVE_WHOLE)
    {
    }

    DEVICE T operator()(int i, int j) const
    {
        const bool is_mirrored = !is_whole && j > i;
        const T value = lower(is_mirrored ? j : i, is_mirrored ? i : j);
        return IS_COMPLEX<T> && !is_whole && i == j ? from_real<T>(real_part(value))
                                                    : conjugate_if(is_mirrored, value);
    }
};

// Element (i, j) of A differs from that of the product of the factors by rounding and asymmetry,
// and both are relative to sqrt(a_ii a_jj). So the smallest kernels need no residuals of probes:
// the defect is about the response, times the root of the sum of the first of these over the rows,
// times the second.
DEVICE float square_of_growth(double diagonal, double trace, double row_size)
{
    const double lightness = rough_reciprocal(row_size);
    return float(diagonal * lightness) * float(trace * lightness);
}

template <class T>
DEVICE float defect_of_factor(int n, float asymmetry)
{
    return float(rule_epsilon(IS_SINGLE<T>)) + 2 * screen_root(float(n)) * asymmetry;
}
