#include "mps/sweep.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

#include "mps/logs.h"
#include "mps/runtime.h"
#include "mps/teardown.h"
#include "mps/text.h"

enum { DAY = 24 * 60 * 60 };

/* A slurmstepd has root's uid and gid, which no user can give a process of the same title. */
bool sweep_job_has_step(const char *name)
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

static bool overlaps(const struct job *job, const struct job *other)
{
    for (int slot = 0; slot < job->gpus.count; slot++)
        if (gpu_find(&other->gpus, job->gpus.at[slot].uuid) != UNKNOWN)
            return true;
    return false;
}

void sweep_unshared_gpus(const struct config *config, const struct job *job,
                         struct gpu_list *unshared)
{
    struct job_names names = runtime_list(config->runtime_dir);
    *unshared = job->gpus;
    for (int i = 0; i < names.count; i++) {
        struct job other;
        struct cause unwanted;
        if (strcmp(names.at[i], job->name) == 0 ||
            job_load(&other, config->runtime_dir, names.at[i], &unwanted) != JOB_LOADED ||
            other.account.uid != job->account.uid || !overlaps(job, &other) ||
            !sweep_job_has_step(other.name))
            continue;
        for (int slot = unshared->count - 1; slot >= 0; slot--)
            if (gpu_find(&other.gpus, unshared->at[slot].uuid) != UNKNOWN)
                unshared->at[slot] = unshared->at[--unshared->count];
    }
    free(names.at);
}

bool sweep_job(const struct config *config, const struct job *job, const char *why,
               struct cause *cause)
{
    if (job_has_daemons(job)) {
        struct troubles troubles = {0};
        struct gpu_list unshared;
        troubles_add(&troubles, "%s", why);
        sweep_unshared_gpus(config, job, &unshared);
        teardown_job(config, job, &unshared, &troubles);
        say(LOG_WARNING, "job %s: %s", job->name, troubles.list.text);
        logs_keep(config, job, troubles.list.text);
        if (troubles.gpu_is_held)
            return FAIL(cause, "job %s: %s", job->name, troubles.list.text);
    }
    return runtime_remove(job, cause);
}

enum verdict { LEAVE, IN_USE, RUBBISH, STALE };

static enum verdict judge(const struct config *config, const struct job *job, const char *name,
                          struct job *other)
{
    struct cause unwanted;
    struct stat status;
    enum job_loading loading = job_load(other, config->runtime_dir, name, &unwanted);
    if (loading != JOB_LOADED)
        return loading == JOB_ABSENT ? RUBBISH : LEAVE;
    if (other->gpus.count == 0) {
        bool is_old = stat(other->directory, &status) == 0 && time(NULL) - status.st_mtime > DAY;
        return is_old && !sweep_job_has_step(name) ? RUBBISH : LEAVE;
    }
    if (!overlaps(job, other) || (job->shares_gpus && other->shares_gpus))
        return LEAVE;
    return sweep_job_has_step(name) ? IN_USE : STALE;
}

static enum sweep_result sweep_one(const struct config *config, const struct job *job,
                                   const char *name, struct cause *cause)
{
    struct job other;
    struct job_lock lock;
    enum verdict verdict = judge(config, job, name, &other);
    bool ok = true;
    if (verdict == RUBBISH || verdict == STALE) {
        /* What looks like rubbish may be a start that has not saved its state yet. */
        double patience = verdict == STALE ? config_longest_operation(config) : 0;
        if (!runtime_lock(&lock, config->runtime_dir, name, patience, cause))
            return verdict == STALE ? SWEEP_FAILED : SWEEP_CLEAR;
        verdict = judge(config, job, name, &other);
        char why[80];
        TEXT_FORMAT(why, "its epilog was lost, and job %s swept it", job->name);
        if (verdict == RUBBISH || verdict == STALE)
            ok = sweep_job(config, &other, why, cause) || verdict == RUBBISH;
        runtime_unlock(&lock);
    }
    if (verdict != IN_USE)
        return ok ? SWEEP_CLEAR : SWEEP_FAILED;
    cause_set(cause, "the GPU is shared with job %s, which is still running", name);
    return SWEEP_IN_USE;
}

enum sweep_result sweep_for(const struct config *config, const struct job *job, struct cause *cause)
{
    enum sweep_result worst = SWEEP_CLEAR;
    struct job_names names = runtime_list(config->runtime_dir);
    for (int i = 0; i < names.count; i++) {
        struct cause own_cause;
        enum sweep_result result = strcmp(names.at[i], job->name) == 0
                                       ? SWEEP_CLEAR
                                       : sweep_one(config, job, names.at[i], &own_cause);
        if (result > worst) {
            worst = result;
            *cause = own_cause;
        }
    }
    free(names.at);
    return worst;
}
