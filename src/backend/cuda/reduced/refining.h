/* Refinement in double precision from factors in single, by the rules of problem/reduced.h. It
 * follows the prepare stage of a piece of work, in either precision, and has the rest of its memory
 * to itself. Each kernel leaves a system alone once its outcome is known, so the host need not know
 * how many steps it takes. */
#ifndef GPUSOLVE_BACKEND_CUDA_REDUCED_REFINING_H
#define GPUSOLVE_BACKEND_CUDA_REDUCED_REFINING_H

#include "backend/cuda/runtime/work.h"
#include "problem/reduced.h"

#ifdef __cplusplus
extern "C" {
#endif

struct refining_record {
    int32_t is_done, has_passed;
    uint32_t columns_weighed;
    struct evidence gathered, seen; /* in this step, and in the last that is complete */
    struct reduced_progress progress;
};

/* The arrays hold one system after another. */
struct refining {
    struct operand factors; /* in LAPACK's form */
    const int32_t *pivots;  /* n for each system; NULL for Cholesky */
    bool is_final;          /* there is no room to factor again */

    int32_t rows, columns; /* of B and the probes, in whole tiles and slabs */
    unsigned *ticket;
    struct refining_record *records;
    double *scales; /* by which the rows were multiplied; with Cholesky, the columns too */
    float *least_pivots;
    int32_t *sources; /* the row of A at each position */
    void *answers, *residuals, *relays[2];
};

/* Sets the fields from `rows` on. */
void refining_lay_out(struct refining *refining, const struct batch *batch, gpusolve_type type,
                      struct layout *layout);

/* Chooses the scales. It comes first. */
cudaError_t launch_begin_refining(const struct work *work, const struct refining *refining);
/* Copies a double-precision A to the factors' place, scaled; of a Hermitian one, the lower
 * triangle. */
cudaError_t launch_narrow(const struct work *work, const struct refining *refining);
/* With the factors there. A system that passes gets its X and its result. Another is listed for the
 * examination if it is in single precision, and is marked as pending if it can be factored again.
 */
cudaError_t refining_finish(const struct work *work, const struct refining *refining);

/* The parts of that. */
cudaError_t launch_find_sources(const struct work *work, const struct refining *refining);
cudaError_t launch_correction(const struct work *work, const struct refining *refining);
/* With `is_rounded`, it measures once more the answers that have passed, as X will hold them. */
cudaError_t launch_judgement(const struct work *work, const struct refining *refining,
                             bool is_rounded);
cudaError_t launch_deliver_refined(const struct work *work, const struct refining *refining);

#ifdef __cplusplus
}
#endif

#endif
