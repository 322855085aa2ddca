/* The cores that the library's own threads use.
 *
 * Asked to bind threads, an OpenMP runtime holds the program's first thread to one core, and
 * threads that it starts inherit that. The process's cores are then the runtime's places. */
#ifndef GPUSOLVE_COMMON_THREADS_H
#define GPUSOLVE_COMMON_THREADS_H

#include <sched.h>
#include <stdbool.h>

enum { THREADS_MOST_CORES = 8192 };

struct affinity {
    bool is_widened;
    cpu_set_t before[THREADS_MOST_CORES / CPU_SETSIZE];
};

int threads_core_count(void);

/* Between these, the calling thread and those that it starts may use all of the process's cores. */
void threads_unbind(struct affinity *affinity);
void threads_rebind(const struct affinity *affinity);

/* Calls `work` on up to so many threads, this one among them. Those that start must do it all. */
void threads_run(int count, void *(*work)(void *), void *argument);

/* Sets how many threads OpenMP gives the calling thread, and returns how many it gave before. */
int threads_set_openmp(int count);

#endif
