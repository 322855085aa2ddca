// Arithmetic on the four number types, so that one kernel template serves them all.
#pragma once

#include <type_traits>

#include <cuda_runtime.h>

constexpr int WARP = 32;
constexpr unsigned ALL_LANES = 0xffffffffu;

template <class R>
struct alignas(2 * sizeof(R)) Complex {
    R re, im;
};

template <class T>
struct Traits {
    using Real = T;
    using Wide = double;
};

template <class R>
struct Traits<Complex<R>> {
    using Real = R;
    using Wide = Complex<double>;
};

template <class T>
using Real = typename Traits<T>::Real;
// Residuals are summed in double precision.
template <class T>
using Wide = typename Traits<T>::Wide;
template <class T>
constexpr bool IS_COMPLEX = !std::is_same_v<T, Real<T>>;
template <class T>
constexpr bool IS_SINGLE = std::is_same_v<Real<T>, float>;

#define DEVICE __device__ __forceinline__

template <class T>
DEVICE T from_real(double value)
{
    if constexpr (IS_COMPLEX<T>)
        return {Real<T>(value), 0};
    else
        return T(value);
}

template <class To, class From>
DEVICE To convert(From value)
{
    if constexpr (IS_COMPLEX<To>)
        return {Real<To>(value.re), Real<To>(value.im)};
    else
        return To(value);
}

template <class T>
DEVICE T not_a_number()
{
    if constexpr (IS_COMPLEX<T>)
        return {NAN, NAN};
    else
        return NAN;
}

template <class R>
DEVICE Complex<R> operator+(Complex<R> a, Complex<R> b)
{
    return {a.re + b.re, a.im + b.im};
}

template <class R>
DEVICE Complex<R> operator-(Complex<R> a, Complex<R> b)
{
    return {a.re - b.re, a.im - b.im};
}

template <class R>
DEVICE Complex<R> operator*(Complex<R> a, Complex<R> b)
{
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

template <class R>
DEVICE Complex<R> operator*(Complex<R> a, R b)
{
    return {a.re * b, a.im * b};
}

template <class R>
DEVICE bool operator==(Complex<R> a, Complex<R> b)
{
    return a.re == b.re && a.im == b.im;
}

// The factor need not be in the type's range.
template <class T>
DEVICE T scaled(T value, double factor)
{
    return convert<T>(convert<Wide<T>>(value) * factor);
}

template <class T>
DEVICE T times_power(T value, int exponent)
{
    if constexpr (IS_COMPLEX<T>)
        return {scalbn(value.re, exponent), scalbn(value.im, exponent)};
    else
        return scalbn(value, exponent);
}

template <class T>
DEVICE bool is_zero(T value)
{
    return value == T{};
}

template <class T>
DEVICE bool is_finite(T value)
{
    if constexpr (IS_COMPLEX<T>)
        return isfinite(value.re) && isfinite(value.im);
    else
        return isfinite(value);
}

template <class T>
DEVICE T conjugate(T value)
{
    if constexpr (IS_COMPLEX<T>)
        value.im = -value.im;
    return value;
}

template <class T>
DEVICE T conjugate_if(bool conjugated, T value)
{
    return conjugated ? conjugate(value) : value;
}

template <class T>
DEVICE Real<T> real_part(T value)
{
    if constexpr (IS_COMPLEX<T>)
        return value.re;
    else
        return value;
}

// By value and part by part, so that arrays stay in registers.
template <class T>
DEVICE T pick(bool takes_first, T first, T second)
{
    if constexpr (IS_COMPLEX<T>)
        return {takes_first ? first.re : second.re, takes_first ? first.im : second.im};
    else
        return takes_first ? first : second;
}

// c - a * b
template <class T>
DEVICE T subtract_product(T c, T a, T b)
{
    if constexpr (IS_COMPLEX<T>)
        return {fma(a.im, b.im, fma(-a.re, b.re, c.re)), fma(-a.im, b.re, fma(-a.re, b.im, c.im))};
    else
        return fma(-a, b, c);
}

// LAPACK's measure for choosing a pivot.
template <class T>
DEVICE Real<T> pivot_size(T value)
{
    if constexpr (IS_COMPLEX<T>)
        return fabs(value.re) + fabs(value.im);
    else
        return fabs(value);
}

template <class T>
DEVICE Real<T> larger_part(T value)
{
    if constexpr (IS_COMPLEX<T>)
        return fmax(fabs(value.re), fabs(value.im));
    else
        return fabs(value);
}

template <class T>
DEVICE double modulus(T value)
{
    if constexpr (IS_COMPLEX<T>)
        return hypot(value.re, value.im);
    else
        return fabs(value);
}

// The word that holds the exponent, less the sign. It orders like the magnitude, with infinity and
// NaN on top, and integer comparisons of it are cheaper than comparisons of doubles.
template <class T>
DEVICE unsigned high_bits(T value)
{
    if constexpr (IS_COMPLEX<T>)
        return max(high_bits(value.re), high_bits(value.im));
    else if constexpr (IS_SINGLE<T>)
        return __float_as_uint(value) & 0x7fffffffu;
    else
        return __double2hiint(value) & 0x7fffffffu;
}

// A positive number with these high bits.
template <class R>
DEVICE R from_high_bits(unsigned bits)
{
    if constexpr (IS_SINGLE<R>)
        return __uint_as_float(max(bits, 1u));
    else
        return __hiloint2double(bits, 1);
}

template <class T>
DEVICE T reciprocal(T value)
{
    using R = Real<T>;
    if constexpr (IS_COMPLEX<T>) {
        // Scaled by a power of two first, so that the squares stay in range.
        constexpr unsigned step = IS_SINGLE<T> ? 1u << 23 : 1u << 20;
        constexpr unsigned one = IS_SINGLE<T> ? 0x3f800000u : 0x3ff00000u;
        unsigned bits = 2 * one - min(high_bits(value) & ~(step - 1), 2 * one - step);
        R scale = IS_SINGLE<T> ? R(__uint_as_float(bits)) : R(__hiloint2double(bits, 0));
        T near = value * scale;
        return conjugate(near) * (1 / fma(near.re, near.re, near.im * near.im)) * scale;
    } else {
        return 1 / value;
    }
}

// Good enough for `divide`, without a branch, where neither it nor the value is near the end of the
// range.
template <class T>
DEVICE T quick_reciprocal(T value)
{
    T inverse;
    if constexpr (IS_COMPLEX<T>) {
        inverse = reciprocal(value);
    } else if constexpr (IS_SINGLE<T>) {
        asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(value));
    } else {
        asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(inverse) : "d"(value));
        const T error = fma(-value, inverse, 1.0);
        inverse = fma(inverse, fma(error, error, error), inverse);
    }
    return inverse;
}

