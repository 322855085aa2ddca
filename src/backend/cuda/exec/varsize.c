#include "backend/cuda/exec/varsize.h"

#include "backend/cuda/exec/driver.h"
#include "backend/cuda/runtime/memory.h"
#include "common/integer.h"

struct tables {
    struct member *members;
    struct stage_record *records;
    struct control *controls;
    char *memory;
    size_t bytes;
};

static struct tables lay_out(const struct grouping *grouping, void *base)
{
    struct layout layout = {base, 0};
    struct tables tables;
    size_t count = (size_t)grouping->grouped_count;
    tables.members = layout_take(&layout, count * sizeof *tables.members);
    tables.records = layout_take(&layout, count * sizeof *tables.records);
    tables.controls = layout_take(&layout, (size_t)grouping->group_count * sizeof *tables.controls);
    tables.memory = layout_take(&layout, grouping->bytes);
    tables.bytes = layout.size;
    return tables;
}

size_t varsize_bytes(const struct grouping *grouping)
{
    return lay_out(grouping, NULL).bytes;
}

struct run {
    struct cuda_state *state;
    const struct launcher *launcher;
    const struct problem *problem;
    const struct grouping *grouping;
    struct tables tables;
};

/* As arguments of kernels, so that nothing on the host has to outlive the call. */
static cudaError_t send_members(const struct run *run)
{
    struct member members[MEMBERS_PER_LAUNCH];
    int64_t total = run->grouping->grouped_count;
    cudaError_t status = cudaSuccess;
    for (int64_t first = 0; !status && first < total; first += MEMBERS_PER_LAUNCH) {
        int count = (int)smaller(total - first, MEMBERS_PER_LAUNCH);
        for (int i = 0; i < count; i++) {
            const struct placed *placed = &run->grouping->members[first + i];
            struct problem m = problem_member(run->problem, placed->index);
            members[i] = (struct member){m.a.data,
                                         m.b.data,
                                         m.x.data,
                                         m.a.ld,
                                         m.b.ld,
                                         m.x.ld,
                                         problem_outputs(&m),
                                         placed->offset,
                                         (int32_t)m.n,
                                         (int32_t)m.nrhs};
        }
        status = launch_members(run->launcher, run->tables.members + first, members, count);
    }
    return status;
}

static gpusolve_error run_group(const struct run *run, int64_t index, cudaStream_t stream)
{
    const struct group *group = &run->grouping->groups[index];
    const struct method *method = driver_method(run->problem);
    struct problem largest = grouping_resized(run->problem, group->n, group->nrhs, group->count);
    struct work work = driver_work(run->launcher, &largest, &group->route);
    work.launcher.stream = stream;
    work.members = run->tables.members + group->first;
    if (!method->solvers[group->route.size_class]->whole) {
        work.control = &run->tables.controls[index];
        work.records = run->tables.records + group->first;
        work.memory = run->tables.memory;
    }
    return driver_run(run->state, method, &group->route, &work);
}

/* Takes the groups from *next to the end of their round. */
static gpusolve_error run_round(const struct run *run, int64_t *next)
{
    struct branches branches;
    gpusolve_error error =
        cuda_check(branches_fork(&branches, &run->state->side_streams, run->launcher->stream),
                   "forking the stream");
    for (bool has_ended = false; !error && !has_ended; ++*next) {
        cudaStream_t stream = NULL;
        error = cuda_check(branches_next(&branches, &stream), "forking the stream");
        if (!error)
            error = run_group(run, *next, stream);
        has_ended = run->grouping->groups[*next].ends_round;
    }
    cudaError_t joined = branches_join(&branches);
    return error ? error : cuda_check(joined, "joining the streams");
}

gpusolve_error varsize_enqueue(struct cuda_state *state, const struct launcher *launcher,
                               const struct problem *problem, const struct grouping *grouping,
                               void *workspace)
{
    const struct run run = {state, launcher, problem, grouping, lay_out(grouping, workspace)};
    gpusolve_error error = cuda_check(send_members(&run), "describing the systems");
    for (int64_t next = 0; !error && !launch_is_updating(launcher) && next < grouping->group_count;)
        error = run_round(&run, &next);
    return error;
}
