/* The routines that the drop-in exports, with LAPACK's arguments. */
#include "dispatch.h"

#define DISPATCH(...) dispatch(&(struct call){__VA_ARGS__}, __builtin_return_address(0))
#define OF_A .n = n, .a = a, .lda = lda, .info = info
#define OF_B .nrhs = nrhs, .b = b, .ldb = ldb

#define DEFINE_ROUTINES(prefix, type)                                                              \
    GPUSOLVE_API void prefix##gesv_(const int32_t *n, const int32_t *nrhs, void *a,                \
                                    const int32_t *lda, int32_t *ipiv, void *b,                    \
                                    const int32_t *ldb, int32_t *info)                             \
    {                                                                                              \
        DISPATCH(GESV, type, .ipiv = ipiv, OF_A, OF_B);                                            \
    }                                                                                              \
    GPUSOLVE_API void prefix##getrf_(const int32_t *m, const int32_t *n, void *a,                  \
                                     const int32_t *lda, int32_t *ipiv, int32_t *info)             \
    {                                                                                              \
        DISPATCH(GETRF, type, .m = m, .ipiv = ipiv, OF_A);                                         \
    }                                                                                              \
    GPUSOLVE_API void prefix##getrs_(const char *trans, const int32_t *n, const int32_t *nrhs,     \
                                     void *a, const int32_t *lda, int32_t *ipiv, void *b,          \
                                     const int32_t *ldb, int32_t *info)                            \
    {                                                                                              \
        DISPATCH(GETRS, type, trans, .ipiv = ipiv, OF_A, OF_B);                                    \
    }                                                                                              \
    GPUSOLVE_API void prefix##posv_(const char *uplo, const int32_t *n, const int32_t *nrhs,       \
                                    void *a, const int32_t *lda, void *b, const int32_t *ldb,      \
                                    int32_t *info)                                                 \
    {                                                                                              \
        DISPATCH(POSV, type, uplo, OF_A, OF_B);                                                    \
    }                                                                                              \
    GPUSOLVE_API void prefix##potrf_(const char *uplo, const int32_t *n, void *a,                  \
                                     const int32_t *lda, int32_t *info)                            \
    {                                                                                              \
        DISPATCH(POTRF, type, uplo, OF_A);                                                         \
    }                                                                                              \
    GPUSOLVE_API void prefix##potrs_(const char *uplo, const int32_t *n, const int32_t *nrhs,      \
                                     void *a, const int32_t *lda, void *b, const int32_t *ldb,     \
                                     int32_t *info)                                                \
    {                                                                                              \
        DISPATCH(POTRS, type, uplo, OF_A, OF_B);                                                   \
    }

DEFINE_ROUTINES(s, GPUSOLVE_F32)
DEFINE_ROUTINES(d, GPUSOLVE_F64)
DEFINE_ROUTINES(c, GPUSOLVE_C64)
DEFINE_ROUTINES(z, GPUSOLVE_C128)
