/* The numerical rules that every back end follows, in host and device code alike.
 * `single` is true for f32 and c64.
 *
 * The checks never form |A| itself, which can overflow. They work on unit * A, where `unit` is the
 * power of two that brings A's largest entry near 1.
 */
#ifndef GPUSOLVE_BACKEND_RULES_H
#define GPUSOLVE_BACKEND_RULES_H

#include <float.h>
#include <math.h>
#include <stdbool.h>

#include <gpusolve.h>

#ifdef __CUDACC__
#define RULE static __host__ __device__ __forceinline__
#else
#define RULE static inline
#endif

enum { RULE_MAX_REFINEMENTS = 5 };

RULE double rule_epsilon(bool single)
{
    return single ? FLT_EPSILON : DBL_EPSILON;
}

/* The largest relative error of an answer that ends ok. */
RULE double rule_tolerance(bool single)
{
    return single ? 1e-2 : 1e-6;
}

RULE double rule_error_bound(bool single, double n)
{
    return fmin(16 * n, 64 * sqrt(n)) * rule_epsilon(single);
}

/* Rows of ordinary size are left alone, so that their pivots are LAPACK's. Beyond this range
 * multipliers underflow and updates overflow, and every row of the system is scaled. */
RULE bool rule_row_is_extreme(bool single, double largest)
{
    double limit = single ? 0x1p48 : 0x1p400;
    return largest >= limit || largest < 1 / limit;
}

RULE double rule_inverse_power(bool single, int exponent)
{
    int limit = (single ? FLT_MAX_EXP : DBL_MAX_EXP) - 2;
    return scalbn(1.0, exponent > limit ? -limit : exponent < -limit ? limit : -exponent);
}

RULE double rule_unit(bool single, double largest)
{
    return largest > 0 && largest <= DBL_MAX ? rule_inverse_power(single, ilogb(largest)) : 1;
}

/* The power of two that brings a row's largest entry near 1, as far as that costs its smallest
 * non-zero entry no digits. */
RULE double rule_row_scale(bool single, double largest, double smallest)
{
    if (!(largest > 0 && largest <= DBL_MAX))
        return 1;
    int exponent = ilogb(largest);
    int room = ilogb(smallest) - (single ? FLT_MIN_EXP + FLT_MANT_DIG : DBL_MIN_EXP + DBL_MANT_DIG);
    room = room < 0 ? 0 : room;
    return rule_inverse_power(single, exponent < room ? exponent : room);
}

/* Kept factors are as large as A. Half of that size goes before a solve with them and half after,
 * so that the condition estimate overflows at neither end of the range. */
RULE double rule_half_weight(double row_scale, double unit)
{
    return sqrt(row_scale / unit);
}

/* A maximum that does not lose a NaN. */
RULE double rule_worse(double worst, double value)
{
    return value > worst || isnan(value) ? value : worst;
}

/* All are infinity norms; `residual` and `norm_a` are already multiplied by `unit`. A NaN counts
 * as infinitely bad. */
RULE double rule_backward_error(double residual, double norm_a, double norm_x, double norm_b,
                                double unit)
{
    if (norm_x == 0)
        return norm_b == 0 ? 0 : 1;
    double error = norm_x > 1 ? residual / norm_x / (norm_a + norm_b / norm_x * unit)
                              : residual / (norm_a * norm_x + norm_b * unit);
    return residual == 0 ? 0 : isnan(error) ? (double)INFINITY : error;
}

RULE bool rule_refinement_starts(bool always, double error, double bound)
{
    return error > (always ? 0 : bound) && error <= DBL_MAX;
}

RULE bool rule_refinement_is_kept(bool single, double before, double after)
{
    return after < before || after <= rule_epsilon(single);
}

RULE bool rule_refinement_goes_on(bool single, int steps, double before, double after)
{
    return steps < RULE_MAX_REFINEMENTS && after > rule_epsilon(single) && after <= before / 2;
}

/* Where rows repeat, each rounding error becomes the next pivot, until the factors or the answer
 * overflow. That matrix is singular; it is not its right-hand side that is out of range. The
 * arguments are the sizes of finite pivots. */
RULE gpusolve_status rule_overflow(bool single, double smallest, double largest)
{
    double epsilon = rule_epsilon(single);
    return smallest < fmax(epsilon * epsilon * largest, single ? FLT_MIN : DBL_MIN)
               ? GPUSOLVE_SINGULAR
               : GPUSOLVE_NON_FINITE;
}

RULE gpusolve_result rule_unmeasured(gpusolve_status status)
{
    gpusolve_result result = {status, 0, NAN, status == GPUSOLVE_SINGULAR ? 0 : NAN};
    return result;
}

/* `condition` is infinite or NaN where its estimate overflowed. */
RULE gpusolve_result rule_measured(bool single, double n, double error, double condition,
                                   int refinements)
{
    gpusolve_result result = {GPUSOLVE_OK, refinements, error, 0};
    if (condition > 0)
        result.rcond = fmin(1.0, 1 / condition);
    if (!(error <= rule_error_bound(single, n)))
        result.status = GPUSOLVE_INACCURATE;
    else if (result.rcond < rule_epsilon(single))
        result.status = GPUSOLVE_ILL_CONDITIONED;
    return result;
}

RULE gpusolve_result rule_empty_system(void)
{
    gpusolve_result result = {GPUSOLVE_OK, 0, 0, 1};
    return result;
}

#endif
