/* The numerical rules that every back end follows, in host and device code alike.
 * `single` is true for f32 and c64. docs/accuracy.md gives the reasoning.
 *
 * The checks never form the norm of a row itself, which can overflow. They multiply each row by its
 * `unit`, a power of two that brings it near 1, and call the sum of its moduli its `size`.
 */
#ifndef GPUSOLVE_PROBLEM_RULES_H
#define GPUSOLVE_PROBLEM_RULES_H

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>

#include <gpusolve_types.h>

#include "common/host_device.h"

enum { RULE_MAX_REFINEMENTS = 10, RULE_ESTIMATE_ROUNDS = 4 };

HOST_DEVICE double rule_epsilon(bool single)
{
    return single ? FLT_EPSILON : DBL_EPSILON;
}

/* The largest relative error of an answer that ends ok. */
HOST_DEVICE double rule_tolerance(bool single)
{
    return single ? 1e-2 : 1e-6;
}

/* The largest backward error of an answer that is not inaccurate. */
HOST_DEVICE double rule_error_bound(bool single, double n)
{
    return fmin(16 * n, 64 * sqrt(n)) * rule_epsilon(single);
}

/* A maximum that does not lose a NaN. */
HOST_DEVICE double rule_worse(double worst, double value)
{
    return value > worst || isnan(value) ? value : worst;
}

/* As ilogb, but -1023 for zero and subnormal numbers, and 1024 for the non-finite. */
HOST_DEVICE int rule_exponent(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (int)(bits >> 52 & 0x7ff) - 1023;
}

/* 2^exponent, or the nearest power that the type holds together with its reciprocal. */
HOST_DEVICE double rule_power(bool single, int exponent)
{
    int limit = (single ? FLT_MAX_EXP : DBL_MAX_EXP) - 2;
    exponent = exponent > limit ? limit : exponent < -limit ? -limit : exponent;
    uint64_t bits = (uint64_t)(exponent + 1023) << 52;
    double power;
    memcpy(&power, &bits, sizeof power);
    return power;
}

HOST_DEVICE double rule_unit(bool single, double largest)
{
    return largest > 0 && largest <= DBL_MAX ? rule_power(single, -rule_exponent(largest)) : 1;
}

HOST_DEVICE int rule_extreme_exponent(bool single)
{
    return single ? 48 : 400;
}

/* Beyond this range multipliers underflow and updates overflow. */
HOST_DEVICE bool rule_row_is_extreme(bool single, double largest)
{
    int exponent = rule_exponent(largest), limit = rule_extreme_exponent(single);
    return exponent >= limit || exponent < -limit;
}

/* Whether a row makes its system one whose rows are scaled. Others get LAPACK's pivots. */
HOST_DEVICE bool rule_row_needs_scale(bool single, double largest, double largest_of_all)
{
    enum { EVEN_EXPONENTS = 5 };
    return rule_row_is_extreme(single, largest) ||
           rule_exponent(largest_of_all) - rule_exponent(largest) > EVEN_EXPONENTS;
}

/* The exponent, 0 or more, to which a row's largest entry can be brought before its smallest
 * non-zero entry loses digits. */
HOST_DEVICE int rule_row_floor(bool single, double largest, double smallest)
{
    if (!(largest > 0 && largest <= DBL_MAX))
        return 0;
    int least = single ? FLT_MIN_EXP + FLT_MANT_DIG : DBL_MIN_EXP + DBL_MANT_DIG;
    int room = rule_exponent(smallest) - least;
    int exponent = rule_exponent(largest) - (room > 0 ? room : 0);
    return exponent > 0 ? exponent : 0;
}

/* Rows meet at 1 or, if one cannot come down so far, at its floor. */
HOST_DEVICE double rule_row_scale(bool single, double largest, int own_floor, int highest_floor)
{
    if (!(largest > 0 && largest <= DBL_MAX))
        return 1;
    int limit = rule_extreme_exponent(single);
    int common = highest_floor < limit ? highest_floor : limit;
    return rule_power(single, (own_floor > common ? own_floor : common) - rule_exponent(largest));
}

/* Equilibration can balance rows and then columns, or columns and then rows. The order whose
 * divisors have the smaller product leaves the larger determinant. `gain` is the binary logarithm
 * of the first product over the second, and `least_weight` the second's least column over its
 * greatest. Uneven columns count against the second order, for the error of x grows with them. */
HOST_DEVICE bool rule_columns_go_first(bool single, double gain, double least_weight)
{
    enum { CLEAR_GAIN = 5 };
    double root = sqrt(least_weight);
    return gain + log2(root) > CLEAR_GAIN && gain <= DBL_MAX && !rule_row_is_extreme(single, root);
}

