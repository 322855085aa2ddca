#include "cli/common/signals.h"

#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "cli/common/output_lock.h"

enum { LONGEST_WAIT_SECONDS = 60, LONGEST_DEFERRAL_SECONDS = 5 };

/* The handler writes `pending` and then reads `holds`, and a holder does the reverse, so at least
 * one of them sees the other. */
static atomic_int holds, pending;
static atomic_bool is_deferred;

static void end_now(int number)
{
    io_output_abandon_all();
    output_lock_abandon_all();
    signal(number, SIG_DFL);
    raise(number);
}

static void catch_signal(int number, void (*handler)(int))
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
    sigfillset(&action.sa_mask);
    sigaction(number, &action, NULL);
}

static void on_alarm(int number)
{
    (void)number;
    static atomic_int seconds, unheld_seconds;
    unheld_seconds = holds > 0 ? 0 : unheld_seconds + 1;
    if (unheld_seconds >= LONGEST_DEFERRAL_SECONDS)
        is_deferred = false;
    if (++seconds >= LONGEST_WAIT_SECONDS || (!is_deferred && holds == 0))
        end_now(pending);
    alarm(1);
}

/* Slurm and mpirun may each pass on one signal, so only a repeat from the keyboard insists. */
static void on_ending(int number)
{
    int earlier = 0;
    bool is_first = atomic_compare_exchange_strong(&pending, &earlier, number);
    if ((holds == 0 && !is_deferred) || (!is_first && number == SIGINT)) {
        end_now(number);
    } else if (is_first) {
        catch_signal(SIGALRM, on_alarm);
        alarm(1);
    }
}

void signals_catch(void)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXCPU, SIGUSR1, SIGUSR2};
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++) {
        /* What nohup or a shell has told us to ignore stays ignored. */
        struct sigaction old;
        if (sigaction(endings[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            catch_signal(endings[i], on_ending);
    }
    /* The write then fails, and is reported like any other. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

void signals_hold(void)
{
    if (holds++ == 0 && !is_deferred && pending)
        end_now(pending);
}

void signals_release(void)
{
    if (--holds == 0 && !is_deferred && pending)
        end_now(pending);
}

void signals_defer(void)
{
    is_deferred = true;
}

void signals_allow(void)
{
    is_deferred = false;
    if (holds == 0 && pending)
        end_now(pending);
}

bool signals_check(struct failure *failure)
{
    if (pending)
        fail(failure, EXIT_SIGNAL_BASE + pending, "stopped by a signal: %s", strsignal(pending));
    return failure->status == 0;
}

int signals_pending(void)
{
    return pending;
}
