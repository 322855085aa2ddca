#ifndef GPUSOLVE_COMMON_CLOCK_H
#define GPUSOLVE_COMMON_CLOCK_H

#include <time.h>

/* Seconds on CLOCK_MONOTONIC. */
static inline double clock_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* For less than a second. A signal may end it early. */
static inline void clock_sleep(double seconds)
{
    nanosleep(&(struct timespec){0, (long)(seconds * 1e9)}, NULL);
}

#endif
