#ifndef GPUSOLVE_MPS_DAEMONS_H
#define GPUSOLVE_MPS_DAEMONS_H

#include "mps/job.h"

enum { WANTED_OPEN_FILES = 16384 };

/* Starts a daemon for each GPU of a job whose lock is held, and saves the job as running once all
 * answer. After a failure the caller tears down what there is. */
bool daemons_start(const struct config *config, struct job *job, struct cause *cause);

bool daemons_all_answer(const struct config *config, const struct job *job);

#endif
