#include "mps/job.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "mps/system/files.h"
#include "mps/system/identity.h"
#include "mps/system/text.h"
#include "mps/system/trust.h"

enum { LARGEST_STATE = 1 << 20, OLDEST_READER = 1 };

const char *const phase_names[] = {"starting", "running", "skipped", "failed"};

bool job_take_name(const char *given, char name[JOB_NAME_SIZE], struct cause *cause)
{
    uint64_t id = 0;
    const char *text = given ? given : text_variable("SLURM_JOB_ID");
    if (!text)
        return FAIL(cause, "this is no Slurm job: SLURM_JOB_ID is not set");
    if (!text_to_number(text, UINT64_MAX, &id))
        return FAIL(cause, "the job id must be a number, not '%.80s'", text);
    return text_format(name, JOB_NAME_SIZE, "%" PRIu64, id);
}

void job_init(struct job *job, const char *runtime_dir, const char *name)
{
    memset(job, 0, sizeof *job);
    TEXT_FORMAT(job->name, "%s", name);
    TEXT_FORMAT(job->directory, "%s/%s", runtime_dir, name);
}

static bool parse_position(const char *text, int *position)
{
    uint64_t number = 0;
    bool is_known = text_to_number(text, INT_MAX, &number);
    *position = is_known ? (int)number : UNKNOWN;
    return is_known || strcmp(text, "-1") == 0;
}

static bool parse_id(const char *text, unsigned *id)
{
    uint64_t number = 0;
    bool ok = text_to_number(text, UINT32_MAX - 1, &number);
    *id = (unsigned)number;
    return ok;
}

/* `key` is what follows "gpu.", as in "0.uuid". */
static bool parse_gpu(struct job *job, char *key, const char *value)
{
    uint64_t slot = 0;
    if (!text_to_number(strsep(&key, "."), MOST_GPUS - 1, &slot) || !key)
        return true;
    while (job->gpus.count <= (int)slot)
        gpu_add(&job->gpus, &(struct gpu){.index = UNKNOWN, .minor = UNKNOWN});
    struct gpu *gpu = &job->gpus.at[slot];
    struct daemon *daemon = &job->daemons[slot];
    if (strcmp(key, "uuid") == 0)
        return TEXT_FORMAT(gpu->uuid, "%s", value);
    if (strcmp(key, "cpus") == 0)
        return TEXT_FORMAT(gpu->cpus, "%s", value);
    if (strcmp(key, "index") == 0)
        return parse_position(value, &gpu->index);
    if (strcmp(key, "minor") == 0)
        return parse_position(value, &gpu->minor);
    if (strcmp(key, "pid") == 0)
        return parse_position(value, &daemon->pid);
    if (strcmp(key, "pipe") == 0)
        return TEXT_FORMAT(daemon->pipe_directory, "%s", value);
    return strcmp(key, "log") != 0 || TEXT_FORMAT(daemon->log_directory, "%s", value);
}

static bool parse_minors(struct job *job, char *list)
{
    for (job->node_gpu_count = 0; list && *list;)
        if (job->node_gpu_count == MOST_GPUS ||
            !parse_position(strsep(&list, ","), &job->node_minors[job->node_gpu_count++]))
            return false;
    return true;
}

static bool parse_phase(struct job *job, const char *name)
{
    for (job->phase = PHASE_STARTING; job->phase <= PHASE_FAILED; job->phase++)
        if (strcmp(name, phase_names[job->phase]) == 0)
            return true;
    return false;
}

static bool parse_entry(struct job *job, char *key, char *value)
{
    if (text_starts_with(key, "gpu."))
        return parse_gpu(job, key + strlen("gpu."), value);
    if (strcmp(key, "phase") == 0)
        return parse_phase(job, value);
    if (strcmp(key, "uid") == 0)
        return parse_id(value, &job->account.uid);
    if (strcmp(key, "gid") == 0)
        return parse_id(value, &job->account.gid);
    if (strcmp(key, "tag") == 0)
        return text_to_number(value, INT64_MAX, &job->tag);
    if (strcmp(key, "restarts") == 0)
        return text_to_number(value, UINT64_MAX, &job->restarts);
    if (strcmp(key, "node_minors") == 0)
        return parse_minors(job, value);
    if (strcmp(key, "control_program") == 0)
        return TEXT_FORMAT(job->control_program, "%s", value);
    if (strcmp(key, "het_leader") == 0)
        return TEXT_FORMAT(job->leader, "%s", value);
    if (strcmp(key, "shares_gpus") == 0)
        job->shares_gpus = strcmp(value, "yes") == 0;
    if (strcmp(key, "reason") == 0)
        cause_set(&job->reason, "%s", value);
    return true;
}

