/* A job's state, and its file. */
#ifndef GPUSOLVE_MPS_JOB_H
#define GPUSOLVE_MPS_JOB_H

#include <stdint.h>

#include "mps/config.h"
#include "mps/gpu.h"
#include "mps/system/child.h"
#include "mps/system/process.h"

/* With one byte more in its pipe directory, the daemon exits and prints nothing. */
enum { LONGEST_PIPE_DIRECTORY = 87, JOB_NAME_SIZE = 24, JOB_STATE_VERSION = 1 };

enum phase { PHASE_STARTING, PHASE_RUNNING, PHASE_SKIPPED, PHASE_FAILED };
extern const char *const phase_names[];

struct daemon {
    pid_t pid;
    char pipe_directory[LONGEST_PIPE_DIRECTORY + 1], log_directory[LONGEST_PIPE_DIRECTORY + 1];
};

struct job {
    char name[JOB_NAME_SIZE];
    char leader[JOB_NAME_SIZE]; /* of a heterogeneous job; else empty */
    char directory[PATH_SIZE + JOB_NAME_SIZE];
    enum phase phase;
    struct cause reason; /* for being skipped or failed */
    struct account account;
    uint64_t tag; /* the daemon of the N-th GPU carries tag + N; 0 before any is started */
    uint64_t restarts;
    bool shares_gpus;
    char control_program[PATH_SIZE];
    struct gpu_list gpus;
    struct daemon daemons[MOST_GPUS];
    int node_gpu_count, node_minors[MOST_GPUS]; /* all the node's GPUs, by Slurm's index */
};

/* A job's name is its id without leading zeros: `given`, or if that is NULL, SLURM_JOB_ID. */
bool job_take_name(const char *given, char name[JOB_NAME_SIZE], struct cause *cause);

void job_init(struct job *job, const char *runtime_dir, const char *name);

enum job_loading { JOB_LOADED, JOB_ABSENT, JOB_UNREADABLE };

/* Refuses a state that anyone but root or the caller could have written. */
enum job_loading job_load(struct job *job, const char *runtime_dir, const char *name,
                          struct cause *cause);

/* Adds a state file's contents, which it overwrites, to an initialised job. */
bool job_parse(struct job *job, char *text, struct cause *cause);

/* Makes the job's directory if need be, and replaces the state whole. */
bool job_save(const struct job *job, struct cause *cause);

/* Whether this process is its user's, or root's. */
bool job_is_callers(const struct job *job);

/* Whether it may have processes. */
bool job_has_daemons(const struct job *job);

bool job_daemon_lives(const struct job *job, int slot);

/* The daemons and all that descends from them, zombies too; to be freed with free(list->at). */
bool job_list_processes(const struct job *job, struct process_list *list);

#endif
