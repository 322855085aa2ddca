#include "backend/cuda/exec/schedule.h"

#include "backend/cuda/exec/varsize.h"
#include "backend/cuda/runtime/memory.h"

gpusolve_error course_plan(struct cuda_state *state, const struct job *job,
                           const gpusolve_system *systems, struct course *course)
{
    *course = (struct course){0};
    if (systems) {
        gpusolve_error error = mixed_plan(state, job, systems, &course->schedule, &course->bytes);
        const struct schedule *schedule = &course->schedule;
        for (int64_t i = 0; i < schedule->group_count; i++)
            course->native_systems += schedule->groups[i].n > 0 ? schedule->groups[i].count : 0;
        for (int64_t i = schedule->native_count; !error && i < job->count; i++) {
            struct job member = job_member(job, systems, schedule->members[i].index);
            bool is_native = schedule_engine(&member) == GPUSOLVE_ENGINE_NATIVE;
            course->native_systems += is_native;
            course->vendor_systems += !is_native;
        }
        course->calls_vendor = schedule->native_count < job->count;
        return error;
    }
    gpusolve_error error = strided_plan(state, job, &course->strided);
    course->bytes = course->strided.bytes;
    course->calls_vendor = course->strided.route >= ROUTE_LARGE;
    if (course->strided.route > ROUTE_LARGE)
        course->vendor_systems = job->count;
    else if (course->strided.route != ROUTE_EMPTY)
        course->native_systems = job->count;
    return error;
}

gpusolve_error course_plan_to_fit(struct cuda_state *state, const struct job *job,
                                  const gpusolve_system *systems, struct course *course)
{
    gpusolve_error error = course_plan(state, job, systems, course);
    size_t wanted = course->bytes, budget = state->crowded_budget;
    if (error || !memory_lower_budget(state, wanted))
        return error;
    course_free(course);
    error = course_plan(state, job, systems, course);
    /* One system cannot go in rounds. */
    if (course->bytes >= wanted)
        state->crowded_budget = budget;
    return error;
}

void course_free(struct course *course)
{
    schedule_free(&course->schedule);
}

gpusolve_error course_enqueue(struct cuda_state *state, const struct course *course,
                              const struct job *job, const gpusolve_system *systems,
                              void *workspace)
{
    return systems ? mixed_enqueue(state, job, systems, &course->schedule, workspace)
                   : strided_enqueue(state, job, &course->strided, workspace);
}

void course_count(struct cuda_state *state, const struct course *course)
{
    state->info.native_systems += course->native_systems;
    state->info.vendor_systems += course->vendor_systems;
}
