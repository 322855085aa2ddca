/* What a card has, and how the blocked kernels divide a system on it. Plain arithmetic, which host
 * and device code share. */
#ifndef GPUSOLVE_BACKEND_CUDA_RUNTIME_TILING_H
#define GPUSOLVE_BACKEND_CUDA_RUNTIME_TILING_H

#include "backend/cuda/runtime/tuning.h"
#include "problem/rules.h"

struct card {
    int architecture; /* of our code that runs on it */
    int multiprocessors;
    int shared_bytes;    /* the most that a block may have */
    int largest_cluster; /* of panel blocks; 0 until a large system needs it */
    bool is_short_of_memory;
    bool has_fast_doubles;
    bool has_vendor; /* this build has cuSOLVER and cuBLAS for it */
};

/* The shared memory that a block may ask for at launch. */
HOST_DEVICE int64_t card_shared_room(const struct card *card)
{
    return card->shared_bytes - DECLARED_SHARED_BYTES;
}

/* A share of the card under MPS or MIG may have no room for a cluster. */
HOST_DEVICE bool card_has_clusters(const struct card *card)
{
    return card->architecture >= 90 && card->multiprocessors >= 4 * LARGEST_CLUSTER;
}

/* Only the data centres' cards have that much shared memory, and only their tensor cores outrun
 * single precision by more than the three products. */
HOST_DEVICE bool card_splits_singles(const struct card *card)
{
    return card->architecture >= 80 && card_shared_room(card) >= SPLIT_SHARED_BYTES;
}

enum tiling_kind {
    TILING_WHOLE,     /* a block holds A and B in shared memory */
    TILING_SHARED,    /* a block holds a few whole columns there */
    TILING_GLOBAL,    /* columns too tall for that stay in the workspace */
    TILING_REGISTERS, /* beside a large system's panel: a warp holds each square of the tile */
};

struct tiling {
    enum tiling_kind kind;
    int threads, shared_bytes;
    int width; /* of a tile, or how many slabs are held at once */
};

/* Kernels work on whole strips of rows; those past n hold zeros. */
HOST_DEVICE int64_t tiling_padded(int64_t n)
{
    return (n + STRIP - 1) / STRIP * STRIP;
}

/* An odd multiple of 16 bytes, so that neighbouring columns start in different banks. */
HOST_DEVICE int64_t tiling_shared_ld(int64_t n, size_t element)
{
    return tiling_padded(n) + (int64_t)(16 / element);
}

/* The same for the small squares beside a tile, which the tensor cores read in 8-byte words. */
HOST_DEVICE int tiling_square_ld(int width)
{
    return width + 4;
}

/* A tile in shared memory, with its squares. */
HOST_DEVICE int64_t tiling_tile_bytes(size_t element, int64_t rows, int width)
{
    return (tiling_shared_ld(rows, element) + 2 * tiling_square_ld(width) + 1) * width *
           (int64_t)element;
}

/* A slab is 8 columns that one warp solves for. Neighbours start in the other half of the banks. */
HOST_DEVICE int64_t slab_ld(int64_t n)
{
    return tiling_padded(n) | STRIP;
}

/* The last is filled up with probes. Single precision has less room for a margin, and wants more.
 */
HOST_DEVICE int64_t slab_count(size_t element, bool single, int64_t nrhs, bool check)
{
    int probes = element == sizeof(float) ? 7 : single ? 4 : 3;
    return (nrhs + (check ? probes : 0) + STRIP - 1) / STRIP;
}

/* A size and a seed for each row. */
HOST_DEVICE int64_t slab_note_bytes(int64_t n)
{
    return tiling_padded(n) * 2 * (int64_t)sizeof(uint32_t);
}

HOST_DEVICE int64_t tiling_tiles(int64_t columns, int width)
{
    return (columns + width - 1) / width;
}

#endif
