#include "backend/cuda/exec/schedule.h"

#include <stdlib.h>

#include "backend/cuda/exec/varsize.h"
#include "backend/cuda/runtime/memory.h"
#include "problem/message.h"

static gpusolve_error add_course(struct cuda_state *state, const struct problem *problem,
                                 struct course *course, struct schedule *schedule)
{
    size_t bytes = 0;
    gpusolve_error error = course_make(state, problem, course, &bytes);
    const struct route *route = course->tries_single ? &course->factoring : &course->route;
    schedule->bytes = bytes > schedule->bytes ? bytes : schedule->bytes;
    schedule->calls_vendor |= route->calls_vendor || course->route.calls_vendor;
    schedule->is_short_of_memory |= course->is_final;
    schedule->native_systems += route->engine == GPUSOLVE_ENGINE_NATIVE ? problem->count : 0;
    schedule->vendor_systems += route->engine == GPUSOLVE_ENGINE_VENDOR ? problem->count : 0;
    return error;
}

static int64_t lone_count(const struct schedule *schedule, const struct problem *problem)
{
    return problem->count - schedule->grouping.grouped_count;
}

static struct problem lone_member(const struct schedule *schedule, const struct problem *problem,
                                  int64_t i)
{
    return problem_member(problem,
                          schedule->grouping.members[schedule->grouping.grouped_count + i].index);
}

gpusolve_error schedule_make(struct cuda_state *state, const struct problem *problem,
                             struct schedule *schedule)
{
    *schedule = (struct schedule){0};
    if (!problem->systems)
        return add_course(state, problem, &schedule->course, schedule);
    struct grouping *grouping = &schedule->grouping;
    if (!grouping_make(driver_method(problem)->selector, &state->card, problem,
                       memory_budget(state), grouping) ||
        !(schedule->lone_courses =
              calloc((size_t)lone_count(schedule, problem) + 1, sizeof(struct course))))
        return message_set(GPUSOLVE_ERROR_MEMORY, "no host memory to sort the batch by size");
    schedule->bytes = varsize_bytes(grouping);
    for (int64_t i = 0; i < grouping->group_count; i++)
        schedule->native_systems += grouping->groups[i].n > 0 ? grouping->groups[i].count : 0;
    gpusolve_error error = GPUSOLVE_SUCCESS;
    for (int64_t i = 0; !error && i < lone_count(schedule, problem); i++) {
        struct problem member = lone_member(schedule, problem, i);
        error = add_course(state, &member, &schedule->lone_courses[i], schedule);
    }
    return error;
}

gpusolve_error schedule_make_to_fit(struct cuda_state *state, const struct problem *problem,
                                    struct schedule *schedule)
{
    gpusolve_error error = schedule_make(state, problem, schedule);
    size_t wanted = schedule->bytes, budget = state->crowded_budget;
    if (error || !memory_lower_budget(state, wanted))
        return error;
    schedule_free(schedule);
    error = schedule_make(state, problem, schedule);
    /* One system cannot go in rounds. */
    if (schedule->bytes >= wanted)
        state->crowded_budget = budget;
    return error;
}

void schedule_free(struct schedule *schedule)
{
    grouping_free(&schedule->grouping);
    free(schedule->lone_courses);
    schedule->lone_courses = NULL;
}

static bool route_serves(const struct route *route, const struct problem *held,
                         const struct problem *given)
{
    const struct operand *first = problem_workable(held), *second = problem_workable(given);
    if (route->storage.is_for_vendor && route->storage.home == HOME_GIVEN)
        return held->factors.ld == given->factors.ld;
    /* A solver that takes a copy would work in place if it could. */
    if (!route->storage.is_copied || !first || !second)
        return !route->storage.is_copied || first == second;
    return route->storage.home != HOME_IN_PLACE || operand_is_same(first, second);
}

bool schedule_serves(const struct schedule *schedule, const struct problem *held,
                     const struct problem *given)
{
    bool serves = given->systems || route_serves(&schedule->course.route, held, given);
    for (int64_t i = 0; serves && given->systems && i < lone_count(schedule, given); i++) {
        struct problem one = lone_member(schedule, held, i),
                       other = lone_member(schedule, given, i);
        serves = route_serves(&schedule->lone_courses[i].route, &one, &other);
    }
    return serves;
}

gpusolve_error schedule_enqueue(struct cuda_state *state, const struct schedule *schedule,
                                const struct problem *problem, struct recording *recording,
                                void *workspace)
{
    const struct launcher launcher = {problem->stream, recording, problem->type, {0}};
    if (!problem->systems)
        return course_enqueue(state, &launcher, problem, &schedule->course, workspace);
    gpusolve_error error =
        varsize_enqueue(state, &launcher, problem, &schedule->grouping, workspace);
    for (int64_t i = 0; !error && i < lone_count(schedule, problem); i++) {
        struct problem member = lone_member(schedule, problem, i);
        error = course_enqueue(state, &launcher, &member, &schedule->lone_courses[i], workspace);
    }
    return error;
}

void schedule_count(struct cuda_state *state, const struct schedule *schedule)
{
    state->info.native_systems += schedule->native_systems;
    state->info.vendor_systems += schedule->vendor_systems;
}
