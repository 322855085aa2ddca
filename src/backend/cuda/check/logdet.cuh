// A determinant, as the sum of the logarithms of its factors.
#pragma once

#include "backend/cuda/runtime/view.cuh"

struct Logarithm {
    double half_turns; // the argument over pi, so that real signs stay exact
    double of_modulus;
};

// Drops whole turns, which is exact. A sum that grew with n would lose as many digits of the sign.
struct PlusHalfTurns {
    DEVICE double operator()(double a, double b) const
    {
        const double sum = a + b;
        return sum - 2 * rint(sum / 2);
    }
};

// Of a pivot that was multiplied by `scale`, a power of two. Out of line, since few calls want it.
template <class T>
__device__ __noinline__ Logarithm logarithm_of(T pivot, double scale, bool is_swapped)
{
    const double size = modulus(convert<Wide<T>>(pivot)), unscaled = size / scale;
    const bool is_in_range = unscaled >= DBL_MIN && unscaled <= DBL_MAX;
    double half_turns = real_part(pivot) < 0;
    if constexpr (IS_COMPLEX<T>)
        half_turns = pivot.im == 0 ? half_turns : atan2(double(pivot.im), double(pivot.re)) / M_PI;
    return {half_turns + is_swapped,
            log(is_in_range ? unscaled : size) - (is_in_range ? 0 : rule_exponent(scale) * M_LN2)};
}

// `of_a` is what A and the pivots say of the status.
template <class T>
__device__ __noinline__ void report_logdet(Logarithm sum, gpusolve_status of_a, void *logdets,
                                           int64_t system)
{
    logdet value = {int(sum.half_turns) % 2 ? -1.0 : 1.0, 0, sum.of_modulus};
    if constexpr (IS_COMPLEX<T>)
        sincospi(sum.half_turns, &value.sign_im, &value.sign_re);
    if (of_a != GPUSOLVE_OK || !isfinite(sum.of_modulus))
        value = rule_failed_logdet(of_a);
    rule_report_logdet(TYPE_OF<T>, value, {nullptr, nullptr, nullptr, logdets}, system);
}
