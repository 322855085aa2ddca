#include "mps/hooks/watchdog.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "mps/commands.h"
#include "mps/hooks/drain.h"
#include "mps/system/files.h"
#include "mps/system/message.h"
#include "mps/system/text.h"

enum {
    FIRST_SECONDS = 60,
    TELLING_SECONDS = 2,
    LOOK_NANOSECONDS = 100000000,
    STATUS_OF_SIGNAL = 128
};

/* Shared by the worker and the process that keeps its time; NULL if there is none. */
static struct limit {
    _Atomic double deadline;
    atomic_int status;
    struct config config; /* these two are for a drain */
    char job[JOB_NAME_SIZE];
} * limit;

static void exit_now(int signal_number)
{
    (void)signal_number;
    _exit(limit->status);
}

static void mask_signal(int how, int signal_number, sigset_t *set)
{
    sigemptyset(set);
    sigaddset(set, signal_number);
    sigprocmask(how, set, NULL);
}

/* False at the deadline. */
static bool await_worker(pid_t worker)
{
    sigset_t endings;
    int status = 0;
    mask_signal(SIG_BLOCK, SIGCHLD, &endings);
    while (waitpid(worker, &status, WNOHANG) != worker) {
        if (clock_seconds() >= limit->deadline)
            return false;
        sigtimedwait(&endings, NULL, &(struct timespec){.tv_nsec = LOOK_NANOSECONDS});
    }
    limit->status = WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_OF_SIGNAL + WTERMSIG(status);
    return true;
}

static void relay(int output)
{
    char text[4096];
    ssize_t length = 0;
    for (off_t at = 0; (length = pread(output, text, sizeof text, at)) > 0; at += length)
        if (fwrite(text, (size_t)length, 1, stderr) != 1)
            break;
}

/* A timer in the worker would not do: a wait for a file server ends for a fatal signal only, and a
 * wait in the driver may not end at all. */
static _Noreturn void keep_time(pid_t worker, int output)
{
    static const char reason[] = "giving up, since a system call hangs";
    bool has_ended = await_worker(worker);
    if (!has_ended)
        kill(worker, SIGKILL);
    /* stderr and syslog can hang too. */
    signal(SIGALRM, exit_now);
    alarm(TELLING_SECONDS);
    relay(output);
    if (!has_ended)
        say(LOG_ERR, "%s", reason);
    if (!has_ended && limit->status == STATUS_FAILED) {
        alarm(DRAIN_SECONDS);
        drain_with_reason(&limit->config, limit->job, reason);
    }
    _exit(limit->status);
}

/* slurmd reads the hook's output to its end, so a worker that cannot die must not hold it. */
static void become_worker(pid_t keeper, int output)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() != keeper)
        _exit(STATUS_REFUSED);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    descriptors_close_except(-1);
}

void hook_begin(void)
{
    sigset_t alarms;
    umask(022);
    signal(SIGPIPE, SIG_IGN);
    mask_signal(SIG_UNBLOCK, SIGALRM, &alarms);
    say_to_syslog_too();

    /* A node that is out of memory or processes is still served, without the limit. */
    void *shared =
        mmap(NULL, sizeof *limit, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int output = shared == MAP_FAILED ? -1 : memfd_create("output", MFD_CLOEXEC);
    if (output < 0)
        return;
    limit = shared;
    limit->status = STATUS_REFUSED;
    hook_limit_time(FIRST_SECONDS);
    pid_t keeper = getpid(), worker = fork();
    if (worker > 0)
        keep_time(worker, output);
    if (worker == 0)
        become_worker(keeper, output);
}

void hook_limit_time(double seconds)
{
    if (limit)
        limit->deadline = clock_seconds() + seconds;
}

void hook_drain_at_limit(const struct config *config, const char *job)
{
    if (!limit)
        return;
    limit->config = *config;
    TEXT_FORMAT(limit->job, "%s", job);
    limit->status = STATUS_FAILED;
}
