/* nvidia-cuda-mps-control -d: one loop that serves commands and clients. */
#include "standin.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MAX_PIPE_DIRECTORY = 87, MAX_CLIENTS = 48, MAX_PEERS = 256, TICK_MS = 50 };

static const char pid_file[] = "nvidia-cuda-mps-control.pid";

/* Slot 0 is the listening socket. */
static struct pollfd sockets[MAX_PEERS];
static struct peer {
    struct ucred identity;
    bool attached;
} peers[MAX_PEERS];
static int peer_count;

static pid_t server;
static bool quitting;
static double quit_deadline;
static char reply[MESSAGE_SIZE];

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

PRINTF_LIKE(1) static void answer(const char *format, ...)
{
    size_t length = strlen(reply);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reply + length, sizeof reply - length, format, arguments);
    va_end(arguments);
}

static int client_count(void)
{
    int count = 0;
    for (int i = 1; i < peer_count; i++)
        count += peers[i].attached;
    return count;
}

static void reap_server(int options)
{
    int status;
    if (!server || waitpid(server, &status, options) != server)
        return;
    log_line("control.log", "Server %d exited with status %d", server,
             WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
    server = 0;
    for (int i = 1; i < peer_count; i++)
        peers[i].attached = false;
}

static void start_server(void)
{
    int ready[2];
    char byte;
    if (server || pipe2(ready, O_CLOEXEC) != 0)
        return;
    server = fork();
    if (server == 0) {
        dup2(ready[1], STDOUT_FILENO);
        execl(node_path("bin/nvidia-cuda-mps-server"), "nvidia-cuda-mps-server", (char *)NULL);
        _exit(127);
    }
    close(ready[1]);
    if (server < 0) {
        server = 0;
    } else {
        log_line("control.log", "Starting new server %d for user %u", server, getuid());
        if (read(ready[0], &byte, 1) != 1)
            reap_server(0);
    }
    close(ready[0]);
}

/* A client's device 0 is the daemon's GPU, whatever its number on the node. */
static void attach(struct peer *peer, const char *device)
{
    const char *gpu = environment_or("CUDA_VISIBLE_DEVICES", "");
    if (strcmp(device, "0") != 0 && strcmp(device, gpu) != 0) {
        answer("error 100");
        return;
    }
    start_server();
    if (!server || quitting) {
        answer("error 805");
    } else if (client_count() == MAX_CLIENTS) {
        answer("error 808");
    } else {
        peer->attached = true;
        log_line("control.log", "NEW CLIENT %d from user %u", peer->identity.pid, getuid());
        answer("%s", gpu);
    }
}

static bool terminate_client(long client)
{
    for (int i = 1; i < peer_count; i++) {
        if (peers[i].attached && peers[i].identity.pid == client && !fault("terminate-refuse")) {
            peers[i].attached = false;
            trace("client %ld was terminated", client);
            return true;
        }
    }
    return false;
}

static void list_clients(bool as_table)
{
    for (int i = 1; i < peer_count; i++) {
        if (!peers[i].attached)
            continue;
        if (as_table)
            answer("%d\t%d\t%d\t0\t0\tmps-client\n", peers[i].identity.pid, i, server);
        else
            answer("%d\n", peers[i].identity.pid);
    }
}

/* Fills `reply`, and returns whether to send it. */
static bool handle(struct peer *peer, const char *request)
{
    char verb[64] = "", first[UUID_SIZE] = "", second[64] = "";
    sscanf(request, "%63s %63s %63s", verb, first, second);
    bool names_server = server && strtol(first, NULL, 10) == server;
    reply[0] = '\0';

    if (strcmp(verb, "attach") == 0) {
        if (peer->identity.uid != getuid())
            return false;
        attach(peer, first);
    } else if (strcmp(verb, "quit") == 0) {
        if (fault("ignore-quit"))
            return true;
        quitting = true;
        quit_deadline = now() + (strcmp(first, "-t") == 0 ? strtod(second, NULL) : 1e9);
        return false;
    } else if (strcmp(verb, "get_server_list") == 0) {
        if (server)
            answer("%d\n", server);
    } else if (strcmp(verb, "get_server_status") == 0) {
        answer("%s\n", !names_server           ? "Server not found"
                       : fault("server-fault") ? "FAULT"
                                               : "ACTIVE");
    } else if (strcmp(verb, "get_client_list") == 0) {
        if (names_server)
            list_clients(false);
    } else if (strcmp(verb, "terminate_client") == 0) {
        answer("%d\n", !(names_server && terminate_client(strtol(second, NULL, 10))));
    } else if (strcmp(verb, "start_server") == 0) {
        start_server();
    } else if (strcmp(verb, "get_default_active_thread_percentage") == 0) {
        answer("100.0\n");
    } else if (strcmp(verb, "ps") == 0) {
        answer("PID\tID\tSERVER\tDEVICE\tNAMESPACE\tCOMMAND\n");
        list_clients(true);
    } else {
        answer("Unknown command \"%s\"\n", verb);
    }
    return true;
}

static void accept_peer(void)
{
    int connection = accept4(sockets[0].fd, NULL, NULL, SOCK_CLOEXEC);
    if (connection < 0)
        return;
    if (peer_count == MAX_PEERS) {
        close(connection);
        return;
    }
    struct peer *peer = &peers[peer_count];
    socklen_t size = sizeof peer->identity;
    getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer->identity, &size);
    peer->attached = false;
    sockets[peer_count++] = (struct pollfd){.fd = connection, .events = POLLIN};
}

