/* A product of pivots that neither overflows nor underflows. */
#ifndef GPUSOLVE_BACKEND_CPU_DETERMINANT_H
#define GPUSOLVE_BACKEND_CPU_DETERMINANT_H

#include "common/element.h"
#include "problem/rules.h"

/* digits * 2^exponent */
struct determinant {
    struct element digits;
    int64_t exponent;
};

/* Of a finite number that is not zero. */
static inline struct determinant determinant_of(struct element value)
{
    int exponent = ilogb(element_larger_part(value));
    return (struct determinant){{scalbn(value.re, -exponent), scalbn(value.im, -exponent)},
                                exponent};
}

static inline struct determinant determinant_product(struct determinant one,
                                                     struct determinant other)
{
    struct determinant product =
        determinant_of(element_add_product((struct element){0, 0}, one.digits, other.digits));
    product.exponent += one.exponent + other.exponent;
    return product;
}

static inline struct logdet determinant_logarithm(struct determinant value)
{
    double size = element_modulus(value.digits);
    return (struct logdet){value.digits.re / size, value.digits.im / size,
                           log(size) + (double)value.exponent * log(2)};
}

#endif
