/* A MAGMA that the user names, loaded at run time. The signatures are those of its builds for CUDA
 * with 32-bit integers. */
#ifndef GPUSOLVE_BENCH_MAGMA_LIBRARY_H
#define GPUSOLVE_BENCH_MAGMA_LIBRARY_H

#include "cli/common/failure.h"

enum { MAGMA_NO_TRANSPOSE = 111, MAGMA_LOWER = 122 };

struct magma_queue;

struct magma {
    char name[48]; /* with the version, where it tells that */
    char letter;   /* of the type that the routines are for */
    int (*init)(void);
    void (*queue_create)(int device, struct magma_queue **queue, const char *function,
                         const char *file, int line);
    int (*getrf)(int m, int n, void **a, int lda, int **pivots, int *info, int count,
                 struct magma_queue *queue);
    int (*getrs)(int transpose, int n, int nrhs, void **a, int lda, int **pivots, void **b, int ldb,
                 int count, struct magma_queue *queue);

    /* These may be NULL: a program that linked MAGMA statically exports only what it uses. */
    void (*queue_destroy)(struct magma_queue *queue, const char *function, const char *file,
                          int line);
    int (*gesv)(int n, int nrhs, void **a, int lda, int **pivots, void **b, int ldb, int *info,
                int count, struct magma_queue *queue);
    int (*potrf)(int triangle, int n, void **a, int lda, int *info, int count,
                 struct magma_queue *queue);
    int (*potrs)(int triangle, int n, int nrhs, void **a, int lda, void **b, int ldb, int count,
                 struct magma_queue *queue);
    int (*getrf_mixed)(int *m, int *n, int most_m, int most_n, int most_pivots, int most_elements,
                       void **a, int *lda, int **pivots, int *info, void *workspace, int *bytes,
                       int count, struct magma_queue *queue);
};

/* What ?getrf_vbatched calls once it has checked the sizes and allocated a workspace. */
#define MAGMA_GETRF_MIXED "getrf_vbatched_max_nocheck_work"

/* Needs no GPU. The library stays loaded until the process ends. */
bool magma_load(struct magma *magma, const char *path, gpusolve_type type, struct failure *failure);

#endif
