/* The course of one strided batch: perhaps a try with single-precision factors, and then the driver
 * for the systems that are left. */
#ifndef GPUSOLVE_BACKEND_CUDA_EXEC_COURSE_H
#define GPUSOLVE_BACKEND_CUDA_EXEC_COURSE_H

#include "backend/cuda/exec/driver.h"

struct course {
    struct route route; /* in the problem's own precision */
    bool tries_single;
    bool is_final;          /* that try is, for want of room for the route */
    struct route refining;  /* of that try */
    struct route factoring; /* of its copies, as a problem in single precision */
    size_t factoring_bytes;
};

/* With the bytes of workspace that it needs. */
gpusolve_error course_make(struct cuda_state *state, const struct problem *problem,
                           struct course *course, size_t *bytes);

gpusolve_error course_enqueue(struct cuda_state *state, const struct launcher *launcher,
                              const struct problem *problem, const struct course *course,
                              void *workspace);

#endif
