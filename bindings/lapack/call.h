/* One call of a LAPACK routine, in a form that all of them share. */
#ifndef GPUSOLVE_LAPACK_CALL_H
#define GPUSOLVE_LAPACK_CALL_H

#include <stdbool.h>

#include <gpusolve.h>

enum routine { GESV, GETRF, GETRS, POSV, POTRF, POTRS, ROUTINES };

enum outcome {
    SERVED,
    TOO_SMALL,
    NOT_SQUARE,
    ODD_ARGUMENTS,
    WIDE_INTEGERS,
    NO_GPU,
    FORKED,
    GPU_FULL,
    NO_ANSWER,
    OUTCOMES
};

/* What a routine does not take is NULL. The integers may be the low halves of 64-bit ones. */
struct call {
    enum routine routine;
    gpusolve_type type;
    const char *letter; /* TRANS or UPLO */
    const int32_t *m, *n, *nrhs, *lda, *ldb;
    void *a, *b;
    int32_t *ipiv, *info;
};

typedef void (*lapack_function)(void);

static inline bool call_is_factored(const struct call *call)
{
    return call->routine == GETRS || call->routine == POTRS;
}

static inline bool call_is_cholesky(const struct call *call)
{
    return call->routine >= POSV;
}

/* In upper case, or 0 if the routine takes none. */
static inline int call_letter(const struct call *call)
{
    return call->letter ? *call->letter & ~('a' - 'A') : 0;
}

/* Such as "dgesv_". */
const char *call_symbol(enum routine routine, gpusolve_type type);

void call_forward(const struct call *call, lapack_function function);

/* Whether `function`, which is a LAPACK's own routine for this call, has 32-bit integers. */
bool call_has_narrow_integers(const struct call *call, lapack_function function);

#endif
