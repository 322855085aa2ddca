#include "support.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "mps/commands.h"
#include "mps/hooks/watchdog.h"
#include "mps/system/waiting.h"

enum { OWN_STATUS = 7, PATIENCE_SECONDS = 20 };

/* A process that outlives the hook's first one, and is then this test's to wait for. */
static volatile pid_t *orphan;

struct hook {
    pid_t pid;
    int output;
};

static struct hook launch(void (*work)(void))
{
    int ends[2];
    *orphan = 0;
    assert_int_equal(pipe(ends), 0);
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (pid == 0) {
        dup2(ends[1], STDOUT_FILENO);
        dup2(ends[1], STDERR_FILENO);
        hook_begin();
        work();
        _exit(OWN_STATUS);
    }
    close(ends[1]);
    return (struct hook){pid, ends[0]};
}

static int ending_of(pid_t pid)
{
    int status = 0;
    assert_true(pid > 0);
    assert_int_equal(waitpid(pid, &status, 0), pid);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

/* As slurmd does, this waits for the end of the output. */
static int finish(struct hook hook, struct cause *said)
{
    struct pollfd ending = {.fd = hook.output};
    assert_int_equal(poll(&ending, 1, 1000 * PATIENCE_SECONDS), 1);
    *said = (struct cause){0};
    assert_true(read(hook.output, said->text, sizeof said->text - 1) >= 0);
    close(hook.output);
    return ending_of(hook.pid);
}

static void stay(void)
{
    sleep(2 * PATIENCE_SECONDS);
}

static int stay_with_parent(void *unused)
{
    (void)unused;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    stay();
    return 0;
}

/* Only a fatal signal ends the wait for such a child, as with a wait for a file server. */
static void hang_in_the_kernel(void)
{
    static _Alignas(16) char stack[1 << 16];
    *orphan = getpid();
    hook_limit_time(0.2);
    clone(stay_with_parent, stack + sizeof stack, CLONE_VFORK | SIGCHLD, NULL);
}

static void hang_with_daemons(void)
{
    hook_drain_at_limit(&(struct config){0}, "7");
    hang_in_the_kernel();
}

/* The child stands for a worker that cannot be killed. */
static void leave_descriptors_open(void)
{
    pid_t child = fork();
    if (child == 0)
        stay();
    else
        *orphan = child;
}

static void fill_stderr(void)
{
    static char zeros[1 << 21];
    if (write(STDERR_FILENO, zeros, sizeof zeros) != sizeof zeros)
        _exit(0);
}

static void speak(void)
{
    hook_drain_at_limit(&(struct config){0}, "7");
    say(LOG_ERR, "at work");
}

static void die(void)
{
    raise(SIGKILL);
}

static void announce_and_stay(void)
{
    *orphan = getpid();
    stay();
}

TEST(a_hook_that_ends_in_time_keeps_its_status_and_words)
{
    struct cause said;
    assert_int_equal(finish(launch(speak), &said), OWN_STATUS);
    assert_string_equal(said.text, "gpusolve-mps: at work\n");
}

TEST(a_crash_is_not_the_status_that_drains)
{
    struct cause said;
    assert_int_equal(finish(launch(die), &said), 128 + SIGKILL);
}

TEST(a_hang_in_the_kernel_ends_at_the_limit_and_drains_only_if_asked)
{
    struct cause said;
    assert_int_equal(finish(launch(hang_in_the_kernel), &said), STATUS_REFUSED);
    assert_cause_has(&said, "giving up");
    assert_int_equal(ending_of(*orphan), -SIGKILL);
    assert_int_equal(finish(launch(hang_with_daemons), &said), STATUS_FAILED);
}

TEST(the_output_ends_though_the_work_lives_on)
{
    struct cause said;
    assert_int_equal(finish(launch(leave_descriptors_open), &said), OWN_STATUS);
    assert_true(*orphan > 0);
    kill(*orphan, SIGTERM);
    assert_int_equal(ending_of(*orphan), -SIGTERM);
}

TEST(a_reader_that_hangs_is_not_waited_for)
{
    struct cause said;
    assert_int_equal(finish(launch(fill_stderr), &said), OWN_STATUS);
}

TEST(killing_the_hook_ends_its_work)
{
    struct cause said;
    struct hook hook = launch(announce_and_stay);
    struct waiting waiting = waiting_for(PATIENCE_SECONDS);
    while (*orphan == 0 && waiting_goes_on(&waiting))
        ;
    kill(hook.pid, SIGKILL);
    assert_int_equal(finish(hook, &said), -SIGKILL);
    assert_int_equal(ending_of(*orphan), -SIGKILL);
}

static int adopt_orphans(void **state)
{
    (void)state;
    void *shared =
        mmap(NULL, sizeof *orphan, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    orphan = shared;
    return shared == MAP_FAILED || prctl(PR_SET_CHILD_SUBREAPER, 1) != 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hook_that_ends_in_time_keeps_its_status_and_words),
        cmocka_unit_test(a_crash_is_not_the_status_that_drains),
        cmocka_unit_test(a_hang_in_the_kernel_ends_at_the_limit_and_drains_only_if_asked),
        cmocka_unit_test(the_output_ends_though_the_work_lives_on),
        cmocka_unit_test(a_reader_that_hangs_is_not_waited_for),
        cmocka_unit_test(killing_the_hook_ends_its_work),
    };
    return cmocka_run_group_tests(tests, adopt_orphans, NULL);
}
