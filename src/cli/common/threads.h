#ifndef GPUSOLVE_CLI_COMMON_THREADS_H
#define GPUSOLVE_CLI_COMMON_THREADS_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* Calls task(argument, i) for every i below `count`, starting them in order, on at most `threads`
 * threads, the caller's among them. Where threads cannot be started it uses fewer. */
void parallel_for(int threads, int64_t count, void (*task)(void *argument, int64_t index),
                  void *argument);

/* A condition variable whose deadlines are in clock_seconds. */
void condition_init(pthread_cond_t *condition);
/* False once the deadline has passed. */
bool condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, double deadline);

#endif
