/* Sorts the members of a mixed batch into groups of about one size. Pure functions: no call to
 * CUDA. */
#ifndef GPUSOLVE_BACKEND_CUDA_EXEC_GROUPING_H
#define GPUSOLVE_BACKEND_CUDA_EXEC_GROUPING_H

#include "backend/cuda/runtime/route.h"

struct placed {
    int64_t index; /* in the caller's list */
    size_t offset; /* of its parts in the workspace */
};

/* Members that one set of launches solves. */
struct group {
    int64_t first, count; /* in the grouping's members */
    int64_t n, nrhs;      /* the largest */
    struct route route;
    bool ends_round; /* the groups of a round run side by side, and rounds share the workspace */
};

struct grouping {
    /* Those in groups, by falling size, and after them those that go alone. */
    struct placed *members;
    int64_t grouped_count;
    struct group *groups;
    int64_t group_count;
    size_t bytes; /* of parts, in the largest round */
};

/* A round stays within `budget` bytes, unless one member alone is larger. False if out of memory;
 * grouping_free must follow either way. */
bool grouping_make(const struct selector *selector, const struct card *card,
                   const struct problem *problem, size_t budget, struct grouping *grouping);
void grouping_free(struct grouping *grouping);

/* A problem with the options of the batch, and these sizes. It has no arrays. */
struct problem grouping_resized(const struct problem *problem, int64_t n, int64_t nrhs,
                                int64_t count);

#endif
