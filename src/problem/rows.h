/* What the checks ask of whoever holds the rows of A. */
#ifndef GPUSOLVE_PROBLEM_ROWS_H
#define GPUSOLVE_PROBLEM_ROWS_H

#include "problem/matrix.h"
#include "problem/twofold.h"

/* What is known of a row. The ranks' first three are merged by their maximum. */
struct row_survey {
    double largest;          /* infinite if an element is not finite */
    double negated_smallest; /* of those that are not zero */
    double varies;           /* 1 if an element differs from A's first */
    double size;             /* as sum_rows of problem/check.h gives it */
};

/* sums -= diag(row_unit) a answers, in twice the working precision. The answers are column-major.
 * The sums are packed columns, with two sums for a complex number. */
struct precise_product {
    gpusolve_type type;
    struct matrix a, answers;
    bool is_conjugated; /* a is; only on the CPU */
    uint8_t triangle;   /* a gpusolve_triangle, of a Hermitian a; only on the CPU */
    int64_t rows, depth, count;
    const double *row_unit;
    struct twofold *sums;
};

#endif