// The same for complex numbers too. Where the squares leave the range, it is not finite.
template <class T>
DEVICE T unguarded_reciprocal(T value)
{
    if constexpr (IS_COMPLEX<T>) {
        const Real<T> square = fma(value.re, value.re, value.im * value.im);
        Real<T> inverse = quick_reciprocal(square);
        if constexpr (IS_SINGLE<T>)
            inverse = fma(inverse, fma(-square, inverse, 1.0f), inverse);
        return conjugate(value) * inverse;
    } else {
        return quick_reciprocal(value);
    }
}

// value / divisor from a reciprocal that many divisions share. The quotient of equal numbers is
// exactly 1, so that equal rows cancel and the system is found singular.
template <class T>
DEVICE T divide(T value, T divisor, T inverse)
{
    T quotient = value * inverse;
    if constexpr (IS_COMPLEX<T>)
        return value == divisor ? from_real<T>(1) : quotient;
    else
        return fma(subtract_product(value, quotient, divisor), inverse, quotient);
}

// The same value, which the compiler takes for a new one.
DEVICE unsigned opaque(unsigned value)
{
    asm volatile("" : "+r"(value));
    return value;
}

DEVICE void prefetch(const void *address)
{
    asm volatile("prefetch.global.L1 [%0];" ::"l"(address));
}

// The value of lane `from` within each run of WIDTH lanes.
template <int WIDTH = WARP, class T>
DEVICE T shuffle(T value, int from)
{
    if constexpr (WIDTH == 1)
        return value;
    else if constexpr (IS_COMPLEX<T>)
        return {shuffle<WIDTH>(value.re, from), shuffle<WIDTH>(value.im, from)};
    else
        return __shfl_sync(ALL_LANES, value, from, WIDTH);
}

// Of a double only the high word travels, which has six digits.
template <int G, class T>
DEVICE T shuffle_roughly(T value, int from)
{
    if constexpr (IS_SINGLE<T>)
        return shuffle<G>(value, from);
    else if constexpr (IS_COMPLEX<T>)
        return {shuffle_roughly<G>(value.re, from), shuffle_roughly<G>(value.im, from)};
    else
        return __hiloint2double(shuffle<G>(__double2hiint(value), from), 0);
}

// By way of a shuffle, from which the compiler knows that a branch on it keeps the warp together.
DEVICE int uniform_warp()
{
    return shuffle(int(threadIdx.x / WARP), 0);
}

// Every lane of a run of WIDTH gets the run's result.
template <int WIDTH = WARP, class T, class Merge>
DEVICE T reduce_lanes(T value, Merge merge)
{
#pragma unroll
    for (int distance = WIDTH / 2; distance > 0; distance /= 2)
        value = merge(value, __shfl_xor_sync(ALL_LANES, value, distance));
    return value;
}

DEVICE unsigned warp_largest(unsigned value)
{
#if __CUDA_ARCH__ >= 800
    return __reduce_max_sync(ALL_LANES, value);
#else
    return reduce_lanes(value, [](unsigned a, unsigned b) { return max(a, b); });
#endif
}
