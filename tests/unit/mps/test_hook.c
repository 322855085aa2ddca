#include "support.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "mps/hook.h"

enum { AT_LIMIT = 7, PATIENCE_SECONDS = 20 };

struct hook {
    pid_t pid;
    int output; /* ends when all its processes have */
};

static struct hook launch(void (*work)(void))
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (pid == 0) {
        dup2(ends[1], STDERR_FILENO);
        hook_begin();
        work();
        _exit(0);
    }
    close(ends[1]);
    return (struct hook){pid, ends[0]};
}

/* Returns how it ended, once none of its processes is left. */
static int finish(struct hook hook, struct cause *said)
{
    int status = 0;
    struct pollfd ending = {.fd = hook.output};
    assert_int_equal(poll(&ending, 1, 1000 * PATIENCE_SECONDS), 1);
    assert_int_equal(waitpid(hook.pid, &status, 0), hook.pid);
    *said = (struct cause){0};
    assert_true(read(hook.output, said->text, sizeof said->text - 1) >= 0);
    close(hook.output);
    return status;
}

static void assert_exits_with(void (*work)(void), int expected, struct cause *said)
{
    int status = finish(launch(work), said);
    assert_true(WIFEXITED(status));
    assert_int_equal(WEXITSTATUS(status), expected);
}

static int outstay(void *unused)
{
    (void)unused;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    return (int)sleep(2 * PATIENCE_SECONDS);
}

/* Only a fatal signal ends the wait for such a child, as with a wait for a file server. */
static void hang_in_the_kernel(void)
{
    static _Alignas(16) char stack[1 << 16];
    hook_limit_time(0.2, AT_LIMIT);
    clone(outstay, stack + sizeof stack, CLONE_VFORK | SIGCHLD, NULL);
}

static void fill_stderr(void)
{
    static const char zeros[1 << 16];
    hook_limit_time(0.2, AT_LIMIT);
    while (write(STDERR_FILENO, zeros, sizeof zeros) > 0)
        ;
}

static void exit_in_time(void)
{
    hook_limit_time(PATIENCE_SECONDS, AT_LIMIT);
    _exit(2);
}

static void die(void)
{
    raise(SIGKILL);
}

static void announce_and_stay(void)
{
    say(LOG_ERR, "at work");
    sleep(2 * PATIENCE_SECONDS);
}

TEST(a_hook_that_ends_in_time_keeps_its_status)
{
    struct cause said;
    assert_exits_with(exit_in_time, 2, &said);
    assert_string_equal(said.text, "");
}

TEST(a_crash_is_not_the_status_that_drains)
{
    struct cause said;
    assert_exits_with(die, 128 + SIGKILL, &said);
}

TEST(a_hang_in_the_kernel_ends_at_the_limit)
{
    struct cause said;
    assert_exits_with(hang_in_the_kernel, AT_LIMIT, &said);
    assert_cause_has(&said, "giving up");
}

TEST(so_does_one_on_stderr)
{
    struct cause said;
    assert_exits_with(fill_stderr, AT_LIMIT, &said);
}

TEST(killing_the_hook_ends_its_work)
{
    struct cause said;
    char first = 0;
    struct hook hook = launch(announce_and_stay);
    assert_int_equal(read(hook.output, &first, 1), 1);
    kill(hook.pid, SIGKILL);
    assert_true(WIFSIGNALED(finish(hook, &said)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hook_that_ends_in_time_keeps_its_status),
        cmocka_unit_test(a_crash_is_not_the_status_that_drains),
        cmocka_unit_test(a_hang_in_the_kernel_ends_at_the_limit),
        cmocka_unit_test(so_does_one_on_stderr),
        cmocka_unit_test(killing_the_hook_ends_its_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
