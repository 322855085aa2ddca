#include "mps/neighbours.h"

#include <stdlib.h>

#include "mps/runtime.h"
#include "mps/system/slurm.h"
#include "mps/system/text.h"

/* False unless it is a slurmstepd. That has root's uid, which no user can give a process of the
 * same title. */
static bool name_job_of_step(const struct process *process, char name[JOB_NAME_SIZE])
{
    static const char prefix[] = "slurmstepd: [";
    if (process->uid != 0 || !text_starts_with(process->name, "slurmstepd"))
        return false;
    char *title = process_get_title(process);
    const char *id = title && text_starts_with(title, prefix) ? title + strlen(prefix) : "";
    int length = (int)strspn(id, "0123456789");
    bool ok = length > 0 && text_format(name, JOB_NAME_SIZE, "%.*s", length, id);
    free(title);
    return ok;
}

bool neighbour_has_step(const char *name)
{
    char owner[JOB_NAME_SIZE];
    struct process_list list;
    bool found = false;
    process_list_group(0, &list);
    for (int i = 0; i < list.count && !found; i++)
        found = name_job_of_step(&list.at[i], owner) && strcmp(owner, name) == 0;
    free(list.at);
    return found;
}

/* The ids of the live jobs that the filters leave, to be freed; NULL if Slurm does not answer. */
static char *list_live_jobs(const struct config *config, const char *filter, const char *or_null)
{
    const char *arguments[] = {
        "squeue",      "--all", "--noheader", "--states=CONFIGURING,RUNNING,SUSPENDED,STOPPED",
        "--format=%A", filter,  or_null,      NULL};
    return slurm_run(config, arguments, config->start_timeout, &(struct cause){0});
}

bool neighbour_is_live(const struct config *config, const char *name)
{
    char filter[JOB_NAME_SIZE + 8];
    if (neighbour_has_step(name))
        return true;
    TEXT_FORMAT(filter, "--jobs=%s", name);
    char *ids = list_live_jobs(config, filter, NULL);
    bool is_live = text_has_word(ids, "\n", name);
    free(ids);
    return is_live;
}

bool neighbour_overlaps(const struct job *job, const struct job *other)
{
    for (int slot = 0; slot < job->gpus.count; slot++)
        if (gpu_find(&other->gpus, job->gpus.at[slot].uuid) != UNKNOWN)
            return true;
    return false;
}

static bool user_has_recorded_job(const struct config *config, const struct job *job)
{
    struct job_names names = runtime_list(config->runtime_dir);
    bool found = false;
    for (int i = 0; i < names.count && !found; i++) {
        struct job other;
        found =
            strcmp(names.at[i], job->name) != 0 &&
            job_load(&other, config->runtime_dir, names.at[i], &(struct cause){0}) == JOB_LOADED &&
            other.account.uid == job->account.uid && neighbour_has_step(other.name);
    }
    free(names.at);
    return found;
}

/* A job without a GPU has no record. */
static bool user_has_listed_job(const struct config *config, const struct job *job)
{
    char user[32], node[PATH_SIZE];
    TEXT_FORMAT(user, "--user=%u", job->account.uid);
    TEXT_FORMAT(node, "--nodelist=%s", slurm_node_name() ? slurm_node_name() : "localhost");
    char *ids = list_live_jobs(config, user, node);
    bool found = false;
    for (char *rest = ids; rest && !found;) {
        const char *id = strsep(&rest, "\n");
        found = text_to_number(id, UINT64_MAX, &(uint64_t){0}) && strcmp(id, job->name) != 0;
    }
    free(ids);
    return found;
}

bool neighbour_may_own(const struct config *config, const struct job *job,
                       const struct process *process)
{
    char name[JOB_NAME_SIZE], claimed[JOB_NAME_SIZE];
    for (struct process ancestor = *process; process_read_parent(&ancestor);)
        if (name_job_of_step(&ancestor, name))
            return strcmp(name, job->name) != 0;
    /* An orphan, or what a shell of salloc or ssh started. A heterogeneous job's tasks all name its
     * leader. */
    if (process_get_variable(process, "SLURM_JOB_ID", claimed, sizeof claimed) &&
        job_take_name(claimed, name, &(struct cause){0}))
        return strcmp(name, job->name) != 0 && strcmp(name, job->leader) != 0 &&
               neighbour_is_live(config, name);
    return user_has_recorded_job(config, job) || user_has_listed_job(config, job);
}
