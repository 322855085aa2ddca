#include "mps/control.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "mps/system/files.h"
#include "mps/system/identity.h"
#include "mps/system/text.h"
#include "mps/system/trust.h"
#include "mps/system/waiting.h"

#define HIDDEN_DAEMON_SECONDS 0.5

static void start(struct child *child, const struct job *job, int slot, struct command command)
{
    /* The path comes from the state, and may have changed hands since that was written. */
    if (!trust_if_root(job->control_program, &child->cause)) {
        child->pid = child->output = -1;
        return;
    }
    char pipe[PATH_SIZE], log[PATH_SIZE], devices[PATH_SIZE];
    TEXT_FORMAT(pipe, PIPE_VARIABLE "=%s", job->daemons[slot].pipe_directory);
    TEXT_FORMAT(log, LOG_VARIABLE "=%s", job->daemons[slot].log_directory);
    TEXT_FORMAT(devices, DEVICES_VARIABLE "=%s", job->gpus.at[slot].uuid);
    command.variables[0] = pipe;
    command.variables[1] = log;
    command.variables[2] = devices;
    command.account = &job->account;
    child_start(child, &command);
}

void control_launch(struct child *child, const struct job *job, int slot,
                    bool (*prepare)(const void *context), const void *context)
{
    const char *arguments[] = {job->control_program, "-d", NULL};
    start(child, job, slot,
          (struct command){.arguments = arguments, .prepare = prepare, .context = context});
}

void control_send(struct child *child, const struct job *job, int slot, const char *request)
{
    const char *arguments[] = {job->control_program, NULL};
    char line[128];
    TEXT_FORMAT(line, "%s\n", request);
    start(child, job, slot, (struct command){.arguments = arguments, .input = line});
}

/* Where /proc hides the daemon from the user, or a container does, it may be there all the same. */
static bool may_be_busy(const struct job *job, int slot, const struct waiting *waiting)
{
    struct process daemon;
    if (process_read(job->daemons[slot].pid, &daemon))
        return job_daemon_lives(job, slot);
    return !identity_is_root() && clock_seconds() < waiting->began + HIDDEN_DAEMON_SECONDS;
}

char *control_ask(const struct job *job, int slot, const char *request, double deadline,
                  struct cause *cause)
{
    struct waiting waiting = waiting_until(deadline);
    struct child child;
    /* When many ask at once, a live daemon turns some of them away. */
    do {
        char *answer = NULL;
        control_send(&child, job, slot, request);
        if (child_finish(&child, deadline, &answer))
            return answer;
        free(answer);
    } while (child.pid > 0 && may_be_busy(job, slot, &waiting) && waiting_goes_on(&waiting));
    if (cause)
        *cause = child.cause;
    return NULL;
}

bool control_answers(const struct job *job, int slot, double seconds, struct cause *cause)
{
    char *answer = control_ask(job, slot, CONTROL_PING, clock_seconds() + seconds, cause);
    bool answers = answer != NULL;
    free(answer);
    return answers;
}

/* The kernel tells a socket of another type from one that nobody holds, and connects to neither. */
static bool socket_is_held(const struct daemon *daemon)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool is_held =
        probe >= 0 && TEXT_FORMAT(address.sun_path, "%s/control", daemon->pipe_directory) &&
        (connect(probe, (struct sockaddr *)&address, sizeof address) == 0 || errno == EPROTOTYPE);
    file_close(probe);
    return is_held;
}

bool control_daemon_exists(const struct job *job, int slot)
{
    /* A container, or the way /proc is mounted, may hide the process from its user. */
    return job_daemon_lives(job, slot) ||
           (!identity_is_root() && socket_is_held(&job->daemons[slot]));
}

static bool ask_for_pids(const struct job *job, int slot, const char *request, double deadline,
                         struct pids *pids)
{
    pids->count = 0;
    char *answer = control_ask(job, slot, request, deadline, NULL);
    if (!answer)
        return false;
    uint64_t pid = 0;
    for (char *rest = answer; rest && pids->count < MOST_LISTED;)
        if (text_to_number(text_trim(strsep(&rest, "\n")), INT_MAX, &pid) && pid > 0)
            pids->at[pids->count++] = (pid_t)pid;
    free(answer);
    return true;
}

bool control_list_servers(const struct job *job, int slot, double deadline, struct pids *servers)
{
    return ask_for_pids(job, slot, "get_server_list", deadline, servers);
}

bool control_list_clients(const struct job *job, int slot, pid_t server, double deadline,
                          struct pids *clients)
{
    char request[64];
    TEXT_FORMAT(request, "get_client_list %d", server);
    return ask_for_pids(job, slot, request, deadline, clients);
}
