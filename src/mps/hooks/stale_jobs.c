#include "mps/hooks/stale_jobs.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

#include "mps/logs.h"
#include "mps/neighbours.h"
#include "mps/runtime.h"
#include "mps/system/text.h"
#include "mps/teardown.h"

enum { DAY = 24 * 60 * 60 };

bool sweep_job(const struct config *config, const struct job *job, const char *why,
               struct cause *cause)
{
    if (job_has_daemons(job)) {
        struct troubles troubles = {0};
        troubles_add(&troubles, "%s", why);
        teardown_job(config, job, &troubles);
        say(LOG_WARNING, "job %s: %s", job->name, troubles.list.text);
        logs_keep(config, job, troubles.list.text, troubles.gpu_is_held);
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
        return is_old && !neighbour_has_step(name) ? RUBBISH : LEAVE;
    }
    if (!neighbour_overlaps(job, other) || (job->shares_gpus && other->shares_gpus))
        return LEAVE;
    return neighbour_has_step(name) ? IN_USE : STALE;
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
