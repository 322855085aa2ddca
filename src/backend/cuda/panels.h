/* How one large system is cut into panels. Pure functions: no call to CUDA. */
#ifndef GPUSOLVE_BACKEND_CUDA_PANELS_H
#define GPUSOLVE_BACKEND_CUDA_PANELS_H

#include "backend/cuda/geometry.h"

#ifdef __cplusplus
extern "C" {
#endif

/* What the panel kernel keeps in shared memory beside its tile and two squares, at most. */
RULE int panel_board_bytes(size_t element)
{
    return (int)(1624 * element + 1536);
}

struct panel_geometry {
    int columns; /* all that are left, for the last panel */
    int width;   /* of a tile, which one cluster holds */
    int cluster, clusters;
    int height; /* rows of a block */
    int threads, shared_bytes;
    bool is_on_chip;
};

/* The panel at the corner of the `rows` x `rows` matrix that is left. */
struct panel_geometry panels_next(const struct card *card, size_t element, int64_t rows);

/* Scattered swaps wait for memory, and a few blocks are enough to keep it busy. So the columns of a
 * large update go in two parts, and the second's swaps run beside the first's product. */
struct update_parts {
    int64_t first_columns;
    int second_blocks;
};

struct update_parts panels_split_update(const struct card *card, int64_t columns);

/* The most rows of a triangle that one block solves with. */
int panels_most_triangle(const struct card *card, size_t element);

/* The tile for such a triangle, with the shared memory that it takes. */
struct geometry panels_triangle(const struct card *card, size_t element, int size, int64_t columns);

#ifdef __cplusplus
}
#endif

#endif