bool job_parse(struct job *job, char *text, struct cause *cause)
{
    uint64_t oldest_reader = 0;
    const char *bad_key = NULL;
    int essentials = 0;
    for (char *key = NULL, *value = NULL; text;) {
        if (!text_split_pair(strsep(&text, "\n"), &key, &value))
            continue;
        essentials += text_has_word("version oldest_reader phase uid gid", " ", key);
        if (strcmp(key, "oldest_reader") == 0 ? !text_to_number(value, INT_MAX, &oldest_reader)
                                              : !parse_entry(job, key, value))
            bad_key = key;
    }
    if (oldest_reader > JOB_STATE_VERSION)
        return FAIL(cause,
                    "it needs a reader of state version %" PRIu64 " and this is %d; use a "
                    "newer gpusolve-mps",
                    oldest_reader, JOB_STATE_VERSION);
    if (bad_key)
        return FAIL(cause, "it is damaged at the key %s", bad_key);
    for (int slot = 0; slot < job->gpus.count; slot++)
        if (!gpu_is_uuid(job->gpus.at[slot].uuid))
            return FAIL(cause, "it is damaged: GPU %d has no UUID", slot);
    return essentials == 5 || FAIL(cause, "it is damaged: its version, phase or user is missing");
}

enum job_loading job_load(struct job *job, const char *runtime_dir, const char *name,
                          struct cause *cause)
{
    char path[sizeof job->directory + 8];
    struct stat status;
    job_init(job, runtime_dir, name);
    TEXT_FORMAT(path, "%s/state", job->directory);
    bool is_trusted = trust_path(path, geteuid(), cause);
    char *text = is_trusted ? file_read(AT_FDCWD, path, LARGEST_STATE, NULL) : NULL;
    if (is_trusted && !text)
        cause_set(cause, "%s", strerror(errno));
    bool ok = text && job_parse(job, text, cause);
    free(text);
    if (ok)
        return JOB_LOADED;
    job_init(job, runtime_dir, name);
    if (lstat(path, &status) != 0 && (errno == ENOENT || errno == ENOTDIR))
        return JOB_ABSENT;
    cause_set(cause, "cannot use %s: %s", path, cause->text);
    return JOB_UNREADABLE;
}

static void print_state(FILE *out, const struct job *job)
{
    fprintf(out, "version = %d\noldest_reader = %d\n", JOB_STATE_VERSION, OLDEST_READER);
    fprintf(out, "phase = %s\nreason = %s\n", phase_names[job->phase], job->reason.text);
    fprintf(out, "uid = %u\ngid = %u\n", job->account.uid, job->account.gid);
    fprintf(out, "tag = %" PRIu64 "\nrestarts = %" PRIu64 "\n", job->tag, job->restarts);
    fprintf(out, "het_leader = %s\n", job->leader);
    fprintf(out, "shares_gpus = %s\n", job->shares_gpus ? "yes" : "no");
    fprintf(out, "control_program = %s\nnode_minors = ", job->control_program);
    for (int i = 0; i < job->node_gpu_count; i++)
        fprintf(out, "%s%d", i ? "," : "", job->node_minors[i]);
    fputc('\n', out);
    for (int slot = 0; slot < job->gpus.count; slot++) {
        const struct gpu *gpu = &job->gpus.at[slot];
        const struct daemon *daemon = &job->daemons[slot];
        fprintf(out, "gpu.%d.uuid = %s\ngpu.%d.index = %d\n", slot, gpu->uuid, slot, gpu->index);
        fprintf(out, "gpu.%d.minor = %d\ngpu.%d.cpus = %s\n", slot, gpu->minor, slot, gpu->cpus);
        fprintf(out, "gpu.%d.pid = %d\n", slot, daemon->pid);
        fprintf(out, "gpu.%d.pipe = %s\n", slot, daemon->pipe_directory);
        fprintf(out, "gpu.%d.log = %s\n", slot, daemon->log_directory);
    }
}

/* Without fsync: the state describes processes, which a crash of the node ends too. */
bool job_save(const struct job *job, struct cause *cause)
{
    char path[sizeof job->directory + 8], draft[sizeof path + 8];
    TEXT_FORMAT(path, "%s/state", job->directory);
    TEXT_FORMAT(draft, "%s.new", path);
    FILE *out = mkdir(job->directory, 0711) == 0 || errno == EEXIST ? fopen(draft, "we") : NULL;
    if (!out)
        return FAIL(cause, "cannot write %s: %s", draft, strerror(errno));
    print_state(out, job);
    bool is_whole = !ferror(out);
    if (fclose(out) != 0 || !is_whole || rename(draft, path) != 0)
        return FAIL(cause, "cannot write %s: %s", path, strerror(errno));
    return true;
}

bool job_is_callers(const struct job *job)
{
    return identity_is_root() || job->account.uid == geteuid() ||
           job->account.uid == identity_node_uid();
}

bool job_has_daemons(const struct job *job)
{
    return job->tag != 0;
}

bool job_daemon_lives(const struct job *job, int slot)
{
    struct process daemon;
    return process_read(job->daemons[slot].pid, &daemon) && daemon.is_alive &&
           daemon.tag == job->tag + (uint64_t)slot;
}

bool job_list_processes(const struct job *job, struct process_list *list)
{
    struct process_list group;
    bool ok = process_list_group(job->account.gid, &group);
    *list = (struct process_list){.at = group.at};
    for (int i = 0; i < group.count && job_has_daemons(job); i++) {
        const struct process *process = &group.at[i];
        /* A daemon is root's for a moment, while it is being started. */
        if (process->tag - job->tag < MOST_GPUS &&
            (process->uid == job->account.uid || process->uid == 0))
            list->at[list->count++] = *process;
    }
    return ok;
}
