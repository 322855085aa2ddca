/* Polling with a time limit: while (!done() && waiting_goes_on(&waiting)) ; */
#ifndef GPUSOLVE_MPS_SYSTEM_WAITING_H
#define GPUSOLVE_MPS_SYSTEM_WAITING_H

#include <stdbool.h>

#include "common/clock.h"

struct waiting {
    double began, deadline;
};

static inline struct waiting waiting_until(double deadline)
{
    return (struct waiting){clock_seconds(), deadline};
}

static inline struct waiting waiting_for(double seconds)
{
    return waiting_until(clock_seconds() + seconds);
}

/* Sleeps for a tenth of the time waited so far, which bounds both the delay and the polls. */
static inline bool waiting_goes_on(const struct waiting *waiting)
{
    double now = clock_seconds();
    if (now >= waiting->deadline)
        return false;
    double pause = (now - waiting->began) / 10;
    pause = pause < 1e-4 ? 1e-4 : pause > 0.05 ? 0.05 : pause;
    nanosleep(&(struct timespec){.tv_nsec = (long)(pause * 1e9)}, NULL);
    return true;
}

#endif
