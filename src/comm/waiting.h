/* Threads of our own, and waits that end. */
#ifndef GPUSOLVE_COMM_WAITING_H
#define GPUSOLVE_COMM_WAITING_H

#include <pthread.h>
#include <stdbool.h>
#include <time.h>

#include <gpusolve_mpi.h>

/* More seconds between two looks mean that we were stopped, as in a suspended job, not the peer. */
#define LONGEST_LOOK 0.1

/* The program's signal handlers stay on its own threads. */
gpusolve_error thread_start(pthread_t *thread, void *(*run)(void *), void *argument);
/* False if it still runs after so many seconds. */
bool thread_join(pthread_t thread, double seconds);

struct timespec deadline_in(double seconds);

/* False if it has not completed after so many seconds. MPI may then still use its memory. */
bool request_await(MPI_Request *request, double seconds);

#endif
