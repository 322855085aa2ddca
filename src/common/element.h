/* Arrays of any of the four types, seen as arrays of real numbers. */
#ifndef GPUSOLVE_COMMON_ELEMENT_H
#define GPUSOLVE_COMMON_ELEMENT_H

#include <math.h>

#include "common/type.h"

static inline double real_load(const void *array, bool single, int64_t index)
{
    return single ? ((const float *)array)[index] : ((const double *)array)[index];
}

static inline void real_store(void *array, bool single, int64_t index, double value)
{
    if (single)
        ((float *)array)[index] = (float)value;
    else
        ((double *)array)[index] = value;
}

struct element {
    double re, im;
};

static inline struct element element_load(const void *array, gpusolve_type type, int64_t index)
{
    bool single = type_is_single(type);
    if (!type_is_complex(type))
        return (struct element){real_load(array, single, index), 0};
    return (struct element){real_load(array, single, 2 * index),
                            real_load(array, single, 2 * index + 1)};
}

static inline void element_store(void *array, gpusolve_type type, int64_t index,
                                 struct element value)
{
    real_store(array, type_is_single(type), index * type_parts(type), value.re);
    if (type_is_complex(type))
        real_store(array, type_is_single(type), 2 * index + 1, value.im);
}

static inline struct element element_scaled(struct element value, double factor)
{
    return (struct element){value.re * factor, value.im * factor};
}

static inline bool element_is_finite(struct element value)
{
    return isfinite(value.re) && isfinite(value.im);
}

static inline double element_larger_part(struct element value)
{
    return fabs(value.im) > fabs(value.re) ? fabs(value.im) : fabs(value.re);
}

static inline double element_modulus(struct element value)
{
    if (value.im == 0)
        return fabs(value.re);
    /* hypot is slow, and needed only where the squares leave the range. */
    double square = value.re * value.re + value.im * value.im;
    return square > 0x1p-900 && square < 0x1p900 ? sqrt(square) : hypot(value.re, value.im);
}

/* sum + a b */
static inline struct element element_add_product(struct element sum, struct element a,
                                                 struct element b)
{
    return (struct element){sum.re + (a.re * b.re - a.im * b.im),
                            sum.im + (a.re * b.im + a.im * b.re)};
}

#endif
