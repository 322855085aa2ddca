/* Finds an output that would replace an input or another output, however the paths are spelled. */
#ifndef GPUSOLVE_CLI_COMMON_PATH_CONFLICTS_H
#define GPUSOLVE_CLI_COMMON_PATH_CONFLICTS_H

#include "cli/common/failure.h"

struct file_use {
    const char *path; /* NULL is skipped */
    const char *role; /* "A", "the report" */
    int64_t line;     /* of the list; 0 for none */
    bool is_output;
};

/* Fails with the last conflict, and prints those before it. */
bool path_conflicts_check(const struct file_use *uses, int64_t count, struct failure *failure);

#endif
