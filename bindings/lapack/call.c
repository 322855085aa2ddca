#include "call.h"

#define SYMBOLS(name)                                                                              \
    {                                                                                              \
        [GPUSOLVE_F32] = "s" name "_", [GPUSOLVE_F64] = "d" name "_",                              \
        [GPUSOLVE_C64] = "c" name "_", [GPUSOLVE_C128] = "z" name "_"                              \
    }

const char *call_symbol(enum routine routine, gpusolve_type type)
{
    static const char *const symbols[ROUTINES][GPUSOLVE_C128 + 1] = {
        [GESV] = SYMBOLS("gesv"), [GETRF] = SYMBOLS("getrf"), [GETRS] = SYMBOLS("getrs"),
        [POSV] = SYMBOLS("posv"), [POTRF] = SYMBOLS("potrf"), [POTRS] = SYMBOLS("potrs")};
    return symbols[routine][type];
}

/* Fortran passes a letter's length last. Many C programs leave it out, so theirs is not read. */
void call_forward(const struct call *c, lapack_function function)
{
    typedef const void *in;
    typedef void *out;
    typedef void gesv(in, in, out, in, out, out, in, out);
    typedef void getrf(in, in, out, in, out, out);
    typedef void getrs(in, in, in, in, in, in, out, in, out, size_t);
    typedef void posv(in, in, in, out, in, out, in, out, size_t);
    typedef void potrf(in, in, out, in, out, size_t);
    if (c->routine == GESV)
        ((gesv *)function)(c->n, c->nrhs, c->a, c->lda, c->ipiv, c->b, c->ldb, c->info);
    else if (c->routine == GETRF)
        ((getrf *)function)(c->m, c->n, c->a, c->lda, c->ipiv, c->info);
    else if (c->routine == GETRS)
        ((getrs *)function)(c->letter, c->n, c->nrhs, c->a, c->lda, c->ipiv, c->b, c->ldb, c->info,
                            1);
    else if (c->routine == POTRF)
        ((potrf *)function)(c->letter, c->n, c->a, c->lda, c->info, 1);
    else
        ((posv *)function)(c->letter, c->n, c->nrhs, c->a, c->lda, c->b, c->ldb, c->info, 1);
}

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "an integer starts with its low half");

/* An empty system is valid at either width, and LAPACK answers it by clearing one INFO. */
bool call_has_narrow_integers(const struct call *call, lapack_function function)
{
    _Alignas(int64_t) int32_t zero[2] = {0, 0}, one[2] = {1, 0}, info[2] = {-1, -1}, pivot[2] = {0};
    double element[2] = {0};
    struct call empty = {.routine = call->routine,
                         .letter = call_is_cholesky(call) ? "L" : "N",
                         .m = zero,
                         .n = zero,
                         .nrhs = zero,
                         .lda = one,
                         .ldb = one,
                         .a = element,
                         .b = element,
                         .ipiv = pivot,
                         .info = info};
    call_forward(&empty, function);
    return info[0] == 0 && info[1] == -1;
}
