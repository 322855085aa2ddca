/* Systems in host arrays of any spacing, and their parts as packed bytes. */
#ifndef GPUSOLVE_BACKEND_CUDA_STAGING_HOST_BATCH_H
#define GPUSOLVE_BACKEND_CUDA_STAGING_HOST_BATCH_H

#include "problem/problem.h"

/* Systems in host memory: a strided job, or job.count members of a mixed batch. */
struct host_batch {
    struct job job;
    const gpusolve_system *systems; /* NULL if strided */
    const int64_t *members;         /* NULL for all of them, in order */
};

enum part { PART_A, PART_B, PART_X, PART_LU, PART_PIVOTS, PART_RESULTS, PART_ERRORS, PARTS };

struct host_batch host_batch_slice(const struct host_batch *batch, int64_t first, int64_t count);
struct job host_batch_member(const struct host_batch *batch, int64_t index);

/* Bytes that a part of one system takes when packed. */
size_t part_size(const struct job *job, enum part part);
size_t host_batch_size(const struct host_batch *batch, enum part part);

/* Where the part starts if it is already packed, or else NULL. */
void *host_batch_packed(const struct host_batch *batch, enum part part);

/* Packs a part into `staging` or, if it is no input, unpacks it from there. */
void host_batch_stage(const struct host_batch *batch, enum part part, char *staging, bool is_input);

/* A place in a part's packed bytes. It starts at zero and only moves forward. */
struct part_cursor {
    const struct host_batch *batch;
    enum part part;
    int64_t system;
    size_t start; /* of that system */
};

/* As host_batch_stage, for `bytes` of the packed bytes from `offset`. */
void part_stage(struct part_cursor *cursor, size_t offset, size_t bytes, char *staging,
                bool is_input);

#endif
