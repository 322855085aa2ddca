/* A task's place on its job's GPUs, from its environment. */
#ifndef GPUSOLVE_MPS_EXEC_TASK_H
#define GPUSOLVE_MPS_EXEC_TASK_H

#include "mps/exec/mapping.h"

struct task {
    int slot;            /* in the job's list of GPUs */
    int rank;            /* on this node */
    int ranks, spread;   /* on this node: how many ranks, over how many GPUs */
    int sharers;         /* ranks on this task's GPU, itself included */
    bool knows_ranks;    /* false if the launcher gives a rank and no count */
    bool has_no_gpu;     /* Slurm gave the task none */
    const char *devices; /* CUDA_VISIBLE_DEVICES before any mapping, or NULL */
};

bool task_place(const struct config *config, const struct job *job, enum map map, struct task *task,
                struct cause *cause);

bool task_fits(const struct config *config, const struct task *task, struct cause *cause);

/* Calls `set` with each variable that ties the task to its GPU and, unless that is NULL, daemon. */
void task_export(const struct task *task, const char *uuid, const struct daemon *daemon,
                 void (*set)(const char *name, const char *value));

#endif
