/* Which GPU a rank gets. Every rank works this out alone, so it is arithmetic on its rank. */
#ifndef GPUSOLVE_MPS_EXEC_MAPPING_H
#define GPUSOLVE_MPS_EXEC_MAPPING_H

#include <sched.h>

#include "mps/job.h"

enum map { MAP_CYCLIC, MAP_BLOCK, MAP_NUMA };

/* Positions in a job's list of GPUs. */
struct slots {
    int count, at[MOST_GPUS];
};

/* The job's GPUs that `devices`, the task's CUDA_VISIBLE_DEVICES or NULL, stands for.
 * `can_open` is asked about device minors. */
bool mapping_visible(const struct job *job, const char *devices,
                     bool (*can_open)(int minor, const void *context), const void *context,
                     struct slots *slots, struct cause *cause);

/* The slot of the one GPU whose UUID is or begins with `prefix`, or UNKNOWN. */
int mapping_find_uuid(const struct gpu_list *gpus, const char *prefix);

/* Keeps the GPUs that are near any of these cores; all of them, if none is. */
void mapping_keep_nearest(const struct job *job, const cpu_set_t *cpus, struct slots *slots);

/* One of this rank's `choices`, when the node's `ranks` are spread over `spread` GPUs in all. */
int mapping_choose(enum map map, int rank, int ranks, int choices, int spread);

/* How many ranks share that choice; where they see different GPUs, if they are spread evenly. */
int mapping_sharers(enum map map, int rank, int ranks, int choices, int spread);

/* How many ranks share a rank's GPU under Slurm's `binding`, such as "gpu:map_gpu:0,0". 0 where
 * that does not tell. */
int mapping_bound_sharers(const char *binding, int rank, int ranks, int spread);

#endif
