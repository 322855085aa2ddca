/* Each rank's watcher holds a shared lock on NAME.ranks, so whoever gets that lock for itself knows
 * that no rank is left. The file is made, tested and removed only under the job's own lock. */
#include "mps/exec/rootless.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/hash.h"
#include "mps/control.h"
#include "mps/daemons.h"
#include "mps/runtime.h"
#include "mps/system/files.h"
#include "mps/system/identity.h"
#include "mps/system/programs.h"
#include "mps/system/text.h"
#include "mps/system/trust.h"
#include "mps/teardown.h"

#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif

enum { RANKS_PATH_SIZE = PATH_SIZE + JOB_NAME_SIZE + 8, POLL_MILLISECONDS = 200 };

bool rootless_runtime_dir(char path[PATH_SIZE])
{
    const char *parent = text_variable("GPUSOLVE_MPS_TMPDIR");
    return text_format(path, PATH_SIZE, "%s/gpusolve-mps-%u", parent ? parent : "/tmp",
                       identity_node_uid()) &&
           path[0] == '/';
}

bool rootless_make_runtime_dir(char path[PATH_SIZE], struct cause *cause)
{
    struct stat status;
    if (!rootless_runtime_dir(path))
        return FAIL(cause, "GPUSOLVE_MPS_TMPDIR must be a short absolute path");
    if ((mkdir(path, 0700) != 0 && errno != EEXIST) || lstat(path, &status) != 0)
        cause_set(cause, "cannot make %s: %s", path, strerror(errno));
    else if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid())
        cause_set(cause, "%s is not a directory of yours", path);
    else if (trust_path(path, geteuid(), cause))
        return true;
    return FAIL(cause, "%s; set GPUSOLVE_MPS_TMPDIR to another local directory", cause->text);
}

/* By step, since Slurm kills a daemon with the step that started it. */
static void name_job(const struct gpu *gpu, char *name)
{
    uint64_t hash = hash_text(HASH_START, gpu->uuid);
    hash = hash_text(hash, getenv("SLURM_JOB_ID"));
    hash = hash_text(hash, getenv("SLURM_STEP_ID"));
    hash = hash_text(hash, getenv("SLURMD_NODENAME"));
    text_format(name, JOB_NAME_SIZE, OWN_JOB_PREFIX "%016" PRIx64, hash);
}

bool rootless_has_daemon(const struct gpu *gpu)
{
    char directory[PATH_SIZE], name[JOB_NAME_SIZE];
    struct job job;
    name_job(gpu, name);
    return rootless_runtime_dir(directory) &&
           job_load(&job, directory, name, &(struct cause){0}) == JOB_LOADED &&
           job_daemon_lives(&job, 0);
}

static int lock_ranks(const struct config *config, const char *name, int kind, char *path)
{
    text_format(path, RANKS_PATH_SIZE, "%s/%s.ranks", config->runtime_dir, name);
    int file = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (file >= 0 && flock(file, kind | LOCK_NB) == 0)
        return file;
    file_close(file);
    return -1;
}

static bool dismantle(const struct config *config, const char *name, struct cause *cause)
{
    struct job job;
    struct troubles troubles = {0};
    if (job_load(&job, config->runtime_dir, name, cause) == JOB_UNREADABLE)
        return false;
    teardown_daemons(config, &job, &troubles);
    return troubles.gpu_is_held ? FAIL(cause, "%s", troubles.list.text)
                                : runtime_remove(&job, cause);
}

static void stop_if_unused_locked(const struct config *config, const char *name)
{
    char path[RANKS_PATH_SIZE];
    struct cause unwanted;
    int ranks = lock_ranks(config, name, LOCK_EX, path);
    if (ranks >= 0 && dismantle(config, name, &unwanted))
        unlink(path);
    file_close(ranks);
}

static void stop_if_unused(const struct config *config, const char *name, double patience)
{
    struct job_lock lock;
    struct cause unwanted;
    if (runtime_lock(&lock, config->runtime_dir, name, patience, &unwanted)) {
        stop_if_unused_locked(config, name);
        runtime_unlock(&lock);
    }
}

static void sweep_others(const struct config *config, const char *name)
{
    struct job_names names = runtime_list(config->runtime_dir);
    for (int i = 0; i < names.count; i++)
        if (strcmp(names.at[i], name) != 0)
            stop_if_unused(config, names.at[i], 0);
    free(names.at);
}

