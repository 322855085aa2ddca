#ifndef GPUSOLVE_PRUNE_MERGED_H
#define GPUSOLVE_PRUNE_MERGED_H

#include <stdbool.h>

/* Whether an object file, or one in a static library, was linked from several that had device code,
 * as by ld -r. cuobjdump's listing does not show where one ends and the next begins. */
bool has_merged_objects(const char *path);

#endif
