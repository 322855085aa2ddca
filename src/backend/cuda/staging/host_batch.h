/* Systems in host arrays of any spacing, and their operands as packed bytes. */
#ifndef GPUSOLVE_BACKEND_CUDA_STAGING_HOST_BATCH_H
#define GPUSOLVE_BACKEND_CUDA_STAGING_HOST_BATCH_H

#include "problem/problem.h"

/* The problem's systems or, of mixed sizes, problem.count of its members. */
struct host_batch {
    struct problem problem;
    const int64_t *members; /* NULL for all of them, in order */
};

struct host_batch host_batch_slice(const struct host_batch *batch, int64_t first, int64_t count);
struct problem host_batch_member(const struct host_batch *batch, int64_t index);

size_t host_batch_size(const struct host_batch *batch, enum role role);

/* Where the operand starts if it is already packed, or else NULL. */
void *host_batch_packed(const struct host_batch *batch, enum role role);

/* Packs an operand into `staging` or, if it is no input, unpacks it from there. */
void host_batch_stage(const struct host_batch *batch, enum role role, char *staging, bool is_input);

/* A place in an operand's packed bytes. It starts at zero and only moves forward. */
struct operand_cursor {
    const struct host_batch *batch;
    enum role role;
    int64_t system;
    size_t start; /* of that system */
};

/* As host_batch_stage, for `bytes` of the packed bytes from `offset`. */
void operand_stage(struct operand_cursor *cursor, size_t offset, size_t bytes, char *staging,
                   bool is_input);

#endif
