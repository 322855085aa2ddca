/* The part of gpusolve.h that kernels see too. Include that header, not this one. */
#ifndef GPUSOLVE_TYPES_H
#define GPUSOLVE_TYPES_H

#include <stddef.h>
#include <stdint.h>

typedef enum gpusolve_error {
    GPUSOLVE_SUCCESS = 0,
    GPUSOLVE_ERROR_ARGUMENT = 1,
    GPUSOLVE_ERROR_UNSUPPORTED = 2, /* this back end or build lacks the chosen engine */
    GPUSOLVE_ERROR_MEMORY = 3,
    GPUSOLVE_ERROR_NO_BACKEND = 4, /* no usable GPU, or a back end that this build lacks */
    GPUSOLVE_ERROR_DEVICE = 5,
    GPUSOLVE_ERROR_COMM = 6,   /* gpusolve_mpi.h: MPI failed, or a peer stalled */
    GPUSOLVE_ERROR_STOPPED = 7 /* gpusolve_mpi.h: a progress function asked for it */
} gpusolve_error;

/* Complex numbers are (real, imaginary) pairs, as in C, C++, Fortran and CUDA. */
typedef enum gpusolve_type {
    GPUSOLVE_F32 = 1,
    GPUSOLVE_F64 = 2,
    GPUSOLVE_C64 = 3,
    GPUSOLVE_C128 = 4
} gpusolve_type;

typedef enum gpusolve_transpose {
    GPUSOLVE_NO_TRANSPOSE = 0,
    GPUSOLVE_TRANSPOSE = 1,
    GPUSOLVE_CONJUGATE_TRANSPOSE = 2
} gpusolve_transpose;

/* Which part of a Hermitian A is given. The rest of the array is never read. */
typedef enum gpusolve_triangle {
    GPUSOLVE_WHOLE = 0,
    GPUSOLVE_LOWER = 1,
    GPUSOLVE_UPPER = 2
} gpusolve_triangle;

/* The precision of the factors of a double-precision system. Answers from single-precision factors
 * are refined against A, and keep the same promise. Where that fails, A is factored again. */
typedef enum gpusolve_factor_type {
    GPUSOLVE_FACTOR_AUTO = 0,  /* single where that pays on the GPU at hand; the same on the CPU */
    GPUSOLVE_FACTOR_SAME = 1,  /* that of A */
    GPUSOLVE_FACTOR_SINGLE = 2 /* try single precision first */
} gpusolve_factor_type;

/* How one system ended. A larger value outranks a smaller, except that non_finite outranks all.
 *
 * GPUSOLVE_OK is a promise: in the infinity norm, every column of x is within gpusolve_tolerance of
 * the exact solution of the system as it was given, relative to that solution. */
typedef enum gpusolve_status {
    GPUSOLVE_OK = 0,
    GPUSOLVE_UNCHECKED = 1,       /* solved, and not checked */
    GPUSOLVE_ILL_CONDITIONED = 2, /* x is written, but the promise could not be shown */
    GPUSOLVE_INACCURATE = 3,      /* backward error above the bound, even after refinement */
    GPUSOLVE_SINGULAR = 4,        /* a zero pivot, or pivots so small that x overflowed; x is NaN */
    GPUSOLVE_NON_FINITE = 5,      /* NaN or infinity in A or B, or x overflowed; x is NaN */
    /* Only by Cholesky: a pivot is not positive, or a whole A is not Hermitian; x is NaN. */
    GPUSOLVE_NOT_POSITIVE_DEFINITE = 6
} gpusolve_status;

/* Neither measure depends on how the rows are scaled. */
typedef struct gpusolve_result {
    int32_t status;      /* a gpusolve_status */
    int32_t refinements; /* steps taken, for the column that took most */
    /* The largest |b - Ax|_i / (|A_i|_1 |x|_inf + |b_i|) over rows and columns. NaN if not
     * measured. */
    double backward_error;
    /* An estimate of the reciprocal condition, in the infinity norm, of A with each row divided by
     * its 1-norm. 0 if singular, NaN if not measured. */
    double rcond;
} gpusolve_result;

#endif
