/* All that follows from the shape of a call on device arrays: engine, kernels and workspace. It
 * then serves any call of that shape. `systems` is NULL for a strided job. */
#ifndef GPUSOLVE_BACKEND_CUDA_EXEC_SCHEDULE_H
#define GPUSOLVE_BACKEND_CUDA_EXEC_SCHEDULE_H

#include "backend/cuda/exec/driver.h"
#include "backend/cuda/exec/grouping.h"

struct course {
    struct strided strided;
    struct schedule schedule;
    size_t bytes; /* of workspace */
    int64_t native_systems, vendor_systems;
    bool calls_vendor; /* or may, if only for matrix products */
};

/* course_free must follow, also after a failure. */
gpusolve_error course_plan(struct cuda_state *state, const struct job *job,
                           const gpusolve_system *systems, struct course *course);
/* The same, in smaller rounds if others hold most of the GPU's memory. Not during a capture. */
gpusolve_error course_plan_to_fit(struct cuda_state *state, const struct job *job,
                                  const gpusolve_system *systems, struct course *course);
void course_free(struct course *course);

gpusolve_error course_enqueue(struct cuda_state *state, const struct course *course,
                              const struct job *job, const gpusolve_system *systems,
                              void *workspace);

/* Adds one run of it to the context's figures. */
void course_count(struct cuda_state *state, const struct course *course);

#endif
