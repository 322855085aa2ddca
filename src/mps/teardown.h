/* Ending the processes of a job whose lock is held. */
#ifndef GPUSOLVE_MPS_TEARDOWN_H
#define GPUSOLVE_MPS_TEARDOWN_H

#include "mps/job.h"

/* What went wrong, for the kept log and syslog. */
struct troubles {
    struct cause list;   /* empty if nothing did */
    struct cause holder; /* the first thing that holds the GPU */
    bool gpu_is_held;
};

__attribute__((format(printf, 2, 3))) void troubles_add(struct troubles *troubles,
                                                        const char *format, ...);

/* The daemons and their servers: quit, then TERM, then KILL. */
void teardown_daemons(const struct config *config, const struct job *job,
                      struct troubles *troubles);

/* The same, for a job that has ended: its clients go too, and the user's other processes count
 * against it unless they may belong to a live job. */
void teardown_job(const struct config *config, const struct job *job, struct troubles *troubles);

#endif
