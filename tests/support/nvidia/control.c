/* nvidia-cuda-mps-control as a command, and nvidia-cuda-mps-server. */
#include "standin.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int control_main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "-d") == 0)
        return daemon_start();
    if (argc > 1) {
        fprintf(stderr, "the stand-in has no option %s\n", argv[1]);
        return 2;
    }
    int connection = fault("busy") && getpid() % 3 != 0 ? -1 : daemon_connect();
    if (connection < 0) {
        fputs("Cannot find MPS control daemon process\n", stderr);
        return 1;
    }
    char command[256], reply[MESSAGE_SIZE];
    while (fgets(command, sizeof command, stdin)) {
        command[strcspn(command, "\n")] = '\0';
        trace("control %s", command);
        if (!daemon_ask(connection, command, reply))
            return strncmp(command, "quit", 4) == 0 ? 0 : 1;
        fputs(reply, stdout);
    }
    return 0;
}

/* Tells the daemon on standard output that it is ready. The daemon ends it with USR1. It outlives a
 * daemon that is killed, which is the harder case for whoever cleans up. */
int server_main(void)
{
    sigset_t shutdown;
    sigemptyset(&shutdown);
    sigaddset(&shutdown, SIGUSR1);
    sigprocmask(SIG_BLOCK, &shutdown, NULL);
    watch_for_term("server", "ignore-term");
    if (fault("server-refuse") || !gpu_hold(environment_or("CUDA_VISIBLE_DEVICES", ""))) {
        log_line("server.log", "Failed to start : the device is not available");
        return 1;
    }
    log_line("server.log", "Server has started");
    if (fault("server-fault"))
        log_line("server.log", "Server is handling a fatal GPU error.");
    if (write(STDOUT_FILENO, "", 1) != 1 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        return 1;
    if (fault("server-zombie"))
        become_zombie_with_thread();
    while (sigwaitinfo(&shutdown, NULL) < 0)
        continue;
    log_line("server.log", "Exiting");
    return 0;
}
