#include "mps/neighbours.h"

#include <stdlib.h>

#include "mps/runtime.h"
#include "mps/system/text.h"

/* A slurmstepd has root's uid and gid, which no user can give a process of the same title. */
bool neighbour_has_step(const char *name)
{
    char title[64];
    struct process_list list;
    bool found = false;
    TEXT_FORMAT(title, "slurmstepd: [%s.", name);
    process_list_group(0, &list);
    for (int i = 0; i < list.count && !found; i++)
        found = list.at[i].uid == 0 && text_starts_with(list.at[i].name, "slurmstepd") &&
                process_is_titled(&list.at[i], title);
    free(list.at);
    return found;
}

bool neighbour_overlaps(const struct job *job, const struct job *other)
{
    for (int slot = 0; slot < job->gpus.count; slot++)
        if (gpu_find(&other->gpus, job->gpus.at[slot].uuid) != UNKNOWN)
            return true;
    return false;
}

void neighbours_mark_shared(const struct config *config, const struct job *job,
                            bool is_shared[MOST_GPUS])
{
    struct job_names names = runtime_list(config->runtime_dir);
    for (int i = 0; i < names.count; i++) {
        struct job other;
        struct cause unwanted;
        if (strcmp(names.at[i], job->name) == 0 ||
            job_load(&other, config->runtime_dir, names.at[i], &unwanted) != JOB_LOADED ||
            other.account.uid != job->account.uid || !neighbour_overlaps(job, &other) ||
            !neighbour_has_step(other.name))
            continue;
        for (int slot = 0; slot < job->gpus.count; slot++)
            is_shared[slot] |= gpu_find(&other.gpus, job->gpus.at[slot].uuid) != UNKNOWN;
    }
    free(names.at);
}
