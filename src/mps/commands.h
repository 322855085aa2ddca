#ifndef GPUSOLVE_MPS_COMMANDS_H
#define GPUSOLVE_MPS_COMMANDS_H

#include "mps/job.h"

/* The hooks drain the node for STATUS_FAILED alone. */
enum status { STATUS_OK, STATUS_FAILED, STATUS_REFUSED };

/* The command line. An option that was not given is NULL or false. */
struct request {
    const char *config, *job, *uid, *gpus, *map, *gpu, *per_gpu, *threads, *memory;
    bool start, optional, json, check;
    char **command;
};

int command_start(const struct request *request);
int command_stop(const struct request *request);
int command_exec(const struct request *request);
int command_task_prolog(const struct request *request);
int command_status(const struct request *request);
int command_doctor(const struct request *request);

#endif
