#include <stdlib.h>
#include <unistd.h>

#include "mps/commands.h"
#include "mps/control.h"
#include "mps/daemons.h"
#include "mps/hooks/account.h"
#include "mps/hooks/drain.h"
#include "mps/hooks/last_run.h"
#include "mps/hooks/numbering.h"
#include "mps/hooks/policy.h"
#include "mps/hooks/stale_jobs.h"
#include "mps/hooks/watchdog.h"
#include "mps/logs.h"
#include "mps/runtime.h"
#include "mps/system/inventory.h"
#include "mps/system/programs.h"
#include "mps/system/text.h"
#include "mps/system/trust.h"
#include "mps/teardown.h"

static bool take_uid(const char *given, uid_t *uid, struct cause *cause)
{
    uint64_t number = 0;
    const char *text = given ? given : text_variable("SLURM_JOB_UID");
    if (!text)
        return FAIL(cause, "no user: give --uid, or set SLURM_JOB_UID as Slurm's prolog does");
    if (!text_to_number(text, UINT32_MAX - 1, &number))
        return FAIL(cause, "the uid must be a number, not '%.80s'", text);
    *uid = (uid_t)number;
    return geteuid() == 0 || *uid == geteuid() ||
           FAIL(cause, "only root can start MPS for another user; see exec --start");
}

static void decide(struct job *job, enum phase phase, const struct cause *reason)
{
    job->phase = phase;
    job->reason = *reason;
}

/* Finds the GPUs and clears them. Leaves the phase at starting if the job is to get MPS. */
static void plan(const struct config *config, const char *gpus, const char *hints, struct job *job)
{
    struct cause cause;
    if (!numbering_resolve(config, gpus, hints, job, &cause))
        decide(job, PHASE_FAILED, &cause);
    if (!policy_wants_mps(config->mode, getenv("SLURM_JOB_COMMENT"),
                          getenv("SLURM_JOB_CONSTRAINTS"), &cause))
        decide(job, PHASE_SKIPPED, &cause);
    enum sharing sharing = policy_sharing(config, job, &cause);
    job->shares_gpus = sharing != SHARING_NONE;
    if (sharing == SHARING_CERTAIN)
        decide(job, PHASE_SKIPPED, &cause);
    else if (sharing == SHARING_UNKNOWN && job->phase == PHASE_STARTING)
        decide(job, PHASE_FAILED, &cause);

    enum sweep_result swept = sweep_for(config, job, &cause);
    job->shares_gpus |= swept == SWEEP_IN_USE;
    if (swept != SWEEP_CLEAR && job->phase == PHASE_STARTING)
        decide(job, swept == SWEEP_IN_USE ? PHASE_SKIPPED : PHASE_FAILED, &cause);
}

/* A failure here is a mistake in the site's set-up, unless the program is only missing. */
static enum status equip(const struct config *config, struct job *job)
{
    struct cause cause;
    struct account *account = &job->account;
    enum lookup lookup = program_find_control(config, job->control_program, &cause);
    if (lookup == PROGRAM_FOUND &&
        (geteuid() != 0 || (account_daemon_group(config, &account->gid, &cause) &&
                            account_is_outsider(account->uid, account->gid, &cause)))) {
        account->device_group = inventory_device_group(config, &job->gpus);
        return STATUS_OK;
    }
    job->control_program[0] = '\0';
    decide(job, PHASE_FAILED, &cause);
    return lookup == PROGRAM_MISSING ? STATUS_OK : STATUS_REFUSED;
}

/* Also after a failure to plan, even to find the GPUs: it must not cost a running job its daemons.
 */
static bool is_same_run(const struct job *job, const struct job *earlier)
{
    bool same = job->phase != PHASE_SKIPPED && job->account.uid == earlier->account.uid &&
                job->restarts == earlier->restarts &&
                (job->gpus.count == earlier->gpus.count || job->gpus.count == 0);
    for (int slot = 0; slot < job->gpus.count && same; slot++)
        same = strcmp(job->gpus.at[slot].uuid, earlier->gpus.at[slot].uuid) == 0;
    return same;
}

/* A GPU that is shared, or may be, never drains the node. */
static bool failure_drains(const struct config *config, const struct job *job)
{
    return config->drains_on_failure && job->phase != PHASE_SKIPPED && !job->shares_gpus;
}

static void undo(const struct config *config, struct job *job, const struct cause *cause)
{
    struct troubles troubles = {0};
    struct cause unwanted;
    troubles_add(&troubles, "%s", cause->text);
    teardown_daemons(config, job, &troubles);
    logs_keep(config, job, troubles.list.text, failure_drains(config, job) || troubles.gpu_is_held);
    decide(job, PHASE_FAILED, cause);
    /* While a process survives, the tag stays in the state for the epilog. */
    if (!troubles.gpu_is_held) {
        runtime_remove(job, &unwanted);
        job->tag = 0;
        memset(job->daemons, 0, sizeof job->daemons);
    }
}

