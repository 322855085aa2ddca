/* Where the progress thread runs. */
#ifndef GPUSOLVE_COMM_BINDING_H
#define GPUSOLVE_COMM_BINDING_H

#include <pthread.h>
#include <stdbool.h>

/* Binds it to one of the processors that the calling thread may use, so many from the last, and
 * returns that one's number. With -1 it keeps them all. */
int binding_choose(pthread_t thread, int from_last);

bool binding_has_one_processor(void);

#endif
