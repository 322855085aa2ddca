#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/integer.h"
#include "mps/commands.h"
#include "mps/control.h"
#include "mps/exec/inherited_env.h"
#include "mps/exec/record.h"
#include "mps/exec/rootless.h"
#include "mps/exec/task.h"
#include "mps/hooks/numbering.h"
#include "mps/hooks/policy.h"
#include "mps/system/identity.h"
#include "mps/system/inventory.h"
#include "mps/system/smi.h"
#include "mps/system/text.h"

enum { UNLIMITED = 0, SHARE = -1, STATUS_NOT_RUNNABLE = 126, STATUS_NOT_FOUND = 127 };

struct options {
    struct placement placement;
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

static bool parse_options(const struct request *request, struct options *options,
                          struct cause *cause)
{
    uint64_t number = 0;
    if (request->gpu && request->map)
        return FAIL(cause, "--gpu picks the GPU, so --map has nothing to do");
    if (request->gpu && !text_to_number(request->gpu, INT32_MAX, &number) &&
        !gpu_is_uuid(request->gpu))
        return FAIL(cause, "--gpu must be a number or the start of a UUID, not '%.80s'",
                    request->gpu);
    number = 0;
    if (request->per_gpu && (!text_to_number(request->per_gpu, INT32_MAX, &number) || number == 0))
        return FAIL(cause, "--per-gpu must be a number from 1, not '%.80s'", request->per_gpu);
    options->placement =
        (struct placement){.gpu = request->gpu, .sharers = (int)number, .adds_load = true};
    return parse_map(request->map, &options->placement.map, cause) &&
           parse_threads(request->threads, &options->thread_percentage, cause) &&
           parse_memory(request->memory, &options->mebibytes, cause);
}

static void explain_no_record(const struct config *config, const char *name, struct cause *absence)
{
    const char *devices = text_variable(DEVICES_VARIABLE);
    bool has_gpu = devices && strcmp(devices, "NoDevFiles") != 0;
    cause_set(absence,
              "there is no record of job %s in %s: %sthe site's prolog did not run or refused its "
              "config, or a container hides that directory",
              name, config->runtime_dir, has_gpu ? "" : "it has no GPU on this node, ");
}

/* Loads the hooks' record of this job, or leaves the job without a name. Unless MPS runs for it,
 * `absence` says why not. */
static void load_site_job(const struct config *config, struct job *job, struct cause *absence)
{
    char name[JOB_NAME_SIZE];
    job_init(job, "", "");
    if (!job_take_name(NULL, name, absence))
        return;
    enum job_loading loading = record_load(config, name, job, absence);
    if (loading == JOB_ABSENT) {
        explain_no_record(config, name, absence);
        job_init(job, "", "");
        job->shares_gpus = policy_task_shares_gpus(absence);
    } else if (loading == JOB_UNREADABLE) {
        job_init(job, "", "");
    } else if (!job_is_callers(job)) {
        cause_set(absence, "job %s belongs to another user, uid %u", name, job->account.uid);
        job_init(job, "", "");
    } else if (job->phase == PHASE_STARTING) {
        cause_set(absence, "the start of MPS for job %s has not finished", name);
    } else {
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
        !numbering_apply(NUMBERING_PCI, &inventory, &job->gpus, cause))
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
    } else if (control_daemon_exists(job, slot)) {
        return true;
    } else {
        cause_set(cause, "its process is gone, and %s is missing", job->control_program);
    }
    return FAIL(cause, "the MPS daemon of job %s for %s does not answer: %s", job->name,
                job->gpus.at[slot].uuid, cause->text);
}

static void set_variable(const char *name, const char *value)
{
    if (value)
        setenv(name, value, true);
    else
        unsetenv(name);
}

