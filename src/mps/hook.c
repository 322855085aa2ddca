#include "mps/hook.h"

#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "mps/message.h"

static volatile sig_atomic_t status_at_alarm;

void hook_begin(void)
{
    umask(022);
    signal(SIGPIPE, SIG_IGN);
    say_to_syslog_too();
}

static void give_up(int signal_number)
{
    static const char text[] = "gpusolve-mps: giving up, since a system call hangs\n";
    /* If stderr is what hangs, the next alarm ends the process. */
    signal(signal_number, SIG_DFL);
    alarm(1);
    ssize_t ignored = write(STDERR_FILENO, text, sizeof text - 1);
    (void)ignored;
    _exit(status_at_alarm);
}

void hook_limit_time(double seconds, int status)
{
    sigset_t alarms;
    sigemptyset(&alarms);
    sigaddset(&alarms, SIGALRM);
    sigprocmask(SIG_UNBLOCK, &alarms, NULL);
    status_at_alarm = status;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = give_up, .sa_flags = SA_NODEFER}, NULL);
    alarm((unsigned)seconds + 1);
}
