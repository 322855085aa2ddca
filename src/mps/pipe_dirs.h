/* A job's pipe and log directories. They lie behind a gate, the directory "mps", which only the
 * daemons' group can pass until it is opened. */
#ifndef GPUSOLVE_MPS_PIPE_DIRS_H
#define GPUSOLVE_MPS_PIPE_DIRS_H

#include "mps/job.h"

enum { LOG_FILE_COUNT = 2 };
extern const char *const pipe_dirs_log_files[LOG_FILE_COUNT];

/* Fills in the daemons' paths. */
bool pipe_dirs_plan(struct job *job, struct cause *cause);

void pipe_dirs_name_gate(const struct job *job, char *gate, size_t size);

bool pipe_dirs_make(const struct job *job, struct cause *cause);

/* Takes the daemons' files from the user, and then lets the user, alone, through the gate. */
bool pipe_dirs_open_gate(const struct job *job, struct cause *cause);

/* A descriptor for reading one of the logs, or -1 if it is not a plain file of this job's. */
int pipe_dirs_open_log(const struct job *job, int slot, const char *file);

#endif
