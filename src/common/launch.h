/* How this process was started, as far as the environment tells, before any MPI call. */
#ifndef GPUSOLVE_COMMON_LAUNCH_H
#define GPUSOLVE_COMMON_LAUNCH_H

#include <stdbool.h>
#include <stdint.h>

struct launch {
    int task, tasks;             /* tasks is 1 when alone, and 0 if the launcher does not say */
    int local_task, local_tasks; /* on this node */
    int core_sharers;            /* tasks that may run on this one's cores; 0 if not known */
    bool knows_local_task, knows_local_tasks; /* false where the launcher does not say */
    bool in_slurm_step;                       /* and no mpirun between Slurm and us */
    bool has_pmix, has_pmi;                   /* ways for MPI to find the other tasks */
    uint64_t identity; /* shared by the tasks of this launch alone; 0 if not known */
};

/* Whether SLURM_STEP_ID is set, and not only inherited by a batch script from the task that
 * submitted it. */
bool launch_has_step(void);

/* The largest number of tasks that the Slurm step has on one node. */
int launch_most_local_tasks(void);

/* `has_terminal` says whether the process has a controlling terminal. */
struct launch launch_detect(bool has_terminal);

/* This task's part of `cores`, the process's limit, when its affinity mask holds `allowed` of the
 * node's `online` cores. */
int launch_core_share(const struct launch *launch, int cores, int allowed, int online);

#endif
