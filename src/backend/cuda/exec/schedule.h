/* The routes of a call on device arrays, and its workspace. It then serves any call of that shape.
 */
#ifndef GPUSOLVE_BACKEND_CUDA_EXEC_SCHEDULE_H
#define GPUSOLVE_BACKEND_CUDA_EXEC_SCHEDULE_H

#include "backend/cuda/exec/course.h"
#include "backend/cuda/exec/grouping.h"
#include "backend/cuda/runtime/state.h"

struct schedule {
    struct course course;        /* of a strided batch */
    struct grouping grouping;    /* of mixed sizes */
    struct course *lone_courses; /* of the members that go alone, in the grouping's order */
    size_t bytes;                /* of workspace */
    int64_t native_systems, vendor_systems;
    bool calls_vendor;
    bool is_short_of_memory; /* it has given up a second try, which another time may fit */
};

/* schedule_free must follow, also after a failure. */
gpusolve_error schedule_make(struct cuda_state *state, const struct problem *problem,
                             struct schedule *schedule);
/* The same, in smaller rounds if others hold most of the GPU's memory. Not during a capture. */
gpusolve_error schedule_make_to_fit(struct cuda_state *state, const struct problem *problem,
                                    struct schedule *schedule);
void schedule_free(struct schedule *schedule);

/* An array that is worked in is in many nodes, the vendors' too. So a graph that was made for
 * `held` can be given another call of that shape only if it would work in the same arrays. */
bool schedule_serves(const struct schedule *schedule, const struct problem *held,
                     const struct problem *given);

/* On the problem's stream. `recording` is NULL unless a graph is being built or updated. */
gpusolve_error schedule_enqueue(struct cuda_state *state, const struct schedule *schedule,
                                const struct problem *problem, struct recording *recording,
                                void *workspace);

/* Adds one run of it to the context's figures. */
void schedule_count(struct cuda_state *state, const struct schedule *schedule);

#endif