/* False if the outcome could not be recorded. */
static bool start_locked(const struct config *config, struct job *job, struct cause *cause)
{
    struct job earlier;
    enum job_loading loading = job_load(&earlier, config->runtime_dir, job->name, cause);
    if (loading == JOB_UNREADABLE)
        return false;
    if (loading == JOB_LOADED && is_same_run(job, &earlier) &&
        daemons_all_answer(config, &earlier)) {
        if (job->phase == PHASE_FAILED)
            say(LOG_WARNING, "job %s: keeping its daemons, although %s", job->name,
                job->reason.text);
        *job = earlier;
        return true;
    }
    if (!sweep_job(config, &earlier, "it was started again without a stop", cause))
        return false;
    if (job->phase == PHASE_STARTING && !daemons_start(config, job, cause))
        undo(config, job, cause);
    return job->phase == PHASE_RUNNING || job_save(job, cause);
}

static void report(const struct job *job)
{
    if (job->phase == PHASE_RUNNING)
        say(LOG_INFO, "job %s: MPS runs for uid %u on %d GPU%s", job->name, job->account.uid,
            job->gpus.count, job->gpus.count == 1 ? "" : "s");
    else if (job->phase == PHASE_SKIPPED)
        say(LOG_INFO, "job %s: no MPS: %s", job->name, job->reason.text);
    else
        say(LOG_ERR, "job %s: MPS could not start: %s", job->name, job->reason.text);
}

/* `fault` is the config's, or NULL. The job is then recorded without daemons, so that its user is
 * told the cause. */
static int start(const struct config *config, const struct cause *fault, const char *gpus,
                 const char *hints, struct job *job)
{
    struct cause cause;
    struct job_lock lock;
    plan(config, gpus, hints, job);
    if (fault && job->phase != PHASE_SKIPPED)
        decide(job, PHASE_FAILED, fault);
    bool may_drain = !fault && failure_drains(config, job);
    if (may_drain)
        hook_drain_at_limit(config, job->name);
    enum status status = fault ? STATUS_REFUSED : STATUS_OK;
    if (job->phase == PHASE_STARTING)
        status = equip(config, job);
    if (runtime_lock(&lock, config->runtime_dir, job->name, config_longest_operation(config),
                     &cause)) {
        if (!start_locked(config, job, &cause))
            decide(job, PHASE_FAILED, &cause);
        runtime_unlock(&lock);
    } else {
        decide(job, PHASE_FAILED, &cause);
    }
    report(job);
    if (!may_drain || job->phase != PHASE_FAILED)
        return (int)status;
    drain_with_reason(config, job->name, job->reason.text);
    return STATUS_FAILED;
}

int command_start(const struct request *request)
{
    const char *gpus = request->gpus ? request->gpus : text_variable("SLURM_JOB_GPUS");
    char name[JOB_NAME_SIZE];
    struct config config;
    struct cause cause, fault;
    struct job job;
    uid_t uid = 0;
    hook_begin();
    if (!job_take_name(request->job, name, &cause))
        goto refuse;
    enum config_result loaded = config_load(&config, request->config, &fault);
    if (loaded != CONFIG_REFUSED)
        last_run_record(&config, HOOK_PROLOG, request->job != NULL);
    if (!gpus || !*gpus || strcmp(gpus, "NoDevFiles") == 0)
        return STATUS_OK;
    if (!take_uid(request->uid, &uid, &cause) || !numbering_check_list(gpus, &cause))
        goto refuse;
    if (loaded != CONFIG_GOOD)
        say(LOG_ERR, "start: %s", fault.text);
    if (loaded == CONFIG_REFUSED)
        return STATUS_REFUSED;
    hook_limit_time(3 * config_longest_operation(&config));
    if (!trust_make_directory(config.runtime_dir, &cause)) {
        cause_set(&cause, "refusing runtime_dir: %s", cause.text);
        goto refuse;
    }
    job_init(&job, config.runtime_dir, name);
    job.account = (struct account){.uid = uid, .gid = getegid()};
    text_to_number(text_variable("SLURM_JOB_RESTART_COUNT"), UINT64_MAX, &job.restarts);
    if (text_variable("SLURM_HET_JOB_ID"))
        job_take_name(text_variable("SLURM_HET_JOB_ID"), job.leader, &cause);
    return start(&config, loaded == CONFIG_GOOD ? NULL : &fault, gpus,
                 request->gpus ? NULL : text_variable(DEVICES_VARIABLE), &job);

refuse:
    say(LOG_ERR, "start: %s", cause.text);
    return STATUS_REFUSED;
}