/* A row's scale in the second order. */
HOST_DEVICE double rule_balanced_row_scale(bool single, double unit, double balanced_size)
{
    return rule_power(single, rule_exponent(unit) - rule_exponent(balanced_size));
}

/* Turns entry (i, j) of the factors of the scaled matrix into that of A's own. The scales are those
 * of the rows that stand at i and j. */
HOST_DEVICE int rule_unscaling_exponent(bool is_in_l, double scale_at_i, double scale_at_j)
{
    return (is_in_l ? rule_exponent(scale_at_j) : 0) - rule_exponent(scale_at_i);
}

/* Factors that were given are as large as A. Half of that size is taken off a right-hand side
 * before a solve with them and half after, so that neither end of the range is met. The arguments
 * are the least and the greatest of scale / unit over the rows. */
HOST_DEVICE double rule_half_weight(double least, double greatest)
{
    return rule_power(false, -(rule_exponent(least) + rule_exponent(greatest)) / 4);
}

/* The residual is formed for x times this power of two, which gives it about the size of a row. */
HOST_DEVICE double rule_magnification(bool single, double norm_x)
{
    int digits = single ? FLT_MANT_DIG : DBL_MANT_DIG;
    return norm_x > 0 ? rule_power(false, digits - rule_exponent(norm_x)) : 1;
}

/* A part of b times both, in the order that loses nothing. */
HOST_DEVICE double rule_magnified(double b, double unit, double magnification)
{
    return unit > 1 ? b * unit * magnification : b * (unit * magnification);
}

/* One row's. 0/0 is 0, and a NaN is infinitely bad. */
HOST_DEVICE double rule_backward_error(double residual, double row_size, double norm_x, double b)
{
    double error = residual / (row_size * norm_x + b);
    return residual == 0 ? 0 : isnan(error) ? (double)INFINITY : error;
}

/* Entry i of the estimator's vectors, in each round. Sizes and signs follow no pattern, so that
 * no structure in A hides from them. After the first round, sizes lie between 3/4 and 1. */
HOST_DEVICE double rule_probe_entry(int64_t i, int round)
{
    uint32_t bits = ((uint32_t)i * 8 + (uint32_t)round + 1) * 0x9e3779b1U;
    bits = (bits ^ bits >> 16) * 0x85ebca6bU;
    bits = (bits ^ bits >> 13) * 0xc2b2ae35U;
    float size = 1 - (float)(bits >> 11 & 0xfffff) * (round ? 0x1p-22F : 0x1p-20F);
    return bits >> 31 ? -size : size;
}

/* What is known of a matrix and its factors. */
struct conditioning {
    double condition;   /* of the balanced matrix, in the infinity norm; NaN if that overflowed */
    double spread;      /* 1 / the least weight of a column; 1 unless columns are balanced */
    int32_t is_trusted; /* A is not singular to working precision, and the factors stand for it */
};

/* The infinity norm overstates the condition of a large dense matrix by up to n. So the limit rises
 * with n, where a probe follows that a singular matrix fails. */
HOST_DEVICE bool rule_is_singular(bool single, double n, double condition, bool is_probed)
{
    return !(condition * rule_epsilon(single) <= (is_probed ? fmax(1.0, n / 256) : 1));
}

/* The probe has passed once its residual, or else its correction, is this small. Given factors may
 * be another matrix's. A singular A then passes with a chance of a few times this limit, where the
 * probe happens to lie nearly in its range. */
HOST_DEVICE double rule_probe_limit(bool single, bool is_given)
{
    return !is_given ? 0x1p-9 : single ? 0x1p-21 : 0x1p-28;
}

/* `defect` is the probe's first residual, relative to its right-hand side. */
HOST_DEVICE bool rule_probe_passes_at_once(bool single, bool is_given, double condition,
                                           double defect)
{
    return defect + rule_epsilon(single) * condition <= rule_probe_limit(single, is_given);
}

/* Whether our own factors need no probe: even the worst growth that pivoting allows is harmless. */
HOST_DEVICE bool rule_probe_is_needless(bool single, bool is_complex, int n, double condition)
{
    int doublings = is_complex ? n + n / 3 : n;
    return rule_power(false, doublings) * rule_epsilon(single) * condition <=
           rule_probe_limit(single, false);
}

/* The infinity norm of a vector, and the same with each entry weighted as its column of A is. */
struct norms {
    double plain, weighted;
};

/* One column of X on its way. rule_judge follows each residual, and rule_takes_step each solve for
 * a correction. */
struct refinement {
    double backward_error, error;
    double error_by_steps; /* what the last correction says of the error */
    double last_step;      /* relative to x, in the weighted norm */
    int32_t steps;
    int16_t goes_on, has_stalled;
};