/* A launcher waits for whoever holds a rank's output, and signals a rank's whole group. */
static void detach(int kept)
{
    static const int ignored[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGPIPE};
    for (size_t i = 0; i < sizeof ignored / sizeof *ignored; i++)
        signal(ignored[i], SIG_IGN);
    setsid();
    prctl(PR_SET_NAME, "gpusolve-watch");
    int null = open("/dev/null", O_RDWR);
    for (int file = 0; file < 3; file++)
        dup2(null, file);
    descriptors_close_except(kept);
}

static void await_end(const struct process *rank)
{
    /* Without pidfds, this is a plain sleep. */
    struct pollfd ending = {.fd = (int)syscall(SYS_pidfd_open, rank->pid, 0), .events = POLLIN};
    while (process_still_lives(rank) && poll(&ending, 1, POLL_MILLISECONDS) <= 0)
        ;
}

/* Forked twice, so that the rank's program has no child that it does not know. */
static bool leave_watcher(const struct config *config, const char *name, int ranks,
                          struct cause *cause)
{
    struct process rank;
    int status = 0;
    pid_t go_between = process_read(getpid(), &rank) ? fork() : -1;
    if (go_between == 0) {
        detach(ranks);
        pid_t watcher = chdir("/") == 0 ? fork() : -1;
        if (watcher == 0) {
            await_end(&rank);
            close(ranks);
            stop_if_unused(config, name, config_longest_operation(config));
        }
        _exit(watcher < 0);
    }
    return (go_between > 0 && waitpid(go_between, &status, 0) > 0 && status == 0) ||
           FAIL(cause, "cannot start the process that would stop the daemon");
}

static bool find_or_start(const struct config *config, const char *name, const struct gpu *gpu,
                          struct job *job, struct cause *cause)
{
    if (job_load(job, config->runtime_dir, name, cause) == JOB_LOADED &&
        job->phase == PHASE_RUNNING) {
        if (control_answers(job, 0, config->start_timeout, cause))
            return true;
        /* Other ranks are using it, or it would have been stopped. */
        if (job_daemon_lives(job, 0))
            return FAIL(cause, "the other ranks' daemon does not answer: %s", cause->text);
    }
    if (!dismantle(config, name, cause))
        return false;
    job_init(job, config->runtime_dir, name);
    job->account = (struct account){.uid = geteuid(), .gid = getegid()};
    gpu_add(&job->gpus, gpu);
    if (program_find_control(config, job->control_program, cause) == PROGRAM_FOUND &&
        daemons_start(config, job, cause))
        return true;
    struct cause unwanted;
    dismantle(config, name, &unwanted);
    return false;
}

static bool join_locked(const struct config *config, const char *name, const struct gpu *gpu,
                        struct daemon *daemon, struct cause *cause)
{
    char path[RANKS_PATH_SIZE];
    struct job job;
    /* A daemon whose ranks have all gone may have a wedged server. */
    stop_if_unused_locked(config, name);
    int ranks = lock_ranks(config, name, LOCK_SH, path);
    if (ranks < 0)
        return FAIL(cause, "cannot lock %s: %s", path, strerror(errno));
    /* The watcher comes first, so that a rank killed during the start leaves nothing. */
    bool ok = leave_watcher(config, name, ranks, cause);
    close(ranks);
    if (!ok || !find_or_start(config, name, gpu, &job, cause))
        return false;
    *daemon = job.daemons[0];
    return true;
}

bool rootless_join(const struct config *site, const struct gpu *gpu, struct daemon *daemon,
                   struct cause *cause)
{
    struct config config = *site;
    struct job_lock lock;
    char name[JOB_NAME_SIZE];
    config.uses_cgroup = false;
    name_job(gpu, name);
    mode_t mask = umask(077);
    bool ok = rootless_make_runtime_dir(config.runtime_dir, cause);
    if (ok)
        sweep_others(&config, name);
    ok = ok &&
         runtime_lock(&lock, config.runtime_dir, name, config_longest_operation(&config), cause);
    if (ok) {
        ok = join_locked(&config, name, gpu, daemon, cause);
        runtime_unlock(&lock);
    }
    umask(mask);
    return ok;
}
