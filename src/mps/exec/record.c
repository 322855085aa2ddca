#include "mps/exec/record.h"

#include <stdlib.h>

#include "mps/control.h"
#include "mps/runtime.h"
#include "mps/system/text.h"

/* Components may share a node, but not a GPU. Slurm's own indices tell them apart. */
static bool has_step_gpu(const struct job *job)
{
    const char *indices = text_variable("SLURM_STEP_GPUS");
    return !indices || gpu_find_index(&job->gpus, (int)strtol(indices, NULL, 10)) != UNKNOWN;
}

/* Every task of a heterogeneous step has the leader's id, and a prolog has its component's. */
enum job_loading record_load(const struct config *config, const char *name, struct job *job,
                             struct cause *cause)
{
    enum job_loading loading = job_load(job, config->runtime_dir, name, cause);
    if (loading == JOB_UNREADABLE || (loading == JOB_LOADED && has_step_gpu(job)))
        return loading;
    /* A component without a GPU must not take those of another. */
    if (!text_variable("SLURM_STEP_GPUS") && !text_variable(DEVICES_VARIABLE))
        return loading;
    struct job_names names = runtime_list(config->runtime_dir);
    for (int i = 0; i < names.count; i++) {
        struct job other;
        if (job_load(&other, config->runtime_dir, names.at[i], &(struct cause){0}) != JOB_LOADED ||
            strcmp(other.leader, name) != 0)
            continue;
        /* One whose GPUs could not be told still has a reason to give. */
        if (has_step_gpu(&other) || (other.gpus.count == 0 && loading == JOB_ABSENT)) {
            *job = other;
            loading = JOB_LOADED;
        }
    }
    free(names.at);
    return loading;
}
