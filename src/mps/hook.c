#include "mps/hook.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "mps/commands.h"
#include "mps/message.h"

enum { FIRST_SECONDS = 60, LOOK_NANOSECONDS = 100000000, STATUS_OF_SIGNAL = 128 };

/* Shared by the worker and the process that keeps its time; NULL if there is none. */
static struct limit {
    _Atomic double deadline;
    atomic_int status;
} * limit;

static void exit_at_limit(int signal_number)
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

/* A timer in the worker would not do: a wait for a file server ends for a fatal signal only, and a
 * wait in the driver may not end at all. */
static _Noreturn void keep_time(pid_t worker)
{
    sigset_t endings;
    mask_signal(SIG_BLOCK, SIGCHLD, &endings);
    while (clock_seconds() < limit->deadline) {
        int status = 0;
        if (waitpid(worker, &status, WNOHANG) == worker)
            _exit(WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_OF_SIGNAL + WTERMSIG(status));
        sigtimedwait(&endings, NULL, &(struct timespec){.tv_nsec = LOOK_NANOSECONDS});
    }
    kill(worker, SIGKILL);
    /* It may be stderr or syslog that hangs. */
    signal(SIGALRM, exit_at_limit);
    alarm(1);
    say(LOG_ERR, "giving up, since a system call hangs");
    _exit(limit->status);
}

void hook_begin(void)
{
    sigset_t alarms;
    umask(022);
    signal(SIGPIPE, SIG_IGN);
    mask_signal(SIG_UNBLOCK, SIGALRM, &alarms);
    say_to_syslog_too();

    void *shared =
        mmap(NULL, sizeof *limit, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    limit = shared == MAP_FAILED ? NULL : shared;
    hook_limit_time(FIRST_SECONDS, STATUS_REFUSED);
    /* A node that is out of memory or processes is still served, without the limit. */
    pid_t keeper = getpid(), worker = limit ? fork() : -1;
    if (worker > 0)
        keep_time(worker);
    if (worker == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() != keeper)
        _exit(STATUS_FAILED);
}

void hook_limit_time(double seconds, int status)
{
    if (limit) {
        limit->deadline = clock_seconds() + seconds;
        limit->status = status;
    }
}
