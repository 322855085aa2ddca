/* Public structs that start with their size, exchanged with callers of other versions. */
#ifndef GPUSOLVE_API_ABI_H
#define GPUSOLVE_API_ABI_H

#include <gpusolve.h>

#include "problem/private.h"

/* Fields that the caller's version lacks read as zero; ones that ours lacks must be zero. A NULL
 * `theirs` reads as all zero. */
gpusolve_error abi_read(void *ours, size_t our_size, const void *theirs, const char *name)
    PRIVATE_API(abi_read);
/* Refuses a size below `least`. A count that was cut off would read as no work, and succeed. */
gpusolve_error abi_read_at_least(size_t least, void *ours, size_t our_size, const void *theirs,
                                 const char *name);

/* Fills the fields that both versions have, and zeroes those that only the caller's has. */
gpusolve_error abi_write(void *theirs, const void *ours, size_t our_size, const char *name)
    PRIVATE_API(abi_write);

#endif
