/* The routines of cuBLAS and cuSOLVER that the benchmarks call. A pruned libgpusolve already holds
 * those large libraries, so there the table is linked into it, and the benchmarks need no copy.
 * It is no part of the library's interface. */
#ifndef GPUSOLVE_BENCH_VENDOR_TABLE_H
#define GPUSOLVE_BENCH_VENDOR_TABLE_H

#include <cublas_v2.h>
#include <cusolverDn.h>

#define EACH_TYPE(ONE, library, name)                                                              \
    ONE(library##S##name) ONE(library##D##name) ONE(library##C##name) ONE(library##Z##name)

// clang-format off
#define VENDOR_ROUTINES(ONE)                                                                       \
    ONE(cublasCreate) ONE(cublasDestroy) ONE(cublasSetStream)                                      \
    EACH_TYPE(ONE, cublas, gemm)                                                                   \
    EACH_TYPE(ONE, cublas, getrfBatched)                                                           \
    EACH_TYPE(ONE, cublas, getrsBatched)                                                           \
    EACH_TYPE(ONE, cublas, getriBatched)                                                           \
    EACH_TYPE(ONE, cublas, matinvBatched)                                                          \
    EACH_TYPE(ONE, cublas, trsmBatched)                                                            \
    ONE(cusolverDnCreate) ONE(cusolverDnDestroy) ONE(cusolverDnSetStream)                          \
    ONE(cusolverDnCreateParams) ONE(cusolverDnDestroyParams)                                       \
    ONE(cusolverDnXgetrf_bufferSize) ONE(cusolverDnXgetrf) ONE(cusolverDnXgetrs)                   \
    EACH_TYPE(ONE, cusolverDn, getrf_bufferSize)                                                   \
    EACH_TYPE(ONE, cusolverDn, getrf)                                                              \
    EACH_TYPE(ONE, cusolverDn, getrs)                                                              \
    ONE(cusolverDnXpotrf_bufferSize) ONE(cusolverDnXpotrf) ONE(cusolverDnXpotrs)                   \
    EACH_TYPE(ONE, cusolverDn, potrf_bufferSize)                                                   \
    EACH_TYPE(ONE, cusolverDn, potrf)                                                              \
    EACH_TYPE(ONE, cusolverDn, potrs)                                                              \
    EACH_TYPE(ONE, cusolverDn, potri_bufferSize)                                                   \
    EACH_TYPE(ONE, cusolverDn, potri)                                                              \
    EACH_TYPE(ONE, cusolverDn, potrfBatched)                                                       \
    EACH_TYPE(ONE, cusolverDn, potrsBatched)
// clang-format on

#define VENDOR_FIELD(name) __typeof__(name) *(name);
struct vendor_table {
    VENDOR_ROUTINES(VENDOR_FIELD)
};

__attribute__((visibility("default"))) const struct vendor_table *gpusolve_private_vendor(void);

#define VENDOR(name) gpusolve_private_vendor()->name

/* Arrays go in as void *, which converts to each routine's own pointer type. */
#define TYPED(type, library, name, ...)                                                            \
    ((type) == GPUSOLVE_F32   ? VENDOR(library##S##name)(__VA_ARGS__)                              \
     : (type) == GPUSOLVE_F64 ? VENDOR(library##D##name)(__VA_ARGS__)                              \
     : (type) == GPUSOLVE_C64 ? VENDOR(library##C##name)(__VA_ARGS__)                              \
                              : VENDOR(library##Z##name)(__VA_ARGS__))

#endif
