/* How the blocked kernels divide a system, and where its parts lie in the workspace. Plain
 * arithmetic, which host and device code share. */
#ifndef GPUSOLVE_BACKEND_CUDA_RUNTIME_TILING_H
#define GPUSOLVE_BACKEND_CUDA_RUNTIME_TILING_H

#include "backend/cuda/runtime/tuning.h"
#include "problem/problem.h"
#include "problem/rules.h"

struct card {
    int architecture; /* whose code path is taken: 75, 80 or 90 */
    int multiprocessors;
    int shared_bytes;    /* the most that a block may have */
    int largest_cluster; /* of panel blocks; 0 until a large system needs it */
    bool is_short_of_memory;
};

/* The shared memory that a block may ask for at launch. */
RULE int64_t card_shared_room(const struct card *card)
{
    return card->shared_bytes - DECLARED_SHARED_BYTES;
}

/* A share of the card under MPS or MIG may have no room for a cluster. */
RULE bool card_has_clusters(const struct card *card)
{
    return card->architecture >= 90 && card->multiprocessors >= 4 * LARGEST_CLUSTER;
}

enum method {
    METHOD_ON_CHIP,      /* a block holds A and B in shared memory */
    METHOD_SHARED_TILES, /* a block holds a few whole columns there */
    METHOD_GLOBAL_TILES, /* columns too tall for that stay in the workspace */
    METHOD_REGISTERS,    /* beside a large system's panel: a warp holds each square of the tile */
};

struct geometry {
    enum method method;
    int threads, shared_bytes;
    int width; /* of a tile */
};

/* Kernels work on whole strips of rows; those past n hold zeros. */
RULE int64_t geometry_padded(int64_t n)
{
    return (n + STRIP - 1) / STRIP * STRIP;
}

/* An odd multiple of 16 bytes, so that neighbouring columns start in different banks. */
RULE int64_t geometry_shared_ld(int64_t n, size_t element)
{
    return geometry_padded(n) + (int64_t)(16 / element);
}

/* The same for the small squares beside a tile, which the tensor cores read in 8-byte words. */
RULE int geometry_square_ld(int width)
{
    return width + 4;
}

/* A tile in shared memory, with its squares. */
RULE int64_t geometry_tile_bytes(size_t element, int64_t rows, int width)
{
    return (geometry_shared_ld(rows, element) + 2 * geometry_square_ld(width) + 1) * width *
           (int64_t)element;
}

RULE int64_t geometry_tiles(int64_t columns, int width)
{
    return (columns + width - 1) / width;
}

struct column_state {
    struct refinement progress;
    double magnification;
    struct norms x; /* magnified */
};

/* Where the rows at the top of a panel come from and go to, once all its swaps are made. */
struct row_move {
    int32_t source, target;
};

/* Offsets in bytes within one system's workspace. Matrices there are column-major. */
struct parts {
    int64_t ld;
    size_t lu, y, residual, step, vectors, spare, columns, row_scale, row_unit, row_size,
        column_weight;
    size_t pivots, positions, moves, size;
};

RULE size_t parts_take(struct parts *parts, int64_t count, size_t each)
{
    size_t start = parts->size;
    parts->size += ((size_t)count * each + 15) / 16 * 16;
    return start;
}

/* `job` gives the options alone. */
RULE struct parts parts_of(const struct job *job, size_t element, int64_t n, int64_t nrhs,
                           bool is_native, bool holds_lu)
{
    struct parts parts;
    bool has_spare = job->check || job->transpose != GPUSOLVE_NO_TRANSPOSE;
    int64_t spares = nrhs < 1 ? 1 : nrhs < TEAM_SPARE_COLUMNS ? nrhs : (int64_t)TEAM_SPARE_COLUMNS;
    parts.ld = is_native ? geometry_padded(n) : n;
    parts.size = 0;
    parts.lu = parts_take(&parts, holds_lu ? parts.ld * n : 0, element);
    parts.y = parts_take(&parts, parts.ld * nrhs, element);
    parts.residual = parts_take(&parts, has_spare ? parts.ld * nrhs : 0, element);
    parts.step = parts_take(&parts, job->check ? parts.ld * nrhs : 0, element);
    parts.vectors = parts_take(&parts, job->check ? 3 * n : 0, element);
    parts.spare = parts_take(&parts, job->check ? spares * n : 0, element);
    parts.columns = parts_take(&parts, job->check ? nrhs : 0, sizeof(struct column_state));
    parts.row_unit = parts_take(&parts, n, sizeof(double));
    parts.row_scale = parts_take(&parts, n, sizeof(double));
    parts.row_size = parts_take(&parts, n, sizeof(double));
    parts.column_weight = parts_take(&parts, n, sizeof(double));
    parts.pivots = parts_take(&parts, n, sizeof(int32_t));
    parts.positions = parts_take(&parts, n, sizeof(int32_t));
    parts.moves = parts_take(&parts, is_native ? n : 0, sizeof(struct row_move));
    size_t alignment = n > FUSED_MAX_N ? 256 : 16;
    parts.size = (parts.size + alignment - 1) / alignment * alignment;
    return parts;
}

#endif
