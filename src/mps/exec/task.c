#include "mps/exec/task.h"

#include <stdlib.h>
#include <unistd.h>

#include "common/integer.h"
#include "common/launch.h"
#include "mps/control.h"
#include "mps/exec/inherited_env.h"
#include "mps/exec/load.h"
#include "mps/system/inventory.h"
#include "mps/system/text.h"

#define UNMAPPED_VARIABLE "GPUSOLVE_MPS_UNMAPPED"
#define ALL_DEVICES "all"

static bool can_open(int minor, const void *config)
{
    return inventory_can_open(config, minor);
}

/* Undoes the mapping of a TaskProlog or an outer exec, unless Slurm has set the devices since. */
static const char *unmapped_devices(void)
{
    const char *devices = getenv(DEVICES_VARIABLE), *mapped = getenv(GPU_VARIABLE);
    const char *unmapped = getenv(UNMAPPED_VARIABLE);
    if (devices && mapped && unmapped && strcmp(devices, mapped) == 0)
        devices = unmapped;
    return devices && strcmp(devices, ALL_DEVICES) == 0 ? NULL : devices;
}

/* Slurm's rule for giving the step's tasks different GPUs, or NULL. */
static const char *find_binding(const struct launch *launch)
{
    const char *binding = text_variable("SLURMD_TRES_BIND");
    binding = binding ? binding : text_variable("SLURM_TRES_BIND");
    return launch->in_slurm_step && binding && strstr(binding, "gpu") ? binding : NULL;
}

/* With per-task binding, the other tasks see other GPUs of the step. */
static int count_step_gpus(const struct launch *launch, int visible)
{
    uint64_t count = 0;
    if (find_binding(launch))
        text_to_number(text_variable("SLURM_GPUS_ON_NODE"), MOST_GPUS, &count);
    return (int)larger((int64_t)count, visible);
}

static bool keep_named(const struct job *job, const char *name, struct slots *slots,
                       struct cause *cause)
{
    uint64_t position = 0;
    bool is_number = text_to_number(name, INT32_MAX, &position);
    int named = mapping_find_uuid(&job->gpus, name);
    for (int i = 0; i < slots->count; i++) {
        if (is_number ? i == (int)position : slots->at[i] == named) {
            *slots = (struct slots){1, {slots->at[i]}};
            return true;
        }
    }
    return FAIL(cause, "--gpu %.80s is not one of this task's GPUs; it has %d, counted from 0",
                name, slots->count);
}

/* A card that the driver cannot bring up is no choice while there are others. */
static void keep_working(const struct job *job, struct slots *slots)
{
    int kept = 0;
    for (int i = 0; i < slots->count; i++)
        if (job->gpus.at[slots->at[i]].uuid[0])
            slots->at[kept++] = slots->at[i];
    slots->count = kept > 0 ? kept : slots->count;
}

static bool has_rank_among_several(const struct launch *launch)
{
    return launch->knows_local_task && (launch->local_tasks > 1 || !launch->knows_local_tasks);
}

static void count_sharers(const struct placement *placement, const struct launch *launch,
                          int choices, struct task *task)
{
    const char *binding = find_binding(launch);
    int bound = binding ? mapping_bound_sharers(binding, task->rank, task->ranks, task->spread) : 0;
    task->sharers = mapping_sharers(placement->map, task->rank, task->ranks, choices, task->spread);
    task->doubt = NULL;
    if (placement->sharers)
        task->sharers = placement->sharers;
    else if (!has_rank_among_several(launch) && launch->tasks == 1)
        task->doubt = "this process is no rank among several";
    else if (!launch->knows_local_tasks)
        task->doubt = "this launcher does not give the number of ranks on the node";
    else if (task->ranks == 1 || choices == task->spread)
        return;
    else if (bound > 0 && (bound == 1 || !placement->gpu))
        task->sharers = bound;
    else
        task->doubt = "the ranks choose among different GPUs";
}

