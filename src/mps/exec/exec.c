#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/integer.h"
#include "mps/commands.h"
#include "mps/control.h"
#include "mps/exec/inherited_env.h"
#include "mps/exec/rootless.h"
#include "mps/exec/task.h"
#include "mps/hooks/numbering.h"
#include "mps/hooks/policy.h"
#include "mps/system/inventory.h"
#include "mps/system/smi.h"
#include "mps/system/text.h"

enum { UNLIMITED = 0, SHARE = -1, STATUS_NOT_RUNNABLE = 126, STATUS_NOT_FOUND = 127 };

struct options {
    enum map map;
    int64_t thread_percentage, mebibytes;
};

static bool parse_map(const char *text, enum map *map, struct cause *cause)
{
    static const char *const names[] = {"cyclic", "block", "numa"};
    for (*map = MAP_CYCLIC; *map <= MAP_NUMA; (*map)++)
        if (!text || strcmp(text, names[*map]) == 0)
            return true;
    return FAIL(cause, "--map must be cyclic, block or numa, not '%.80s'", text);
}

static bool parse_threads(const char *text, int64_t *percentage, struct cause *cause)
{
    uint64_t number = 0;
    *percentage = text ? SHARE : UNLIMITED;
    if (!text || strcmp(text, "share") == 0)
        return true;
    if (!text_to_number(text, 100, &number) || number == 0)
        return FAIL(cause, "--threads must be share or a percentage from 1 to 100, not '%.80s'",
                    text);
    *percentage = (int64_t)number;
    return true;
}

static bool parse_memory(const char *text, int64_t *mebibytes, struct cause *cause)
{
    *mebibytes = text ? SHARE : UNLIMITED;
    if (!text || strcmp(text, "share") == 0)
        return true;
    char *unit = NULL;
    double size = strtod(text, &unit);
    bool is_plain = unit == text + strspn(text, "0123456789.");
    size *= text_has_word("G GB GiB", " ", unit) ? 1024 : text_has_word("M MB MiB", " ", unit);
    if (!is_plain || size < 1 || size > INT32_MAX)
        return FAIL(cause, "--memory must be share or a size such as 4G or 512M, not '%.80s'",
                    text);
    *mebibytes = (int64_t)size;
    return true;
}

/* Loads the hooks' record of this job. Unless MPS runs for it, `absence` says why not. */
static void load_site_job(const struct config *config, struct job *job, struct cause *absence)
{
    char name[JOB_NAME_SIZE];
    job_init(job, "", "");
    if (!job_take_name(NULL, name, absence))
        return;
    enum job_loading loading = job_load(job, config->runtime_dir, name, absence);
    if (loading == JOB_ABSENT) {
        cause_set(absence,
                  "there is no record of job %s in %s: it has no GPU on this node, or the "
                  "site's prolog did not run",
                  name, config->runtime_dir);
        job->shares_gpus = policy_task_shares_gpus(absence);
    } else if (loading == JOB_LOADED && job->account.uid != geteuid() && geteuid() != 0) {
        cause_set(absence, "job %s belongs to another user, uid %u", name, job->account.uid);
        job_init(job, "", "");
    } else if (loading == JOB_LOADED && job->phase == PHASE_STARTING) {
        cause_set(absence, "the start of MPS for job %s has not finished", name);
    } else if (loading == JOB_LOADED) {
        cause_set(absence, "MPS %s for job %s: %s",
                  job->phase == PHASE_SKIPPED ? "was not started" : "could not start", name,
                  job->reason.text);
    }
}

/* Without a record, the choice is among the node's GPUs, numbered as CUDA numbers equal cards. */
static bool offer_all_gpus(const struct config *config, struct job *job, struct cause *cause)
{
    struct gpu_list inventory;
    if (!inventory_read(config, &inventory, cause) ||
        !numbering_apply(NUMBERING_PCI, NULL, "", &inventory, &job->gpus, cause))
        return false;
    job->node_gpu_count = job->gpus.count;
    for (int i = 0; i < job->gpus.count; i++)
        job->node_minors[i] = job->gpus.at[i].minor;
    return true;
}

static bool site_daemon_answers(const struct config *config, const struct job *job, int slot,
                                struct cause *cause)
{
    /* A container may have the pipe directory and not the control program. */
    if (access(job->control_program, X_OK) == 0) {
        if (control_answers(job, slot, config->start_timeout, cause))
            return true;
    } else if (job_daemon_lives(job, slot)) {
        return true;
    } else {
        cause_set(cause, "its process is gone, and %s is missing", job->control_program);
    }
    return FAIL(cause, "the MPS daemon of job %s for %s does not answer: %s", job->name,
                job->gpus.at[slot].uuid, cause->text);
}

/* `cause` comes in as the reason why the site has no daemon, if it has none. */
static bool find_daemon(const struct config *config, const struct job *job, const struct task *task,
                        bool may_start, struct daemon *daemon, struct cause *cause)
{
    if (!task_fits(config, task, cause))
        return false;
    *daemon = job->daemons[task->slot];
    if (job->phase == PHASE_RUNNING && site_daemon_answers(config, job, task->slot, cause))
        return true;
    if (job->shares_gpus || !may_start)
        return false;
    return own_join(config, &job->gpus.at[task->slot], daemon, cause) ||
           FAIL(cause, "cannot start MPS: %s", cause->text);
}

