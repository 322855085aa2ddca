/* Large allocations. Linux grants more than it has and kills the process later, so ask first. */
#ifndef GPUSOLVE_CLI_COMMON_MEMORY_H
#define GPUSOLVE_CLI_COMMON_MEMORY_H

#include "cli/common/failure.h"

/* `purpose` is the subject of the message: "PURPOSE needs N bytes". */
bool memory_check(int64_t bytes, const char *purpose, struct failure *failure);

/* memory_check, then malloc. NULL on failure. */
void *memory_allocate(int64_t bytes, const char *purpose, struct failure *failure);

#endif
