// One triangle of a Hermitian matrix or of its factor, and the factorisation of one in shared
// memory.
#pragma once

#include "backend/cuda/blas/fragment.cuh"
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

// 1 / sqrt(|a_ii|), for the asymmetry of rules.h.
template <class T>
DEVICE Real<T> weight_of_diagonal(T diagonal)
{
    const Real<T> size = fabs(real_part(diagonal));
    return size > 0 ? Real<T>(rsqrt(double(size))) : 0;
}

// Of element (i, j) of a whole A and its mirror image. It may be up to a third too small.
template <class T>
DEVICE float asymmetry_of(T element, T mirror, Real<T> weight_i, Real<T> weight_j)
{
    return float(larger_part(element - conjugate(mirror)) * weight_i * weight_j);
}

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

// A pivot that is not positive leaves a zero for its root and for the inverse of that.
template <class T>
DEVICE void factor_corner(Fragment<T> &c, double *inverses)
{
    using W = Wide<T>;
    const int row = Fragment<T>::row();
#pragma unroll
    for (int k = 0; k < STRIP; k++) {
        const W held = c.at[k % 2];
        const double pivot = shuffle(real_part(held), 4 * k + k / 2);
        const W own = shuffle<4>(held, k / 2);
        const W across[] = {shuffle(held, 4 * Fragment<T>::column(0) + k / 2),
                            shuffle(held, 4 * Fragment<T>::column(1) + k / 2)};
        const double inverse = pivot > 0 ? rsqrt(pivot) : 0;
        const W factor =
            pick(row > k, own * inverse, from_real<W>(pivot > 0 ? pivot * inverse : 0));
        if (threadIdx.x % WARP == 0)
            inverses[k] = inverse;
#pragma unroll
        for (int s = 0; s < 2; s++) {
            const int j = Fragment<T>::column(s);
            const W updated = subtract_product(c.at[s], factor, conjugate(across[s]) * inverse);
            c.at[s] = pick(j == k, factor, pick(j > k, updated, c.at[s]));
        }
    }
}

// Left-looking, by a block of two warps or more. One factors each corner while the others update
// the squares below it. The chain of square roots bounds it.
template <class T, class Squares>
DEVICE void factor_triangle(Squares square, int squares, double *inverses)
{
    const int warps = warps_of_block();
#pragma unroll 1
    for (int j = 0; j < squares; j++) {
        // The corners go round the schedulers.
        const int turn = (uniform_warp() + j) % warps;
#pragma unroll 1
        for (int i = j + turn; i < squares; i += turn ? warps - 1 : squares) {
            Fragment<T> c = subtract_products(
                Fragment<T>::of(square(i, j)), 0, j,
                [&](int k) { return Fragment<T>::of(square(i, k)); },
                [&](int k) { return Fragment<T>::of(square(j, k), true); });
            if (i == j)
                factor_corner(c, inverses + j * STRIP);
            c.store(square(i, j));
        }
        __syncthreads();
#pragma unroll 1
        for (int i = j + 1 + 2 * turn; i < squares; i += 2 * warps) {
            const int next = min(i + 1, squares - 1);
            Fragment<T> c[] = {Fragment<T>::of(square(i, j)), Fragment<T>::of(square(next, j))};
            solve_corner<true>(c, square(j, j), true, inverses + j * STRIP);
            c[1].store(square(next, j));
            c[0].store(square(i, j));
        }
        __syncthreads();
    }
}
