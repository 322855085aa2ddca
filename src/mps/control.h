/* Talking to the daemon of a job's GPU, through NVIDIA's control program run as the job's user. */
#ifndef GPUSOLVE_MPS_CONTROL_H
#define GPUSOLVE_MPS_CONTROL_H

#include "mps/job.h"

#define PIPE_VARIABLE "CUDA_MPS_PIPE_DIRECTORY"
#define LOG_VARIABLE "CUDA_MPS_LOG_DIRECTORY"
#define DEVICES_VARIABLE "CUDA_VISIBLE_DEVICES"
#define THREADS_VARIABLE "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE"
#define MEMORY_VARIABLE "CUDA_MPS_PINNED_DEVICE_MEM_LIMIT"

/* A pipe directory that cannot exist. With none, a client would try NVIDIA's default one. */
#define NO_DAEMON "/proc/gpusolve-no-mps"

/* The cheapest request that only a live daemon answers. */
#define CONTROL_PING "get_server_list"

enum { MOST_LISTED = 256 };

/* These two start a child, for child_finish. */
void control_launch(struct child *child, const struct job *job, int slot,
                    bool (*prepare)(const void *context), const void *context);
void control_send(struct child *child, const struct job *job, int slot, const char *request);

/* The answer, to be freed, or NULL. `cause` may be NULL. */
char *control_ask(const struct job *job, int slot, const char *request, double deadline,
                  struct cause *cause);

bool control_answers(const struct job *job, int slot, double seconds, struct cause *cause);

/* Whether the daemon is there, without running a program or troubling it. */
bool control_daemon_exists(const struct job *job, int slot);

struct pids {
    int count;
    pid_t at[MOST_LISTED];
};

/* False, with an empty list, if the daemon does not answer. */
bool control_list_servers(const struct job *job, int slot, double deadline, struct pids *servers);
bool control_list_clients(const struct job *job, int slot, pid_t server, double deadline,
                          struct pids *clients);

#endif
