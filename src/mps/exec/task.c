#include "mps/exec/task.h"

#include <stdlib.h>

#include "common/integer.h"
#include "common/launch.h"
#include "mps/control.h"
#include "mps/exec/inherited_env.h"
#include "mps/system/inventory.h"
#include "mps/system/text.h"

#define GPU_VARIABLE "GPUSOLVE_MPS_GPU"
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

/* With per-task binding, the other tasks see other GPUs of the step. */
static int count_step_gpus(const struct launch *launch, int visible)
{
    const char *binding = text_variable("SLURMD_TRES_BIND");
    binding = binding ? binding : text_variable("SLURM_TRES_BIND");
    uint64_t count = 0;
    if (launch->in_slurm_step && binding && strstr(binding, "gpu"))
        text_to_number(text_variable("SLURM_GPUS_ON_NODE"), MOST_GPUS, &count);
    return (int)larger((int64_t)count, visible);
}

bool task_place(const struct config *config, const struct job *job, enum map map, struct task *task,
                struct cause *cause)
{
    struct launch launch = launch_detect(false);
    struct slots slots;
    cpu_set_t cpus;
    task->devices = unmapped_devices();
    task->has_no_gpu =
        task->devices && (!*task->devices || text_has_word("NoDevFiles -1", " ", task->devices));
    if (task->has_no_gpu)
        return FAIL(cause, "this task was given no GPU; ask for one for the step, as with --gres");
    if (!mapping_visible(job, task->devices, can_open, config, &slots, cause))
        return false;
    task->spread = count_step_gpus(&launch, slots.count);
    if (map == MAP_NUMA && sched_getaffinity(0, sizeof cpus, &cpus) == 0)
        mapping_keep_nearest(job, &cpus, &slots);

    int rank = (int)smaller(launch.local_task, INT32_MAX - 1);
    task->rank = rank;
    task->knows_ranks = rank < launch.local_tasks;
    task->ranks = (int)larger(launch.local_tasks, rank + 1);
    if (map == MAP_BLOCK && !task->knows_ranks)
        return FAIL(cause, "--map block needs the number of ranks on the node, which this launcher "
                           "does not give; use --map cyclic");
    task->slot = slots.at[mapping_choose(map, rank, task->ranks, slots.count, task->spread)];
    task->sharers = mapping_sharers(map, rank, task->ranks, slots.count, task->spread);
    const struct gpu *gpu = &job->gpus.at[task->slot];
    if (!gpu->uuid[0])
        return FAIL(cause, "the driver gives no UUID for the GPU at %s; check it with nvidia-smi",
                    gpu->bus);
    return inventory_can_open(config, gpu->minor) ||
           FAIL(cause,
                "this task cannot open /dev/nvidia%d (%s); ask for that GPU for the step, or "
                "have the admin check gpu_numbering",
                gpu->minor, gpu->uuid);
}

bool task_fits(const struct config *config, const struct task *task, struct cause *cause)
{
    return task->sharers <= config->max_clients ||
           FAIL(cause,
                "%d ranks would share one GPU, and MPS serves at most %d; use fewer ranks or "
                "more GPUs",
                task->sharers, config->max_clients);
}

void task_export(const struct task *task, const char *uuid, const struct daemon *daemon,
                 void (*set)(const char *name, const char *value))
{
    set(UNMAPPED_VARIABLE, task->devices ? task->devices : ALL_DEVICES);
    set(DEVICES_VARIABLE, uuid);
    set(GPU_VARIABLE, uuid);
    if (daemon) {
        set(PIPE_VARIABLE, daemon->pipe_directory);
        set(LOG_VARIABLE, daemon->log_directory);
        heritage_mark(set);
    }
}
