/* Which kernel takes which systems, and when. Pure functions: no call to CUDA. */
#ifndef GPUSOLVE_BACKEND_CUDA_EXEC_GROUPING_H
#define GPUSOLVE_BACKEND_CUDA_EXEC_GROUPING_H

#include "backend/cuda/runtime/tiling.h"

/* For job->count systems of at most job->n rows and job->nrhs right-hand sides. */
struct geometry schedule_geometry(const struct card *card, const struct job *job);

/* The engine that the job asks for or, for auto, the faster. */
gpusolve_engine schedule_engine(const struct job *job);

/* Whether the native engine takes the job with the kernels that give a system a warp or less. */
bool schedule_is_fused(const struct job *job);

/* Whether it takes the systems one at a time, each with the whole card. */
bool schedule_is_large(const struct job *job);

/* Whether a member of a mixed batch is solved by itself, after the groups. */
bool schedule_goes_alone(const struct job *member);

/* Whether it needs no workspace otherwise, because nothing follows the on-chip solve. */
bool schedule_is_direct(const struct job *job, const struct geometry *geometry);

struct placed {
    int64_t index; /* in the caller's list */
    size_t offset; /* of its parts in the workspace */
};

/* Members of about one size, which one set of launches solves. */
struct group {
    int64_t first, count; /* in the schedule's members */
    int64_t n, nrhs;      /* the largest */
    struct geometry geometry;
    bool ends_round; /* the groups of a round run side by side, and rounds share the workspace */
};

struct schedule {
    /* Those in groups, by falling size, and after them those that go alone. */
    struct placed *members;
    int64_t native_count;
    struct group *groups;
    int64_t group_count;
    size_t bytes; /* of parts, in the largest round */
};

/* A round stays within `budget` bytes, unless one member alone is larger. False if out of memory;
 * schedule_free must follow either way. */
bool schedule_make(const struct card *card, const struct job *common,
                   const gpusolve_system *systems, size_t budget, struct schedule *schedule);
void schedule_free(struct schedule *schedule);

#endif