static void serve_peer(int i)
{
    char request[256] = "";
    if (recv(sockets[i].fd, request, sizeof request - 1, 0) <= 0) {
        close(sockets[i].fd);
        peer_count--;
        sockets[i] = sockets[peer_count];
        peers[i] = peers[peer_count];
    } else if (!fault("mute") && handle(&peers[i], request)) {
        send(sockets[i].fd, reply, strlen(reply) + 1, MSG_NOSIGNAL);
    }
}

static void serve(void)
{
    while (!quitting || (client_count() > 0 && now() < quit_deadline)) {
        int ready = poll(sockets, peer_count, quitting ? TICK_MS : 20 * TICK_MS);
        reap_server(WNOHANG);
        if (ready <= 0)
            continue;
        for (int i = peer_count - 1; i > 0; i--)
            if (sockets[i].revents)
                serve_peer(i);
        if (sockets[0].revents)
            accept_peer();
    }
    if (server && !fault("server-stays") && !fault("server-zombie")) {
        kill(server, SIGUSR1);
        reap_server(0);
    }
    log_line("control.log", "Exit with status 0");
}

static int listen_on(const char *name, mode_t mode)
{
    struct sockaddr_un address;
    int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (listener < 0 || !socket_address(name, &address))
        exit(1);
    unlink(address.sun_path);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        chmod(address.sun_path, mode) != 0 || listen(listener, MAX_PEERS) != 0)
        exit(1);
    return listener;
}

/* Closes `starting` when the command that started it may return. */
_Noreturn static void run_daemon(int directory, int starting)
{
    int null = open("/dev/null", O_RDWR);
    for (int descriptor = 0; descriptor <= 2; descriptor++)
        dup2(null, descriptor);
    if (null > 2)
        close(null);
    setsid();
    watch_for_term("daemon", "ignore-term");
    log_line("control.log", "Starting control daemon using socket %s/control", pipe_directory());
    for (int line = fault("log-flood") ? 2000 : 0; line > 0; line--)
        log_line("control.log", "%0400d lines to go", line - 1);
    if (fault("start-die")) {
        log_line("control.log", "The daemon fell over");
        exit(1);
    }
    if (fault("start-slow")) {
        close(starting);
        starting = -1;
        nanosleep(&(struct timespec){.tv_nsec = 400000000}, NULL);
    }

    umask(0);
    mkfifoat(directory, "log", 0666);
    int file = openat(directory, pid_file, O_WRONLY | O_CREAT | O_TRUNC, 0666);
    dprintf(file, "%d\n", getpid());
    close(file);
    umask(022);
    listen_on("control_privileged", 0700);
    sockets[peer_count++] = (struct pollfd){.fd = listen_on("control", 0666), .events = POLLIN};
    if (starting >= 0)
        close(starting);
    serve();
    unlinkat(directory, pid_file, 0);
    exit(0);
}

int daemon_start(void)
{
    trace("control -d %s", environment_or("CUDA_VISIBLE_DEVICES", ""));
    if (fault("start-hang"))
        hang();
    if (fault("start-refuse")) {
        fputs("The stand-in refuses to start\n", stderr);
        return 1;
    }
    if (strlen(pipe_directory()) > MAX_PIPE_DIRECTORY)
        return 1;
    int directory = open(pipe_directory(), O_PATH | O_DIRECTORY | O_CLOEXEC);
    int lock = openat(directory, "control_lock", O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (lock < 0)
        return 1;
    if (flock(lock, LOCK_EX | LOCK_NB) != 0) {
        fputs("An instance of this daemon is already running\n", stderr);
        return 1;
    }
    int starting[2];
    char byte;
    if (pipe2(starting, O_CLOEXEC) != 0)
        return 1;
    pid_t child = fork();
    if (child == 0) {
        close(starting[0]);
        run_daemon(directory, starting[1]);
    }
    close(starting[1]);
    return child < 0 || read(starting[0], &byte, 1) < 0;
}
