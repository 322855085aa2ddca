#include "mps/system/child.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "mps/system/files.h"
#include "mps/system/identity.h"
#include "mps/system/programs.h"
#include "mps/system/text.h"
#include "mps/system/waiting.h"

enum { MOST_OUTPUT = 256 << 10, MOST_VARIABLES = 8 };

static void reset_signals(void)
{
    sigset_t none;
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static bool take_groups(const struct account *account)
{
    return setgroups(account->device_group != 0, &account->device_group) == 0 &&
           setresgid(account->gid, account->gid, account->gid) == 0;
}

static void make_environment(const struct command *command, const char **environment)
{
    *environment++ = "PATH=" SYSTEM_PATH;
    for (size_t i = 0; i < sizeof command->variables / sizeof *command->variables; i++)
        if (command->variables[i])
            *environment++ = command->variables[i];
    /* In a user's container, this may be the only way to the driver's libraries. */
    for (char **variable = environ; *variable && !identity_is_root(); variable++)
        if (text_starts_with(*variable, "LD_LIBRARY_PATH="))
            *environment = *variable;
}

/* The order matters. The parent's lock is held until this process can be recognised by its group
 * and tag, and is closed before the user can stop the process. */
static void become(const struct command *command, int input, int output, pid_t parent)
{
    const struct account *account = identity_is_root() ? command->account : NULL;
    const char *environment[MOST_VARIABLES] = {NULL};
    make_environment(command, environment);
    reset_signals();
    umask(022);
    if (setsid() < 0 || dup2(input, 0) < 0 || dup2(output, 1) < 0 || dup2(output, 2) < 0 ||
        chdir("/") != 0 || (command->prepare && !command->prepare(command->context)) ||
        (account && !take_groups(account)))
        return;
    descriptors_close_except(-1);
    if (account && setresuid(account->uid, account->uid, account->uid) != 0)
        return;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent)
        execve(command->arguments[0], (char *const *)command->arguments, (char **)environment);
}

void child_start(struct child *child, const struct command *command)
{
    int input[2] = {-1, -1};
    const char *text = command->input ? command->input : "";
    pid_t parent = getpid();
    child->pid = -1;
    /* A file, unlike a pipe, neither fills up nor is kept open by what the child leaves running. */
    child->output = memfd_create("output", MFD_CLOEXEC);
    if (child->output >= 0 && pipe2(input, O_CLOEXEC) == 0 && dprintf(input[1], "%s", text) >= 0)
        child->pid = fork();
    if (child->pid == 0) {
        become(command, input[0], child->output, parent);
        dprintf(2, "cannot run it: %s\n", strerror(errno));
        _exit(127);
    }
    if (child->pid < 0)
        cause_set(&child->cause, "cannot run %s: %s", command->arguments[0], strerror(errno));
    else
        cause_set(&child->cause, "%s", command->arguments[0]);
    file_close(input[0]);
    file_close(input[1]);
}

static bool reap(pid_t pid, double deadline, int *status)
{
    struct waiting waiting = waiting_until(deadline);
    while (waitpid(pid, status, WNOHANG) != pid)
        if (!waiting_goes_on(&waiting))
            return false;
    return true;
}

static bool wait_for_success(struct child *child, double deadline)
{
    struct cause *cause = &child->cause;
    int status = 0;
    if (!reap(child->pid, deadline, &status)) {
        kill(-child->pid, SIGKILL);
        kill(child->pid, SIGKILL);
        /* One that is stuck in the driver may never end. */
        reap(child->pid, clock_seconds() + 1, &status);
        return FAIL(cause, "%s timed out", cause->text);
    }
    if (WIFSIGNALED(status))
        return FAIL(cause, "%s died of signal %d", cause->text, WTERMSIG(status));
    return WEXITSTATUS(status) == 0 ||
           FAIL(cause, "%s exited with status %d", cause->text, WEXITSTATUS(status));
}

static char *read_output(int file)
{
    char *text = malloc(MOST_OUTPUT + 1);
    ssize_t length = text ? pread(file, text, MOST_OUTPUT, 0) : 0;
    if (text)
        text[length > 0 ? length : 0] = '\0';
    return text;
}

/* Warnings come first and the fatal error last, so of a long text both ends are kept. */
static void quote(struct cause *cause, const char *text)
{
    enum { HEAD = 150, TAIL = 350 };
    size_t length = strlen(text);
    if (length > HEAD + TAIL)
        cause_set(cause, "%s: %.*s ... %s", cause->text, HEAD, text, text + length - TAIL);
    else if (length > 0)
        cause_set(cause, "%s: %s", cause->text, text);
}

bool child_finish(struct child *child, double deadline, char **output)
{
    bool ok = child->pid > 0 && wait_for_success(child, deadline);
    char *text = child->pid > 0 ? read_output(child->output) : NULL;
    file_close(child->output);
    if (!ok && text)
        quote(&child->cause, text_trim(text));
    if (ok && !text)
        ok = FAIL(&child->cause, "out of memory");
    if (output)
        *output = text;
    else
        free(text);
    return ok;
}

char *child_run(const struct command *command, double seconds, struct cause *cause)
{
    struct child child;
    char *output = NULL;
    child_start(&child, command);
    if (child_finish(&child, clock_seconds() + seconds, &output))
        return output;
    free(output);
    *cause = child.cause;
    return NULL;
}