static bool set_limits(const struct config *config, const struct options *options,
                       const struct task *task, const char *uuid, struct cause *cause)
{
    char text[UUID_SIZE + 32];
    int64_t percentage = options->thread_percentage, mebibytes = options->mebibytes;
    uint64_t total = 0;
    if (mebibytes == SHARE && text_starts_with(uuid, "MIG-"))
        return FAIL(cause, "--memory share cannot tell a MIG instance's memory; give a size");
    if ((percentage == SHARE || mebibytes == SHARE) && task->doubt)
        return FAIL(cause,
                    "cannot work out a share, since %s; say how many processes share a GPU with "
                    "--per-gpu N",
                    task->doubt);
    if (mebibytes == SHARE && !smi_memory_mebibytes(config, uuid, &total, cause))
        return FAIL(cause, "--memory share cannot tell the GPU's memory: %s; give a size",
                    cause->text);
    if (percentage != UNLIMITED) {
        TEXT_FORMAT(text, "%" PRId64,
                    percentage == SHARE ? divide_up(100, task->sharers) : percentage);
        inherited_set_limit(set_variable, THREADS_VARIABLE, text);
    }
    if (mebibytes != UNLIMITED) {
        mebibytes = mebibytes == SHARE ? (int64_t)total / task->sharers : mebibytes;
        bool is_whole = mebibytes % 1024 == 0;
        TEXT_FORMAT(text, "%s=%" PRId64 "%s", uuid, is_whole ? mebibytes / 1024 : mebibytes,
                    is_whole ? "G" : "M");
        inherited_set_limit(set_variable, MEMORY_VARIABLE, text);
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

/* UNAVAILABLE is an error without --optional. SWITCHED_OFF is the site's or the job's wish, to
 * which --start gives way. */
enum attachment { ATTACHED, UNAVAILABLE, SWITCHED_OFF, REFUSED };

struct site {
    struct config config;
    const char *fault; /* a bad line of the config, or NULL */
    struct job job;
};

/* `cause` comes in as the reason why the site has no daemon. */
static enum attachment start_own_daemon(const struct site *site, const struct gpu *gpu,
                                        struct cause *cause)
{
    char runtime_dir[PATH_SIZE];
    struct daemon daemon;
    /* The line may be the one that was meant to turn MPS off. */
    if (site->fault) {
        cause_set(cause, "%s", site->fault);
        return SWITCHED_OFF;
    }
    if (!rootless_has_daemon(gpu) &&
        !policy_lets_ranks_start(&site->config, site->job.name[0] ? &site->job : NULL, cause))
        return SWITCHED_OFF;
    if (site->job.shares_gpus)
        return UNAVAILABLE;
    if (!rootless_join(&site->config, gpu, &daemon, cause) || !rootless_runtime_dir(runtime_dir)) {
        cause_set(cause, "cannot start MPS: %s", cause->text);
        return UNAVAILABLE;
    }
    task_export_daemon(&daemon, runtime_dir, set_variable);
    return ATTACHED;
}

static enum attachment find_daemon(const struct site *site, const struct task *task, bool may_start,
                                   struct cause *cause)
{
    const struct job *job = &site->job;
    if (!task_fits(&site->config, task, cause))
        return UNAVAILABLE;
    if (job->phase == PHASE_RUNNING && site_daemon_answers(&site->config, job, task->slot, cause)) {
        task_export_daemon(&job->daemons[task->slot], site->config.runtime_dir, set_variable);
        return ATTACHED;
    }
    return may_start ? start_own_daemon(site, &job->gpus.at[task->slot], cause) : UNAVAILABLE;
}

static enum attachment attach(struct site *site, const struct request *request,
                              const struct options *options, struct cause *cause)
{
    const struct config *config = &site->config;
    struct job *job = &site->job;
    struct task task;
    struct cause fault;
    if (job->phase != PHASE_RUNNING && !request->start && !request->optional) {
        if (!job->shares_gpus && !site->fault && policy_lets_ranks_start(config, job, &fault))
            cause_set(cause, "%s (with --start, the ranks start their own daemon)", cause->text);
        return UNAVAILABLE;
    }
    if (job->gpus.count == 0 && !offer_all_gpus(config, job, &fault)) {
        cause_set(cause, "%s, and %s", cause->text, fault.text);
        return UNAVAILABLE;
    }
    if (!task_place(config, job, &options->placement, &task, &fault)) {
        *cause = fault;
        return task.has_no_gpu ? UNAVAILABLE : REFUSED;
    }
    const char *uuid = job->gpus.at[task.slot].uuid;
    enum attachment attachment = find_daemon(site, &task, request->start, cause);
    if (!job->shares_gpus || attachment == ATTACHED)
        task_export_gpu(&task, uuid, set_variable);
    container_give_driver(set_variable);
    if (attachment != ATTACHED)
        return attachment;
    warn_of_connections(config, &task);
    return set_limits(config, options, &task, uuid, cause) ? ATTACHED : REFUSED;
}

static void go_without(const struct job *job, const struct cause *cause)
{
    /* Slurm's own gres/mps has set the task up for a daemon of the site's. */
    if (job->shares_gpus && text_variable(THREADS_VARIABLE)) {
        say(LOG_WARNING, "warning: leaving MPS to the site: %s", cause->text);
        return;
    }
    task_export_no_daemon(set_variable);
    say(LOG_WARNING, "warning: running without MPS: %s", cause->text);
}

int command_exec(const struct request *request)
{
    struct options options;
    struct site site = {0};
    struct cause cause, fault;
    identity_read_namespace();
    enum config_result loaded = parse_options(request, &options, &fault)
                                    ? config_load(&site.config, request->config, &fault)
                                    : CONFIG_REFUSED;
    if (loaded == CONFIG_REFUSED ||
        (loaded == CONFIG_BAD_LINE && !request->start && !request->optional)) {
        say(LOG_ERR, "%s", fault.text);
        return STATUS_REFUSED;
    }
    inherited_drop_daemon(&site.config, set_variable);
    inherited_drop_limits(set_variable);
    load_site_job(&site.config, &site.job, &cause);
    /* Newer hooks may know a key that we do not. If they did not, their record says so. */
    if (loaded == CONFIG_BAD_LINE ||
        (loaded == CONFIG_UNKNOWN_KEY && site.job.phase != PHASE_RUNNING))
        site.fault = fault.text;
    if (site.fault && !site.job.name[0])
        cause_set(&cause, "the site's config has a mistake: %s", site.fault);

    enum attachment attachment = attach(&site, request, &options, &cause);
    if (attachment == SWITCHED_OFF || (attachment == UNAVAILABLE && request->optional)) {
        go_without(&site.job, &cause);
    } else if (attachment != ATTACHED) {
        say(LOG_ERR, "error: %s", cause.text);
        return STATUS_FAILED;
    }
    execvp(request->command[0], request->command);
    int error = errno;
    say(LOG_ERR, "cannot run %s: %s", request->command[0], strerror(error));
    return error == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_RUNNABLE;
}
