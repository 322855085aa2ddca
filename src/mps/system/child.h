/* Other programs, run with a time limit in a session of their own, with a clean environment and no
 * inherited descriptor. A child dies with its parent; what it forks does not. */
#ifndef GPUSOLVE_MPS_SYSTEM_CHILD_H
#define GPUSOLVE_MPS_SYSTEM_CHILD_H

#include <sys/types.h>

#include "mps/system/message.h"

struct account {
    uid_t uid;
    gid_t gid;
    gid_t device_group; /* 0 for none */
};

struct command {
    const char *const *arguments;  /* the first is an absolute path; ends with NULL */
    const char *variables[4];      /* NAME=value, or NULL */
    const char *input;             /* a short text for stdin, or NULL */
    const struct account *account; /* whom root runs it as; NULL for itself */
    /* Called in the child, before it gives up root. False, with errno set, stops the child. */
    bool (*prepare)(const void *context);
    const void *context;
};

struct child {
    pid_t pid;
    int output;
    struct cause cause; /* after a failure: how it ended, and what it printed */
};

/* A failure shows in child_finish, which must always follow. */
void child_start(struct child *child, const struct command *command);

/* Waits, and kills the child's process group at the deadline. Returns whether it exited with 0.
 * Unless `output` is NULL it gets stdout and stderr, also on failure, to be freed; or NULL. */
bool child_finish(struct child *child, double deadline, char **output);

/* Both in one. Returns the output, to be freed, or NULL on failure. */
char *child_run(const struct command *command, double seconds, struct cause *cause);

#endif
