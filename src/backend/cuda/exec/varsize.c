#include "backend/cuda/exec/varsize.h"

#include "backend/cuda/exec/driver.h"
#include "backend/cuda/lu/method.h"
#include "backend/cuda/runtime/device.h"
#include "backend/cuda/runtime/memory.h"
#include "common/integer.h"
#include "problem/message.h"

struct tables {
    struct member *members;
    struct stage_record *records;
    struct board *boards;
    char *memory;
    size_t bytes;
};

static struct tables lay_out(const struct schedule *schedule, void *base)
{
    struct layout layout = {base, 0};
    struct tables tables;
    size_t count = (size_t)schedule->native_count;
    tables.members = layout_take(&layout, count * sizeof *tables.members);
    tables.records = layout_take(&layout, count * sizeof *tables.records);
    tables.boards = layout_take(&layout, (size_t)schedule->group_count * sizeof *tables.boards);
    tables.memory = layout_take(&layout, schedule->bytes);
    tables.bytes = layout.size;
    return tables;
}

gpusolve_error mixed_plan(struct cuda_state *state, const struct job *common,
                          const gpusolve_system *systems, struct schedule *schedule, size_t *bytes)
{
    if (!schedule_make(&state->card, common, systems, memory_budget(state), schedule))
        return message_set(GPUSOLVE_ERROR_MEMORY, "no host memory to sort the batch by size");
    *bytes = lay_out(schedule, NULL).bytes;
    gpusolve_error error = GPUSOLVE_SUCCESS;
    for (int64_t i = schedule->native_count; !error && i < common->count; i++) {
        struct job member = job_member(common, systems, schedule->members[i].index);
        struct strided plan;
        error = strided_plan(state, &member, &plan);
        *bytes = plan.bytes > *bytes ? plan.bytes : *bytes;
    }
    return error;
}

/* As arguments of kernels, so that nothing on the host has to outlive the call. */
static cudaError_t send_members(const struct job *common, const gpusolve_system *systems,
                                const struct schedule *schedule, struct member *table)
{
    struct member members[MEMBERS_PER_LAUNCH];
    cudaError_t status = cudaSuccess;
    for (int64_t first = 0; !status && first < schedule->native_count;
         first += MEMBERS_PER_LAUNCH) {
        int count = (int)smaller(schedule->native_count - first, MEMBERS_PER_LAUNCH);
        for (int i = 0; i < count; i++) {
            const struct placed *placed = &schedule->members[first + i];
            struct job job = job_member(common, systems, placed->index);
            members[i] = (struct member){
                job.a.data,  job.b.data, job.x.data,     job.a.ld,       job.b.ld,         job.x.ld,
                job.results, job.errors, placed->offset, (int32_t)job.n, (int32_t)job.nrhs};
        }
        status = launch_members(common, table + first, members, count);
    }
    return status;
}

static gpusolve_error run_group(struct cuda_state *state, struct job job,
                                const struct schedule *schedule, int64_t index,
                                const struct tables *tables)
{
    const struct group *group = &schedule->groups[index];
    job.n = group->n;
    job.nrhs = group->nrhs;
    job.count = group->count;
    /* Kernels look here to see that there is an A. */
    job.a.data = tables->members;
    struct work work = {.job = job,
                        .members = tables->members + group->first,
                        .card = state->card,
                        .is_native = true,
                        .geometry = group->geometry};
    if (group->n == 0)
        return cuda_check(launch_empty(&work), "writing the results");
    if (!schedule_is_direct(&job, &group->geometry)) {
        work.board = &tables->boards[index];
        work.records = tables->records + group->first;
        work.memory = tables->memory;
    }
    return stages_run_native(state, &work);
}

/* Takes the groups from *next to the end of their round. */
static gpusolve_error run_round(struct cuda_state *state, const struct job *common,
                                const struct schedule *schedule, const struct tables *tables,
                                int64_t *next)
{
    struct branches branches;
    gpusolve_error error = cuda_check(
        branches_fork(&branches, &state->side_streams, common->stream), "forking the stream");
    for (bool has_ended = false; !error && !has_ended; ++*next) {
        struct job job = *common;
        cudaStream_t stream = NULL;
        error = cuda_check(branches_next(&branches, &stream), "forking the stream");
        job.stream = stream;
        if (!error)
            error = run_group(state, job, schedule, *next, tables);
        has_ended = schedule->groups[*next].ends_round;
    }
    cudaError_t joined = branches_join(&branches);
    return error ? error : cuda_check(joined, "joining the streams");
}

gpusolve_error mixed_enqueue(struct cuda_state *state, const struct job *common,
                             const gpusolve_system *systems, const struct schedule *schedule,
                             void *workspace)
{
    struct tables tables = lay_out(schedule, workspace);
    gpusolve_error error = cuda_check(send_members(common, systems, schedule, tables.members),
                                      "describing the systems");
    for (int64_t next = 0; !error && !queue_is_updating(common) && next < schedule->group_count;)
        error = run_round(state, common, schedule, &tables, &next);
    for (int64_t i = schedule->native_count; !error && i < common->count; i++) {
        struct job member = job_member(common, systems, schedule->members[i].index);
        struct strided plan;
        error = strided_plan(state, &member, &plan);
        if (!error)
            error = strided_enqueue(state, &member, &plan, workspace);
    }
    return error;
}
