/* The yardstick for a pruned build's size: it takes from cuSOLVER and cuBLAS the routines that
 * gpusolve calls, and has nothing else. The linker brings in a routine once its address is used. */
#include <stddef.h>
#include <stdio.h>

#include <cublas_v2.h>
#include <cusolverDn.h>

typedef void routine(void);

#define ONE(name) (routine *)(name)
#define TYPED(library, name)                                                                       \
    ONE(library##S##name), ONE(library##D##name), ONE(library##C##name), ONE(library##Z##name)

static routine *volatile const routines[] = {
    ONE(cublasCreate),
    ONE(cublasDestroy),
    ONE(cublasSetMathMode),
    ONE(cublasSetStream),
    ONE(cublasSetWorkspace),
    TYPED(cublas, gemm),
    TYPED(cublas, getrfBatched),
    TYPED(cublas, getrsBatched),
    ONE(cusolverDnCreate),
    ONE(cusolverDnDestroy),
    ONE(cusolverDnCreateParams),
    ONE(cusolverDnDestroyParams),
    ONE(cusolverDnSetStream),
    ONE(cusolverDnXgetrf_bufferSize),
    ONE(cusolverDnXgetrf),
    ONE(cusolverDnXgetrs),
    ONE(cusolverDnXpotrf_bufferSize),
    ONE(cusolverDnXpotrf),
    ONE(cusolverDnXpotrs),
    TYPED(cusolverDn, potrfBatched),
    TYPED(cublas, trsmBatched),
};

int main(void)
{
    int linked = 0;
    for (size_t i = 0; i < sizeof routines / sizeof *routines; i++)
        linked += routines[i] != NULL;
    printf("%d routines\n", linked);
    return 0;
}
