/* A task's place on its job's GPUs, from its environment. */
#ifndef GPUSOLVE_MPS_EXEC_TASK_H
#define GPUSOLVE_MPS_EXEC_TASK_H

#include "mps/exec/container.h"
#include "mps/exec/mapping.h"

/* What the user asks for. Zero is the default. */
struct placement {
    enum map map;
    const char *gpu; /* a position among the task's GPUs, or the start of a UUID */
    int sharers;
    bool adds_load; /* this process will be the one that uses the GPU */
};

struct task {
    int slot;            /* in the job's list of GPUs */
    int rank;            /* on this node */
    int ranks, spread;   /* on this node: how many ranks, over how many GPUs */
    int sharers;         /* processes on this task's GPU, itself included */
    const char *doubt;   /* why that is a guess; NULL if it is not */
    bool has_no_gpu;     /* Slurm gave the task none */
    const char *devices; /* CUDA_VISIBLE_DEVICES before any mapping, or NULL */
};

bool task_place(const struct config *config, const struct job *job,
                const struct placement *placement, struct task *task, struct cause *cause);

bool task_fits(const struct config *config, const struct task *task, struct cause *cause);

void task_export_gpu(const struct task *task, const char *uuid, setter *set);

/* `runtime_dir` holds the daemon's directories. */
void task_export_daemon(const struct daemon *daemon, const char *runtime_dir, setter *set);

/* Keeps the task from every daemon. */
void task_export_no_daemon(setter *set);

#endif
