/* Files that are made once. A file in the cache is whole, whoever was stopped or runs beside us. */
#ifndef GPUSOLVE_PRUNE_CACHE_H
#define GPUSOLVE_PRUNE_CACHE_H

#include <stdbool.h>

/* Makes the folder `named`, or the default one, and returns its real path for the caller to free.
 * NULL, with a message, if it cannot be used. */
char *cache_open(const char *named);

typedef bool cache_maker(const char *output, void *context);

/* Sees that FOLDER/NAME exists, calling `make` only if it does not. */
bool cache_provide(const char *folder, const char *name, cache_maker *make, void *context);

#endif
