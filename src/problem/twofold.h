/* Sums of products in twice the precision of a double (Ogita, Rump and Oishi's Dot2), for host and
 * device code alike. */
#ifndef GPUSOLVE_PROBLEM_TWOFOLD_H
#define GPUSOLVE_PROBLEM_TWOFOLD_H

#include "problem/rules.h"

/* The value is high + low. */
struct twofold {
    double high, low;
};

HOST_DEVICE struct twofold twofold_add(struct twofold sum, struct twofold term)
{
    double high = sum.high + term.high;
    double taken = high - sum.high;
    double lost = (sum.high - (high - taken)) + (term.high - taken);
    struct twofold result = {high, sum.low + (lost + term.low)};
    return result;
}

/* sum + a b */
HOST_DEVICE struct twofold twofold_add_product(struct twofold sum, double a, double b)
{
    /* The product must be rounded by itself, and nvcc would fuse it with the sum. */
#ifdef __CUDA_ARCH__
    double product = __dmul_rn(a, b);
#else
    double product = a * b;
#endif
    struct twofold term = {product, fma(a, b, -product)};
    return twofold_add(sum, term);
}

/* value + sum, rounded once. */
HOST_DEVICE double twofold_round(double value, struct twofold sum)
{
    struct twofold term = {value, 0};
    sum = twofold_add(sum, term);
    return sum.high + sum.low;
}

#endif
