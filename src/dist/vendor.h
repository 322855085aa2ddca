/* An existing solver for a two-dimensional grid. It only factors. */
#ifndef GPUSOLVE_DIST_VENDOR_H
#define GPUSOLVE_DIST_VENDOR_H

#include "comm/library.h"
#include "dist/local_matrix.h"

/* All that its thread uses, which may outlive a solve that has failed. */
struct vendor_job {
    gpusolve_type type;
    bool is_cholesky; /* of the lower triangle */
    int64_t order, block;
    struct axis rows, columns;
    struct matrix a; /* resident and column-major */
    MPI_Comm ranks;
    const struct direct_calls *gpu; /* NULL on the CPU */
    void *streams;
    void *session; /* that the solver keeps between calls; NULL at first */

    int32_t info; /* as LAPACK's, on some rank */
    int32_t *
        pivots; /* on the host: LAPACK's, of this rank's rows or columns. Zeros stand for unknown */
};

/* Both calls are collective, and do not return if a rank stalls. */
struct vendor_solver {
    struct library *library;
    int64_t widest_block;
    int64_t most_elements; /* of a rank's share */
    bool has_pivots_by_column;
    gpusolve_error (*prepare)(struct vendor_job *job); /* or NULL; it only allocates and connects */
    gpusolve_error (*factor)(struct vendor_job *job);
    void (*close)(void *session);
};

extern const struct vendor_solver vendor_cusolvermp, vendor_scalapack;

#endif
