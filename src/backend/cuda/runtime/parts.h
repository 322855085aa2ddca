/* Where one system's parts lie in the workspace. Plain arithmetic, which host and device code
 * share. */
#ifndef GPUSOLVE_BACKEND_CUDA_RUNTIME_PARTS_H
#define GPUSOLVE_BACKEND_CUDA_RUNTIME_PARTS_H

#include "backend/cuda/runtime/tiling.h"
#include "common/layout.h"
#include "problem/screen.h"

/* In the result of a system that an attempt has left to the solver. */
enum { STATUS_PENDING = -1 };

/* The numbers of those systems follow it, in no order. */
struct pending_list {
    uint32_t count;
};

HOST_DEVICE uint32_t *pending_systems(struct pending_list *list)
{
    return &list->count + 1;
}

/* Sizes and options. Of a mixed batch, the sizes are the largest. */
struct batch {
    int64_t count;
    int32_t n, nrhs;
    gpusolve_transpose transpose;
    bool has_a, factored, keeps_factors, check, refine, equilibrate;
    bool is_hermitian, inverts, gives_logdets;
    bool keeps_rows;      /* they are scanned as ever, but not scaled */
    bool is_even;         /* its rows are known to need no scale */
    bool follows_attempt; /* only the systems that are pending are left */
    bool is_correction;   /* the residuals stand for B, and the steps for the answer */
};

/* What a factorisation that meets a zero pivot says of A. Cholesky's leaves a zero in the place of
 * any pivot that is not positive. */
HOST_DEVICE gpusolve_status batch_breakdown(const struct batch *batch)
{
    return batch->is_hermitian && !batch->factored ? GPUSOLVE_NOT_POSITIVE_DEFINITE
                                                   : GPUSOLVE_SINGULAR;
}

HOST_DEVICE bool batch_scales_rows(const struct batch *batch)
{
    return !batch->factored && !batch->is_hermitian && !batch->is_even;
}

HOST_DEVICE bool batch_gives_only_x(const struct batch *batch, int32_t nrhs)
{
    return nrhs > 0 && !batch->keeps_factors && !batch->gives_logdets;
}

/* See rule_error_of_logdet. */
HOST_DEVICE bool batch_doubts_logdet(const struct batch *batch)
{
    return batch->gives_logdets && !batch->is_hermitian;
}

/* Whether the checks try the factors against A. Otherwise the factors may have replaced it. */
HOST_DEVICE bool batch_has_residuals(const struct batch *batch, int32_t nrhs)
{
    return nrhs > 0 || batch_doubts_logdet(batch);
}

enum factor_home {
    HOME_WORKSPACE,
    HOME_GIVEN,   /* given factors are read where they are */
    HOME_IN_PLACE /* the caller's array, whose address a graph cannot exchange */
};

/* How a solver wants its systems held. */
struct storage {
    enum factor_home home;
    int32_t row_words; /* 32-bit words that the method keeps for each row */
    int32_t probes;    /* columns that are solved for beside B, if the screen is a stage */
    bool is_row_major; /* the factors are */
    bool is_copied;    /* the prepare stage copies A and B in, scaled. Otherwise rows are padded. */
    bool is_for_vendor; /* whose kernels can miss a zero pivot */
    bool has_whole_a;   /* which a Hermitian method makes from one triangle, for the checks */
    bool has_counters;  /* one for each warp's worth of rows and of columns, which start as zeros */
};

struct column_state {
    struct refinement progress;
    double magnification;
    struct norms x; /* magnified */
};

/* Offsets in bytes within one system's workspace. Matrices there are column-major. */
struct parts {
    int64_t ld;
    size_t factors, y, residual, step, vectors, spare, columns;
    size_t row_scale, row_unit, row_size, balanced_size, column_weight, row_words;
    size_t identity, whole_a, counters, size;
};

HOST_DEVICE size_t parts_take(struct parts *parts, int64_t count, size_t each)
{
    return layout_advance(&parts->size, (size_t)count * each, 16);
}

HOST_DEVICE int64_t parts_counter_count(int64_t n, int64_t carried)
{
    return (n + carried) / WARP_MAX_N + 2;
}

/* `batch` gives the options alone. */
HOST_DEVICE struct parts parts_of(const struct batch *batch, const struct storage *storage,
                                  size_t element, int64_t n, int64_t nrhs)
{
    struct parts parts;
    bool has_residual = batch->check || batch->transpose != GPUSOLVE_NO_TRANSPOSE;
    int64_t spares = nrhs < 1 ? 1 : nrhs < TEAM_SPARE_COLUMNS ? nrhs : (int64_t)TEAM_SPARE_COLUMNS;
    int64_t carried = nrhs + storage->probes;
    parts.ld = storage->is_copied ? n : tiling_padded(n);
    parts.size = 0;
    parts.factors = parts_take(&parts, storage->home == HOME_WORKSPACE ? parts.ld * n : 0, element);
    parts.y = parts_take(&parts, parts.ld * carried, element);
    parts.residual = parts_take(&parts, has_residual ? parts.ld * carried : 0, element);
    parts.step = parts_take(&parts, batch->check ? parts.ld * carried : 0, element);
    parts.vectors = parts_take(&parts, batch->check ? 3 * n : 0, element);
    parts.spare = parts_take(&parts, batch->check ? spares * n : 0, element);
    parts.columns = parts_take(&parts, batch->check ? nrhs : 0, sizeof(struct column_state));
    parts.row_unit = parts_take(&parts, n, sizeof(double));
    parts.row_scale = parts_take(&parts, n, sizeof(double));
    parts.row_size = parts_take(&parts, n, sizeof(double));
    parts.column_weight = parts_take(&parts, n, sizeof(double));
    parts.balanced_size = parts_take(&parts, batch->equilibrate ? 2 * n : 0, sizeof(double));
    parts.row_words = parts_take(&parts, storage->row_words * n, sizeof(int32_t));
    parts.identity = parts_take(&parts, batch->inverts ? 2 * n : 0, element);
    parts.whole_a = parts_take(&parts, storage->has_whole_a ? parts.ld * n : 0, element);
    parts.counters = parts_take(&parts, storage->has_counters ? parts_counter_count(n, carried) : 0,
                                sizeof(int32_t));
    size_t alignment = n > WARP_MAX_N ? 256 : 16;
    parts.size = (parts.size + alignment - 1) / alignment * alignment;
    return parts;
}

/* What the stages know about one system. It starts as zeros, unless an attempt has settled it. */
struct stage_record {
    int32_t matrix_status;  /* from A alone */
    int32_t other_status;   /* from B and the pivots */
    int32_t has_overflowed; /* the answer has */
    int32_t varies;         /* not all entries of A are equal */
    int32_t is_scaled;      /* some row's scale is not 1 */
    int32_t is_settled;     /* it has passed the screen, and has its x and its result */
    int32_t panels_done;
    struct evidence seen;
    float corrected_residual;
    float asymmetry;      /* of a whole Hermitian A */
    int32_t probe_weight; /* the high bits of a guess at every row's size, if they were not read */
    int32_t listed;       /* the first records hold the list of the systems to examine */
};

#endif
