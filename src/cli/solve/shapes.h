/* What the shapes of A and B mean, and how a batch is cut into pieces. Pure functions. */
#ifndef GPUSOLVE_CLI_SOLVE_SHAPES_H
#define GPUSOLVE_CLI_SOLVE_SHAPES_H

#include "cli/common/failure.h"

struct shapes {
    gpusolve_type type;
    int64_t n, nrhs, count;
    bool is_batch;
    struct io_shape x;
    /* Every piece but the last has piece_systems. The cut does not depend on the number of ranks,
     * so the library gets the same calls, and gives the same bits, however many there are. */
    int64_t pieces, piece_systems;
};

/* Where the arrays of a piece lie in its buffer, in bytes. A comes first. */
struct piece_layout {
    int64_t b, x, results, errors, size;
};

struct named_shape {
    const char *path;
    const struct io_shape *shape; /* NULL for a B that is to be A's row sums */
};

/* NumPy's result_type. */
gpusolve_type promote_types(gpusolve_type a, gpusolve_type b);

/* `type` is the one asked for, or 0 to promote. */
bool shapes_find(struct named_shape a, struct named_shape b, gpusolve_type type,
                 struct shapes *shapes, struct failure *failure);

struct piece_layout shapes_piece_layout(const struct shapes *shapes);
int64_t shapes_systems_in_piece(const struct shapes *shapes, int64_t piece);
int64_t shapes_x_bytes(const struct shapes *shapes, int64_t systems);

/* Slices along the first axis of B and X that hold this many systems. */
int64_t shapes_x_slices(const struct shapes *shapes, int64_t systems);

/* The time to read and solve it all, in units that only compare with each other. */
double shapes_cost(const struct shapes *shapes);

#endif
