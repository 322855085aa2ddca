/* The rules for answers in double precision from factors in single. docs/accuracy.md gives the
 * reasoning.
 *
 * The screen's probes are refined beside B, against A itself. The screen's bound holds for any
 * answers to the probes, however they were found, so it judges these as it does those of
 * double-precision factors. A system that does not pass is factored again in double precision.
 */
#ifndef GPUSOLVE_PROBLEM_REDUCED_H
#define GPUSOLVE_PROBLEM_REDUCED_H

#include "problem/screen.h"

/* With the first, which is no correction. */
HOST_DEVICE int reduced_most_solves(bool single)
{
    return single ? 8 : 16;
}

/* A pivot below this share of its row's size shows a condition at which the steps would be many, if
 * they converged at all. A large factorisation is then given up. */
#define REDUCED_LEAST_PIVOT 0x1p-20

/* LU multiplies each row by its unit. Its columns need no scale: with one that then lies below
 * single precision's range, no system passes the screen. Cholesky multiplies each row and each
 * column by this, which brings the diagonal between 1/2 and 4. */
HOST_DEVICE double reduced_symmetric_scale(double diagonal)
{
    return rule_power(false, -rule_exponent(diagonal) / 2);
}

/* Whether a row's products with a column of x, and their rounding errors, are normal numbers. It
 * takes the place of screen_is_in_range. For the probes, and for an x of zeros, the norm is 1. */
HOST_DEVICE bool reduced_is_in_range(double row_size, double norm_x)
{
    enum { LIMIT = 900 };
    int row = rule_exponent(row_size), x = rule_exponent(norm_x);
    return row > -LIMIT && row < LIMIT && x > -LIMIT && x < LIMIT && row + x > -LIMIT &&
           row + x < LIMIT;
}

/* Where a row's products have one sign, the residual's own rounding can be far above the goal. So
 * once steps no longer help, the limit is that for double-precision factors. */
HOST_DEVICE bool reduced_has_converged(int32_t n, float backward_error, bool has_stalled)
{
    return backward_error <= (has_stalled ? 4 + screen_root((float)n) : 2) * (float)DBL_EPSILON;
}

/* The probes need only the digits that screen_trusts asks for. */
HOST_DEVICE bool reduced_probes_have_converged(int probes, float defect)
{
    return screen_margin(probes) * defect <= 0.25F;
}

HOST_DEVICE bool reduced_has_stalled(float measure, float last)
{
    return !(measure < last / 2);
}

/* What the last solve left, of the worst column and the worst probe. */
struct reduced_progress {
    float backward_error, defect;
    int32_t solves;
};

HOST_DEVICE struct reduced_progress reduced_begin(void)
{
    struct reduced_progress progress = {INFINITY, INFINITY, 0};
    return progress;
}

enum reduced_outcome { REDUCED_GOES_ON, REDUCED_PASSED, REDUCED_FAILED };

/* Follows each solve and its residuals, which are summed in double precision. The response is that
 * of the probes alone, and there is no correction. If it goes on, every column and probe takes a
 * step. */
HOST_DEVICE enum reduced_outcome reduced_judge(int32_t n, int probes, struct evidence seen,
                                               struct reduced_progress *progress)
{
    bool x_improves = !reduced_has_stalled(seen.backward_error, progress->backward_error);
    bool probes_improve = !reduced_has_stalled(seen.defect, progress->defect);
    bool has_converged = reduced_has_converged(n, seen.backward_error, !x_improves);
    progress->solves++;
    progress->backward_error = seen.backward_error;
    progress->defect = seen.defect;
    if (has_converged && screen_passes(false, n, probes, false, seen))
        return REDUCED_PASSED;
    /* No step helps where even an exact x would not pass. */
    struct evidence at_best = {seen.response, 0, 0, 0, 0};
    bool goes_on = reduced_probes_have_converged(probes, seen.defect)
                       ? x_improves && screen_passes(false, n, probes, false, at_best)
                       : probes_improve && (x_improves || has_converged);
    return goes_on && progress->solves < reduced_most_solves(false) ? REDUCED_GOES_ON
                                                                    : REDUCED_FAILED;
}

/* The same for a system in single precision, whose answer and probes are held in double meanwhile.
 * It stops as soon as the promise of that precision is shown. */
HOST_DEVICE enum reduced_outcome reduced_judge_single(int32_t n, int probes, struct evidence seen,
                                                      struct reduced_progress *progress)
{
    struct reduced_progress last = *progress;
    progress->solves++;
    progress->backward_error = seen.backward_error;
    progress->defect = seen.defect;
    if (reduced_probes_have_converged(probes, seen.defect) && seen.backward_error <= FLT_EPSILON &&
        screen_error(false, n, probes, false, seen) + FLT_EPSILON <=
            (float)rule_tolerance(true) / 2)
        return REDUCED_PASSED;
    return progress->solves < reduced_most_solves(true) &&
                   !reduced_has_stalled(seen.defect, last.defect)
               ? REDUCED_GOES_ON
               : REDUCED_FAILED;
}

HOST_DEVICE struct verdict reduced_verdict(bool single, int32_t n, int probes, struct evidence seen,
                                           struct reduced_progress progress)
{
    struct verdict verdict = screen_verdict(false, n, probes, false, true, seen);
    verdict.error += single ? FLT_EPSILON : 0;
    verdict.result.refinements = progress.solves - 1;
    return verdict;
}

HOST_DEVICE void reduced_report(struct verdict verdict, struct outputs outputs, int64_t system)
{
    rule_report(verdict, outputs, system);
    if (outputs.factors_used)
        outputs.factors_used[system] = GPUSOLVE_FACTOR_SINGLE;
}

#endif
