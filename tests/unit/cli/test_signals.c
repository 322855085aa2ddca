#include "support.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/common/signals.h"

static void let_pass(int seconds)
{
    for (int i = 0; i < seconds; i++)
        raise(alarm(0) > 0 ? SIGALRM : SIGKILL);
}

/* Runs the steps in a child: h holds, r releases, d defers, w allows, s is a second and m a minute
 * of the alarm, and i and u raise INT and USR1. The child must live through `survived` of them, and
 * die of `signal_number`. */
static void assert_ending(const char *steps, int survived, int signal_number)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t child = fork();
    if (child == 0) {
        signal(SIGINT, SIG_DFL);
        signals_catch();
        for (const char *step = steps; *step; step++) {
            if (*step == 'h')
                signals_hold();
            else if (*step == 'r')
                signals_release();
            else if (*step == 'd')
                signals_defer();
            else if (*step == 'w')
                signals_allow();
            else if (*step == 's' || *step == 'm')
                let_pass(*step == 's' ? 1 : 60);
            else
                raise(*step == 'i' ? SIGINT : SIGUSR1);
            if (write(ends[1], step, 1) != 1)
                break;
        }
        _exit(0);
    }
    close(ends[1]);
    int status = 0;
    char done[16];
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(read(ends[0], done, sizeof done), survived);
    assert_int_equal(WIFSIGNALED(status) ? WTERMSIG(status) : 0, signal_number);
    close(ends[0]);
}

static void a_signal_waits_for_the_last_release(void **state)
{
    (void)state;
    assert_ending("hr", 2, 0);
    assert_ending("hru", 2, SIGUSR1);
    assert_ending("hur", 2, SIGUSR1);
    assert_ending("hhururh", 5, SIGUSR1);
}

static void a_second_interrupt_or_the_alarm_ends_the_wait(void **state)
{
    (void)state;
    assert_ending("hiir", 2, SIGINT);
    assert_ending("hussssssmr", 8, SIGUSR1);
}

static void a_deferred_signal_waits_five_seconds_past_the_holds(void **state)
{
    (void)state;
    assert_ending("duhrw", 4, SIGUSR1);
    assert_ending("dhuwr", 4, SIGUSR1);
    assert_ending("dusssss", 6, SIGUSR1);
    assert_ending("dhussrsssss", 10, SIGUSR1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_signal_waits_for_the_last_release),
        cmocka_unit_test(a_second_interrupt_or_the_alarm_ends_the_wait),
        cmocka_unit_test(a_deferred_signal_waits_five_seconds_past_the_holds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