HOST_DEVICE struct refinement rule_begin_refinement(void)
{
    struct refinement column = {0, 0, INFINITY, INFINITY, 0, 1, 0};
    return column;
}

/* Refinement aims below the tolerance, since the condition is only an estimate. */
HOST_DEVICE double rule_goal(bool single)
{
    return rule_tolerance(single) / (single ? 2 : 16);
}

/* Whether the next residual may be wanted for a correction, and so needs twice the precision. */
HOST_DEVICE bool rule_wants_precision(bool single, bool always, const struct refinement *column)
{
    return always || !(column->error_by_steps <= rule_goal(single));
}

/* `is_exact` tells that the condition is no estimate, and the residual was summed in twice the
 * working precision. Otherwise a residual that is small by luck proves nothing. */
HOST_DEVICE void rule_judge(bool single, double n, bool always, const struct conditioning *matrix,
                            double backward_error, bool is_exact, struct refinement *column)
{
    double epsilon = rule_epsilon(single);
    double by_residual =
        4 * matrix->condition * matrix->spread * (backward_error + (is_exact ? 0 : epsilon));
    double error = fmax(fmin(by_residual, column->error_by_steps), backward_error) + epsilon;
    bool is_stable = backward_error <= (4 + sqrt(n)) * epsilon;
    column->backward_error = backward_error;
    column->error = matrix->is_trusted && error < 1 ? error / (1 - error) : INFINITY;
    bool is_doubtful = matrix->is_trusted && !(column->error <= rule_goal(single));
    column->goes_on = (!is_stable || is_doubtful || (always && column->last_step > epsilon)) &&
                      !column->has_stalled && column->steps < RULE_MAX_REFINEMENTS &&
                      backward_error <= DBL_MAX;
}

/* How far a correction may be off that leaves this residual, over the size of its row. */
HOST_DEVICE double rule_missed(const struct conditioning *matrix, double defect)
{
    return 16 * matrix->condition * matrix->spread * defect;
}

/* Whether a correction is added to x. Either way rule_judge must follow. Pivot growth can make
 * corrections vanish while x is wrong, so each is checked: `defect` is the largest entry of its own
 * residual, over the size of its row. */
HOST_DEVICE bool rule_takes_step(bool single, const struct conditioning *matrix, struct norms step,
                                 double defect, struct norms x, struct refinement *column)
{
    double epsilon = rule_epsilon(single);
    double relative = step.weighted == 0 ? 0 : step.weighted / x.weighted;
    double missed =
        rule_missed(matrix, defect + epsilon * fmax(step.weighted, epsilon * x.weighted));
    double error = step.plain == 0 && x.plain == 0 ? 0 : (2 * step.plain + missed) / x.plain;
    bool converges = relative <= fmin(2.0, column->last_step / 2) && !isnan(error);
    column->error_by_steps = converges || error <= rule_goal(single) ? error : INFINITY;
    column->last_step = relative;
    column->has_stalled = !converges || relative == 0;
    column->steps += !column->has_stalled;
    return !column->has_stalled;
}

/* Where rows repeat, each rounding error becomes the next pivot, until the factors or the answer
 * overflow. That matrix is singular; it is not its right-hand side that is out of range. The
 * arguments are the sizes of finite pivots. */
HOST_DEVICE gpusolve_status rule_overflow(bool single, double smallest, double largest)
{
    double epsilon = rule_epsilon(single);
    return smallest < fmax(epsilon * epsilon * largest, single ? FLT_MIN : DBL_MIN)
               ? GPUSOLVE_SINGULAR
               : GPUSOLVE_NON_FINITE;
}

HOST_DEVICE gpusolve_status rule_graver(gpusolve_status one, gpusolve_status other)
{
    return one == GPUSOLVE_NON_FINITE || (one > other && other != GPUSOLVE_NON_FINITE) ? one
                                                                                       : other;
}

/* Cholesky factors the lower triangle of a whole A. The asymmetry is the largest
 * |a_ij - conj(a_ji)| / sqrt(|a_ii a_jj|), and beyond this limit A is not taken for Hermitian.
 * Below it x is judged against A as it was given. */
HOST_DEVICE double rule_asymmetry_limit(bool single)
{
    return single ? 0x1p-12 : 0x1p-26;
}

/* No residual vouches for kept factors or a determinant, so there the asymmetry counts as a
 * backward error. */
HOST_DEVICE double rule_error_of_asymmetry(bool gives_only_x, double asymmetry)
{
    return gives_only_x ? 0 : asymmetry;
}

