/* The runtime directory: a subdirectory and a lock for each job. */
#ifndef GPUSOLVE_MPS_RUNTIME_H
#define GPUSOLVE_MPS_RUNTIME_H

#include "mps/job.h"

#define OWN_JOB_PREFIX "own-"

struct job_lock {
    int file;
    char path[PATH_SIZE + JOB_NAME_SIZE + 8];
};

/* Waits up to `seconds`. The lock ends with the process, if not before. */
bool runtime_lock(struct job_lock *lock, const char *runtime_dir, const char *name, double seconds,
                  struct cause *cause);
void runtime_unlock(struct job_lock *lock);

/* Whether a start or stop has begun and not finished. */
bool runtime_is_locked(const char *runtime_dir, const char *name);

struct job_names {
    char (*at)[JOB_NAME_SIZE];
    int count;
};

/* The jobs that have a directory or a lock, in order; to be freed with free(names.at). Names that
 * this program would not have made are left out. */
struct job_names runtime_list(const char *runtime_dir);

/* Removes the job's directory, and its state last. */
bool runtime_remove(const struct job *job, struct cause *cause);

#endif
