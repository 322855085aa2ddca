/* Numbers with a lane for each system. The build defines LANES, and PARTS as 2 for complex ones.
 * They are double precision whatever the caller's type. */
#ifndef GPUSOLVE_BACKEND_CPU_SMALL_LANES_H
#define GPUSOLVE_BACKEND_CPU_SMALL_LANES_H

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#ifdef __AVX512F__
#include <immintrin.h>
#endif

#define INLINE static inline __attribute__((always_inline))

typedef double real __attribute__((vector_size(LANES * sizeof(double))));
/* What a comparison gives: all ones where it holds. */
typedef int64_t mask __attribute__((vector_size(sizeof(real))));

typedef struct {
    real part[PARTS];
} number;

INLINE real all(double value)
{
    return value - (real){0};
}

INLINE bool any(mask holds)
{
    int64_t some = 0;
    for (int lane = 0; lane < LANES; lane++)
        some |= holds[lane];
    return some != 0;
}

INLINE real choose(mask holds, real one, real other)
{
    return (real)((holds & (mask)one) | (~holds & (mask)other));
}

INLINE real absolute(real value)
{
    return (real)((mask)value & INT64_MAX);
}

/* Of sizes, whose bits are in the order of their values. A NaN is the greatest. */
INLINE real greater(real one, real other)
{
#if LANES == 8 && defined __AVX512F__
    /* GCC makes three instructions of the choice. */
    return (real)_mm512_max_epi64((__m512i)absolute(one), (__m512i)other);
#else
    return choose((mask)absolute(one) > (mask)other, absolute(one), other);
#endif
}

INLINE real lesser(real one, real other)
{
    return choose(one < other, one, other);
}

/* The power of two at or below a size. */
INLINE real power_of(real size)
{
    return (real)((mask)size & (mask)all(INFINITY));
}

INLINE mask exponent_of(real power)
{
    return ((mask)power >> (DBL_MANT_DIG - 1)) - (DBL_MAX_EXP - 1);
}

/* By the bits, which is sooner than a division. */
INLINE real reciprocal_of_power(real power)
{
    return (real)((mask)all(1) - (mask)power + (mask)all(1));
}

INLINE real root(real value)
{
    for (int lane = 0; lane < LANES; lane++)
        value[lane] = sqrt(value[lane]);
    return value;
}

INLINE number from_real(real value)
{
    return (number){{value}};
}

INLINE number difference(number one, number other)
{
    for (int p = 0; p < PARTS; p++)
        one.part[p] -= other.part[p];
    return one;
}

INLINE number scaled(number value, real factor)
{
    for (int p = 0; p < PARTS; p++)
        value.part[p] *= factor;
    return value;
}

INLINE number choose_number(mask holds, number one, number other)
{
    for (int p = 0; p < PARTS; p++)
        one.part[p] = choose(holds, one.part[p], other.part[p]);
    return one;
}

#if PARTS == 1
#define RE(value) (value).part[0]

INLINE number conjugate(number value)
{
    return value;
}

INLINE number product(number a, number b)
{
    return from_real(RE(a) * RE(b));
}

INLINE number less_product(number sum, number a, number b)
{
    return from_real(RE(sum) - RE(a) * RE(b));
}

INLINE real square(number value)
{
    return RE(value) * RE(value);
}

INLINE number reciprocal(number value)
{
    return from_real(1 / RE(value));
}

INLINE real modulus(number value)
{
    return absolute(RE(value));
}

#define pivot_size modulus
#define larger_part modulus
#else
#define RE(value) (value).part[0]
#define IM(value) (value).part[1]

INLINE number conjugate(number value)
{
    return (number){{RE(value), -IM(value)}};
}

INLINE number product(number a, number b)
{
    return (number){{RE(a) * RE(b) - IM(a) * IM(b), RE(a) * IM(b) + IM(a) * RE(b)}};
}

INLINE number less_product(number sum, number a, number b)
{
    return (number){
        {RE(sum) - RE(a) * RE(b) + IM(a) * IM(b), IM(sum) - RE(a) * IM(b) - IM(a) * RE(b)}};
}

/* The kernel takes no system whose squares would leave the range. */
INLINE real square(number value)
{
    return RE(value) * RE(value) + IM(value) * IM(value);
}

INLINE number reciprocal(number value)
{
    return scaled(conjugate(value), 1 / square(value));
}

INLINE real modulus(number value)
{
    return root(square(value));
}

/* As LAPACK measures it. */
INLINE real pivot_size(number value)
{
    return absolute(RE(value)) + absolute(IM(value));
}

INLINE real larger_part(number value)
{
    return greater(RE(value), absolute(IM(value)));
}
#endif

/* The correction makes it exact where a division would be. */
INLINE number quotient(number value, number divisor, number inverse)
{
    number rough = product(value, inverse);
    return less_product(rough, less_product(value, rough, divisor), scaled(inverse, all(-1)));
}

#endif
