// Gathering the evidence for the screen (problem/screen.h). It is wanted to a few digits only, so
// it is held in floats, and divisions and roots are the hardware's rough ones.
#pragma once

#include "backend/cuda/runtime/parts.h"
#include "backend/cuda/runtime/view.cuh"
#include "problem/screen.h"

DEVICE double rough_reciprocal(double value)
{
    asm("rcp.approx.ftz.f64 %0, %0;" : "+d"(value));
    return value;
}

DEVICE float rough_root(float value)
{
    return screen_root(value);
}

// Finite for zero too.
DEVICE double rough_inverse_root(double value)
{
    double inverse = value + DBL_MIN;
    asm("rsqrt.approx.ftz.f64 %0, %0;" : "+d"(inverse));
    return inverse;
}

DEVICE float rough_inverse_root(float value)
{
    return rsqrtf(value + FLT_MIN);
}

DEVICE double rough_root(double value)
{
    return value * rough_inverse_root(value);
}

// Right within the screen's range, and outside it beyond.
template <class T>
DEVICE Real<T> rough_modulus(T value)
{
    if constexpr (IS_COMPLEX<T>)
        return rough_root(fma(value.re, value.re, value.im * value.im));
    else
        return fabs(value);
}

// Of sizes, and it does not lose a NaN.
DEVICE float larger_size(float one, float other)
{
    return __uint_as_float(max(high_bits(one), high_bits(other)));
}

// By a whole warp. Sizes merge by their bits, so their order does not matter.
DEVICE void keep_larger(float &worst, float size)
{
    const unsigned bits = warp_largest(high_bits(size));
    if (threadIdx.x % WARP == 0)
        atomicMax(reinterpret_cast<unsigned *>(&worst), bits);
}

// From the high bits of the largest modulus.
template <class R>
DEVICE R norm_of_bits(unsigned bits)
{
    return bits ? from_high_bits<R>(bits) : 0;
}

// For the attempts that hold a row in a lane. Single precision has less room for a margin.
template <class T>
constexpr int ROW_PROBES = sizeof(T) == 4   ? 5
                           : sizeof(T) == 8 ? SCREEN_FEW_PROBES
                                            : 2;

// A complex probe counts as two.
template <class T>
__host__ DEVICE constexpr int counted_probes(int probes)
{
    return IS_COMPLEX<T> ? 2 * probes : probes;
}

template <class T>
DEVICE uint32_t seed_of_row(int i, double size, T first)
{
    return screen_seed(i, size + pivot_size(first));
}

template <class T>
DEVICE T next_probe_entry(uint32_t &seed, Real<T> row_size)
{
    const Real<T> first = screen_next_entry(&seed) * row_size;
    if constexpr (IS_COMPLEX<T>)
        return {first, screen_next_entry(&seed) * row_size};
    else
        return first;
}

template <class W>
DEVICE float size_times(W value, double factor)
{
    using Narrow = std::conditional_t<IS_COMPLEX<W>, Complex<float>, float>;
    return rough_modulus(convert<Narrow>(value * factor));
}

// The least and the greatest of some sizes, by their high bits.
template <class T>
struct SizeRange {
    unsigned least = ~0u, most = 0;

    DEVICE void add(Real<T> size)
    {
        least = min(least, high_bits(size));
        most = max(most, high_bits(size));
    }

    DEVICE Real<T> least_size() const
    {
        return from_high_bits<Real<T>>(least);
    }

    DEVICE Real<T> greatest_size() const
    {
        return from_high_bits<Real<T>>(most);
    }

    DEVICE bool is_safe() const
    {
        return screen_is_in_range(IS_SINGLE<T>, least_size()) &&
               screen_is_in_range(IS_SINGLE<T>, greatest_size());
    }

    DEVICE bool is_uneven() const
    {
        return rule_row_needs_scale(IS_SINGLE<T>, least_size(), greatest_size());
    }

    // The least size of a row, once uneven ones are in their units.
    DEVICE Real<T> least_scaled() const
    {
        return is_uneven() ? 1 : least_size();
    }
};

// One thread's share of the evidence. The defect and the residual are sums of squares.
template <class T>
struct Tally : evidence {
    DEVICE Tally() : evidence{}
    {
    }

