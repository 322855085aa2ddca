/* What this process may use of the machine. */
#ifndef GPUSOLVE_COMMON_HOST_H
#define GPUSOLVE_COMMON_HOST_H

#include <stdint.h>

/* The least of the affinity mask, the cgroup's quota, SLURM_CPUS_PER_TASK and OMP_NUM_THREADS. */
int host_core_count(void);

/* Bytes that can be allocated and touched now, within the cgroup's limit. */
int64_t host_memory_available(void);

#endif