static void set_variable(const char *name, const char *value)
{
    setenv(name, value, true);
}

static void unset_variable(const char *name)
{
    unsetenv(name);
}

static bool set_limits(const struct config *config, const struct options *options,
                       const struct task *task, const char *uuid, struct cause *cause)
{
    char text[UUID_SIZE + 32];
    int64_t percentage = options->thread_percentage, mebibytes = options->mebibytes;
    uint64_t total = 0;
    if ((percentage == SHARE || mebibytes == SHARE) && !task->knows_ranks)
        return FAIL(cause,
                    "a share needs the number of ranks on the node, which this launcher does "
                    "not give; give a figure");
    if (mebibytes == SHARE && text_starts_with(uuid, "MIG-"))
        return FAIL(cause, "--memory share cannot tell a MIG instance's memory; give a size");
    if (mebibytes == SHARE && !smi_memory_mebibytes(config, uuid, &total, cause))
        return FAIL(cause, "--memory share cannot tell the GPU's memory: %s; give a size",
                    cause->text);
    if (percentage != UNLIMITED) {
        TEXT_FORMAT(text, "%" PRId64,
                    percentage == SHARE ? divide_up(100, task->sharers) : percentage);
        heritage_set_limit(THREADS_VARIABLE, text);
    }
    if (mebibytes != UNLIMITED) {
        mebibytes = mebibytes == SHARE ? (int64_t)total / task->sharers : mebibytes;
        bool is_whole = mebibytes % 1024 == 0;
        TEXT_FORMAT(text, "%s=%" PRId64 "%s", uuid, is_whole ? mebibytes / 1024 : mebibytes,
                    is_whole ? "G" : "M");
        heritage_set_limit(MEMORY_VARIABLE, text);
    }
    return true;
}

/* Clients draw connections from one pool, two each by default. The driver may grant fewer than were
 * asked for, so this is no refusal. */
static void warn_of_connections(const struct config *config, const struct task *task)
{
    uint64_t each = 0;
    if (task->rank == 0 &&
        text_to_number(text_variable("CUDA_DEVICE_MAX_CONNECTIONS"), INT32_MAX, &each) &&
        (int64_t)each * task->sharers > 2 * (int64_t)config->max_clients)
        say(LOG_WARNING,
            "warning: with CUDA_DEVICE_MAX_CONNECTIONS=%" PRIu64 ", MPS may not serve %d ranks on "
            "one GPU; lower it if they fail with CUDA error 808 or 809",
            each, task->sharers);
}

enum attachment { ATTACHED, WITHOUT_MPS, REFUSED };

static enum attachment attach(const struct config *config, const struct request *request,
                              const struct options *options, struct cause *cause)
{
    struct job job;
    struct task task;
    struct daemon daemon;
    struct cause fault;
    load_site_job(config, &job, cause);
    if (job.phase != PHASE_RUNNING && !request->start && !request->optional) {
        if (!job.shares_gpus)
            cause_set(cause, "%s (with --start, the ranks start their own daemon)", cause->text);
        return WITHOUT_MPS;
    }
    if (job.gpus.count == 0 && !offer_all_gpus(config, &job, &fault)) {
        cause_set(cause, "%s, and %s", cause->text, fault.text);
        return WITHOUT_MPS;
    }
    if (!task_place(config, &job, options->map, &task, &fault)) {
        *cause = fault;
        return task.has_no_gpu ? WITHOUT_MPS : REFUSED;
    }
    const char *uuid = job.gpus.at[task.slot].uuid;
    bool has_daemon = find_daemon(config, &job, &task, request->start, &daemon, cause);
    /* Slurm's own gres/mps has set the devices for a daemon of the site's. */
    if (has_daemon || !job.shares_gpus) {
        unsetenv(PIPE_VARIABLE);
        task_export(&task, uuid, has_daemon ? &daemon : NULL, set_variable);
    }
    if (!has_daemon)
        return WITHOUT_MPS;
    warn_of_connections(config, &task);
    return set_limits(config, options, &task, uuid, cause) ? ATTACHED : REFUSED;
}

int command_exec(const struct request *request)
{
    struct options options;
    struct config config;
    struct cause cause;
    /* Keys that only newer hooks know are none of a task's business. */
    if (!parse_map(request->map, &options.map, &cause) ||
        !parse_threads(request->threads, &options.thread_percentage, &cause) ||
        !parse_memory(request->memory, &options.mebibytes, &cause) ||
        config_load(&config, request->config, &cause) > CONFIG_UNKNOWN_KEY) {
        say(LOG_ERR, "%s", cause.text);
        return STATUS_REFUSED;
    }
    heritage_drop_daemon(&config, unset_variable);
    heritage_drop_limits(unset_variable);
    enum attachment attachment = attach(&config, request, &options, &cause);
    if (attachment == WITHOUT_MPS && request->optional) {
        say(LOG_WARNING, "warning: running without MPS: %s", cause.text);
    } else if (attachment != ATTACHED) {
        say(LOG_ERR, "error: %s", cause.text);
        return STATUS_FAILED;
    }
    execvp(request->command[0], request->command);
    int error = errno;
    say(LOG_ERR, "cannot run %s: %s", request->command[0], strerror(error));
    return error == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_RUNNABLE;
}
