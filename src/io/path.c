/* FILE:NAME, which names one array of a file that holds several. */
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "io/writer.h"

const char *io_path_split(const char *path, char file[IO_PATH_SIZE])
{
    struct stat status;
    const char *colon = strchr(path, ':');
    if (colon && lstat(path, &status) == 0)
        colon = NULL;
    for (; colon; colon = strchr(colon + 1, ':')) {
        (void)snprintf(file, IO_PATH_SIZE, "%.*s", (int)(colon - path), path);
        /* An input may have any extension. A new run:1.npy beside a file "run" is no part of it. */
        if (extension_takes_name(file) ||
            (!extension_is_known(path) && stat(file, &status) == 0 && !S_ISDIR(status.st_mode)))
            return colon + 1;
    }
    (void)snprintf(file, IO_PATH_SIZE, "%s", path);
    return NULL;
}
