#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "mps/commands.h"
#include "mps/hooks/drain.h"
#include "mps/hooks/health.h"
#include "mps/hooks/last_run.h"
#include "mps/hooks/watchdog.h"
#include "mps/logs.h"
#include "mps/runtime.h"
#include "mps/system/text.h"
#include "mps/system/trust.h"
#include "mps/teardown.h"

/* Newer Slurms give the epilog a wait status here. */
static bool job_failed(void)
{
    const char *code = text_variable("SLURM_JOB_EXIT_CODE");
    return code && strcmp(code, "0") != 0;
}

/* They hold nothing, but an init that reaps none will run out of pids. */
static void mention_zombies(const struct job *job)
{
    struct process_list list;
    job_list_processes(job, &list);
    for (int i = 0; i < list.count; i++)
        if (!list.at[i].is_alive)
            say(LOG_INFO, "job %s: process %d is a zombie that its parent %d has yet to reap",
                job->name, list.at[i].pid, list.at[i].parent);
    free(list.at);
}

static enum status stop_daemons(const struct config *config, const struct job *job,
                                struct troubles *troubles)
{
    struct cause cause;
    hook_drain_at_limit(config, job->name);
    if (job->phase == PHASE_STARTING)
        troubles_add(troubles, "its start did not finish");
    /* Looked at first, since a forced stop makes servers fail too. */
    if (logs_show_failed_server(job))
        troubles_add(troubles, "an MPS server failed");
    teardown_job(config, job, troubles);
    enum health health = health_check(config, &cause);
    if (health == HEALTH_BAD)
        troubles_add(troubles, "%s", cause.text);
    else if (health != HEALTH_GOOD)
        say(health == HEALTH_UNCHECKED ? LOG_INFO : LOG_ERR, "job %s: health not checked: %s",
            job->name, cause.text);
    mention_zombies(job);

    bool drains = troubles->gpu_is_held || health == HEALTH_BAD;
    if (troubles->list.text[0]) {
        say(drains ? LOG_ERR : LOG_WARNING, "job %s: %s", job->name, troubles->list.text);
        logs_keep(config, job, troubles->list.text, drains);
    } else if (job_failed()) {
        logs_keep(config, job, "the job failed", false);
    }
    if (drains) {
        drain_with_reason(config, job->name,
                          troubles->gpu_is_held ? troubles->holder.text : cause.text);
        return STATUS_FAILED;
    }
    say(LOG_INFO, "job %s: MPS has stopped", job->name);
    return health == HEALTH_MISCONFIGURED ? STATUS_REFUSED : STATUS_OK;
}

static enum status stop_locked(const struct config *config, const char *name)
{
    struct job job;
    struct cause cause;
    struct troubles troubles = {0};
    if (job_load(&job, config->runtime_dir, name, &cause) == JOB_UNREADABLE) {
        say(LOG_ERR, "job %s: %s", name, cause.text);
        return STATUS_REFUSED;
    }
    enum status status = job_has_daemons(&job) ? stop_daemons(config, &job, &troubles) : STATUS_OK;
    if (!troubles.gpu_is_held && !runtime_remove(&job, &cause))
        say(LOG_WARNING, "job %s: %s", name, cause.text);
    return status;
}

static enum status stop(const struct config *config, const char *name)
{
    struct cause cause;
    struct job_lock lock;
    struct stat directory;
    if (stat(config->runtime_dir, &directory) != 0 && errno == ENOENT)
        return STATUS_OK;
    if (!trust_path(config->runtime_dir, geteuid(), &cause)) {
        say(LOG_ERR, "stop: refusing runtime_dir: %s", cause.text);
        return STATUS_REFUSED;
    }
    if (directory.st_uid != geteuid()) {
        say(LOG_ERR, "stop: only root can stop the jobs in %s", config->runtime_dir);
        return STATUS_REFUSED;
    }
    double patience = config_longest_operation(config);
    if (!runtime_lock(&lock, config->runtime_dir, name, patience, &cause)) {
        /* With no room for a lock, a job that has nothing to stop must still not drain the node. */
        struct job job;
        struct cause unwanted;
        job_load(&job, config->runtime_dir, name, &unwanted);
        say(LOG_ERR, "job %s: %s", name, cause.text);
        if (!job_has_daemons(&job))
            return STATUS_OK;
        drain_with_reason(config, name, cause.text);
        return STATUS_FAILED;
    }
    enum status status = stop_locked(config, name);
    runtime_unlock(&lock);
    return status;
}

int command_stop(const struct request *request)
{
    char name[JOB_NAME_SIZE];
    struct config config;
    struct cause cause;
    hook_begin();
    enum config_result loaded = job_take_name(request->job, name, &cause)
                                    ? config_load(&config, request->config, &cause)
                                    : CONFIG_REFUSED;
    if (loaded != CONFIG_GOOD)
        say(LOG_ERR, "stop: %s", cause.text);
    if (loaded == CONFIG_REFUSED)
        return STATUS_REFUSED;
    last_run_record(&config, HOOK_EPILOG, request->job != NULL);
    /* A slip in the config while jobs run must not leave their daemons behind. */
    hook_limit_time(2 * config_longest_operation(&config));
    enum status status = stop(&config, name);
    return status == STATUS_OK && loaded != CONFIG_GOOD ? STATUS_REFUSED : (int)status;
}
