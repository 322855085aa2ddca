/* What the driver needs of a factorisation. */
#ifndef GPUSOLVE_BACKEND_CPU_METHOD_H
#define GPUSOLVE_BACKEND_CPU_METHOD_H

#include "backend/cpu/determinant.h"
#include "problem/check.h"

/* Of one system. */
struct cpu_factors {
    const struct problem *problem;
    struct matrix matrix; /* column-major; only the triangle of the problem's factors counts */
    int32_t *pivots;      /* room for n */
};

struct cpu_method {
    /* How far a finite A is from the matrix that is factored, as rules.h measures it. NULL where
     * they are always the same. */
    double (*asymmetry)(const struct problem *problem);
    /* In place. */
    struct diagonal (*factor)(const struct cpu_factors *factors);
    /* For factors that the problem gives. */
    struct diagonal (*take)(const struct cpu_factors *factors);
    /* In place, with op(A) or with its transpose. */
    void (*solve)(const struct cpu_factors *factors, void *columns, int64_t count, bool transposed);
    /* Of the matrix that was factored, from what the product of the factors' diagonal is. */
    struct determinant (*determinant)(const struct cpu_factors *factors,
                                      struct determinant of_diagonal);
    /* Turns them into the factors that the caller keeps. `row_scale` is NULL or is used up.
     * `of_a` is what A alone says of the status, and `of_diagonal` what the pivots say. */
    void (*give)(const struct cpu_factors *factors, double *row_scale, gpusolve_status of_a,
                 gpusolve_status of_diagonal);
};

extern const struct cpu_method cpu_lu, cpu_cholesky;

#endif
