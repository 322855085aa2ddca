/* The checks of one system whose vectors are on the host. The CPU back end and the distributed
 * solve give it their factors and their A through the calls below. */
#ifndef GPUSOLVE_PROBLEM_CHECK_H
#define GPUSOLVE_PROBLEM_CHECK_H

#include "common/element.h"
#include "common/layout.h"
#include "problem/private.h"
#include "problem/problem.h"
#include "problem/rows.h"

struct check_scratch {
    char *answers, *residuals; /* a group of columns each */
    char *probe;               /* its right-hand side */
    struct pending *pending;
};

/* Here A stands for the transpose, in a transposed solve. Columns are packed. */
struct check {
    const struct problem *problem;
    struct matrix b; /* with no data, the identity */
    int probes;      /* of the screen, as many as pay for this owner: from none to SCREEN_PROBES */
    void *x;         /* the probes follow its columns */

    struct row_survey *rows;
    double *row_scale; /* the factors are those of diag(row_scale) A */
    double *row_unit;
    double *row_size;      /* the sum of its moduli, in its unit */
    double *balanced_size; /* the same, unless columns were balanced first */
    double *column_weight; /* by which it is divided, if columns are balanced */
    double *trial;         /* two vectors, to equilibrate */
    bool is_scaled;        /* some row's scale is not 1 */
    bool is_extreme;       /* products with A itself might overflow or underflow */
    double asymmetry;      /* of a whole A that Cholesky takes for Hermitian, and otherwise 0 */
    struct check_scratch scratch;

    /* They return false or NULL after a failure, which ends the check. */
    void *owner;
    /* The sums of |A| times row_unit along each row, or down each column. Each modulus is divided
     * by the divisor of its column, if there are any, or by that of its row. */
    bool (*sum_rows)(void *owner, const double *column_divisors, double *sums);
    bool (*sum_columns)(void *owner, const double *row_divisors, double *sums);
    /* In place, with the factors or with their transpose. */
    bool (*solve)(void *owner, void *columns, int64_t count, bool transposed);
    /* residuals -= A answers, in working precision. NULL if the owner cannot. */
    bool (*subtract)(void *owner, void *residuals, const void *answers, int64_t count);
    /* Returns -diag(row_unit) A answers, as in struct precise_product. */
    const struct twofold *(*sum_products)(void *owner, const void *answers, int64_t count);
};

static inline struct element check_b(const struct check *check, int64_t i, int64_t j)
{
    const struct matrix *b = &check->b;
    if (!b->data)
        return (struct element){i == j, 0};
    return element_load(b->data, check->problem->type,
                        b->is_row_major ? i * b->ld + j : i + j * b->ld);
}

/* The least backward error that a system can be said to have. */
static inline double check_error_of_asymmetry(const struct problem *problem, int64_t nrhs,
                                              double asymmetry)
{
    return rule_error_of_asymmetry(
        nrhs > 0 && !problem_keeps_factors(problem) && !problem->logdets.data, asymmetry);
}

/* Whether the factors may be another matrix's, by more than rounding. */
static inline bool check_factors_are_given(const struct problem *problem, int64_t n,
                                           double asymmetry)
{
    return problem_is_factored(problem) ||
           (asymmetry > 0 &&
            asymmetry > rule_error_bound(type_is_single(problem->type), (double)n));
}

/* Pivot growth can spoil a determinant, and no refinement mends that. So the factors are tried
 * against A even where there is no right-hand side. */
static inline bool check_doubts_logdet(const struct problem *problem)
{
    return problem->logdets.data && problem->check && !problem_is_hermitian(problem);
}

/* A probe's residual, relative to the probe, is about the error of the log-determinant. */
static inline bool check_defect_is_harmless(const struct problem *problem, double defect)
{
    return !check_doubts_logdet(problem) || defect <= rule_tolerance(type_is_single(problem->type));
}

/* Takes x and the arrays after it from the layout. */
void check_lay_out(struct check *check, const struct problem *problem, struct layout *layout)
    PRIVATE_API(check_lay_out);
/* The most columns that `solve` and `subtract` are given, and the most sums that `sum_products`
 * returns. */
int64_t check_columns(const struct problem *problem) PRIVATE_API(check_columns);
int64_t check_group(const struct problem *problem) PRIVATE_API(check_group);
size_t check_sum_count(const struct problem *problem) PRIVATE_API(check_sum_count);

/* Chooses scales and units from `rows`. Returns what A alone says of the status. */
gpusolve_status check_choose_scales(struct check *check) PRIVATE_API(check_choose_scales);

/* Then measures a finite A, as far as the problem needs. It may choose the scales anew. */
void check_weigh(struct check *check) PRIVATE_API(check_weigh);

bool check_b_is_finite(const struct check *check) PRIVATE_API(check_b_is_finite);

/* What the diagonal of the factors says. */
struct diagonal {
    gpusolve_status status;
    gpusolve_status overflow; /* the status of an answer that is not finite */
    int32_t failed_pivot;     /* as in rule_unmeasured_at */
    double least_pivot;
};

/* `has_roots` tells that it holds the square roots of the pivots. */
struct diagonal check_diagonal(const struct problem *problem, const void *diagonal, int64_t step,
                               bool has_roots) PRIVATE_API(check_diagonal);

/* What is known before B is looked at. `of_a` is what A alone says. */
static inline gpusolve_status check_status_of_matrix(gpusolve_status of_a, struct diagonal diagonal)
{
    return of_a == GPUSOLVE_OK || diagonal.status == GPUSOLVE_NOT_POSITIVE_DEFINITE
               ? diagonal.status
               : of_a;
}

/* Solves for x, and checks and refines it unless the problem says not to. Where there is no answer,
 * x is NaN. */
struct verdict check_solve(const struct check *check, gpusolve_status of_a,
                           struct diagonal diagonal) PRIVATE_API(check_solve);

#endif