/* Without a record, only what the task can see is known to be the job's. */
static bool job_has_several_gpus(const struct job *job, int visible)
{
    return (job->name[0] ? job->gpus.count : visible) > 1;
}

static bool is_usable(const struct config *config, const struct gpu *gpu, struct cause *cause)
{
    if (!gpu->uuid[0])
        return FAIL(cause, "the driver gives no UUID for the GPU at %s; check it with nvidia-smi",
                    gpu->bus);
    return inventory_can_open(config, gpu->minor) ||
           FAIL(cause,
                "this task cannot open /dev/nvidia%d (%s); ask for that GPU for the step, or "
                "have the admin check gpu_numbering",
                gpu->minor, gpu->uuid);
}

bool task_place(const struct config *config, const struct job *job,
                const struct placement *placement, struct task *task, struct cause *cause)
{
    struct launch launch = launch_detect(isatty(STDIN_FILENO));
    enum map map = placement->map;
    struct slots slots;
    cpu_set_t cpus;
    task->devices = unmapped_devices();
    task->has_no_gpu =
        task->devices && (!*task->devices || text_has_word("NoDevFiles -1", " ", task->devices));
    if (task->has_no_gpu)
        return FAIL(cause, "this task was given no GPU; ask for one for the step, as with --gres");
    if (!mapping_visible(job, task->devices, can_open, config, &slots, cause))
        return false;
    bool adds_load = placement->adds_load && job_has_several_gpus(job, slots.count);
    task->spread = count_step_gpus(&launch, slots.count);
    if (placement->gpu && !keep_named(job, placement->gpu, &slots, cause))
        return false;
    if (map == MAP_NUMA && sched_getaffinity(0, sizeof cpus, &cpus) == 0)
        mapping_keep_nearest(job, &cpus, &slots);

    task->rank = (int)smaller(launch.local_task, INT32_MAX - 1);
    task->ranks = (int)larger(launch.local_tasks, task->rank + 1);
    count_sharers(placement, &launch, slots.count, task);
    if (!has_rank_among_several(&launch)) {
        keep_working(job, &slots);
    } else if (map == MAP_BLOCK && !launch.knows_local_tasks) {
        return FAIL(cause, "--map block needs the number of ranks on the node, which this launcher "
                           "does not give; use --map cyclic");
    } else {
        int choice = mapping_choose(map, task->rank, task->ranks, slots.count, task->spread);
        slots = (struct slots){1, {slots.at[choice]}};
    }
    task->slot = slots.at[0];
    if (adds_load && !load_add(config, job, &slots, &task->slot, cause) && slots.count > 1)
        return FAIL(cause, "cannot tell the least loaded GPU: %s; or use --gpu N", cause->text);
    return is_usable(config, &job->gpus.at[task->slot], cause);
}

bool task_fits(const struct config *config, const struct task *task, struct cause *cause)
{
    return task->sharers <= config->max_clients ||
           FAIL(cause,
                "%d ranks would share one GPU, and MPS serves at most %d; use fewer ranks or "
                "more GPUs",
                task->sharers, config->max_clients);
}

void task_export_gpu(const struct task *task, const char *uuid, setter *set)
{
    set(UNMAPPED_VARIABLE, task->devices ? task->devices : ALL_DEVICES);
    container_set(set, DEVICES_VARIABLE, uuid);
    set(GPU_VARIABLE, uuid);
}

void task_export_daemon(const struct daemon *daemon, const char *runtime_dir, setter *set)
{
    container_set(set, PIPE_VARIABLE, daemon->pipe_directory);
    container_bind(set, runtime_dir);
    set(LOG_VARIABLE, daemon->log_directory);
    inherited_mark(set);
}

void task_export_no_daemon(setter *set)
{
    container_set(set, PIPE_VARIABLE, NO_DAEMON);
    inherited_mark(set);
}
