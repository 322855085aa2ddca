/* What the stand-ins share as processes: reaching the daemon, and ways of not ending. */
#include "standin.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

const char *environment_or(const char *name, const char *fallback)
{
    const char *value = getenv(name);
    return value ? value : fallback;
}

/* The default is kept inside the node, away from any real daemon's. */
const char *pipe_directory(void)
{
    return environment_or("CUDA_MPS_PIPE_DIRECTORY", node_path("root/tmp/nvidia-mps"));
}

bool socket_address(const char *name, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int size = sizeof address->sun_path;
    return snprintf(address->sun_path, size, "%s/%s", pipe_directory(), name) < size;
}

int daemon_connect(void)
{
    struct sockaddr_un address;
    if (!socket_address("control", &address))
        return -1;
    int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (connection >= 0 && connect(connection, (struct sockaddr *)&address, sizeof address) != 0) {
        close(connection);
        return -1;
    }
    return connection;
}

/* Messages carry their terminator, so that an empty reply differs from a hang-up. */
bool daemon_ask(int connection, const char *request, char reply[MESSAGE_SIZE])
{
    return send(connection, request, strlen(request) + 1, MSG_NOSIGNAL) > 0 &&
           recv(connection, reply, MESSAGE_SIZE, 0) > 0;
}

static const char *term_role, *term_ignoring_fault;

static void on_term(int number)
{
    trace("%s %d got TERM", term_role, getpid());
    if (fault(term_ignoring_fault))
        return;
    signal(number, SIG_DFL);
    raise(number);
}

void watch_for_term(const char *role, const char *ignoring_fault)
{
    term_role = role;
    term_ignoring_fault = ignoring_fault;
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = on_term, .sa_flags = SA_RESTART}, NULL);
}

void hang(void)
{
    for (;;)
        pause();
}

static void *idle_thread(void *unused)
{
    (void)unused;
    hang();
}

void become_zombie_with_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, idle_thread, NULL);
    pthread_exit(NULL);
}
