#ifndef GPUSOLVE_COMMON_ADDRESS_SPACE_H
#define GPUSOLVE_COMMON_ADDRESS_SPACE_H

#include <stdbool.h>
#include <sys/resource.h>

/* As by ulimit -v. */
static inline bool address_space_is_limited(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

#endif