/* Pivot growth can spoil a determinant, and no refinement mends that. A probe's `defect` is about
 * the error of its logarithm, and counts as a backward error unless the condition explains it. */
HOST_DEVICE double rule_error_of_logdet(bool single, double n, double defect, double norm_of_answer)
{
    double error = defect / norm_of_answer;
    return defect > rule_tolerance(single) && error > rule_error_bound(single, n) ? error : 0;
}

/* All that a call tells of one system. */
struct verdict {
    gpusolve_result result;
    double error;
    int32_t info;
};

/* Where verdicts go. All but the first are NULL unless the caller wants them. */
struct outputs {
    gpusolve_result *results;
    double *errors;
    int32_t *info;
    void *logdets;
    int32_t *factors_used;
};

/* An answer from single-precision factors is marked so afterwards. */
HOST_DEVICE void rule_report(struct verdict verdict, struct outputs outputs, int64_t system)
{
    outputs.results[system] = verdict.result;
    if (outputs.errors)
        outputs.errors[system] = verdict.error;
    if (outputs.info)
        outputs.info[system] = verdict.info;
    if (outputs.factors_used)
        outputs.factors_used[system] = GPUSOLVE_FACTOR_SAME;
}

/* A determinant is its sign times the exponential of `log`. */
struct logdet {
    double sign_re, sign_im, log;
};

/* Where the pivots give none, by what A and they say of the status. */
HOST_DEVICE struct logdet rule_failed_logdet(gpusolve_status status)
{
    struct logdet zero = {0, 0, -INFINITY}, none = {NAN, NAN, NAN};
    return status == GPUSOLVE_SINGULAR ? zero : none;
}

HOST_DEVICE void rule_report_logdet(gpusolve_type type, struct logdet value, struct outputs outputs,
                                    int64_t system)
{
    const int count = type >= GPUSOLVE_C64 ? 4 : 2;
    const double parts[4] = {value.sign_re, count == 4 ? value.sign_im : value.log, value.log, 0};
    for (int i = 0; outputs.logdets && i < count; i++) {
        if (type == GPUSOLVE_F32 || type == GPUSOLVE_C64)
            ((float *)outputs.logdets)[system * count + i] = (float)parts[i];
        else
            ((double *)outputs.logdets)[system * count + i] = parts[i];
    }
}

HOST_DEVICE struct verdict rule_unmeasured(gpusolve_status status)
{
    struct verdict verdict = {{status, 0, NAN, status == GPUSOLVE_SINGULAR ? 0 : NAN}, NAN, 0};
    return verdict;
}

/* The same for a system whose factorisation may have failed. `pivot` is the first that is zero or,
 * in Cholesky's, not positive. It counts from 1, and is 0 for none. */
HOST_DEVICE struct verdict rule_unmeasured_at(gpusolve_status status, int32_t pivot, int32_t n)
{
    struct verdict verdict = rule_unmeasured(status);
    if (status == GPUSOLVE_SINGULAR || status == GPUSOLVE_NOT_POSITIVE_DEFINITE)
        verdict.info = pivot || status != GPUSOLVE_SINGULAR ? pivot : n;
    return verdict;
}

/* Merges a column into the worst of those before it, which starts as zeros. */
HOST_DEVICE void rule_keep_worst(struct refinement *worst, const struct refinement *column)
{
    worst->backward_error = fmax(worst->backward_error, column->backward_error);
    worst->error = fmax(worst->error, column->error);
    worst->steps = column->steps > worst->steps ? column->steps : worst->steps;
}

HOST_DEVICE struct verdict rule_measured(bool single, double n, const struct conditioning *matrix,
                                         const struct refinement *worst)
{
    struct verdict verdict = {{GPUSOLVE_OK, worst->steps, worst->backward_error, 0},
                              matrix->is_trusted ? worst->error : INFINITY,
                              0};
    if (matrix->condition > 0)
        verdict.result.rcond = fmin(1.0, 1 / matrix->condition);
    if (!(worst->backward_error <= rule_error_bound(single, n)))
        verdict.result.status = GPUSOLVE_INACCURATE;
    else if (!(verdict.error <= rule_tolerance(single)))
        verdict.result.status = GPUSOLVE_ILL_CONDITIONED;
    return verdict;
}

HOST_DEVICE struct verdict rule_empty_system(void)
{
    struct verdict verdict = {{GPUSOLVE_OK, 0, 0, 1}, 0, 0};
    return verdict;
}

HOST_DEVICE void rule_report_empty(gpusolve_type type, struct outputs outputs, int64_t system)
{
    struct logdet one = {1, 0, 0};
    rule_report(rule_empty_system(), outputs, system);
    rule_report_logdet(type, one, outputs, system);
}

#endif
