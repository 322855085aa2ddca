/* Stand-ins for NVIDIA's programs. One binary is copied to NODE/bin under each of their names, and
 * finds its GPUs and its faults from there. ../mps.bash lays out NODE and lists the faults. */
#ifndef STANDIN_H
#define STANDIN_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <stdbool.h>
#include <sys/types.h>
#include <sys/un.h>

#define PRINTF_LIKE(n) __attribute__((format(printf, n, (n) + 1)))

enum { MAX_GPUS = 17, MAX_INSTANCES = 7, UUID_SIZE = 64, MESSAGE_SIZE = 8192 };

struct gpu {
    char uuid[UUID_SIZE];
    char bus[16];
    int minor;
    int instance_count;
    char instances[MAX_INSTANCES][UUID_SIZE];
};

/* Finds NODE, and returns the name of the running program. */
const char *node_locate(void);

/* A path under NODE, good until the next call. */
const char *node_path(const char *format, ...) PRINTF_LIKE(1);

/* Fills `gpus` in PCI order and returns their count. */
int node_gpus(struct gpu gpus[MAX_GPUS]);

/* Makes this process one of the compute applications of a GPU or MIG instance, until it ends. */
bool gpu_hold(const char *uuid);

/* Whether the fault is set, for the whole node or for the GPU in CUDA_VISIBLE_DEVICES. */
bool fault(const char *name);

/* Appends a line to NODE/calls. */
void trace(const char *format, ...) PRINTF_LIKE(1);

/* Appends a line to a file in the log directory. */
void log_line(const char *file, const char *format, ...) PRINTF_LIKE(2);

const char *environment_or(const char *name, const char *fallback);
const char *pipe_directory(void);
bool socket_address(const char *name, struct sockaddr_un *address);

/* A connection to the daemon, or -1. */
int daemon_connect(void);

/* Sends a request and waits for its reply. False if the daemon hung up instead. */
bool daemon_ask(int connection, const char *request, char reply[MESSAGE_SIZE]);

/* Notes each TERM in NODE/calls, and ends on it unless the named fault is set. */
void watch_for_term(const char *role, const char *ignoring_fault);

_Noreturn void hang(void);

/* Ends the main thread only, which leaves a zombie that still has its descriptors. */
_Noreturn void become_zombie_with_thread(void);

int daemon_start(void);
int control_main(int argc, char **argv);
int server_main(void);
int smi_main(int argc, char **argv);
int client_main(int argc, char **argv);

#endif
