/* The logs of a job that went wrong. */
#ifndef GPUSOLVE_MPS_LOGS_H
#define GPUSOLVE_MPS_LOGS_H

#include "mps/job.h"

/* Whether a daemon logged that a server failed. */
bool logs_show_failed_server(const struct job *job);

/* Copies the end of each log to one file in log_dir, headed by `summary`, and drops the oldest
 * such files. Says where, or why not. The logs of drains are counted apart, so that no number of
 * failed jobs pushes one out. */
void logs_keep(const struct config *config, const struct job *job, const char *summary,
               bool drains);

#endif
