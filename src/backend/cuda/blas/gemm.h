/* The native engine's one large matrix product: cuBLAS's where that can serve, else our own. */
#ifndef GPUSOLVE_BACKEND_CUDA_BLAS_GEMM_H
#define GPUSOLVE_BACKEND_CUDA_BLAS_GEMM_H

#include "backend/cuda/runtime/launch.h"
#include "backend/cuda/runtime/tiling.h"
#include "problem/matrix.h"

/* With a workspace of its own, a product gives the same bits whatever runs beside it. */
enum { GEMM_WORKSPACE_BYTES = 2 << 20 };

/* C -= op(A) B, column-major, where C is rows x columns and B is depth x columns. */
struct gemm {
    int64_t rows, columns, depth;
    gpusolve_transpose transpose;
    struct matrix a, b, c;
    void *workspace;
    void *halves;    /* NULL, or gemm_halves_bytes in which single-precision operands are split */
    bool is_lower;   /* what C holds above its diagonal does not matter afterwards */
    bool overwrites; /* what it holds before counts as zeros */
};

/* For any product up to that size. 0 where it would not be split. */
size_t gemm_halves_bytes(const struct card *card, gpusolve_type type, int64_t rows, int64_t columns,
                         int64_t depth);

/* For c -= a b, where b has the layout of c, and so has a if that is row-major. */
struct gemm gemm_of(struct matrix c, struct matrix a, struct matrix b, int64_t rows,
                    int64_t columns, int64_t depth);

struct vendor;

gpusolve_error gemm_subtract(struct vendor *vendor, const struct card *card,
                             const struct launcher *launcher, const struct gemm *gemm);

#ifdef __cplusplus
extern "C" {
#endif

/* Our own. */
cudaError_t launch_gemm(const struct launcher *launcher, const struct card *card,
                        const struct gemm *gemm);
cudaError_t launch_split_gemm(const struct launcher *launcher, const struct card *card,
                              const struct gemm *gemm);
/* In place, n x n. */
cudaError_t launch_transpose(const struct launcher *launcher, struct matrix square, int64_t n);

#ifdef __cplusplus
}
#endif

#endif
