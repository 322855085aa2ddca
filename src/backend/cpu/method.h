/* What the driver needs of a factorisation. */
#ifndef GPUSOLVE_BACKEND_CPU_METHOD_H
#define GPUSOLVE_BACKEND_CPU_METHOD_H

#include "problem/problem.h"

/* Of one system. */
struct cpu_factors {
    const struct problem *problem;
    struct matrix matrix; /* column-major */
    int32_t *pivots;      /* room for n */
};

struct cpu_method {
    /* In place. A breakdown is found on the diagonal. */
    void (*factor)(const struct cpu_factors *factors);
    /* For factors that the problem gives. Returns whether they can be used. */
    bool (*take)(const struct cpu_factors *factors);
    /* In place, with op(A) or with its transpose. */
    void (*solve)(const struct cpu_factors *factors, void *columns, int64_t count, bool transposed);
    /* Turns them into the factors that the caller keeps. `row_scale` is NULL or is used up, and
     * `of_a` is what A alone says of the status. */
    void (*give)(const struct cpu_factors *factors, double *row_scale, gpusolve_status of_a);
};

extern const struct cpu_method cpu_lu;

#endif
