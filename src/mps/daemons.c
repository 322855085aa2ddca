#include "mps/daemons.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/resource.h>

#include "mps/cgroup.h"
#include "mps/control.h"
#include "mps/pipe_dirs.h"
#include "mps/system/files.h"
#include "mps/system/identity.h"
#include "mps/system/ranges.h"
#include "mps/system/waiting.h"

enum { LARGEST_FILE = 32 << 20, MOST_OPEN_FILES = 65536 };

struct placement {
    const struct config *config;
    const struct job *job;
    int slot;
};

static bool cap(int resource, rlim_t most)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0)
        return false;
    limit.rlim_cur = limit.rlim_max = limit.rlim_max < most ? limit.rlim_max : most;
    return setrlimit(resource, &limit) == 0;
}

/* slurmd may be immune to the out-of-memory killer; a user's process must not inherit that. */
static void give_up_immunity(void)
{
    static const char path[] = "/proc/self/oom_score_adj";
    char *score = file_read(AT_FDCWD, path, 64, NULL);
    if (score && score[0] == '-')
        file_put(path, "0");
    free(score);
}

static bool prepare_daemon(const void *context)
{
    const struct placement *placement = context;
    const struct job *job = placement->job;
    cpu_set_t cpus;
    if (placement->config->uses_cgroup && identity_is_root())
        cgroup_enter(job);
    /* This fails, harmlessly, where none of those cores is ours to use. */
    if (ranges_to_cpus(job->gpus.at[placement->slot].cpus, &cpus))
        sched_setaffinity(0, sizeof cpus, &cpus);
    give_up_immunity();
    /* Neither a full log nor a warning sent to a whole step must end the daemon. */
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGUSR1, SIG_IGN);
    signal(SIGUSR2, SIG_IGN);
    return (setrlimit(RLIMIT_NOFILE, &(struct rlimit){MOST_OPEN_FILES, MOST_OPEN_FILES}) == 0 ||
            cap(RLIMIT_NOFILE, MOST_OPEN_FILES)) &&
           cap(RLIMIT_FSIZE, LARGEST_FILE) && cap(RLIMIT_CORE, 0) &&
           process_set_tag(job->tag + (uint64_t)placement->slot);
}

static bool draw_tag(struct job *job, struct cause *cause)
{
    uint64_t bits = 0;
    if (getrandom(&bits, sizeof bits, 0) != sizeof bits)
        return FAIL(cause, "cannot get random numbers: %s", strerror(errno));
    job->tag = (bits >> 12 | UINT64_C(1) << 52) * MOST_GPUS;
    return true;
}

/* Every child is waited for, also after a failure. */
static bool launch_all(const struct config *config, const struct job *job, double deadline,
                       struct cause *cause)
{
    struct child children[MOST_GPUS];
    int count = job->gpus.count;
    for (int slot = 0; slot < count; slot++)
        control_launch(&children[slot], job, slot, prepare_daemon,
                       &(struct placement){config, job, slot});
    bool ok = true;
    for (int slot = 0; slot < count; slot++)
        if (!child_finish(&children[slot], deadline, NULL) && ok)
            ok = FAIL(cause, "the daemon for %s did not start: %s", job->gpus.at[slot].uuid,
                      children[slot].cause.text);
    return ok;
}

/* The first GPU whose daemon does not answer, or UNKNOWN. */
static int find_silent(const struct job *job, double deadline, struct cause *cause)
{
    struct child children[MOST_GPUS];
    int count = job->gpus.count, silent = UNKNOWN;
    for (int slot = 0; slot < count; slot++)
        control_send(&children[slot], job, slot, CONTROL_PING);
    for (int slot = 0; slot < count; slot++) {
        if (!child_finish(&children[slot], deadline, NULL) && silent == UNKNOWN) {
            silent = slot;
            cause_set(cause, "the daemon for %s does not answer: %s", job->gpus.at[slot].uuid,
                      children[slot].cause.text);
        }
    }
    return silent;
}

/* A daemon is the oldest living process with its tag; its pid file is not trusted. */
static void note_pids(struct job *job)
{
    struct process_list list;
    job_list_processes(job, &list);
    for (int slot = 0; slot < job->gpus.count; slot++) {
        const struct process *oldest = NULL;
        for (int i = 0; i < list.count; i++) {
            const struct process *process = &list.at[i];
            if (process->tag == job->tag + (uint64_t)slot && process->is_alive &&
                (!oldest || process->started < oldest->started || process->pid == oldest->parent))
                oldest = process;
        }
        job->daemons[slot].pid = oldest ? oldest->pid : 0;
    }
    free(list.at);
}

static bool await_answers(struct job *job, double deadline, struct cause *cause)
{
    struct waiting waiting = waiting_until(deadline);
    for (int missed = 0;;) {
        int silent = find_silent(job, deadline, cause);
        note_pids(job);
        if (silent == UNKNOWN)
            return true;
        /* One look can miss a daemon that is forking; three mean that it has died. */
        missed = job->daemons[silent].pid == 0 ? missed + 1 : 0;
        if (missed == 3 || !waiting_goes_on(&waiting))
            return false;
    }
}

bool daemons_start(const struct config *config, struct job *job, struct cause *cause)
{
    double deadline = clock_seconds() + config->start_timeout;
    job->phase = PHASE_STARTING;
    /* The tag is on disk before any process carries it, so a start can be killed at any point. */
    if (!pipe_dirs_plan(job, cause) || !draw_tag(job, cause) || !job_save(job, cause) ||
        !pipe_dirs_make(job, cause) || !launch_all(config, job, deadline, cause) ||
        !await_answers(job, deadline, cause) || !pipe_dirs_open_gate(job, cause))
        return false;
    job->phase = PHASE_RUNNING;
    if (job_save(job, cause))
        return true;
    job->phase = PHASE_STARTING;
    return false;
}

bool daemons_all_answer(const struct config *config, const struct job *job)
{
    bool all_answer = job->phase == PHASE_RUNNING;
    for (int slot = 0; slot < job->gpus.count && all_answer; slot++)
        all_answer = control_answers(job, slot, config->start_timeout, NULL);
    return all_answer;
}
