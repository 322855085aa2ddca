/* The screen: a cheap proof of the promise that most systems pass, so that only the rest are
 * examined. docs/accuracy.md gives the reasoning.
 *
 * A few probes are solved for beside B. Entry i of each is random, times the size of row i, which
 * here is the sum of its moduli. Their answers show the size of the inverse, and their residuals
 * show whether the factors stand for A.
 */
#ifndef GPUSOLVE_PROBLEM_SCREEN_H
#define GPUSOLVE_PROBLEM_SCREEN_H

#include "problem/rules.h"

/* More probes need a smaller margin. With none, the whole inverse was formed. */
enum {
    SCREEN_WHOLE_INVERSE = 0,
    SCREEN_FEW_PROBES = 3,
    SCREEN_PROBES = 7,
    SCREEN_MANY_PROBES = 21
};

/* The screen takes no care of overflow or underflow, so the size of each row must be in range. So
 * must the norm of each column of x, unless that and b are zero. */
HOST_DEVICE bool screen_is_in_range(bool single, double size)
{
    return !rule_row_is_extreme(single, size);
}

/* The probes change with the matrix, so that no family of matrices is blind to them. `mark` is a
 * number that the row decides: not its size alone, which all stochastic matrices share. Its
 * exponent is left out, for scaling a row must change nothing. */
HOST_DEVICE uint32_t screen_seed(int32_t row, double mark)
{
    uint64_t digits;
    memcpy(&digits, &mark, sizeof digits);
    uint32_t bits = ((uint32_t)row + 1) * 0x9e3779b1U + (uint32_t)digits +
                    ((uint32_t)(digits >> 32) & 0xfffff) * 0x27d4eb2fU;
    bits = (bits ^ bits >> 16) * 0x85ebca6bU;
    bits = (bits ^ bits >> 13) * 0xc2b2ae35U;
    return (bits ^ bits >> 16) | 1;
}

/* The row's entry in its next probe: uniform, with a variance of 1. */
HOST_DEVICE float screen_next_entry(uint32_t *seed)
{
    *seed *= 0x93d765ddU;
    return (float)(int32_t)*seed * (1.7320508F * 0x1p-31F);
}

/* A probe's product with any vector is below t times that vector's length with a chance of at most
 * 0.82 t. So all the probes fall short by more than this factor with a chance of 2^-21. A probe
 * with random imaginary parts counts as two. */
HOST_DEVICE float screen_margin(int probes)
{
    return probes ? 0.82F * exp2f(21.0F / (float)probes) : 1;
}

/* A few digits are enough, and on a GPU the others would cost a tenth of a small solve. */
HOST_DEVICE float screen_root(float value)
{
#ifdef __CUDA_ARCH__
    asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(value));
    return value;
#else
    return sqrtf(value);
#endif
}

HOST_DEVICE float screen_reciprocal(float value)
{
#ifdef __CUDA_ARCH__
    return __fdividef(1, value);
#else
    return 1 / value;
#endif
}

/* Each is the worst over its columns, and is NaN if one of them is. In a residual, each entry is
 * divided by the size of its row. */
struct evidence {
    /* The largest entry of a probe's answer, or the least size of a row over the least pivot if
     * that is more. Of the whole inverse, the condition. */
    float response;
    float defect; /* the 2-norm of a probe's residual */
    /* These are 0 without right-hand sides, and the last two are over the norm of x. */
    float backward_error;
    float residual;   /* its 2-norm, after the correction if there is one */
    float correction; /* the norm of one that was found for x, and not added */
};

/* Whether A is far from singular, and the factors are close enough to it to tell. */
HOST_DEVICE bool screen_trusts(bool single, int32_t n, int probes, struct evidence seen)
{
    float margin = screen_margin(probes), epsilon = (float)rule_epsilon(single);
    return margin * seen.defect <= 0.25F &&
           margin * seen.response * screen_root((float)n) * epsilon <= 0.25F &&
           seen.backward_error <= (4 + screen_root((float)n)) * epsilon;
}

/* `is_precise` tells that the residuals were summed in twice the working precision. */
HOST_DEVICE float screen_error(bool single, int32_t n, int probes, bool is_precise,
                               struct evidence seen)
{
    float epsilon = (float)rule_epsilon(single);
    float residual = seen.residual + (is_precise ? 0 : (1 + screen_root((float)n) / 4) * epsilon);
    /* Where the factors are trusted, the inverse of A is at most so much larger than theirs. */
    float margin = screen_margin(probes), allowance = 1.05F + 1.4F * margin * seen.defect;
    return allowance * margin * seen.response * residual + 2 * seen.correction + epsilon;
}

HOST_DEVICE bool screen_passes(bool single, int32_t n, int probes, bool is_precise,
                               struct evidence seen)
{
    return screen_trusts(single, n, probes, seen) &&
           screen_error(single, n, probes, is_precise, seen) <= (float)rule_tolerance(single) / 2;
}

/* Factors alone promise nothing of an x. */
HOST_DEVICE bool screen_settles(bool single, int32_t n, int probes, bool is_precise,
                                bool has_answer, struct evidence seen)
{
    return has_answer ? screen_passes(single, n, probes, is_precise, seen)
                      : screen_trusts(single, n, probes, seen);
}

/* Of a system that passes. The probes measure the 2-norms of the inverse's rows, and the condition
 * is from 1 to sqrt(n) times the largest. */
HOST_DEVICE struct verdict screen_verdict(bool single, int32_t n, int probes, bool is_precise,
                                          bool has_answer, struct evidence seen)
{
    float condition = seen.response * (probes ? screen_root(screen_root((float)n)) : 1);
    struct verdict verdict = {
        {GPUSOLVE_OK, 0, seen.backward_error, screen_reciprocal(fmaxf(1, condition))},
        has_answer ? screen_error(single, n, probes, is_precise, seen) : 0,
        0};
    return verdict;
}

#endif
