/* One large system on the native engine: right-looking LU in place, with look-ahead. */
#ifndef GPUSOLVE_BACKEND_CUDA_LU_LARGE_H
#define GPUSOLVE_BACKEND_CUDA_LU_LARGE_H

#include "backend/cuda/lu/large_kernels.h"
#include "backend/cuda/runtime/state.h"

struct large {
    struct matrix lu; /* row-major only if it is to be factored */
    struct matrix y;  /* column-major */
    int32_t *pivots;
    void *workspace;
    struct card card; /* for which the workspace was sized */
};

/* It grows as n times the width of a panel. */
size_t large_workspace(const struct card *card, const struct job *job);

/* Factors, and solves with L on the way. The factors are LAPACK's only if the job keeps or checks
 * them; otherwise the rows of L stay out of order, and `large` may be left with the other layout.
 */
gpusolve_error large_factor(struct cuda_state *state, const struct job *job, struct large *large);

/* Ends that solve or, for given factors, does all of it but for the pivots. */
gpusolve_error large_substitute(struct cuda_state *state, const struct job *job,
                                const struct large *large);

#endif
