/* What the shapes of A and B mean, and how a batch is cut into pieces. Pure functions. */
#ifndef GPUSOLVE_CLI_SOLVE_SHAPES_H
#define GPUSOLVE_CLI_SOLVE_SHAPES_H

#include "cli/common/failure.h"

enum operand { OPERAND_A, OPERAND_B, OPERANDS };

enum task { TASK_SOLVE, TASK_INV, TASK_LOGDET };

/* What is asked of every problem of a run. */
struct goal {
    enum task task;
    gpusolve_type type; /* 0: promote */
    gpusolve_method method;
    gpusolve_triangle triangle;
    bool adds_logdets; /* beside a solve */
};

/* The matrices of A or of B, which are fewer than the systems if it is broadcast. */
struct members {
    int axes; /* that count them in the file */
    int64_t count;
    int64_t steps[IO_MAX_AXES]; /* for each batch axis of X; 0 where it is broadcast */
};

struct shapes {
    struct goal goal;
    gpusolve_type type;
    int64_t n, nrhs, count;
    bool is_batch;
    bool shares_a; /* several systems have one A, which is in none of their pieces */
    struct members members[OPERANDS];
    struct io_shape x; /* in a batch, a slice is a system */
    /* Every piece but the last has piece_systems, and an empty batch has one piece. The cut does
     * not depend on the number of ranks, so the library gets the same calls, and gives the same
     * bits, however many there are. */
    int64_t pieces, piece_systems;
};

/* Where the arrays of a piece lie in its buffer, in bytes. A comes first, and the answers last. */
struct piece_layout {
    int64_t b, x, logdets, results, errors, pivots, size;
};

struct named_shape {
    const char *path;
    const struct io_shape *shape; /* NULL without a file for B */
};

/* NumPy's result_type. */
gpusolve_type promote_types(gpusolve_type a, gpusolve_type b);

bool shapes_find(struct named_shape a, struct named_shape b, struct goal goal,
                 struct shapes *shapes, struct failure *failure);

/* Whether some matrix of the operand serves several systems. */
bool shapes_repeats(const struct shapes *shapes, enum operand operand);
/* Which of the operand's matrices a system has. */
int64_t shapes_member(const struct shapes *shapes, enum operand operand, int64_t system);

/* That of (sign, log |det A|) for each system. */
struct io_shape shapes_of_logdets(const struct shapes *shapes);

struct piece_layout shapes_piece_layout(const struct shapes *shapes);
int64_t shapes_systems_in_piece(const struct shapes *shapes, int64_t piece);

/* Bytes of so many systems' A or B, X, and log-determinants. */
int64_t shapes_bytes(const struct shapes *shapes, enum operand operand, int64_t systems);
int64_t shapes_x_bytes(const struct shapes *shapes, int64_t systems);
int64_t shapes_logdet_bytes(const struct shapes *shapes, int64_t systems);
/* Of a shared A with its factors and pivots, or 0. */
int64_t shapes_shared_bytes(const struct shapes *shapes);

/* The time to read and solve it all, in units that only compare with each other. */
double shapes_cost(const struct shapes *shapes);

#endif