    DEVICE void add_response(double size)
    {
        response = larger_size(response, float(size));
    }

    DEVICE void add_defect(float relative)
    {
        defect = fma(relative, relative, defect);
    }

    // Of one row, whose residual and size are in `unit`. An answer of zeros is right for a b of
    // zeros alone, so b comes as it was given: in that unit it could underflow, as x did.
    DEVICE void add_residual(Wide<T> value, Wide<T> b, double row_size, double norm_x,
                             double unit = 1)
    {
        const double factor =
            screen_is_in_range(IS_SINGLE<T>, norm_x) ? rough_reciprocal(row_size * norm_x) : NAN;
        add_relative(value, b * unit, factor, norm_x == 0 && is_zero(b));
    }

    // `factor` is one over the row's size and the norm of x.
    DEVICE void add_relative(Wide<T> value, Wide<T> b, double factor, bool is_trivial)
    {
        const float relative = is_trivial ? 0 : size_times(value, factor);
        residual = fma(relative, relative, residual);
        if (!is_trivial)
            backward_error =
                larger_size(backward_error, __fdividef(relative, 1 + size_times(b, factor)));
    }

    DEVICE void merge(const evidence &other)
    {
        response = larger_size(response, other.response);
        backward_error = larger_size(backward_error, other.backward_error);
        defect += other.defect;
        residual += other.residual;
    }

    // Every lane of a run of WIDTH gets the run's.
    template <int WIDTH = WARP>
    DEVICE void merge_lanes()
    {
        auto plus = [](float one, float other) { return one + other; };
        auto larger = [](float one, float other) { return larger_size(one, other); };
        response = reduce_lanes<WIDTH>(response, larger);
        backward_error = reduce_lanes<WIDTH>(backward_error, larger);
        defect = reduce_lanes<WIDTH>(defect, plus);
        residual = reduce_lanes<WIDTH>(residual, plus);
    }

    // Every thread of a block of up to WARPS warps gets the block's.
    template <int WARPS>
    DEVICE void merge_block()
    {
        __shared__ evidence of_warps[WARPS];
        merge_lanes();
        if (threadIdx.x % WARP == 0)
            of_warps[threadIdx.x / WARP] = *this;
        __syncthreads();
        *this = {};
#pragma unroll 1
        for (int warp = 0; warp < blockDim.x / WARP; warp++)
            merge(of_warps[warp]);
        __syncthreads();
    }

    DEVICE evidence total() const
    {
        return {response, rough_root(defect), backward_error, rough_root(residual), 0};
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

// Whether a Hermitian system may pass the screen.
template <class T>
DEVICE bool is_symmetric_enough(const batch &options, int n, int nrhs, float asymmetry)
{
    return asymmetry <= float(rule_asymmetry_limit(IS_SINGLE<T>)) &&
           float(rule_error_of_asymmetry(batch_gives_only_x(&options, nrhs), asymmetry)) <=
               (4 + screen_root(float(n))) * float(rule_epsilon(IS_SINGLE<T>));
}

// The screen's word on a system, for kernels that sum single-precision residuals in double.
template <class T>
struct Screening {
    bool passes;
    verdict outcome;

    // Of a system whose numbers are all finite and in range, if `is_sound`.
    DEVICE Screening(const batch &options, int n, int probes, bool is_sound, evidence seen)
    {
        constexpr bool SINGLE = IS_SINGLE<T>;
        const int counted = counted_probes<T>(probes);
        passes = is_sound && (!options.check ||
                              screen_settles(SINGLE, n, counted, SINGLE, options.nrhs > 0, seen));
        outcome = options.check ? screen_verdict(SINGLE, n, counted, SINGLE, options.nrhs > 0, seen)
                                : rule_unmeasured(GPUSOLVE_UNCHECKED);
    }

    // An attempt leaves nothing but this mark of a system that does not pass.
    DEVICE void report(outputs verdicts, int64_t system, pending_list *pending = nullptr) const
    {
        if (passes)
            return rule_report(outcome, verdicts, system);
        verdicts.results[system].status = STATUS_PENDING;
        if (pending)
            pending_systems(pending)[atomicAdd(&pending->count, 1u)] = uint32_t(system);
    }
};
