/* The checks of one system whose vectors are on the host. The CPU back end and the distributed
 * solve give it their factors and their A through three calls. */
#ifndef GPUSOLVE_PROBLEM_CHECK_H
#define GPUSOLVE_PROBLEM_CHECK_H

#include "backend/blocks.h"
#include "common/layout.h"

struct check_scratch {
    char *answers, *residuals; /* a group of columns each */
    char *probe;               /* its right-hand side */
    struct pending *pending;
};

/* Here A stands for the transpose, in a transposed solve. Columns are packed. */
struct check {
    const struct job *job;
    struct matrix b;
    void *x;

    struct row_survey *rows;
    double *row_scale; /* the factors are those of diag(row_scale) A */
    double *row_unit;
    double
        *column_weight; /* the column sums of A over its rows' 1-norms; only to balance columns */
    bool is_scaled;     /* some row's scale is not 1 */
    bool is_extreme;    /* products with A itself might overflow or underflow */
    struct check_scratch scratch;

    /* They return false or NULL after a failure, which ends the check. */
    void *owner;
    /* In place, with the factors or with their transpose. */
    bool (*solve)(void *owner, void *columns, int64_t count, bool transposed);
    /* residuals -= A answers, in working precision. NULL if the owner cannot. */
    bool (*subtract)(void *owner, void *residuals, const void *answers, int64_t count);
    /* Returns -diag(row_unit) A answers, as in struct precise_product. */
    const struct twofold *(*sum_products)(void *owner, const void *answers, int64_t count);
};

/* Takes x and the arrays after it from the layout. */
void check_lay_out(struct check *check, const struct job *job, struct layout *layout);
/* The most columns that `subtract` is given, and the most sums that `sum_products` returns. */
int64_t check_group(const struct job *job);
size_t check_sum_count(const struct job *job);

/* Chooses scales and units from the first three fields of `rows`. Returns what A alone says of the
 * status. The owner then fills in the sizes, and if need be the columns' weights. */
gpusolve_status check_choose_scales(struct check *check);

bool check_b_is_finite(const struct check *check);

/* What the factors say of the status. `overflow` is the status of an answer that is not finite. */
gpusolve_status check_diagonal(const struct job *job, const void *diagonal, int64_t step,
                               gpusolve_status *overflow);

/* Solves for x, and checks and refines it unless the job says not to. `status` is what is known
 * from A and its factors. Where there is no answer, x is NaN. */
struct verdict check_solve(const struct check *check, gpusolve_status status,
                           gpusolve_status overflow);

#endif
