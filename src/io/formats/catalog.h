/* What a file of named arrays holds, for choosing one and for telling the user. */
#ifndef GPUSOLVE_IO_FORMATS_CATALOG_H
#define GPUSOLVE_IO_FORMATS_CATALOG_H

#include "io/io.h"

struct catalog {
    int64_t entries, arrays; /* of any kind, and of numbers */
    int64_t listed;
    const char *wanted; /* or NULL */
    int64_t matches;    /* entries of that name */
    char first_array[1024];
    char listing[2048];
    bool is_whole; /* the format has added every entry */
};

/* `size` may be NULL with no axes. */
void catalog_add_array(struct catalog *catalog, const char *name, int axes, const int64_t *size);
void catalog_add_other(struct catalog *catalog, const char *name);

/* For a whole catalog in which `name` was not found, or is NULL. Returns the name of the only array
 * in the latter case; otherwise NULL, with a message that lists the entries. */
const char *catalog_choose(struct catalog *catalog, const char *path, const char *name,
                           struct io_error *error);

#endif
